"""Activations. They are plain formulas, which the compiler fuses."""

from __future__ import annotations

import math

from oars.engine import prims
from oars.engine.core import dtypes
from oars.engine.core.dtypes import DType, DTypeLike, as_dtype
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import op
from oars.tensor.arguments import as_axes, as_working, require

__all__ = ["gelu", "log_softmax", "silu", "softmax"]


def _below_peak(
    x: Tensor, axis: int, dtype: DTypeLike | None
) -> tuple[Tensor, tuple[int, ...], DType]:
    """`x` less its maximum, so that exp cannot overflow; the axes; and the result's dtype."""
    x = require(prims.cast(x, as_dtype(dtype, x.dtype)), dtypes.FLOATS)
    axes, working = as_axes(axis, x.ndim), as_working(x)
    if 0 in x.dims:
        return working, axes, x.dtype
    return working - prims.reduce_max(prims.detach(working), axes=axes, share=False), axes, x.dtype


@op(public=False, fuse=True)
def softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """exp(x), scaled to sum to 1 along `axis`. Minus infinity gives exactly 0.

    >>> oars.nn.functional.softmax(oars.to_tensor([5.0, 5.0, -oars.inf])).tolist()
    [0.5, 0.5, 0.0]
    """
    shifted, axes, result = _below_peak(x, axis, dtype)
    weights = prims.exp(shifted)
    return prims.cast(weights * (1 / prims.reduce_sum(weights, axes=axes)), result)


@op(public=False, fuse=True)
def log_softmax(
    x: Tensor, axis: int = -1, dtype: DTypeLike | None = None, name: str | None = None
) -> Tensor:
    """The logarithm of `softmax`, which stays exact where that underflows.

    >>> oars.nn.functional.log_softmax(oars.to_tensor([0.0, -500.0])).tolist()
    [0.0, -500.0]
    """
    shifted, axes, result = _below_peak(x, axis, dtype)
    return prims.cast(shifted - prims.log(prims.reduce_sum(prims.exp(shifted), axes=axes)), result)


@op(public=False, fuse=True)
def gelu(x: Tensor, approximate: bool | str = False, name: str | None = None) -> Tensor:
    """`x` times the normal distribution function at `x`, or its tanh approximation.

    >>> oars.nn.functional.gelu(oars.to_tensor([0.0, 10.0])).tolist()
    [0.0, 10.0]
    """
    if approximate not in (False, True, "none", "tanh"):
        raise ValueError(f"approximate must be a bool, 'none' or 'tanh', got {approximate!r}")
    working = as_working(require(x, dtypes.FLOATS))
    # Neither form adds 1 to something near -1, so the left tail keeps its digits.
    if approximate in (True, "tanh"):
        share = prims.sigmoid(working * (working * working * 0.044715 + 1) * math.sqrt(8 / math.pi))
    else:
        share = prims.erfc(working * -math.sqrt(0.5)) * 0.5
    return prims.cast(working * share, x.dtype)


@op(public=False, fuse=True)
def silu(x: Tensor, inplace: bool = False, name: str | None = None) -> Tensor:
    """`x * sigmoid(x)`.

    >>> oars.nn.functional.silu(oars.to_tensor([0.0, 20.0])).tolist()
    [0.0, 20.0]
    """
    working = as_working(require(x, dtypes.INEXACT))
    return prims.cast(working * prims.sigmoid(working), x.dtype)
