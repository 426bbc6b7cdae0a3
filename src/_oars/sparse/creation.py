"""Sparse tensors from their indices and values."""

from __future__ import annotations

import math
from typing import Any

from _oars import ops
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import local
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.errors import named
from _oars.engine.core.places import PlaceLike
from _oars.engine.core.shapes import Shape, surely_differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.engine.runtime.program import is_recording
from _oars.ops.arguments import IntsLike, as_shape
from _oars.sparse.conversion import as_leaf
from _oars.sparse.pattern import Pattern, unravelled
from _oars.sparse.tensor import SparseTensor
from _oars.utils.docstrings import arguments_of


@op(public=False)
def checked_index(index: Tensor, size: int) -> Tensor:
    """A copy in int64 of integers that must be from 0 to `size - 1`.

    >>> checked_index(oars.to_tensor([0, 2], "int32"), 3).tolist()
    [0, 2]
    """
    return prims.bounded(prims.cast(index, dtypes.int64), size)


def _as_indices(data: Any, place: PlaceLike | None, what: str) -> Tensor:
    index = data if isinstance(data, Tensor) else ops.to_tensor(data, place=place)
    if not isinstance(data, Tensor) and 0 in index.dims:  # an empty list has no dtype
        index = index.astype("int64")
    if not index.dtype.is_integer or index.dtype is dtypes.uint8:
        raise TypeError(f"{what} must hold signed integers, got {index.dtype.label}")
    return index if place is None else index.to(place)


def _as_values(data: Any, dtype: DTypeLike | None, place: PlaceLike | None, stop: bool) -> Tensor:
    if not isinstance(data, Tensor):
        return ops.to_tensor(data, dtype, place, stop)
    values = data if place is None else data.to(place)
    values = values if dtype is None else values.astype(dtype)
    if not is_recording():
        values.stop_gradient = stop
    view = values.reshape(values.dims)
    if not (stop or is_recording() or local.context.interpreter):
        view.stop_gradient = False  # even under no_grad
        view.retain_grads()
    return view


def _least_size(index: Tensor) -> int:
    if is_recording():
        raise ValueError("in static mode the shape must be given")
    return int(index.max()) + 1 if index.dims[0] else 0


@named
def sparse_coo_tensor(
    indices: Any,
    values: Any,
    shape: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """A sparse tensor from a list of entries, in any order. Those at one position add up.

    Args:
        indices: Integers of shape `[sparse axes, entries]`.
        values: A number for each entry or, with shape `[entries, ...]`, a dense block. A tensor
            shares its memory with the result, and gets the gradient.
        shape: That of the whole tensor; by default, the least that holds the entries.
        dtype: For the values; by default, their own.
        place: Where the result is; by default, where the values are.
        stop_gradient: Whether no gradient is wanted. As in Paddle, this is set on a tensor of
            values too.

    >>> oars.sparse.sparse_coo_tensor([[0, 1], [2, 0]], [5.0, 6.0]).to_dense().tolist()
    [[0.0, 0.0, 5.0], [6.0, 0.0, 0.0]]
    """
    indices = _as_indices(indices, place, "indices")
    return from_entries(indices, _as_values(values, dtype, place, stop_gradient), shape)


def from_entries(indices: Tensor, values: Tensor, shape: IntsLike | None) -> SparseTensor:
    if indices.ndim != 2 or not indices.dims[0] or surely_differ(indices.dims[1:], values.dims[:1]):
        raise ValueError(
            "indices must be [sparse axes, entries] and values [entries, ...], "
            f"got shapes {list(indices.dims)} and {list(values.dims)}"
        )
    rows, count = indices.unbind(), indices.dims[0]
    dims = (*map(_least_size, rows), *values.dims[1:]) if shape is None else as_shape(shape)
    if len(dims) < count or surely_differ(dims[count:], values.dims[1:]):
        raise ValueError(
            f"shape must be {count} sparse sizes and then {list(values.dims[1:])}, got {list(dims)}"
        )
    coordinates = tuple(map(checked_index, rows, dims))
    return SparseTensor(Pattern(coordinates, dims[:count], indices.dtype), values)


def _least_csr_shape(crows: Tensor, cols: Tensor) -> Shape:
    """The offsets start again from 0 with each matrix."""
    batch = int((crows[1:] < crows[:-1]).sum()) + 1
    sizes = max(crows.dims[0] // batch - 1, 0), _least_size(cols)
    return (batch, *sizes) if batch > 1 else sizes


@arguments_of(sparse_coo_tensor)
@named
def sparse_csr_tensor(
    crows: Any,
    cols: Any,
    values: Any,
    shape: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    place: PlaceLike | None = None,
    stop_gradient: bool = True,
) -> Tensor:
    """A sparse matrix, or a batch of them, from compressed rows.

    Args:
        crows: For each matrix in turn: 0, and then its count of entries up to each row's end.
        cols: Each entry's column.
        values: Each entry's number. A tensor shares its memory with the result but, as in Paddle,
            gets no gradient from it.

    >>> oars.sparse.sparse_csr_tensor([0, 1, 2], [2, 0], [5.0, 6.0]).to_dense().tolist()
    [[0.0, 0.0, 5.0], [6.0, 0.0, 0.0]]
    """
    if is_recording():
        raise AssertionError("it needs eager tensors; in static mode, use sparse_coo_tensor")
    crows, cols = _as_indices(crows, place, "crows"), _as_indices(cols, place, "cols")
    values = _as_values(values, dtype, place, stop_gradient)
    if (crows.ndim, cols.ndim) != (1, 1) or cols.dims != values.dims:
        shapes = [list(each.dims) for each in (crows, cols, values)]
        raise ValueError(f"crows, cols and values must be 1-D, the last two alike, got {shapes}")
    dims = _least_csr_shape(crows, cols) if shape is None else as_shape(shape)
    if len(dims) not in (2, 3) or crows.dims[0] != math.prod(dims[:-2]) * (dims[-2] + 1):
        raise ValueError(
            "shape must be a matrix's or a batch's, and crows one more than the rows for each "
            f"matrix, got shape {list(dims)} and {crows.dims[0]} offsets"
        )
    offsets = crows.astype("int64").reshape([*dims[:-2], dims[-2] + 1])
    counts = (offsets[..., 1:] - offsets[..., :-1]).flatten()
    if offsets[..., 0].any() or (counts < 0).any() or counts.sum() != cols.dims[0]:
        raise ValueError(f"crows must rise from 0 in each matrix, to {cols.dims[0]} entries in all")
    rows = unravelled(ops.arange(counts.dims[0]).repeat_interleave(counts), dims[:-1])
    pattern = Pattern((*rows, checked_index(cols, dims[-1])), dims, cols.dtype, is_csr=True)
    return as_leaf(SparseTensor(pattern, values))
