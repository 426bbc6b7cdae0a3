"""Norms of vectors and matrices. Powers are taken in double precision, and never overflow."""

from __future__ import annotations

import math

from _oars.engine import prims
from _oars.engine.core.dim import is_known, placeholder
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.shapes import Shape, folds_nothing
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import (
    IntsLike,
    as_axes,
    as_axis,
    as_inexact,
    as_ints,
    as_number,
    drop_axes,
)
from _oars.ops.linalg.arguments import as_matrix, as_square, check_choice, rounded
from _oars.utils.docstrings import arguments_of

MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _extreme(sizes: Tensor, p: float, axes: Shape, share: bool = True) -> Tensor:
    """The largest for positive `p`, else the smallest; 0 if there are none."""
    if folds_nothing(sizes.dims, axes):
        return prims.reduce_sum(sizes, axes=axes)
    return (prims.reduce_max if p > 0 else prims.reduce_min)(sizes, axes=axes, share=share)


def power_off_zero(x: Tensor, p: float) -> Tensor:
    """`x ** p`, with gradient 0 at 0, where the slope is infinite."""
    base = prims.select(x == 0, 1, x)
    return prims.select(x == 0, 0 if p > 0 else math.inf, prims.sqrt(base) if p == 0.5 else base**p)


def squared_size(x: Tensor) -> Tensor:
    """|x|^2. By way of `abs`, its second derivative at 0 would be lost."""
    if x.dtype.is_complex:
        return prims.square(prims.real_part(x)) + prims.square(prims.imag_part(x))
    return prims.square(x)


def _root_of_powers(x: Tensor, p: float, axes: Shape) -> Tensor:
    powers = squared_size(x) if p == 2 else abs(x) ** p if p > 1 else power_off_zero(abs(x), p)
    return power_off_zero(prims.reduce_sum(powers, axes=axes), 1 / p)


def _safe_scale(x: Tensor, p: float, axes: Shape) -> Tensor:
    """The dominant size if its power would near the end of the range; else 1, which is exact."""
    peak = _extreme(abs(prims.detach(x)), p, axes)
    limit = 10 ** (100 / max(abs(p), 1))
    risky = ((peak > limit) | (peak < 1 / limit)) & (peak != 0) & prims.is_finite(peak)
    # A complex number divided by a subnormal one would be NaN.
    return prims.select(risky, prims.select(peak < 2**-1022, 2**-1022, peak), 1)


def p_norm(x: Tensor, p: float, axes: Shape) -> Tensor:
    """The vector norm of floats or complex numbers over `axes`, which stay at size 1."""
    wide = prims.cast(x, x.dtype.wide)
    p = p if is_known(p) else placeholder(1)
    if p == 1 or folds_nothing(x.dims, axes):
        result = prims.reduce_sum(abs(wide), axes=axes)
    elif p == 0:
        # `sign` keeps the count on the tape, with gradient 0.
        result = prims.reduce_sum(prims.sign(prims.select(x != x, 1, abs(wide))), axes=axes)
    elif math.isinf(p):
        result = _extreme(abs(x), p, axes, share=False)
    elif p == 2 and wide is not x:
        result = _root_of_powers(wide, p, axes)
    else:
        scale = _safe_scale(wide, p, axes)
        result = _root_of_powers(wide / scale, p, axes) * scale
    return prims.cast(result, x.dtype.real)


def as_order(p: float | Tensor) -> float:
    if isinstance(p, str | complex):
        raise ValueError(f"p must be a real number for a vector norm, got {p!r}")
    return as_number(p, "p")


@op(public=False, spellings={"ord": "p"})
def vector_norm(
    x: Tensor,
    p: float = 2.0,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    name: str | None = None,
    *,
    dtype: DTypeLike | None = None,
) -> Tensor:
    """The `p`-norm of `x`: `sum(abs(x) ** p) ** (1 / p)`.

    For `p` = 0 it is the count of non-zeros, and for inf and -inf the largest and smallest size.

    Args:
        axis: An axis or a list of them; None for all.
        keepdim: Whether the reduced axes stay, at size 1.
        dtype: What to cast `x` to first.

    >>> oars.linalg.vector_norm(oars.to_tensor([[3.0, -4.0], [0.0, 2.0]]), axis=1).tolist()
    [5.0, 2.0]
    """
    x, axes = as_inexact(prims.cast(x, as_dtype(dtype, x.dtype))), as_axes(axis, x.ndim)
    return drop_axes(p_norm(x, as_order(p), axes), axes, keepdim)


@arguments_of(vector_norm)
@op(public=False)
def matrix_norm(
    x: Tensor,
    p: float | str = "fro",
    axis: IntsLike = (-2, -1),
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """A norm of the matrices in `x`, whose rows and columns run along the pair `axis`.

    Args:
        p: "fro", "nuc" (the sum of the singular values), or 1, inf or 2 for the largest column sum,
            row sum or singular value. Their negatives give the smallest.

    >>> oars.linalg.matrix_norm(oars.to_tensor([[1.0, -2.0], [3.0, 4.0]]), 1).item()
    6.0
    """
    check_choice(p, MATRIX_ORDERS, "p of a matrix norm")
    given, matrix = as_ints(axis, "axis"), as_matrix(x)
    if len(given) != 2:
        raise ValueError(f"a matrix norm needs two axes, got {list(given)}")
    axes = as_axes(given, x.ndim)
    if p == "fro":
        return vector_norm(x, 2, axes, keepdim)
    rows, columns = (as_axis(each, x.ndim, guess=n) for n, each in enumerate(given))
    if p in ("nuc", 2, -2):
        perm = (*(each for each in range(x.ndim) if each not in axes), rows, columns)
        values = prims.as_rows(prims.svdvals(prims.transpose(matrix, perm=perm)))
        sizes = prims.transpose(values, perm=prims.inverse_permutation(perm))
    else:
        sizes = prims.reduce_sum(abs(matrix), axes=(rows if p in (1, -1) else columns,))
    result = prims.reduce_sum(sizes, axes=axes) if isinstance(p, str) else _extreme(sizes, p, axes)
    return drop_axes(rounded(result, x.dtype), axes, keepdim)


@arguments_of(vector_norm)
@op(method=True, spellings={"A": "x", "ord": "p"})
def norm(
    x: Tensor,
    p: float | str | None = None,
    axis: IntsLike | None = None,
    keepdim: bool = False,
    out: Tensor | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """The `matrix_norm` of `x` if `axis` names two axes, else its `vector_norm`.

    Args:
        p: The order of that norm; None means 2.

    >>> oars.norm(oars.to_tensor([[1.0, 2.0], [2.0, 4.0]])).item()
    5.0
    """
    x, p = prims.cast(x, as_dtype(dtype, x.dtype)), 2 if p is None else p
    axes = () if axis is None else as_ints(axis, "axis")
    if len(axes) == 2 or (isinstance(p, str) and p != "fro"):
        return matrix_norm(x, p, axes or tuple(range(x.ndim)), keepdim)
    return vector_norm(x, 2 if isinstance(p, str) else p, axes, keepdim)


@op(method=True, public=False)
def cond(x: Tensor, p: float | str | None = None, name: str | None = None) -> Tensor:
    """The condition number: the `matrix_norm` of `x` times that of its inverse.

    `p` is the order of that norm; None means 2.

    >>> oars.linalg.cond(oars.to_tensor([[8.0, 0.0], [0.0, 2.0]])).item()
    4.0
    """
    p = 2 if p is None else p
    if p not in (2, -2):
        matrix = as_square(x)
        return rounded(matrix_norm(matrix, p) * matrix_norm(prims.inverted(matrix), p), x.dtype)
    values, last, order = prims.svdvals(as_matrix(x)), (x.ndim - 2,), float(p)
    ratio = _extreme(values, order, last)
    if 0 not in values.dims:
        ratio /= _extreme(values, -order, last)
    return drop_axes(rounded(ratio, x.dtype), last)
