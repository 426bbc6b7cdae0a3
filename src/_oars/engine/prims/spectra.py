"""Eigenvalues and singular values, with their vectors.

A complex vector is fixed only up to a phase. The gradients are for losses that do not depend on it.
Vectors come from SciPy, in the precision of the input: NumPy would widen it, and signs that
hang on rounding would then differ from Paddle's.
"""

import numpy as np

from _oars.engine import prims
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.contraction import adjoint
from _oars.engine.prims.families import widened
from _oars.engine.prims.matrices import (
    above_diagonal,
    as_columns,
    as_rows,
    each_matrix,
    identity_like,
    matrix_sizes,
    nan_unless_finite,
    only_diagonal,
    per_matrix,
    thin_basis,
    zero_filled,
)


def _real_values(x: Spec) -> Spec:
    return per_matrix(x, matrix_sizes(x)[2], dtype=x.dtype.real)


def _quotient(x: Tensor, y: Tensor) -> Tensor:
    """x / y, with 0 / 0 = 0: vectors that the loss does not use may be ill-defined."""
    return x / prims.select((x == 0) & (y == 0), 1, y)


def _over_gaps(x: Tensor, values: Tensor) -> Tensor:
    """x[i, j] / (values[j] - values[i]), and 0 on the diagonal."""
    gaps = as_rows(values) - as_columns(values)
    return _quotient(prims.select(above_diagonal(x) == 0, 0, x), gaps)


def _eigh_specs(x: Spec, upper: bool) -> list[Spec]:
    return [_real_values(x), Spec(x.dims, x.dtype)]


def _eigh_arrays(x: np.ndarray, upper: bool) -> tuple[np.ndarray, ...]:
    import scipy.linalg

    return scipy.linalg.eigh(x, lower=not upper, driver="evd", check_finite=False)


def _eigh_gradient(g: tuple, out: tuple) -> Tensor:
    (values, vectors), (g_values, g_vectors) = out, zero_filled(g, out)
    middle = _over_gaps(adjoint(vectors) @ g_vectors, values)
    middle += identity_like(vectors) * as_rows(g_values)
    return vectors @ middle @ adjoint(vectors)


eigh: Primitive = Primitive(  # of what `mirror_triangle` gave; `upper` decides only the signs
    "eigh",
    "x",
    rule=_eigh_specs,
    reference=nan_unless_finite(each_matrix(_eigh_arrays, _eigh_specs)),
    gradients=[_eigh_gradient],
)


def _eigvalsh_gradient(g: Tensor, x: Tensor) -> Tensor:
    _, vectors = eigh(x, upper=False)
    return vectors * as_rows(g) @ adjoint(vectors)


eigvalsh: Primitive = Primitive(
    "eigvalsh",
    "x",
    rule=_real_values,
    reference=nan_unless_finite(np.linalg.eigvalsh),
    gradients=[_eigvalsh_gradient],
)


def _eig_specs(x: Spec) -> list[Spec]:
    return [Spec(x.dims[:-1], x.dtype.complex), Spec(x.dims, x.dtype.complex)]


def _eig_arrays(x: np.ndarray) -> tuple[np.ndarray, ...]:
    import scipy.linalg

    # SciPy 1.17's geev rescales a huge or tiny matrix, but does not scale its eigenvalues back.
    peak = max(abs(x).max(), np.finfo(x.dtype).tiny)
    scale = 1 if 1e-9 < peak < 1e9 else peak
    values, vectors = scipy.linalg.eig(x / scale, check_finite=False)
    return values * scale, vectors


def _eig_gradient(g: tuple, out: tuple, like: Spec) -> Tensor:
    (values, vectors), (g_values, g_vectors) = out, zero_filled(g, out)
    dual = adjoint(vectors)
    turn = dual @ g_vectors
    turn -= dual @ vectors @ prims.cast(only_diagonal(prims.real_part(turn)), turn.dtype)  # |v| = 1
    middle = _over_gaps(turn, prims.conj(values)) + identity_like(turn) * as_rows(g_values)
    return prims.cast(prims.solve(dual, middle @ dual, strict=False), like.dtype)


eig: Primitive = Primitive(
    "eig",
    "x",
    rule=_eig_specs,
    reference=nan_unless_finite(each_matrix(_eig_arrays, _eig_specs)),
    gradients=[_eig_gradient],
)


def _svd_specs(x: Spec, full: bool) -> list[Spec]:
    rows, columns, count = matrix_sizes(x)
    left = per_matrix(x, rows, rows if full else count)
    return [left, _real_values(x), per_matrix(x, columns if full else count, columns)]


def _svd_arrays(x: np.ndarray, full: bool) -> tuple[np.ndarray, ...]:
    import scipy.linalg

    return scipy.linalg.svd(x, full, check_finite=False)


def _svd_gradient(g: tuple, out: tuple) -> Tensor:
    (u, s, vh), (g_u, g_s, g_vh) = out, zero_filled(g, out)
    count, row, column = s.dims[-1], as_rows(s), as_columns(s)
    (u, g_u), (v, g_v) = thin_basis(u, g_u, count), thin_basis(adjoint(vh), adjoint(g_vh), count)
    turn_u, turn_v = adjoint(u) @ g_u, adjoint(v) @ g_v
    # Dividing by the sum and the gap apart keeps their product, s[j]^2 - s[i]^2, in range.
    left, right = (_quotient(_over_gaps(turn, s), row + column) for turn in (turn_u, turn_v))
    middle = (left + adjoint(left)) * row + column * (right + adjoint(right))
    middle += identity_like(middle) * as_rows(g_s)
    if middle.dtype.is_complex:  # u and v can turn their phases against each other
        middle += _quotient(only_diagonal(turn_u - adjoint(turn_u)), 2 * row)
    result = u @ middle @ adjoint(v)
    if u.dims[-2] > count:
        result += _quotient(g_u - u @ turn_u, row) @ adjoint(v)
    if v.dims[-2] > count:
        result += u @ adjoint(_quotient(g_v - v @ turn_v, row))
    return result


svd: Primitive = Primitive(
    "svd",
    "x",
    rule=_svd_specs,
    reference=nan_unless_finite(each_matrix(_svd_arrays, _svd_specs)),
    gradients=[_svd_gradient],
)


def _svdvals_gradient(g: Tensor, x: Tensor) -> Tensor:
    u, _, vh = svd(x, full=False)
    return u * as_rows(g) @ vh


svdvals: Primitive = Primitive(
    "svdvals",
    "x",
    rule=_real_values,
    reference=nan_unless_finite(lambda x: np.linalg.svd(x, compute_uv=False)),
    gradients=[_svdvals_gradient],
)


def _pseudo_inverse_gradient(g: Tensor, x: Tensor, out: Tensor) -> Tensor:
    """For a constant rank. Unlike the way through the SVD, it allows repeated singular values."""
    dual = adjoint(out)
    left, right = adjoint(g) @ out @ dual, dual @ (out @ adjoint(g))
    return left - x @ (out @ left) + right - right @ out @ x - dual @ g @ dual


pseudo_inverse: Primitive = Primitive(  # drops singular values up to `cutoff` times the largest
    "pseudo_inverse",
    "x cutoff",
    rule=lambda x, cutoff: per_matrix(x, x.dims[-1], x.dims[-2]),
    reference=widened(nan_unless_finite(lambda x, cutoff: np.linalg.pinv(x, cutoff.real))),
    gradients=[_pseudo_inverse_gradient, None],
)
