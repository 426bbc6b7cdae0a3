"""The operators of layers. A loaded model always runs as it does in eval mode."""

from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine.core.dim import surely
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import ignore, operator, row
from _oars.ops import nn as F
from _oars.ops.arguments import as_ints
from _oars.ops.nn.bins import Sliding, averages
from _oars.ops.nn.recurrence import recurrence
from _oars.ops.nn.spatial import as_padding, per_axis, window_count

row("pixel_shuffle", F.pixel_shuffle, "x ; upscale_factor data_format")
row("pixel_unshuffle", F.pixel_unshuffle, "x ; downscale_factor data_format")
row("channel_shuffle shuffle_channel", F.channel_shuffle, "x ; groups=group data_format")
row("temporal_shift", F.temporal_shift, "x ; seg_num shift_ratio data_format")
row("unfold", F.unfold, "x ; kernel_sizes strides paddings dilations > Y")
row("fold", F.fold, "x ; output_sizes kernel_sizes strides paddings dilations > Y")
row("bilinear/bilinear_tensor_product", F.bilinear, "x1=X x2=Y weight bias")
row("gather_tree", F.gather_tree, "ids parents")
ignore(
    "embedding/lookup_table_v2/lookup_table",
    """sparse is_sparse is_distributed=False remote_prefetch entry entry_config table_class
    table_names trainer_id slot grad_inplace epmap height_sections""",
)
ignore("rnn", "input4 dropout_prob input_size hidden_size seed")
ignore("max_pool2d_with_index max_pool3d_with_index", "dilations=[1,1]")
ignore("fractional_max_pool2d fractional_max_pool3d", "return_mask")
ignore("lp_pool2d/", "exclusive pooling_type global_pooling=False adaptive=False")
ignore("unpool unpool3d", "unpooling_type='max' data_format")


@operator("linear_v2/", "x weight bias ; transpose_weight")
def linear(x: Tensor, weight: Tensor, bias: Any = None, transpose_weight: bool = False) -> Tensor:
    return F.linear(x, weight.T if transpose_weight else weight, bias)


@operator("/space_to_depth", "x ; blocksize")
def space_to_depth(x: Tensor, blocksize: int = 2) -> Tensor:
    """YOLOv2's reorg layer, which moves depth to space and then reads the result in a new shape."""
    images, channels, height, width = x.dims
    blocks = x.reshape([images, blocksize, blocksize, channels // blocksize**2, height, width])
    dims = images, channels * blocksize**2, height // blocksize, width // blocksize
    return blocks.transpose([0, 3, 4, 1, 5, 2]).reshape(dims)


@operator("add_position_encoding", "x ; alpha beta")
def add_position_encoding(x: Tensor, alpha: float = 1, beta: float = 1) -> Tensor:
    _, length, width = x.dims
    powers = ops.linspace(0 if width > 2 else 1, 1, width // 2, "float64")
    angles = ops.arange(length, dtype="float64").unsqueeze(1) / 10000**powers
    return x * alpha + (ops.concat([angles.sin(), angles.cos()], 1) * beta).astype(x.dtype)


@operator("cvm", "x counts=CVM ; use_cvm > Y")
def cvm(x: Tensor, counts: Any = None, use_cvm: bool = True) -> Tensor:
    """The first two features count shows and clicks: they become logarithms, or are dropped."""
    if not use_cvm:
        return x[:, 2:]
    shows, clicks = x[:, :1].log1p(), x[:, 1:2].log1p()
    return ops.concat([shows, clicks - shows, x[:, 2:]], 1)


@operator("embedding/lookup_table_v2", "x=Ids weight=W ; padding_idx")
def embedding(x: Tensor, weight: Tensor, padding_idx: int = -1) -> Tensor:
    return F.embedding(x, weight, None if padding_idx == -1 else padding_idx)


@operator("/lookup_table", "x=Ids weight=W ; padding_idx")
def lookup_table(x: Tensor, weight: Tensor, padding_idx: int = -1) -> Tensor:
    """Its ids end in an axis of size 1, which the features replace."""
    return embedding(x.reshape(x.dims[:-1]), weight, padding_idx)


def format_for(x: Tensor, given: str) -> str:
    """Files spell a format for images at any rank, or leave it open."""
    axes = {3: "L", 5: "DHW"}.get(x.ndim, "HW")
    return f"N{axes}C" if given.endswith("C") and x.ndim > 2 else f"NC{axes}"


def _padding(paddings: Sequence[int], algorithm: str) -> Any:
    return {"EXPLICIT": paddings, "VALID": 0}.get(algorithm, algorithm)


GEOMETRY = "strides paddings padding_algorithm dilations groups data_format"


@operator(
    "conv2d depthwise_conv2d conv3d depthwise_conv2d_bias/ depthwise_conv3d_bias/",
    f"x=Input filter bias ; {GEOMETRY} > Output",
)
def convolution(
    x: Tensor,
    filter: Tensor,
    strides: Any = 1,
    paddings: Any = 0,
    dilations: Any = 1,
    groups: int = 1,
    bias: Tensor | None = None,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
) -> Tensor:
    function, padding = F.conv3d if x.ndim == 5 else F.conv2d, _padding(paddings, padding_algorithm)
    return function(
        x, filter, bias, strides, padding, dilations, groups, format_for(x, data_format)
    )


@operator(
    "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose",
    f"x=Input filter #output_size bias ; output_padding {GEOMETRY} > Output",
)
def transposed_convolution(
    x: Tensor,
    filter: Tensor,
    strides: Any = 1,
    paddings: Any = 0,
    dilations: Any = 1,
    groups: int = 1,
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
        data_format=format_for(x, data_format),
    )


@operator(
    "pool2d pool3d",
    """x #kernel_size=ksize ; strides paddings pooling_type global_pooling adaptive ceil_mode
    exclusive data_format padding_algorithm""",
)
def pool(
    x: Tensor,
    kernel_size: Any,
    pooling_type: str,
    strides: Any = 1,
    paddings: Any = 0,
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
    if format_for(x, data_format).endswith("C"):
        options = global_pooling, adaptive, ceil_mode, exclusive, "NCHW", padding_algorithm
        pooled = pool(x.moveaxis(-1, 1), kernel_size, pooling_type, strides, paddings, *options)
        return pooled.moveaxis(1, -1)
    name = f"{pooling_type}_pool{x.ndim - 2}d"
    if adaptive or global_pooling:
        return getattr(F, f"adaptive_{name}")(x, 1 if global_pooling else kernel_size, **mask)
    padding = _padding(paddings, padding_algorithm)
    if pooling_type == "avg" and not exclusive:
        return _inclusive_average(x, kernel_size, strides, padding, ceil_mode)
    return getattr(F, name)(x, kernel_size, strides, padding, ceil_mode=ceil_mode, **mask)


def _inclusive_average(
    x: Tensor, kernel_size: Any, strides: Any, padding: Any, ceil_mode: bool
) -> Tensor:
    """Of the padding after an axis, Paddle counts only as much as there is before it."""
    rank, sizes = x.ndim - 2, x.dims[2:]
    kernel, strides = per_axis(kernel_size, rank, "ksize"), per_axis(strides, rank, "strides")
    pairs = as_padding(padding, None, sizes, kernel, strides)
    if all(surely(before == after) for before, after in pairs):
        function = getattr(F, f"avg_pool{rank}d")
        return function(x, kernel, strides, padding, ceil_mode=ceil_mode, exclusive=False)
    bins = [
        Sliding(n, window_count(n + sum(pair), k, step, ceil_mode), k, step, pair[0], pair[0])
        for n, k, step, pair in zip(sizes, kernel, strides, pairs)
    ]
    return averages(x, bins, exclusive=False)


@operator(
    "max_pool2d_with_index max_pool3d_with_index",
    "x ; kernel_size=ksize strides paddings global_pooling adaptive ceil_mode > Out Mask",
)
def pool_with_index(x: Tensor, **options: Any) -> tuple[Tensor, Tensor]:
    return pool(x, pooling_type="max", return_mask=True, **options)


@operator(
    "fractional_max_pool2d fractional_max_pool3d",
    "x ; output_size kernel_size random_u > Out Mask",
)
def fractional_pool(
    x: Tensor, output_size: Any, kernel_size: Any = (0,), random_u: float = 0
) -> Any:
    """A `kernel_size` or a `random_u` of 0 stands for none."""
    function = F.fractional_max_pool3d if x.ndim == 5 else F.fractional_max_pool2d
    return function(
        x, output_size, kernel_size if any(kernel_size) else None, random_u or None, True
    )


@operator(
    "lp_pool2d/",
    "x ; kernel_size strides paddings ceil_mode data_format padding_algorithm norm_type",
)
def lp_pool(
    x: Tensor, strides: Any, paddings: Any, padding_algorithm: str = "EXPLICIT", **options: Any
) -> Tensor:
    return F.lp_pool2d(x, stride=strides, padding=_padding(paddings, padding_algorithm), **options)


@operator(
    "unpool unpool3d",
    "x indices #output_size ; ksize strides paddings=padding",
)
def unpool(
    x: Tensor,
    indices: Tensor,
    ksize: Any,
    strides: Any = 1,
    paddings: Any = 0,
    output_size: Any = (),
) -> Tensor:
    function, sizes = F.max_unpool3d if x.ndim == 5 else F.max_unpool2d, as_ints(output_size)
    is_given = sizes and not surely(sizes[-1] == 0)
    return function(x, indices, ksize, strides, paddings, output_size=sizes if is_given else None)


@operator(
    "rnn",
    """x=Input *states=PreState *weights=WeightList lengths=SequenceLength ; is_bidirec num_layers
    mode > Out _ State""",
)
def rnn(
    x: Tensor,
    states: list[Tensor],
    weights: list[Tensor],
    is_bidirec: bool = False,
    num_layers: int = 1,
    mode: str = "RNN_TANH",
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
