"""Between boxes and what a detector predicts: offsets from a prior box, or from a cell."""

from __future__ import annotations

from collections.abc import Sequence

from _oars import ops
from _oars.engine import prims
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_int, as_ints
from _oars.ops.vision.boxes import checked, rounded_like


def halves(boxes: Tensor) -> tuple[Tensor, Tensor]:
    """The first two of four coordinates, and the last two."""
    return boxes[..., :2], boxes[..., 2:]


def _centre_and_size(priors: Tensor, offset: int) -> tuple[Tensor, Tensor]:
    low, high = halves(priors)
    size = high - low + offset
    return low + size / 2, size


def decoded(priors: Tensor, shift: Tensor, log_scale: Tensor, offset: int) -> tuple[Tensor, Tensor]:
    """The two corners of the priors, once moved by a fraction of their size and scaled."""
    centre, size = _centre_and_size(priors, offset)
    centre, size = shift * size + centre, prims.exp(log_scale) * size
    return centre - size / 2, centre + size / 2 - offset


@op(public=False)
def box_coder(
    prior_box: Tensor,
    prior_box_var: Tensor | Sequence[float] | None,
    target_box: Tensor,
    code_type: str = "encode_center_size",
    box_normalized: bool = True,
    axis: int = 0,
    name: str | None = None,
) -> Tensor:
    """Encode each of N boxes as its offsets from each of M priors, or decode such offsets.

    Args:
        prior_box: `[M, 4]`, as x1, y1, x2, y2.
        prior_box_var: The units of the offsets: `[M, 4]`, four numbers, or None for 1.
        target_box: Boxes of `[N, 4]` to encode, or offsets of `[N, M, 4]` to decode.
        code_type: "encode_center_size" or "decode_center_size". Both give `[N, M, 4]`.
        box_normalized: If False, coordinates are pixels, and a box includes its last one.
        axis: In decoding, the axis of the offsets along which the priors are shared: 0 or 1.

    >>> prior, box = oars.to_tensor([[0.0, 0, 2, 2]]), oars.to_tensor([[1.0, 0, 3, 2]])
    >>> oars.vision.ops.box_coder(prior, [0.5, 1, 1, 1], box).tolist()
    [[[1.0, 0.0, 0.0, 0.0]]]
    """
    priors, offset = checked(prior_box, "prior_box", "priors", 4), int(not box_normalized)
    if isinstance(prior_box_var, Tensor):
        units = prims.cast(checked(prior_box_var, "prior_box_var", *priors.dims), priors.dtype)
    else:
        listed = [1.0] * 4 if prior_box_var is None else prior_box_var
        if not isinstance(listed, list | tuple) or len(listed) != 4:
            raise TypeError(f"prior_box_var must be a Tensor or 4 numbers, got {prior_box_var!r}")
        units = ops.to_tensor([listed], priors.dtype)
    if code_type == "encode_center_size":
        low, high = halves(checked(target_box, "target_box", "boxes", 4).unsqueeze(1))
        centre, size = _centre_and_size(priors, offset)
        parts = ((high + low) / 2 - centre) / size, prims.log(abs((high - low + offset) / size))
        return rounded_like(ops.concat(parts, -1) / units, target_box)
    if code_type != "decode_center_size":
        choices = "'encode_center_size' or 'decode_center_size'"
        raise ValueError(f"code_type must be {choices}, got {code_type!r}")
    if axis not in (0, 1):
        raise ValueError(f"axis must be 0 or 1, got {axis}")
    sizes = (priors.dims[0], "boxes") if axis else ("boxes", priors.dims[0])
    offsets = checked(target_box, "target_box", *sizes, 4) * units.unsqueeze(axis)
    corners = decoded(priors.unsqueeze(axis), *halves(offsets), offset)
    return rounded_like(ops.concat(corners, -1), target_box)


@op(public=False)
def yolo_box(
    x: Tensor,
    img_size: Tensor,
    anchors: Sequence[int],
    class_num: int,
    conf_thresh: float,
    downsample_ratio: int,
    clip_bbox: bool = True,
    name: str | None = None,
    scale_x_y: float = 1.0,
    iou_aware: bool = False,
    iou_aware_factor: float = 0.5,
) -> tuple[Tensor, Tensor]:
    """The boxes in pixels, and their scores for each class, from the output of a YOLOv3 head.

    They are `[N, boxes, 4]` and `[N, boxes, class_num]`, with a box for each anchor and cell.

    Args:
        x: `[N, anchors * (5 + class_num), height, width]`.
        img_size: Each image's height and width, `[N, 2]`.
        anchors: A width and a height for each anchor, in pixels, in one flat list.
        class_num: How many classes there are.
        conf_thresh: Both results are zero where the confidence is lower.
        downsample_ratio: How many pixels of the network's input a cell spans.
        clip_bbox: Whether boxes are cut at the image's edges.
        scale_x_y: Widens the range of a centre about the middle of its cell.
        iou_aware: Whether the channels start with a predicted overlap for each anchor.
        iou_aware_factor: That overlap's weight in its geometric mean with the confidence.

    >>> x, size = oars.zeros([1, 6, 1, 1]), oars.to_tensor([[8, 8]], "int32")
    >>> [each.tolist() for each in oars.vision.ops.yolo_box(x, size, [2, 4], 1, 0.1, 8)]
    [[[[3.0, 2.0, 5.0, 6.0]]], [[[0.25]]]]
    """
    sides = as_ints(anchors, "anchors")
    if not sides or len(sides) % 2:
        raise ValueError(f"anchors must be pairs of width and height, got {list(sides)}")
    count, fields = len(sides) // 2, 5 + as_int(class_num, "class_num")
    head = checked(x, "x", "images", count * (fields + bool(iou_aware)), "height", "width")
    images, channels, height, width = head.dims
    limits = prims.cast(checked(img_size, "img_size", images, 2), head.dtype)
    cells = head[:, channels - count * fields :].reshape([images, count, fields, height, width])
    confidence = prims.sigmoid(cells[:, :, 4])
    if iou_aware:
        iou = prims.sigmoid(head[:, :count])
        confidence = confidence ** (1 - iou_aware_factor) * iou**iou_aware_factor
    lows, highs = [], []
    for n, steps in enumerate((width, height)):
        limit = limits[:, 1 - n].reshape([images, 1, 1, 1])
        cell = prims.cast(prims.positions(confidence.dims, 3 - n), head.dtype)
        within = prims.sigmoid(cells[:, :, n]) * scale_x_y
        centre = (cell + within - (scale_x_y - 1) / 2) * limit / steps
        anchor = ops.to_tensor(sides[n::2], head.dtype).reshape([count, 1, 1])
        size = prims.exp(cells[:, :, n + 2]) * anchor * limit / (steps * downsample_ratio)
        low, high = centre - size / 2, centre + size / 2
        lows.append(ops.fmax(low, ops.zeros([], low.dtype)) if clip_bbox else low)
        highs.append(ops.fmin(high, limit - 1) if clip_bbox else high)
    confidence = confidence.unsqueeze(-1)
    scores = confidence * prims.sigmoid(cells[:, :, 5:].moveaxis(2, -1))
    boxes, scores = (
        rounded_like(prims.select(confidence < conf_thresh, 0, each), x).flatten(1, 3)
        for each in (ops.stack(lows + highs, -1), scores)
    )
    return boxes, scores
