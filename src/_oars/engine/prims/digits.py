"""Primitives that work on how a number is written: its bits, sign, exponent and factors."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.lanes import Builder, Lanes
from _oars.engine.core.primitive import Binary, Primitive
from _oars.engine.prims.arithmetic import flat
from _oars.engine.prims.families import elementwise, widened


def _unsigned(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(f"u{dtype.itemsize}")


def _zero_filling(name: str, shift: Callable[[Any, Any], Any]) -> Binary:
    """Read as unsigned, a negative count is too large, and so shifts everything out."""

    def reference(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return shift(x.view(_unsigned(x.dtype)), y.view(_unsigned(y.dtype))).view(x.dtype)

    def lower(b: Builder, x: Lanes, y: Lanes) -> Lanes:
        bits, count, last = (
            x.view(_unsigned(x.type)),
            y.view(_unsigned(y.type)),
            8 * x.type.itemsize - 1,
        )
        return b.select(count > last, 0, shift(bits, count & last)).view(x.type)

    return elementwise(name, "x y", reference, lower=lower, cost=3)


def _lower_signed_shift(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    last = 8 * x.type.itemsize - 1
    return x >> b.select((y < 0) | (y > last), last, y)


shift_left = _zero_filling("shift_left", operator.lshift)
shift_right = _zero_filling("shift_right", operator.rshift)
shift_right_signed: Binary = elementwise(  # of signed integers
    "shift_right_signed", "x y", np.right_shift, lower=_lower_signed_shift, cost=3
)

gcd: Binary = elementwise("gcd", "x y", np.gcd)
lcm: Binary = elementwise("lcm", "x y", np.lcm)

copysign: Binary = elementwise(
    "copysign",
    "x y",
    np.copysign,
    [lambda g, x, out: g * (prims.sign(x) * prims.sign(out)), flat],
    lower=lambda b, x, y: b.call("copysign", x, y),
)

next_after: Binary = elementwise("next_after", "x y", np.nextafter)


def _ldexp_array(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    mantissa, exponent = np.frexp(x)
    whole = np.trunc(np.nan_to_num(y))
    exponent = np.clip(exponent + whole, -2200, 2200).astype(np.int32)
    return np.ldexp(mantissa * np.exp2(y - whole), exponent)


ldexp: Binary = elementwise(  # x * 2^y, even where 2^y alone is out of range
    "ldexp",
    "x y",
    widened(_ldexp_array),
    [lambda g, y: ldexp(g, y), lambda g, out: g * out * math.log(2)],
)

binary_exponent: Primitive = elementwise(  # as frexp gives it, but in the dtype of x
    "binary_exponent", "x", widened(lambda x: np.frexp(x)[1].astype(x.dtype))
)
