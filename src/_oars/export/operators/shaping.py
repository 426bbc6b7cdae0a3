"""Operators that move elements: reshaping, joining, repeating and padding."""

from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import ignore, operator, row
from _oars.ops import nn as F
from _oars.ops.arguments import as_ints

row("shape64/", ops.shape, "input")
row("shape", lambda input: ops.shape(input).astype("int32"), "input")
row("numel/size", ops.numel, "x=Input")
row("is_empty", ops.is_empty)
row("reshape/reshape2/reshape legacy_reshape/", ops.reshape, "x #shape=ShapeTensor")
row("view_shape", ops.reshape, "x=input ; shape=dims")
row("flatten/flatten_contiguous_range", ops.flatten, "x ; start_axis stop_axis")
row("transpose/transpose2/transpose", ops.transpose, "x ; perm=axis")
ignore("/transpose2/transpose", "data_format")
row("unsqueeze/unsqueeze2/unsqueeze", ops.unsqueeze, "x #axis=AxesTensor|AxesTensorList|axes")
row("squeeze/squeeze2/squeeze", lambda x, axis=(): x.squeeze(as_ints(axis) or None), "x #axis=axes")
row("concat", ops.concat, "*x $axis=AxisTensor")
row("stack", ops.stack, "*x ; axis > Y")
row("unstack", ops.unstack, "x ; axis > Y")
ignore("unstack", "num")
row("unbind", ops.unbind, "input=X ; axis")
row("split_with_num/", ops.split, "x $axis ; num_or_sections=num")
row("tile", ops.tile, "x #repeat_times=RepeatTimes|repeat_times_tensor")
row("/expand", ops.tile, "x #repeat_times=ExpandTimes|expand_times_tensor|expand_times")
row("expand/expand_v2", ops.expand, "x #shape=Shape|expand_shapes_tensor")
row("broadcast_tensors", ops.broadcast_tensors, "*input=X")
row("meshgrid", lambda x: ops.meshgrid(x), "*x")
row("flip", ops.flip, "x ; axis=dims")
row("reverse", ops.flip, "x #axis")
row("diagonal", ops.diagonal, "x=Input ; offset axis1 axis2")
row("diag/diag_v2/diag", ops.diag, "x=Diagonal ; offset padding_value")
row("diag_embed", ops.diag_embed, "input ; offset dim1 dim2")
row("tril/", ops.tril, "x ; diagonal")
row("triu/", ops.triu, "x ; diagonal")
row("repeat_interleave", ops.repeat_interleave, "x repeats=RepeatsTensor ; axis=dim")
row("repeat_interleave_with_tensor_index/", ops.repeat_interleave, "x repeats ; axis")
ignore("repeat_interleave/ repeat_interleave_with_tensor_index/", "output_size")
row("tensor_unfold", ops.unfold, "x=input ; axis size step")


@operator("roll", "x #shifts=ShiftsTensor ; axis=dims")
def roll(x: Tensor, shifts: Any, axis: Sequence[int] = ()) -> Tensor:
    return x.roll(shifts, axis or None)


@operator("/tril_triu", "x ; diagonal lower")
def triangle(x: Tensor, diagonal: int = 0, lower: bool = False) -> Tensor:
    return (ops.tril if lower else ops.triu)(x, diagonal)


@operator("/flatten2/flatten", "x ; axis")
def as_matrix(x: Tensor, axis: int = 1) -> Tensor:
    return x.unsqueeze([0, -1]).flatten(axis + 1).flatten(0, axis)


@operator("expand_as/expand_as_v2", "x y=Y|target_tensor ; target_shape")
def expand_as(x: Tensor, y: Tensor | None = None, target_shape: Sequence[int] = ()) -> Tensor:
    return x.expand(target_shape if y is None else y.dims)


@operator("/expand_as", "x target_tensor")
def tile_as(x: Tensor, target_tensor: Tensor) -> Tensor:
    return x.tile([wanted // size for wanted, size in zip(target_tensor.dims, x.dims, strict=True)])


@operator("split", "x #sections=SectionsTensorList $axis=AxisTensor ; num")
def split(x: Tensor, axis: Any = 0, sections: Any = (), num: int = 0) -> list[Tensor]:
    return ops.split(x, num or as_ints(sections), axis)


@operator("pad", "x $value=pad_value ; paddings")
def pad(x: Tensor, paddings: Sequence[int], value: Any = 0) -> Tensor:
    return F.pad(x, paddings, value=value)


row("pad3d", F.pad, "x #pad=Paddings|paddings ; mode value=pad_value data_format")


@operator("/pad2d", "x #paddings ; mode pad_value data_format")
def pad2d(
    x: Tensor,
    paddings: Any,
    mode: str = "constant",
    pad_value: float = 0,
    data_format: str = "NCHW",
) -> Tensor:
    top, bottom, left, right = as_ints(paddings)
    mode = "replicate" if mode == "edge" else mode
    return F.pad(x, [left, right, top, bottom], mode, pad_value, data_format)


@operator("/pad_constant_like", "y x ; pad_value")
def pad_like(y: Tensor, x: Tensor, pad_value: float = 0) -> Tensor:
    return pad(y, [n for a, b in zip(x.dims, y.dims) for n in (0, a - b)], pad_value)


@operator("crop/crop_tensor/crop", "x #shape=ShapeTensor #offsets=OffsetsTensor ; like=Y")
def crop(x: Tensor, shape: Any = (), offsets: Any = (), like: Tensor | None = None) -> Tensor:
    sizes = as_ints(shape) if like is None else like.dims
    return ops.crop(x, sizes or None, as_ints(offsets) or None)
