"""Finding elements, and choosing between them."""

from __future__ import annotations

from typing import Any

from oars.engine import prims
from oars.engine.core import dtypes
from oars.engine.core.promotion import join
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import op
from oars.tensor.arguments import Operand, operands, require
from oars.tensor.conversion import as_tensor


@op(method=True)
def where(
    condition: Tensor, x: Operand | None = None, y: Operand | None = None, name: str | None = None
) -> Any:
    """`x` where the condition holds, else `y`. With neither, `nonzero(condition, True)`.

    >>> oars.where(oars.to_tensor([True, False]), oars.to_tensor([1, 2]), 0).tolist()
    [1, 0]
    """
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("give both x and y, or neither")
    if not isinstance(x, Tensor) and not isinstance(y, Tensor):
        x = as_tensor(x, join(as_tensor(x).dtype, as_tensor(y).dtype))
    return prims.where(require(condition, frozenset({dtypes.bool}), "condition"), *operands(x, y))


@op(method=True)
def nonzero(x: Tensor, as_tuple: bool = False) -> Any:
    """The indices of the non-zero elements: a row for each, or a tensor for each axis.

    >>> oars.nonzero(oars.to_tensor([[0, 5], [6, 0]])).tolist()
    [[0, 1], [1, 0]]
    """
    found = prims.nonzero(prims.cast(x, dtypes.bool))
    if as_tuple:
        return tuple(prims.copy(found[axis]) for axis in range(x.ndim))
    return prims.copy(prims.transpose(found, perm=(1, 0)))
