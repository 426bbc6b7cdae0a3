"""How near vectors are to each other."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.shapes import broadcast_shapes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axes, as_working, drop_axes, operands
from _oars.ops.linalg.distances import pdist
from _oars.ops.linalg.norms import as_order, p_norm
from _oars.ops.nn.activation import as_setting
from _oars.ops.shaping.broadcast import broadcast

__all__ = ["cosine_similarity", "pairwise_distance", "pdist"]


@op(public=False)
def cosine_similarity(x1: Tensor, x2: Tensor, axis: int = 1, eps: float = 1e-08) -> Tensor:
    """The cosine of the angle between vectors: their dot product, over the product of their
    lengths.

    Args:
        x1, x2: The vectors, which broadcast together.
        axis: The axis along which they lie, and which the result lacks.
        eps: The least that the product of the lengths counts as.

    >>> x = oars.to_tensor([[3.0, 4.0]])
    >>> oars.nn.functional.cosine_similarity(x, -2 * x).tolist()
    [-1.0]
    """
    pair, dims = operands(x1, x2, dtypes.FLOATS), broadcast_shapes(x1.dims, x2.dims)
    x, y = (broadcast(as_working(each), dims) for each in pair)
    axes = as_axes(axis, len(dims))
    x_length, y_length = (prims.cast(p_norm(each, 2, axes), dtypes.float64) for each in (x, y))
    lengths, eps = x_length * y_length, as_setting(eps, x_length)
    dot = prims.reduce_sum(prims.cast(x, lengths.dtype) * prims.cast(y, lengths.dtype), axes=axes)
    return drop_axes(
        prims.cast(dot / prims.select(lengths < eps, eps, lengths), pair[0].dtype), axes
    )


@op(public=False, spellings={"x1": "x", "x2": "y", "eps": "epsilon"})
def pairwise_distance(
    x: Tensor,
    y: Tensor,
    p: float = 2.0,
    epsilon: float = 1e-06,
    keepdim: bool = False,
    name: str | None = None,
) -> Tensor:
    """The norm of the difference between each vector of `x` and its like in `y`, on the last axis.

    Args:
        p: The order of the norm.
        epsilon: Added to each element of the difference.
        keepdim: Whether the last axis stays, at size 1.

    >>> x = oars.to_tensor([[3.0, 4.0]])
    >>> oars.nn.functional.pairwise_distance(x, 2 * x, epsilon=0.0).tolist()
    [5.0]
    """
    x, y = operands(x, y, dtypes.FLOATS)
    difference = as_working(x) - as_working(y) + epsilon
    axes = as_axes(-1, difference.ndim)
    return drop_axes(prims.cast(p_norm(difference, as_order(p), axes), x.dtype), axes, keepdim)
