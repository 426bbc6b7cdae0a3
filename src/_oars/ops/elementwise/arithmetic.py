"""Elementwise arithmetic."""

from __future__ import annotations

from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import sizes_are_known
from _oars.engine.core.dtypes import INTEGERS, NUMBERS, REALS, DType
from _oars.engine.core.errors import unsupported_dtype
from _oars.engine.core.primitive import Binary
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops import arguments
from _oars.ops.arguments import (
    Operand,
    as_operand,
    as_working,
    common_dtype,
    operands,
    require,
    without_gradient,
    would_lose,
)
from _oars.ops.elementwise.complex_numbers import by_parts

_PLAIN = (dtypes.float32, dtypes.float64)  # every op takes them, and no number promotes them


def binary(
    primitive: Binary,
    x: Any,
    y: Any,
    allowed: frozenset[DType] = dtypes.ALL,
    floats: bool = False,
) -> Tensor:
    """Promote and apply. With `floats`, a result that would be exact is float32 instead."""
    if isinstance(x, Tensor) and x.dtype in _PLAIN:
        if isinstance(y, Tensor) and y.dtype is x.dtype:
            return primitive.apply(x, y)
        if type(y) is float or type(y) is int:
            return primitive.apply(x, prims.constant(y, x.dtype))
    dtype = common_dtype(x, y)
    if floats and not dtype.is_inexact:
        dtype = dtypes.float32
    if dtype is dtypes.bool and dtype not in allowed:
        return prims.cast(primitive(as_operand(x, dtypes.int8), as_operand(y, dtypes.int8)), dtype)
    if dtype not in allowed:
        raise unsupported_dtype(dtype, allowed, "the result")
    if would_lose(x, dtype) or would_lose(y, dtype):
        wider = dtypes.float32 if dtype.is_half else dtypes.int64
        x, y = (each if isinstance(each, Tensor) else as_operand(each, wider) for each in (x, y))
        return _through(wider, dtype, primitive, x, y)
    return primitive(as_operand(x, dtype), as_operand(y, dtype))


def _through(wider: DType, dtype: DType, primitive: Binary, x: Tensor, y: Tensor) -> Tensor:
    return prims.cast(primitive(prims.cast(x, wider), prims.cast(y, wider)), dtype)


_REAL_NUMBERS = REALS & NUMBERS


@op(method=True, inplace=True)
def add(x: Operand, y: Operand, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """`x` plus `alpha` times `y`. Either operand may be a number, and they broadcast.

    >>> oars.add(oars.to_tensor([1, 2]), oars.to_tensor([10, 20]), alpha=2).tolist()
    [21, 42]
    """
    return binary(prims.add, x, y if alpha == 1 else y * alpha)


@op(method=True, inplace=True, also="sub")
def subtract(x: Operand, y: Operand, name: str | None = None, *, alpha: float = 1) -> Tensor:
    """`x` less `alpha` times `y`.

    >>> oars.subtract(oars.to_tensor([5, 7]), oars.to_tensor([1, 2])).tolist()
    [4, 5]
    """
    return binary(prims.subtract, x, y if alpha == 1 else y * alpha, NUMBERS)


@op(method=True, inplace=True, also="mul")
def multiply(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x` times `y`. Like Paddle's, it refuses two int8 tensors; the `*` operator takes them.

    >>> oars.multiply(oars.to_tensor([[1], [2]]), oars.to_tensor([3, 4])).tolist()
    [[3, 4], [6, 8]]
    """
    int8 = dtypes.int8
    if (
        getattr(x, "dtype", None) is int8
        and getattr(y, "dtype", None) is int8
        and sizes_are_known()
    ):
        raise RuntimeError("int8 by int8 is refused, as in Paddle; use x * y, or a wider dtype")
    return binary(prims.multiply, x, y)


@op(method=True, inplace=True, also="div")
def divide(
    x: Operand, y: Operand, name: str | None = None, *, rounding_mode: str | None = None
) -> Tensor:
    """`x` over `y`.

    Args:
        rounding_mode: None for a floating-point quotient, "trunc" to round it towards zero, or
            "floor" to round it down.

    >>> oars.divide(oars.to_tensor([7, -7]), oars.to_tensor(2), rounding_mode="trunc").tolist()
    [3, -3]
    """
    if rounding_mode is None:
        return binary(prims.divide, x, y, floats=True)
    if rounding_mode == "floor":
        return floor_divide(x, y)
    if rounding_mode != "trunc":
        raise ValueError(f"rounding_mode must be None, 'trunc' or 'floor', got {rounding_mode!r}")
    if common_dtype(x, y) not in INTEGERS:
        return prims.truncate(require(divide(x, y), dtypes.FLOATS))
    quotient = floor_divide(x, y)
    return prims.select((quotient < 0) & (remainder(x, y) != 0), quotient + 1, quotient)


@op(method=True, inplace=True)
def floor_divide(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x` over `y`, rounded towards minus infinity. An integer divisor of zero is an error.

    >>> oars.floor_divide(oars.to_tensor([7, -7]), oars.to_tensor([2, 2])).tolist()
    [3, -4]
    """
    return binary(prims.floor_divide, without_gradient(x), without_gradient(y), _REAL_NUMBERS)


@op(method=True, inplace=True, also="mod floor_mod")
def remainder(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """What `floor_divide` of `x` by `y` leaves over. It has the sign of `y`.

    For complex numbers, each part of the quotient is rounded to the nearest integer instead.

    >>> oars.remainder(oars.to_tensor([7, -7]), oars.to_tensor([3, 3])).tolist()
    [1, 2]
    """
    if not common_dtype(x, y).is_complex:
        return binary(prims.remainder, x, y, _REAL_NUMBERS)
    x, y = operands(x, y)
    nearest = by_parts(lambda q: prims.sign(q) * prims.floor(abs(q) + 0.5), prims.detach(x / y))
    return x - nearest * y


@op(method=True, inplace=True, spellings={"exponent": "y"})
def pow(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """`x` to the power `y`.

    Integer results are exact, wrap on overflow, and truncate for negative powers.

    >>> oars.pow(oars.to_tensor([2.0, 9.0]), oars.to_tensor([3.0, 0.5])).tolist()
    [8.0, 3.0]
    """
    if isinstance(x, Tensor) and not isinstance(y, (Tensor, *arguments.NUMBERS)):
        raise TypeError(f"y must be a Tensor or a number, got {type(y).__name__}")
    if type(y) in (int, float) and y == 2:
        return prims.square(as_operand(x, common_dtype(x, y)))
    return binary(prims.power, x, y, NUMBERS)


@op(method=True)
def maximum(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """The larger of `x` and `y`, element by element, or NaN if either is NaN.

    >>> oars.maximum(oars.to_tensor([1, 5]), oars.to_tensor([3, 2])).tolist()
    [3, 5]
    """
    return binary(prims.maximum, x, y, REALS)


@op(method=True)
def minimum(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """The smaller of `x` and `y`, element by element, or NaN if either is NaN.

    >>> oars.minimum(oars.to_tensor([1, 5]), oars.to_tensor([3, 2])).tolist()
    [1, 2]
    """
    return binary(prims.minimum, x, y, REALS)


@op(method=True, inplace=True, operators="__neg__")
def neg(x: Tensor, name: str | None = None) -> Tensor:
    """`x` with the opposite sign. Booleans stay as they are.

    >>> oars.neg(oars.to_tensor([1, -2])).tolist()
    [-1, 2]
    """
    return prims.copy(x) if x.dtype is dtypes.bool else prims.negative(x)


@op(method=True, inplace=True, operators="__abs__")
def abs(x: Tensor, name: str | None = None) -> Tensor:
    """The magnitude of `x`, which is real for complex input.

    >>> oars.abs(oars.to_tensor([3 + 4j])).tolist()
    [5.0]
    """
    return prims.copy(x) if x.dtype is dtypes.bool else prims.absolute(x)


@op(method=True, inplace=True)
def square(x: Tensor, name: str | None = None) -> Tensor:
    """`x` times itself.

    >>> oars.square(oars.to_tensor([3, -4])).tolist()
    [9, 16]
    """
    return prims.square(x)


@op(method=True, inplace=True)
def reciprocal(x: Tensor, name: str | None = None) -> Tensor:
    """1 over `x`, in floating point.

    >>> oars.reciprocal(oars.to_tensor([4.0])).tolist()
    [0.25]
    """
    return divide(1, prims.copy(x) if x.history else x)  # Paddle lets `x` be overwritten


@op(method=True)
def true_divide(input: Operand, other: Operand) -> Tensor:
    """`input` over `other`, in floating point.

    >>> oars.true_divide(oars.to_tensor([7]), oars.to_tensor([2])).tolist()
    [3.5]
    """
    return divide(input, other)


def _signable(x: Tensor) -> Tensor:
    if x.dtype is dtypes.bool:
        raise TypeError("x must hold numbers, got dtype bool")
    return x


@op(method=True)
def negative(x: Tensor, name: str | None = None) -> Tensor:
    """`x` with the opposite sign. Unlike `neg`, it refuses booleans.

    >>> oars.negative(oars.to_tensor([1, -2])).tolist()
    [-1, 2]
    """
    return prims.negative(_signable(x))


@op(operators="__pos__")
def positive(x: Tensor, name: str | None = None) -> Tensor:
    """`+x`, which is `x` itself.

    >>> oars.positive(oars.to_tensor([1, -2])).tolist()
    [1, -2]
    """
    return _signable(x)


@op(method=True)
def fmax(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """The larger of `x` and `y`, ignoring NaN. A tie gives `x` the gradient.

    >>> oars.fmax(oars.to_tensor([1.0, np.nan]), oars.to_tensor([0.0, 2.0])).tolist()
    [1.0, 2.0]
    """
    x, y = operands(x, y, REALS)
    return prims.select((x >= y) | (y != y), x, y)


@op(method=True)
def fmin(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """The smaller of `x` and `y`, ignoring NaN. A tie gives `x` the gradient.

    >>> oars.fmin(oars.to_tensor([1.0, np.nan]), oars.to_tensor([0.0, 2.0])).tolist()
    [0.0, 2.0]
    """
    x, y = operands(x, y, REALS)
    return prims.select((x <= y) | (y != y), x, y)


def _of_whole_numbers(primitive: Binary, x: Operand, y: Operand) -> Tensor:
    if not (dtype := common_dtype(x, y)).is_floating_point:
        return binary(primitive, x, y, INTEGERS)

    def whole(value: Tensor) -> Tensor:
        fits = (prims.floor(value) == value) & (abs(as_working(value)) < 2.0**63)
        value = prims.ensure(value, fits, rule="floats must be whole numbers", error=ValueError)
        return prims.cast(value, dtypes.int64)

    return prims.cast(primitive(*map(whole, operands(x, y))), dtype)


@op(method=True, inplace=True)
def gcd(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """The greatest common divisor of the whole numbers `x` and `y`.

    >>> oars.gcd(oars.to_tensor([12, 0]), oars.to_tensor(-18)).tolist()
    [6, 18]
    """
    return _of_whole_numbers(prims.gcd, x, y)


@op(method=True, inplace=True)
def lcm(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """The least common multiple of the whole numbers `x` and `y`.

    >>> oars.lcm(oars.to_tensor([12, 0]), oars.to_tensor(-18)).tolist()
    [36, 0]
    """
    return _of_whole_numbers(prims.lcm, x, y)
