"""Reducing rows in groups."""

from __future__ import annotations

from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_int, as_working, require
from _oars.utils.docstrings import arguments_of

_REDUCTIONS = ("sum", "mean", "max", "min")


def as_vector(ids: Any, what: str) -> Tensor:
    """Integers in their own dtype, from a vector or a column."""
    if not isinstance(ids, Tensor) or not ids.dtype.is_integer:
        found = ids.dtype.label if isinstance(ids, Tensor) else type(ids).__name__
        raise ValueError(f"{what} must be a Tensor of integers, got {found}")
    if ids.ndim > 2 or (ids.ndim == 2 and ids.dims[1] != 1):
        raise ValueError(f"{what} must have shape [n] or [n, 1], got {list(ids.dims)}")
    return ids if ids.ndim == 1 else prims.flattened(ids)


def as_ids(ids: Any, what: str) -> Tensor:
    return prims.cast(as_vector(ids, what), dtypes.int64)


def as_rows(x: Tensor, what: str) -> Tensor:
    if not x.ndim:
        raise ValueError(f"{what} must have an axis of rows, but has no axes")
    return require(x, dtypes.REALS, what)


def _sums(rows: Tensor, groups: Tensor, count: int) -> Tensor:
    return prims.scatter_add(
        prims.filled(Spec((count, *rows.dims[1:]), rows.dtype), 0), rows, groups
    )


def _as_column(vector: Tensor, ndim: int) -> Tensor:
    return prims.reshape(vector, dims=(*vector.dims, *[1] * (ndim - 1)))


def _sizes(groups: Tensor, count: int, ndim: int) -> Tensor:
    return _as_column(_sums(prims.filled(groups, 1), groups, count), ndim)


def _means(rows: Tensor, groups: Tensor, count: int) -> Tensor:
    sizes = _sizes(groups, count, rows.ndim)
    sizes = prims.select(sizes == 0, 1, sizes)
    if rows.dtype.is_integer:  # towards 0, as in Paddle
        totals = _sums(prims.cast(rows, dtypes.int64), groups, count)
        return prims.cast(prims.sign(totals) * (abs(totals) // sizes), rows.dtype)
    totals = _sums(as_working(rows), groups, count)
    return prims.cast(totals / prims.cast(sizes, totals.dtype), rows.dtype)


def _extremes(rows: Tensor, groups: Tensor, count: int, is_min: bool) -> Tensor:
    like = Spec((count, *rows.dims[1:]), rows.dtype)
    worst = prims.filled(like, prims.extremes(rows.dtype)[is_min])
    found = (prims.scatter_min if is_min else prims.scatter_max)(worst, prims.detach(rows), groups)
    found = prims.select(_sizes(groups, count, rows.ndim) == 0, 0, found)
    if rows.history is None:
        return found
    # Rows that tie each get the whole gradient, as they do from `max`.
    leads = (rows == prims.gather(found, groups)) | (rows != rows)
    return prims.graft(found, _sums(prims.select(leads, rows, 0), groups, count))


@op(public=False)
def reduce_groups(rows: Tensor, groups: Tensor, count: int, reduction: str) -> Tensor:
    """A row for each of `count` groups, which is 0 for one that has no members.

    >>> reduce_groups(oars.to_tensor([3, 5]), oars.to_tensor([1, 1]), 3, "max").tolist()
    [0, 5, 0]
    """
    if reduction not in _REDUCTIONS:
        raise ValueError(
            f"the reduction must be one of {', '.join(_REDUCTIONS)}, got {reduction!r}"
        )
    groups = prims.bounded(groups, count)
    if reduction in ("max", "min"):
        return _extremes(rows, groups, count, reduction == "min")
    return (_sums if reduction == "sum" else _means)(rows, groups, count)


def reduce_segments(data: Tensor, segment_ids: Tensor, reduction: str) -> Tensor:
    rows, ids = as_rows(data, "data"), as_ids(segment_ids, "segment_ids")
    if ids.dims[0] != rows.dims[0]:
        raise ValueError(f"data has {rows.dims[0]} rows, but there are {ids.dims[0]} segment_ids")
    count = prims.reduce_max(prims.pad(ids + 1, 0, 1, 0), axes=(0,), share=False)
    return reduce_groups(rows, ids, as_int(count), reduction)


@op(public=False)
def segment_sum(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """The sum of the rows in each segment.

    Args:
        data: The rows, along the first axis.
        segment_ids: Each row's segment, counting from 0. The result has a row for each up to the
            highest, and one that has no members is 0.

    >>> oars.geometric.segment_sum(oars.to_tensor([1, 2, 4]), oars.to_tensor([0, 0, 2])).tolist()
    [3, 0, 4]
    """
    return reduce_segments(data, segment_ids, "sum")


@arguments_of(segment_sum)
@op(public=False)
def segment_mean(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """The mean of the rows in each segment. That of integers is rounded towards 0.

    >>> oars.geometric.segment_mean(oars.to_tensor([1.0, 2.0]), oars.to_tensor([1, 1])).tolist()
    [0.0, 1.5]
    """
    return reduce_segments(data, segment_ids, "mean")


@arguments_of(segment_sum)
@op(public=False)
def segment_max(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """The largest element of each column, among the rows in each segment.

    >>> oars.geometric.segment_max(oars.to_tensor([-1, -2]), oars.to_tensor([1, 1])).tolist()
    [0, -1]
    """
    return reduce_segments(data, segment_ids, "max")


@arguments_of(segment_sum)
@op(public=False)
def segment_min(data: Tensor, segment_ids: Tensor, name: str | None = None) -> Tensor:
    """The smallest element of each column, among the rows in each segment.

    >>> oars.geometric.segment_min(oars.to_tensor([1, 2]), oars.to_tensor([1, 1])).tolist()
    [0, 1]
    """
    return reduce_segments(data, segment_ids, "min")
