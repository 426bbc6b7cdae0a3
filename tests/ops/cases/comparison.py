import numpy as np

import oars
from tests.ops.table import ALL, INEXACT, OpCase, Sample, binary

REFERENCES = {
    oars.equal: np.equal,
    oars.not_equal: np.not_equal,
    oars.less_than: np.less,
    oars.less_equal: np.less_equal,
    oars.greater_than: np.greater,
    oars.greater_equal: np.greater_equal,
}


def pairs(draw):
    same = draw(2, 3)
    return [
        Sample(draw(9), draw(9)),
        Sample(same, same),
        Sample(draw(), draw()),
        Sample(draw(0), draw(0)),
    ]


def with_tolerances(draw):
    return [*pairs(draw), Sample(draw(30), draw(30), 0.4, 0.7)]


def unlike(draw):
    return [*pairs(draw), Sample(draw(2), draw(1, 2))]


CASES = [
    *[OpCase(op, wanted, ALL, binary(), order=0, special=2) for op, wanted in REFERENCES.items()],
    OpCase(oars.equal_all, np.array_equal, ALL, unlike, order=0),
    OpCase(oars.isclose, np.isclose, ALL, with_tolerances, order=0),
    OpCase(oars.isclose, np.isclose, INEXACT, pairs, order=0, special=2, name="isclose_extreme"),
    OpCase(oars.allclose, np.allclose, ALL, with_tolerances, order=0),
]
