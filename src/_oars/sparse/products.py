"""Matrix products. A batch is one matrix, with the batch's matrices along its diagonal."""

from __future__ import annotations

import math

from _oars import ops
from _oars.engine.core.errors import named
from _oars.engine.core.shapes import Shape, surely_differ
from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import as_int
from _oars.ops.linalg.decompositions import qr, svd
from _oars.sparse import binary, shaping
from _oars.sparse.conversion import to_dense
from _oars.sparse.entries import at_keys, distinct, fully_sparse, in_format
from _oars.sparse.pattern import flat_keys
from _oars.sparse.primitives import sampled_product, sparse_dense_product, sparse_sparse_product
from _oars.sparse.tensor import SparseTensor, as_dense, as_sparse
from _oars.sparse.unary import mapped


def _product_shape(x: Tensor, y: Tensor, may_share: bool = False) -> Shape:
    """If it `may_share`, one matrix `y` serves a whole batch."""
    batches_differ = surely_differ(x.dims[:-2], y.dims[:-2]) and not (may_share and y.ndim == 2)
    if min(x.ndim, y.ndim) < 2 or batches_differ or surely_differ(x.dims[-1:], y.dims[-2:-1]):
        raise ValueError(
            f"the shapes must be [*, M, K] and [*, K, N], got {list(x.dims)} and {list(y.dims)}"
        )
    return *x.dims[:-1], y.dims[-1]


def _on_diagonal(x: SparseTensor) -> tuple[Tensor, Tensor]:
    """Each entry's row and column in the one matrix."""
    *batch, rows, columns = x._pattern.coordinates
    across = flat_keys([*batch, columns], [*x.dims[:-2], x.dims[-1]])
    return flat_keys([*batch, rows], x.dims[:-1]), across


def _stacked(x: Tensor) -> Tensor:
    """A batch's matrices one below the other."""
    return x.reshape([math.prod(x.dims[:-1]), x.dims[-1]])


def _swapped(x: Tensor) -> Tensor:
    perm = [*range(x.ndim - 2), x.ndim - 1, x.ndim - 2]
    if isinstance(x, SparseTensor):  # as COO, which needs no sorting
        return shaping.transpose(in_format(x, is_csr=False), perm)
    return x.transpose(perm)


@named
def matmul(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The product of matrices `x`, `[*, M, K]`, and `y`, `[*, K, N]`, one of which is sparse.

    If both are, so is the result, in the format of `x`; otherwise it is dense. One dense matrix `y`
    may serve a whole batch.

    >>> x = oars.sparse.sparse_coo_tensor([[0, 1], [1, 0]], [2.0, 3.0])
    >>> oars.sparse.matmul(x, oars.to_tensor([[1.0], [10.0]])).tolist()
    [[20.0], [3.0]]
    """
    if isinstance(y, SparseTensor) and not isinstance(x, SparseTensor):
        _product_shape(as_dense(x, "x"), y)
        return _swapped(matmul(_swapped(y), _swapped(x))).contiguous()
    x = fully_sparse(as_sparse(x))
    if isinstance(y, SparseTensor):
        dims, y = _product_shape(x, y), fully_sparse(y)
        indices = [*_on_diagonal(x), *_on_diagonal(y)]
        values, rows, columns = sparse_sparse_product(x._values, y._values, indices)
        keys = flat_keys([rows, columns % dims[-1]], [math.prod(dims[:-1]), dims[-1]])
        return in_format(at_keys(x, keys, dims, values), x.is_sparse_csr())
    dims, (rows, columns) = _product_shape(x, as_dense(y, "y"), may_share=True), _on_diagonal(x)
    columns = columns if y.ndim > 2 else x._pattern.coordinates[-1]
    product = sparse_dense_product(x._values, _stacked(y), rows, columns, math.prod(dims[:-1]))
    return product.reshape(dims)


@named
def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """The dense product of the sparse matrix `x`, `[M, N]`, and the dense vector `vec`, `[N]`."""
    if as_dense(vec, "vec").ndim != 1 or surely_differ(as_sparse(x).dims[1:], vec.dims):
        shapes = f"{list(x.dims)} and {list(vec.dims)}"
        raise ValueError(f"the shapes must be [M, N] and [N], got {shapes}")
    return matmul(x, vec.unsqueeze(1)).squeeze(1)


@named
def masked_matmul(x: Tensor, y: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """The product of dense matrices, computed only where a sparse tensor has entries.

    Args:
        x, y: Of shapes `[*, M, K]` and `[*, K, N]`.
        mask: Of shape `[*, M, N]`. The result has its format and entries; its values do not matter.

    >>> mask = oars.sparse.sparse_csr_tensor([0, 0, 1], [0], [1.0], [2, 2])
    >>> oars.sparse.masked_matmul(oars.ones([2, 3]), oars.ones([3, 2]), mask).to_dense().tolist()
    [[0.0, 0.0], [3.0, 0.0]]
    """
    dims = _product_shape(as_dense(x, "x"), as_dense(y, "y"))
    mask = distinct(fully_sparse(as_sparse(mask, "mask")))
    if surely_differ(mask.dims, dims):
        raise ValueError(f"mask must have shape {list(dims)}, got {list(mask.dims)}")
    values = sampled_product(_stacked(x), _stacked(_swapped(y).contiguous()), *_on_diagonal(mask))
    return mask._with_values(values)


@named
def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """`beta * input + alpha * matmul(x, y)`, which is sparse if all three tensors are.

    Args:
        input: Of the product's shape, `[*, M, N]`, to which a dense one may broadcast.
        x, y: As for `matmul`.
        beta, alpha: Numbers.
    """
    terms = input * beta, matmul(x, y) * alpha
    if all(each.is_sparse() for each in terms):
        return binary.add(terms[0], terms[1])
    first, second = (to_dense(each) if each.is_sparse() else each for each in terms)
    return first + second


@named
def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, ...]:
    """Dense estimates of the leading U, S and V of a sparse matrix, from a random sketch.

    V's columns are the principal directions.

    Args:
        x: Samples in rows, `[*, M, N]`.
        q: How many components; by default up to 6.
        center: Whether to take each column's mean away first, which fills no element in.
        niter: Rounds of refinement, which help where the singular values fall slowly.
    """
    if not isinstance(x, SparseTensor) or x.ndim < 2:
        raise ValueError("x must be a sparse matrix, or a batch of them")
    most = min(x.dims[-2:])
    q, niter = min(6, most) if q is None else as_int(q, "q"), as_int(niter, "niter")
    if not 0 <= q <= most or niter < 0:
        raise ValueError(f"q must be from 0 to {most} and niter at least 0, got {q} and {niter}")
    x = x if x.dtype.is_inexact else x.astype("float32")
    adjoint = _swapped(mapped(ops.conj, x))

    def basis_for(columns: Tensor) -> Tensor:
        return qr(centred(matmul(x, columns)))[0]

    def centred(tall: Tensor) -> Tensor:
        """Taking the columns' means away is a projection, which can act on the other factor."""
        return tall - tall.mean(-2, keepdim=True) if center else tall

    basis = basis_for(ops.randn([*x.dims[:-2], x.dims[-1], q], x.dtype))
    for _ in range(niter):
        basis = basis_for(qr(matmul(adjoint, centred(basis)))[0])
    v, s, uh = svd(matmul(adjoint, centred(basis)))
    return basis @ _swapped(uh).conj(), s, v
