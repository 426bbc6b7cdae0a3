"""Inverses and the solutions of linear systems. Batch axes broadcast."""

from __future__ import annotations

from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import largest
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_number, as_operand, as_scalar, drop_axes, without_gradient
from _oars.ops.linalg.arguments import (
    as_hermitian,
    as_matrix,
    as_square,
    as_system,
    check_choice,
    rounded,
)
from _oars.ops.linalg.decompositions import left_out, permutation_of
from _oars.ops.linalg.norms import p_norm, squared_size
from _oars.utils.docstrings import arguments_of


@op(method=True)
def inverse(x: Tensor, name: str | None = None) -> Tensor:
    """The inverse of each matrix in `x`. A singular one is an error.

    >>> oars.inverse(oars.to_tensor([[2.0, 2.0], [0.0, 4.0]])).tolist()
    [[0.5, -0.25], [0.0, 0.25]]
    """
    return rounded(prims.inverted(as_square(x)), x.dtype)


@op(method=True, public=False, spellings={"A": "x", "B": "y"})
def solve(x: Tensor, y: Tensor, left: bool = True, name: str | None = None) -> Tensor:
    """The z with `x @ z == y`, or with `z @ x == y` if not `left`.

    `y` holds vectors if it has one dimension, or the shape of `x` without its last axis.

    >>> x = oars.to_tensor([[2.0, 1.0], [0.0, 4.0]])
    >>> oars.linalg.solve(x, oars.to_tensor([4.0, 8.0])).tolist()
    [1.0, 2.0]
    """
    vectors = left and (y.ndim == 1 or not differ(y.dims, x.dims[:-1]))
    if not left and min(x.ndim, y.ndim) > 1:
        x, y = prims.swap_last(x), prims.swap_last(y)
    a, b, dtype = as_system(x, prims.as_columns(y) if vectors else y)
    z = rounded(prims.solve(a, b, strict=True), dtype)
    return drop_axes(z, (z.ndim - 1,), not vectors) if left else prims.copy(prims.swap_last(z))


@op(public=False)
def triangular_solve(
    x: Tensor,
    y: Tensor,
    upper: bool = True,
    transpose: bool = False,
    unitriangular: bool = False,
    name: str | None = None,
) -> Tensor:
    """The z with `x @ z == y`, for triangular `x` and matrices `y`.

    Args:
        upper: Whether the upper triangle is read, or the lower.
        transpose: Whether to solve with the transpose of that triangle.
        unitriangular: Whether to take its diagonal for ones.

    >>> x, y = oars.to_tensor([[2.0, 1.0], [9.0, 4.0]]), oars.to_tensor([[4.0], [8.0]])
    >>> oars.linalg.triangular_solve(x, y).tolist()
    [[1.0], [2.0]]
    """
    a, b, dtype = as_system(x, y)
    if transpose:
        a, upper = prims.swap_last(a), not upper
    return rounded(prims.solve_triangular(a, b, upper=bool(upper), unit=bool(unitriangular)), dtype)


@op(method=True, public=False)
def cholesky_solve(x: Tensor, y: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The z with `a @ z == x`, from the Cholesky factor of a.

    Args:
        x: The right side, as matrices.
        y: The factor.
        upper: Whether that is the upper triangle, as from `cholesky(a, upper=True)`.

    >>> oars.linalg.cholesky_solve(oars.to_tensor([[12.0]]), oars.to_tensor([[2.0]])).tolist()
    [[3.0]]
    """
    factor, b, dtype = as_system(y, x)
    lower = prims.adjoint(factor) if upper else factor
    halfway = prims.solve_triangular(lower, b, upper=False, unit=False)
    z = prims.solve_triangular(prims.adjoint(lower), halfway, upper=True, unit=False)
    return rounded(z, dtype)


@op(method=True, public=False)
def cholesky_inverse(x: Tensor, upper: bool = False, name: str | None = None) -> Tensor:
    """The inverse of a matrix, from its Cholesky factor `x`, which may be the `upper` one.

    >>> oars.linalg.cholesky_inverse(oars.to_tensor([[2.0]])).tolist()
    [[0.25]]
    """
    root = prims.inverted(as_square(x))
    return rounded(root @ prims.adjoint(root) if upper else prims.adjoint(root) @ root, x.dtype)


@op(public=False)
def lu_solve(
    b: Tensor, lu: Tensor, pivots: Tensor, trans: str = "N", name: str | None = None
) -> Tensor:
    """The z with `a @ z == b`, from the LU factorisation of a.

    Args:
        b: The right side, as matrices.
        lu, pivots: The results of `lu(a)`.
        trans: "N" solves with a, "T" with its transpose, and "C" with its conjugate transpose.

    >>> factors = oars.linalg.lu(oars.to_tensor([[1.0, 3.0], [2.0, 4.0]]))
    >>> oars.linalg.lu_solve(oars.to_tensor([[7.0], [10.0]]), *factors).tolist()
    [[1.0], [2.0]]
    """
    check_choice(trans, ("N", "T", "C"), "trans")
    packed, z, dtype = as_system(lu, b)
    permutation = permutation_of(packed, pivots)
    if trans == "N":
        z = prims.swap_last(permutation) @ z
    else:
        packed = prims.adjoint(packed) if trans == "C" else prims.swap_last(packed)
    z = prims.solve_triangular(packed, z, upper=False, unit=trans == "N")
    z = prims.solve_triangular(packed, z, upper=True, unit=trans != "N")
    return rounded(z if trans == "N" else permutation @ z, dtype)


@op(method=True, public=False)
def pinv(
    x: Tensor, rcond: float | Tensor = 1e-15, hermitian: bool = False, name: str | None = None
) -> Tensor:
    """The pseudo-inverse of each matrix in `x`.

    Args:
        rcond: Singular values up to this many times the largest count as 0.
        hermitian: Whether to take each matrix for Hermitian, and read only its lower triangle.

    >>> oars.linalg.pinv(oars.to_tensor([[2.0, 0.0]])).tolist()
    [[0.5], [0.0]]
    """
    matrix = as_hermitian(x) if hermitian else as_matrix(x)
    return rounded(prims.pseudo_inverse(matrix, as_scalar(rcond, dtypes.float64, "rcond")), x.dtype)


def _count_above(values: Tensor, absolute: Any, relative: Any) -> Tensor:
    """How many singular values exceed both `absolute` and `relative` times the largest."""
    values, last = prims.detach(values), values.ndim - 1
    absolute, relative = (
        prims.as_columns(as_operand(each, values.dtype)) for each in (absolute, relative)
    )
    above = values > prims.maximum(absolute, relative * p_norm(values, np.inf, (last,)))
    return above.sum(-1)


@arguments_of(pinv)
@op(public=False)
def matrix_rank(
    x: Tensor,
    tol: float | Tensor | None = None,
    hermitian: bool = False,
    atol: float | Tensor | None = None,
    rtol: float | Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """How many singular values of each matrix in `x` exceed a tolerance.

    Args:
        tol: That tolerance. It excludes `atol` and `rtol`.
        atol, rtol: A value must exceed `atol`, and `rtol` times the largest. By default, `rtol` is
            the machine's precision times the larger size, unless `atol` is positive.

    >>> oars.linalg.matrix_rank(oars.to_tensor([[1.0, 2.0], [2.0, 4.0]])).item()
    1
    """
    if tol is not None and (atol is not None or rtol is not None):
        raise ValueError("give either tol, or atol and rtol")
    values = prims.svdvals(as_hermitian(x) if hermitian else as_matrix(x))
    if tol is not None:
        return _count_above(values, tol, 0)
    absolute = as_operand(0 if atol is None else atol, values.dtype)
    if rtol is None:
        noise = float(np.finfo(values.dtype.numpy).eps) * largest(*x.dims[-2:])
        rtol = prims.select(absolute > 0, 0, prims.constant(noise, values.dtype))
    return _count_above(values, absolute, rtol)


@op(method=True, public=False)
def lstsq(
    x: Tensor,
    y: Tensor,
    rcond: float | None = None,
    driver: str | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """The shortest z that minimises `|x @ z - y|`, its squared residuals, rank and singular values.

    Every driver solves by the SVD, but those results that its LAPACK routine lacks are empty:
    residuals and singular values for "gelsy" (the default), rank and singular values for "gels",
    which also ignores `rcond`. There are residuals only if `x` has more rows than columns.

    Args:
        y: The right side, as matrices.
        rcond: Singular values up to this many times the largest count as 0. By default, it is the
            precision times the larger size.
        driver: "gelsy", "gels", "gelsd" or "gelss".

    >>> oars.linalg.lstsq(oars.ones([2, 1]), oars.to_tensor([[1.0], [3.0]]))[0].tolist()
    [[2.0]]
    """
    check_choice(driver, (None, "gels", "gelsy", "gelsd", "gelss"), "driver")
    a, b, dtype = as_system(without_gradient(x), without_gradient(y), square=False)
    rows, columns, real = *a.dims[-2:], a.dtype.real
    precision = 1e-15 if real is dtypes.float64 else 1e-7
    cutoff = precision * largest(rows, columns) if rcond is None else as_number(rcond, "rcond")
    cutoff = 0 if driver == "gels" else precision if cutoff < 0 else cutoff
    z = prims.pseudo_inverse(a, prims.constant(cutoff, dtypes.float64)) @ b
    values = prims.svdvals(a)
    rank = prims.cast(_count_above(values, 0, cutoff), dtypes.int32)
    lacks_residuals = driver in (None, "gelsy") or rows <= columns
    residuals = left_out(real) if lacks_residuals else squared_size(a @ z - b).sum(-2)
    return (
        rounded(z, dtype),
        rounded(residuals, dtype),
        left_out(dtypes.int64) if driver == "gels" else rank,
        rounded(values if driver in ("gelsd", "gelss") else left_out(real), dtype),
    )
