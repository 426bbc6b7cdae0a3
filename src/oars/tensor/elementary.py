"""Exponentials, logarithms and roots. Integer input gives float32."""

from __future__ import annotations

from oars.engine import prims
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import op
from oars.tensor.arguments import as_inexact


@op(method=True, inplace=True)
def exp(x: Tensor, name: str | None = None) -> Tensor:
    """e to the power `x`.

    >>> oars.exp(oars.to_tensor([0.0])).tolist()
    [1.0]
    """
    return prims.exp(as_inexact(x))


@op(method=True, inplace=True)
def log(x: Tensor, name: str | None = None) -> Tensor:
    """The natural logarithm.

    >>> oars.log(oars.to_tensor([1.0, 0.0])).tolist()
    [0.0, -inf]
    """
    return prims.log(as_inexact(x))


@op(method=True, inplace=True)
def sqrt(x: Tensor, name: str | None = None) -> Tensor:
    """The square root.

    >>> oars.sqrt(oars.to_tensor([9.0])).tolist()
    [3.0]
    """
    return prims.sqrt(as_inexact(x))
