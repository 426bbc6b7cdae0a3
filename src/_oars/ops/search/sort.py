"""Ordering elements along an axis. NaN counts as the largest value, and sorts are stable."""

from __future__ import annotations

from typing import NamedTuple

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, as_axis, as_int, drop_axes, require, truncated
from _oars.ops.search.where import index_dtype
from _oars.utils.docstrings import arguments_of


class Picked(NamedTuple):
    """Elements, and where along the axis they were found."""

    values: Tensor
    indices: Tensor


def _along(x: Tensor, axis: IntLike | None) -> tuple[Tensor, int]:
    """Real `x` with at least one axis, and the axis to order it along: by default, the last."""
    axis = as_axis(-1 if axis is None else axis, require(x, dtypes.REALS).ndim)
    return (x if x.ndim else prims.flattened(x)), axis


def _in_rank_of(x: Tensor, result: Tensor) -> Tensor:
    return result if x.ndim else drop_axes(result, (0,))


def _pick(x: Tensor, rows: Tensor, index: Tensor, axis: int, keepdim: bool = True) -> Picked:
    results = prims.pick_along(rows, index, axis), index
    return Picked(*[drop_axes(each, (axis,), keepdim and x.ndim > 0) for each in results])


def _check_not_empty(x: Tensor, axis: int) -> None:
    if x.dims[axis] == 0:
        raise ValueError(f"axis {axis} of shape {list(x.dims)} has no element to choose")


def _as_rank(k: IntLike, size: int) -> int:
    k = as_int(truncated(k), "k")
    if k < 1 or k > size:
        raise ValueError(f"k must be from 1 to the size of the axis, {size}, got {k}")
    return k


@op(method=True)
def sort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The elements of `x` in order along `axis`.

    Args:
        descending: Whether the largest come first. NaN counts as the largest.
        stable: Equal elements keep their order, whatever this says.

    >>> oars.sort(oars.to_tensor([3, 1, 2]), descending=True).tolist()
    [3, 2, 1]
    """
    rows, axis = _along(x, axis)
    return _in_rank_of(x, prims.sort(rows, axis=axis, descending=bool(descending)))


@op(method=True)
def msort(input: Tensor) -> Tensor:
    """`input`, sorted along its first axis.

    >>> oars.msort(oars.to_tensor([[3, 1], [2, 4]])).tolist()
    [[2, 1], [3, 4]]
    """
    return sort(input, 0)


@arguments_of(sort)
@op(method=True)
def argsort(
    x: Tensor,
    axis: int = -1,
    descending: bool = False,
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """The indices that put the elements of `x` in order along `axis`.

    >>> oars.argsort(oars.to_tensor([3, 1, 3]), descending=True).tolist()
    [0, 2, 1]
    """
    rows, axis = _along(x, axis)
    order = prims.argsort(rows, axis=axis, descending=bool(descending), count=rows.dims[axis])
    return _in_rank_of(x, order)


@op(method=True)
def topk(
    x: Tensor,
    k: IntLike,
    axis: int | None = None,
    largest: bool = True,
    sorted: bool = True,
    name: str | None = None,
) -> Picked:
    """The `k` largest elements of `x` along an axis, as `(values, indices)`.

    Of equal ones, the first are taken.

    Args:
        axis: None means the last.
        largest: False takes the smallest.
        sorted: They come in order, whatever this says.

    >>> [each.tolist() for each in oars.topk(oars.to_tensor([5, 9, 7]), 2)]
    [[9, 7], [1, 2]]
    """
    rows, axis = _along(x, axis)
    count = _as_rank(k, rows.dims[axis])
    return _pick(
        x, rows, prims.argsort(rows, axis=axis, descending=bool(largest), count=count), axis
    )


@arguments_of(topk)
@op(method=True)
def kthvalue(
    x: Tensor, k: int, axis: int | None = None, keepdim: bool = False, name: str | None = None
) -> Picked:
    """The `k`-th smallest element of `x` along an axis, counting from 1, and its index.

    Args:
        keepdim: Whether that axis stays, at size 1.

    >>> [each.item() for each in oars.kthvalue(oars.to_tensor([5, 9, 7]), 2)]
    [7, 2]
    """
    rows, axis = _along(x, axis)
    count = _as_rank(k, rows.dims[axis])
    order = prims.argsort(rows, axis=axis, descending=False, count=count)
    return _pick(x, rows, prims.copy(prims.narrow(order, axis, count - 1, 1)), axis, keepdim)


@arguments_of(kthvalue)
@op(method=True)
def mode(x: Tensor, axis: int = -1, keepdim: bool = False, name: str | None = None) -> Picked:
    """The most frequent value of `x` along `axis`, and its last index. Of several, the smallest.

    >>> [each.item() for each in oars.mode(oars.to_tensor([7, 5, 7, 1]))]
    [7, 2]
    """
    rows, axis = _along(x, axis)
    _check_not_empty(rows, axis)
    return _pick(x, rows, prims.mode_index(rows, axis=axis), axis, keepdim)


def _extreme_index(
    x: Tensor, axis: IntLike | None, keepdim: bool, dtype: DTypeLike, largest: bool
) -> Tensor:
    rows, along = _along(prims.flattened(x) if axis is None else x, truncated(axis))
    _check_not_empty(rows, along)
    index = prims.cast(prims.extreme_index(rows, axis=along, largest=largest), index_dtype(dtype))
    if keepdim and (axis is None or not x.ndim):
        return prims.reshape(index, dims=(1,) * x.ndim)
    return drop_axes(index, (along,), keepdim)


@op(method=True, spellings={"keepdims": "keepdim"})
def argmax(
    x: Tensor,
    axis: IntLike | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """The first index of the largest element of `x`, or of NaN if there is one.

    Args:
        axis: The axis to search along; None indexes the flattened tensor.
        keepdim: Whether the reduced axes stay, at size 1.
        dtype: int32 or int64.

    >>> oars.argmax(oars.to_tensor([[1, 5], [4, 3]]), axis=1).tolist()
    [1, 0]
    """
    return _extreme_index(x, axis, keepdim, dtype, largest=True)


@arguments_of(argmax)
@op(method=True, spellings={"keepdims": "keepdim"})
def argmin(
    x: Tensor,
    axis: IntLike | None = None,
    keepdim: bool = False,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Tensor:
    """The first index of the smallest element of `x`, or of NaN if there is one.

    >>> oars.argmin(oars.to_tensor([[1, 5], [4, 3]]), axis=1).tolist()
    [0, 1]
    """
    return _extreme_index(x, axis, keepdim, dtype, largest=False)
