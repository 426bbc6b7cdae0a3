"""Sums, products and extremes over axes. `axis` is an int, a list of them, or None for all."""

from __future__ import annotations

import math

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, placeholder, surely
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.primitive import Reduction, Spec
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_axes, drop_axes, require
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import Order


@op(method=True, order=Order(2, bool, "keepdim dtype"))
def sum(
    x: Tensor,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The sum of `x`. bool and int32 give int64; floats accumulate in double precision.

    Args:
        axis: An axis or a list of them; None or an empty list for all.
        dtype: What to cast the elements to first.
        keepdim: Whether the reduced axes stay, at size 1.

    >>> oars.sum(oars.to_tensor([[1, 2], [3, 4]]), axis=0).tolist()
    [4, 6]
    """
    default = dtypes.int64 if x.dtype in (dtypes.bool, dtypes.int32) else x.dtype
    axes = as_axes(axis, x.ndim)
    return drop_axes(
        prims.reduce_sum(prims.cast(x, as_dtype(dtype, default)), axes=axes), axes, keepdim
    )


@op(method=True)
def reduce_as(x: Tensor, target: Tensor, name: str | None = None) -> Tensor:
    """Sum `x` down to the shape of `target`, undoing a broadcast.

    >>> oars.reduce_as(oars.to_tensor([[1, 2], [3, 4]]), oars.zeros([2])).tolist()
    [4, 6]
    """
    extra = x.ndim - target.ndim
    kept = [(axis, size) for axis, size in enumerate(target.dims, extra) if not size == 1]  # noqa: SIM201
    if extra < 0 or differ(tuple(x.dims[axis] for axis, _ in kept), tuple(n for _, n in kept)):
        raise ValueError(f"target's shape {list(target.dims)} must broadcast to {list(x.dims)}")
    axes = tuple(axis for axis in range(x.ndim) if axis not in dict(kept))
    total = sum(x, axes, keepdim=True) if axes else prims.copy(x)
    total = drop_axes(total, tuple(range(extra)))
    return total if is_known(*target.dims) else placeholder(total)  # an unknown size may be 1


@arguments_of(sum)
@op(method=True)
def mean(
    x: Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The average of `x`, in its dtype. It is finite even where the sum would overflow.

    >>> oars.mean(oars.to_tensor([[1.0, 2.0], [3.0, 6.0]]), axis=1).tolist()
    [1.5, 4.5]
    """
    x = require(prims.cast(x, as_dtype(dtype, x.dtype)), dtypes.ALL)
    axes = as_axes(axis, x.ndim)
    count = math.prod(x.dims[each] for each in axes)
    if x.dtype.is_inexact:
        average = prims.reduce_sum(prims.cast(x, x.dtype.wide), axes=axes)
        average = average + math.nan if surely(count == 0) else average / count
    else:
        total = prims.reduce_sum(prims.cast(x, dtypes.int64), axes=axes)
        average = total.divide(count, rounding_mode="trunc") if x.dtype.is_integer else total
    return drop_axes(prims.cast(average, x.dtype), axes, keepdim)


@arguments_of(sum)
@op(method=True)
def prod(
    x: Tensor,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """The product of the elements of `x`. Its gradient is right where some are zero.

    >>> oars.prod(oars.to_tensor([2, 3, 4])).item()
    24
    """
    axes = as_axes(axis, x.ndim)
    product = prims.reduce_product(prims.cast(x, as_dtype(dtype, x.dtype)), axes=axes)
    return drop_axes(product, axes, keepdim)


def _extreme(primitive: Reduction, x: Tensor, axis: IntsLike | None, keepdim: bool) -> Tensor:
    axes = as_axes(axis, require(x, dtypes.REALS).ndim)
    for each in axes:
        if x.dims[each] == 0:
            raise ValueError(f"axis {each} of shape {list(x.dims)} is empty, so it has no extreme")
    return drop_axes(primitive(x, axes=axes, share=True), axes, keepdim)


@arguments_of(sum)
@op(method=True, also="amax")
def max(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The largest element of `x`. Several that tie share the gradient.

    >>> oars.max(oars.to_tensor([[1, 5], [4, 3]]), axis=1).tolist()
    [5, 4]
    """
    return _extreme(prims.reduce_max, x, axis, keepdim)


@arguments_of(sum)
@op(method=True, also="amin")
def min(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The smallest element of `x`. Several that tie share the gradient.

    >>> oars.min(oars.to_tensor([[1, 5], [4, 3]]), axis=1).tolist()
    [1, 3]
    """
    return _extreme(prims.reduce_min, x, axis, keepdim)


def _truth(primitive: Reduction, x: Tensor, axis: IntsLike | None, keepdim: bool) -> Tensor:
    axes = as_axes(axis, x.ndim)
    if surely(x.array.size == 0):
        result = Spec(primitive.rule(x, axes=axes).dims, dtypes.bool)
        folded = prims.copy(prims.filled(result, primitive.identity(dtypes.bool)))
    else:
        folded = primitive(prims.cast(x, dtypes.bool), axes=axes, share=False)
    return drop_axes(folded, axes, keepdim)


@arguments_of(sum)
@op(method=True)
def all(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Whether every element of `x` is non-zero.

    >>> oars.all(oars.to_tensor([[1, 0], [2, 3]]), axis=1).tolist()
    [False, True]
    """
    return _truth(prims.reduce_min, x, axis, keepdim)


@arguments_of(sum)
@op(method=True)
def any(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """Whether some element of `x` is non-zero.

    >>> oars.any(oars.to_tensor([[1, 0], [2, 3]]), axis=1).tolist()
    [True, True]
    """
    return _truth(prims.reduce_max, x, axis, keepdim)
