"""Complex numbers as pairs of real vectors.

Infinite and extreme arguments have many special cases and are rare, so the transcendental
functions leave them to the reference.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

from _oars.engine.core.lanes import F32, F64, I32, Builder, Lanes, LaneType
from _oars.engine.vector_math import exponential, trigonometry

SMALL_EXPONENT = 100  # NumPy multiplies out whole exponents below this, which keeps them exact


@dataclass(frozen=True, eq=False)
class Pair:
    real: Lanes
    imag: Lanes

    def __add__(self, other: Pair) -> Pair:
        return Pair(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Pair) -> Pair:
        return Pair(self.real - other.real, self.imag - other.imag)

    def __neg__(self) -> Pair:
        return Pair(-self.real, -self.imag)

    def __mul__(self, other: Pair) -> Pair:
        return Pair(
            self.real * other.real - self.imag * other.imag,
            self.real * other.imag + self.imag * other.real,
        )

    @property
    def parts(self) -> tuple[Lanes, ...]:
        return self.real, self.imag

    def to(self, type: LaneType) -> Pair:
        return Pair(self.real.to(type), self.imag.to(type))


def select(b: Builder, condition: Lanes, x: Pair, y: Pair) -> Pair:
    return Pair(b.select(condition, x.real, y.real), b.select(condition, x.imag, y.imag))


def equal(b: Builder, x: Pair, y: Pair) -> Lanes:
    return (x.real == y.real) & (x.imag == y.imag)


def divide(b: Builder, x: Pair, y: Pair) -> Pair:
    """Smith's method: scaling by the divisor's larger part avoids needless overflow."""
    upright = abs(y.real) >= abs(y.imag)
    large, small = b.select(upright, y.real, y.imag), b.select(upright, y.imag, y.real)
    ratio = small / large
    scale = 1.0 / (large + small * ratio)
    real = b.select(upright, x.real + x.imag * ratio, x.real * ratio + x.imag) * scale
    imag = b.select(upright, x.imag - x.real * ratio, x.imag * ratio - x.real) * scale
    zero = (y.real == 0) & (y.imag == 0)
    return select(b, zero, Pair(x.real * math.inf, x.imag * math.inf), Pair(real, imag))


def absolute(b: Builder, z: Pair) -> Lanes:
    wide = z.to(F64)
    square = b.multiply_add(wide.real, wide.real, wide.imag * wide.imag)
    b.give_up_if(_extreme(wide, square))
    return b.call("sqrt", square).to(z.real.type)


def _extreme(z: Pair, square: Lanes) -> Lanes:
    return ~((square > 1e-290) & (square < 1e290)) & ((z.real != 0) | (z.imag != 0))


def _polar(b: Builder, log_radius: Lanes, angle: Lanes) -> Pair:
    radius = exponential.exp(b, log_radius)
    sine, cosine = trigonometry.sin_cos(b, angle)
    return Pair(radius * cosine, radius * sine)


def exp(b: Builder, z: Pair) -> Pair:
    limit = 88.0 if z.real.type == F32 else 709.0
    b.give_up_if(~((z.real < limit) & (abs(z.imag) < math.inf)))
    return _polar(b, z.real, z.imag)


def power(b: Builder, x: Pair, y: Pair) -> Pair:
    """exp(y log x), always in double lanes."""
    type, x, y = x.real.type, x.to(F64), y.to(F64)
    square = b.multiply_add(x.real, x.real, x.imag * x.imag)
    log = Pair(0.5 * exponential.log(b, square), trigonometry.atan2(b, x.imag, x.real))
    product = y * log
    result = _polar(b, product.real, product.imag)
    whole = (y.imag == 0) & (b.call("floor", y.real) == y.real) & (abs(y.real) < SMALL_EXPONENT)
    result = Pair(*b.rarely(whole, lambda: _whole_power(b, x, y.real, whole).parts, result.parts))
    zero, vanishes = x.real.like(0.0), (square == 0) & (y.real > 0)
    result = select(b, vanishes, Pair(zero, zero), result)
    b.give_up_if(_extreme(x, square) | ~(abs(result.real) + abs(result.imag) < math.inf))
    return result.to(type)


def _whole_power(b: Builder, x: Pair, exponent: Lanes, whole: Lanes) -> Pair:
    def step(left: Lanes, *parts: Lanes) -> tuple[Lanes, ...]:
        square, result = Pair(*parts[:2]), Pair(*parts[2:])
        result = select(b, (left & 1) != 0, result * square, result)
        square = square * square
        return left >> 1, square.real, square.imag, result.real, result.imag

    one = Pair(exponent.like(1.0), exponent.like(0.0))
    count = b.select(whole, abs(exponent), 0.0).to(I32)
    result = Pair(*b.repeat(step, count, x.real, x.imag, one.real, one.imag)[3:])
    return select(b, exponent < 0, divide(b, one, result), result)
