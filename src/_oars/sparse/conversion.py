"""Between dense, COO and CSR tensors. These serve as Tensor's methods too."""

from __future__ import annotations

import math

from _oars import ops
from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import is_recording
from _oars.ops.arguments import as_int
from _oars.sparse.entries import coalesced, in_format
from _oars.sparse.pattern import Pattern, group_sum
from _oars.sparse.tensor import SparseTensor, as_sparse


def as_leaf(x: SparseTensor) -> SparseTensor:
    """It needs a gradient if `x` does, but passes none on. In a Program it is `x`."""
    if is_recording():
        return x
    leaf = x.detach()
    leaf.stop_gradient = x.stop_gradient
    return leaf


def _nonzeros(x: Tensor, count: int) -> SparseTensor:
    if not 0 < count <= x.ndim:
        raise ValueError(f"shape {list(x.dims)} cannot have {count} sparse axes")
    stored = x != 0
    stored = stored.any(list(range(count, x.ndim))) if count < x.ndim else stored
    coordinates = ops.nonzero(stored, as_tuple=True)
    pattern = Pattern(coordinates, x.dims[:count], is_distinct=True, is_coalesced=True)
    return SparseTensor(pattern, x[coordinates])


@named
def to_dense(x: Tensor) -> Tensor:
    """An ordinary tensor, with zeros where nothing is stored. Entries at one position add up."""
    x = as_sparse(x)
    return group_sum(x._values, x._pattern.keys(), math.prod(x._pattern.sizes)).reshape(x.dims)


@named
def to_sparse_coo(x: Tensor, sparse_dim: int) -> Tensor:
    if isinstance(x, SparseTensor):
        return in_format(coalesced(x).clone(), is_csr=False) if x.is_sparse_csr() else x
    return _nonzeros(x, as_int(sparse_dim, "sparse_dim"))


@named
def to_sparse_csr(x: Tensor) -> Tensor:
    if x.is_sparse_csr():
        return x
    entries = x.clone() if isinstance(x, SparseTensor) else _nonzeros(x, x.ndim)
    return as_leaf(in_format(entries, is_csr=True))


@named
def coalesce(x: Tensor, name: str | None = None) -> Tensor:
    """`x` with its entries in row-major order, and those at one position added up.

    As in Paddle, the result has no gradient. No function here needs its input coalesced.

    >>> x = oars.sparse.sparse_coo_tensor([[2, 0, 2]], [1.0, 2.0, 3.0]).coalesce()
    >>> x.indices().tolist(), x.values().tolist()
    ([[0, 2]], [2.0, 4.0])
    """
    return coalesced(as_sparse(x).detach()).clone()
