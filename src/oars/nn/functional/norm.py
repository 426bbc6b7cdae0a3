"""Normalisation."""

from __future__ import annotations

import math
from collections.abc import Sequence

from oars.engine import prims
from oars.engine.core import dtypes
from oars.engine.core.shapes import Shape, differ
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import op
from oars.tensor.arguments import as_ints, as_working, require

__all__ = ["layer_norm"]


def standardised(x: Tensor, axes: Shape, epsilon: float) -> tuple[Tensor, Tensor, Tensor]:
    """`x` at mean 0 and variance 1 over `axes`, and the mean and variance that it had."""
    count = math.prod(x.dims[axis] for axis in axes)
    mean = prims.reduce_sum(x, axes=axes) / count
    centred = x - mean  # a second pass, since the mean of squares would cancel
    variance = prims.reduce_sum(prims.square(centred), axes=axes) / count
    return centred * prims.rsqrt(variance + epsilon), mean, variance


@op(public=False, fuse=True, spellings={"eps": "epsilon"})
def layer_norm(
    x: Tensor,
    normalized_shape: int | Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    epsilon: float = 1e-05,
    name: str | None = None,
) -> Tensor:
    """Standardise over the last axes, which have `normalized_shape`; then scale and shift.

    >>> oars.nn.functional.layer_norm(oars.to_tensor([[1.0, 5.0]]), 2, epsilon=0.0).tolist()
    [[-1.0, 1.0]]
    """
    dims = as_ints(normalized_shape, "normalized_shape")
    first = require(x, dtypes.FLOATS).ndim - len(dims)
    if first < 0 or not dims or differ(x.dims[first:], dims):
        raise ValueError(f"shape {list(x.dims)} must end with normalized_shape {list(dims)}")
    result = standardised(as_working(x), tuple(range(first, x.ndim)), epsilon)[0]
    for what, term, combine in (("weight", weight, prims.multiply), ("bias", bias, prims.add)):
        if term is not None:
            if term.array.size != math.prod(dims):
                raise ValueError(f"{what} has shape {list(term.dims)}, for {list(dims)} elements")
            result = combine(result, prims.cast(prims.reshape(term, dims=dims), result.dtype))
    return prims.cast(result, x.dtype)
