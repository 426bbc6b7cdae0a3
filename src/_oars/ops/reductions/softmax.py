"""Scores as probabilities along an axis."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType, DTypeLike, as_dtype
from _oars.engine.core.shapes import folds_nothing
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_axes, as_working, require
from _oars.utils.docstrings import arguments_of


def _below_peak(
    x: Tensor, axis: int, dtype: DTypeLike | None
) -> tuple[Tensor, tuple[int, ...], DType]:
    """`x` less its maximum, so that exp cannot overflow; the axes; and the result's dtype."""
    x = require(prims.cast(x, as_dtype(dtype, x.dtype)), dtypes.FLOATS)
    axes, working = as_axes(axis, x.ndim), as_working(x)
    if folds_nothing(x.dims, axes):
        return working, axes, x.dtype
    return working - prims.reduce_max(prims.detach(working), axes=axes, share=False), axes, x.dtype


@op(public=False)
def softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The exponentials of `x`, scaled to sum to 1 along `axis`. Minus infinity gives exactly 0.

    Args:
        dtype: What to cast the elements to first.

    >>> oars.nn.functional.softmax(oars.to_tensor([5.0, 5.0, -oars.inf])).tolist()
    [0.5, 0.5, 0.0]
    """
    shifted, axes, result = _below_peak(x, axis, dtype)
    weights = prims.exp(shifted)
    return prims.cast(weights * (1 / prims.reduce_sum(weights, axes=axes)), result)


@arguments_of(softmax)
@op(public=False)
def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of the `softmax` of `x` along `axis`, which stays exact where that underflows.

    >>> oars.nn.functional.log_softmax(oars.to_tensor([0.0, -500.0])).tolist()
    [0.0, -500.0]
    """
    shifted, axes, result = _below_peak(x, axis, dtype)
    return prims.cast(shifted - prims.log(prims.reduce_sum(prims.exp(shifted), axes=axes)), result)
