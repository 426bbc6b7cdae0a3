"""The logarithm of the gamma function and its derivative, for float32 and computed in float64.

An argument is reflected if it is negative, and moved up by `_SHIFT`, where Stirling's series holds.
"""

import math

from _oars.engine.core.lanes import F32, F64, Builder, Lanes
from _oars.engine.vector_math.exponential import log
from _oars.engine.vector_math.trigonometry import cos, sin

_SHIFT = 8
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)  # the even ones


def _series(b: Builder, inverse: Lanes, coefficients: list[float]) -> Lanes:
    total, square = inverse.like(coefficients[-1]), inverse * inverse
    for each in coefficients[-2::-1]:
        total = b.multiply_add(total, square, each)
    return total


def _rising(b: Builder, x: Lanes) -> tuple[Lanes, Lanes]:
    """The product of x, x + 1 and so on, and its derivative."""
    product, slope = x, x.like(1.0)
    for n in range(1, _SHIFT):
        product, slope = product * (x + n), b.multiply_add(slope, x + n, product)
    return product, slope


def _angle(b: Builder, x: Lanes) -> Lanes:
    return (x - b.call("roundeven", x)) * math.pi


def log_gamma(b: Builder, narrow: Lanes) -> Lanes:
    x = narrow.to(F64)
    positive = b.select(x < 0, 1.0 - x, abs(x))
    is_large = positive >= _SHIFT
    z = b.select(is_large, positive, positive + _SHIFT)
    inverse = 1.0 / z
    terms = [each / (2 * n * (2 * n - 1)) for n, each in enumerate(_BERNOULLI, 1)]
    result = (
        (z - 0.5) * log(b, z) - z + math.log(math.tau) / 2 + inverse * _series(b, inverse, terms)
    )
    result = result - log(b, b.select(is_large, 1.0, _rising(b, positive)[0]))
    result = b.rarely(x < 0, lambda: log(b, math.pi / abs(sin(b, _angle(b, x)))) - result, result)
    result = b.select((x == 1) | (x == 2), 0.0, result)
    return b.select(abs(x) == math.inf, math.inf, result).to(F32)


def digamma(b: Builder, narrow: Lanes) -> Lanes:
    x = narrow.to(F64)
    positive = b.select(x < 0, 1.0 - x, x)
    is_large, (product, slope) = positive >= _SHIFT, _rising(b, positive)
    z = b.select(is_large, positive, positive + _SHIFT)
    inverse, terms = 1.0 / z, [each / (2 * n) for n, each in enumerate(_BERNOULLI, 1)]
    result = log(b, z) - inverse * (0.5 + inverse * _series(b, inverse, terms))
    result = result - b.select(is_large, 0.0, slope / product)

    def reflected() -> Lanes:
        angle = _angle(b, x)
        return b.select(angle == 0, math.nan, result - math.pi * cos(b, angle) / sin(b, angle))

    return b.rarely(x < 0, reflected, result).to(F32)
