"""The ops on boxes, against references that take one box, or one pair, at a time."""

import itertools
import math

import numpy as np
from oars.vision import ops
from scipy.special import expit

from _oars.ops.vision.anchors import anchor_generator
from _oars.ops.vision.nms import multiclass_nms
from tests.ops.table import OpCase, Sample

WIDE = ("float32", "float64")


def boxes(draw, *shape):
    """On a grid, so that some coincide and some overlaps equal a threshold."""
    low = draw.rng.integers(0, 6, (*shape, 2))
    return draw.of(np.concatenate([low, low + draw.rng.integers(1, 7, (*shape, 2))], -1))


def scores(draw, *shape):
    """In eighths, so that many tie."""
    return draw.of(draw.rng.integers(0, 9, shape) / 8)


def iou(a, b, offset=0):
    width, height = np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])
    if width < 0 or height < 0:
        return 0
    common = (width + offset) * (height + offset)
    return common / (sum(np.prod(x[2:] - x[:2] + offset) for x in (a, b)) - common)


def greedy(shapes, order, threshold, offset=0, eta=1):
    kept = []
    for n in order:
        if all(iou(shapes[n], shapes[k], offset) <= threshold for k in kept):
            kept.append(n)
            threshold *= eta if threshold > 0.5 else 1
    return kept


def ranked(values, above=-math.inf, count=-1):
    order = sorted(np.flatnonzero(values > above), key=lambda n: -values[n])
    return order if count < 0 else order[:count]


def nms(shapes, threshold, values=None, kinds=None, categories=None, top_k=None):
    order = range(len(shapes)) if values is None else ranked(values)
    if kinds is None:
        return np.int64(greedy(shapes, order, threshold))
    each = [greedy(shapes, [n for n in order if kinds[n] == c], threshold) for c in categories]
    return np.int64([n for n in order if any(n in kept for kept in each)][:top_k])


def nms_samples(draw):
    yield Sample(boxes(draw, 12), 0.25)
    yield Sample(boxes(draw, 20), 0.5, scores(draw, 20))
    kinds = draw.rng.integers(0, 3, 20)
    yield Sample(boxes(draw, 20), 0.25, scores(draw, 20), kinds, [0, 2], 5)
    yield Sample(boxes(draw, 0), 0.5, scores(draw, 0))


def table(images):
    """From each image's (class, score, box, index)."""
    found = [each for image in images for each in image]
    rows = np.reshape([[label, score, *box] for label, score, box, _ in found], (-1, 6))
    return rows, np.int32([x[3] for x in found]).reshape(-1, 1), np.int32(list(map(len, images)))


def multiclass(shapes, values, counts, least, top_k, keep, threshold, normalized, eta, background):
    images = []
    for image in range(len(shapes if counts is None else counts)):
        found = []
        for label in (each for each in range(values.shape[1]) if each != background):
            if counts is None:
                own, score = shapes[image], values[image, label]
                index = image * len(own) + np.arange(len(own))
            else:
                rois = np.arange(counts[image]) + counts[:image].sum()
                own, score = shapes[rois, label], values[rois, label]
                index = rois * values.shape[1] + label
            kept = greedy(own, ranked(score, least, top_k), threshold, 1 - normalized, eta)
            kept = kept if counts is None else sorted(kept)
            found += [(label, score[n], own[n], index[n]) for n in kept]
        images.append([found[n] for n in sorted(ranked(np.array([x[1] for x in found]), -1, keep))])
    return table(images)


def multiclass_samples(draw):
    given = boxes(draw, 2, 14), scores(draw, 2, 3, 14), None
    yield Sample(*given, 0.25, 9, 7, 0.25, True, 1.0, 0)
    yield Sample(*given, 0.0, -1, -1, 0.75, False, 0.75, -1)
    yield Sample(*given, 1.0, -1, 5, 0.5, True, 1.0, -1)
    counts = np.int32([9, 0, 5])
    yield Sample(boxes(draw, 14, 3), scores(draw, 14, 3), counts, 0.1, 6, 8, 0.25, False, 1.0, 2)


def matrix(shapes, values, least, final, top_k, keep, gaussian, sigma, background, normalized, _):
    images = []
    for image, own in enumerate(shapes):
        found = []
        for label in (each for each in range(values.shape[1]) if each != background):
            order, worst = ranked(values[image, label], least, top_k), []
            for place, n in enumerate(order):
                overlaps = [iou(own[n], own[k], 1 - normalized) for k in order[:place]]
                decays = [
                    math.exp((w * w - x * x) * sigma) if gaussian else (1 - x) / (1 - w)
                    for x, w in zip(overlaps, worst)
                ]
                worst.append(max(overlaps, default=0))
                score = values[image, label, n] * min([1, *decays])
                found.append((label, score, own[n], image * len(own) + n))
        images.append([found[n] for n in ranked(np.array([x[1] for x in found]), final, keep)])
    rows, index, counts = table(images)
    return rows, counts, index


def matrix_samples(draw):
    given = boxes(draw, 2, 9) + draw(2, 9, 4, low=0, high=0.5), draw(2, 3, 9, low=0, high=1)
    yield Sample(*given, 0.2, 0.1, 6, 8, False, 2.0, 0, True, True)
    yield Sample(*given, 0.0, 0.0, -1, -1, True, 1.5, -1, False, True)
    yield Sample(*given, 1.0, 0.0, -1, -1, False, 2.0, -1, True, True)


def decode(prior, delta, offset):
    size = prior[2:] - prior[:2] + offset
    centre, reach = prior[:2] + size * (0.5 + delta[:2]), size * np.exp(delta[2:]) / 2
    return np.concatenate([centre - reach, centre + reach - offset])


def box_coder(priors, units, target, code_type="encode", box_normalized=True, axis=0):
    units, offset = np.broadcast_to(units, priors.shape), 1 - box_normalized
    out = np.empty((len(target), len(priors), 4) if target.ndim == 2 else target.shape)
    for i, j in np.ndindex(out.shape[:2]):
        if target.ndim == 3:
            k = i if axis else j
            out[i, j] = decode(priors[k], target[i, j] * units[k], offset)
            continue
        (a, b), (low, high) = priors[j].reshape(2, 2), target[i].reshape(2, 2)
        size = b - a + offset
        shift = ((low + high) / 2 - a) / size - 0.5
        out[i, j] = np.concatenate([shift, np.log((high - low + offset) / size)]) / units[j]
    return out


def box_coder_samples(draw):
    priors, units, decoding = boxes(draw, 3), draw(3, 4, low=0.2, high=1), "decode_center_size"
    yield Sample(priors, units, boxes(draw, 2))
    yield Sample(priors, [0.5, 0.5, 2, 2], boxes(draw, 2), box_normalized=False)
    yield Sample(priors, units, draw(2, 3, 4), decoding)
    yield Sample(priors, units, draw(3, 2, 4), decoding, False, 1)
    yield Sample(priors, units, boxes(draw, 0))


def yolo_box(x, sizes, anchors, classes, least, ratio, clip, scale_x_y=1, iou_aware=False):
    (images, _, height, width), count = x.shape, len(anchors) // 2
    out = np.zeros((images, count, height, width, 4 + classes))
    for n, a, row, column in np.ndindex(out.shape[:4]):
        cell = x[n, count * iou_aware + a * (5 + classes) :, row, column][: 5 + classes]
        confidence = expit(cell[4])
        if iou_aware:
            confidence = math.sqrt(confidence * expit(x[n, a, row, column]))
        whole = sizes[n, ::-1]
        step = whole / (width, height)
        centre = ((expit(cell[:2]) - 0.5) * scale_x_y + 0.5 + (column, row)) * step
        reach = np.exp(cell[2:4]) * anchors[2 * a : 2 * a + 2] * step / ratio / 2
        low, high = centre - reach, centre + reach
        if clip:
            low, high = np.maximum(low, 0), np.minimum(high, whole - 1)
        if confidence >= least:
            out[n, a, row, column] = *low, *high, *confidence * expit(cell[5:])
    return np.split(out.reshape(images, -1, 4 + classes), [4], -1)


def yolo_box_samples(draw):
    given = np.int32([[20, 30], [16, 9]]), [3, 4, 10, 8], 2, 0.3, 8
    yield Sample(draw(2, 14, 2, 3), *given, True)
    yield Sample(draw(2, 16, 2, 3), *given, False, scale_x_y=1.25, iou_aware=True)


def laid_out(features, centre, sizes, variance=(0.1, 0.1, 0.2, 0.2)):
    out = np.empty((*features.shape[2:], len(sizes), 4))
    for row, column, n in np.ndindex(out.shape[:3]):
        middle, reach = centre(np.array([column, row])), np.divide(sizes[n], 2)
        out[row, column, n] = *(middle - reach), *(middle + reach)
    return out, np.broadcast_to(variance, out.shape)


def prior_box(x, image, smallest, largest, ratios, flip=False, clip=False, steps=None, **order):
    whole, sizes = np.array(image.shape[:1:-1]), []
    others = [each for r in ratios if r != 1 for each in ([r, 1 / r] if flip else [r])]
    for size, most in itertools.zip_longest(smallest, largest):
        square = [[(size * most) ** 0.5] * 2] if most else []
        oblong = [(size * r**0.5, size / r**0.5) for r in others]
        sizes += [(size, size), *(square + oblong if order else oblong + square)]
    step = steps or whole / x.shape[:1:-1]
    out, variances = laid_out(x, lambda cell: (cell + 0.5) * step / whole, sizes / whole)
    return out.clip(0, 1) if clip else out, variances


def prior_box_samples(draw):
    given = draw(1, 1, 2, 3), draw(1, 1, 10, 12), [2, 4]
    yield Sample(*given, [5, 9], [1, 2, 3], flip=True, clip=True)
    yield Sample(*given, [5, 9], [2], steps=[3, 4], min_max_aspect_ratios_order=True)
    yield Sample(*given, [], [1])


def square_stride_anchors(x, sizes, ratios):
    sides = {0.5: (23, 12), 1: (16, 16), 2: (11, 22)}  # Faster R-CNN's, for a stride of 16
    shapes = [np.multiply(sides[ratio], size / 16) - 1 for ratio in ratios for size in sizes]
    return laid_out(x, lambda cell: cell * 16 + 7.5, shapes)


def proposals(values, deltas, sizes, anchors, units, first, last, threshold, least, eta, offset, _):
    images = []
    for score, delta, size in zip(values, deltas, sizes):
        score, delta = np.moveaxis(score, 0, -1).ravel(), np.moveaxis(delta, 0, -1).reshape(-1, 4)
        delta = np.minimum(delta * units.reshape(-1, 4), [np.inf] * 2 + [math.log(62.5)] * 2)
        own = np.array([decode(a, d, offset) for a, d in zip(anchors.reshape(-1, 4), delta)])
        own = own.clip(0, np.tile(size[::-1], 2) - offset)
        large = (own[:, 2:] - own[:, :2] + offset).min(1) >= max(least, 1)
        order = [n for n in ranked(score, count=first) if large[n]]
        kept = greedy(own, order, threshold, offset, eta)[:last]
        images.append([[*own[n], score[n]] for n in kept] or [[0.0] * 5])
    return *np.split(np.concatenate(images), [4], 1), np.int32(list(map(len, images)))


def proposal_samples(draw):
    given = draw(2, 2, 2, 3), draw(2, 8, 2, 3, low=-1, high=1), draw.of([[3, 3], [9, 12]])
    given += boxes(draw, 2, 3, 2), draw(2, 3, 2, 4, low=0.2, high=1)
    yield Sample(*given, 9, 4, 0.4, 0.1, 1.0, False, True)
    yield Sample(*given, -1, 20, 0.7, 4.0, 0.8, True, True)  # the first image is too small


def distribute(shapes, lowest, highest, level, scale, offset, counts):
    sides = np.sqrt((shapes[:, 2:] - shapes[:, :2] + offset).prod(1))
    levels = np.floor(np.log2(sides / scale) + level).clip(lowest, highest)
    members = [np.flatnonzero(levels == each) for each in range(lowest, highest + 1)]
    owner = np.repeat(np.arange(len(counts)), counts)
    return (
        [shapes[each] for each in members],
        np.int32(np.argsort(np.concatenate(members)))[:, None],
        [np.int32(np.bincount(owner[each], minlength=len(counts))) for each in members],
    )


def distribute_samples(draw):
    yield Sample(boxes(draw, 12), 2, 5, 4, 4, False, np.int32([7, 0, 5]))
    yield Sample(boxes(draw, 5), 1, 2, 2, 5, True, np.int64([5]))
    yield Sample(boxes(draw, 0), 2, 3, 2, 4, False, np.int32([0]))


# As in Paddle, no gradient passes through any of these.
CASES = [
    OpCase(ops.nms, nms, WIDE, nms_samples, order=0),
    OpCase(multiclass_nms, multiclass, WIDE, multiclass_samples, order=0),
    OpCase(ops.matrix_nms, matrix, WIDE, matrix_samples, order=0),
    OpCase(ops.box_coder, box_coder, WIDE, box_coder_samples, order=0),
    OpCase(ops.yolo_box, yolo_box, WIDE, yolo_box_samples, order=0),
    OpCase(ops.prior_box, prior_box, WIDE, prior_box_samples, order=0),
    OpCase(
        anchor_generator,
        square_stride_anchors,
        WIDE,
        lambda draw: [Sample(draw(1, 1, 2, 3), [32, 64], [0.5, 1, 2])],
        order=0,
    ),
    OpCase(ops.generate_proposals, proposals, WIDE, proposal_samples, order=0),
    OpCase(ops.distribute_fpn_proposals, distribute, WIDE, distribute_samples, order=0),
]
