"""Error, gamma and Bessel functions. Integer input gives float32."""

from __future__ import annotations

import math

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import REALS
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import Operand, as_inexact, as_int, truncated
from _oars.ops.elementwise.arithmetic import binary
from _oars.ops.elementwise.exponential import as_real


@op(method=True, inplace=True)
def erf(x: Tensor, name: str | None = None) -> Tensor:
    """The error function of `x`.

    >>> oars.erf(oars.to_tensor([1.0], "float64")).round(3).tolist()
    [0.843]
    """
    return prims.erf(as_inexact(x))


@op(method=True, inplace=True)
def erfinv(x: Tensor, name: str | None = None) -> Tensor:
    """The number whose `erf` is `x`.

    >>> oars.erfinv(oars.to_tensor([0.0, -1.0])).tolist()
    [0.0, -inf]
    """
    return prims.erfinv(as_real(x))


@op(method=True, inplace=True, also="gammaln")
def lgamma(x: Tensor, name: str | None = None) -> Tensor:
    """The logarithm of the size of the gamma function at `x`.

    >>> oars.lgamma(oars.to_tensor([2.0, 0.0])).tolist()
    [0.0, inf]
    """
    return prims.log_gamma(as_real(x))


@op(method=True, inplace=True)
def digamma(x: Tensor, name: str | None = None) -> Tensor:
    """The derivative of `lgamma` at `x`.

    >>> oars.digamma(oars.to_tensor([1.0], "float64")).round(3).tolist()
    [-0.577]
    """
    return prims.digamma(as_real(x))


@op(method=True, inplace=True)
def polygamma(x: Tensor, n: int, name: str | None = None) -> Tensor:
    """The `n`th derivative of `digamma` at `x`.

    >>> oars.polygamma(oars.to_tensor([1.0], "float64"), 1).round(3).tolist()
    [1.645]
    """
    n = as_int(n, "n")
    if n < 0:
        raise ValueError(f"n must not be negative, got {n}")
    return prims.polygamma(as_real(x), n=n) if n else prims.digamma(as_real(x))


@op(method=True, inplace=True)
def multigammaln(x: Tensor, p: int, name: str | None = None) -> Tensor:
    """The logarithm of the gamma function of dimension `p`, at `x`.

    >>> oars.multigammaln(oars.to_tensor([1.5], "float64"), 2).round(3).tolist()
    [0.452]
    """
    x, p = as_real(x), as_int(truncated(p), "p")
    if p < 1:
        raise AssertionError(f"p must be at least 1, got {p}")
    halves = prims.cast(prims.iota(size=p), dtypes.float64) / 2
    terms = prims.log_gamma(prims.reshape(prims.cast(x, halves.dtype), dims=(*x.dims, 1)) - halves)
    total = terms.sum(-1) + p * (p - 1) / 4 * math.log(math.pi)
    return prims.cast(total, x.dtype)


@op(method=True, inplace=True)
def gammainc(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """The share of the gamma integral for `x` that lies below `y`. Only `y` takes a gradient.

    >>> oars.gammainc(oars.to_tensor([1.0]), np.log(4)).round(3).tolist()
    [0.75]
    """
    return binary(prims.gammainc, x, y, REALS, floats=True)


@op(method=True, inplace=True)
def gammaincc(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """The share of the gamma integral for `x` that lies above `y`. Only `y` takes a gradient.

    It is `1 - gammainc(x, y)`, but accurate where that is small.

    >>> oars.gammaincc(oars.to_tensor([1.0]), np.log(4)).round(3).tolist()
    [0.25]
    """
    return binary(prims.gammaincc, x, y, REALS, floats=True)


@op(method=True, inplace=True)
def i0(x: Tensor, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 0, at `x`.

    >>> oars.i0(oars.to_tensor([2.0], "float64")).round(3).tolist()
    [2.28]
    """
    return prims.i0(as_real(x))


@op(method=True)
def i1(x: Tensor, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 1, at `x`.

    >>> oars.i1(oars.to_tensor([2.0], "float64")).round(3).tolist()
    [1.591]
    """
    return prims.i1(as_real(x))


@op(method=True)
def i0e(x: Tensor, name: str | None = None) -> Tensor:
    """`i0` of `x`, times `exp(-abs(x))`, so that it does not overflow.

    >>> oars.i0e(oars.to_tensor([1000.0], "float64")).round(3).tolist()
    [0.013]
    """
    return prims.i0e(as_real(x))


@op(method=True)
def i1e(x: Tensor, name: str | None = None) -> Tensor:
    """`i1` of `x`, times `exp(-abs(x))`, so that it does not overflow.

    >>> oars.i1e(oars.to_tensor([-1000.0], "float64")).round(3).tolist()
    [-0.013]
    """
    return prims.i1e(as_real(x))
