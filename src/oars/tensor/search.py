"""Finding elements, and choosing between them."""

from __future__ import annotations

from typing import Any

from oars.engine import prims
from oars.engine.autograd.writes import check_writable
from oars.engine.core import dtypes
from oars.engine.core.dtypes import DType, DTypeLike, as_dtype
from oars.engine.core.promotion import join, promote
from oars.engine.core.shapes import broadcast_shapes, differ
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.mutation import into
from oars.engine.runtime.ops import op, register
from oars.tensor.arguments import Operand, as_working, operands, require
from oars.tensor.conversion import as_tensor


def index_dtype(spelling: DTypeLike) -> DType:
    dtype = as_dtype(spelling)
    if dtype not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"dtype must be int32 or int64, got {spelling}")
    return dtype


@op(method=True)
def where(
    condition: Tensor, x: Operand | None = None, y: Operand | None = None, name: str | None = None
) -> Any:
    """`x` where the condition holds, else `y`. With neither, `nonzero(condition, True)`.

    >>> oars.where(oars.to_tensor([True, False]), oars.to_tensor([1, 2]), 0).tolist()
    [1, 0]
    """
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("give both x and y, or neither")
    if not isinstance(x, Tensor) and not isinstance(y, Tensor):
        x = as_tensor(x, join(as_tensor(x).dtype, as_tensor(y).dtype))
    if condition.dtype is not dtypes.bool:
        raise ValueError(f"condition must have dtype bool, got {condition.dtype.label}")
    if isinstance(x, float) or isinstance(y, float):  # which counts as float32, as in Paddle
        x, y = (as_working(z) if isinstance(z, Tensor) else z for z in (x, y))
    return prims.where(condition, *operands(x, y))


@register(method=True)
def where_(
    condition: Tensor, x: Tensor | None = None, y: Operand | None = None, name: str | None = None
) -> Tensor:
    """Write `y` into `x` wherever the condition fails, and return `x`.

    >>> oars.where_(oars.to_tensor([True, False]), oars.ones([2]), oars.zeros([2])).tolist()
    [1.0, 0.0]
    """
    if not isinstance(x, Tensor) or y is None:
        raise ValueError("where_: give a Tensor x to write to, and y")
    check_writable(x)
    dims = broadcast_shapes(*[each.dims for each in (condition, x, y) if isinstance(each, Tensor)])
    if differ(dims, x.dims):
        raise ValueError(f"where_: the result has shape {list(dims)}, but x has {list(x.dims)}")
    return into(x, where, (condition, x, y if isinstance(y, Tensor) else as_tensor(y, x.dtype)), {})


@op(method=True)
def nonzero(x: Tensor, as_tuple: bool = False) -> Any:
    """The indices of the non-zero elements: a row for each, or a tensor for each axis.

    >>> oars.nonzero(oars.to_tensor([[0, 5], [6, 0]])).tolist()
    [[0, 1], [1, 0]]
    """
    found = prims.nonzero(prims.cast(x, dtypes.bool))
    if as_tuple:
        return tuple(prims.copy(found[axis]) for axis in range(x.ndim))
    return prims.copy(prims.transpose(found, perm=(1, 0)))


@op(method=True)
def argwhere(input: Tensor) -> Tensor:
    """The indices of the non-zero elements, a row for each.

    >>> oars.argwhere(oars.to_tensor([0, 5, 6])).tolist()
    [[1], [2]]
    """
    return nonzero(input)


@op(spellings={"input": "values"})
def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
    *,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in a sorted row: before its equals or, with `right`, after them.

    There is one row, or one for each row of `values`. `sorter` sorts rows that are not in order.

    >>> oars.searchsorted(oars.to_tensor([1, 3, 5]), oars.to_tensor([3, 6])).tolist()
    [1, 3]
    """
    ordered = require(sorted_sequence, dtypes.REALS, "sorted_sequence")
    if side not in (None, "left", "right"):
        raise ValueError(f"side must be 'left' or 'right', got {side!r}")
    if not ordered.ndim or (ordered.ndim > 1 and differ(ordered.dims[:-1], values.dims[:-1])):
        raise RuntimeError(
            "sorted_sequence must be 1-D, or match values in all but the last axis, "
            f"got shapes {list(ordered.dims)} and {list(values.dims)}"
        )
    if sorter is not None:
        if differ(require(sorter, dtypes.INTEGERS, "sorter").dims, ordered.dims):
            raise ValueError(
                f"sorter must have shape {list(ordered.dims)}, got {list(sorter.dims)}"
            )
        ordered = prims.pick_along(ordered, prims.cast(sorter, dtypes.int64), ordered.ndim - 1)
    dtype = join(ordered.dtype, require(values, dtypes.REALS, "values").dtype)
    if ordered.dtype.category != values.dtype.category:
        dtype = dtype.wide  # float32 would round large integers
    found = prims.search_sorted(
        prims.cast(ordered, dtype), prims.cast(values, dtype), right=bool(right) or side == "right"
    )
    return prims.cast(found, dtypes.int32) if out_int32 else found


@op(method=True, spellings={"boundaries": "sorted_sequence"})
def bucketize(
    x: Tensor,
    sorted_sequence: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
) -> Tensor:
    """For each element, how many boundaries are below it (with `right`, or equal to it).

    >>> oars.bucketize(oars.to_tensor([0, 3, 4]), oars.to_tensor([1, 3]), right=True).tolist()
    [0, 2, 2]
    """
    if sorted_sequence.ndim != 1:
        raise ValueError(f"sorted_sequence must be 1-D, got shape {list(sorted_sequence.dims)}")
    return searchsorted(sorted_sequence, x, out_int32, right)


@op(method=True, spellings={"elements": "x", "test_elements": "test_x"})
def isin(
    x: Tensor,
    test_x: Tensor,
    assume_unique: bool = False,
    invert: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether each element equals some element of `test_x`.

    >>> oars.isin(oars.to_tensor([1, 2, 3]), oars.to_tensor([3, 1])).tolist()
    [True, False, True]
    """
    dtype = promote(x.dtype, 1, test_x.dtype, 1)
    found = prims.is_member(prims.cast(x, dtype), prims.cast(test_x, dtype))
    return ~found if invert else found
