"""The detection operators of Paddle 1, which tell a batch's images apart by LoD.

An image's `im_info` is its height, its width, and the zoom by which it was resized to them.
"""

from typing import Any

from _oars import ops
from _oars.engine import prims
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.regions import counts_of, offsets_of
from _oars.export.operators.table import operator, row
from _oars.ops.vision import anchors, nms, proposals
from _oars.ops.vision.box_coding import decoded, halves
from _oars.ops.vision.boxes import (
    best_of_each,
    group_sizes,
    highest,
    image_of_each,
    round_half_away,
    rows,
)

row(
    "/density_prior_box",
    anchors.density_prior_box,
    """input image ; densities fixed_sizes fixed_ratios variances clip step_w step_h offset
    flatten_to_2d > Boxes Variances""",
)

_SUPPRESSION = """bboxes=BBoxes scores ; @offsets=BBoxes score_threshold nms_top_k keep_top_k
    nms_threshold normalized nms_eta background_label"""


@operator("/multiclass_nms2", f"{_SUPPRESSION} > Out Index @Out @Index")
def multiclass_nms2(offsets: Tensor | None = None, **arguments: Any) -> tuple[Tensor, ...]:
    table, index, counts = nms.multiclass_nms(rois_num=counts_of(None, offsets), **arguments)
    return table, index, offsets_of(counts), offsets_of(counts)


@operator("/multiclass_nms", f"{_SUPPRESSION} > Out @Out")
def multiclass_nms(**arguments: Any) -> tuple[Tensor, Tensor]:
    """With no detection in the whole batch, it gives the single number -1."""
    table, _, offsets, _ = multiclass_nms2(**arguments)
    if table.dims[0] == 0:
        return ops.full([1, 1], -1, table.dtype), ops.arange(2)
    return table, offsets


@operator(
    "/generate_proposals",
    """scores bbox_deltas=BboxDeltas im_info=ImInfo anchors variances ; pre_nms_top_n=pre_nms_topN
    post_nms_top_n=post_nms_topN nms_thresh min_size eta
    > RpnRois RpnRoiProbs RpnRoisNum RpnRoisLod @RpnRois @RpnRoiProbs""",
)
def generate_proposals(im_info: Tensor, **arguments: Any) -> tuple[Tensor, ...]:
    boxes, scores, counts = proposals.proposed(
        img_size=im_info, pixel_offset=True, zoom=im_info[:, 2], **arguments
    )
    offsets = offsets_of(counts)
    return boxes, scores, counts, offsets[1:], offsets, offsets


@operator(
    "collect_fpn_proposals",
    """*rois=MultiLevelRois *scores=MultiLevelScores *counts=MultiLevelRoIsNum
    ; @offsets=MultiLevelRois limit=post_nms_topN|post_nms_topn > FpnRois RoisNum @FpnRois""",
)
def collect_fpn_proposals(
    rois: list[Tensor], scores: list[Tensor], limit: int, counts: Any = None, offsets: Any = None
) -> tuple[Tensor, ...]:
    counts = counts or [counts_of(None, each) for each in offsets]
    boxes, counts = proposals.collect_fpn_proposals(rois, scores, counts, limit)
    return boxes, counts, offsets_of(counts)


def _clipped(boxes: Tensor, im_info: Tensor) -> Tensor:
    """Rows of boxes, each within the original of the image that its row of `im_info` describes."""
    limits = round_half_away(im_info[:, :2] / im_info[:, 2:]).flip(1) - 1
    corners = boxes.reshape([boxes.dims[0], boxes.size // max(boxes.dims[0], 1) // 2, 2])
    return ops.minimum(corners, limits.unsqueeze(1)).clip(min=0).reshape(boxes.dims)


@operator("box_clip", "boxes=Input im_info=ImInfo ; @offsets=Input > Output")
def box_clip(boxes: Tensor, im_info: Tensor, offsets: Tensor | None = None) -> Tensor:
    if offsets is None:
        return _clipped(boxes, im_info[:1])
    return _clipped(boxes, prims.gather(im_info, image_of_each(boxes, offsets.diff())))


@operator(
    "/box_decoder_and_assign",
    """priors=PriorBox variance=PriorBoxVar deltas=TargetBox scores=BoxScore ; box_clip
    > DecodeBox OutputAssignBox""",
)
def box_decoder_and_assign(
    priors: Tensor, variance: Tensor, deltas: Tensor, scores: Tensor, box_clip: float = 4.135
) -> tuple[Tensor, Tensor]:
    """Each class's box, and that of the best class other than the background."""
    shift, log_scale = halves(deltas.reshape([*scores.dims, 4]) * variance.flatten()[:4])
    boxes = ops.concat(decoded(priors.unsqueeze(1), shift, log_scale.clip(max=box_clip), 1), -1)
    if scores.dims[1] < 2:
        return boxes.flatten(1), priors
    best = scores[:, 1:].argmax(1) + 1
    return boxes.flatten(1), prims.gather(boxes, prims.positions(best.dims, 0), best)


@operator(
    "/retinanet_detection_output",
    """*deltas=BBoxes *scores *anchors im_info=ImInfo ; score_threshold nms_top_k nms_threshold
    nms_eta keep_top_k > Out @Out""",
)
def retinanet_detection_output(
    deltas: list[Tensor],
    scores: list[Tensor],
    anchors: list[Tensor],
    im_info: Tensor,
    score_threshold: float,
    nms_top_k: int,
    nms_threshold: float,
    nms_eta: float,
    keep_top_k: int,
) -> tuple[Tensor, Tensor]:
    """Rows of (class from 1, score, box), best first. The last level has no score threshold."""
    (images, _, classes), levels = scores[0].dims, []
    for level, (delta, score, anchor) in enumerate(zip(deltas, scores, anchors, strict=True), 1):
        order = highest(score.flatten(1), nms_top_k)
        best = score.flatten(1).take_along_axis(order, 1)
        image, rank = prims.nonzero(best > score_threshold * (level < len(scores))).unbind()
        place = prims.gather(order, image, rank)
        own = prims.gather(anchor, place // classes), prims.gather(delta, image, place // classes)
        boxes = ops.concat(decoded(own[0], *halves(own[1]), 1), 1)
        levels.append((image, place % classes, prims.gather(best, image, rank), boxes))
    image, label, score, boxes = map(ops.concat, zip(*levels))
    info = prims.gather(im_info, image)
    boxes, groups = _clipped(boxes / info[:, 2:], info), image * classes + label
    order = best_of_each(prims.positions(image.dims, 0), groups, score)
    ranked, groups = rows(order, boxes, groups)
    kept = nms.greedy_survivors(ranked, groups, nms_threshold, nms_eta, True)
    kept = best_of_each(prims.gather(order, kept), image, score, keep_top_k)
    image, label, score, boxes = rows(kept, image, label, score, boxes)
    head = ops.stack([label.astype(score.dtype) + 1, score], 1)
    return ops.concat([head, boxes], 1), offsets_of(group_sizes(image, images))


@operator("/iou_similarity", "x y ; box_normalized")
def iou_similarity(x: Tensor, y: Tensor, box_normalized: bool = True) -> Tensor:
    (low, high), (other_low, other_high) = halves(x.unsqueeze(1)), halves(y)
    offset = int(not box_normalized)
    sides = ops.minimum(high, other_high) - ops.maximum(low, other_low) + offset
    shared = sides.clip(min=0).prod(-1)
    areas = (high - low + offset).prod(-1) + (other_high - other_low + offset).prod(-1)
    return shared / (areas - shared + 1e-10)


@operator("/polygon_box_transform", "x=Input > Output")
def polygon_box_transform(x: Tensor) -> Tensor:
    """EAST's corners, from their offsets on a map of stride 4: even channels are across."""
    channel, down, across = (prims.positions(x.dims, axis) for axis in (1, 2, 3))
    return ops.where(channel % 2 == 0, across, down).astype(x.dtype) * 4 - x
