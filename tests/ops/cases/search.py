import numpy as np

import oars
from tests.ops.table import ALL, REALS, OpCase, Sample, unary

MASK = np.array([True, False, True])


def choices(draw):
    return [
        Sample(MASK, draw(2, 3), draw(2, 1)),
        Sample(MASK, draw(), draw(3)),
        Sample(MASK, draw(0, 1), draw(1)),
    ]


def searches(draw):
    ordered = draw.of([0, 1, 1, 3])
    yield Sample(ordered, draw(2, 3))
    yield Sample(ordered, ordered, right=True)
    yield Sample(draw.of([[0, 1, 2], [1, 1, 3]]), draw(2, 4))
    yield Sample(draw(0), draw())
    yield Sample(ordered, draw(0))


def count_below(ordered, values, right=False):
    rows = ordered if ordered.ndim == 1 else ordered[:, None]
    return (np.less_equal if right else np.less)(rows, values[..., None]).sum(-1)


def buckets(draw):
    return [Sample(draw(2, 3), draw.of([0, 1, 3]), right=right) for right in (False, True)]


def members(draw):
    pool = draw(5)
    yield Sample(np.concatenate([pool[:2], draw(4)]).reshape(2, 3), pool)
    yield Sample(pool, pool[:1], invert=True)
    yield Sample(draw(), draw(0))


CASES = [
    OpCase(oars.where, np.where, ALL, choices),
    OpCase(oars.nonzero, np.argwhere, ALL, unary(), order=0),
    OpCase(oars.argwhere, np.argwhere, ALL, unary(), order=0),
    OpCase(oars.searchsorted, count_below, REALS, searches, order=0),
    OpCase(
        oars.bucketize,
        lambda x, edges, right: count_below(edges, x, right),
        REALS,
        buckets,
        order=0,
    ),
    OpCase(oars.isin, np.isin, ALL, members, order=0),
]
