"""The loss of one YOLOv3 head."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_int, as_ints, as_working, require
from _oars.ops.nn.losses.terms import logistic_losses
from _oars.ops.vision.box_coding import yolo_box
from _oars.utils.docstrings import arguments_of

__all__ = ["yolo_loss"]


def _cross_entropy(logit: Tensor, label: Tensor) -> Tensor:
    if_true, if_false = logistic_losses(logit)
    return label * if_true + (1 - label) * if_false


def _iou(a: Sequence[Tensor], b: Sequence[Tensor]) -> Tensor:
    """Of boxes given as their centres' x and y, their widths and their heights."""
    across, down = (
        prims.relu(
            prims.minimum(a[n] + a[n + 2] / 2, b[n] + b[n + 2] / 2)
            - prims.maximum(a[n] - a[n + 2] / 2, b[n] - b[n + 2] / 2)
        )
        for n in range(2)
    )
    return across * down / (a[2] * a[3] + b[2] * b[3] - across * down)


def _cell(centre: Tensor, size: int) -> Tensor:
    """A centre on or beyond the image's edge belongs to the nearest cell."""
    at = prims.floor(centre * size)
    return prims.select(at > 0, prims.select(at < size, at, size - 1), 0)


@arguments_of(yolo_box)
@op(public=False)
def yolo_loss(
    x: Tensor,
    gt_box: Tensor,
    gt_label: Tensor,
    anchors: Sequence[int],
    anchor_mask: Sequence[int],
    class_num: int,
    ignore_thresh: float,
    downsample_ratio: int,
    gt_score: Tensor | None = None,
    use_label_smooth: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
) -> Tensor:
    """Each image's loss for one YOLOv3 head, as `[N]`.

    A box whose best anchor is among the head's is learned by the cell that has its centre. Other
    predictions learn that they hold no object.

    Args:
        x: The head's square output, `[N, len(anchor_mask) * (5 + class_num), height, width]`.
        gt_box: `[N, boxes, 4]`: centres and sizes as fractions of the image, with size 0 for
            padding.
        gt_label: The boxes' classes, `[N, boxes]`.
        anchor_mask: The indices of this head's anchors.
        ignore_thresh: A prediction that overlaps a box by more is not taught that it holds nothing.
        gt_score: The boxes' weights, `[N, boxes]`; by default, 1.
        use_label_smooth: Whether the classes' targets keep `min(1 / class_num, 1 / 40)` from 0 and
            1.

    >>> x, none = oars.zeros([1, 6, 1, 1]), oars.zeros([1, 1, 4])
    >>> label = oars.zeros([1, 1], "int32")
    >>> round(oars.vision.ops.yolo_loss(x, none, label, [8, 8], [0], 1, 0.7, 32).item(), 4)
    0.6931
    """
    sides, chosen = as_ints(anchors, "anchors"), as_ints(anchor_mask, "anchor_mask")
    class_num = as_int(class_num, "class_num")
    if len(sides) % 2 or not chosen or not all(0 <= each < len(sides) // 2 for each in chosen):
        raise ValueError(
            "anchors must be pairs, and anchor_mask must have indices of them, "
            f"got {list(sides)} and {list(chosen)}"
        )
    if x.ndim != 4 or class_num < 1 or x.dims[1] != len(chosen) * (5 + class_num):
        raise ValueError(
            f"x must be [images, {len(chosen)} * (5 + {class_num}), height, width], "
            f"with one class or more, got shape {list(x.dims)}"
        )
    count, _, height, width = x.dims
    if height != width:
        raise ValueError(f"x must be square, got shape {list(x.dims)}")
    if gt_box.ndim != 3 or differ(gt_box.dims[::2], (count, 4)):
        raise ValueError(f"gt_box must be [{count}, boxes, 4], got shape {list(gt_box.dims)}")
    for what, each in (("gt_label", gt_label), ("gt_score", gt_score)):
        if each is not None and differ(each.dims, gt_box.dims[:2]):
            raise ValueError(f"{what} must be {list(gt_box.dims[:2])}, got {list(each.dims)}")
    head = as_working(require(x, dtypes.FLOATS))
    head = prims.reshape(head, dims=(count, len(chosen), 5 + class_num, height, width))
    dtype, image_size = head.dtype, downsample_ratio * height
    boxes = prims.cast(prims.detach(gt_box), dtype)
    valid = (boxes[..., 2] >= 1e-6) & (boxes[..., 3] >= 1e-6)
    truth = [prims.select(valid, boxes[..., n], 1) for n in range(4)]
    score = prims.filled(truth[0], 1) if gt_score is None else prims.detach(gt_score)
    score = prims.cast(score, dtype)
    table = np.reshape(sides, (-1, 2)).T.astype(dtype.numpy)
    every, own = ([from_array(row) / image_size for row in t] for t in (table, table[:, chosen]))

    # Each box goes to the anchor that is most like it in shape, in the cell that has its centre.
    zero = prims.constant(0, dtype)
    likeness = _iou([zero, zero, *every], [zero, zero, *(each[..., None] for each in truth[2:])])
    best = prims.extreme_index(prims.cast(likeness, dtypes.float32), axis=2, largest=True)[..., 0]
    slots = [chosen.index(n) if n in chosen else -1 for n in range(len(sides) // 2)]
    slot = prims.gather(from_array(np.array(slots, np.int64)), best)
    matched = valid & (slot >= 0)
    slot, corner = prims.select(matched, slot, 0), (_cell(truth[0], width), _cell(truth[1], height))
    image, (column, row) = (
        prims.positions(slot.dims, 0),
        (prims.cast(c, slot.dtype) for c in corner),
    )
    found = prims.gather(prims.move_axis(head, 2, 4), image, slot, row, column)

    placing = zero
    for n in range(2):
        placing = placing + _cross_entropy(found[..., n], truth[n] * height - corner[n])
        placing = placing + abs(found[..., n + 2] - prims.log(truth[n + 2] / own[n][slot]))
    smoothing = min(1 / class_num, 1 / 40) if use_label_smooth else 0
    is_label = prims.iota(size=class_num) == prims.cast(gt_label, dtypes.int64)[..., None]
    labels = prims.select(is_label, zero + (1 - smoothing), smoothing)
    naming = prims.reduce_sum(_cross_entropy(found[..., 5:], labels), axes=(2,))[..., 0]
    per_box = prims.select(matched, (placing * (2 - truth[2] * truth[3]) + naming) * score, 0)

    fixed, cells = prims.detach(head), (count, len(chosen), height, width)
    guess = [
        (prims.sigmoid(fixed[:, :, n]) - 0.5) * scale_x_y
        + (prims.cast(prims.positions(cells, 3 - n), dtype) + 0.5)
        for n in range(2)
    ]
    guess = [each / height for each in guess]
    guess += [prims.exp(fixed[:, :, n + 2]) * own[n][:, None, None] for n in range(2)]
    spread = (..., None, None, None)
    overlap = _iou([each[:, None] for each in guess], [each[spread] for each in truth])
    hits = prims.cast(valid[spread] & (overlap > ignore_thresh), dtype)
    ignored = prims.reduce_sum(hits, axes=(1,))[:, 0] > 0

    # -1 where a prediction is ignored, else the score of the last box that it learns, or 0.
    size = math.prod(cells)
    place = ((image * len(chosen) + slot) * height + row) * width + column
    target = prims.select(
        prims.reshape(ignored, dims=(size,)), prims.filled(Spec((size,), dtype), -1), 0
    )
    target = prims.scatter(prims.pad(target, 0, 0, 1), score, prims.select(matched, place, size))
    target = prims.reshape(prims.narrow(target, 0, 0, size), dims=cells)
    if_true, if_false = logistic_losses(head[:, :, 4])
    presence = prims.select(
        target > 1e-5, if_true * target, prims.select(target > -0.5, if_false, 0)
    )
    return prims.cast(per_box.sum(1) + presence.sum([1, 2, 3]), x.dtype)
