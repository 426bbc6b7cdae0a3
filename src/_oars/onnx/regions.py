"""RoI pooling and deformable convolution."""

import functools
import itertools
import math
import operator
from collections.abc import Callable
from types import SimpleNamespace as Arguments

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known
from _oars.engine.core.primitive import Spec
from _oars.onnx.emitter import Emitter
from _oars.onnx.reductions import reduced
from _oars.onnx.scans import running_sum
from _oars.onnx.shaping import along, concat, flatten, iota, narrow, reshape, take
from _oars.onnx.tables import alike, plain, require, writes
from _oars.onnx.terms import Term
from _oars.ops.nn.spatial import per_axis
from _oars.ops.vision.roi_pooling import roi_align, roi_pool

_MOST_PIXELS = 16  # of a rectangle, each of which is a Gather


def _images(e: Emitter, a: Arguments) -> Term:
    """Each box's image, as a column."""
    require(alike(a.x), plain(a.output_size, a.spatial_scale))
    ends = running_sum(flatten(a.boxes_num).cast(dtypes.int64))
    return reduced("Sum", (ends <= along(iota(e, a.boxes.dims[0]), 0, 2)).cast(dtypes.int64), 1)


@writes(roi_align)
def _roi_align(e: Emitter, like: Spec, a: Arguments) -> Term:
    require(plain(a.sampling_ratio))
    images, (height, width) = _images(e, a), per_axis(a.output_size, 2, "output_size")
    boxes = a.boxes.cast(a.x.dtype)
    if a.aligned and a.sampling_ratio <= 0:  # a box that is inside out has no samples
        low = narrow(boxes, 1, 0, 2)
        boxes = concat([low, narrow(boxes, 1, 2, 2).at_least(low)], 1)
    return e.op(
        "RoiAlign",
        *(a.x, boxes, flatten(images)),
        dims=like.dims,
        output_height=height,
        output_width=width,
        spatial_scale=float(a.spatial_scale),
        sampling_ratio=max(int(a.sampling_ratio), 0),
        coordinate_transformation_mode="half_pixel" if a.aligned else "output_half_pixel",
    )


@writes(roi_pool)
def _roi_pool(e: Emitter, like: Spec, a: Arguments) -> Term:
    rois = concat([each.cast(a.x.dtype) for each in (_images(e, a), a.boxes)], 1)
    shape, scale = list(per_axis(a.output_size, 2, "output_size")), float(a.spatial_scale)
    return e.op("MaxRoiPool", a.x, rois, dims=like.dims, pooled_shape=shape, spatial_scale=scale)


def _taps(weights: Term, start: Term, stop: Term, size: int) -> list[tuple[Term, Term]]:
    """Along one axis, each pixel of the rectangles and its weight, which is 0 if it is left out."""
    taps = []
    for n in range(weights.dims[2]):
        pixel = start + n
        counts = (pixel > -1) & (pixel < stop.at_most(size))
        taps.append((counts.choose(pixel, 0), counts.choose(take(weights, start.like(n), 2), 0)))
    return taps


@writes(prims.region_sum)
def _region_sum(
    e: Emitter, like: Spec, x: Term, rows: Term, columns: Term, images: Term, *edges: Term
) -> Term:
    require(is_known(pixels := rows.dims[2] * columns.dims[2]) and 0 < pixels <= _MOST_PIXELS)
    (_, height, width, channels), terms = x.dims, []
    table, images = reshape(x, (math.prod(x.dims[:3]), channels)), along(images, 0, 2)

    def outer(combine: Callable[[Term, Term], Term], down: Term, across: Term) -> Term:
        sideways = reshape(across, (across.dims[0], 1, across.dims[1]))
        return combine(reshape(down, (*down.dims, 1)), sideways)

    taps = _taps(rows, edges[0], edges[1], height), _taps(columns, edges[2], edges[3], width)
    for (row, down), (column, across) in itertools.product(*taps):
        values = take(table, outer(operator.add, (images * height + row) * width, column))
        weight = reshape(weight := outer(operator.mul, down, across), (*weight.dims, 1))
        terms.append(weight.equals(0).choose(0, values) * weight)
    return functools.reduce(operator.add, terms)
