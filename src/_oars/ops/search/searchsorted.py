"""Finding values in another tensor."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.promotion import join, promote
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import require
from _oars.utils.docstrings import arguments_of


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
    """Where each of `values` would go in a sorted row.

    Args:
        sorted_sequence: One ascending row, or one for each row of `values`.
        out_int32: Whether the result is int32, and not int64.
        right: Whether a value goes after its equals, and not before them.
        side: "right" is another way to ask for that, and "left" changes nothing.
        sorter: The indices that sort the rows, if they are not in order.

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


@arguments_of(searchsorted)
@op(method=True, spellings={"boundaries": "sorted_sequence"})
def bucketize(
    x: Tensor,
    sorted_sequence: Tensor,
    out_int32: bool = False,
    right: bool = False,
    name: str | None = None,
) -> Tensor:
    """For each element of `x`, how many boundaries are below it (with `right`, or equal to it).

    Args:
        sorted_sequence: The boundaries, as an ascending vector.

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
    """Where an element of `x` equals some element of `test_x`; with `invert`, where it does not.

    The result is right with repeats too, whatever `assume_unique` says.

    >>> oars.isin(oars.to_tensor([1, 2, 3]), oars.to_tensor([3, 1])).tolist()
    [True, False, True]
    """
    dtype = promote(x.dtype, 1, test_x.dtype, 1)
    found = prims.is_member(prims.cast(x, dtype), prims.cast(test_x, dtype))
    return ~found if invert else found
