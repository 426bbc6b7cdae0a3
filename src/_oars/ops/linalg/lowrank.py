"""Leading singular vectors from a random sketch (Halko, Martinsson and Tropp, 2011)."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core.dim import smallest
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_int
from _oars.ops.linalg.arguments import as_matrix, rounded
from _oars.ops.random.tensors import randn
from _oars.ops.shaping.broadcast import broadcast
from _oars.utils.docstrings import arguments_of


def _orthonormal(x: Tensor) -> Tensor:
    return prims.qr(x, complete=False)[0]


@op(method=True, public=False)
def svd_lowrank(
    x: Tensor,
    q: int | None = None,
    niter: int = 2,
    M: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Estimates of the leading parts of U, S and V for each matrix in `x`. V is not VH.

    Args:
        q: How many singular values; by default, up to 6.
        niter: The rounds of refinement. More help where the singular values fall slowly.
        M: A tensor to subtract from `x` first.

    >>> round(oars.linalg.svd_lowrank(oars.ones([4, 9]), q=1)[1].item(), 4)
    6.0
    """
    matrix = as_matrix(x)
    if M is not None:
        matrix -= broadcast(prims.cast(M, matrix.dtype), x.dims)
    _, columns, most = prims.matrix_sizes(x)
    q, niter = smallest(6, most) if q is None else as_int(q, "q"), as_int(niter, "niter")
    if q < 0 or q > most or niter < 0:
        raise ValueError(f"q must be from 0 to {most} and niter at least 0, got {q} and {niter}")
    basis = _orthonormal(matrix @ randn([columns, q], matrix.dtype.real))
    for _ in range(niter):
        basis = _orthonormal(matrix @ _orthonormal(prims.adjoint(matrix) @ basis))
    v, s, uh = prims.svd(prims.adjoint(matrix) @ basis, full=False)
    return tuple(rounded(each, x.dtype) for each in (basis @ prims.adjoint(uh), s, v))


@arguments_of(svd_lowrank)
@op(method=True, public=False)
def pca_lowrank(
    x: Tensor, q: int | None = None, center: bool = True, niter: int = 2, name: str | None = None
) -> tuple[Tensor, ...]:
    """`svd_lowrank` of the samples in the rows of `x`. V's columns are the principal directions.

    Args:
        center: Whether to subtract the samples' mean first.

    >>> oars.linalg.pca_lowrank(oars.to_tensor([[1.0, 7.0], [3.0, 7.0]]), 1)[2].abs().tolist()
    [[1.0], [0.0]]
    """
    return svd_lowrank(x, q, niter, as_matrix(x).mean(-2, keepdim=True) if center else None)
