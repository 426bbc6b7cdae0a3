"""Non-maximum suppression: of boxes that overlap, the one with the best score stays."""

from __future__ import annotations

from collections.abc import Sequence

from _oars import ops
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_int, as_number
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


def greedy_survivors(
    boxes: Tensor,
    groups: Tensor,
    threshold: float,
    eta: float = 1.0,
    pixel_offset: bool = False,
    limit: int = -1,
    drop_undefined: bool = True,
) -> Tensor:
    """The places of the boxes that stay. They must come by group, and then best first."""
    settings = {"threshold": as_number(threshold), "eta": as_number(eta), "limit": limit}
    offset = int(bool(pixel_offset))
    return found(
        prims.survives(boxes, groups, offset=offset, drop_undefined=drop_undefined, **settings)
    )


@op(public=False)
def nms(
    boxes: Tensor,
    iou_threshold: float = 0.3,
    scores: Tensor | None = None,
    category_idxs: Tensor | None = None,
    categories: Sequence[int] | None = None,
    top_k: int | None = None,
) -> Tensor:
    """Non-maximum suppression: the indices, best first, of the boxes that no better survivor
    covers.

    Args:
        boxes: `[N, 4]`, as x1, y1, x2, y2.
        iou_threshold: A box goes if its intersection over union with a survivor is greater.
        scores: `[N]`. Without them, earlier boxes are better.
        category_idxs: Each box's category, `[N]`. With these and `scores`, boxes compete only
            within a category.
        categories: The categories to keep, which `category_idxs` needs.
        top_k: The most indices to give. As in Paddle, it counts only with categories.

    >>> boxes = oars.to_tensor([[0.0, 0, 4, 4], [0, 0, 4, 5], [6, 6, 8, 8]])
    >>> oars.vision.ops.nms(boxes, 0.5, oars.to_tensor([0.1, 0.7, 0.9])).tolist()
    [2, 1]
    """
    boxes = checked(boxes, "boxes", "boxes", 4)
    groups, order = ops.zeros(boxes.dims[:1], "int64"), prims.positions(boxes.dims[:1], 0)
    if scores is not None:
        scores = checked(scores, "scores", boxes.dims[0])
        if category_idxs is None:
            order = order_of(scores, descending=True)
        else:
            if categories is None:
                raise ValueError("with category_idxs, give categories: the list of those to keep")
            checked(category_idxs, "category_idxs", boxes.dims[0])
            kinds = prims.cast(category_idxs, dtypes.int64)
            listed = ops.to_tensor(sorted(map(int, categories)), "int64")
            groups = prims.search_sorted(listed, kinds, right=False)
            order = best_of_each(found(ops.isin(kinds, listed)), groups, scores)
    boxes, groups = rows(order, boxes, groups)
    kept = prims.gather(order, greedy_survivors(boxes, groups, iou_threshold, drop_undefined=False))
    if scores is None or category_idxs is None:
        return kept
    kept = ops.sort(kept)  # so that ties between categories go to the earlier box
    count = -1 if top_k is None else as_int(top_k, "top_k")
    return best_of_each(kept, ops.zeros(scores.dims, "int64"), scores, count)


def _candidates(scores: Tensor, threshold: float, top_k: int) -> list[Tensor]:
    """The image, class, box and score of each class's best in [images, classes, boxes]."""
    order = highest(scores, top_k)
    places = (prims.positions(order.dims, axis) for axis in (0, 1))
    best = prims.gather(scores, *places, order)
    image, label, rank = prims.nonzero(best > threshold).unbind()
    return [image, label, *(prims.gather(each, image, label, rank) for each in (order, best))]


def _eligible(scores: Tensor, threshold: float, background_label: int) -> Tensor:
    """The background and NaN sink to the bottom, where they take no place among the best."""
    is_object = prims.positions(scores.dims, 1) != as_int(background_label, "background_label")
    return prims.select(is_object & (scores > threshold), scores, float("-inf"))


def _detections(
    label: Tensor, score: Tensor, boxes: Tensor, index: Tensor, like: Tensor
) -> tuple[Tensor, Tensor]:
    head = prims.cast(ops.stack([prims.cast(label, score.dtype), score], 1), boxes.dtype)
    table = prims.concatenate(head, boxes, axis=1)
    return rounded_like(table, like), prims.cast(index, dtypes.int32).unsqueeze(1)


@op(public=False)
def multiclass_nms(
    bboxes: Tensor,
    scores: Tensor,
    rois_num: Tensor | None,
    score_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    nms_threshold: float = 0.3,
    normalized: bool = True,
    nms_eta: float = 1.0,
    background_label: int = 0,
) -> tuple[Tensor, Tensor, Tensor]:
    """Suppress within each class of each image, and keep the image's best `keep_top_k`.

    Scores are [images, classes, boxes] for boxes [images, boxes, 4], or else [rois, classes] for
    boxes [rois, classes, 4], of which each image has `rois_num`. A box may also be a polygon.
    It gives rows of (class, score, box) by image and class, their indices, and each image's count.

    >>> boxes, scores = oars.ones([1, 2, 4]), oars.to_tensor([[[0.5, 0.75]]])
    >>> settings = 0.1, -1, -1, 0.3, False, 1.0, -1
    >>> oars._C_ops.multiclass_nms3(boxes, scores, None, *settings)[0].tolist()
    [[0.0, 0.75, 1.0, 1.0, 1.0, 1.0]]
    """
    boxes = checked(bboxes, "bboxes", "images", "boxes", "coordinates")
    if boxes.dims[2] < 4 or boxes.dims[2] % 2 > 0:
        raise ValueError(f"a box must have 4 coordinates, or a polygon's, got {boxes.dims[2]}")
    nms_top_k, keep_top_k = as_int(nms_top_k, "nms_top_k"), as_int(keep_top_k, "keep_top_k")
    per_roi = scores.ndim == 2
    if per_roi:
        if rois_num is None:
            raise ValueError("scores of shape [rois, classes] need rois_num")
        scores, images = checked(scores, "scores", *boxes.dims[:2]), rois_num.dims[0]
        owner = image_of_each(boxes, rois_num)
        passes = _eligible(scores, score_threshold, background_label) > score_threshold
        box, label = prims.nonzero(passes & (owner < images).unsqueeze(1)).unbind()
        image, score = prims.gather(owner, box), prims.gather(scores, box, label)
        places = prims.positions(box.dims, 0)
        best = best_of_each(places, image * scores.dims[1] + label, score, nms_top_k)
        image, label, box, score = rows(best, image, label, box, score)
        index, boxes = box * scores.dims[1] + label, prims.gather(boxes, box, label)
    else:
        images = boxes.dims[0]
        scores = checked(scores, "scores", images, "classes", boxes.dims[1])
        scores = _eligible(scores, score_threshold, background_label)
        image, label, box, score = _candidates(scores, score_threshold, nms_top_k)
        index, boxes = image * boxes.dims[1] + box, prims.gather(boxes, image, box)
    groups = image * scores.dims[1] + label
    kept = greedy_survivors(boxes, groups, nms_threshold, nms_eta, not normalized, keep_top_k)
    if keep_top_k >= 0:
        kept = ops.sort(best_of_each(kept, image, score, keep_top_k))
    if per_roi:  # within a class, these come in the order of their RoIs
        kept = best_of_each(kept, groups, -box)
    image, label, score, boxes, index = rows(kept, image, label, score, boxes, index)
    return *_detections(label, score, boxes, index, bboxes), group_sizes(image, images)


@op(public=False)
def matrix_nms(
    bboxes: Tensor,
    scores: Tensor,
    score_threshold: float,
    post_threshold: float,
    nms_top_k: int,
    keep_top_k: int,
    use_gaussian: bool = False,
    gaussian_sigma: float = 2.0,
    background_label: int = 0,
    normalized: bool = True,
    return_index: bool = False,
    return_rois_num: bool = True,
    name: str | None = None,
) -> tuple[Tensor, Tensor | None, Tensor | None]:
    """Lower each score by its box's overlaps with better ones of its class, as SOLOv2 does.

    It gives rows of (class, score, box) by image and then best first, each image's count, and the
    rows' indices among all boxes.

    Args:
        bboxes: `[images, boxes, 4]`, as x1, y1, x2, y2.
        scores: `[images, classes, boxes]`.
        score_threshold, post_threshold: What a score must exceed, before and after it is lowered.
        nms_top_k: How many boxes of each class compete, or -1 for all.
        keep_top_k: How many rows each image keeps, or -1 for all.
        use_gaussian: Whether a score falls as a Gaussian of the overlap, and not linearly.
        gaussian_sigma: The factor of the squared overlap in that Gaussian's exponent.
        background_label: A class to leave out, or -1.
        normalized: If False, coordinates are pixels, and a box includes its last one.
        return_index, return_rois_num: Whether to give the indices and the counts, or None for them.

    >>> boxes, scores = oars.to_tensor([[[0.0, 0, 2, 2], [0, 0, 2, 1]]]), oars.ones([1, 2, 2])
    >>> oars.vision.ops.matrix_nms(boxes, scores, 0.1, 0.1, -1, -1)[0][:, 1].tolist()
    [1.0, 0.5]
    """
    boxes = checked(bboxes, "bboxes", "images", "boxes", 4)
    images, count, _ = boxes.dims
    scores = checked(scores, "scores", images, "classes", count)
    scores = _eligible(scores, score_threshold, background_label)
    image, label, box, score = _candidates(scores, score_threshold, as_int(nms_top_k, "nms_top_k"))
    boxes, sigma = prims.gather(boxes, image, box), gaussian_sigma if use_gaussian else None
    groups = image * scores.dims[1] + label
    decay = prims.score_decay(boxes, groups, offset=int(not normalized), sigma=sigma)
    score = score * prims.cast(decay, score.dtype)
    kept = best_of_each(
        found(score > post_threshold), image, score, as_int(keep_top_k, "keep_top_k")
    )
    image, label, score, boxes, box = rows(kept, image, label, score, boxes, box)
    table, index = _detections(label, score, boxes, image * count + box, bboxes)
    counts = group_sizes(image, images)
    return table, counts if return_rois_num else None, index if return_index else None
