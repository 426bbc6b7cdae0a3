"""RoI pooling, deformable convolution and YOLO's loss, against loops over single samples."""

import itertools
import math

import numpy as np
from oars.vision import ops

import oars
from tests.ops.table import OpCase, Sample

# Integers, so that no derivative is expected: inside, over the edges, tiny, reversed and outside.
BOXES = np.array(
    [[4, 8, 34, 28], [-24, -20, 72, 56], [17, 16, 20, 18], [32, 24, 8, 4], [72, 72, 96, 88]]
)


def interpolated(planes, y, x):
    """With zeros outside."""
    down, across = (
        np.maximum(1 - abs(np.arange(n) - at), 0) for n, at in zip(planes.shape[1:], (y, x))
    )
    return planes @ across @ down


def pooling(value):
    def reference(x, boxes, boxes_num, output_size, spatial_scale=1.0, **options):
        size = np.broadcast_to(output_size, 2)
        channels = x.shape[1] // (size.prod() if value is position_sensitive else 1)
        result = np.zeros((len(boxes), channels, *size))
        for n, (image, box) in enumerate(zip(x.repeat(boxes_num, 0), np.array(boxes))):
            for at in np.ndindex(*size):
                corners = box[1::-1], box[:1:-1]
                result[n, :, *at] = value(
                    image, *corners, np.array(at), size, spatial_scale, **options
                )
        return result

    return reference


def aligned_mean(image, low, high, at, size, scale, sampling_ratio=-1, aligned=True):
    low, high, limits = (
        low * scale - aligned / 2,
        high * scale - aligned / 2,
        np.array(image.shape[1:]),
    )
    step = (high - low if aligned else np.maximum(high - low, 1)) / size
    counts = np.full(2, sampling_ratio) if sampling_ratio > 0 else np.ceil(step).astype(int)
    total = 0
    for sample in itertools.product(*map(range, counts)):
        point = low + step * (at + (np.array(sample) + 0.5) / counts)
        if (point >= -1).all() and (point <= limits).all():
            total += interpolated(image, *point.clip(0, limits - 1)) / counts.prod()
    return total


def rounded(x):
    return np.sign(x) * np.floor(abs(x) + 0.5)


def patch(image, start, stop):
    (top, left), (bottom, right) = (np.maximum(x, 0).astype(int) for x in (start, stop))
    return image[:, top:bottom, left:right]


def maximum(image, low, high, at, size, scale):
    low, high = rounded(low * scale), rounded(high * scale)
    step = np.maximum(high - low + 1, 1) / size
    inside = patch(image, np.floor(at * step) + low, np.ceil((at + 1) * step) + low)
    return inside.max((1, 2)) if inside.size else 0


def position_sensitive(image, low, high, at, size, scale):
    low, high = rounded(low) * scale, (rounded(high) + 1) * scale
    step, own = np.maximum(high - low, 0.1) / size, image[at[0] * size[1] + at[1] :: size.prod()]
    inside = patch(own, np.floor(at * step + low), np.ceil((at + 1) * step + low))
    return inside.mean((1, 2)) if inside.size else 0


def regions(channels, *options):
    def samples(draw):
        counts = np.array([2, 0, 3], "int32")
        yield Sample(draw(1, channels, 2, 3), BOXES[:1], np.array([1]), (1, 2), 1 / 16)
        for each in options or [{}]:
            yield Sample(draw(3, channels, 4, 5), BOXES, counts, 2, 1 / 8, **each)
        yield Sample(draw(1, channels, 2, 2), BOXES[:0], np.array([0], "int32"), 2)

    return samples


def deformed(
    x,
    offset,
    weight,
    bias=None,
    stride=1,
    padding=0,
    dilation=1,
    deformable_groups=1,
    groups=1,
    mask=None,
):
    (outputs, width, *kernel), grid = weight.shape, offset.shape[2:]
    offset = offset.reshape(len(x), deformable_groups, *kernel, 2, *grid)
    mask = np.ones_like(offset[..., 0, :, :]) if mask is None else mask
    mask = mask.reshape(len(x), deformable_groups, *kernel, *grid)
    result = np.zeros((len(x), outputs, *grid)) + (0 if bias is None else bias[:, None, None])
    for n, at, tap in itertools.product(range(len(x)), np.ndindex(*grid), np.ndindex(*kernel)):
        usual = np.multiply(at, stride) - padding + np.multiply(tap, dilation)
        values = [
            interpolated(part, *(usual + offset[n, g, *tap, :, *at])) * mask[n, g, *tap, *at]
            for g, part in enumerate(np.split(x[n], deformable_groups))
        ]
        filters = weight[:, :, *tap].reshape(groups, -1, width)
        result[n, :, *at] += (filters @ np.reshape(values, (groups, width, 1))).ravel()
    return result


def deformations(draw):
    def small(*shape):
        return draw(*shape, low=-1, high=1)

    yield Sample(draw(1, 1, 2, 2), small(1, 4, 2, 1), draw(1, 1, 1, 2), mask=draw(1, 2, 2, 1))
    yield Sample(draw(2, 2, 3, 3), draw(2, 8, 2, 2), small(3, 2, 2, 2), draw(3))
    options = {"stride": [3, 2], "padding": [1, 0], "dilation": [2, 1], "mask": small(1, 6, 2, 1)}
    yield Sample(
        draw(1, 6, 4, 2),
        draw(1, 12, 2, 1),
        small(4, 3, 2, 1),
        None,
        deformable_groups=3,
        groups=2,
        **options,
    )
    yield Sample(draw(0, 1, 2, 2), draw(0, 2, 2, 2), draw(2, 1, 1, 1))


def overlap(a, b):
    a, b = np.array(a), np.array(b)
    low = np.maximum(a[:2] - a[2:] / 2, b[:2] - b[2:] / 2)
    shared = np.maximum(np.minimum(a[:2] + a[2:] / 2, b[:2] + b[2:] / 2) - low, 0).prod()
    return shared / (a[2:].prod() + b[2:].prod() - shared)


def cross_entropy(logit, label):
    return np.logaddexp(0, logit) - logit * label


def yolo(
    x,
    gt_box,
    gt_label,
    anchors,
    anchor_mask,
    classes,
    limit,
    ratio,
    gt_score=None,
    use_label_smooth=True,
    scale_x_y=1.0,
):
    side, losses = x.shape[2], np.zeros(len(x))
    anchors = np.reshape(anchors, (-1, 2)) / (ratio * side)
    smoothing = min(1 / classes, 1 / 40) * use_label_smooth
    for n, head in enumerate(x.reshape(len(x), len(anchor_mask), -1, side, side)):
        boxes, scores = {t: np.array(b) for t, b in enumerate(gt_box[n]) if min(b[2:]) > 0}, {}
        for t, box in boxes.items():
            best = np.argmax([overlap([0, 0, *each], [0, 0, *box[2:]]) for each in anchors])
            if best in anchor_mask:
                (i, j), slot = (box[:2] * side).astype(int), anchor_mask.index(best)
                raw, labels = (
                    head[slot, :, j, i],
                    abs((np.arange(classes) == gt_label[n, t]) - smoothing),
                )
                placing = cross_entropy(raw[:2], box[:2] * side - (i, j))
                placing += abs(raw[2:4] - np.log(box[2:] / anchors[best]))
                scores[slot, j, i] = score = 1 if gt_score is None else gt_score[n][t]
                losses[n] += score * (2 - math.prod(box[2:])) * placing.sum()
                losses[n] += score * cross_entropy(raw[5:], labels).sum()
        for slot, j, i in np.ndindex(len(anchor_mask), side, side):
            raw = head[slot, :, j, i]
            centre = (scale_x_y / (1 + np.exp(-raw[:2])) - (scale_x_y - 1) / 2 + (i, j)) / side
            guess = [*centre, *np.exp(raw[2:4]) * anchors[anchor_mask[slot]]]
            if (slot, j, i) in scores:
                losses[n] += scores[slot, j, i] * cross_entropy(raw[4], 1)
            elif all(overlap(guess, box) <= limit for box in boxes.values()):
                losses[n] += cross_entropy(raw[4], 0)
    return losses


# The first two share a cell and an anchor. Then come padding, and a box of another head.
TRUTH = (
    np.array(
        [
            [[5, 11, 6, 5], [3, 9, 5, 5], [0, 0, 0, 0]],
            [[9, 6, 2, 3], [11, 3, 13, 14], [14, 14, 6, 7]],
        ]
    )
    / 16
)
LABELS, ANCHORS = np.array([[1, 0, 0], [0, 1, 1]], "int32"), [4, 6, 12, 10, 24, 28]


def heads(draw):
    head, truth = draw(2, 14, 2, 2, low=-1, high=1), (draw.of(TRUTH), LABELS, ANCHORS)
    yield Sample(
        head, *truth, [2, 1], 2, 0.2, 16, draw(2, 3, low=0.1, high=1), False, scale_x_y=1.25
    )
    yield Sample(draw(2, 7, 1, 1), *truth, [1], 2, 0.7, 32)
    yield Sample(draw(2, 7, 1, 1), truth[0][:, :0], LABELS[:, :0], ANCHORS, [1], 2, 0.7, 32)


def loss_of_head(x):
    """Only the head has a gradient."""
    return ops.yolo_loss(x, oars.to_tensor(TRUTH), oars.to_tensor(LABELS), ANCHORS, [1], 2, 0.3, 16)


DTYPES = "float16", "float32", "float64"  # bfloat16 is widened as float16 is
ALIGNMENTS = {}, {"sampling_ratio": 2}, {"aligned": False}

CASES = [
    OpCase(ops.roi_align, pooling(aligned_mean), DTYPES, regions(1, *ALIGNMENTS)),
    OpCase(ops.roi_pool, pooling(maximum), DTYPES, regions(2)),
    OpCase(ops.psroi_pool, pooling(position_sensitive), DTYPES, regions(4)),
    OpCase(ops.deform_conv2d, deformed, DTYPES, deformations),
    OpCase(ops.yolo_loss, yolo, DTYPES[:2], heads, order=0),
    OpCase(
        loss_of_head,
        lambda x: yolo(x, TRUTH, LABELS, ANCHORS, [1], 2, 0.3, 16),
        ("float64",),
        lambda draw: [Sample(draw(2, 7, 2, 2))],
        order=1,
    ),
]
