"""Region proposals: choosing them from a proposal network's output, and sharing them out."""

from __future__ import annotations

import math
from collections.abc import Sequence

from _oars import ops
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_int
from _oars.ops.vision.box_coding import decoded, halves
from _oars.ops.vision.boxes import (
    best_of_each,
    checked,
    found,
    group_sizes,
    highest,
    image_of_each,
    order_of,
    rounded_like,
    rows,
)
from _oars.ops.vision.nms import greedy_survivors
from _oars.utils.docstrings import arguments_of

_LARGEST_LOG_SCALE = math.log(1000 / 16)  # Faster R-CNN's cap on how much an anchor may grow


def _per_anchor(x: Tensor, what: str, count: int, like: Tensor) -> Tensor:
    if math.prod(x.dims) > 4 * count or math.prod(x.dims) < 4 * count:
        raise ValueError(f"{what} must have 4 numbers for each of {count} scores, got {x.shape}")
    return prims.cast(prims.detach(x), like.dtype).reshape([count, 4])


def proposed(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int,
    post_nms_top_n: int,
    nms_thresh: float,
    min_size: float,
    eta: float,
    pixel_offset: bool,
    zoom: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`generate_proposals`. With each image's `zoom`, `min_size` is in its original's pixels."""
    score = checked(scores, "scores", "images", "anchors", "height", "width")
    (images, kinds, height, width), offset = score.dims, int(bool(pixel_offset))
    deltas = checked(bbox_deltas, "bbox_deltas", images, 4 * kinds, height, width)
    limits = prims.cast(checked(img_size, "img_size", images, "sizes"), deltas.dtype)[:, :2].flip(1)
    count = height * width * kinds
    score = score.moveaxis(1, -1).reshape([images, count])
    best = highest(score, as_int(pre_nms_top_n, "pre_nms_top_n") or -1)
    image = prims.broadcast(prims.positions(best.dims, 0), dims=best.dims).flatten()
    best = best.flatten()
    score, limits = prims.gather(score, image, best), prims.gather(limits, image)
    anchors = prims.gather(_per_anchor(anchors, "anchors", count, deltas), best)
    variances = prims.gather(_per_anchor(variances, "variances", count, deltas), best)
    deltas = prims.gather(deltas.moveaxis(1, -1).reshape([images, count, 4]), image, best)
    shift, log_scale = halves(deltas * variances)
    corners = decoded(anchors, shift, log_scale.clip(max=_LARGEST_LOG_SCALE), offset)
    low, high = (prims.minimum(each, limits - offset).clip(min=0) for each in corners)
    boxes = ops.concat([low, high], 1)
    sides = high - low if zoom is None else (high - low) / prims.gather(zoom, image).unsqueeze(1)
    kept = found((sides + offset >= max(min_size, 1)).all(1))
    if nms_thresh > 0:
        kept = best_of_each(kept.flip(0), image, score)  # Paddle prefers the later of equals
        image, boxes, score = rows(kept, image, boxes, score)
        limit = as_int(post_nms_top_n, "post_nms_top_n") or -1
        kept = greedy_survivors(boxes, image, nms_thresh, eta, pixel_offset, limit)
    image, boxes, score = rows(kept, image, boxes, score)
    bare = found(group_sizes(image, images) == 0)
    image = ops.concat([image, bare])
    boxes = ops.concat([boxes, ops.zeros([bare.dims[0], 4], boxes.dtype)])
    score = ops.concat([score, ops.zeros(bare.dims, score.dtype)])
    image, boxes, score = rows(order_of(image), image, boxes, score.unsqueeze(1))
    counts = group_sizes(image, images)
    return rounded_like(boxes, bbox_deltas), rounded_like(score, scores), counts


@op(public=False)
def generate_proposals(
    scores: Tensor,
    bbox_deltas: Tensor,
    img_size: Tensor,
    anchors: Tensor,
    variances: Tensor,
    pre_nms_top_n: int = 6000,
    post_nms_top_n: int = 1000,
    nms_thresh: float = 0.5,
    min_size: float = 0.1,
    eta: float = 1.0,
    pixel_offset: bool = False,
    return_rois_num: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Decode each image's best anchors, clip them, drop the small ones, and suppress overlaps.

    It gives the boxes, their scores, and each image's count. An image that has none left gets one
    box of zeros.

    Args:
        scores: `[N, A, height, width]`, for A anchors in each cell.
        bbox_deltas: The anchors' offsets, `[N, 4 * A, height, width]`.
        img_size: Each image's height and width, `[N, 2]`.
        anchors, variances: The anchors' corners and their offsets' units, `[height, width, A, 4]`.
        pre_nms_top_n, post_nms_top_n: The most boxes for an image, before and after suppression.
        nms_thresh: A box goes if its intersection over union with a better survivor is greater.
        min_size: The shortest side that a box may have, and at least 1.
        eta: If below 1, it multiplies a threshold of over 0.5 after each box that stays.
        pixel_offset: Whether a box includes its last row and column.
        return_rois_num: Whether to give the counts, or None for them.

    >>> anchor, size = oars.to_tensor([[2.0, 2, 6, 9]]), oars.to_tensor([[8.0, 8]])
    >>> given = oars.ones([1, 1, 1, 1]), oars.zeros([1, 4, 1, 1]), size, anchor, oars.ones([1, 4])
    >>> oars.vision.ops.generate_proposals(*given)[0].tolist()
    [[2.0, 2.0, 6.0, 8.0]]
    """
    settings = pre_nms_top_n, post_nms_top_n, nms_thresh, min_size, eta, pixel_offset
    boxes, score, counts = proposed(scores, bbox_deltas, img_size, anchors, variances, *settings)
    return boxes, score, counts if return_rois_num else None


@arguments_of(generate_proposals)
@op(public=False)
def distribute_fpn_proposals(
    fpn_rois: Tensor,
    min_level: int,
    max_level: int,
    refer_level: int,
    refer_scale: int,
    pixel_offset: bool = False,
    rois_num: Tensor | None = None,
    name: str | None = None,
) -> tuple[list[Tensor], Tensor, list[Tensor] | None]:
    """Share boxes among a feature pyramid's levels: one level up for each doubling of their side.

    It gives each level's boxes, where each box lies once those are joined, and for each level how
    many boxes each image has.

    Args:
        fpn_rois: `[boxes, 4]`, as x1, y1, x2, y2, image by image.
        min_level, max_level: The first and the last level.
        refer_level, refer_scale: A box with a side of `refer_scale` goes to `refer_level`.
        rois_num: How many boxes each image has. Without it, the last result is None.

    >>> boxes = oars.to_tensor([[0.0, 0, 16, 16], [0, 0, 8, 8]])
    >>> oars.vision.ops.distribute_fpn_proposals(boxes, 2, 3, 2, 8)[1].tolist()
    [[1], [0]]
    """
    if max_level < min_level or refer_scale <= 0:
        given = f"levels {min_level} to {max_level}, and refer_scale {refer_scale}"
        raise ValueError(f"there must be a level or more, and a positive scale, got {given}")
    boxes = checked(fpn_rois, "fpn_rois", "boxes", 4)
    if rois_num is not None:
        image = image_of_each(boxes, rois_num)
        boxes, image = rows(found(image < rois_num.dims[0]), boxes, image)
    low, high = halves(boxes)
    area = prims.select((high >= low).all(1), (high - low + int(bool(pixel_offset))).prod(1), 0)
    level = prims.floor(prims.log2(prims.sqrt(area) / refer_scale + 1e-6) + refer_level)
    level = prims.cast(ops.nan_to_num(level).clip(min_level, max_level), dtypes.int64)
    members = [found(level == each) for each in range(min_level, max_level + 1)]
    levels = [rounded_like(prims.gather(boxes, each), fpn_rois) for each in members]
    restore = prims.cast(order_of(order_of(level)), dtypes.int32).unsqueeze(1)
    if rois_num is None:
        return levels, restore, None
    return levels, restore, [group_sizes(prims.gather(image, x), rois_num.dims[0]) for x in members]


def collect_fpn_proposals(
    rois: Sequence[Tensor], scores: Sequence[Tensor], counts: Sequence[Tensor], limit: int
) -> tuple[Tensor, Tensor]:
    """The `limit` best boxes of all levels and images, by image, and how many each image has."""
    image = ops.concat([image_of_each(*level) for level in zip(rois, counts, strict=True)])
    score = ops.concat([each.flatten() for each in scores])
    places = prims.positions(score.dims, 0).flip(0)  # Paddle prefers the later of equals
    best = best_of_each(places, ops.zeros_like(image), score, limit)
    best = prims.gather(best, order_of(prims.gather(image, best)))
    boxes, image = rows(best, ops.concat(rois), image)
    return boxes, group_sizes(image, counts[0].dims[0])
