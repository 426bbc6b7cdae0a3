"""Division that rounds down, and its remainder: exact, and with the bits that NumPy gives."""

import math

from _oars.engine.core.lanes import F32, F64, I32, I64, U64, Builder, Lanes
from _oars.engine.vector_math.floats import mantissa_bits, sign_bit

_SHIFT = 1.5 * 2.0**52  # adding it to a double below 2^51 leaves the integer in the low bits
_SHIFT_BITS = 0x4338 << 48


def floor_divide(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    if not x.is_float:
        return _integer_floor_divide(b, x, y)
    quotient, awkward = _small_quotient(b, x, y)
    return b.rarely(awkward, lambda: _any_quotient(b, x, y), quotient)


def remainder(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    """Has the sign of the divisor, even when it is zero."""
    if not x.is_float:
        return x - _integer_floor_divide(b, x, y) * y
    quotient, awkward = _small_quotient(b, x, y)

    def by_library() -> Lanes:
        rest = x % y
        return b.select(_signs_differ(rest, y), rest + y, rest)

    return b.call("copysign", b.rarely(awkward, by_library, b.call("fma", -quotient, y, x)), y)


def _signs_differ(rest: Lanes, y: Lanes) -> Lanes:
    if rest.is_float:
        return (rest != 0) & sign_bit((rest.bits ^ y.bits).view(y.type))
    return (rest != 0) & ((rest ^ y) < 0)


def _small_quotient(b: Builder, x: Lanes, y: Lanes) -> tuple[Lanes, Lanes]:
    """The floor of x / y, and the lanes where it is too large to be sure of.

    Rounding can only lift the quotient onto the next integer, which the exact remainder shows.
    """
    guess = b.call("floor", x / y)
    lifted = _signs_differ(b.call("fma", -guess, y, x), y)
    sure = (abs(guess) < 2.0 ** (mantissa_bits(x) - 2)) & (abs(y) < math.inf)
    return b.select(lifted, guess - 1.0, guess), ~sure


def _any_quotient(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    rest, plain = x % y, x / y
    quotient = (x - rest) / y
    quotient = b.select(_signs_differ(rest, y), quotient - 1.0, quotient)
    floor = b.call("floor", quotient)
    nearest = b.select(quotient - floor > 0.5, floor + 1.0, floor)
    nearest = b.select(quotient == 0, b.call("copysign", x.like(0.0), plain), nearest)
    return b.select(y == 0, plain, nearest)


def _integer_floor_divide(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    """No CPU divides integer vectors, but a float quotient with bits to spare floors exactly."""
    b.give_up_if(y == 0)
    if x.type == I64:
        return _int64_floor_divide(b, x, y)
    safe = b.select((y == 0) | (y == -1) if x.type.kind == "i" else y == 0, 1, y)
    wide = F64 if x.type == I32 else F32
    quotient = b.call("floor", x.to(wide) / safe.to(wide)).to(I32).to(x.type)
    return b.select(y == -1, -x, quotient) if x.type.kind == "i" else quotient


def _int64_floor_divide(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    def as_double(value: Lanes) -> Lanes:
        return (value + _SHIFT_BITS).view(F64) - _SHIFT

    def lane_by_lane() -> Lanes:
        safe = b.select((y == 0) | (y == -1), 1, y)
        quotient = x / safe
        quotient = quotient - _signs_differ(x - quotient * safe, safe).to(I64)
        return b.select(y == -1, -x, quotient)

    quotient = (b.call("floor", as_double(x) / as_double(y)) + _SHIFT).view(I64) - _SHIFT_BITS
    large = (((x + 2**50) | (y + 2**50)).view(U64) >> 51) != 0
    return b.rarely(large, lane_by_lane, quotient)
