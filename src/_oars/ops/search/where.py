"""Finding elements, and choosing between them."""

from __future__ import annotations

from typing import Any

from _oars.engine import prims
from _oars.engine.autograd.writes import check_writable
from _oars.engine.core import dtypes
from _oars.engine.core.context import sizes_are_known
from _oars.engine.core.devices import Devices
from _oars.engine.core.dtypes import DType, DTypeLike, as_dtype
from _oars.engine.core.promotion import join
from _oars.engine.core.shapes import broadcast_shapes, differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.mutation import into
from _oars.engine.runtime.ops import op, register
from _oars.ops.arguments import Operand, as_working, operands
from _oars.ops.creation.conversion import as_tensor
from _oars.utils.docstrings import arguments_of


def index_dtype(spelling: DTypeLike) -> DType:
    dtype = as_dtype(spelling)
    if dtype not in (dtypes.int32, dtypes.int64):
        raise ValueError(f"dtype must be int32 or int64, got {spelling}")
    return dtype


@op(method=True)
def where(
    condition: Tensor, x: Operand | None = None, y: Operand | None = None, name: str | None = None
) -> Any:
    """`x` where `condition` holds, else `y`. With neither, `nonzero(condition, True)`.

    >>> oars.where(oars.to_tensor([True, False]), oars.to_tensor([1, 2]), 0).tolist()
    [1, 0]
    """
    if x is None and y is None:
        return nonzero(condition, as_tuple=True)
    if x is None or y is None:
        raise ValueError("give both x and y, or neither")
    if not isinstance(x, Tensor) and not isinstance(y, Tensor):
        x = as_tensor(x, join(as_tensor(x).dtype, as_tensor(y).dtype))
    if condition.dtype is not dtypes.bool:
        raise ValueError(f"condition must have dtype bool, got {condition.dtype.label}")
    if isinstance(x, float) or isinstance(y, float):  # which counts as float32, as in Paddle
        x, y = (as_working(z) if isinstance(z, Tensor) else z for z in (x, y))
    return prims.where(condition, *operands(x, y, dtypes.ALL | dtypes.STORAGE))


@arguments_of()
@register(method=True)
def where_(
    condition: Tensor, x: Tensor | None = None, y: Operand | None = None, name: str | None = None
) -> Tensor:
    """Write `y` into `x` wherever `condition` fails, and return `x`.

    As in Paddle, a result that is larger than `x` is a new tensor, and `x` stays as it is.

    >>> oars.where_(oars.to_tensor([True, False]), oars.ones([2]), oars.zeros([2])).tolist()
    [1.0, 0.0]
    """
    if not isinstance(x, Tensor) or y is None:
        raise ValueError("where_: give a Tensor x to write to, and y")
    check_writable(x)
    y = y if isinstance(y, Tensor) else as_tensor(y, x.dtype)
    dims = broadcast_shapes(*[each.dims for each in (condition, x, y) if isinstance(each, Tensor)])
    if differ(dims, x.dims):
        return where(condition, x, y)
    return into(x, where, (condition, x, y), {})


@op(method=True)
def nonzero(x: Tensor, as_tuple: bool = False) -> Any:
    """The indices of the non-zero elements of `x`.

    There is a row for each element or, with `as_tuple`, a vector for each axis.

    >>> oars.nonzero(oars.to_tensor([[0, 5], [6, 0]])).tolist()
    [[0, 1], [1, 0]]
    """
    if sizes_are_known() and not (as_tuple or Devices.in_use):
        return prims.argwhere(x)
    found = prims.nonzero(prims.cast(x, dtypes.bool))
    if as_tuple:
        return tuple(prims.copy(found[axis]) for axis in range(x.ndim))
    return prims.copy(prims.transpose(found, perm=(1, 0)))


@op(method=True)
def argwhere(input: Tensor) -> Tensor:
    """The indices of the non-zero elements of `input`, a row for each.

    >>> oars.argwhere(oars.to_tensor([0, 5, 6])).tolist()
    [[1], [2]]
    """
    return nonzero(input)
