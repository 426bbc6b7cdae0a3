"""Making complex tensors, and taking them apart."""

from __future__ import annotations

import math
from collections.abc import Callable

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_inexact, as_working, operands, require


def by_parts(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Apply a real function to a real tensor, or to each part of a complex one."""
    if not x.dtype.is_complex:
        return function(x)
    return prims.make_complex(function(prims.real_part(x)), function(prims.imag_part(x)))


@op(method=True)
def real(x: Tensor, name: str | None = None) -> Tensor:
    """The real part of a complex `x`, as a view.

    >>> oars.real(oars.to_tensor([1 + 2j])).tolist()
    [1.0]
    """
    return prims.real_part(require(x, dtypes.COMPLEXES))


@op(method=True)
def imag(x: Tensor, name: str | None = None) -> Tensor:
    """The imaginary part of a complex `x`, as a view.

    >>> oars.imag(oars.to_tensor([1 + 2j])).tolist()
    [2.0]
    """
    return prims.imag_part(require(x, dtypes.COMPLEXES))


@op()
def complex(real: Tensor, imag: Tensor, name: str | None = None) -> Tensor:
    """The complex numbers with parts `real` and `imag`, which broadcast.

    >>> oars.complex(oars.to_tensor([1.0, 2.0]), oars.to_tensor(3.0)).tolist()
    [(1+3j), (2+3j)]
    """
    parts = operands(require(real, dtypes.FLOATS, "real"), require(imag, dtypes.FLOATS, "imag"))
    return prims.make_complex(*[prims.cast(part, part.dtype.complex.real) for part in parts])


@op(method=True)
def conj(x: Tensor, name: str | None = None) -> Tensor:
    """The complex conjugate of `x`; for real input, a copy.

    >>> oars.conj(oars.to_tensor([1 + 2j])).tolist()
    [(1-2j)]
    """
    return prims.conjugate(x) if x.dtype.is_complex else prims.copy(x)


@op(method=True)
def angle(x: Tensor, name: str | None = None) -> Tensor:
    """The argument of `x`, from -pi to pi. That of a real number is pi if it is negative, else 0.

    >>> oars.angle(oars.to_tensor([2j], "complex128")).round(3).tolist()
    [1.571]
    """
    if x.dtype.is_complex:
        return prims.atan2(prims.imag_part(x), prims.real_part(x))
    signs = prims.sign(as_inexact(x))
    return prims.select(signs < 0, math.pi, abs(signs) * 0)


@op(method=True)
def polar(abs: Tensor, angle: Tensor, name: str | None = None) -> Tensor:
    """The complex numbers with magnitude `abs` and argument `angle`, in radians.

    >>> oars.polar(oars.to_tensor([2.0]), oars.to_tensor([0.0])).tolist()
    [(2+0j)]
    """
    turn = as_inexact(require(angle, dtypes.REALS, "angle"))
    size, turn = map(as_working, operands(require(abs, dtypes.FLOATS, "abs"), turn))
    return prims.make_complex(size * prims.cos(turn), size * prims.sin(turn))


@op(method=True)
def isreal(x: Tensor, name: str | None = None) -> Tensor:
    """Where the imaginary part of `x` is zero.

    >>> oars.isreal(oars.to_tensor([2j, 3 + 0j])).tolist()
    [False, True]
    """
    if x.dtype.is_complex:
        return prims.imag_part(x) == 0
    return prims.copy(prims.broadcast(prims.constant(True, dtypes.bool), dims=x.dims))
