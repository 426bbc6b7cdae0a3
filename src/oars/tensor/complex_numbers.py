"""Making complex tensors, and taking them apart."""

from __future__ import annotations

from oars.engine import prims
from oars.engine.core import dtypes
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import op
from oars.tensor.arguments import operands, require


@op(method=True)
def real(x: Tensor, name: str | None = None) -> Tensor:
    """The real part of a complex tensor, as a view.

    >>> oars.real(oars.to_tensor([1 + 2j])).tolist()
    [1.0]
    """
    return prims.real_part(require(x, dtypes.COMPLEXES))


@op(method=True)
def imag(x: Tensor, name: str | None = None) -> Tensor:
    """The imaginary part of a complex tensor, as a view.

    >>> oars.imag(oars.to_tensor([1 + 2j])).tolist()
    [2.0]
    """
    return prims.imag_part(require(x, dtypes.COMPLEXES))


@op()
def complex(real: Tensor, imag: Tensor, name: str | None = None) -> Tensor:
    """`real + i * imag`. The parts broadcast.

    >>> oars.complex(oars.to_tensor([1.0, 2.0]), oars.to_tensor(3.0)).tolist()
    [(1+3j), (2+3j)]
    """
    parts = operands(require(real, dtypes.FLOATS, "real"), require(imag, dtypes.FLOATS, "imag"))
    return prims.make_complex(*[prims.cast(part, part.dtype.complex.real) for part in parts])


@op(method=True)
def conj(x: Tensor, name: str | None = None) -> Tensor:
    """The complex conjugate; for real input, a copy.

    >>> oars.conj(oars.to_tensor([1 + 2j])).tolist()
    [(1-2j)]
    """
    return prims.conjugate(x) if x.dtype.is_complex else prims.copy(x)
