"""Reading the elements that an index tensor names. Negative indices count from the end."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, largest
from _oars.engine.core.shapes import Shape, broadcast_shapes, differ, replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, as_axis, as_int, truncated
from _oars.ops.shaping.stack import stack
from _oars.utils.spellings import Order


def as_index(index: Any) -> Tensor:
    if not isinstance(index, Tensor) or not index.dtype.is_integer:
        found = index.dtype.label if isinstance(index, Tensor) else type(index).__name__
        raise ValueError(f"the index must be a Tensor of integers, got {found}")
    return prims.cast(index, dtypes.int64)


def index_list(index: Any) -> Tensor:
    """A single index or a vector of them. A column counts as a vector."""
    index = as_index(index)
    if index.ndim > 2 or (index.ndim == 2 and index.dims[1] != 1):
        raise ValueError(f"the index must have shape [], [n] or [n, 1], got {list(index.dims)}")
    return prims.flattened(index) if index.ndim == 2 else index


def coordinates(x: Tensor, index: Any) -> tuple[Tensor, list[Tensor]]:
    """For an index whose last axis holds coordinates: `x` and its picks, as `gather` wants them."""
    index = as_index(index)
    if not index.ndim or not is_known(index.dims[-1]) or index.dims[-1] > x.ndim:
        raise ValueError(
            f"the index must end in an axis of a known size, {x.ndim} at most, got {index.shape}"
        )
    if index.dims[-1] == 0:  # each names the whole of x
        zeros = prims.broadcast(prims.constant(0, dtypes.int64), dims=index.dims[:-1])
        return prims.reshape(x, dims=(1, *x.dims)), [zeros]
    rows = prims.move_axis(index, index.ndim - 1, 0)
    return x, [prims.row(rows, index=axis) for axis in range(index.dims[-1])]


def along_axis(dims: Shape, indices: Any, axis: int, broadcast: bool) -> list[Tensor]:
    """A pick for each axis of a tensor of shape `dims`: `indices`, or else the position itself."""
    index = as_index(indices)
    if index.ndim != len(dims):
        raise ValueError(f"indices {list(index.dims)} must have the rank of shape {list(dims)}")
    others, own = replaced(dims, axis, 1), replaced(index.dims, axis, 1)
    if broadcast:
        broadcast_shapes(others, own)
    elif any(asked > size for asked, size in zip(own, others)):
        raise RuntimeError(
            f"indices {list(index.dims)} may exceed shape {list(dims)} along axis {axis} only"
        )
    span = dims if broadcast else index.dims
    return [index if each == axis else prims.positions(span, each) for each in range(len(dims))]


def _slices(x: Tensor, index: Tensor, axis: IntLike) -> Tensor:
    axis = as_axis(axis, x.ndim)
    if not x.ndim:
        raise IndexError("a zero-dim tensor has no axis to index")
    picked = prims.gather(prims.move_axis(x, axis, 0), index)
    return prims.copy(prims.move_axis(picked, 0, axis)) if axis and index.ndim else picked


@op(method=True, order=Order(1, int, "dim index out"))
def gather(
    x: Tensor,
    index: Tensor,
    axis: IntLike | None = None,
    name: str | None = None,
    out: Tensor | None = None,
    *,
    dim: int | None = None,
) -> Tensor:
    """The slices of `x` at `index` along `axis`, which is 0 by default.

    Args:
        index: Integers of shape `[n]` or `[n, 1]`; or one zero-dim integer, which removes the axis.
        dim: Asks for PyTorch's form, `gather(x, dim, index)`, which is `take_along_axis` without
            broadcasting.

    >>> oars.gather(oars.to_tensor([[1, 2], [3, 4]]), oars.to_tensor([1, 1])).tolist()
    [[3, 4], [3, 4]]
    """
    if dim is not None:
        return take_along_axis(x, index, dim, broadcast=False)
    return _slices(x, index_list(index), 0 if axis is None else truncated(axis))


@op(method=True, order=Order(1, int, "axis index"))
def index_select(x: Tensor, index: Tensor, axis: IntLike = 0, name: str | None = None) -> Tensor:
    """The slices of `x` at `index`, a vector of integers, along `axis`.

    `index_select(x, dim, index)` is accepted too.

    >>> oars.index_select(oars.to_tensor([[1, 2], [3, 4]]), oars.to_tensor([1]), 1).tolist()
    [[2], [4]]
    """
    return _slices(x, prims.flattened(index_list(index)), axis)


@op(method=True)
def gather_nd(x: Tensor, index: Tensor, name: str | None = None) -> Tensor:
    """The elements or slices of `x` whose leading coordinates lie along the last axis of `index`.

    >>> oars.gather_nd(oars.to_tensor([[1, 2], [3, 4]]), oars.to_tensor([[1, 0]])).tolist()
    [3]
    """
    x, picks = coordinates(x, index)
    return prims.gather(x, *picks)


@op(method=True, also="take_along_dim", spellings={"input": "arr"})
def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool = True) -> Tensor:
    """For each place in `indices`, the element of `arr` there, but at that index along `axis`.

    The other axes broadcast. Without `broadcast` they may be shorter than those of `arr`.

    >>> oars.to_tensor([[1, 2], [3, 4]]).take_along_axis(oars.to_tensor([[1], [0]]), 1).tolist()
    [[2], [3]]
    """
    axis = as_axis(axis, arr.ndim)
    if not arr.ndim and not indices.ndim:
        return take(arr, indices)
    return prims.gather(arr, *along_axis(arr.dims, indices, axis, broadcast))


@op(method=True)
def index_sample(x: Tensor, index: Tensor) -> Tensor:
    """From each row of the matrix `x`, the columns that the same row of `index` names.

    >>> oars.index_sample(oars.to_tensor([[1, 2], [3, 4]]), oars.to_tensor([[1], [0]])).tolist()
    [[2], [3]]
    """
    if x.ndim != 2 or differ(x.dims[:-1], index.dims[:-1]):
        raise ValueError(f"x {x.shape} and index {index.shape} must be matrices of as many rows")
    return take_along_axis(x, index, 1)


@op(method=True)
def take(x: Tensor, index: Tensor, mode: str = "raise", name: str | None = None) -> Tensor:
    """The elements of the flattened `x` at `index`, in its shape.

    Args:
        mode: For an index out of range: "raise", "wrap" or "clip". Clipping takes every negative
            index to 0.

    >>> oars.take(oars.to_tensor([[1, 2], [3, 4]]), oars.to_tensor([2, 5]), "wrap").tolist()
    [3, 2]
    """
    if not index.dtype.is_integer:
        raise TypeError(f"the index must be of integers, got {index.dtype.label}")
    flat, index = prims.flattened(x), as_index(index)
    last = largest(flat.dims[0] - 1, 0)
    if mode == "wrap":
        index = index % (last + 1)
    elif mode == "clip":
        index = prims.select(index < 0, 0, prims.select(index > last, last, index))
    elif mode != "raise":
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', got {mode!r}")
    return prims.gather(flat, index)


@op(method=True)
def multiplex(inputs: Sequence[Tensor], index: Tensor, name: str | None = None) -> Tensor:
    """A tensor whose row `i` is row `i` of `inputs[index[i]]`.

    Args:
        inputs: Tensors of one shape, with two or more axes.
        index: For each row, the number of a tensor, in shape `[n, 1]` or `[n]`.

    >>> choices = [oars.to_tensor([[1], [2]]), oars.to_tensor([[3], [4]])]
    >>> oars.multiplex(choices, oars.to_tensor([[1], [0]])).tolist()
    [[3], [2]]
    """
    choices, index = stack(inputs), prims.flattened(index_list(index))
    if choices.ndim < 2 or index.dims[0] > choices.dims[1]:
        shape = list(choices.dims[1:])
        raise ValueError(f"inputs of shape {shape} lack a row for each of {index.dims[0]} indices")
    return prims.gather(choices, index, prims.iota(size=index.dims[0]))


@op(method=True)
def shard_index(
    input: Tensor, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Tensor:
    """Divide the indices below `index_num` into even shards, and count within one of them.

    Indices of the other shards become `ignore_value`.

    Args:
        input: Integers in shape `[n, ..., 1]`.
        nshards: How many shards there are. The last may be smaller than the rest.
        shard_id: The one to count within, from 0.

    >>> oars.shard_index(oars.to_tensor([[1], [7]]), 10, 2, 1).tolist()
    [[-1], [2]]
    """
    total, count = as_int(index_num, "index_num"), as_int(nshards, "nshards")
    if shard_id < 0 or shard_id >= count or total < 1:
        raise ValueError(f"there is no shard {shard_id} among {count} shards of {total} indices")
    if input.ndim < 2 or input.dims[-1] != 1:
        raise ValueError(f"input must have shape [n, ..., 1], got {list(input.dims)}")
    index, size = prims.bounded(as_index(input), limit=total), -(-total // count)
    return prims.cast(
        prims.select(index // size == shard_id, index % size, ignore_value), input.dtype
    )
