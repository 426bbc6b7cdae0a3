"""The diagonals and triangles of matrices. A positive offset lies above the main diagonal."""

from __future__ import annotations

import functools
import operator
from typing import Any

from _oars.engine import prims
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.dim import largest, smallest
from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape, differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import Operand, as_axis, as_int, as_scalar, drop_axes, without_gradient
from _oars.ops.creation.conversion import as_tensor
from _oars.utils.docstrings import arguments_of


def _last_two(rank: int, axis1: int, axis2: int) -> Shape:
    """The permutation that moves two axes to the end."""
    if rank < 2:
        raise IndexError(f"a diagonal needs 2 or more dimensions, got {rank}")
    pair = as_axis(axis1, rank, guess=0), as_axis(axis2, rank, guess=1)
    if pair[0] == pair[1]:
        raise ValueError(f"a diagonal needs two different axes, got {axis1} and {axis2}")
    return (*(axis for axis in range(rank) if axis not in pair), *pair)


@op(method=True, spellings={"dim1": "axis1", "dim2": "axis2"})
def diagonal(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """A view of a diagonal of `x`, which becomes the last axis.

    Args:
        offset: Which diagonal: 0 is the main one, and positive ones lie above it.
        axis1, axis2: The axes that serve as rows and columns.

    >>> oars.diagonal(oars.arange(6).reshape([2, 3]), 1).tolist()
    [1, 5]
    """
    x, offset = prims.transpose(x, perm=_last_two(x.ndim, axis1, axis2)), as_int(offset, "offset")
    *batch, rows, columns = x.dims
    top, left = smallest(largest(-offset, 0), rows), smallest(largest(offset, 0), columns)
    size = smallest(rows - top, columns - left)
    starts = (*[0] * len(batch), top, left)
    square = prims.window(x, starts=starts, dims=(*batch, size, size), steps=(1,) * x.ndim)
    return prims.diagonal(square)


@arguments_of(diagonal)
@op(method=True)
def trace(
    x: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """The sum of a diagonal of `x`, in its dtype.

    >>> oars.trace(oars.to_tensor([[1, 2], [3, 4]])).item()
    5
    """
    line = diagonal(x, offset, axis1, axis2)
    return drop_axes(prims.reduce_sum(line, axes=(line.ndim - 1,)), (line.ndim - 1,))


@arguments_of(diagonal)
@op(method=True, spellings={"src": "y", "dim1": "axis1", "dim2": "axis2"})
def diagonal_scatter(
    x: Tensor, y: Tensor, offset: int = 0, axis1: int = 0, axis2: int = 1, name: str | None = None
) -> Tensor:
    """A copy of `x` whose `diagonal` is `y`.

    >>> oars.diagonal_scatter(oars.zeros([2, 2], "int64"), oars.to_tensor([1, 2])).tolist()
    [[1, 0], [0, 2]]
    """
    return _with_diagonal(x, without_gradient(y), offset, axis1, axis2)


def _with_diagonal(x: Tensor, y: Tensor, offset: int, axis1: int, axis2: int) -> Tensor:
    result = prims.copy(x)
    line = diagonal(result, offset, axis1, axis2)
    if differ(y.dims, line.dims):
        raise AssertionError(f"y must have the diagonal's shape {list(line.dims)}, got {y.shape}")
    overwrite(line, prims.cast(y, x.dtype))
    return result


@op(method=True, inplace=True, public=False)
def fill_diagonal_tensor(
    x: Tensor, y: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1, name: str | None = None
) -> Tensor:
    """`x` with `y` as the diagonal of its axes `dim1` and `dim2`, `offset` above the main one.

    >>> oars.zeros([2, 2], "int64").fill_diagonal_tensor(oars.to_tensor([7]), 1).tolist()
    [[0, 7], [0, 0]]
    """
    return diagonal_scatter(x, y, offset, dim1, dim2)


@op(inplace=True, public=False)
def fill_diagonal(
    x: Tensor, value: Operand, offset: int = 0, wrap: bool = False, name: str | None = None
) -> Tensor:
    """`value` where all indices agree, moved by `offset` along the last axis.

    With `wrap`, the diagonal of a tall matrix starts again, after a row's gap.

    >>> oars.zeros([4, 2], "int64").fill_diagonal_(1, wrap=True).tolist()
    [[1, 0], [0, 1], [0, 0], [1, 0]]
    """
    if x.ndim < 2 or (x.ndim > 2 and differ(x.dims[1:], x.dims[:-1])):
        raise ValueError(f"x must be a matrix, or have 3 or more equal sizes, got {x.shape}")
    row, *others, column = (prims.positions(x.dims, axis) for axis in range(x.ndim))
    if wrap:
        row = row % (x.dims[-1] + 1)
    agree = [column - row == as_int(offset, "offset"), *(other == row for other in others)]
    return prims.where(functools.reduce(operator.and_, agree), as_scalar(value, x.dtype), x)


def _embedded(x: Tensor, offset: int, axis1: int, axis2: int, padding: Any) -> Tensor:
    side = x.dims[-1] + abs(as_int(offset, "offset"))
    dims, order = (*x.dims[:-1], side, side), _last_two(x.ndim + 1, axis1, axis2)
    blank = Spec(tuple(dims[axis] for axis in prims.inverse_permutation(order)), x.dtype)
    background = prims.broadcast(as_scalar(padding, x.dtype), dims=blank.dims)
    return _with_diagonal(background, x, offset, axis1, axis2)


@arguments_of(diagonal)
@op(method=True)
def diag_embed(input: Any, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """Square matrices, over the new axes `dim1` and `dim2`, with the rows of `input` as diagonals.

    As in Paddle, `input` gets no gradient; through `diag` it would.

    >>> oars.diag_embed(oars.to_tensor([[1, 2]])).tolist()
    [[[1, 0], [0, 2]]]
    """
    lines = without_gradient(as_tensor(input))
    if not lines.ndim:
        raise IndexError("input must have 1 or more dimensions, got 0")
    return _embedded(lines, offset, dim1, dim2, 0)


@arguments_of(diagonal)
@op(method=True, spellings={"diagonal": "offset"})
def diag(x: Tensor, offset: int = 0, padding_value: float = 0, name: str | None = None) -> Tensor:
    """A matrix with the vector `x` as a diagonal, or a copy of a diagonal of the matrix `x`.

    Args:
        padding_value: What fills the rest of a new matrix.

    >>> oars.diag(oars.to_tensor([1, 2]), padding_value=9).tolist()
    [[1, 9], [9, 2]]
    """
    if x.ndim > 2:
        raise ValueError(f"x must be a vector or a matrix, got shape {list(x.dims)}")
    if x.ndim == 2:
        return prims.copy(diagonal(x, offset))
    return _embedded(prims.flattened(x), offset, 0, 1, padding_value)


@arguments_of(diagonal)
@op(method=True)
def diagflat(x: Tensor, offset: int = 0, name: str | None = None) -> Tensor:
    """A matrix with all the elements of `x` as a diagonal.

    >>> oars.diagflat(oars.to_tensor([[1], [2]])).tolist()
    [[1, 0], [0, 2]]
    """
    return diag(prims.flattened(x), offset)


def _offsets(dims: Shape) -> Tensor:
    """For each element of a matrix, the diagonal that it lies on."""
    if len(dims) < 2:
        raise ValueError(f"a triangle needs 2 or more dimensions, got shape {list(dims)}")
    return prims.positions(dims[-2:], 1) - prims.positions(dims[-2:], 0)


@op(method=True, inplace=True)
def tril(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Each matrix in `x`, with zeros above a `diagonal`: 0 is the main one, and 1 the next above.

    >>> oars.tril(oars.to_tensor([[1, 2], [3, 4]])).tolist()
    [[1, 0], [3, 4]]
    """
    return prims.select(_offsets(x.dims) <= as_int(diagonal, "diagonal"), x, 0)


@op(method=True, inplace=True)
def triu(x: Tensor, diagonal: int = 0, name: str | None = None) -> Tensor:
    """Each matrix in `x`, with zeros below a `diagonal`: 0 is the main one, and 1 the next above.

    >>> oars.triu(oars.to_tensor([[1, 2], [3, 4]])).tolist()
    [[1, 2], [0, 4]]
    """
    return prims.select(_offsets(x.dims) >= as_int(diagonal, "diagonal"), x, 0)


def _triangle_indices(
    row: int, col: int | None, offset: int, dtype: DTypeLike, lower: bool
) -> Tensor:
    rows, columns = dims = as_int(row, "row"), as_int(row if col is None else col, "col")
    if rows < 0 or columns < 0:
        raise TypeError(f"row and col must not be negative, got {rows} and {columns}")
    offsets, offset = _offsets(dims), as_int(offset, "offset")
    found = prims.nonzero(offsets <= offset if lower else offsets >= offset)
    return prims.cast(found, as_dtype(dtype))


@arguments_of(diagonal)
@op()
def tril_indices(row: int, col: int | None, offset: int = 0, dtype: DTypeLike = "int64") -> Tensor:
    """The rows, and below them the columns, of the elements that `tril` keeps.

    Args:
        row, col: The matrix's sizes. With None for `col`, it is square.
        dtype: The result's.

    >>> oars.tril_indices(2, 2).tolist()
    [[0, 1, 1], [0, 0, 1]]
    """
    return _triangle_indices(row, col, offset, dtype, lower=True)


@arguments_of(tril_indices)
@op()
def triu_indices(
    row: int, col: int | None = None, offset: int = 0, dtype: DTypeLike = "int64"
) -> Tensor:
    """The rows, and below them the columns, of the elements that `triu` keeps.

    >>> oars.triu_indices(2).tolist()
    [[0, 0, 1], [0, 1, 1]]
    """
    return _triangle_indices(row, col, offset, dtype, lower=False)
