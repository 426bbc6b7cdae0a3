"""Resizing by interpolation, one axis at a time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import largest, surely
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_number, as_working, require, truncated
from _oars.ops.nn.bins import averages, covering
from _oars.ops.nn.mixing import mix
from _oars.ops.nn.spatial import (
    along,
    channels_first,
    in_format,
    per_axis,
    spatial_rank,
    taken,
    within,
)
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import Order

__all__ = ["interpolate", "upsample"]

Factors: TypeAlias = float | Tensor | Sequence[float | Tensor]
# Each mode's number of spatial axes, if it has but one.
_MODES = {"nearest": 0, "area": 0, "linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}


def _floor(value: Any) -> Any:
    return math.floor(value)


def as_factors(scale_factor: Factors, rank: int) -> list[float]:
    given: Any = (
        prims.flattened(scale_factor).unbind() if isinstance(scale_factor, Tensor) else scale_factor
    )
    given = given if isinstance(given, Sequence) else [given]
    factors = [as_number(each, "scale_factor") for each in given]
    if len(factors) not in (1, rank) or any(each <= 0 for each in factors):
        raise ValueError(f"scale_factor must be 1 or {rank} positive numbers, got {factors}")
    return factors * (rank // len(factors))


def _counting(count: int, dtype: dtypes.DType = dtypes.float64) -> Tensor:
    return prims.cast(prims.iota(size=count), dtype)


def _triangle(distance: Tensor) -> Tensor:
    return prims.select(distance < 1, 1 - distance, 0)


def _cubic(distance: Tensor, slope: float) -> Tensor:
    """Keys's kernel, which has `slope` at a distance of 1."""
    near = ((slope + 2) * distance - (slope + 3)) * distance * distance + 1
    far = (((distance - 5) * distance + 8) * distance - 4) * slope
    return prims.select(distance <= 1, near, prims.select(distance < 2, far, 0))


def _nearest(x: Tensor, axis: int, count: int, ratio: float) -> Tensor:
    # In float32, so that a position next to a boundary falls on the side where Paddle's does.
    index = prims.cast(_counting(count, dtypes.float32) * ratio, dtypes.int64)
    return taken(x, axis, within(index, x.dims[axis]))


def _repeated(x: Tensor, times: Sequence[int]) -> Tensor:
    """Each element as a block, which needs no indices either way."""
    sizes = x.dims[2:]
    spaced = prims.reshape(x, dims=x.dims[:2] + sum(((size, 1) for size in sizes), ()))
    blocks = prims.copy(prims.broadcast(spaced, dims=x.dims[:2] + sum(zip(sizes, times), ())))
    dims = x.dims[:2] + tuple(size * n for size, n in zip(sizes, times))
    return prims.reshape.apply(blocks, {"dims": dims}, temporary=True)


def _sampled(x: Tensor, axis: int, at: Tensor, cubic: bool) -> Tensor:
    """The values `at` fractional indices. Beyond its ends, the axis repeats them."""
    at = at if cubic else prims.select(at < 0, 0, at)
    at = along(at, 0, 2)
    sources = prims.floor(at) + (_counting(4) - 1 if cubic else _counting(2))
    distance = abs(at - sources)
    return _weighted(x, axis, sources, _cubic(distance, -0.75) if cubic else 1 - distance)


def _weighted(x: Tensor, axis: int, sources: Tensor, weights: Tensor) -> Tensor:
    """An infinite neighbour that has no weight must not make a NaN."""
    indices = within(prims.cast(sources, dtypes.int64), x.dims[axis])
    weights = prims.cast(weights, x.dtype.real)
    return mix(x, axis, prims.select(weights == 0, -1, indices), weights)


def _filtered(x: Tensor, axis: int, count: int, ratio: float, cubic: bool) -> Tensor:
    """With the kernel stretched over all that one result replaces, as Pillow resizes."""
    stretch = largest(ratio, 1)  # type: ignore[arg-type]
    reach = stretch * (2 if cubic else 1)
    centres = along((_counting(count) + 0.5) * ratio - 0.5, 0, 2)
    sources = prims.floor(centres - reach) + 1 + _counting(_floor(2 * reach) + 1)
    distance = abs(sources - centres) / stretch
    weight = _cubic(distance, -0.5) if cubic else _triangle(distance)
    weight = prims.select((sources >= 0) & (sources < x.dims[axis]), weight, 0)
    return _weighted(x, axis, sources, weight / prims.reduce_sum(weight, axes=(1,)))


def _like(result: Tensor, dtype: dtypes.DType) -> Tensor:
    if dtype.is_integer:  # truncated, as in Paddle, but 254.99999999 stands for 255
        low, high = (prims.constant(each, result.dtype) for each in prims.extremes(dtype))
        result = prims.clip(result + prims.sign(result) * 1e-9, low, high)
    return prims.cast(result, dtype)


def _check_mode(
    mode: str, rank: int, align_corners: bool, align_mode: int, antialias: bool
) -> None:
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {list(_MODES)}, got {mode!r}")
    if _MODES[mode] not in (0, rank):
        raise ValueError(f"mode {mode!r} takes {_MODES[mode] + 2} dimensions, got {rank + 2}")
    if align_mode not in (0, 1):
        raise ValueError(f"align_mode must be 0 or 1, got {align_mode}")
    if align_corners and mode == "nearest":
        raise ValueError("align_corners needs a linear or cubic mode, got 'nearest'")
    if antialias and _MODES[mode] != 2:
        raise ValueError(f"antialias needs mode 'bilinear' or 'bicubic', got {mode!r}")


def _target(
    sizes: Shape, size: IntsLike | None, scale_factor: Factors | None, recompute: bool | None
) -> tuple[Shape, list[float]]:
    """The result's sizes, and the distance between its elements, measured in the input's."""
    if (size is None) == (scale_factor is None):
        raise ValueError("give either size or scale_factor")
    if scale_factor is None:
        if recompute:
            raise ValueError("recompute_scale_factor needs a scale_factor, not a size")
        counts = per_axis(truncated(size), len(sizes), "size")
    else:
        factors = as_factors(scale_factor, len(sizes))
        counts = tuple(_floor(n * factor) for n, factor in zip(sizes, factors))
        if not recompute:
            return counts, [1 / factor for factor in factors]
    if any(n == 0 and count != 0 for n, count in zip(sizes, counts)):
        raise ValueError(f"an empty axis cannot be resized, got sizes {list(sizes)}")
    return counts, [n / largest(count, 1) for n, count in zip(sizes, counts)]


def resampled(
    x: Tensor,
    counts: Shape,
    ratios: Sequence[float],
    mode: str,
    align_corners: bool,
    align_mode: int,
    antialias: bool = False,
) -> Tensor:
    """`counts` samples, `ratios` apart, along the spatial axes of a tensor with channels first."""
    y, rank = x, len(counts)
    if mode != "nearest":
        y = (
            as_working(y)
            if y.dtype.is_inexact
            else prims.cast(require(y, dtypes.ALL), dtypes.float64)
        )
    cubic = mode == "bicubic"
    # The last axis is the dearest to resize, so its turn comes when the others are smallest.
    shrinks = all(surely(count < size) for count, size in zip(counts, x.dims[2:]))
    for axis in sorted(range(2, rank + 2), reverse=not shrinks):
        count, ratio = counts[axis - 2], ratios[axis - 2]
        if align_corners:
            ratio = (y.dims[axis] - 1) / largest(count - 1, 1)
        if mode == "nearest":
            y = _nearest(y, axis, count, ratio)
        elif antialias:
            y = _filtered(y, axis, count, ratio, cubic)
        else:
            if rank == 2:  # Paddle shrinks an image's axis to 1 by taking its start, not its centre
                ratio = ratio * (1 - largest(2 - count, 0))
            shift = 0 if align_corners or (align_mode and not cubic) else 0.5
            y = _sampled(y, axis, (_counting(count) + shift) * ratio - shift, cubic)
    return y if mode == "nearest" else _like(y, x.dtype)


@op(public=False, order=Order(5, bool | None, "recompute_scale_factor antialias"))
def interpolate(
    x: Tensor,
    size: IntsLike | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resizes the spatial axes of signals, images or volumes.

    Args:
        x: A tensor of 3, 4 or 5 dimensions.
        size: The result's size along all spatial axes, or a size for each.
        scale_factor: In place of `size`, a factor for all spatial axes or for each. The sizes are
            rounded down.
        mode: "nearest" or "area" for any rank, "linear" for signals, "bilinear" or "bicubic" for
            images, and "trilinear" for volumes.
        align_corners: Whether the first and last elements stay where they are. Otherwise elements
            stand at the centres of their cells.
        align_mode: 1 makes a linear mode keep the first element in place, even without
            `align_corners`.
        data_format: "NCW", "NCHW" or "NCDHW", as by default, or else "NWC", "NHWC" or "NDHWC".
        recompute_scale_factor: Whether to space the samples by the ratio of the rounded sizes, and
            not by `scale_factor`.
        antialias: Whether "bilinear" and "bicubic" widen their kernel when they shrink, as Pillow
            does.

    >>> oars.nn.functional.interpolate(oars.to_tensor([[[0.0, 4.0]]]), [4], mode="linear").tolist()
    [[[0.0, 1.0, 3.0, 4.0]]]
    """
    mode, rank = mode.lower(), spatial_rank(x)
    _check_mode(mode, rank, align_corners, align_mode, antialias)
    y = channels_first(x, rank, data_format)
    sizes = y.dims[2:]
    counts, ratios = _target(sizes, size, scale_factor, recompute_scale_factor)
    if all(n == count for n, count in zip(sizes, counts)):
        return prims.copy(x)
    if mode == "area":
        return averages(y, list(map(covering, sizes, counts)), data_format)
    if mode == "nearest" and all(ratio > 0 and 1 / ratio % 1 == 0 for ratio in ratios):
        return in_format(_repeated(y, [round(1 / ratio) for ratio in ratios]), data_format)
    y = resampled(y, counts, ratios, mode, align_corners, align_mode, antialias)
    return in_format(y, data_format)


@arguments_of(interpolate)
@op(public=False)
def upsample(
    x: Tensor,
    size: IntsLike | None = None,
    scale_factor: Factors | None = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    name: str | None = None,
) -> Tensor:
    """Resizes the spatial axes of signals, images or volumes: `interpolate`, with fewer options.

    >>> oars.nn.functional.upsample(oars.to_tensor([[[[1, 2]]]]), scale_factor=2).tolist()
    [[[[1, 1, 2, 2], [1, 1, 2, 2]]]]
    """
    return interpolate(x, size, scale_factor, mode, align_corners, align_mode, data_format)
