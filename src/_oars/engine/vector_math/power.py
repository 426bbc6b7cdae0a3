"""x ** y. An error in log x is multiplied by y, so the logarithm is taken at extra precision."""

import math

from _oars.engine.core.lanes import F32, F64, Builder, Lanes
from _oars.engine.vector_math import coefficients
from _oars.engine.vector_math.exponential import LOG2_E, ln2_parts
from _oars.engine.vector_math.floats import (
    clamp,
    exact_product,
    exact_sum,
    horner,
    nearest_integer,
    polynomial,
    power_of_two,
    scaled,
    sign_bit,
    split,
    split_normal,
)

_TWO_THIRDS = 2 / 3, 3.700743415417188e-17


def power(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    if not x.is_float:
        return _integer_power(b, x, y)
    if x.type == F32:
        return power_from_log2(b, wide_log2(b, x), x, y)
    return _with_special_values(b, x, y, _power_float64(b, abs(x), y))


def wide_log2(b: Builder, x: Lanes) -> Lanes:
    """Of a float32's magnitude, in double lanes, where a short polynomial is precise enough."""
    mantissa, exponent = split_normal(abs(x).to(F64))
    s = (mantissa - 1.0) / (mantissa + 1.0)
    return b.multiply_add(s, horner(b, s * s, coefficients.POW_LOG[4]), exponent)


def power_from_log2(b: Builder, log2: Lanes, x: Lanes, y: Lanes) -> Lanes:
    product = clamp(b, y.to(F64) * log2, -200.0, 200.0)
    n, integer = nearest_integer(b, product, 1.0)
    fraction = horner(b, product - n, (*coefficients.POW_EXP2[4], 1.0))
    return _with_special_values(b, x, y, (fraction * power_of_two(integer, fraction)).to(F32))


def _with_special_values(b: Builder, x: Lanes, y: Lanes, magnitude: Lanes) -> Lanes:
    ordinary = (x > 0) & (x < math.inf) & (abs(y) < math.inf)
    return b.rarely(~ordinary, lambda: _special_values(b, x, y, magnitude), magnitude)


def _log_in_two_parts(b: Builder, x: Lanes) -> tuple[Lanes, Lanes]:
    """log x to about 64 bits: e ln 2 + 2 s + 2 s^3 / 3 + ..., each large term with its error."""
    mantissa, exponent = split(b, x)
    f = mantissa - 1.0
    inverse = 1.0 / (mantissa + 1.0)
    s = f * inverse
    s_low = b.call("fma", -s, f, b.multiply_add(s, -2.0, f)) * inverse
    square, square_low = exact_product(b, s, s)
    cube, cube_low = exact_product(b, square, s)
    cube_low = b.multiply_add(square_low, s, cube_low)
    series = b.multiply_add(square, polynomial(b, square, coefficients.POW_LOG), _TWO_THIRDS[1])
    third, low = exact_product(b, cube, x.like(_TWO_THIRDS[0]))
    low = b.multiply_add(cube_low, _TWO_THIRDS[0], low)
    # s_low enters through the derivative, 2 / (1 - s^2).
    low = b.multiply_add(s_low, horner(b, square, (2.0, 2.0, 2.0)), low)
    ln2_high, ln2_low = ln2_parts(x)
    high, first_error = exact_sum(exponent * ln2_high, s + s)
    high, second_error = exact_sum(high, third)
    low = b.multiply_add(exponent, ln2_low, low + (first_error + second_error))
    return exact_sum(high, b.multiply_add(cube, series, low))


def _power_float64(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    log, log_low = _log_in_two_parts(b, x)
    product, low = exact_product(b, y, log)
    low = b.select(abs(product) < 747.0, b.multiply_add(y, log_low, low), 0.0)
    product = clamp(b, product, -747.0, 747.0)
    ln2_high, ln2_low = ln2_parts(x)
    n, integer = nearest_integer(b, product, LOG2_E)
    high, low = b.multiply_add(n, -ln2_high, product), b.multiply_add(n, -ln2_low, low)
    r = high + low
    # 1 + high is kept apart from the rest, so that results that fit a float come out exact.
    leading, lost = exact_sum(x.like(1.0), high)
    rest = b.multiply_add(r * r, polynomial(b, r, coefficients.EXP), lost + low)
    return scaled(leading + rest, integer)


def _special_values(b: Builder, x: Lanes, y: Lanes, magnitude: Lanes) -> Lanes:
    """C99's answers for negative, zero, infinite and NaN arguments."""
    size, half = abs(x), y * 0.5
    whole = b.call("floor", y) == y
    odd = whole & (b.call("floor", half) != half)
    extreme = (size == 0) | (size == math.inf) | (abs(y) == math.inf)
    limit = b.select((size > 1.0) ^ (y < 0), x.like(math.inf), 0.0)
    result = b.select(extreme, limit, magnitude)
    result = b.select(size == 1.0, 1.0, result)
    result = b.select(sign_bit(x) & odd, -result, result)
    undefined = (x != x) | (y != y) | ((x < 0) & ~whole & ~extreme)
    return b.select((y == 0) | (x == 1.0), 1.0, b.select(undefined, math.nan, result))


def _integer_power(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    """Wraps on overflow. A negative power is truncated, and that of zero is zero."""

    def step(left: Lanes, square: Lanes, result: Lanes) -> tuple[Lanes, ...]:
        return left >> 1, square * square, b.select((left & 1) != 0, result * square, result)

    result = b.repeat(step, b.select(y < 0, y & 1, y), x, x.like(1))[2]
    return b.select((y < 0) & (abs(x) != 1), 0, result)
