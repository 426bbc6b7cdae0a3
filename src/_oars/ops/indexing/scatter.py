"""Copies in which the elements that an index tensor names have been replaced or combined.

Of several plain writes to one element, the last stays.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.autograd.writes import scatter_into
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape, broadcast_shapes, differ, replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.mutation import is_donated
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, Operand, as_axis, as_scalar, as_shape, require
from _oars.ops.creation.conversion import as_tensor
from _oars.ops.indexing.gather import along_axis, coordinates, index_list
from _oars.ops.indexing.subscripts import with_item
from _oars.ops.shaping import broadcast as broadcasting
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import Order

_REDUCTIONS = {"sum": "add", "prod": "mul", "multiply": "mul"} | {
    name: name for name in ("assign", "add", "mul", "mean", "amax", "amin")
}


def as_updates(value: Any, x: Tensor) -> Tensor:
    """Numbers and zero-dim tensors take the dtype of `x`. Other tensors must have it."""
    if isinstance(value, Tensor) and value.ndim and value.dtype is not x.dtype:
        raise ValueError(f"the new values must be {x.dtype.label} too, got {value.dtype.label}")
    return as_tensor(value, x.dtype)


def _shaped(updates: Tensor, dims: Shape) -> Tensor:
    if differ(updates.dims, dims):
        raise ValueError(f"the index calls for values of shape {list(dims)}, got {updates.shape}")
    return updates


def _corner(updates: Tensor, dims: Shape) -> Tensor:
    """The first `dims` elements along each axis."""
    if updates.ndim != len(dims) or any(have < need for have, need in zip(updates.dims, dims)):
        raise ValueError(f"the index calls for values of shape {list(dims)}, got {updates.shape}")
    return prims.window(updates, starts=(0,) * len(dims), dims=dims, steps=(1,) * len(dims))


def _scattered(x: Tensor, updates: Tensor, *picks: Tensor, accumulate: bool = False) -> Tensor:
    if not is_donated(x):
        return (prims.scatter_add if accumulate else prims.scatter)(x, updates, *picks)
    scatter_into(x, updates, picks, accumulate)
    return x


def _mean(x: Tensor, updates: Tensor, cells: Tensor, include_self: bool) -> Tensor:
    wide = x.dtype.wide if require(x, dtypes.ALL).dtype.is_inexact else dtypes.int64
    total = prims.scatter_add(prims.cast(x, wide), prims.cast(updates, wide), cells)
    own = prims.filled(Spec(x.dims, dtypes.int64), int(include_self))
    count = prims.scatter_add(own, prims.filled(cells, 1), cells)
    divisor = prims.cast(prims.select(count == 0, 1, count), wide)
    return prims.cast(total / divisor if wide.is_inexact else total // divisor, x.dtype)


def _combined(
    x: Tensor, updates: Tensor, picks: Sequence[Tensor], reduce: str, include_self: bool
) -> Tensor:
    """`x` with `updates` folded into it. There is a pick for each axis."""
    if reduce not in _REDUCTIONS:
        raise ValueError(f"reduce must be one of {', '.join(_REDUCTIONS)}, got {reduce!r}")
    reduce = _REDUCTIONS[reduce]
    if reduce == "assign":
        return _scattered(x, updates, *picks)
    identity: float = reduce == "mul"
    if reduce in ("amax", "amin"):
        identity = prims.extremes(require(x, dtypes.REALS).dtype)[reduce == "amin"]
    if not include_self:
        x = prims.scatter(x, prims.filled(updates, identity), *picks)
    if reduce == "add":
        return _scattered(x, updates, *picks, accumulate=True)
    numbered = prims.reshape(prims.iota(size=math.prod(x.dims)), dims=x.dims)
    flat = [prims.flattened(each) for each in (x, updates, prims.gather(numbered, *picks))]
    if reduce == "mean":
        folded = _mean(flat[0], flat[1], flat[2], include_self)
    else:
        folds = {"mul": prims.scatter_product, "amax": prims.scatter_max, "amin": prims.scatter_min}
        folded = folds[reduce](*flat)
    return prims.reshape.apply(folded, {"dims": x.dims}, temporary=True)


@op(method=True, inplace="partly", spellings={"input": "arr"})
def put_along_axis(
    arr: Tensor,
    indices: Tensor,
    values: Operand,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Tensor:
    """`arr` with `values` put where `take_along_axis` would read for `indices` and `axis`.

    Args:
        reduce: How values meet an element: "assign", "add", "mul", "mean", "amax" or "amin". The
            mean of integers is rounded down.
        include_self: False leaves out the old element wherever a value arrives.
        broadcast: Whether `indices` and `values` stretch over the other axes. Indices that are
            longer than `arr` along some axis never do.

    >>> oars.put_along_axis(oars.to_tensor([1, 2]), oars.to_tensor([1, 1]), 3, 0, "mul").tolist()
    [1, 18]
    """
    if not arr.ndim:
        raise ValueError("a zero-dim tensor has no axis to index")
    overlong = any(asked > size for asked, size in zip(indices.dims, arr.dims))
    picks = along_axis(arr.dims, indices, as_axis(axis, arr.ndim), broadcast and not overlong)
    dims, updates = broadcast_shapes(*[pick.dims for pick in picks]), as_updates(values, arr)
    stretch = broadcast or not updates.ndim
    updates = broadcasting.broadcast(updates, dims) if stretch else _corner(updates, dims)
    return _combined(arr, updates, picks, reduce, include_self)


@arguments_of(put_along_axis)
@op(method=True)
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`input` with each element of `src` folded in at its `index` along `dim`.

    This is `put_along_axis` without broadcasting.

    Args:
        reduce: "sum", "prod", "mean", "amax" or "amin".

    >>> x = oars.to_tensor([1, 2])
    >>> oars.scatter_reduce(x, 0, oars.to_tensor([0, 0]), oars.to_tensor([5, 3]), "amax").tolist()
    [5, 2]
    """
    return put_along_axis(input, index, src, dim, reduce, include_self, broadcast=False)


@op(method=True, inplace="partly")
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`input` with each element of `src` added at its `index` along `dim`.

    >>> oars.to_tensor([1, 2]).scatter_add(0, oars.to_tensor([0, 0]), oars.arange(3, 5)).tolist()
    [8, 2]
    """
    return scatter_reduce(input, dim, index, src, "sum")


@op(
    method=True,
    inplace="partly",
    spellings={"value": "src"},
    order=Order(1, int, "dim index src reduce out"),
)
def scatter(
    x: Tensor,
    index: Tensor,
    updates: Any = None,
    overwrite: bool = True,
    name: str | None = None,
    out: Tensor | None = None,
    *,
    dim: int | None = None,
    src: Operand | None = None,
    reduce: str | None = None,
) -> Tensor:
    """`x` with its rows at `index` replaced by `updates`.

    Args:
        overwrite: Of several updates to a row, True keeps the last, and False their sum.
        dim, src, reduce: These ask for PyTorch's form, `scatter(x, dim, index, src, reduce)`, which
            is `put_along_axis` without broadcasting.

    >>> oars.scatter(oars.arange(3), oars.to_tensor([1, 1]), oars.to_tensor([5, 6]), False).tolist()
    [0, 11, 2]
    """
    if dim is not None and src is not None:
        return put_along_axis(x, index, src, dim, reduce or "assign", broadcast=False)
    if updates is None or any(each is not None for each in (dim, src, reduce)):
        raise TypeError("give either index and updates, or dim, index and src")
    if not x.ndim:
        raise ValueError("a zero-dim tensor has no rows to replace")
    index, updates = index_list(index), as_updates(updates, x)
    if index.ndim and updates.ndim:  # spare rows are ignored
        updates = _corner(updates, replaced(updates.dims, 0, index.dims[0]))
    _shaped(updates, index.dims + x.dims[1:])
    if overwrite:
        return _scattered(x, updates, index)
    return _scattered(
        _scattered(x, prims.filled(updates, 0), index), updates, index, accumulate=True
    )


@op(method=True)
def scatter_nd_add(x: Tensor, index: Tensor, updates: Tensor, name: str | None = None) -> Tensor:
    """`x` with `updates` added where `gather_nd` would read for `index`.

    >>> oars.scatter_nd_add(oars.arange(2), oars.to_tensor([[1], [1]]), oars.arange(3, 5)).tolist()
    [0, 8]
    """
    if updates.dtype is not x.dtype:
        raise TypeError(f"updates must be {x.dtype.label}, as x is, got {updates.dtype.label}")
    table, picks = coordinates(x, index)
    total = prims.scatter_add(
        table, _shaped(updates, picks[0].dims + table.dims[len(picks) :]), *picks
    )
    return total if table is x else prims.row(total, index=0)


@op(method=True)
def scatter_nd(index: Tensor, updates: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """Zeros of `shape`, with `updates` added where `gather_nd` would read for `index`.

    >>> oars.scatter_nd(oars.to_tensor([[2], [0]]), oars.to_tensor([5, 6]), [3]).tolist()
    [6, 0, 5]
    """
    return scatter_nd_add(prims.filled(Spec(as_shape(shape), updates.dtype), 0), index, updates)


def _along(x: Tensor, index: Any, axis: Any) -> tuple[Any, ...]:
    """The `[...]` index for whole slices along an axis."""
    return (*[slice(None)] * as_axis(axis, x.ndim), prims.flattened(index_list(index)))


@op(
    method=True,
    inplace="partly",
    spellings={"source": "value"},
    order=Order(1, int, "axis index value"),
)
def index_add(
    x: Tensor,
    index: Tensor,
    axis: int,
    value: Tensor,
    alpha: complex = 1,
    name: str | None = None,
) -> Tensor:
    """`x` with `alpha` times `value` added to its slices at `index` along `axis`.

    An index may repeat. `index_add(x, dim, index, source)` is accepted too.

    >>> oars.index_add(oars.arange(3), oars.to_tensor([2, 2]), 0, oars.to_tensor([4, 5])).tolist()
    [0, 1, 11]
    """
    where = _along(x, index, axis)
    _shaped(value, replaced(x.dims, len(where) - 1, *where[-1].dims))
    scaled = value if isinstance(alpha, int) and alpha == 1 else value * alpha
    return with_item(x, where, as_updates(scaled, x), accumulate=True)


@op(method=True, inplace="partly")
def index_fill(
    x: Tensor, index: Tensor, axis: int, value: Operand, name: str | None = None
) -> Tensor:
    """`x` with its slices at `index` along `axis` set to the number `value`.

    >>> oars.index_fill(oars.arange(3), oars.to_tensor([0, 2]), 0, 7).tolist()
    [7, 1, 7]
    """
    return with_item(x, _along(x, index, axis), as_scalar(value, x.dtype, "value"))


@op(method=True, inplace="partly", spellings={"values": "value"})
def index_put(
    x: Tensor,
    indices: Sequence[Tensor],
    value: Operand,
    accumulate: bool = False,
    name: str | None = None,
) -> Tensor:
    """`x` with `x[indices]` set to `value`.

    Args:
        indices: A tensor of integers or bools for each of the leading axes.
        accumulate: Whether to add the values instead, so that an index may repeat.

    >>> oars.index_put(oars.arange(3), [oars.to_tensor([1, 1])], oars.to_tensor(5), True).tolist()
    [0, 11, 2]
    """
    if not isinstance(indices, list | tuple) or not indices:
        raise ValueError("indices must be a list or tuple of one or more Tensors")
    return with_item(x, tuple(indices), as_updates(value, x), accumulate)
