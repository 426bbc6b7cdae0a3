"""Rounding, and holding values within bounds. Integers keep their dtype."""

from __future__ import annotations

from typing import Any

import ml_dtypes

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import NUMBERS, REALS, DType
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import (
    as_inexact,
    as_int,
    as_number,
    as_scalar,
    as_working,
    require,
    without_gradient,
)
from _oars.ops.elementwise.complex_numbers import by_parts


def _whole(primitive: Primitive, x: Tensor) -> Tensor:
    return primitive(x) if require(x, REALS).dtype.is_inexact else prims.copy(x)


@op(method=True, inplace=True)
def floor(x: Tensor, name: str | None = None) -> Tensor:
    """The nearest whole number at or below `x`.

    >>> oars.floor(oars.to_tensor([1.5, -1.5])).tolist()
    [1.0, -2.0]
    """
    return _whole(prims.floor, x)


@op(method=True, inplace=True)
def ceil(x: Tensor, name: str | None = None) -> Tensor:
    """The nearest whole number at or above `x`.

    >>> oars.ceil(oars.to_tensor([1.5, -1.5])).tolist()
    [2.0, -1.0]
    """
    return _whole(prims.ceil, x)


@op(method=True, inplace=True)
def trunc(input: Tensor, name: str | None = None) -> Tensor:
    """The whole part: `input` rounded towards zero.

    >>> oars.trunc(oars.to_tensor([1.5, -1.5])).tolist()
    [1.0, -1.0]
    """
    return _whole(prims.truncate, input)


@op(method=True, inplace=True)
def frac(x: Tensor, name: str | None = None) -> Tensor:
    """What `trunc` cuts off `x`. It has the sign of `x`.

    >>> oars.frac(oars.to_tensor([2.25, -2.25])).tolist()
    [0.25, -0.25]
    """
    return x - trunc(x)


def _round_float(x: Tensor, decimals: int) -> Tensor:
    if decimals == 0:
        return prims.round_even(x)
    # float32 holds the powers of ten exactly up to 10^10.
    value = prims.cast(x, dtypes.float64) if abs(decimals) > 10 else as_working(x)
    unit = 10.0 ** min(abs(decimals), 308)
    if decimals < 0:
        return prims.cast(prims.round_even(value / unit) * unit, x.dtype)
    scaled = value * unit
    has_fraction = abs(scaled) < 2.0 ** ml_dtypes.finfo(value.dtype.numpy).nmant
    rounded = prims.cast(prims.round_even(scaled) / unit, x.dtype)
    return prims.select(has_fraction, rounded, prims.detach(x))


def _round_integer(x: Tensor, zeros: int) -> Tensor:
    if zeros > 18:  # int64 holds no multiple of such a unit but 0
        return x * 0
    value, unit = prims.cast(x, dtypes.int64), 10**zeros
    count, rest = value // unit, value % unit
    up = rest + count % 2 > unit // 2
    return prims.cast(prims.select(up, count + 1, count) * unit, x.dtype)


@op(method=True, inplace=True)
def round(x: Tensor, decimals: int = 0, name: str | None = None) -> Tensor:
    """`x` to the nearest number with `decimals` places. A tie goes to the even one.

    Negative `decimals` round to tens, hundreds and so on.

    >>> oars.round(oars.to_tensor([0.5, 1.5, 2.6])).tolist()
    [0.0, 2.0, 3.0]
    """
    decimals = as_int(decimals, "decimals")
    if require(x, NUMBERS).dtype.is_inexact:
        return by_parts(lambda part: _round_float(part, decimals), x)
    return _round_integer(x, -decimals) if decimals < 0 else prims.copy(x)


def _is_float(value: Any) -> bool:
    return value.dtype.is_inexact if isinstance(value, Tensor) else isinstance(value, float)


def _bound(value: Any, end: int, dtype: DType) -> Tensor:
    """A bound of `clip`. One that is absent, or beyond the dtype's range, is the range's end."""
    lowest, highest = ends = prims.extremes(dtype)
    if value is None:
        value = ends[end]
    elif isinstance(value, int):
        value = min(max(value, lowest), highest)
    elif isinstance(value, Tensor) and dtype.is_integer and value.dtype is not dtype:
        limits = [prims.constant(each, dtypes.int64) for each in ends]
        value = prims.clip(prims.cast(value, dtypes.int64), *limits)
    return as_scalar(without_gradient(value), dtype, ("min", "max")[end])


@op(method=True, inplace=True, also="clamp")
def clip(
    x: Tensor,
    min: float | Tensor | None = None,
    max: float | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`x`, raised to `min` and lowered to `max`. A float bound makes integers float32.

    >>> oars.clip(oars.to_tensor([-4, 2, 9]), 0, 5).tolist()
    [0, 2, 5]
    """
    bounds = [
        each if each is None or isinstance(each, Tensor) else as_number(each, "a bound")
        for each in (min, max)
    ]
    if not require(x, REALS).dtype.is_inexact and any(map(_is_float, bounds)):
        x = as_inexact(x)
    return prims.clip(x, _bound(bounds[0], 0, x.dtype), _bound(bounds[1], 1, x.dtype))


@op(method=True, inplace=True)
def nan_to_num(
    x: Tensor,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
    name: str | None = None,
) -> Tensor:
    """`x` with numbers in the place of NaN and the infinities.

    Args:
        nan: What replaces NaN.
        posinf, neginf: What replaces plus and minus infinity; by default, the dtype's extreme
            finite values.

    >>> oars.nan_to_num(oars.to_tensor([np.nan, np.inf, 2.0]), posinf=9.0).tolist()
    [0.0, 9.0, 2.0]
    """
    if not x.dtype.is_inexact:
        return prims.copy(x)
    dtype = x.dtype.real
    largest = float(ml_dtypes.finfo(dtype.numpy).max)
    above = as_scalar(largest if posinf is None else posinf, dtype, "posinf")
    below = as_scalar(-largest if neginf is None else neginf, dtype, "neginf")

    def replace(part: Tensor) -> Tensor:
        stand_in = prims.select(
            part != part, as_scalar(nan, dtype, "nan"), prims.select(part > 0, above, below)
        )
        return prims.select(prims.is_finite(part), part, stand_in)

    return by_parts(replace, x)
