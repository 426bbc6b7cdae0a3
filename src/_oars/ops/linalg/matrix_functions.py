"""Determinants, powers and exponentials of square matrices."""

from __future__ import annotations

from numpy.typing import ArrayLike

from _oars.engine import prims
from _oars.engine.core.dim import is_known, placeholder
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, as_inexact, as_int
from _oars.ops.creation.conversion import as_tensor
from _oars.ops.linalg.arguments import as_square, rounded
from _oars.ops.shaping.stack import stack


@op(public=False)
def det(x: Tensor, name: str | None = None) -> Tensor:
    """The determinant of each matrix in `x`. Its derivatives are right for singular ones too.

    >>> oars.linalg.det(oars.to_tensor([[1.0, 2.0], [3.0, 4.0]])).item()
    -2.0
    """
    return rounded(prims.determinant(as_square(x)), x.dtype)


@op(method=True, public=False)
def slogdet(x: Tensor, name: str | None = None) -> Tensor:
    """The determinants of `x`, as their signs stacked on the logarithms of their sizes.

    >>> oars.linalg.slogdet(oars.to_tensor([[0.0, 1.0], [1.0, 0.0]])).tolist()
    [-1.0, 0.0]
    """
    return rounded(stack(prims.log_determinant(as_square(x))), x.dtype)


@op(method=True, public=False)
def matrix_power(x: Tensor, n: IntLike, name: str | None = None) -> Tensor:
    """`x` multiplied by itself `n` times; for negative `n`, its inverse.

    >>> oars.linalg.matrix_power(oars.to_tensor([[1, 1], [1, 0]]), 10).tolist()
    [[89, 55], [55, 34]]
    """
    matrix, n = as_square(x), as_int(n, "n")
    if n < 0:
        matrix, n = prims.inverted(matrix), -n
    elif x.dtype.is_integer:
        matrix = x
    if n == 0 or not is_known(n):
        # `graft` keeps the identity on the tape, where `matrix * 0` gives it gradient 0.
        identity = prims.broadcast(prims.identity_like(matrix), dims=x.dims)
        result = rounded(prims.graft(identity, matrix * 0), x.dtype)
        return result if is_known(n) else placeholder(result)
    result = prims.copy(matrix)
    for bit in f"{n:b}"[1:]:
        result = result @ result @ matrix if bit == "1" else result @ result
    return rounded(result, x.dtype)


@op(public=False)
def matrix_exp(x: Tensor | ArrayLike, name: str | None = None) -> Tensor:
    """The exponential of each matrix in `x`: the sum over k of `matrix_power(x, k) / k!`.

    A zero-dim tensor counts as a matrix of one element.

    >>> oars.linalg.matrix_exp(oars.to_tensor([[0.0, 3.0], [0.0, 0.0]])).tolist()
    [[1.0, 3.0], [0.0, 1.0]]
    """
    x = as_tensor(x)
    if not x.ndim:
        return prims.exp(as_inexact(x))
    return rounded(prims.matrix_exponential(as_square(x)), x.dtype)
