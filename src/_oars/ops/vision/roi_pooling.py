"""Pooling regions of interest (RoIs) of feature maps to a fixed size. Only `x` gets a gradient."""

from __future__ import annotations

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_int, as_number, as_working, require
from _oars.ops.nn.spatial import per_axis
from _oars.ops.vision.boxes import round_half_away
from _oars.utils.docstrings import arguments_of

__all__ = ["psroi_pool", "roi_align", "roi_pool"]

# An adaptive grid's samples are over half a pixel apart, so at most four are within one pixel of
# any other. Two more allow for rounding.
_NEARBY_SAMPLES = 6


def _regions(x: Tensor, boxes: Tensor, boxes_num: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The maps and the boxes in one working dtype, and each box's image."""
    if x.ndim != 4 or boxes.ndim != 2 or differ(boxes.dims[1:], (4,)):
        raise ValueError(
            "x must be [images, channels, height, width] and boxes must be [regions, 4], "
            f"got shapes {list(x.dims)} and {list(boxes.dims)}"
        )
    counts = prims.flattened(require(boxes_num, dtypes.INTEGERS, "boxes_num"))
    counts, total = prims.cast(counts, dtypes.int64), boxes.dims[0]
    if total == 0:  # as in Paddle, nothing is then asked of the counts
        images = prims.iota(size=0)
    elif differ(counts.dims, x.dims[:1]):
        raise ValueError(f"boxes_num has {counts.dims[0]} counts, for {x.dims[0]} images")
    else:
        counts = prims.ensure(
            counts, counts >= 0, rule="boxes_num must not be negative", error=ValueError
        )
        counted = prims.reduce_sum(counts, axes=(0,))
        rule = "boxes_num must add up to the number of boxes"
        counted = prims.ensure(counted, counted == total, rule=rule, error=ValueError)
        ends = prims.minimum(prims.cumulative_sum(counts, axis=0), counted)
        images = prims.search_sorted(ends, prims.iota(size=total), right=True)
    maps = as_working(require(x, dtypes.FLOATS))
    return maps, prims.cast(prims.detach(boxes), maps.dtype), images


def _scale(spatial_scale: float) -> float:
    """Paddle keeps it in single precision, which decides on which side of an edge a box falls."""
    return float(np.float32(as_number(spatial_scale, "spatial_scale")))


def _edges(boxes: Tensor) -> list[tuple[Tensor, Tensor]]:
    """The low and high edges as columns, for y and then for x."""
    return [(boxes[:, n : n + 1], boxes[:, n + 2 : n + 3]) for n in (1, 0)]


def _count(size: int, like: Tensor) -> Tensor:
    return prims.cast(prims.iota(size=size), like.dtype)


def _clamped(at: Tensor, most: int) -> Tensor:
    """From 0 to `most`. NaN becomes 0."""
    return prims.select(at > 0, prims.select(at < most, at, most), 0)


def _pixel(at: Tensor, size: int) -> Tensor:
    return prims.cast(_clamped(at, size), dtypes.int64)


def _channels_last(x: Tensor) -> Tensor:
    return prims.transpose(x, perm=(0, 2, 3, 1))


def _channels_first(x: Tensor) -> Tensor:
    return prims.transpose(x, perm=(0, 3, 1, 2))


def _bilinear_bins(
    low: Tensor, length: Tensor, bins: int, size: int, ratio: int
) -> tuple[Tensor, Tensor, Tensor]:
    """Along one axis: the weights of each bin's pixels, its first pixel, and the end of them.

    A mean of bilinear samples on a grid is a sum over pixels, weighted by row and by column.
    """
    step, number = length / bins, _count(bins, low)
    ends = low + step * number, low + step * (number + 1)
    first = _clamped(prims.floor(prims.minimum(*ends)), size - 1)
    stop = _pixel(prims.floor(prims.maximum(*ends)) + 2, size + 1) + 1
    # The axes are [regions, bins, samples, pixels].
    low, step, number = (each[..., None, None] for each in (low, step, number))
    pixel = first[..., None, None] + _count(size, low)
    if ratio > 0:
        samples, sample = prims.constant(ratio, low.dtype), _count(ratio, low)[:, None]
    else:
        samples = prims.ceil(step)
        before = prims.floor(((pixel - 1 - low) / step - number) * samples - 0.5)
        sample = prims.select(before > 0, before, 0) + _count(_NEARBY_SAMPLES, low)[:, None]
    at = low + step * (number + (sample + 0.5) / samples)
    share = 1 - abs(_clamped(at, size - 1) - pixel)
    counted = (sample < samples) & (at >= -1) & (at <= size) & (share > 0)
    weights = prims.reduce_sum(prims.select(counted, share, 0), axes=(2,))
    weights = weights / prims.select(samples > 0, samples, 1)
    return weights[:, :, 0], prims.cast(first, dtypes.int64), stop


@op(public=False)
def roi_align(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: IntsLike,
    spatial_scale: float = 1.0,
    sampling_ratio: int = -1,
    aligned: bool = True,
    name: str | None = None,
) -> Tensor:
    """Cut each box into bins, and average bilinear samples in each: `[regions, C, rows, columns]`.

    Args:
        x: Feature maps, `[N, C, height, width]`.
        boxes: `[regions, 4]`, as x1, y1, x2, y2, image by image.
        boxes_num: How many boxes each image has, `[N]`.
        output_size: The rows and columns of bins, or one number for both.
        spatial_scale: Takes the boxes' coordinates to the maps'.
        sampling_ratio: A bin's samples along each side. If it is not positive, there are as many as
            the bin is pixels long.
        aligned: Whether a pixel's centre is at its index plus a half, and not at its index.

    >>> x, box = oars.arange(16.0).reshape([1, 1, 4, 4]), oars.to_tensor([[0.0, 0.0, 4.0, 2.0]])
    >>> oars.vision.ops.roi_align(x, box, oars.to_tensor([1]), (1, 2)).tolist()
    [[[[2.5, 4.5]]]]
    """
    maps, boxes, images = _regions(x, boxes, boxes_num)
    ratio, axes = as_int(sampling_ratio, "sampling_ratio"), []
    edges = _edges(boxes * _scale(spatial_scale) - (0.5 if aligned else 0))
    for (low, high), bins, size in zip(edges, per_axis(output_size, 2, "output_size"), x.dims[2:]):
        length = high - low if aligned else prims.select(high - low < 1, 1, high - low)
        axes.append(_bilinear_bins(low, length, bins, size, ratio))
    (rows, *down), (columns, *across) = axes
    pooled = prims.region_sum(_channels_last(maps), rows, columns, images, *down, *across)
    return prims.cast(prims.copy(_channels_first(pooled)), x.dtype)


@arguments_of(roi_align)
@op(public=False)
def roi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: IntsLike,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Round each box to whole pixels, cut it into bins, and take each one's maximum.

    A box includes its last row and column. A bin outside the map gives 0.

    >>> x, box = oars.arange(16.0).reshape([1, 1, 4, 4]), oars.to_tensor([[0.0, 0.0, 3.0, 1.0]])
    >>> oars.vision.ops.roi_pool(x, box, oars.to_tensor([1]), (1, 2)).tolist()
    [[[[5.0, 7.0]]]]
    """
    maps, boxes, images = _regions(x, boxes, boxes_num)
    # Paddle cuts the bins in single precision, whatever the dtype.
    edges = _edges(prims.cast(round_half_away(boxes * _scale(spatial_scale)), dtypes.float32))
    bounds = []
    for (low, high), bins, size in zip(edges, per_axis(output_size, 2, "output_size"), x.dims[2:]):
        step, number = prims.select(high > low, high - low + 1, 1) / bins, _count(bins, low)
        bounds.append(_pixel(prims.floor(number * step) + low, size))
        bounds.append(_pixel(prims.ceil((number + 1) * step) + low, size))
    best = _channels_first(prims.region_argmax(_channels_last(maps), images, *bounds))
    count, channels, height, width = x.dims
    planes = images[:, None, None, None] * channels + prims.positions(best.dims, 1)
    cells = planes * (height * width) + prims.select(best < 0, 0, best)
    values = prims.gather(prims.reshape(maps, dims=(count * channels * height * width,)), cells)
    return prims.cast(prims.select(best < 0, 0, values), x.dtype)


@arguments_of(roi_align)
@op(public=False)
def psroi_pool(
    x: Tensor,
    boxes: Tensor,
    boxes_num: Tensor,
    output_size: IntsLike,
    spatial_scale: float = 1.0,
    name: str | None = None,
) -> Tensor:
    """Position-sensitive pooling: each of a box's bins is the mean of a channel of its own.

    So the maps have as many channels as the result has channels, rows and columns together.

    >>> x, box = oars.arange(8.0).reshape([1, 2, 2, 2]), oars.to_tensor([[0.0, 0.0, 1.0, 1.0]])
    >>> oars.vision.ops.psroi_pool(x, box, oars.to_tensor([1]), (1, 2)).tolist()
    [[[[1.0, 6.0]]]]
    """
    maps, boxes, images = _regions(x, boxes, boxes_num)
    (count, channels, *sizes), grid = x.dims, per_axis(output_size, 2, "output_size")
    cells, scale = grid[0] * grid[1], _scale(spatial_scale)
    if channels % cells != 0:
        raise ValueError(f"the {channels} channels must be a multiple of the {cells} bins")
    # Each bin becomes a grid of its own, on an image that has only that bin's channels.
    dims, total, bounds, weights = (boxes.dims[0], *grid), boxes.dims[0] * cells, [], []
    for axis, ((low, high), bins, size) in enumerate(
        zip(_edges(round_half_away(boxes)), grid, sizes)
    ):
        low, high, number = low * scale, (high + 1) * scale, _count(bins, low)
        step = prims.select(high - low < 0.1, 0.1, high - low) / bins
        for edge in prims.floor(number * step + low), prims.ceil((number + 1) * step + low):
            edge = _pixel(edge[:, None] if axis else edge[..., None], size)
            bounds.append(prims.reshape(prims.broadcast(edge, dims=dims), dims=(total, 1)))
        weights.append(prims.filled(Spec((total, 1, size), maps.dtype), 1))
    maps = prims.move_axis(
        prims.reshape(maps, dims=(count, channels // cells, cells, *sizes)), 1, 4
    )
    maps = prims.reshape(maps, dims=(count * cells, *sizes, channels // cells))
    images = prims.reshape(images[:, None] * cells + prims.iota(size=cells), dims=(total,))
    sums = prims.region_sum(maps, *weights, images, *bounds)
    area = prims.cast((bounds[1] - bounds[0]) * (bounds[3] - bounds[2]), sums.dtype)
    means = sums / prims.select(area > 0, area, 1)[..., None, None]
    means = _channels_first(prims.reshape(means, dims=(*dims, channels // cells)))
    return prims.cast(prims.copy(means), x.dtype)
