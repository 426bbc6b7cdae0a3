"""Operators that read or write some of a tensor: slices, gathers and scatters."""

from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.creation import VALUES
from _oars.export.operators.table import ignore, is_before, major, operator, row
from _oars.ops.arguments import as_int, as_ints
from _oars.ops.indexing.subscripts import with_item

row("gather", ops.gather, "x index $axis")
ignore("/gather", "overwrite")  # of its gradient
row("gather_nd", ops.gather_nd, "x index")
row("index_select", ops.index_select, "x index ; axis=dim")
row("index_sample", ops.index_sample, "x index")
row("masked_select", ops.masked_select, "x mask > Y")
row("multiplex", ops.multiplex, "*inputs=X index=Ids")
row("shard_index", ops.shard_index, "input=X ; index_num nshards shard_id ignore_value")
row("scatter", ops.scatter, "x index=Ids updates ; overwrite")
row("scatter_nd_add", ops.scatter_nd_add, "x index updates")
row("index_add", ops.index_add, "x index value=AddValue ; axis")
row("index_put", ops.index_put, "x *indices value ; accumulate")


@operator("fill_diagonal_tensor", "x y ; offset dim1 dim2")
def with_diagonal(x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    return ops.diagonal_scatter(x, y.flatten() if x.ndim == 2 else y, offset, dim1, dim2)


@operator("fill_diagonal", "x ; value offset wrap")
def fill_diagonal(x: Tensor, value: float = 0, offset: int = 0, wrap: bool = False) -> Tensor:
    return x.clone().fill_diagonal_(value, offset, wrap)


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


def _numbers(given: Any) -> Sequence[Any]:
    """Integers, but for those that a plan will compute: they stay tensors."""
    try:
        return as_ints(given)
    except Untraceable:
        if isinstance(given, Tensor):
            return given.reshape([-1, 1]).unbind()
        return [number for each in given for number in _numbers(each)]


def _index(
    x: Tensor,
    axes: Sequence[int],
    bounds: Sequence[Any],
    dropped: Sequence[int],
    paddle_version: int | None,
) -> list[Any]:
    """An entry for each axis: a slice, or a position if the axis is `dropped`."""
    starts, ends, steps = bounds
    index: list[Any] = [slice(None)] * x.ndim
    steps = (() if steps is None else as_ints(steps)) or (1,) * len(axes)
    dropped = [axis % x.ndim for axis in dropped]
    for axis, start, end, step in zip(axes, _numbers(starts), _numbers(ends), steps, strict=True):
        if axis % x.ndim in dropped:  # its end is start + 1, which for -1 is no end at all
            index[axis] = start
            continue
        start, end = as_int(start), as_int(end)
        if step < 0 and is_before(paddle_version, 3_000_000) and end == -1:
            end = None  # -1 was not the last element, but the place before the first
        index[axis] = slice(start, end, step)
    for axis in dropped:
        index[axis] = 0 if isinstance(index[axis], slice) else index[axis]
    return index


def _short_of_the_first(part: Any, size: int) -> Any:
    """Going backwards, Paddle 2 took an end that lies before the axis for 0."""
    is_backwards = isinstance(part, slice) and part.stop is not None and part.step < 0
    return slice(part.start, 0, part.step) if is_backwards and part.stop < -size else part


def _computed_axes(index: Sequence[Any]) -> list[int]:
    return [axis for axis, each in enumerate(index) if isinstance(each, Tensor)]


@operator("slice strided_slice", f"x=Input {_BOUNDS} ; axes decrease_axis paddle_version")
def sliced(
    x: Tensor,
    axes: Sequence[int],
    starts: Any,
    ends: Any,
    steps: Any = None,
    decrease_axis: Sequence[int] = (),
    paddle_version: int | None = None,
) -> Tensor:
    index = _index(x, axes, (starts, ends, steps), decrease_axis, paddle_version)
    if major(paddle_version) == 2:
        index = list(map(_short_of_the_first, index, x.dims))
    for axis in _computed_axes(index):
        x, index[axis] = x[(*[slice(None)] * axis, index[axis])], 0
    return x[tuple(index)]


ignore("slice strided_slice", "infer_flags")
_TARGET = "axes decrease_axes none_axes shape"


@operator("set_value/", f"x {_BOUNDS} ; {_TARGET} values")
@operator(
    "set_value_with_tensor/set_value",
    f"x=Input value=ValueTensor {_BOUNDS} ; {_TARGET} {VALUES}|fp16_values paddle_version",
)
def set_value(
    x: Tensor,
    axes: Sequence[int],
    starts: Any,
    ends: Any,
    steps: Any = None,
    decrease_axes: Sequence[int] = (),
    none_axes: Sequence[int] = (),
    value: Tensor | None = None,
    shape: Sequence[int] = (),
    values: Sequence[Any] = (),
    paddle_version: int | None = None,
) -> Tensor:
    index = _index(x, axes, (starts, ends, steps), decrease_axes, paddle_version)
    given = ops.to_tensor(values, x.dtype).reshape(shape) if value is None else value
    computed = _computed_axes(index)
    if len(computed) == len(decrease_axes) == 1 and not none_axes:
        # A position of one element keeps its axis, so the value needs one there too.
        after = x.ndim - computed[0] - 1
        return with_item(
            x, tuple(index), given.unsqueeze(-after - 1) if given.ndim > after else given
        )
    for axis in computed:
        index[axis] = as_int(index[axis])
    for axis in reversed(none_axes):
        index.insert(axis, None)
    return with_item(x, tuple(index), given)


ignore("/set_value", "dtype")
