"""Normalisation."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from _oars.engine import prims
from _oars.engine.autograd.writes import is_plain, write_plainly
from _oars.engine.core import dtypes
from _oars.engine.core.context import switched
from _oars.engine.core.shapes import Shape, differ, replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.dispatch import dispatched
from _oars.engine.runtime.mutation import assign_to
from _oars.engine.runtime.ops import op
from _oars.engine.runtime.program import current_exporter
from _oars.ops.arguments import IntsLike, as_axes, as_ints, drop_axes, without_gradient
from _oars.ops.linalg.norms import as_order, p_norm
from _oars.ops.nn.activation import as_setting, working_floats
from _oars.ops.nn.channels import channel_axis, per_channel
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import Order

__all__ = [
    "batch_norm", "group_norm", "instance_norm", "layer_norm", "local_response_norm", "normalize",
    "rms_norm",
]  # fmt: skip


def standardised(x: Tensor, axes: Shape, epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """`x` at mean 0 and variance 1 over `axes`, and the mean and variance that it had."""
    count = math.prod(x.dims[axis] for axis in axes)
    mean = prims.reduce_sum(x, axes=axes) / count
    centred = x - mean  # a second pass, since the mean of squares would cancel
    variance = prims.reduce_sum(prims.square(centred), axes=axes) / count
    return centred * prims.rsqrt(variance + as_setting(epsilon, x)), mean, variance


def _last_axes(x: Tensor, normalized_shape: IntsLike) -> Shape:
    dims = as_ints(normalized_shape, "normalized_shape")
    first = x.ndim - len(dims)
    if first < 0 or not dims or differ(x.dims[first:], dims):
        raise ValueError(f"shape {list(x.dims)} must end with normalized_shape {list(dims)}")
    return tuple(range(first, x.ndim))


def _scaled_and_shifted(
    x: Tensor, axes: Shape, weight: Tensor | None, bias: Tensor | None
) -> Tensor:
    """`weight` and `bias` have an element for each place along `axes`, in any shape."""
    dims = tuple(size if axis in axes else 1 for axis, size in enumerate(x.dims))[axes[0] :]
    for what, term, combine in (("weight", weight, prims.multiply), ("bias", bias, prims.add)):
        if term is not None:
            if differ((term.array.size,), (count := math.prod(dims),)):
                raise ValueError(f"{what} must have {count} elements, got shape {list(term.dims)}")
            x = combine(x, prims.cast(prims.reshape(term, dims=dims), x.dtype))
    return x


@op(public=False, spellings={"eps": "epsilon"})
def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    """Brings the last axes of `x` to mean 0 and variance 1; then scales and shifts them.

    Args:
        normalized_shape: The sizes of those axes, or of the last one alone.
        weight, bias: A factor and a shift for each element of those axes, in any shape.
        epsilon: Added to the variance before its root is taken.

    >>> oars.nn.functional.layer_norm(oars.to_tensor([[1.0, 5.0]]), 2, epsilon=0.0).tolist()
    [[-1.0, 1.0]]
    """
    axes = _last_axes(x, normalized_shape)
    result = standardised(working_floats(x), axes, epsilon)[0]
    return prims.cast(_scaled_and_shifted(result, axes, weight, bias), x.dtype)


@arguments_of(layer_norm)
@op(public=False)
def rms_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    eps: float = 1e-05,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """`input` over the root mean square of its last axes. It also returns 1 over that root.

    Args:
        weight: A factor for each element of those axes, in any shape.
        eps: Added to the mean square before its root is taken.

    >>> result, factor = oars.nn.functional.rms_norm(oars.to_tensor([[2.0, -2.0]]), [2], eps=0.0)
    >>> result.tolist(), factor.tolist()
    ([[1.0, -1.0]], [0.5])
    """
    working, axes = working_floats(input), _last_axes(input, normalized_shape)
    count = math.prod(input.dims[axes[0] :])
    factor = prims.rsqrt(prims.reduce_sum(prims.square(working), axes=axes) / count + eps)
    result = _scaled_and_shifted(working * factor, axes, weight, None)
    return prims.cast(result, input.dtype), drop_axes(factor, axes)


def _moments(x: Tensor, axes: Shape) -> tuple[Tensor, Tensor]:
    """The mean and variance over `axes`, which hold too much to stay in the cache between passes.

    For float32 one pass is enough: in double precision, and measured from one of the elements, the
    mean square and the squared mean cancel by too little to matter.
    """
    count = math.prod(x.dims[axis] for axis in axes)
    if x.dtype is dtypes.float64 or 0 in x.dims:
        return standardised(x, axes, 0)[1:]
    wide = prims.cast(x, dtypes.float64)
    dims = tuple(1 if axis in axes else size for axis, size in enumerate(x.dims))
    first = prims.window(prims.detach(x), starts=(0,) * x.ndim, dims=dims, steps=(1,) * x.ndim)
    origin = prims.cast(first, wide.dtype)
    offsets = wide - origin
    drift = prims.reduce_sum(offsets, axes=axes) / count
    variance = prims.reduce_sum(prims.square(offsets), axes=axes) / count - prims.square(drift)
    return prims.cast(origin + drift, x.dtype), prims.cast(variance, x.dtype)


def _by_given_moments(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    axis: int,
    epsilon: float,
) -> Tensor:
    working = working_floats(x)
    mean = per_channel(mean, working, axis, "running_mean")
    variance = per_channel(variance, working, axis, "running_var")
    scale = prims.rsqrt(variance + as_setting(epsilon, working))
    result = (working - mean) * _scaled_and_shifted(scale, (axis,), weight, None)
    return prims.cast(_scaled_and_shifted(result, (axis,), None, bias), x.dtype)


def by_measured_moments(
    x: Tensor,
    running: tuple[Tensor, Tensor],
    weight: Tensor | None,
    bias: Tensor | None,
    axis: int,
    epsilon: float,
    momentum: float,
    measure: Callable[[Tensor, Shape], tuple[Tensor, Tensor]] = _moments,
) -> tuple[Tensor, ...]:
    """The result, and what the running mean and variance become."""
    working = working_floats(x)
    moments = measure(working, tuple(each for each in range(x.ndim) if each != axis))
    mean, variance = map(prims.flattened, moments)
    blends = (
        per_channel(old, working, axis, what) * momentum + prims.detach(new) * (1 - momentum)
        for old, new, what in zip(running, moments, ("running_mean", "running_var"))
    )
    updates = [
        prims.cast(prims.reshape(new, dims=old.dims), old.dtype)
        for new, old in zip(blends, running)
    ]
    return _by_given_moments(x, mean, variance, weight, bias, axis, epsilon), *updates


_by_own_moments = dispatched(by_measured_moments)


@arguments_of(layer_norm)
@op(public=False)
def batch_norm(
    x: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-05,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Brings each channel of `x` to mean 0 and variance 1 over the batch; then scales and shifts
    it.

    Args:
        running_mean, running_var: Each channel's statistics so far. Whenever the batch's own mean
            and biased variance are used, these move towards them in place.
        weight, bias: A factor and a shift for each channel.
        training: Whether to use the batch's statistics, or else the running ones.
        momentum: The share of the running statistics that an update keeps. PyTorch's is 1
            minus this.
        data_format: Where the channels are: on axis 1 for "NC", "NCL", "NCHW" and "NCDHW", and last
            for "NLC", "NHWC" and "NDHWC".
        use_global_stats: True always uses the running statistics, and False the batch's. None does
            so by the mode.

    >>> x, mean, variance = oars.to_tensor([[2.0], [6.0]]), oars.zeros([1]), oars.ones([1])
    >>> oars.nn.functional.batch_norm(x, mean, variance, None, None, True, 0.5, 0.0).tolist()
    [[-1.0], [1.0]]
    >>> mean.item(), variance.item()
    (2.0, 2.5)
    """
    axis = channel_axis(x, data_format)
    running = without_gradient(running_mean), without_gradient(running_var)
    if use_global_stats or (use_global_stats is None and not training):
        return _by_given_moments(x, *running, weight, bias, axis, epsilon)
    if math.prod(replaced(x.dims, axis, 1)) < 2:
        # One value has no spread to measure. As in Paddle, x passes and the parameters get zeros.
        unused = _by_given_moments(x, *running, weight, bias, axis, epsilon)
        return prims.select(prims.constant(True, dtypes.bool), x, unused)
    result, mean, variance = _by_own_moments(x, running, weight, bias, axis, epsilon, momentum)
    if current_exporter() and running_mean.persistable:
        return result  # a saved model's weights never change
    for old, new in (running_mean, mean), (running_var, variance):
        if is_plain(old) and old.dims == new.dims:
            write_plainly(old, old.array, new.array)
        else:
            with switched(grad_enabled=False):
                assign_to(old, new)
    return result


@arguments_of(batch_norm)
@op(public=False)
def instance_norm(
    x: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.9,
    eps: float = 1e-05,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Brings each channel of each sample in `x` to mean 0 and variance 1; then scales and shifts
    it.

    Args:
        running_mean, running_var: Statistics for each channel, which are never updated.
        use_input_stats: If False, those are used, if given, in place of each sample's own.
        momentum: Changes nothing, since no statistics are updated.
        eps: Added to the variance before its root is taken.

    >>> oars.nn.functional.instance_norm(oars.to_tensor([[[1.0, 5.0]]]), eps=0.0).tolist()
    [[[-1.0, 1.0]]]
    """
    axis = channel_axis(x, data_format)
    if not (use_input_stats or running_mean is None or running_var is None):
        return batch_norm(
            x, running_mean, running_var, weight, bias, epsilon=eps, data_format=data_format
        )
    axes = tuple(each for each in range(1, x.ndim) if each != axis)
    result = standardised(working_floats(x), axes, eps)[0]
    return prims.cast(_scaled_and_shifted(result, (axis,), weight, bias), x.dtype)


@arguments_of(batch_norm)
@op(
    public=False, spellings={"eps": "epsilon"}, order=Order(2, Tensor | None, "weight bias epsilon")
)
def group_norm(
    x: Tensor,
    num_groups: int,
    epsilon: float = 1e-05,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """Brings each group of channels of each sample in `x` to mean 0 and variance 1.

    Then each channel is scaled and shifted. PyTorch's order,
    `group_norm(x, num_groups, weight, bias, eps)`, is accepted too.

    Args:
        num_groups: How many groups of neighbouring channels there are. It must divide their number.

    >>> oars.nn.functional.group_norm(oars.to_tensor([[1.0, 5.0, 9.0, 7.0]]), 2, 0.0).tolist()
    [[-1.0, 1.0, 1.0, -1.0]]
    """
    axis = channel_axis(x, data_format)
    if num_groups < 1 or x.dims[axis] % num_groups > 0:
        raise ValueError(f"num_groups must divide the {x.dims[axis]} channels, got {num_groups}")
    dims = replaced(x.dims, axis, num_groups, x.dims[axis] // num_groups)
    axes = tuple(each for each in range(1, len(dims)) if each != axis)
    groups = prims.reshape(working_floats(x), dims=dims)
    result = standardised(groups, axes, epsilon)[0]
    result = _scaled_and_shifted(result, (axis, axis + 1), weight, bias)
    return prims.cast(prims.reshape(result, dims=x.dims), x.dtype)


@arguments_of(batch_norm)
@op(public=False)
def local_response_norm(
    x: Tensor,
    size: int,
    alpha: float = 0.0001,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
    name: str | None = None,
) -> Tensor:
    """`x` over `(k + alpha * m) ** beta`, where m is the mean square of neighbouring channels.

    Args:
        size: How many channels that mean takes. Those past either end count as 0.
        alpha, beta, k: The divisor's factor, power and constant.

    >>> oars.nn.functional.local_response_norm(oars.to_tensor([[[3.0]]]), 3, 1.0, 1.0).item()
    0.75
    """
    working, axis = working_floats(x), channel_axis(x, data_format)
    if size < 1:
        raise ValueError(f"size must be positive, got {size}")
    squares = prims.pad(prims.square(working), axis, size // 2, (size - 1) // 2)
    first, *others = (prims.narrow(squares, axis, start, x.dims[axis]) for start in range(size))
    return prims.cast(working / (sum(others, first) * (alpha / size) + k) ** beta, x.dtype)


@op(public=False, spellings={"eps": "epsilon"})
def normalize(
    x: Tensor,
    p: float = 2,
    axis: int = 1,
    epsilon: float = 1e-12,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`x`, scaled so that its vectors along an axis have norm 1.

    Args:
        p: The order of the norm.
        axis: The axis along which the vectors lie.
        epsilon: The least that a norm counts as.

    >>> oars.nn.functional.normalize(oars.to_tensor([[1.0, -3.0]]), p=1).tolist()
    [[0.25, -0.75]]
    """
    working = working_floats(x)
    norm = p_norm(working, as_order(p), as_axes(axis, x.ndim))
    epsilon = as_setting(epsilon, norm)
    return prims.cast(working / prims.select(norm < epsilon, epsilon, norm), x.dtype)
