"""exp and log, and the functions that are built on them."""

import math

from _oars.engine.core.lanes import F32, Builder, Lanes
from _oars.engine.vector_math import coefficients
from _oars.engine.vector_math.floats import (
    clamp,
    exact_product,
    exact_sum,
    nearest_integer,
    polynomial,
    power_of_two,
    scaled,
    split,
)

LOG2_E = 1 / math.log(2)


def ln2_parts(x: Lanes) -> tuple[float, float]:
    """ln 2 in two parts. The first is so short that its product with any exponent is exact."""
    if x.type == F32:
        return 0.693145751953125, 1.4286068203094173e-06
    return 0.6931471803691238, 1.9082149292705877e-10


def _reduce(b: Builder, x: Lanes) -> tuple[Lanes, Lanes]:
    """exp(r) - 1 and n, where x = n ln 2 + r."""
    high, low = ln2_parts(x)
    n, integer = nearest_integer(b, x, LOG2_E)
    r = b.multiply_add(n, -low, b.multiply_add(n, -high, x))
    return b.multiply_add(r * r, polynomial(b, r, coefficients.EXP), r), integer


def exp(b: Builder, x: Lanes) -> Lanes:
    limit = 105.0 if x.type == F32 else 747.0
    fraction, integer = _reduce(b, clamp(b, x, -limit, limit))
    return scaled(1.0 + fraction, integer)


def exp_of_negative(b: Builder, x: Lanes) -> Lanes:
    """For weights beside one of 1, where those that would be subnormal may as well be 0."""
    lowest = -87.0 if x.type == F32 else -708.0
    fraction, integer = _reduce(b, b.select(x < lowest, lowest, x))
    power = power_of_two(integer, x)
    return b.select(x < lowest, 0.0, b.multiply_add(fraction, power, power))


def _expm1_moderate(b: Builder, x: Lanes) -> Lanes:
    fraction, integer = _reduce(b, x)
    power = power_of_two(integer, x)
    return b.multiply_add(fraction, power, power - 1.0)


def expm1(b: Builder, x: Lanes) -> Lanes:
    result = b.call("copysign", _expm1_moderate(b, clamp(b, x, -40.0, 40.0)), x)
    return b.rarely(x > 40.0, lambda: exp(b, x), result)


def tanh(b: Builder, x: Lanes) -> Lanes:
    twice = 2.0 * abs(x)
    grown = _expm1_moderate(b, b.select(twice > 40.0, 40.0, twice))
    return b.call("copysign", grown / (grown + 2.0), x)


def sigmoid(b: Builder, x: Lanes) -> Lanes:
    small = exp(b, -abs(x))
    return b.select(x < 0, small, 1.0) / (1.0 + small)


def _log_positive(b: Builder, x: Lanes, correction: Lanes | float = 0.0) -> Lanes:
    """With m = 1 + f and s = f / (2 + f), log m = 2 atanh(s), arranged so that f enters exactly."""
    mantissa, exponent = split(b, x)
    high, low = ln2_parts(x)
    f = mantissa - 1.0
    s = f / (2.0 + f)
    square, half_square = s * s, 0.5 * f * f
    series = b.multiply_add(square, polynomial(b, square, coefficients.LOG), half_square)
    tail = b.multiply_add(s, series, b.multiply_add(exponent, low, correction))
    return b.multiply_add(exponent, high, (tail - half_square) + f)


def _log_limits(b: Builder, x: Lanes, result: Lanes) -> Lanes:
    def limit() -> Lanes:
        return b.select(x == 0, -math.inf, b.select(x < 0, math.nan, x))

    return b.rarely(~((x > 0) & (x < math.inf)), limit, result)


def log(b: Builder, x: Lanes) -> Lanes:
    return _log_limits(b, x, _log_positive(b, x))


def log1p(b: Builder, x: Lanes) -> Lanes:
    total, lost = exact_sum(b.select(x > 1.0, x, 1.0), b.select(x > 1.0, 1.0, x))
    return _log_limits(b, total, b.call("copysign", _log_positive(b, total, lost / total), x))


def _erfc_positive(b: Builder, x: Lanes) -> Lanes:
    x = b.select(x > 28.0, 28.0, x)
    t = 3.0 / (3.0 + x)
    square, lost = exact_product(b, x, x)
    factor = t * polynomial(b, b.multiply_add(t, 2.0, -1.0), coefficients.ERFC)
    return exp(b, -square) * b.multiply_add(-lost, factor, factor)


def erfc(b: Builder, x: Lanes) -> Lanes:
    tail = _erfc_positive(b, abs(x))
    return b.select(x < 0, 2.0 - tail, tail)


def erf(b: Builder, x: Lanes) -> Lanes:
    near = b.multiply_add(x, polynomial(b, x * x, coefficients.ERF), x)
    far = b.call("copysign", 1.0 - _erfc_positive(b, abs(x)), x)
    return b.select(abs(x) < 1.0, near, far)
