"""A matrix, or each of a stack, as a product of factors."""

from __future__ import annotations

from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import operands, require, without_gradient
from _oars.ops.linalg.arguments import as_hermitian, as_matrix, as_square, check_choice, rounded
from _oars.ops.linalg.matmul import matmul
from _oars.utils.docstrings import arguments_of


def _all_rounded(results: tuple[Tensor, ...], dtype: DType) -> tuple[Tensor, ...]:
    return tuple(rounded(each, dtype) for each in results)


@op(method=True)
def cholesky(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The triangular L with `L @ L.H == x`, or `L.H` if `upper`. It reads that triangle of `x`.

    >>> oars.cholesky(oars.to_tensor([[4.0, 2.0], [2.0, 10.0]])).tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    lower = prims.cholesky(as_hermitian(x, upper))
    return rounded(prims.copy(prims.adjoint(lower)) if upper else lower, x.dtype)


@op(method=True, public=False)
def lu(
    x: Tensor, pivot: bool = True, get_infos: bool = False, name: str | None = None
) -> tuple[Tensor, ...]:
    """The LU factorisation of each matrix in `x`, in LAPACK's packed form.

    It gives L and U in one matrix, and the row that each row was swapped with, counting from 1.

    Args:
        pivot: It must be True.
        get_infos: Whether to give also the position of the first zero on the diagonal of U, or 0 if
            it has none.

    >>> [each.tolist() for each in oars.linalg.lu(oars.to_tensor([[1.0, 3.0], [2.0, 4.0]]))]
    [[[2.0, 4.0], [0.5, 1.0]], [2, 2]]
    """
    if not pivot:
        raise ValueError("pivot must be True: LAPACK has no LU factorisation without pivoting")
    packed, pivots, infos = prims.lu(as_matrix(x))
    return (rounded(packed, x.dtype), pivots, infos)[: 3 if get_infos else 2]


def permutation_of(packed: Tensor, pivots: Tensor) -> Tensor:
    """The matrix P that belongs to the results of `lu`."""
    rows, _, count = prims.matrix_sizes(packed)
    if not pivots.ndim or pivots.dims[-1] != count:
        shapes = f"{count} pivots for shape {list(packed.dims)}, got shape {list(pivots.dims)}"
        raise ValueError(f"expected {shapes}")
    pivots = require(pivots, dtypes.INTEGERS, "pivots")
    return prims.pivot_matrix(pivots, size=rows, dtype=packed.dtype)


@op(method=True, public=False)
def lu_unpack(
    x: Tensor,
    y: Tensor,
    unpack_ludata: bool = True,
    unpack_pivots: bool = True,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """P, L and U from the results of `lu`. Those that are not asked for are empty.

    Args:
        x, y: The packed factors, and the pivots.
        unpack_ludata: Whether to compute L and U.
        unpack_pivots: Whether to compute P.

    >>> p, l, u = oars.linalg.lu_unpack(*oars.linalg.lu(oars.to_tensor([[1.0, 3.0], [2.0, 4.0]])))
    >>> (p @ l @ u).tolist()
    [[1.0, 3.0], [2.0, 4.0]]
    """
    packed = as_matrix(x)
    permutation = permutation_of(packed, y) if unpack_pivots else left_out(packed.dtype)
    factors = prims.lu_factors(packed) if unpack_ludata else map(left_out, [packed.dtype] * 2)
    return _all_rounded((permutation, *factors), x.dtype)


def left_out(dtype: DType) -> Tensor:
    """The empty tensor that stands for a result which was not computed."""
    return prims.copy(prims.broadcast(prims.constant(0, dtype), dims=(0,)))


@op(method=True, public=False)
def qr(x: Tensor, mode: str = "reduced", name: str | None = None) -> Any:
    """Each matrix in `x` as orthonormal columns Q times an upper triangle R.

    Args:
        mode: "reduced" gives Q as many columns as the smaller size, "complete" makes it square, and
            "r" gives R alone.

    >>> oars.linalg.qr(oars.to_tensor([[3.0], [4.0]]), "r").tolist()
    [[-5.0]]
    """
    check_choice(mode, ("reduced", "complete", "r"), "mode")
    q, r = _all_rounded(prims.qr(as_matrix(x), complete=mode == "complete"), x.dtype)
    return r if mode == "r" else (q, r)


@op(method=True, public=False)
def householder_product(x: Tensor, tau: Tensor, name: str | None = None) -> Tensor:
    """The leading columns of the product of the reflections `I - tau[i] v v.H`.

    Each v is column i of `x` below the diagonal, under a 1: LAPACK's compact form of Q.

    Args:
        tau: The factor of each reflection, in shape `[..., k]`.

    >>> oars.linalg.householder_product(oars.to_tensor([[9.0], [1.0]]), oars.ones([1])).tolist()
    [[0.0], [-1.0]]
    """
    x, tau = operands(x, tau)
    fits = x.ndim == tau.ndim + 1 >= 2 and not differ(x.dims[:-2], tau.dims[:-1])
    if not fits or x.dims[-2] < x.dims[-1] or x.dims[-1] < tau.dims[-1]:
        shapes = f"{list(x.dims)} and {list(tau.dims)}"
        raise AssertionError(f"expected shapes [*, m, n] and [*, k] with m >= n >= k, got {shapes}")
    matrix, (rows, columns), count = as_matrix(x), x.dims[-2:], tau.dims[-1]
    v = prims.lu_factors(prims.corner(matrix, rows, count))[0]
    scaled = prims.as_columns(prims.cast(tau, v.dtype)) * prims.adjoint(v)
    # The whole product is I - V T V.H, and one triangular solve gives T V.H.
    leading = prims.corner(scaled, count, columns)
    folded = prims.solve_triangular(scaled @ v, leading, upper=True, unit=True)
    return rounded(prims.identity_like(matrix) - v @ folded, x.dtype)


@op(method=True, public=False)
def ormqr(
    x: Tensor,
    tau: Tensor,
    y: Tensor,
    left: bool = True,
    transpose: bool = False,
    name: str | None = None,
) -> Tensor:
    """`y` multiplied by the Q that `householder_product` makes of `x` and `tau`.

    Args:
        left: Whether Q stands on the left.
        transpose: Whether its transpose is used.

    >>> x, y = oars.to_tensor([[9.0], [1.0]]), oars.to_tensor([[2.0, 3.0]])
    >>> oars.linalg.ormqr(x, oars.ones([1]), y).tolist()
    [[0.0, 0.0], [-2.0, -3.0]]
    """
    x, y = operands(x, y)
    q, other = householder_product(as_matrix(x), tau), as_matrix(y, "y")
    q = prims.swap_last(q) if transpose else q
    return rounded(matmul(q, other) if left else matmul(other, q), x.dtype)


@op(public=False)
def svd(x: Tensor, full_matrices: bool = False, name: str | None = None) -> tuple[Tensor, ...]:
    """The singular value decomposition of each matrix in `x`.

    It gives U, the singular values S in descending order, and VH, with `U * S @ VH == x`. With
    `full_matrices`, U and VH are square.

    >>> oars.linalg.svd(oars.to_tensor([[0.0, 2.0], [3.0, 0.0]]))[1].tolist()
    [3.0, 2.0]
    """
    return _all_rounded(prims.svd(as_matrix(x), full=bool(full_matrices)), x.dtype)


@op(public=False)
def svdvals(x: Tensor, name: str | None = None) -> Tensor:
    """The singular values of each matrix in `x`, in descending order.

    >>> oars.linalg.svdvals(oars.to_tensor([[3.0, 4.0]])).tolist()
    [5.0]
    """
    return rounded(prims.svdvals(as_matrix(x)), x.dtype)


@op(method=True, public=False)
def eig(x: Tensor, name: str | None = None) -> tuple[Tensor, ...]:
    """The eigenvalues of each matrix in `x`, and unit eigenvectors as columns. Both are complex.

    >>> oars.linalg.eig(oars.to_tensor([[2.0, 1.0], [0.0, 3.0]]))[0].tolist()
    [(2+0j), (3+0j)]
    """
    return prims.eig(as_square(x))


@op(method=True, public=False)
def eigvals(x: Tensor, name: str | None = None) -> Tensor:
    """The eigenvalues of each matrix in `x`, as complex numbers. They have no gradient.

    >>> oars.linalg.eigvals(oars.to_tensor([[0.0, -1.0], [1.0, 0.0]])).imag().tolist()
    [1.0, -1.0]
    """
    x = as_square(without_gradient(x))
    return prims.eig(prims.swap_last(x))[0]  # the transpose gives Paddle's order


def _from_triangle(x: Tensor, UPLO: str) -> Tensor:
    check_choice(UPLO, ("L", "U"), "UPLO")
    return as_hermitian(x, upper=UPLO == "U")


@op(public=False)
def eigh(x: Tensor, UPLO: str = "L", name: str | None = None) -> tuple[Tensor, ...]:
    """The ascending eigenvalues of each Hermitian matrix in `x`, and eigenvectors as columns.

    Args:
        UPLO: The triangle that is read: "L" for the lower, or "U" for the upper.

    >>> oars.linalg.eigh(oars.to_tensor([[2.0, 1.0], [1.0, 2.0]]))[0].tolist()
    [1.0, 3.0]
    """
    return _all_rounded(prims.eigh(_from_triangle(x, UPLO), upper=UPLO == "U"), x.dtype)


@arguments_of(eigh)
@op(method=True)
def eigvalsh(x: Tensor, UPLO: str = "L", name: str | None = None) -> Tensor:
    """The ascending eigenvalues of each Hermitian matrix in `x`.

    >>> oars.eigvalsh(oars.to_tensor([[2.0, 1.0], [0.0, 2.0]]), "U").tolist()
    [1.0, 3.0]
    """
    return rounded(prims.eigvalsh(_from_triangle(x, UPLO)), x.dtype)
