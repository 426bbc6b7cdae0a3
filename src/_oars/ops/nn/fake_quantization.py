"""Quantization that is simulated in floating point.

A value is rounded to a whole number of steps, its *level*. `scale` is the value of the highest
level. The products are taken in Paddle's order, since the last bit can decide a rounding.
"""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops import where
from _oars.ops.arguments import as_working, require
from _oars.ops.nn.spatial import along
from _oars.ops.vision.boxes import round_half_away
from _oars.utils.docstrings import arguments_of

TIES_TO_EVEN, TIES_AWAY = 0, 1


def highest_level(bits: int) -> int:
    return 2 ** (bits - 1) - 1


def shaped(scale: Tensor, x: Tensor, axis: int = -1) -> Tensor:
    """One scale for each index along `axis`, or the first for all if `axis` is negative."""
    return scale.flatten()[0] if axis < 0 else along(scale.flatten(), axis, x.ndim)


def peaks(x: Tensor, axis: int = -1) -> Tensor:
    """A vector of the largest magnitudes, as `shaped` takes it."""
    others, sizes = [each for each in range(x.ndim) if each != axis], abs(x.detach())
    return (sizes.max(others) if others else sizes).reshape([-1])


@op(public=False)
def quantize_linear(
    x: Tensor, scale: Tensor, highest: int = 127, axis: int = -1, round_type: int = TIES_TO_EVEN
) -> Tensor:
    """The levels of `x`, in its own dtype.

    Args:
        scale: The value of the level `highest`: one for each index along `axis`, or one for all
            if that is negative.
        round_type: 0 rounds ties to even, and has one more level below zero than above. 1 rounds
            them away from zero.

    >>> quantize_linear(oars.to_tensor([0.5, -3.0]), oars.ones([1]), 7).tolist()
    [4.0, -8.0]
    """
    if round_type not in (TIES_TO_EVEN, TIES_AWAY):
        raise ValueError(f"round_type must be 0 or 1, got {round_type}")
    values = as_working(require(x, dtypes.FLOATS))
    scale = prims.cast(shaped(scale, x, axis), values.dtype)
    gain = highest * (1 / where(scale <= 1e-30, scale + 1e-6, scale))
    if round_type == TIES_TO_EVEN:
        return prims.cast(prims.round_even(gain * values).clip(-highest - 1, highest), x.dtype)
    levels = round_half_away(where(scale == 0, 0, gain) * values)
    return prims.cast(levels.clip(-highest, highest), x.dtype)


@arguments_of(quantize_linear)
@op(public=False)
def dequantize_linear(x: Tensor, scale: Tensor, highest: float = 127, axis: int = -1) -> Tensor:
    """The values that the levels `x` stand for, in the dtype of `scale`.

    >>> dequantize_linear(oars.to_tensor([4, -8]), oars.ones([1]), 8).tolist()
    [0.5, -1.0]
    """
    steps = as_working(shaped(scale, x, axis))
    return prims.cast(prims.cast(x, steps.dtype) * steps / highest, scale.dtype)


@arguments_of(quantize_linear)
@op(public=False)
def fake_quantize(
    x: Tensor, scale: Tensor, highest: int = 127, axis: int = -1, round_type: int = TIES_AWAY
) -> Tensor:
    """`x` rounded to its levels. The gradient passes straight through, so a model can train on it.

    >>> fake_quantize(oars.to_tensor([0.3, -3.0]), oars.ones([1]), 4).tolist()
    [0.25, -1.0]
    """
    fixed = as_working(prims.detach(require(x, dtypes.FLOATS)))
    scale = prims.cast(prims.detach(scale), fixed.dtype)
    levels = quantize_linear(fixed, scale, highest, axis, round_type)
    y = prims.cast(dequantize_linear(levels, scale, highest, axis), x.dtype)
    return straight_through(y, x)


def straight_through(value: Tensor, x: Tensor) -> Tensor:
    """`value`, with the gradient going to `x`."""
    if x.stop_gradient:
        return value
    return prims.detach(value) + where(prims.detach(x).isfinite(), x - prims.detach(x), 0)
