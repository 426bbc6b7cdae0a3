"""Functions that move a sparse tensor's entries: transposing, reshaping, slicing and summing."""

from __future__ import annotations

from dataclasses import replace

from _oars import ops
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.errors import named
from _oars.engine.core.shapes import replaced
from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import IntsLike, as_axes, as_axis, as_ints
from _oars.ops.shaping.reshape import resolved
from _oars.sparse.entries import (
    at_positions,
    coalesced,
    filtered,
    fully_sparse,
    in_format,
    with_sparse_axes,
)
from _oars.sparse.pattern import unravelled
from _oars.sparse.tensor import SparseTensor, as_sparse
from _oars.utils.spellings import spelled


@named
def transpose(x: Tensor, perm: IntsLike, name: str | None = None) -> Tensor:
    """The sparse `x` with its axes in the order `perm`. COO entries keep their order.

    >>> x = oars.sparse.sparse_coo_tensor([[0], [2]], [5.0])
    >>> oars.sparse.transpose(x, [1, 0]).indices().tolist()
    [[2], [0]]
    """
    x = as_sparse(x)
    order = [as_axis(axis, x.ndim) for axis in as_ints(perm, "perm")]
    if sorted(order) != list(range(x.ndim)):
        raise ValueError(f"perm must list each of {x.ndim} axes once, got {perm}")
    # A dense axis that comes before a sparse one becomes sparse.
    count = len(x._pattern.sizes)
    while max(order[:count]) >= count:
        count += 1
    entries = with_sparse_axes(x, count)
    coordinates = [entries._pattern.coordinates[axis] for axis in order[:count]]
    values = entries._values.transpose([0, *(axis - count + 1 for axis in order[count:])]).clone()
    result = at_positions(x, coordinates, [x.dims[axis] for axis in order[:count]], values)
    return in_format(result, x.is_sparse_csr())


@named
@spelled(input="x")
def reshape(x: Tensor, shape: IntsLike, name: str | None = None) -> Tensor:
    """The sparse `x` in a new `shape`, in which one size may be -1, and 0 keeps a size.

    Dense axes stay so if the shape ends in their sizes.
    """
    x = as_sparse(x)
    asked, old = as_ints(shape, "shape"), {} if 0 in x.dims else dict(enumerate(x.dims))
    dims = resolved(x.dims, tuple(size or old.get(axis, 0) for axis, size in enumerate(asked)))
    if not dims:
        raise ValueError("a sparse tensor needs at least one axis")
    count = len(dims) - x.dense_dim()
    if count < 1 or dims[count:] != x._values.dims[1:]:
        x, count = fully_sparse(x), len(dims)
    coordinates = unravelled(x._pattern.keys(), dims[:count])
    pattern = replace(x._pattern, coordinates=coordinates, sizes=dims[:count], is_csr=False)
    return in_format(SparseTensor(pattern, x._values.clone()), x.is_sparse_csr())


@named
def slice(
    x: Tensor, axes: IntsLike, starts: IntsLike, ends: IntsLike, name: str | None = None
) -> Tensor:
    """The part of the sparse `x` from `starts` up to `ends`, along each of `axes`.

    Negative bounds count from the end, and bounds beyond an axis are clipped.
    """
    x = as_sparse(x).clone()
    bounds = as_ints(axes, "axes"), as_ints(starts, "starts"), as_ints(ends, "ends")
    if len(set(map(len, bounds))) > 1:
        raise ValueError(f"axes, starts and ends must be equally long, got {bounds}")
    for given, start, end in zip(*bounds):
        axis, count = as_axis(given, x.ndim), len(x._pattern.sizes)
        if axis >= count:
            x = x._with_values(ops.slice(x._values, [axis - count + 1], [start], [end]))
            continue
        kept, index = range(x.dims[axis])[start:end], x._pattern.coordinates[axis]
        x = filtered(x, (index >= kept.start) & (index < kept.stop))
        coordinates = list(x._pattern.coordinates)
        coordinates[axis] -= kept.start
        sizes = replaced(x._pattern.sizes, axis, len(kept))
        x = SparseTensor(replace(x._pattern, coordinates=(*coordinates,), sizes=sizes), x._values)
    return x


@named
def sum(
    x: Tensor,
    axis: IntsLike | None = None,
    dtype: DTypeLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The sums of the sparse `x`, as a sparse tensor of the same format.

    Args:
        axis: The axes to sum over; None means all.
        dtype: To sum in; by default that of `x`, but int64 for bool and int32.
        keepdim: Whether the summed axes stay, with size 1. Even without it, a COO result keeps one
            sparse axis, and a CSR result two.

    >>> x = oars.sparse.sparse_coo_tensor([[0, 0, 2], [0, 1, 1]], [1.0, 2.0, 4.0])
    >>> oars.sparse.sum(x, axis=1).to_dense().tolist()
    [3.0, 0.0, 4.0]
    """
    x = as_sparse(x)
    axes, pattern, count = as_axes(axis, x.ndim), x._pattern, len(x._pattern.sizes)
    # One more axis makes this a cast to the sum's dtype, if no dense axis is summed.
    dense_axes = [each - count + 1 for each in axes if each >= count]
    values = x._values.unsqueeze(-1).sum([*dense_axes, -1], dtype, keepdim)
    values = values.squeeze(-1) if keepdim else values
    kept = [each for each in range(count) if keepdim or each not in axes]
    while len(kept) < (2 if pattern.is_csr else 1):
        kept = sorted([*kept, max(set(range(count)) - set(kept))])
    zeros = ops.zeros_like(pattern.coordinates[0])
    coordinates = [zeros if each in axes else pattern.coordinates[each] for each in kept]
    sizes = [1 if each in axes else x.dims[each] for each in kept]
    return in_format(coalesced(at_positions(x, coordinates, sizes, values)), pattern.is_csr)
