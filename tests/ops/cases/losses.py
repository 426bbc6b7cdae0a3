import functools
import itertools

import numpy as np
from oars.nn import functional as F
from scipy import special

from tests.ops.table import FLOATS, OpCase, Sample

CLASSES, SIGNS = np.array([2, 0, 1]), np.array([1, -1, -1])
REDUCE = {
    "mean": np.mean,
    "sum": np.sum,
    "none": np.asarray,
    "batchmean": lambda x: x.sum() / len(x),
}


def reducible(terms, default="mean"):
    return lambda *args, reduction=default, **options: REDUCE[reduction](terms(*args, **options))


def one_hot(label, count):
    return label[..., None] == np.arange(count)


def cross_entropy(
    x,
    label,
    weight=None,
    ignore_index=-100,
    reduction="mean",
    soft_label=False,
    axis=-1,
    use_softmax=True,
    label_smoothing=0.0,
):
    log_p = np.moveaxis(special.log_softmax(x, axis) if use_softmax else np.log(x), axis, -1)
    target = np.moveaxis(label, axis, -1) if soft_label else one_hot(label, x.shape[axis])
    target = target * (1 - label_smoothing) + label_smoothing / x.shape[axis]
    weights = np.ones(target.shape[:-1]) if weight is None else target @ weight
    weights = weights * (soft_label or label != ignore_index)
    loss = -(target * log_p).sum(-1) * weights
    if reduction == "mean" and (weight is not None or ignore_index >= 0):
        return loss.sum() / weights.sum()
    return REDUCE[reduction](np.expand_dims(loss, axis) if soft_label else loss)


def classified(draw):
    weight = draw(3, low=0.5)
    yield Sample(draw(3, 3), CLASSES)
    yield Sample(draw(3, 3), CLASSES, weight, ignore_index=1)
    yield Sample(draw(2, 3, 3), np.array([CLASSES, [-100, 1, 1]]), axis=1, reduction="none")
    yield Sample(draw(3, 3), CLASSES, weight, ignore_index=0, label_smoothing=0.25)
    yield Sample(draw(3, 2), draw(3, 2, low=0.1, high=1), weight, soft_label=True, axis=0)
    yield Sample(draw(3, 3, low=0.1, high=1), CLASSES, use_softmax=False, reduction="sum")
    yield Sample(draw(0, 3), CLASSES[:0], reduction="sum")


def nll_loss(x, label, weight=None, ignore_index=-100, reduction="mean"):
    weight = np.ones(x.shape[1]) if weight is None else weight
    return cross_entropy(
        np.exp(x), label, weight, ignore_index, reduction, axis=1, use_softmax=False
    )


def margin_cross_entropy(x, label, margin1, margin2, margin3, scale):
    x = np.where(one_hot(label, 3), np.cos(np.arccos(x) * margin1 + margin2) - margin3, x)
    return cross_entropy(x * scale, label)


def dice_loss(x, label):
    target = one_hot(label[..., 0], 3)
    return np.mean(1 - 2 * (x * target).sum((1, 2)) / ((x + target).sum((1, 2)) + 1e-5))


def pairs(x=None, y=None, **options):
    """`options` go to the second sample."""

    def samples(draw):
        for shape, extra in [((2, 3), {}), ((3,), options), ((), {})]:
            yield Sample(draw(*shape, **x or {}), draw(*shape, **y or {}), **extra)

    return samples


def logistic(x, y, pos_weight=1):
    return -pos_weight * y * special.log_expit(x) - (1 - y) * special.log_expit(-x)


def focal(x, y, normalizer=1, alpha=0.25, gamma=2.0):
    right = special.expit(x) * y + special.expit(-x) * (1 - y)
    return logistic(x, y) * (alpha * y + (1 - alpha) * (1 - y)) * (1 - right) ** gamma / normalizer


def poisson(x, y, log_input=True, full=False):
    stirling = np.where(y > 1, y * np.log(y) - y + np.log(2 * np.pi * y) / 2, 0)
    return (np.exp(x) - x * y if log_input else x - y * np.log(x + 1e-8)) + full * stirling


def gaussian(x, y, variance, full=False):
    variance = variance.reshape(len(x), -1)
    return (np.log(variance * (2 * np.pi) ** full) + (x - y) ** 2 / variance) / 2


def cosine_embedding(x, y, label, margin):
    cosine = (x * y).sum(1) / np.linalg.norm(x, axis=1) / np.linalg.norm(y, axis=1)
    return np.where(label == 1, 1 - cosine, np.maximum(cosine - margin, 0))


def triplet(x, near, far, margin=1.0, p=2, swap=False, distance_function=None):
    distance = distance_function or (lambda a, b: np.linalg.norm(a - b + 1e-6, p, axis=-1))
    negative = np.minimum(distance(x, far), distance(near if swap else x, far))
    return np.maximum(distance(x, near) - negative + margin, 0)


def triplets(**options):
    return lambda draw: [
        Sample(draw(2, 2), draw(2, 2), draw(2, 2), **each) for each in ({"margin": 3.0}, options)
    ]


def multi_margin(x, label, p=1, margin=1.0, weight=(1, 1, 1)):
    return [
        weight[own]
        * sum(max(0, margin - row[own] + other) ** p for other in np.delete(row, own))
        / 3
        for row, own in zip(x, label)
    ]


def multi_label_margin(x, label):
    lists = [list(itertools.takewhile(lambda each: each != -1, row)) for row in label]
    return [
        sum(max(0, 1 - row[own] + other) for own in right for other in np.delete(row, right)) / 3
        for row, right in zip(x, lists)
    ]


def npair(x, y, labels):
    alike = labels[:, None] == labels
    entropy = cross_entropy(x @ y.T, alike / alike.sum(1, keepdims=True), soft_label=True)
    return entropy + 0.002 / 4 * (x**2 + y**2).sum(1).mean()


def hsigmoid(x, label, num_classes, weight, bias, path_table=None, path_code=None):
    logits, losses = x @ weight.T + bias.T, []
    for row, own in enumerate(label):
        if path_table is None:
            digits = bin(own + num_classes)[2:]
            path = [(int(digits[:n], 2) - 1, int(digits[n])) for n in range(1, len(digits))]
        else:
            path = [each for each in zip(path_table[row], path_code[row]) if each[0] >= 0]
        losses.append([sum(logistic(logits[row, node], turn) for node, turn in path)])
    return np.array(losses)


def trees(draw):
    yield Sample(draw(3, 2), np.array([0, 3, 4]), 5, draw(4, 2), draw(4, 1))
    paths = np.array([[0, 2], [1, -1]]), np.array([[1, 0], [1, -1]])
    yield Sample(draw(2, 2), CLASSES[:2], 3, draw(3, 2), draw(3, 1), *paths)


def adaptive(x, label, head_weight, tail_weights, cutoffs, head_bias):
    head = special.softmax(x @ head_weight + head_bias, 1)
    tails = [
        special.softmax(x @ a @ b, 1) * head[:, [cutoffs[0] + n]]
        for n, (a, b) in enumerate(tail_weights)
    ]
    output = np.log(np.hstack([head[:, : cutoffs[0]], *tails])[range(len(x)), label])
    return output, -output.mean()


def clusters(draw):
    tails = [[draw(2, 1), draw(1, 2)] for _ in range(2)]
    return [Sample(draw(3, 2), np.array([1, 4, 3]), draw(2, 4), tails, [2, 4, 6], draw(4))]


def ctc(x, labels, durations, sizes, blank=0, reduction="mean"):
    """By trying every path."""
    p, losses = special.softmax(x, 2), []
    for sample, (label, duration, size) in enumerate(zip(labels, durations, sizes)):
        total = sum(
            p[range(duration), sample, path].prod()
            for path in itertools.product(range(x.shape[2]), repeat=duration)
            if [each for each, _ in itertools.groupby(path) if each != blank] == list(label[:size])
        )
        losses.append(-np.log(total) / (max(size, 1) if reduction == "mean" else 1))
    return REDUCE[reduction](losses)


def spoken(draw):
    yield Sample(draw(3, 2, 3), np.array([[1, 1], [2, -1]]), np.array([3, 2]), np.array([2, 1]))
    lengths = np.array([4, 2], "int32"), np.array([2, 0], "int32")
    yield Sample(draw(4, 2, 3), np.array([[0, 1], [0, 0]], "int32"), *lengths, 2, reduction="none")


def rnnt(x, labels, durations, sizes, fastemit_lambda):
    @functools.cache
    def rest(sample, frame, said):
        if frame == durations[sample]:
            return float(said == sizes[sample])
        p = np.exp(x[sample, frame, said])
        saying = said < sizes[sample] and p[labels[sample, said]] * rest(sample, frame, said + 1)
        return p[0] * rest(sample, frame + 1, said) + saying

    return [-np.log(rest(sample, 0, 0)) for sample in range(len(x))]


def transduced(draw):
    labels = np.array([[1, 1], [1, -1]]), np.array([2, 1]), np.array([2, 1])
    return [Sample(draw(2, 2, 3, 2, high=0), *labels, fastemit_lambda=0.0)]


def case(op, reference, samples):
    return OpCase(op, reference, FLOATS, samples)


SHARES, POSITIVE = {"low": 0.05, "high": 0.95}, {"low": 0.2}
CASES = [
    case(F.cross_entropy, cross_entropy, classified),
    case(
        F.softmax_with_cross_entropy,
        lambda x, y, return_softmax: (
            cross_entropy(x, y[:, 0], reduction="none")[:, None],
            special.softmax(x, 1),
        ),
        lambda draw: [Sample(draw(3, 3), CLASSES[:, None], return_softmax=True)],
    ),
    case(
        F.nll_loss,
        nll_loss,
        lambda draw: [
            Sample(draw(3, 3), CLASSES, draw(3, low=1), ignore_index=1),
            Sample(draw(1, 3, 3), np.array([[0, -100, 2]])),
            Sample(draw(3, 3), CLASSES, reduction="none"),
        ],
    ),
    case(
        F.margin_cross_entropy,
        margin_cross_entropy,
        lambda draw: [Sample(draw(3, 3, low=-0.9, high=0.9), CLASSES, 1.25, 0.5, 0.25, 4.0)],
    ),
    case(
        F.dice_loss,
        dice_loss,
        lambda draw: [Sample(draw(2, 2, 3, **SHARES), np.array([[[0], [2]], [[1], [1]]]))],
    ),
    case(F.mse_loss, reducible(lambda x, y: (x - y) ** 2), pairs(reduction="sum")),
    case(F.square_error_cost, lambda x, y: (x - y) ** 2, pairs()),
    case(F.l1_loss, reducible(lambda x, y: abs(x - y)), pairs(reduction="none")),
    case(
        F.smooth_l1_loss,
        reducible(
            lambda x, y, delta=1.0, is_huber=True: special.huber(delta, x - y) / (is_huber or delta)
        ),
        pairs(delta=2.0, is_huber=False),
    ),
    case(
        F.kl_div,
        reducible(
            lambda x, y, log_target=False: special.rel_entr(
                np.exp(y) if log_target else y, np.exp(x)
            )
        ),
        pairs(y=SHARES, log_target=True, reduction="batchmean"),
    ),
    case(
        F.poisson_nll_loss,
        reducible(poisson),
        pairs(POSITIVE, POSITIVE, log_input=False, full=True),
    ),
    case(
        F.gaussian_nll_loss,
        reducible(gaussian),
        lambda draw: [
            Sample(draw(2, 2), draw(2, 2), draw(2, 2, low=0.5)),
            Sample(draw(2, 3), draw(2, 3), draw(2, low=0.5), full=True, reduction="none"),
        ],
    ),
    case(
        F.binary_cross_entropy,
        reducible(lambda p, y: logistic(special.logit(p), y)),
        pairs(SHARES, SHARES, reduction="none"),
    ),
    case(
        F.binary_cross_entropy_with_logits,
        reducible(lambda x, y, weight=1, pos_weight=1: logistic(x, y, pos_weight) * weight),
        lambda draw: [
            Sample(draw.of([0, -2, 1.5]), draw(3, **SHARES)),
            Sample(
                draw(2, 2), draw(2, 2, **SHARES), draw(2, 1), pos_weight=draw(2), reduction="none"
            ),
        ],
    ),
    case(
        F.log_loss,
        lambda p, y: -y * np.log(p + 1e-4) - (1 - y) * np.log(1 - p + 1e-4),
        pairs(SHARES, SHARES),
    ),
    case(
        F.sigmoid_focal_loss,
        reducible(focal, "sum"),
        lambda draw: [
            Sample(draw(3), draw(3, **SHARES), draw(1, low=1)),
            *(Sample(draw(3), draw(3, **SHARES), alpha=0.5, gamma=gamma) for gamma in (0, 0.5)),
        ],
    ),
    case(
        F.soft_margin_loss,
        reducible(lambda x, y: -special.log_expit(x * y)),
        pairs(reduction="none"),
    ),
    case(
        F.multi_label_soft_margin_loss,
        reducible(lambda x, y, weight: (logistic(x, y) * weight).mean(-1)),
        lambda draw: [Sample(draw(2, 3), draw(2, 3, **SHARES), draw(3), reduction="none")],
    ),
    case(
        F.margin_ranking_loss,
        reducible(lambda x, y, sign, margin: np.maximum(margin - sign * (x - y), 0)),
        lambda draw: [Sample(draw(2, 3), draw(3), SIGNS, 0.5)],
    ),
    case(
        F.hinge_embedding_loss,
        reducible(lambda x, sign: np.where(sign == 1, x, np.maximum(1 - x, 0))),
        lambda draw: [Sample(draw(2, 3), SIGNS)],
    ),
    case(
        F.cosine_embedding_loss,
        reducible(cosine_embedding),
        lambda draw: [Sample(draw(3, 2), draw(3, 2), SIGNS, -0.5, reduction="none")],
    ),
    case(F.triplet_margin_loss, reducible(triplet), triplets(p=3, swap=True, reduction="none")),
    case(
        F.triplet_margin_with_distance_loss,
        reducible(triplet),
        triplets(distance_function=lambda x, y: abs(x - y), swap=True),
    ),
    case(
        F.multi_margin_loss,
        reducible(multi_margin),
        lambda draw: [
            Sample(draw(3, 3), CLASSES),
            Sample(draw(3, 3), CLASSES, 2, 0.5, draw(3), reduction="none"),
        ],
    ),
    case(
        F.multi_label_margin_loss,
        reducible(multi_label_margin),
        lambda draw: [Sample(draw(2, 3), np.array([[2, 0, -1], [1, -1, 2]]), reduction="none")],
    ),
    case(F.npair_loss, npair, lambda draw: [Sample(draw(3, 2), draw(3, 2), SIGNS)]),
    case(F.hsigmoid_loss, hsigmoid, trees),
    case(F.adaptive_log_softmax_with_loss, adaptive, clusters),
    case(F.ctc_loss, ctc, spoken),
    case(F.rnnt_loss, reducible(rnnt), transduced),
]
