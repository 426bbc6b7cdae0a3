"""The matrix product."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import operands


@op(method=True)
def matmul(
    x: Tensor,
    y: Tensor,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """The matrix product of `x` and `y`.

    Leading axes are a batch, and broadcast. A vector counts as a row on the left, and as a column
    on the right.

    Args:
        transpose_x, transpose_y: Whether to swap that operand's last two axes first.

    >>> oars.matmul(oars.to_tensor([[1, 2], [3, 4]]), oars.to_tensor([1, 10])).tolist()
    [21, 43]
    """
    if not x.ndim or not y.ndim:
        raise ValueError(
            f"both operands need a dimension, got shapes {list(x.dims)} and {list(y.dims)}"
        )
    if x.dtype.is_inexact and not y.dtype.is_inexact:  # Paddle converts the right operand alone
        y = prims.cast(y, x.dtype)
    x, y = operands(x, y)
    x = prims.swap_last(x) if transpose_x and x.ndim > 1 else x
    y = prims.swap_last(y) if transpose_y and y.ndim > 1 else y
    inner = y.dims[-2 if y.ndim > 1 else 0]
    if x.dims[-1] != inner:
        shapes = f"shapes {list(x.dims)} and {list(y.dims)}"
        raise ValueError(f"{shapes} do not multiply ({x.dims[-1]} columns vs {inner} rows)")
    if x.ndim > 1 and y.ndim > 1:
        return prims.matmul(x, y)
    left = x if x.ndim > 1 else prims.reshape(x, dims=(1, inner))
    product = prims.matmul(left, y if y.ndim > 1 else prims.reshape(y, dims=(inner, 1)))
    dims = (*x.dims[:-1], *y.dims[:-2], *y.dims[1:][-1:])
    return prims.reshape.apply(product, {"dims": dims}, temporary=True)
