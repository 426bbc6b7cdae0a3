import numpy as np
from oars.nn import functional as F

from tests.ops.table import FLOATS, INTS, OpCase, Sample

IDS = np.array([[2, 0], [2, 1]])


def embedding(ids, weight, padding_idx=None):
    table = weight.copy()
    if padding_idx is not None:
        table[padding_idx] = 0
    return table[ids]


def tables(draw):
    yield Sample(IDS, draw(3, 2))
    yield Sample(IDS.astype("int32"), draw(3, 2), -1)
    yield Sample(IDS[0, 0, ...], draw(3, 2))
    yield Sample(IDS[:0], draw(3, 2))


def renormalised(ids, weight, limit):
    norms = np.linalg.norm(weight, axis=1, keepdims=True)
    named = np.isin(np.arange(len(weight)), ids)[:, None]
    return np.where(named & (norms > limit), weight * limit / norms, weight)


def with_and_without_size(draw):
    yield Sample(draw(2, 3, low=0), 5)
    yield Sample(draw.of([1, 3]))
    yield Sample(draw(low=0), 4)
    yield Sample(draw(0, 2), 4)


CASES = [
    OpCase(F.embedding, embedding, FLOATS, tables),
    OpCase(
        F.embedding_renorm_, renormalised, FLOATS, lambda d: [Sample(IDS, d(4, 2), 1.5)], order=0
    ),
    OpCase(F.one_hot, lambda x, count=4: np.eye(count)[x], INTS, with_and_without_size, order=0),
    OpCase(
        F.sequence_mask,
        lambda x, size=3: np.int64(np.arange(size) < x[..., None]),
        INTS,
        with_and_without_size,
        order=0,
    ),
    OpCase(
        F.label_smooth,
        lambda label, prior=1 / 3: 0.9 * label + 0.1 * prior,
        FLOATS,
        lambda draw: [Sample(draw(2, 3)), Sample(draw(2, 3), draw(1, 3))],
    ),
    OpCase(
        F.bilinear,
        lambda x, y, weight, bias=0: np.sum(x @ weight * y, -1).T + bias,
        FLOATS,
        lambda d: [
            Sample(d(2, 2), d(2, 1), d(2, 2, 1), d(1, 2)),
            Sample(d(3, 2), d(3, 4), d(5, 2, 4)),
        ],
        slack=4,
    ),
]
