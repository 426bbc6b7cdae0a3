"""Removing repeats. NaN equals nothing, so each one is kept."""

from __future__ import annotations

from typing import Any

from _oars.engine import prims
from _oars.engine.core.context import sizes_are_known
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axis
from _oars.ops.search.where import index_dtype
from _oars.utils.docstrings import arguments_of


def _distinct(
    x: Tensor, axis: int | None, dtype: DTypeLike, wanted: list[bool], consecutive: bool
) -> Any:
    """The distinct slices, with the `wanted` of: their first indices, the inverse, their counts."""
    along, counting = 0 if axis is None else as_axis(axis, x.ndim), index_dtype(dtype)
    x = prims.detach(x)
    rows = prims.flattened(x) if axis is None or not x.ndim else prims.move_axis(x, along, 0)
    if (
        rows.ndim == 1
        and not (consecutive or any(wanted) or x.dtype.is_complex)
        and sizes_are_known()
    ):
        return prims.distinct(rows)
    groups = prims.equal_rows(rows, consecutive=consecutive)
    values = prims.gather(rows, groups[0])
    values = prims.copy(prims.move_axis(values, 0, along)) if along else values
    extras = [prims.cast(each, counting) for each, asked in zip(groups, wanted) if asked]
    return (values, *extras) if extras else values


@op(method=True)
def unique(
    x: Tensor,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    sorted: bool = True,
    name: str | None = None,
) -> Any:
    """The distinct elements of `x`. With any of the extras, the result is a tuple.

    Args:
        return_index: Whether to give also where each first occurs.
        return_inverse: Whether to give also which of them each original is, as a vector.
        return_counts: Whether to give also how often each occurs.
        axis: An axis whose slices are compared whole; None flattens `x`.
        dtype: That of the extras: int32 or int64.
        sorted: They come in ascending order, whatever this says.

    >>> [each.tolist() for each in oars.unique(oars.to_tensor([7, 5, 7]), True, True, True)]
    [[5, 7], [1, 0], [1, 0, 1], [1, 2]]
    """
    return _distinct(x, axis, dtype, [return_index, return_inverse, return_counts], False)


@arguments_of(unique)
@op(method=True)
def unique_consecutive(
    x: Tensor,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    dtype: DTypeLike = "int64",
    name: str | None = None,
) -> Any:
    """The elements of `x` in their order, with each run of equal ones merged into one.

    Args:
        return_counts: Whether to give also the length of each run.

    >>> oars.unique_consecutive(oars.to_tensor([7, 7, 5, 7])).tolist()
    [7, 5, 7]
    """
    return _distinct(x, axis, dtype, [False, return_inverse, return_counts], True)
