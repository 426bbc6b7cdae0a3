"""Taking floats apart and putting them together."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from _oars.engine.core.lanes import F32, I32, I64, Builder, Lanes


def mantissa_bits(x: Lanes) -> int:
    return 23 if x.type == F32 else 52


def exponent_bias(x: Lanes) -> int:
    return 127 if x.type == F32 else 1023


def bits_of(value: float, x: Lanes) -> int:
    return int(np.array(value, x.type).view(f"u{x.type.itemsize}"))


def polynomial(b: Builder, x: Lanes, table: Mapping[int, Sequence[float]]) -> Lanes:
    return horner(b, x, table[x.type.itemsize])


def horner(b: Builder, x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """Highest power first. A long one is two chains in x^2, as latency is what limits it."""
    if len(coefficients) > 5:
        *upper, constant = coefficients
        square = x * x
        odd, even = (_chain(b, square, upper[(len(upper) + n) % 2 :: 2]) for n in (0, 1))
        return b.multiply_add(b.multiply_add(odd, x, even), x, constant)
    return _chain(b, x, coefficients)


def _chain(b: Builder, x: Lanes, coefficients: Sequence[float]) -> Lanes:
    result = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        result = b.multiply_add(result, x, coefficient)
    return result


def clamp(b: Builder, x: Lanes, low: float, high: float) -> Lanes:
    """Keeps NaN, and is written so that it becomes one max and one min instruction."""
    x = b.select(x < low, low, x)
    return b.select(x > high, high, x)


def nearest_integer(b: Builder, x: Lanes, scale: Lanes | float) -> tuple[Lanes, Lanes]:
    """`round(x * scale)` as a float, and in the low bits of an integer.

    Adding 1.5 * 2^mantissa pushes the fraction out, with no conversion instruction.
    """
    shift = 1.5 * 2.0 ** mantissa_bits(x)
    shifted = b.multiply_add(x, scale, shift)
    return shifted - shift, shifted.bits


def power_of_two(integer: Lanes, like: Lanes) -> Lanes:
    """2^integer, for an exponent in the normal range. Only the integer's low bits are read."""
    return ((integer + exponent_bias(like)) << mantissa_bits(like)).view(like.type)


def scaled(x: Lanes, integer: Lanes) -> Lanes:
    """`x * 2^integer` in two steps, so that it overflows and underflows as one rounding would."""
    half = integer >> 1
    return x * power_of_two(half, x) * power_of_two(integer - half, x)


def split_normal(x: Lanes) -> tuple[Lanes, Lanes]:
    """For a positive normal x: m in [sqrt(1/2), sqrt(2)) and e, with x = m * 2^e."""
    width, root = mantissa_bits(x), bits_of(math.sqrt(0.5), x)
    moved = x.bits + (bits_of(1.0, x) - root)
    mantissa = ((moved & ((1 << width) - 1)) + root).view(x.type)
    biased = ((moved >> width) | bits_of(2.0**width, x)).view(x.type)
    return mantissa, biased - (2.0**width + exponent_bias(x))


def split(b: Builder, x: Lanes) -> tuple[Lanes, Lanes]:
    """The same for subnormal x too."""
    width = mantissa_bits(x)
    subnormal = x < float(np.finfo(x.type).tiny)
    mantissa, exponent = split_normal(x * b.select(subnormal, x.like(2.0**width), 1.0))
    return mantissa, exponent - b.select(subnormal, x.like(width), 0.0)


def sign_bit(x: Lanes) -> Lanes:
    return x.view(I32 if x.type == F32 else I64) < 0


def exact_product(b: Builder, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded product, and what rounding took from it."""
    product = x * y
    return product, b.call("fma", x, y, -product)


def exact_sum(large: Lanes, small: Lanes) -> tuple[Lanes, Lanes]:
    """The rounded sum and what rounding took from it, given that `large` is zero or the larger."""
    total = large + small
    return total, (large - total) + small
