"""Operators that move elements: reshaping, slicing, joining, gathering, and arrays of tensors."""

from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine import prims
from _oars.engine.core.dtypes import DType
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import ignore, operator, row
from _oars.ops import nn as F
from _oars.ops.arguments import as_int, as_ints
from _oars.ops.indexing.subscripts import with_item

row("shape64/", ops.shape, "input")
row("shape", lambda input: ops.shape(input).astype("int32"), "input")
row("numel/size", ops.numel, "x=Input")
row("reshape/reshape2/reshape", ops.reshape, "x #shape=ShapeTensor")
row("flatten/flatten_contiguous_range", ops.flatten, "x ; start_axis stop_axis")
row("transpose/transpose2/transpose", ops.transpose, "x ; perm=axis")
row("unsqueeze/unsqueeze2", ops.unsqueeze, "x #axis=AxesTensor|AxesTensorList|axes")
row("squeeze/squeeze2", lambda x, axis=(): x.squeeze(as_ints(axis) or None), "x #axis=axes")
row("concat", ops.concat, "*x $axis=AxisTensor")
row("stack", ops.stack, "*x ; axis > Y")
row("unstack", ops.unstack, "x ; axis > Y")
row("unbind", ops.unbind, "input=X ; axis")
row("split_with_num/", ops.split, "x $axis ; num_or_sections=num")
row("tile", ops.tile, "x #repeat_times=RepeatTimes|repeat_times_tensor")
row("expand/expand_v2", ops.expand, "x #shape=Shape|expand_shapes_tensor")
row("broadcast_tensors", ops.broadcast_tensors, "*input=X")
row("meshgrid", lambda x: ops.meshgrid(x), "*x")
row("flip", ops.flip, "x ; axis")
row(
    "roll", lambda x, shifts, axis=(): x.roll(shifts, axis or None), "x #shifts=ShiftsTensor ; axis"
)
row("diagonal", ops.diagonal, "x=Input ; offset axis1 axis2")
row("tril/", ops.tril, "x ; diagonal")
row("triu/", ops.triu, "x ; diagonal")
row("repeat_interleave", ops.repeat_interleave, "x repeats=RepeatsTensor ; axis=dim")
row("repeat_interleave_with_tensor_index/", ops.repeat_interleave, "x repeats ; axis")
row("gather", ops.gather, "x index $axis")
row("gather_nd", ops.gather_nd, "x index")
row("index_select", ops.index_select, "x index ; axis=dim")
row("index_sample", ops.index_sample, "x index")
row("masked_select", ops.masked_select, "x mask > Y")
row("nonzero/where_index", ops.nonzero, "x=Condition")
row("scatter", ops.scatter, "x index=Ids updates ; overwrite")
row("scatter_nd_add", ops.scatter_nd_add, "x index updates")
row("index_put", ops.index_put, "x *indices value ; accumulate")
row("searchsorted", ops.searchsorted, "sorted_sequence=SortedSequence values ; out_int32 right")


@operator("/tril_triu", "x ; diagonal lower")
def triangle(x: Tensor, diagonal: int, lower: bool) -> Tensor:
    return (ops.tril if lower else ops.triu)(x, diagonal)


@operator("/flatten2/flatten", "x ; axis")
def as_matrix(x: Tensor, axis: int) -> Tensor:
    return x.unsqueeze([0, -1]).flatten(axis + 1).flatten(0, axis)


@operator("expand_as/expand_as_v2", "x y ; target_shape")
def expand_as(x: Tensor, y: Tensor | None = None, target_shape: Sequence[int] = ()) -> Tensor:
    return x.expand(target_shape if y is None else y.dims)


@operator("split", "x #sections=SectionsTensorList $axis=AxisTensor ; num")
def split(x: Tensor, axis: Any, sections: Any = (), num: int = 0) -> list[Tensor]:
    return ops.split(x, num or as_ints(sections), axis)


@operator("take_along_axis", "x=Input index ; axis > Result")
def take_along_axis(x: Tensor, index: Tensor, axis: int) -> Tensor:
    return ops.take_along_axis(x, index, axis, broadcast=False)


@operator("put_along_axis", "x=Input index value ; axis reduce include_self=Include_self > Result")
def put_along_axis(
    x: Tensor, index: Tensor, value: Tensor, axis: int, reduce: str, include_self: bool = True
) -> Tensor:
    return ops.put_along_axis(x, index, value, axis, reduce, include_self, broadcast=False)


_BOUNDS = """#starts=StartsTensor|StartsTensorList #ends=EndsTensor|EndsTensorList
    #steps=StridesTensor|StridesTensorList|StepsTensorList|strides"""


def _index(x: Tensor, axes: Sequence[int], starts: Any, ends: Any, steps: Any) -> tuple:
    index = [slice(None)] * x.ndim
    steps = (1,) * len(axes) if steps is None else as_ints(steps)
    for axis, start, end, step in zip(axes, as_ints(starts), as_ints(ends), steps, strict=True):
        index[axis] = slice(start, end, step)
    return tuple(index)


@operator("slice strided_slice", f"x=Input {_BOUNDS} ; axes decrease_axis")
def sliced(
    x: Tensor,
    axes: Sequence[int],
    starts: Any,
    ends: Any,
    steps: Any = None,
    decrease_axis: Sequence[int] = (),
) -> Tensor:
    index: list[Any] = list(_index(x, axes, starts, ends, steps))
    for axis in decrease_axis:  # its end is one more than its start, which for -1 is no end at all
        index[axis] = index[axis].start or 0
    return x[tuple(index)]


@operator("set_value/", f"x {_BOUNDS} ; axes decrease_axes none_axes shape values")
@operator(
    "set_value_with_tensor/set_value",
    f"""x=Input value=ValueTensor {_BOUNDS} ; axes decrease_axes none_axes shape
    values=values|fp32_values|fp64_values|int32_values|int64_values|bool_values""",
)
def set_value(
    x: Tensor,
    axes: Sequence[int],
    starts: Any,
    ends: Any,
    steps: Any,
    decrease_axes: Sequence[int] = (),
    none_axes: Sequence[int] = (),
    value: Tensor | None = None,
    shape: Sequence[int] = (),
    values: Sequence[Any] = (),
) -> Tensor:
    index: list[Any] = list(_index(x, axes, starts, ends, steps))
    for axis in decrease_axes:
        index[axis] = index[axis].start
    for axis in reversed(none_axes):
        index.insert(axis, None)
    given = ops.to_tensor(values, x.dtype).reshape(shape) if value is None else value
    return with_item(x, tuple(index), given)


@operator("pad", "x $value=pad_value ; paddings")
def pad(x: Tensor, paddings: Sequence[int], value: Any = 0) -> Tensor:
    return F.pad(x, paddings, value=value)


row("pad3d", F.pad, "x #pad=Paddings|paddings ; mode value=pad_value data_format")


# An array of tensors is kept as their stack, so all of them must have one shape.
@operator("create_array/", "; dtype")
def create_array(dtype: DType) -> Tensor:
    return ops.zeros([0], dtype)


@operator("array_write/", "array x $i")
def array_write(array: Tensor, x: Tensor, i: Any) -> Tensor:
    i, count = as_int(i), array.dims[0]
    if i < count:
        return with_item(array, i, x)
    added = prims.broadcast(x, dims=(i + 1 - count, *x.dims))
    return ops.concat([array, added] if count else [added])


@operator("array_to_tensor/", "array ; axis use_stack")
def array_to_tensor(array: Tensor, axis: int, use_stack: bool) -> Tensor:
    return array.moveaxis(0, axis) if use_stack else ops.concat(array.unbind(), axis)


row("array_read/", lambda array, i: array[as_int(i)], "array $i")
row("slice_array_dense/", lambda array, i: array[as_ints(i)[0]], "array #i")
row("array_length/", lambda array: ops.shape(array)[:1], "array")
ignore("slice strided_slice", "infer_flags")
ignore("unstack", "num")
ignore("/gather", "overwrite")
ignore("/set_value", "dtype")
ignore("repeat_interleave repeat_interleave_with_tensor_index/", "output_size")
