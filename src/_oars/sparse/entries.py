"""The same sparse tensor with other entries: merged, selected, or along other sparse axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from _oars import ops
from _oars.engine.core.context import RECORDING, local
from _oars.engine.core.dim import surely
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import is_recording
from _oars.sparse.pattern import (
    Pattern,
    flat_keys,
    group_sum,
    grouped,
    matches,
    selected,
    unravelled,
    where_true,
)
from _oars.sparse.tensor import SparseTensor


def at_positions(
    like: SparseTensor, coordinates: Sequence[Tensor], sizes: Sequence[int], values: Tensor
) -> SparseTensor:
    """A COO tensor with the index dtype of `like`."""
    pattern = Pattern(tuple(coordinates), tuple(sizes), like._pattern.index_dtype)
    return SparseTensor(pattern, values)


def at_keys(like: SparseTensor, keys: Tensor, sizes: Sequence[int], values: Tensor) -> SparseTensor:
    """The same from keys, which are distinct and ascending."""
    x = at_positions(like, unravelled(keys, sizes), sizes, values)
    x._pattern.is_distinct = x._pattern.is_coalesced = True
    return x


def _are_in_order(keys: Tensor) -> bool:
    """Most entries are, and finding that out is much quicker than sorting them."""
    if local.context.interpreter or RECORDING or is_recording():
        return False
    return bool((keys[1:] > keys[:-1]).all())


def coalesced(x: SparseTensor) -> SparseTensor:
    if x._pattern.is_coalesced:
        return x
    if _are_in_order(keys := x._pattern.keys()):
        return SparseTensor(replace(x._pattern, is_distinct=True, is_coalesced=True), x._values)
    keys, groups = grouped(keys)
    merged = at_keys(x, keys, x._pattern.sizes, group_sum(x._values, groups, keys.dims[0]))
    merged._pattern.is_csr = x._pattern.is_csr
    return merged


def distinct(x: SparseTensor) -> SparseTensor:
    """With one entry for each position, as whatever is not linear needs.

    The entries keep their order, also where their number is unknown, as in an exported model.
    """
    pattern = x._pattern
    if pattern.is_distinct or _are_in_order(keys := pattern.keys()):
        pattern.is_distinct = True
        return x
    _, firsts, groups = ops.unique(keys, return_index=True, return_inverse=True)
    if surely(firsts.dims[0] == x._values.dims[0]):
        pattern.is_distinct = True
        return x
    kept = ops.sort(firsts)
    values = group_sum(x._values, ops.searchsorted(kept, firsts[groups]), kept.dims[0])
    coordinates = selected(pattern.coordinates, kept)
    return SparseTensor(replace(pattern, coordinates=coordinates, is_distinct=True), values)


def filtered(x: SparseTensor, mask: Tensor) -> SparseTensor:
    """The entries for which `mask` holds."""
    kept = where_true(mask)
    pattern = replace(x._pattern, coordinates=selected(x._pattern.coordinates, kept))
    return SparseTensor(pattern, x._values[kept])


def with_sparse_axes(x: SparseTensor, count: int) -> SparseTensor:
    """An axis that becomes sparse gets an entry for each element. One that becomes dense is filled
    up with zeros."""
    pattern, values, sizes, rest = x._pattern, x._values, x.dims[:count], x.dims[count:]
    had = len(pattern.sizes)
    if count == had:
        return x
    if count < had:
        keys, groups = grouped(flat_keys(pattern.coordinates[:count], sizes))
        blocks = (keys.dims[0], *pattern.sizes[count:])
        cells = flat_keys((groups, *pattern.coordinates[count:]), blocks)
        filled = group_sum(values, cells, math.prod(blocks))
        return at_keys(x, keys, sizes, filled.reshape([blocks[0], *rest]))
    blocks = values.dims[: count - had + 1]
    entries, *inner = unravelled(ops.arange(math.prod(blocks)), blocks)
    coordinates = *selected(pattern.coordinates, entries), *inner
    pattern = replace(pattern, coordinates=coordinates, sizes=sizes)
    return SparseTensor(pattern, values.reshape([math.prod(blocks), *rest]))


def fully_sparse(x: SparseTensor) -> SparseTensor:
    """With an entry for each stored element."""
    return with_sparse_axes(x, x.ndim)


def in_format(x: SparseTensor, is_csr: bool) -> SparseTensor:
    if is_csr == x._pattern.is_csr:
        return x
    if is_csr and x.ndim not in (2, 3):
        raise ValueError(f"a CSR tensor has 2 or 3 dimensions, got shape {list(x.dims)}")
    x = coalesced(fully_sparse(x)) if is_csr else x
    return SparseTensor(replace(x._pattern, is_csr=is_csr), x._values)


def sampled(source: Tensor, pattern: Pattern) -> Tensor:
    """The elements of `source` at each entry. A dense one may have 1 for any size."""
    if not isinstance(source, SparseTensor):
        pairs = zip(pattern.coordinates, source.dims)
        return source[tuple(index * 0 if surely(size == 1) else index for index, size in pairs)]
    source = coalesced(with_sparse_axes(source, len(pattern.sizes)))
    keys = pattern.keys()
    found, places = matches(keys, source._pattern.keys())
    return group_sum(source._values[places], found, keys.dims[0])
