"""Piecewise activations. Each passes NaN on, and has Paddle's slope at its corners."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.mutation import in_place
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axis, require
from _oars.ops.nn.activation import as_setting, working_floats
from _oars.ops.nn.channels import channel_axis, per_channel

__all__ = [
    "hardshrink", "hardsigmoid", "hardswish", "hardtanh", "hardtanh_", "leaky_relu", "leaky_relu_",
    "maxout", "prelu", "relu", "relu6", "relu_", "softshrink", "thresholded_relu",
    "thresholded_relu_",
]  # fmt: skip


def _clamped(x: Tensor, low: float, high: float) -> Tensor:
    """Unlike `clip`, this has slope 0 at the bounds themselves."""
    low, high = as_setting(low, x), as_setting(high, x)
    return prims.select(x <= low, low, prims.select(x >= high, high, x))


@op(public=False)
def relu(x: Tensor, name: str | None = None) -> Tensor:
    """`x` where it is positive, and 0 elsewhere.

    >>> oars.nn.functional.relu(oars.to_tensor([-1.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    return prims.relu(require(x, dtypes.REALS))


@op(public=False)
def relu6(x: Tensor, name: str | None = None) -> Tensor:
    """`x`, held between 0 and 6.

    >>> oars.nn.functional.relu6(oars.to_tensor([-1.0, 2.0, 9.0])).tolist()
    [0.0, 2.0, 6.0]
    """
    return _clamped(require(x, dtypes.REALS), 0, 6)


@op(public=False)
def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """`x`, scaled down where it is negative.

    Args:
        negative_slope: The factor on negative elements.

    >>> oars.nn.functional.leaky_relu(oars.to_tensor([-4.0, 2.0]), 0.25).tolist()
    [-1.0, 2.0]
    """
    working = working_floats(x)
    scaled = working * as_setting(negative_slope, working)
    return prims.cast(prims.select(working < 0, scaled, working), x.dtype)


@op(public=False)
def prelu(x: Tensor, weight: Tensor, data_format: str = "NCHW", name: str | None = None) -> Tensor:
    """`x` where it is positive, and elsewhere `x` times a trained slope.

    Args:
        weight: The slopes: one in all, or a vector with one for each channel.
        data_format: Where the channels are: on axis 1 for "NC", "NCL", "NCHW" and "NCDHW", and last
            for "NLC", "NHWC" and "NDHWC".

    >>> oars.nn.functional.prelu(oars.to_tensor([[-4.0, -4.0]]), oars.to_tensor([0.5, 2])).tolist()
    [[-2.0, -8.0]]
    """
    working = working_floats(x)
    if not differ((weight.array.size,), (1,)):
        slope = prims.reshape(prims.cast(weight, working.dtype), dims=())
    else:
        slope = per_channel(weight, working, channel_axis(x, data_format), "weight")
    return prims.cast(working * prims.select(working > 0, 1, slope), x.dtype)


@op(public=False)
def thresholded_relu(
    x: Tensor, threshold: float = 1.0, value: float = 0.0, name: str | None = None
) -> Tensor:
    """`x` where it exceeds a threshold, and a constant elsewhere.

    Args:
        threshold: The greatest value that is replaced.
        value: What replaces it.

    >>> oars.nn.functional.thresholded_relu(oars.to_tensor([1.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    return prims.select(working_floats(x) <= threshold, as_setting(value, x), x)


@op(public=False)
def hardtanh(x: Tensor, min: float = -1.0, max: float = 1.0, name: str | None = None) -> Tensor:
    """`x`, held between two bounds.

    Args:
        min, max: The least and the greatest result.

    >>> oars.nn.functional.hardtanh(oars.to_tensor([-3.0, 0.5])).tolist()
    [-1.0, 0.5]
    """
    if min > max:
        raise ValueError(f"min must be at most max, got min {min} and max {max}")
    return prims.cast(_clamped(working_floats(x), min, max), x.dtype)


@op(public=False)
def hardsigmoid(
    x: Tensor, slope: float = 0.1666667, offset: float = 0.5, name: str | None = None
) -> Tensor:
    """`slope * x + offset`, held between 0 and 1: a sigmoid of `x` in three straight pieces.

    Args:
        slope: That of the middle piece.
        offset: The result at 0.

    >>> oars.nn.functional.hardsigmoid(oars.to_tensor([-4.0, 0.0, 4.0])).tolist()
    [0.0, 0.5, 1.0]
    """
    working = working_floats(x)
    line = working * as_setting(slope, working) + as_setting(offset, working)
    return prims.cast(_clamped(line, 0, 1), x.dtype)


@op(public=False)
def hardswish(x: Tensor, name: str | None = None) -> Tensor:
    """0 up to -3, `x` from 3 on, and `x * (x + 3) / 6` between.

    >>> oars.nn.functional.hardswish(oars.to_tensor([1.5, 4.0])).tolist()
    [1.125, 4.0]
    """
    working = working_floats(x)
    floored = prims.select(working <= -3, -3, working)  # or -inf would meet a factor of 0
    gate = prims.select(floored >= 3, 3, floored) + 3
    return prims.cast(floored * (gate * (1 / 6)), x.dtype)


@op(public=False, spellings={"lambd": "threshold"})
def hardshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x`, with its elements near 0 set to 0.

    Args:
        threshold: The least magnitude that is kept.

    >>> oars.nn.functional.hardshrink(oars.to_tensor([-2.0, 0.25])).tolist()
    [-2.0, 0.0]
    """
    return prims.select(abs(working_floats(x)) < threshold, 0, x)


@op(public=False, spellings={"lambd": "threshold"})
def softshrink(x: Tensor, threshold: float = 0.5, name: str | None = None) -> Tensor:
    """`x` moved towards 0, but not past it.

    Args:
        threshold: How far each element moves, which must not be negative.

    >>> oars.nn.functional.softshrink(oars.to_tensor([-2.0, 0.25])).tolist()
    [-1.5, 0.0]
    """
    if threshold < 0:
        raise ValueError(f"threshold must not be negative, got {threshold}")
    working = working_floats(x)
    threshold = as_setting(threshold, working)
    moved = prims.select(working > 0, working - threshold, working + threshold)
    return prims.cast(prims.select(abs(working) <= threshold, 0, moved), x.dtype)


@op(public=False)
def maxout(x: Tensor, groups: int, axis: int = 1, name: str | None = None) -> Tensor:
    """The largest of each run of neighbouring channels of `x`. The first of equals gets the
    gradient.

    Args:
        groups: How many channels make a run: 2 or more, and a divisor of their number.
        axis: The axis of the channels.

    >>> oars.nn.functional.maxout(oars.to_tensor([[1.0, 5.0, 3.0, 2.0]]), 2).tolist()
    [[5.0, 3.0]]
    """
    axis = as_axis(axis, require(x, dtypes.REALS).ndim)
    if groups < 2 or not x.ndim or x.dims[axis] % groups > 0:
        raise ValueError(
            f"groups must exceed 1 and divide axis {axis} of {list(x.dims)}, got {groups}"
        )
    best, *rivals = (
        prims.narrow(x, axis, n, x.dims[axis] // groups, groups) for n in range(groups)
    )
    for rival in rivals:
        best = prims.select((rival > best) | (rival != rival), rival, best)
    return best


relu_, leaky_relu_, hardtanh_, thresholded_relu_ = (
    in_place(each) for each in (relu, leaky_relu, hardtanh, thresholded_relu)
)
