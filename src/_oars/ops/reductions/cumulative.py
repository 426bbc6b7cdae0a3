"""Running totals and extremes along an axis or, with no axis, over all the elements in a row."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import REALS, DTypeLike, as_dtype
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, as_axis, require, truncated
from _oars.ops.elementwise.exponential import as_real
from _oars.utils.docstrings import arguments_of


def _along(x: Tensor, axis: IntLike | None) -> tuple[Tensor, int]:
    return (prims.flattened(x), 0) if axis is None else (x, as_axis(axis, x.ndim))


def _running(primitive: Primitive, x: Tensor, axis: IntLike | None) -> Tensor:
    x, axis = _along(x, axis)
    return primitive(x, axis=axis) if x.ndim else prims.copy(x)


@op(method=True, inplace="reshaping")
def cumsum(
    x: Tensor, axis: IntLike | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The running sums of `x`. Integers give int64.

    Args:
        axis: The axis to run along; None flattens `x` first.
        dtype: What to cast the elements to first.

    >>> oars.cumsum(oars.to_tensor([1, 2, 3])).tolist()
    [1, 3, 6]
    """
    is_whole = x.dtype.is_integer or x.dtype is dtypes.bool
    x = prims.cast(x, as_dtype(dtype, dtypes.int64 if is_whole else x.dtype))
    return _running(prims.cumulative_sum, x, truncated(axis))


@op(method=True, inplace="reshaping")
def cumprod(
    x: Tensor,
    dim: IntLike | None = None,
    *,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The running products of `x`. Their gradient is right where elements are zero.

    Args:
        dim: The axis to run along; None flattens `x` first.
        dtype: What to cast the elements to first.

    >>> oars.cumprod(oars.to_tensor([2, 3, 4])).tolist()
    [2, 6, 24]
    """
    return _running(prims.cumulative_product, prims.cast(x, as_dtype(dtype, x.dtype)), dim)


@arguments_of(cumsum)
@op(method=True)
def logcumsumexp(
    x: Tensor, axis: IntLike | None = None, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of the running sums of the exponentials of `x`, without overflow.

    >>> oars.logcumsumexp(oars.to_tensor([0.0, 900.0, 5.0])).tolist()
    [0.0, 900.0, 900.0]
    """
    return _running(
        prims.cumulative_logsumexp, as_real(prims.cast(x, as_dtype(dtype, x.dtype))), axis
    )


def _running_extreme(
    x: Tensor, axis: int | None, dtype: DTypeLike, largest: bool
) -> tuple[Tensor, Tensor]:
    dtype = as_dtype(dtype, dtypes.int64)
    if dtype not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"the indices' dtype must be int32 or int64, got {dtype.label}")
    x, axis = _along(require(x, REALS), axis)
    if not x.ndim:
        return prims.copy(x), prims.constant(0, dtype)
    leader = prims.running_leader(x, axis=axis, largest=largest)
    indices = [leader if each == axis else prims.positions(x.dims, each) for each in range(x.ndim)]
    # The tape keeps `leader`, so the user gets a copy to write to.
    return prims.gather(x, *indices), prims.convert(leader, dtype=dtype)


@arguments_of(cumsum)
@op(method=True)
def cummax(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The largest element of `x` so far, and its index: the latest, if several tie.

    Args:
        dtype: That of the indices: int32 or int64.

    >>> [each.tolist() for each in oars.cummax(oars.to_tensor([4, 2, 7]))]
    [[4, 4, 7], [0, 0, 2]]
    """
    return _running_extreme(x, axis, dtype, largest=True)


@arguments_of(cummax)
@op(method=True)
def cummin(
    x: Tensor, axis: int | None = None, dtype: DTypeLike = "int64", name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The smallest element of `x` so far, and its index: the latest, if several tie.

    >>> [each.tolist() for each in oars.cummin(oars.to_tensor([4, 2, 7]))]
    [[4, 2, 2], [0, 1, 1]]
    """
    return _running_extreme(x, axis, dtype, largest=False)
