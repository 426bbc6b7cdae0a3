import numpy as np

import oars
from tests.ops.table import ALL, OpCase, Sample, unary

MASK = np.array([True, False, True])


def choices(draw):
    return [
        Sample(MASK, draw(2, 3), draw(2, 1)),
        Sample(MASK, draw(), draw(3)),
        Sample(MASK, draw(0, 1), draw(1)),
    ]


CASES = [
    OpCase(oars.where, np.where, ALL, choices),
    OpCase(oars.nonzero, np.argwhere, ALL, unary(), order=0),
]
