"""Arrays of tensors. As a model runs, one is a list, whose items may differ in shape.

While a model is saved again, one is the stack of its items, so they must have one shape.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars import ops
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import sizes_are_known
from _oars.engine.core.dtypes import DType
from _oars.engine.core.errors import IndexOutOfRange, not_while_tracing
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import operator, row
from _oars.ops.arguments import as_int, as_ints
from _oars.ops.indexing.subscripts import with_item


class TensorArray(Tensor):
    """It passes for an empty tensor, since a Program's calls hand on nothing else."""

    def __init__(self, items: Sequence[Tensor]) -> None:
        self.items, self.array, self.dtype = items, np.empty(0, np.float32), dtypes.float32
        self._node = self._link = self._storage = None


@functools.cache
def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a call that meets an array, whose items a plan would not see."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if sizes_are_known():
            not_while_tracing("it uses an array of tensors")
        return function(*args, **kwargs)

    return call


@operator("create_array[]/", "; dtype")
def create_array(dtype: DType | None) -> Tensor:
    return TensorArray([]) if sizes_are_known() else ops.zeros([0], dtype)


@operator("create_array_like[]/", "array ; val")
def array_like(array: Tensor, val: float) -> Tensor:
    if isinstance(array, TensorArray):
        return TensorArray([ops.full_like(each, val) for each in array.items])
    return ops.full_like(array, val)


def _position(array: TensorArray, i: Any) -> int:
    if not -len(array.items) <= (i := as_int(i)) < len(array.items):
        raise IndexOutOfRange(f"an array of {len(array.items)} tensors has none at {i}")
    return i % len(array.items)


@operator("array_write[]/write_to_array[]", "array x $i")
def array_write(array: Tensor, x: Tensor, i: Any) -> Tensor:
    i = as_int(i)
    if isinstance(array, TensorArray):
        items = [*array.items, *[ops.zeros([0], x.dtype)] * (i + 1 - len(array.items))]
        items[i] = x
        return TensorArray(items)
    if i < (count := array.dims[0]):
        return with_item(array, i, x)
    added = prims.broadcast(x, dims=(i + 1 - count, *x.dims))
    return ops.concat([array, added] if count else [added])


@operator("array_read[]/read_from_array[]", "array=X $i")
def array_read(array: Tensor, i: Any) -> Tensor:
    return array.items[_position(array, i)] if isinstance(array, TensorArray) else array[as_int(i)]


@operator("slice_array[]/", "array #starts #ends")
def array_slice(array: Tensor, starts: Any, ends: Any) -> Tensor:
    part = slice(*as_ints(starts), *as_ints(ends))
    if isinstance(array, TensorArray):
        return TensorArray(array.items[part])
    return array[part]


@operator(
    "/slice[]",
    """array=Input #starts=StartsTensor|StartsTensorList #ends=EndsTensor|EndsTensorList ;
    axes decrease_axis gives_array""",
)
def legacy_slice(
    array: Tensor, starts: Any, ends: Any, gives_array: bool = False, **_: Any
) -> Tensor:
    return array_slice(array, starts, ends) if gives_array else array_read(array, *as_ints(starts))


@operator("array_pop[]/", "array ; index > Array Out")
def array_pop(array: Tensor, index: int) -> tuple[Tensor, Tensor]:
    if not isinstance(array, TensorArray):
        return ops.concat([array[:index], array[index:][1:]]), array[index]
    items = list(array.items)
    item = items.pop(_position(array, index))
    return TensorArray(items), item


@operator("array_length[]/lod_array_length[]", "array=X")
def array_length(array: Tensor) -> Tensor:
    if isinstance(array, TensorArray):
        return ops.to_tensor([len(array.items)], dtypes.int64)
    return ops.shape(array)[:1]


@operator("array_to_tensor[]/tensor_array_to_tensor[]", "array=X ; axis use_stack > Out OutIndex")
def array_to_tensor(array: Tensor, axis: int, use_stack: bool = False) -> tuple[Tensor, Tensor]:
    """The second result has each item's size along the axis."""
    if not isinstance(array, TensorArray):
        joined = array.moveaxis(0, axis) if use_stack else ops.concat(array.unbind(), axis)
        size = 1 if use_stack else array.dims[1:][axis]
        return joined, ops.full([array.dims[0]], size, dtypes.int32)
    sizes = [x.dims[axis] if -x.ndim <= axis < x.ndim else 1 for x in array.items]
    joined = (ops.stack if use_stack else ops.concat)(array.items, axis)
    return joined, ops.to_tensor(sizes, dtypes.int32)


row("slice_array_dense[]/", lambda array, i: array_read(array, *as_ints(i)), "array #i")
