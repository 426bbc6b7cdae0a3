"""What the linear-algebra primitives share. The last two axes are a matrix; the rest, a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.dim import smallest
from _oars.engine.core.dtypes import BY_NUMPY, DType
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.families import same


def matrix_sizes(x: Spec | Tensor) -> tuple[int, int, int]:
    """The rows, the columns, and the smaller of the two."""
    rows, columns = x.dims[-2:]
    return rows, columns, smallest(rows, columns)


def per_matrix(x: Spec | Tensor, *dims: int, dtype: DType | None = None) -> Spec:
    """The Spec of a result that has `dims` for each matrix of `x`."""
    return Spec((*x.dims[:-2], *dims), dtype or x.dtype)


def nan_unless_finite(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keep NaN and inf from LAPACK, which may spin or abort on them: such a matrix gives NaN."""

    def reference(x: np.ndarray, *others: np.ndarray, **params: Any) -> Any:
        bad = ~np.isfinite(x).all((-2, -1))
        if bad.any():
            x = np.where(bad[..., None, None], np.eye(*x.shape[-2:], dtype=x.dtype), x)
        results = function(x, *others, **params)
        for result in results if isinstance(results, tuple) else [results]:
            result[bad] = np.nan
        return results

    return reference


def each_matrix(function: Callable[..., Any], rule: Callable[..., list[Spec]]) -> Any:
    """The reference for a routine that takes one matrix, and whose results `rule` describes.

    An empty matrix never reaches it. Its results are identity matrices, or else zeros.
    """

    def reference(x: np.ndarray, **params: Any) -> tuple[np.ndarray, ...]:
        specs = rule(Spec(x.shape, BY_NUMPY[x.dtype]), **params)
        results = tuple(np.zeros(spec.dims, spec.dtype.numpy) for spec in specs)
        for result in results:
            if not x.size and result.ndim == x.ndim:
                result[...] = np.eye(*result.shape[-2:])
        for index in np.ndindex(x.shape[:-2]) if x.size else ():
            for result, part in zip(results, function(x[index], **params)):
                result[index] = part
        return results

    return reference


def above_diagonal(x: Spec | Tensor) -> Tensor:
    """How far each position of a matrix is above the diagonal."""
    return prims.positions(x.dims[-2:], 1) - prims.positions(x.dims[-2:], 0)


def identity_like(x: Spec | Tensor) -> Tensor:
    return prims.cast(above_diagonal(x) == 0, x.dtype)


def triangle(x: Tensor, upper: bool, strict: bool = False) -> Tensor:
    offset = above_diagonal(x)
    return prims.select((offset if upper else -offset) >= int(strict), x, 0)


def only_diagonal(x: Tensor) -> Tensor:
    return prims.select(above_diagonal(x) == 0, x, 0)


def as_rows(x: Tensor) -> Tensor:
    """Vectors as matrices of one row."""
    return prims.reshape(x, dims=(*x.dims[:-1], 1, x.dims[-1]))


def as_columns(x: Tensor) -> Tensor:
    return prims.reshape(x, dims=(*x.dims, 1))


def as_cells(x: Tensor) -> Tensor:
    """Numbers as matrices of one element."""
    return prims.reshape(x, dims=(*x.dims, 1, 1))


def corner(x: Tensor, rows: int, columns: int) -> Tensor:
    """The top left of each matrix."""
    return prims.narrow(prims.narrow(x, x.ndim - 2, 0, rows), x.ndim - 1, 0, columns)


def cut(x: Tensor, axis: int, at: int) -> tuple[Tensor, Tensor]:
    axis %= x.ndim
    return prims.narrow(x, axis, 0, at), prims.narrow(x, axis, at, x.dims[axis] - at)


def zero_filled(g: tuple[Tensor | None, ...], out: tuple[Tensor, ...]) -> list[Tensor]:
    """The results' gradients, with zeros where none came."""
    return [prims.filled(result, 0) if each is None else each for each, result in zip(g, out)]


def thin_basis(basis: Tensor, g: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The first `count` columns of an orthonormal basis, and their gradient.

    The other columns are any basis of what is left, and turn only as far as these make them.
    """
    if count == basis.dims[-1]:
        return basis, g
    (first, rest), (g_first, g_rest) = cut(basis, -1, count), cut(g, -1, count)
    return first, g_first - rest @ (prims.adjoint(g_rest) @ first)


def _mirrored_array(x: np.ndarray, upper: bool) -> np.ndarray:
    strict = np.triu(x, 1) if upper else np.tril(x, -1)
    return np.where(
        np.eye(x.shape[-1], dtype=bool), x.real, strict + strict.conj().swapaxes(-1, -2)
    )


# The Hermitian matrix of which one triangle is given. As in Paddle, both triangles share the
# gradient, so that a step along it keeps a Hermitian matrix so.
mirror_triangle: Primitive = Primitive(
    "mirror_triangle",
    "x",
    rule=same,
    reference=_mirrored_array,
    gradients=[lambda g: (g + prims.adjoint(g)) * 0.5],
)


def _guarded_array(x: np.ndarray, valid: np.ndarray, rule: str) -> np.ndarray:
    if not valid.all():
        raise ValueError(f"{rule}, got {x}")
    return x.copy()


guard_values = Primitive(  # a check on values, which a Program must leave until it runs
    "guard_values", "x valid", rule=same, reference=_guarded_array, gradients=[lambda g: g, None]
)
