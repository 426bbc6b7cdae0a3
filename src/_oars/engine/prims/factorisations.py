"""Factorisations with a triangular factor: Cholesky, LU and QR."""

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.contraction import adjoint
from _oars.engine.prims.families import same
from _oars.engine.prims.linalg import solve_triangular
from _oars.engine.prims.matrices import (
    corner,
    cut,
    each_matrix,
    identity_like,
    matrix_sizes,
    nan_unless_finite,
    only_diagonal,
    per_matrix,
    thin_basis,
    triangle,
    zero_filled,
)


def _over_adjoint(x: Tensor, factor: Tensor) -> Tensor:
    """x inv(adjoint(factor)), for an upper triangular factor."""
    return adjoint(solve_triangular(factor, adjoint(x), upper=True, unit=False))


def _halved_triangle(x: Tensor, upper: bool) -> Tensor:
    return triangle(x, upper) - only_diagonal(x) * 0.5


def _cholesky_array(x: np.ndarray) -> np.ndarray:
    try:
        return np.tril(nan_unless_finite(np.linalg.cholesky)(x))
    except np.linalg.LinAlgError:
        raise ValueError("the matrix is not positive definite") from None


def _cholesky_gradient(g: Tensor, out: Tensor) -> Tensor:
    factor = adjoint(out)
    middle = _halved_triangle(factor @ g, upper=False)
    return _over_adjoint(solve_triangular(factor, middle, upper=True, unit=False), factor)


cholesky: Primitive = Primitive(  # the lower factor of what `mirror_triangle` gave
    "cholesky", "x", rule=same, reference=_cholesky_array, gradients=[_cholesky_gradient]
)


def _lu_specs(x: Spec) -> list[Spec]:
    pivots = per_matrix(x, matrix_sizes(x)[2], dtype=dtypes.int32)
    return [same(x), pivots, per_matrix(x, dtype=dtypes.int32)]


def _lu_arrays(x: np.ndarray) -> tuple[np.ndarray, ...]:
    from scipy.linalg import get_lapack_funcs

    packed, pivots, failure = get_lapack_funcs("getrf", (x,))(x)
    return packed, pivots + 1, failure


def lu_factors(packed: Tensor) -> tuple[Tensor, Tensor]:
    rows, columns, count = matrix_sizes(packed)
    lower, upper = corner(packed, rows, count), corner(packed, count, columns)
    return triangle(lower, upper=False, strict=True) + identity_like(lower), triangle(upper, True)


def _lu_gradient(g: tuple, out: tuple) -> Tensor:
    """The rule for the leading square, after undoing the solve that gave what lies beyond it."""
    rows, columns, count = matrix_sizes(out[0])
    lower, upper = lu_factors(out[0])
    (lower, below), (upper, beside) = cut(lower, -2, count), cut(upper, -1, count)
    g_lower, g_below = cut(corner(g[0], rows, count), -2, count)
    g_upper, g_beside = cut(corner(g[0], count, columns), -1, count)
    g_below = _over_adjoint(g_below, upper)
    g_beside = solve_triangular(adjoint(lower), g_beside, upper=True, unit=True)
    g_lower, g_upper = g_lower - g_beside @ adjoint(beside), g_upper - adjoint(below) @ g_below
    middle = triangle(adjoint(lower) @ g_lower, upper=False, strict=True)
    middle += triangle(g_upper @ adjoint(upper), upper=True)
    square = _over_adjoint(solve_triangular(adjoint(lower), middle, upper=True, unit=True), upper)
    rest, axis = (g_below, -2) if rows > columns else (g_beside, -1)
    permuted = prims.concatenate(square, rest, axis=square.ndim + axis)
    return pivot_matrix(out[1], size=rows, dtype=square.dtype) @ permuted


lu: Primitive = Primitive(  # both factors in one matrix, the pivots from 1, the first zero pivot
    "lu",
    "x",
    rule=_lu_specs,
    reference=each_matrix(_lu_arrays, _lu_specs),
    gradients=[_lu_gradient],
)


def _pivot_array(pivots: np.ndarray, size: int, dtype: dtypes.DType) -> np.ndarray:
    if ((pivots < 1) | (pivots > size)).any():
        raise ValueError(f"pivots must be from 1 to {size}, got {pivots.min()} to {pivots.max()}")
    order = np.tile(np.arange(size), (*pivots.shape[:-1], 1))
    for row in range(pivots.shape[-1]):
        other = pivots[..., row, None] - 1
        taken = np.take_along_axis(order, other, -1)
        np.put_along_axis(order, other, order[..., row, None].copy(), -1)
        order[..., row, None] = taken
    return (np.arange(size)[:, None] == order[..., None, :]).astype(dtype.numpy)


pivot_matrix: Primitive = Primitive(  # the P of A = P L U, from LAPACK's row swaps
    "pivot_matrix",
    "pivots",
    rule=lambda pivots, size, dtype: Spec((*pivots.dims[:-1], size, size), dtype),
    reference=_pivot_array,
)


def _qr_specs(x: Spec, complete: bool) -> list[Spec]:
    rows, columns, count = matrix_sizes(x)
    inner = rows if complete else count
    return [per_matrix(x, rows, inner), per_matrix(x, inner, columns)]


def _qr_gradient(g: tuple, out: tuple) -> Tensor:
    """The rule for a tall matrix. The further columns of a wide one are just q @ beside."""
    (q, r), (g_q, g_r) = out, zero_filled(g, out)
    _, columns, count = matrix_sizes(r)
    q, g_q = thin_basis(q, g_q, count)
    r, beside = cut(corner(r, count, columns), -1, count)
    g_r, g_beside = cut(corner(g_r, count, columns), -1, count)
    g_q += q @ (beside @ adjoint(g_beside))
    half = _halved_triangle(g_r @ adjoint(r) - adjoint(q) @ g_q, upper=True)
    leading = _over_adjoint(g_q + q @ (half + adjoint(half)), r)
    return prims.concatenate(leading, q @ g_beside, axis=q.ndim - 1)


qr: Primitive = Primitive(
    "qr",
    "x",
    rule=_qr_specs,
    reference=nan_unless_finite(
        lambda x, complete: np.linalg.qr(x, "complete" if complete else "reduced")
    ),
    gradients=[_qr_gradient],
)
