"""Reading and replacing the elements at which a mask holds. The mask and the tensor broadcast."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.shapes import broadcast_shapes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import Operand
from _oars.ops.indexing.scatter import as_updates
from _oars.ops.indexing.subscripts import is_plain_mask, masked
from _oars.ops.shaping.broadcast import broadcast


def _chosen(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """`x`, broadcast, and the flat positions in it at which the mask holds."""
    if mask.dtype is not dtypes.bool:
        raise ValueError(f"mask must be of bools, got {mask.dtype.label}")
    dims = broadcast_shapes(x.dims, mask.dims)
    found = prims.nonzero(prims.flattened(broadcast(mask, dims)))
    return broadcast(x, dims), prims.row(found, index=0)


@op(method=True)
def masked_select(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """A vector of the elements of `x` at which `mask` holds, in row-major order.

    >>> oars.masked_select(oars.to_tensor([[1, 2], [3, 4]]), oars.to_tensor([False, True])).tolist()
    [2, 4]
    """
    if x.ndim == mask.ndim and is_plain_mask(x, mask):
        return masked(x, mask)
    x, places = _chosen(x, mask)
    return prims.gather(prims.flattened(x), places)


@op(method=True, inplace="reshaping")
def masked_fill(x: Tensor, mask: Tensor, value: Operand, name: str | None = None) -> Tensor:
    """`value` where `mask` is not zero, and `x` elsewhere. All three broadcast.

    >>> oars.masked_fill(oars.to_tensor([1, 2]), oars.to_tensor([True, False]), 9).tolist()
    [9, 2]
    """
    return prims.where(prims.cast(mask, dtypes.bool), as_updates(value, x), x)


@op(method=True, inplace=True)
def masked_scatter(x: Tensor, mask: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    """`x` with the first elements of `value`, in row-major order, where `mask` holds.

    >>> x = oars.zeros([3], "int64")
    >>> oars.masked_scatter(x, oars.to_tensor([True, False, True]), oars.arange(5, 9)).tolist()
    [5, 0, 6]
    """
    if value.dtype is not x.dtype:
        raise AssertionError(f"value must be {x.dtype.label}, as x is, got {value.dtype.label}")
    (x, places), supply = _chosen(x, mask), prims.flattened(value)
    count = places.dims[0]
    if count > supply.dims[0]:
        raise ValueError(f"the mask chooses {count} elements, but value has {supply.dims[0]}")
    result = prims.scatter(prims.flattened(x), prims.narrow(supply, 0, 0, count), places)
    return prims.reshape.apply(result, {"dims": x.dims}, temporary=True)
