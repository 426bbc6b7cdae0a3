"""A number's sign, exponent and neighbours, and whether it is finite."""

from __future__ import annotations

import math

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import FLOATS, REALS, as_dtype
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import Operand, as_inexact, as_scalar, operands, require
from _oars.ops.elementwise.exponential import as_real


@op(method=True, also="sgn")
def sign(x: Tensor, name: str | None = None) -> Tensor:
    """The sign of `x`: -1, 0 or 1; NaN stays. For a complex number other than 0, `x / abs(x)`.

    >>> oars.sign(oars.to_tensor([-7, 0, 3])).tolist()
    [-1, 0, 1]
    """
    if x.dtype is dtypes.bool:
        return prims.copy(x)
    if not x.dtype.is_complex:
        return prims.sign(x) + 0  # -0 becomes 0
    real, imag = prims.real_part(x), prims.imag_part(x)
    # Scaled first, since the magnitude can overflow where the parts do not.
    scale = prims.select(x == 0, 1, prims.detach(prims.maximum(abs(real), abs(imag))))
    real, imag = prims.select(x == 0, 1, real / scale), imag / scale
    size = prims.hypot(real, imag)
    return prims.select(x == 0, 0, prims.make_complex(real / size, imag / size))


@op(method=True)
def signbit(x: Tensor, name: str | None = None) -> Tensor:
    """Where `x` has its sign bit set, as -0 has.

    >>> oars.signbit(oars.to_tensor([-0.0, 0.0, -2.0])).tolist()
    [True, False, True]
    """
    x = as_real(x)
    return prims.copysign(prims.constant(1, x.dtype), x) < 0


@op(method=True, inplace=True)
def copysign(x: Tensor, y: float | Tensor, name: str | None = None) -> Tensor:
    """The magnitude of `x` with the sign of `y`.

    >>> oars.copysign(oars.to_tensor([2.0, -3.0]), -0.0).tolist()
    [-2.0, -3.0]
    """
    if not isinstance(y, Tensor):
        y = as_scalar(y, dtypes.float64, "y")
    else:
        x, y = operands(x, y, REALS)
    if require(x, REALS).dtype.is_inexact:
        return prims.copysign(x, prims.cast(y, x.dtype))
    return prims.select(signbit(y), -abs(x), abs(x))


@op(method=True)
def heaviside(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """0 where `x` is negative, 1 where it is positive, and `y` where it is zero.

    >>> oars.heaviside(oars.to_tensor([-2.0, 0.0, 3.0]), oars.to_tensor(0.5)).tolist()
    [0.0, 0.5, 1.0]
    """
    x, y = operands(x, y, REALS)
    return prims.select(x == 0, y, prims.select(x < 0, 0, sign(x)))


@op(method=True)
def nextafter(x: Operand, y: Operand, name: str | None = None) -> Tensor:
    """The float next to `x`, in the direction of `y`.

    >>> oars.nextafter(oars.to_tensor([0.0], "float64"), oars.to_tensor([1.0], "float64")).tolist()
    [5e-324]
    """
    return prims.next_after(*operands(x, y, FLOATS))


@op(method=True)
def frexp(x: Tensor, name: str | None = None) -> tuple[Tensor, Tensor]:
    """A mantissa of size in [0.5, 1), and the exponent with which `ldexp` gives `x` back.

    >>> [part.item() for part in oars.frexp(oars.to_tensor(12.0))]
    [0.75, 4.0]
    """
    exponent = prims.binary_exponent(require(x, FLOATS))
    return prims.ldexp(x, -exponent), exponent


@op(method=True, inplace=True)
def ldexp(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x` times 2 to the power `y`: in float64 if either is, and else in the default dtype.

    >>> oars.ldexp(oars.to_tensor([3.0]), oars.to_tensor([4])).tolist()
    [48.0]
    """
    double = dtypes.float64 in (require(x, REALS).dtype, require(y, REALS, "y").dtype)
    dtype = dtypes.float64 if double else as_dtype(None)
    return prims.ldexp(prims.cast(x, dtype), prims.cast(y, dtype))


@op(method=True)
def isnan(x: Tensor, name: str | None = None) -> Tensor:
    """Where `x`, or either part of it, is NaN.

    >>> oars.isnan(oars.to_tensor([1.0, np.nan])).tolist()
    [False, True]
    """
    return x != x


@op(method=True)
def isfinite(x: Tensor, name: str | None = None) -> Tensor:
    """Where `x` is neither infinite nor NaN.

    >>> oars.isfinite(oars.to_tensor([1.0, np.inf, np.nan])).tolist()
    [True, False, False]
    """
    return prims.is_finite(as_inexact(x))


@op(method=True)
def isinf(x: Tensor, name: str | None = None) -> Tensor:
    """Where `x`, or either part of it, is infinite.

    >>> oars.isinf(oars.to_tensor([1.0, -np.inf, np.nan])).tolist()
    [False, True, False]
    """
    if x.dtype.is_complex:
        return isinf(prims.real_part(x)) | isinf(prims.imag_part(x))
    return abs(as_inexact(x)) == math.inf


@op(method=True)
def isposinf(x: Tensor, name: str | None = None) -> Tensor:
    """Where `x` is plus infinity.

    >>> oars.isposinf(oars.to_tensor([np.inf, -np.inf])).tolist()
    [True, False]
    """
    return as_real(x) == math.inf


@op(method=True)
def isneginf(x: Tensor, name: str | None = None) -> Tensor:
    """Where `x` is minus infinity.

    >>> oars.isneginf(oars.to_tensor([np.inf, -np.inf])).tolist()
    [False, True]
    """
    return as_real(x) == -math.inf
