"""Arithmetic. A complex gradient is dL/dRe + i dL/dIm, so derivatives enter conjugated."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.errors import zero_divisor
from _oars.engine.core.lanes import Builder, Lanes
from _oars.engine.core.primitive import Binary, Primitive
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.families import elementwise, widened
from _oars.engine.vector_math import complex as pairs
from _oars.engine.vector_math import division
from _oars.engine.vector_math import power as powers


def _by_operator(function: Callable[..., Any]) -> dict[str, Any]:
    def lower(b: Builder, *operands: Any) -> Any:
        return function(*operands)

    return {"exact": True, "lower": lower, "lower_complex": lower}


def flat(g: Tensor) -> Tensor:
    """The gradient rule of a function that is constant between its jumps."""
    return prims.filled(g, 0)


add: Binary = elementwise(
    "add", "x y", np.add, [lambda g: g, lambda g: g], **_by_operator(operator.add)
)

subtract: Binary = elementwise(
    "subtract", "x y", np.subtract, [lambda g: g, lambda g: -g], **_by_operator(operator.sub)
)

negative: Primitive = elementwise(
    "negative", "x", np.negative, [lambda g: -g], **_by_operator(operator.neg)
)

multiply: Binary = elementwise(
    "multiply",
    "x y",
    np.multiply,
    [lambda g, y: multiply.apply(g, prims.conj(y)), lambda g, x: multiply.apply(g, prims.conj(x))],
    **_by_operator(operator.mul),
)

square: Primitive = elementwise(
    "square",
    "x",
    lambda x: np.multiply(x, x),
    [lambda g, x: g * prims.conj(x + x)],
    **_by_operator(lambda x: x * x),
)

divide: Binary = elementwise(
    "divide",
    "x y",
    np.divide,
    [lambda g, y: g / prims.conj(y), lambda g, y, out: -g * prims.conj(out / y)],
    lower=lambda b, x, y: x / y,
    lower_complex=pairs.divide,
    exact=True,
    cost=4,
)


def _is_divisor(y: np.ndarray) -> bool:
    return y.dtype.kind not in "iu" or bool(y.all())


def _refusing_zero(function: np.ufunc) -> Callable[..., Any]:
    def reference(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        if y.dtype.kind in "iu" and x.size and not y.all():
            raise zero_divisor()
        if x.dtype == dtypes.bfloat16.numpy:  # ml_dtypes has other signs and limits
            return function(x.astype(np.float32), y.astype(np.float32)).astype(x.dtype)
        return function(x, y)

    return reference


floor_divide: Binary = elementwise(
    "floor_divide",
    "x y",
    _refusing_zero(np.floor_divide),
    [flat, flat],
    lower=division.floor_divide,
    cost=16,
    succeeds=_is_divisor,
)

remainder: Binary = elementwise(
    "remainder",
    "x y",
    _refusing_zero(np.remainder),
    [lambda g: g, lambda g, x, y: -g * floor_divide(x, y)],
    lower=division.remainder,
    cost=18,
    succeeds=_is_divisor,
)


def _power_arrays(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    if x.dtype.kind in "iu":
        result = np.power(x, np.where(y < 0, y & 1, y))
        return np.where((y < 0) & (np.abs(x) != 1), 0, result).astype(x.dtype, copy=False)
    if x.dtype.kind != "c" and (half := y == 0.5).any():
        # NumPy may take a square root, which differs at -0 and -inf.
        x = np.where(half & ((x == 0) | (x == -np.inf)), np.abs(x), x)
    return _wide_power(x, y)


_wide_power = widened(np.power)


def _in_floats(rule: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """Integers take gradients too: computed in floating point, and truncated last."""
    dtype = operands[0].dtype
    working = dtype if dtype.is_inexact else dtypes.float64
    return prims.cast(rule(*[prims.cast(each, working) for each in operands]), dtype)


def _base_gradient(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    # x ** 0 is constant, even at 0. Elsewhere y - 1 must stay, for the mixed second derivative.
    lowered = prims.select((y == 0) & ~prims.is_finite(1 / x), 0, y - 1)
    return g * prims.conj(y * power(x, lowered))


def _exponent_gradient(g: Tensor, x: Tensor, out: Tensor) -> Tensor:
    # 0 ** y is constant for y > 0, though log 0 is infinite.
    # The logarithm is of `x` alone, which may be much smaller than `out`.
    at_zero = prims.select(prims.is_finite(out), 0, prims.filled(x, -np.inf))
    logarithm = prims.select(x == 0, at_zero, prims.log(prims.select(x == 0, 1, x)))
    return g * prims.conj(out * logarithm)


power: Binary = elementwise(
    "power",
    "x y",
    _power_arrays,
    [
        lambda g, x, y: _in_floats(_base_gradient, g, x, y),
        lambda g, x, out: _in_floats(_exponent_gradient, g, x, out),
    ],
    lower=powers.power,
    lower_complex=pairs.power,
    cost=60,
)
power.borrows = "out"


# The halves of a float32 power. The compiler splits one whose base is broadcast.
wide_log2 = elementwise(
    "wide_log2",
    "x",
    lambda x: np.log2(np.abs(x), dtype=np.float64),
    dtype=lambda _: dtypes.float64,
    lower=powers.wide_log2,
    cost=30,
)
power_from_log2 = elementwise(
    "power_from_log2",
    "log2 x y",
    lambda log2, x, y: _power_arrays(x, y),
    lower=powers.power_from_log2,
    cost=30,
)


def _shared_at_ties(g: Tensor, wins: Tensor, ties: Tensor) -> Tensor:
    return prims.select(wins, g, prims.select(ties, prims.cast(g * 0.5, g.dtype), 0))


def lower_maximum(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    return b.select(x != x, x, b.select(x > y, x, y))


def lower_minimum(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    return b.select(x != x, x, b.select(x < y, x, y))


maximum: Binary = elementwise(
    "maximum",
    "x y",
    np.maximum,
    [
        lambda g, x, y: _shared_at_ties(g, x > y, x == y),
        lambda g, x, y: _shared_at_ties(g, y > x, x == y),
    ],
    lower=lower_maximum,
    cost=2,
)

minimum: Binary = elementwise(
    "minimum",
    "x y",
    np.minimum,
    [
        lambda g, x, y: _shared_at_ties(g, x < y, x == y),
        lambda g, x, y: _shared_at_ties(g, y < x, x == y),
    ],
    lower=lower_minimum,
    cost=2,
)


def _absolute_gradient(g: Tensor, x: Tensor) -> Tensor:
    if not x.dtype.is_complex:
        return g * sign(x)
    size = absolute(x)
    return x * prims.select(size == 0, 0, g / prims.select(size == 0, 1, size))


absolute: Primitive = elementwise(
    "absolute",
    "x",
    np.absolute,
    [_absolute_gradient],
    dtype=lambda dtype: dtype.real,
    lower=lambda b, x: abs(x),
    lower_complex=pairs.absolute,
    exact=True,
)

sign: Primitive = elementwise(
    "sign",
    "x",
    lambda x: np.where(x == 0, x, np.sign(x)),
    [flat],
    lower=lambda b, x: b.select(x > 0, 1, b.select(x < 0, -1, x)),
    cost=3,
)


def _rounding(name: str, reference: np.ufunc, function: str) -> Primitive:
    return elementwise(
        name, "x", reference, [flat], lower=lambda b, x: b.call(function, x), exact=True
    )


floor = _rounding("floor", np.floor, "floor")
ceil = _rounding("ceil", np.ceil, "ceil")
truncate = _rounding("truncate", np.trunc, "trunc")
round_even = _rounding("round_even", np.rint, "roundeven")
