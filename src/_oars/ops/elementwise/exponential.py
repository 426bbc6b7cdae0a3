"""Exponentials, logarithms and roots. Integer input gives float32."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import REALS, DType
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import Operand, as_inexact, as_number, as_working, require
from _oars.ops.elementwise.arithmetic import binary


def inexact_dtype(x: Tensor) -> DType:
    """The dtype of a maths function's result."""
    return x.dtype if x.dtype.is_inexact else dtypes.float32


def as_real(x: Tensor) -> Tensor:
    """The argument of a function that is not defined here for complex numbers."""
    return as_inexact(require(x, REALS))


@op(method=True, inplace=True)
def exp(x: Tensor, name: str | None = None) -> Tensor:
    """e to the power `x`.

    >>> oars.exp(oars.to_tensor([0.0])).tolist()
    [1.0]
    """
    return prims.exp(as_inexact(x))


@op(method=True, inplace=True)
def log(x: Tensor, name: str | None = None) -> Tensor:
    """The natural logarithm of `x`.

    >>> oars.log(oars.to_tensor([1.0, 0.0])).tolist()
    [0.0, -inf]
    """
    return prims.log(as_inexact(x))


@op(method=True, inplace=True)
def sqrt(x: Tensor, name: str | None = None) -> Tensor:
    """The square root of `x`.

    >>> oars.sqrt(oars.to_tensor([9.0])).tolist()
    [3.0]
    """
    return prims.sqrt(as_inexact(x))


@op(method=True, inplace=True)
def expm1(x: Tensor, name: str | None = None) -> Tensor:
    """`exp(x) - 1`, accurate for small `x`.

    >>> oars.expm1(oars.to_tensor([1e-20], "float64")).tolist()
    [1e-20]
    """
    return prims.expm1(as_inexact(x))


@op(method=True, inplace=True)
def log1p(x: Tensor, name: str | None = None) -> Tensor:
    """`log(1 + x)`, accurate for small `x`.

    >>> oars.log1p(oars.to_tensor([1e-20], "float64")).tolist()
    [1e-20]
    """
    return prims.log1p(as_inexact(x))


@op(method=True, inplace=True)
def log2(x: Tensor, name: str | None = None) -> Tensor:
    """The logarithm of `x` to base 2.

    >>> oars.log2(oars.to_tensor([8.0, 0.25])).tolist()
    [3.0, -2.0]
    """
    return prims.log2(as_inexact(x))


@op(method=True, inplace=True)
def log10(x: Tensor, name: str | None = None) -> Tensor:
    """The logarithm of `x` to base 10.

    >>> oars.log10(oars.to_tensor([1000.0])).tolist()
    [3.0]
    """
    return prims.log10(as_inexact(x))


@op(method=True, inplace=True)
def rsqrt(x: Tensor, name: str | None = None) -> Tensor:
    """1 over the square root of `x`.

    >>> oars.rsqrt(oars.to_tensor([16.0, 0.0])).tolist()
    [0.25, inf]
    """
    return prims.rsqrt(as_inexact(x))


@op(method=True, inplace=True)
def sigmoid(x: Tensor, name: str | None = None) -> Tensor:
    """The logistic function of `x`: `1 / (1 + exp(-x))`.

    >>> oars.sigmoid(oars.to_tensor([0.0, 200.0])).tolist()
    [0.5, 1.0]
    """
    return prims.sigmoid(as_inexact(x))


@op(method=True)
def logaddexp(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """The logarithm of the sum of the exponentials of `x` and `y`, without overflow.

    >>> oars.logaddexp(oars.to_tensor([900.0]), oars.to_tensor([5.0])).tolist()
    [900.0]
    """
    return binary(prims.logaddexp, x, y, REALS, floats=True)


@op(method=True, inplace=True)
def logit(x: Tensor, eps: float | None = None, name: str | None = None) -> Tensor:
    """`log(x / (1 - x))`, the inverse of `sigmoid`. With `eps`, `x` is held that far from 0 and 1.

    >>> oars.logit(oars.to_tensor([0.0, 0.5])).tolist()
    [-inf, 0.0]
    """
    x, margin = as_real(x), as_number(eps or 0, "eps")
    if margin <= 0:
        return prims.logit(x)
    # The bound is taken from eps alone, since 1 - eps may round to 1.
    chance, bound = as_working(x), prims.logit(prims.constant(margin, dtypes.float64))
    low, high = chance < margin, (chance > 1 - margin) | (chance == 1)
    inside = prims.cast(prims.logit(prims.select(low | high, 0.5, chance)), x.dtype)
    return prims.select(low | high, prims.cast(prims.select(low, bound, -bound), x.dtype), inside)
