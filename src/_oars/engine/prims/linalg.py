"""Solvers, determinants and the matrix exponential, from LAPACK.

NumPy's binding is used where it has the routine, since it walks a batch in C; SciPy's elsewhere.
"""

import numpy as np

from _oars.engine import prims
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.shapes import broadcast_shapes
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.contraction import adjoint
from _oars.engine.prims.families import same, widened
from _oars.engine.prims.matrices import (
    as_cells,
    cut,
    identity_like,
    nan_unless_finite,
    per_matrix,
    triangle,
    zero_filled,
)


def _solution(a: Spec, b: Spec, **_: bool) -> Spec:
    return Spec((*broadcast_shapes(a.dims[:-2], b.dims[:-2]), *b.dims[-2:]), b.dtype)


def _solve_array(a: np.ndarray, b: np.ndarray, strict: bool) -> np.ndarray:
    if strict and np.isnan(a).any():
        raise ValueError("the matrix holds NaN, so it is not invertible")
    b = b[(None,) * (a.ndim - b.ndim)]  # with one axis fewer, NumPy 1 takes it for vectors
    try:
        return np.linalg.solve(a, b)
    except np.linalg.LinAlgError:
        singular = np.linalg.slogdet(a).sign == 0
    if strict:
        which = f" at {np.argwhere(singular)[0].tolist()}" if singular.ndim else ""
        raise ValueError(f"the matrix{which} is singular, so it is not invertible")
    singular = singular[..., None, None]
    stand_in = np.where(singular, np.eye(a.shape[-1], dtype=a.dtype), a)
    return np.where(singular, np.nan, np.linalg.solve(stand_in, b))


solve: Primitive = Primitive(  # a singular matrix is an error if `strict`, and else gives NaN
    "solve",
    "a b",
    rule=_solution,
    reference=_solve_array,
    gradients=[
        lambda g, a, out: -solve(adjoint(a), g, strict=False) @ adjoint(out),
        lambda g, a: solve(adjoint(a), g, strict=False),
    ],
)
solve.borrows = "a"  # Paddle's gradient of an inverse reads only that


def inverted(x: Tensor, strict: bool = True) -> Tensor:
    return solve(x, identity_like(x), strict=strict)


def _substitute_array(a: np.ndarray, b: np.ndarray, upper: bool, unit: bool) -> np.ndarray:
    from scipy.linalg import get_blas_funcs

    batch = broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = (np.broadcast_to(each, batch + each.shape[-2:]) for each in (a, b))
    result, trsm = np.empty(b.shape, b.dtype), get_blas_funcs("trsm", (a,))
    for index in np.ndindex(batch) if result.size else ():
        result[index] = trsm(1, a[index], b[index], lower=not upper, diag=unit)
    return result


def _substitute_back(g: Tensor, a: Tensor, upper: bool, unit: bool) -> Tensor:
    return solve_triangular(adjoint(a), g, upper=not upper, unit=unit)


solve_triangular: Primitive = Primitive(  # reads one triangle, less its diagonal if that is `unit`
    "solve_triangular",
    "a b",
    rule=_solution,
    reference=_substitute_array,
    gradients=[
        lambda g, a, out, upper, unit: triangle(
            -_substitute_back(g, a, upper, unit) @ adjoint(out), upper, strict=unit
        ),
        _substitute_back,
    ],
)


def _determinant_array(x: np.ndarray) -> np.ndarray:
    from scipy.linalg import det

    if not x.size:
        return np.ones(x.shape[:-2], x.dtype)
    # SciPy multiplies the pivots: exact for small integers, but it can leave the range on the way.
    result = np.array(det(x, check_finite=False)).reshape(x.shape[:-2])
    lost = (result == 0) | ~np.isfinite(result)
    result[lost] = np.linalg.det(x[lost])
    return result


determinant: Primitive = Primitive(
    "determinant",
    "x",
    rule=per_matrix,
    reference=widened(_determinant_array),
    gradients=[lambda g, x: as_cells(g) * prims.conj(cofactors(x))],
)


def _cofactors_array(x: np.ndarray) -> np.ndarray:
    """det(x) inv(x).T; or near a singular matrix, where that is 0 times inf, from the SVD."""
    inverse = _solve_array(x, np.eye(x.shape[-1], dtype=x.dtype), strict=False)
    whole = _determinant_array(x)
    result = whole[..., None, None] * inverse.swapaxes(-1, -2)
    condition = abs(x).max((-2, -1), initial=0) * abs(inverse).max((-2, -1), initial=0)
    hard = ~((condition < 1e6) & np.isfinite(whole) & (whole != 0))
    u, s, vh = np.linalg.svd(x[hard])
    others = np.where(np.eye(x.shape[-1], dtype=bool), 1, s[..., None, :]).prod(-1)
    result[hard] = np.linalg.det(u @ vh)[..., None, None] * (u * others[..., None, :] @ vh).conj()
    return result


def _cofactors_gradient(g: Tensor, x: Tensor) -> Tensor:
    """A cofactor is linear in every row but its own, so replace each row in turn.

    That costs a factorisation for each row, but needs no inverse.
    """
    size = x.dims[-1]
    stacked, cube = (*x.dims[:-2], 1, size, size), (size, size, size)
    replaced = prims.positions(cube, 0) == prims.positions(cube, 1)
    g, conjugate = prims.reshape(g, dims=stacked), prims.reshape(prims.conj(x), dims=stacked)
    terms = prims.select(replaced, 0, cofactors(prims.where(replaced, g, conjugate)))
    return prims.reshape(prims.reduce_sum(terms, axes=(x.ndim - 2,)), dims=x.dims)


cofactors: Primitive = Primitive(
    "cofactors",
    "x",
    rule=same,
    reference=widened(nan_unless_finite(_cofactors_array)),
    gradients=[_cofactors_gradient],
)


def _log_determinant_gradient(g: tuple, x: Tensor, out: tuple) -> Tensor:
    g_sign, weight = zero_filled(g, out)
    if x.dtype.is_complex:
        weight = prims.make_complex(weight, prims.imag_part(g_sign * prims.conj(out[0])))
    return as_cells(weight) * adjoint(inverted(x, strict=False))


log_determinant: Primitive = Primitive(  # the sign, and the logarithm of the absolute value
    "log_determinant",
    "x",
    rule=lambda x: [per_matrix(x), per_matrix(x, dtype=x.dtype.real)],
    reference=np.linalg.slogdet,
    gradients=[_log_determinant_gradient],
)


def _exponential_array(x: np.ndarray) -> np.ndarray:
    from scipy.linalg import expm

    return expm(x) if x.size else x.copy()


def _exponential_gradient(g: Tensor, x: Tensor) -> Tensor:
    """The derivative along E is the top right of exp([[A, E], [0, A]])."""
    size, rows, columns = x.dims[-1], x.ndim - 2, x.ndim - 1
    # A large g would force more squarings, each of which loses accuracy.
    scale = 1 + prims.reduce_sum(abs(prims.detach(g)), axes=(rows, columns))
    top = prims.concatenate(adjoint(x), g / scale, axis=columns)
    block = prims.concatenate(top, prims.pad(adjoint(x), columns, size, 0), axis=rows)
    return cut(cut(matrix_exponential(block), rows, size)[0], columns, size)[1] * scale


matrix_exponential: Primitive = Primitive(
    "matrix_exponential",
    "x",
    rule=same,
    reference=widened(nan_unless_finite(_exponential_array)),
    gradients=[_exponential_gradient],
)
