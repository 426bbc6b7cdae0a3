"""Functions that are a few steps from exp, log, sin and atan2, arranged to avoid cancellation."""

import math

from _oars.engine.core.lanes import F32, F64, Builder, Lanes
from _oars.engine.vector_math.exponential import LOG2_E, exp, expm1, log, log1p
from _oars.engine.vector_math.floats import split
from _oars.engine.vector_math.trigonometry import atan2, sin_cos

_HUGE = 2.0**28  # from here on, x^2 + 1 is x^2
_STEEP = 40.0  # from here on, e^-x is nothing beside e^x


def tan(b: Builder, x: Lanes) -> Lanes:
    sine, cosine = sin_cos(b, x)
    return sine / cosine


def _other_leg(b: Builder, x: Lanes) -> Lanes:
    return b.call("sqrt", (1.0 - x) * (1.0 + x))


def asin(b: Builder, x: Lanes) -> Lanes:
    return atan2(b, x, _other_leg(b, x))


def acos(b: Builder, x: Lanes) -> Lanes:
    return atan2(b, _other_leg(b, x), x)


def atan(b: Builder, x: Lanes) -> Lanes:
    return atan2(b, x, x.like(1.0))


def _or_half_exp(b: Builder, size: Lanes, usual: Lanes) -> Lanes:
    """e^size / 2 for a large size, which is finite for a little longer than e^size."""

    def half_exp() -> Lanes:
        root = exp(b, 0.5 * size)
        return 0.5 * root * root

    return b.rarely(size > _STEEP, half_exp, usual)


def sinh(b: Builder, x: Lanes) -> Lanes:
    grown = expm1(b, abs(x))
    return b.call("copysign", _or_half_exp(b, abs(x), 0.5 * (grown + grown / (grown + 1.0))), x)


def cosh(b: Builder, x: Lanes) -> Lanes:
    power = exp(b, abs(x))
    return _or_half_exp(b, abs(x), 0.5 * (power + 1.0 / power))


def _or_log_of_double(b: Builder, x: Lanes, usual: Lanes) -> Lanes:
    return b.rarely(x > _HUGE, lambda: log(b, x) + math.log(2), usual)


def asinh(b: Builder, x: Lanes) -> Lanes:
    excess = abs(x) + x * x / (1.0 + b.call("sqrt", b.multiply_add(x, x, 1.0)))
    return b.call("copysign", _or_log_of_double(b, abs(x), log1p(b, excess)), x)


def acosh(b: Builder, x: Lanes) -> Lanes:
    excess = (x - 1.0) + b.call("sqrt", (x - 1.0) * (x + 1.0))
    return _or_log_of_double(b, x, b.select(x < 1.0, math.nan, log1p(b, excess)))


def atanh(b: Builder, x: Lanes) -> Lanes:
    return b.call("copysign", 0.5 * log1p(b, 2.0 * abs(x) / (1.0 - abs(x))), x)


def log2(b: Builder, x: Lanes) -> Lanes:
    """Exact for powers of two."""
    mantissa, exponent = split(b, x)
    ordinary = (x > 0) & (x < math.inf)
    return b.multiply_add(log(b, b.select(ordinary, mantissa, x)), LOG2_E, exponent)


def log10(b: Builder, x: Lanes) -> Lanes:
    """Exact for powers of ten, which takes more precision than the result has."""
    if x.type == F32:
        return (log(b, x.to(F64)) * (1 / math.log(10))).to(F32)
    return b.call("log10", x)


def logit(b: Builder, x: Lanes) -> Lanes:
    """The odds of the likelier outcome are 1 + |2x - 1| / min(x, 1 - x)."""
    lead = 2.0 * x - 1.0
    size = log1p(b, abs(lead) / b.select(x < 0.5, x, 1.0 - x))
    return b.rarely(abs(x) < 1e-30, lambda: log(b, x), b.call("copysign", size, lead))


def logaddexp(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    gap = b.select(x == y, 0.0, abs(x - y))
    return b.select(x > y, x, y) + log1p(b, exp(b, -gap))
