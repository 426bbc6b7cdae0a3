"""Products of vectors and matrices, beyond `matmul`. None of them conjugates."""

from __future__ import annotations

import itertools
import math

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known
from _oars.engine.core.promotion import promote
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_number, as_scalar, as_working, drop_axes, operands
from _oars.ops.linalg.einsum import tensordot
from _oars.ops.linalg.matmul import matmul
from _oars.ops.shaping.broadcast import broadcast


def _shapes(x: Tensor, y: Tensor) -> str:
    return f"shapes {list(x.dims)} and {list(y.dims)}"


def _require_ranks(x: Tensor, y: Tensor, x_rank: int, y_rank: int) -> None:
    if (x.ndim, y.ndim) != (x_rank, y_rank):
        raise ValueError(f"expected {x_rank} and {y_rank} dimensions, got {_shapes(x, y)}")
    if x_rank == 3 and x.dims[0] != y.dims[0]:
        raise ValueError(f"the batch sizes must be equal, got {_shapes(x, y)}")


def _unrounded(x: Tensor) -> Tensor:
    """`as_working`, but integers stay exact."""
    return as_working(x) if x.dtype.is_half else x


@op(method=True)
def mm(input: Tensor, mat2: Tensor, name: str | None = None) -> Tensor:
    """The `matmul` of `input` and `mat2`, so it broadcasts too.

    >>> oars.mm(oars.to_tensor([[1, 2]]), oars.to_tensor([[3], [4]])).tolist()
    [[11]]
    """
    return matmul(input, mat2)


@op(method=True, spellings={"mat2": "y"})
def bmm(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The products of `x` and `y`, two equally long stacks of matrices.

    >>> oars.bmm(oars.ones([5, 2, 3]), oars.ones([5, 3, 4])).shape
    paddle.Size([5, 2, 4])
    """
    _require_ranks(x, y, 3, 3)
    return matmul(x, y)


@op(method=True)
def mv(x: Tensor, vec: Tensor, name: str | None = None) -> Tensor:
    """The matrix `x` times the vector `vec`.

    >>> oars.mv(oars.to_tensor([[1, 2], [3, 4]]), oars.to_tensor([1, 10])).tolist()
    [21, 43]
    """
    _require_ranks(x, vec, 2, 1)
    return matmul(x, vec)


@op(method=True, spellings={"tensor": "y"})
def dot(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The sum of the products of the vectors `x` and `y`; for matrices, of each pair of rows.

    >>> oars.dot(oars.to_tensor([1, 2]), oars.to_tensor([3, 4])).item()
    11
    """
    if x.ndim not in (1, 2) or differ(x.dims, y.dims):
        raise RuntimeError(f"expected vectors or matrices of one shape, got {_shapes(x, y)}")
    x, y = operands(x, y)
    wide, last = x.dtype.wide, (x.ndim - 1,)  # float32 products are exact in float64
    total = prims.reduce_sum(prims.multiply(prims.cast(x, wide), prims.cast(y, wide)), axes=last)
    return drop_axes(prims.cast(total, x.dtype), last)


@op(method=True)
def inner(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Sum the products of `x` and `y` over their last axes. A single number just multiplies.

    >>> oars.inner(oars.to_tensor([[1, 2], [3, 4]]), oars.to_tensor([1, 10])).tolist()
    [21, 43]
    """
    if x.ndim and y.ndim and not differ(x.dims[-1:], y.dims[-1:]):
        return tensordot(x, y, [[-1], [-1]])
    if math.prod(x.dims) != 1 and math.prod(y.dims) != 1:
        raise ValueError(f"the last sizes must be equal, got {_shapes(x, y)}")
    return prims.multiply(*operands(x, y))


@op(method=True, also="ger", spellings={"vec2": "y"})
def outer(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The matrix of each element of `x` times each element of `y`.

    >>> oars.outer(oars.to_tensor([1, 2]), oars.to_tensor([1, 10])).tolist()
    [[1, 10], [2, 20]]
    """
    x, y = operands(x, y)
    return prims.multiply(prims.reshape(x, dims=(math.prod(x.dims), 1)), prims.flattened(y))


@op(method=True)
def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The Kronecker product: a block for each element of `x`, holding that element times `y`.

    >>> oars.kron(oars.to_tensor([1, 2]), oars.to_tensor([1, 10])).tolist()
    [1, 10, 2, 20]
    """
    x, y = operands(x, y)
    pairs = list(itertools.zip_longest(x.dims[::-1], y.dims[::-1], fillvalue=1))[::-1]
    coarse = prims.reshape(x, dims=tuple(size for m, _ in pairs for size in (m, 1)))
    fine = prims.reshape(y, dims=tuple(size for _, n in pairs for size in (1, n)))
    dims = tuple(m * n for m, n in pairs)
    return prims.reshape.apply(prims.multiply(coarse, fine), {"dims": dims}, temporary=True)


def _scaled(x: Tensor, factor: float, what: str) -> Tensor:
    """As in BLAS, a factor of 0 leaves the term out, NaN and all."""
    number = as_number(factor, what)
    if isinstance(factor, Tensor) or not is_known(number):
        return prims.multiply(x, as_scalar(factor, x.dtype))
    if not x.dtype.is_inexact and number % 1:
        raise ValueError(f"{what} must be a whole number for {x.dtype.label}, got {number}")
    if number == 0:
        return prims.select(prims.constant(False, dtypes.bool), x, 0)
    return x if number == 1 else prims.multiply(x, as_scalar(number, x.dtype))


def _added_product(input: Tensor, x: Tensor, y: Tensor, beta: float, alpha: float) -> Tensor:
    x, y = operands(x, y, dtypes.NUMBERS)
    dtype = promote(input.dtype, input.ndim, x.dtype, x.ndim)
    input, x, y = (_unrounded(prims.cast(each, dtype)) for each in (input, x, y))
    product = _scaled(matmul(x, y), alpha, "alpha")
    total = prims.add(broadcast(_scaled(input, beta, "beta"), product.dims), product)
    return prims.cast(total, dtype)


@op(method=True, inplace="reshaping", spellings={"mat1": "x", "mat2": "y"})
def addmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """`beta` times `input`, plus `alpha` times the product of the matrices `x` and `y`.

    `input` broadcasts to the product's shape.

    >>> oars.addmm(oars.ones([2]), oars.ones([1, 3]), oars.ones([3, 2]), alpha=2).tolist()
    [[7.0, 7.0]]
    """
    _require_ranks(x, y, 2, 2)
    return _added_product(input, x, y, beta, alpha)


@op(method=True, inplace="reshaping", spellings={"batch1": "x", "batch2": "y"})
def baddbmm(
    input: Tensor,
    x: Tensor,
    y: Tensor,
    beta: float = 1.0,
    alpha: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """`beta` times `input`, plus `alpha` times the `bmm` of `x` and `y`.

    >>> oars.baddbmm(oars.ones([1, 1, 2]), oars.ones([1, 1, 3]), oars.ones([1, 3, 2])).tolist()
    [[[4.0, 4.0]]]
    """
    _require_ranks(x, y, 3, 3)
    return _added_product(input, x, y, beta, alpha)
