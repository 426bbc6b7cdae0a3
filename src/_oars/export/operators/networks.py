"""The operators of layers. A loaded model always runs as it does in eval mode."""

from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import operator, row
from _oars.ops import nn as F
from _oars.ops.arguments import as_ints
from _oars.ops.nn.recurrence import recurrence

for name in ("relu", "relu6", "silu", "softsign"):
    row(name, getattr(F, name))
row("logsigmoid", F.log_sigmoid)
row("tanh_shrink", F.tanhshrink)
row("mish", F.mish)
row("gelu", F.gelu, "x ; approximate")
row("elu", F.elu, "x ; alpha")
row("celu", F.celu, "x ; alpha")
row("selu", F.selu, "x ; scale alpha")
row("leaky_relu", F.leaky_relu, "x ; negative_slope=alpha")
row("hardsigmoid/hard_sigmoid", F.hardsigmoid, "x ; slope offset")
row("hardtanh/brelu", F.hardtanh, "x ; min=t_min max=t_max")
row("hardshrink/hard_shrink", F.hardshrink, "x ; threshold")
row("softshrink", F.softshrink, "x ; threshold=lambda")
row("softplus", F.softplus, "x ; beta threshold")
row("thresholded_relu", F.thresholded_relu, "x ; threshold value")
row("softmax", F.softmax, "x ; axis")
row("log_softmax", F.log_softmax, "x ; axis")
row("maxout", F.maxout, "x ; groups axis")
row("pixel_shuffle", F.pixel_shuffle, "x ; upscale_factor data_format")
row("pixel_unshuffle", F.pixel_unshuffle, "x ; downscale_factor data_format")
row("channel_shuffle", F.channel_shuffle, "x ; groups data_format")
row("unfold", F.unfold, "x ; kernel_sizes strides paddings dilations > Y")
row("grid_sample/grid_sampler", F.grid_sample, "x grid ; mode padding_mode align_corners > Output")
row(
    "affine_grid",
    F.affine_grid,
    "theta #out_shape=OutputShape|output_shape ; align_corners > Output",
)


@operator("swish", "x ; beta")
def swish(x: Tensor, beta: float = 1) -> Tensor:
    return F.silu(x) if beta == 1 else x * F.sigmoid(x * beta)


@operator("hardswish/hard_swish", "x ; threshold scale offset")
def hardswish(x: Tensor, threshold: float = 6, scale: float = 6, offset: float = 3) -> Tensor:
    if (threshold, scale, offset) == (6, 6, 3):
        return F.hardswish(x)
    return x * (x + offset).clip(0, threshold) / scale


@operator("prelu", "x alpha ; mode data_format")
def prelu(x: Tensor, alpha: Tensor, mode: str, data_format: str = "NCHW") -> Tensor:
    if mode == "element":
        return ops.where(x > 0, x, x * alpha)
    return F.prelu(x, alpha.flatten(), _format(data_format, x))


@operator("dropout", "x seed $p=dropout_prob ; mode=dropout_implementation")
def dropout(x: Tensor, p: Any, mode: str = "downgrade_in_infer", seed: Any = None) -> Tensor:
    return x if mode == "upscale_in_train" else x * (1 - p)


@operator("embedding/lookup_table_v2", "x=Ids weight=W ; padding_idx")
def embedding(x: Tensor, weight: Tensor, padding_idx: int = -1) -> Tensor:
    return F.embedding(x, weight, None if padding_idx == -1 else padding_idx)


def _format(given: str, x: Tensor) -> str:
    """Files spell a format for images at any rank, or leave it open."""
    axes = {3: "L", 5: "DHW"}.get(x.ndim, "HW")
    return f"N{axes}C" if given.endswith("C") and x.ndim > 2 else f"NC{axes}"


@operator(
    "batch_norm",
    "x mean variance scale bias ; epsilon data_format=data_layout > Y",
)
def batch_norm(
    x: Tensor,
    mean: Tensor,
    variance: Tensor,
    epsilon: float,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    layout = _format(data_format, x)
    return F.batch_norm(x, mean, variance, scale, bias, epsilon=epsilon, data_format=layout)


@operator("layer_norm", "x scale bias ; epsilon begin_norm_axis > Y")
def layer_norm(
    x: Tensor, epsilon: float, begin_norm_axis: int, scale: Any = None, bias: Any = None
) -> Tensor:
    return F.layer_norm(x, x.dims[begin_norm_axis:], scale, bias, epsilon)


@operator("group_norm", "x scale bias ; epsilon groups data_format=data_layout > Y")
def group_norm(
    x: Tensor, epsilon: float, groups: int, data_format: str, scale: Any = None, bias: Any = None
) -> Tensor:
    return F.group_norm(x, groups, epsilon, scale, bias, _format(data_format, x))


row("instance_norm", F.instance_norm, "x weight=Scale bias ; eps=epsilon > Y")


def _padding(paddings: Sequence[int], algorithm: str) -> Any:
    return paddings if algorithm == "EXPLICIT" else algorithm


_GEOMETRY = "strides paddings padding_algorithm dilations groups data_format"


@operator("conv2d depthwise_conv2d conv3d", f"x=Input filter bias ; {_GEOMETRY} > Output")
def convolution(
    x: Tensor,
    filter: Tensor,
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
    groups: int,
    bias: Tensor | None = None,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Tensor:
    function, padding = F.conv3d if x.ndim == 5 else F.conv2d, _padding(paddings, padding_algorithm)
    return function(x, filter, bias, strides, padding, dilations, groups, _format(data_format, x))


@operator(
    "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose",
    f"x=Input filter #output_size bias ; output_padding {_GEOMETRY} > Output",
)
def transposed_convolution(
    x: Tensor,
    filter: Tensor,
    strides: Sequence[int],
    paddings: Sequence[int],
    dilations: Sequence[int],
    groups: int,
    bias: Tensor | None = None,
    output_size: Any = (),
    output_padding: Sequence[int] = (),
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Tensor:
    function = F.conv3d_transpose if x.ndim == 5 else F.conv2d_transpose
    sizes = as_ints(output_size) or None
    return function(
        *(x, filter, bias, strides, _padding(paddings, padding_algorithm)),
        output_padding=0 if sizes else output_padding or 0,
        groups=groups,
        dilation=dilations,
        output_size=sizes,
        data_format=_format(data_format, x),
    )


@operator(
    "pool2d pool3d",
    """x #kernel_size=ksize ; strides paddings pooling_type global_pooling adaptive ceil_mode
    exclusive data_format padding_algorithm""",
)
def pool(
    x: Tensor,
    kernel_size: Any,
    strides: Sequence[int],
    paddings: Sequence[int],
    pooling_type: str,
    global_pooling: bool = False,
    adaptive: bool = False,
    ceil_mode: bool = False,
    exclusive: bool = True,
    data_format: str = "NCHW",
    padding_algorithm: str = "EXPLICIT",
    **mask: bool,
) -> Any:
    if pooling_type not in ("max", "avg"):
        raise ValueError(f"pooling_type must be 'max' or 'avg', got {pooling_type!r}")
    if _format(data_format, x).endswith("C"):
        options = global_pooling, adaptive, ceil_mode, exclusive, "NCHW", padding_algorithm
        pooled = pool(x.moveaxis(-1, 1), kernel_size, strides, paddings, pooling_type, *options)
        return pooled.moveaxis(1, -1)
    name = f"{pooling_type}_pool{x.ndim - 2}d"
    if adaptive or global_pooling:
        return getattr(F, f"adaptive_{name}")(x, 1 if global_pooling else kernel_size, **mask)
    more = {"exclusive": exclusive} if pooling_type == "avg" else mask
    padding = _padding(paddings, padding_algorithm)
    return getattr(F, name)(x, kernel_size, strides, padding, ceil_mode=ceil_mode, **more)


@operator(
    "max_pool2d_with_index max_pool3d_with_index",
    "x ; kernel_size=ksize strides paddings global_pooling adaptive ceil_mode > Out Mask",
)
def pool_with_index(x: Tensor, **options: Any) -> tuple[Tensor, Tensor]:
    return pool(x, pooling_type="max", return_mask=True, **options)


_MODES = ("nearest", "linear", "bilinear", "bicubic", "trilinear")


@operator(
    " ".join(f"{mode}_interp/{mode}_interp_v2/{mode}_interp" for mode in _MODES),
    """x #size=OutSize #sizes=SizeTensor #factors=Scale ; scale out_d out_h out_w interp_method
    align_corners align_mode data_format=data_layout""",
)
def interpolate(
    x: Tensor,
    interp_method: str,
    align_corners: bool,
    align_mode: int = 1,
    data_format: str = "NCHW",
    size: Any = None,
    sizes: Any = None,
    factors: Any = None,
    scale: Any = None,
    out_d: int = -1,
    out_h: int = -1,
    out_w: int = -1,
) -> Tensor:
    size, factors = (
        size if sizes is None else sizes,
        (scale or None) if factors is None else factors,
    )
    if size is None and factors is None:
        size = (out_d, out_h, out_w)[5 - x.ndim :]
    factors, layout = factors if size is None else None, _format(data_format, x)
    if interp_method == "nearest" and align_corners:
        return _nearest_with_corners(x, F.interpolate(x, size, factors, data_format=layout).dims)
    return F.interpolate(x, size, factors, interp_method, align_corners, align_mode, layout)


def _nearest_with_corners(x: Tensor, dims: Sequence[int]) -> Tensor:
    """Older models have this, though `interpolate` refuses it."""
    for axis, (size, count) in enumerate(zip(x.dims, dims)):
        if size != count:
            places = ops.arange(count, dtype="float32") * ((size - 1) / max(count - 1, 1))
            x = x.index_select((places + 0.5).astype("int64"), axis)
    return x


@operator(
    "rnn",
    """x=Input *states=PreState *weights=WeightList lengths=SequenceLength ; is_bidirec num_layers
    mode > Out _ State""",
)
def rnn(
    x: Tensor,
    states: list[Tensor],
    weights: list[Tensor],
    is_bidirec: bool,
    num_layers: int,
    mode: str,
    lengths: Tensor | None = None,
) -> tuple[Tensor, list[Tensor]]:
    """`weights` has two matrices for each cell, and then two biases for each."""
    directions, half, ends = 1 + is_bidirec, len(weights) // 2, []
    for layer in range(num_layers):
        outputs = []
        for cell in range(layer * directions, (layer + 1) * directions):
            own = [*weights[2 * cell :][:2], *weights[half + 2 * cell :][:2]]
            starts, backwards = [each[cell] for each in states], bool(cell % directions)
            output, *end = recurrence(x, starts, own, mode, lengths, backwards)
            outputs.append(output)
            ends.append(end)
        x = ops.concat(outputs, -1)
    return x, [ops.stack(each) for each in zip(*ends)]
