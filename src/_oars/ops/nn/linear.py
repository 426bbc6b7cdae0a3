"""The affine map, and the bilinear one."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_working
from _oars.ops.linalg.einsum import einsum
from _oars.ops.linalg.matmul import matmul
from _oars.ops.shaping.diagonals import diag_embed

__all__ = ["bilinear", "diag_embed", "linear"]


@op(public=False)
def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x @ weight + bias`.

    Args:
        x: `[..., in_features]`.
        weight: `[in_features, out_features]`.
        bias: Broadcasts to the result, which is `[..., out_features]`.

    >>> oars.nn.functional.linear(oars.ones([2]), oars.ones([2, 1]), oars.ones([1])).tolist()
    [3.0]
    """
    product = matmul(x, weight)
    return product if bias is None else product + bias


@op(public=False)
def bilinear(
    x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None = None, name: str | None = None
) -> Tensor:
    """`x1[n] @ weight[k] @ x2[n] + bias[k]`, for each row n and each output k.

    Args:
        x1, x2: `[N, in1_features]` and `[N, in2_features]`.
        weight: `[out_features, in1_features, in2_features]`.
        bias: `[1, out_features]`.

    >>> x1, x2 = oars.ones([1, 2]), oars.ones([1, 3])
    >>> oars.nn.functional.bilinear(x1, x2, oars.ones([1, 2, 3])).item()
    6.0
    """
    fits = (x1.ndim, x2.ndim, weight.ndim) == (2, 2, 3)
    if not fits or differ((*x1.dims, x2.dims[1]), (x2.dims[0], *weight.dims[1:])):
        shapes = f"{list(x1.dims)}, {list(x2.dims)} and {list(weight.dims)}"
        raise ValueError(f"x1, x2 and weight must be [n, i], [n, j] and [k, i, j], got {shapes}")
    product = einsum("ni,kij,nj->nk", *map(as_working, (x1, weight, x2)))
    return prims.cast(product if bias is None else product + as_working(bias), x1.dtype)
