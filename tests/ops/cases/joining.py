import numpy as np

import oars
from tests.ops.table import ALL, OpCase, Sample


def pieces(draw):
    yield Sample([draw(2, 1), draw(2, 3), draw(2, 0)], -1)
    yield Sample([draw(2, 2), draw(1, 2)], np.array(0))


def layers(draw):
    return [Sample([draw(2, 3), draw(2, 3)], 1), Sample([draw(), draw()]), Sample([draw(0)], -1)]


CASES = [
    OpCase(oars.concat, np.concatenate, ALL, pieces),
    OpCase(oars.stack, np.stack, ALL, layers),
]
