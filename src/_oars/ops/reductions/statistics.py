"""Spread, norms and other formulas over sums. `axis` is an int, a list of them, or None for all."""

from __future__ import annotations

import math

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import largest
from _oars.engine.core.dtypes import REALS, DTypeLike
from _oars.engine.core.shapes import Shape, folds_nothing
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import (
    IntsLike,
    as_axes,
    as_axis,
    as_number,
    as_working,
    drop_axes,
    require,
)
from _oars.ops.elementwise.exponential import inexact_dtype
from _oars.ops.reductions import basic
from _oars.utils.docstrings import arguments_of


def _widened(x: Tensor) -> Tensor:
    return prims.cast(x, inexact_dtype(x).wide)


def _variance(x: Tensor, axes: Shape, correction: float) -> Tensor:
    """In double precision and two passes, so that a large mean costs no accuracy."""
    x, count = _widened(x), math.prod(x.dims[each] for each in axes)
    offsets = x - prims.reduce_sum(x, axes=axes) / count
    squares = prims.cast(offsets * prims.conj(offsets), dtypes.float64)
    return prims.reduce_sum(squares, axes=axes) / largest(count - correction, 0)  # type: ignore[arg-type]


@arguments_of(basic.sum)
@op(method=True)
def var(
    x: Tensor,
    axis: IntsLike | None = None,
    unbiased: bool | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    correction: float = 1,
) -> Tensor:
    """The variance of `x`.

    Args:
        unbiased: True or False asks for a correction of 1 or 0.
        correction: The squared distances from the mean are summed, and divided by their count less
            this.

    >>> oars.var(oars.to_tensor([1.0, 3.0, 8.0])).item()
    13.0
    """
    if unbiased is not None:
        if correction != 1:
            raise ValueError("give unbiased or correction, not both")
        correction = int(bool(unbiased))
    axes = as_axes(axis, x.ndim)
    variance = _variance(x, axes, as_number(correction, "correction"))
    return drop_axes(prims.cast(variance, inexact_dtype(x).real), axes, keepdim)


@arguments_of(basic.sum)
@op(method=True)
def std(
    x: Tensor,
    axis: IntsLike | None = None,
    unbiased: bool = True,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The standard deviation of `x`. Where the elements are all equal, its gradient is 0.

    Args:
        unbiased: Whether the variance is divided by the count less 1, and not by the count.

    >>> oars.std(oars.to_tensor([1.0, 3.0, 5.0])).tolist()
    2.0
    """
    axes = as_axes(axis, x.ndim)
    variance = _variance(x, axes, int(unbiased is None or bool(unbiased)))
    root = prims.select(variance == 0, 0, prims.sqrt(prims.select(variance == 0, 1, variance)))
    return drop_axes(prims.cast(root, inexact_dtype(x).real), axes, keepdim)


@arguments_of(basic.sum)
@op(method=True)
def nansum(
    x: Tensor,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The sum of `x`, with NaN counted as 0.

    >>> oars.nansum(oars.to_tensor([1.0, np.nan, 2.0])).tolist()
    3.0
    """
    return prims.select(x != x, 0, x).sum(axis, dtype, keepdim)


@arguments_of(basic.sum)
@op(method=True)
def nanmean(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The average of those elements of `x` that are not NaN.

    >>> oars.nanmean(oars.to_tensor([1.0, np.nan, 2.0])).tolist()
    1.5
    """
    count = prims.cast(count_nonzero(x == x, axis, keepdim), dtypes.float64)
    return prims.cast(nansum(_widened(x), axis, None, keepdim) / count, inexact_dtype(x))


@arguments_of(basic.sum)
@op(method=True)
def count_nonzero(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """How many elements of `x` are not zero.

    >>> oars.count_nonzero(oars.to_tensor([[0, 5], [6, 7]]), axis=1).tolist()
    [1, 2]
    """
    return prims.cast(x, dtypes.bool).sum(axis, keepdim=keepdim)


def _peak(x: Tensor, axes: Shape) -> Tensor:
    """The largest element along `axes`; 0 will do for an empty tensor."""
    return (
        prims.reduce_sum(x, axes=axes)
        if folds_nothing(x.dims, axes)
        else prims.reduce_max(x, axes=axes, share=True)
    )


@arguments_of(basic.sum)
@op(method=True)
def logsumexp(
    x: Tensor, axis: IntsLike | None = None, keepdim: bool = False, name: str | None = None
) -> Tensor:
    """The logarithm of the sum of the exponentials of `x`, without overflow.

    Where that is minus infinity, its gradient is 0.

    >>> oars.logsumexp(oars.to_tensor([5.0, 900.0])).tolist()
    900.0
    """
    dtype, axes = inexact_dtype(require(x, REALS)), as_axes(axis, x.ndim)
    x = as_working(x)
    shift = _peak(prims.detach(x), axes)
    shift = prims.select(prims.is_finite(shift), shift, 0)
    total = prims.reduce_sum(_widened(prims.exp(x - shift)), axes=axes)
    log = prims.select(total == 0, -math.inf, prims.log(prims.select(total == 0, 1, total)))
    return drop_axes(prims.cast(log + _widened(shift), dtype), axes, keepdim)


def _norm(sizes: Tensor, p: float, axes: Shape) -> Tensor:
    """Relative to the largest size, so that no power overflows."""
    if p == math.inf:
        return _peak(sizes, axes)
    unit = _peak(prims.detach(sizes), axes)
    ratios = sizes / prims.select(unit == 0, 1, unit)
    if p < 1:  # the power's slope at 0 is infinite
        ratios = prims.select(ratios == 0, 0, ratios)
    total = prims.reduce_sum(ratios**p, axes=axes)
    return unit * prims.select(total == 0, 1, total) ** (1 / p)


@op(method=True, inplace=True)
def renorm(x: Tensor, p: float, axis: int, max_norm: float) -> Tensor:
    """Shrink each slice of `x` along `axis` whose `p`-norm exceeds `max_norm`, down to that norm.

    >>> oars.renorm(oars.to_tensor([[6.0, 8.0], [1.0, 2.0]]), 2, 0, 5).tolist()
    [[3.0, 4.0], [1.0, 2.0]]
    """
    p, max_norm = as_number(p, "p"), as_number(max_norm, "max_norm")
    if p <= 0 or max_norm < 0:
        raise ValueError(f"p must be positive and max_norm not negative, got {p} and {max_norm}")
    axis, wide = as_axis(axis, x.ndim), _widened(x)
    norm = _norm(abs(wide), p, tuple(each for each in range(x.ndim) if each != axis))
    over = norm > max_norm
    factor = prims.select(over, max_norm / prims.select(over, norm, 1), 1)
    return prims.cast(wide * factor, inexact_dtype(x))
