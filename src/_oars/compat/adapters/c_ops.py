"""`paddle._C_ops`: Paddle's operators, called with every argument by position.

Most are rows of the table in `export/operators`. The surface says which names are served.
"""

from collections.abc import Callable
from typing import Any

from _oars import ops
from _oars.engine.core.errors import name_op
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.mutation import into
from _oars.export.operators import PIR
from _oars.ops import nn as F
from _oars.ops.nn.channels import channel_axis

_WINDOW = "x filter strides paddings"
_TRANSPOSED = f"{_WINDOW} output_padding output_size padding_algorithm groups dilations data_format"

# The order of the arguments, where it is not the row's. `_` marks one that changes no value.
_ORDERS = {
    "all amax amin any max mean min": "x axis keepdim",
    "argsort": "x axis descending _",
    "conv2d": f"{_WINDOW} padding_algorithm dilations groups data_format",
    "conv3d depthwise_conv2d": f"{_WINDOW} padding_algorithm groups dilations data_format",
    "conv2d_transpose conv3d_transpose depthwise_conv2d_transpose": _TRANSPOSED,
    "embedding": "x weight padding_idx _",
    "full": "shape value dtype _",
    "full_like": "x fill_value dtype _",
    "arange": "start end step dtype _",
    "p_norm": "x porder axis _ keepdim asvector",
    "pad": "x paddings value",
    "pool2d pool3d": """x kernel_size strides paddings ceil_mode exclusive data_format pooling_type
        global_pooling adaptive padding_algorithm""",
    "prelu": "x alpha data_format mode",
    "slice": "x axes starts ends _ decrease_axis",
    "split_with_num": "x num_or_sections axis",
    "strided_slice": "x axes starts ends steps",
    "sum": "x axis dtype keepdim",
    "topk": "x k axis largest _",
    "unstack": "x axis _",
}
_ORDER = {name: order.split() for names, order in _ORDERS.items() for name in names.split()}


def _derived(name: str) -> Callable[..., Any]:
    row = PIR[name]
    order = _ORDER.get(name) or [each.name for each in (*row.inputs, *row.attributes)]

    def call(*args: Any) -> Any:
        try:
            if len(args) > len(order):
                raise TypeError(f"takes {len(order)} arguments at most, got {len(args)}")
            return row.function(**{k: v for k, v in zip(order, args) if k != "_"})
        except Exception as error:
            name_op(error, f"_C_ops.{name}")
            raise

    call.__name__ = call.__qualname__ = name
    return call


def __getattr__(name: str) -> Callable[..., Any]:
    if name in PIR:
        return _derived(name)
    if name.removesuffix("_") not in PIR:
        raise AttributeError(f"oars has no operator {name}")
    function = _derived(name.removesuffix("_"))
    return lambda x, *args: into(x, function, (x, *args), {})


def dropout(
    x: Tensor,
    seed_tensor: Tensor | None,
    p: float,
    is_test: bool,
    mode: str,
    seed: int = 0,
    fix_seed: bool = False,
) -> Tensor:
    """The table's row is for loaded models, which never train."""
    if fix_seed or seed_tensor is not None:
        raise NotImplementedError("_C_ops.dropout: takes no seed of its own; call paddle.seed")
    mode = mode.replace("downgrade", "downscale")
    return F.dropout(x, p, training=not is_test, mode=mode)


def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    is_test: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
    use_global_stats: bool | None,
    trainable_statistics: bool,
) -> tuple[Tensor | None, ...]:
    """The result, the running statistics, and the batch's mean and inverse standard deviation.

    The last two are zeros where the running statistics served. The sixth is cuDNN's workspace.
    """
    measures = not use_global_stats and (trainable_statistics or not is_test)
    y = F.batch_norm(x, mean, variance, scale, bias, measures, momentum, epsilon, data_format)
    if not measures:
        return y, mean, variance, ops.zeros_like(mean), ops.zeros_like(variance), None
    channels = x.detach().astype(mean.dtype).moveaxis(channel_axis(x, data_format), 0).flatten(1)
    spread = channels.var(1, unbiased=False) + epsilon
    return y, mean, variance, channels.mean(1), spread.rsqrt(), None


def cross_entropy_with_softmax(
    input: Tensor,
    label: Tensor,
    soft_label: bool,
    use_softmax: bool,
    numeric_stable_mode: bool,
    ignore_index: int,
    axis: int,
) -> tuple[Tensor, Tensor]:
    loss = F.cross_entropy(input, label, None, ignore_index, "none", soft_label, axis, use_softmax)
    probabilities = F.softmax(input, axis) if use_softmax else input.clone()
    return probabilities, loss if loss.ndim == input.ndim else loss.unsqueeze(axis)


def squared_l2_norm(x: Tensor) -> Tensor:
    return ops.square(x).sum().reshape([1])


def moe_combine_grad(
    x: Tensor, combine_weights: Tensor, scatter_index: Tensor, y_grad: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradient of `x`, and that of the weights before its sum over the features."""
    rows, y_grad = scatter_index.reshape(combine_weights.dims), y_grad.unsqueeze(1)
    shares = (y_grad * combine_weights.unsqueeze(-1)).flatten(0, 1).astype(x.dtype)
    return ops.zeros_like(x).index_add(rows.flatten(), 0, shares), y_grad * F.embedding(rows, x)
