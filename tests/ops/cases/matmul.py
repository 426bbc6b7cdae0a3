import numpy as np

import oars
from tests.ops.table import ALL, OpCase, Sample

SHAPES = [
    ((2, 3), (3, 2)),
    ((3,), (3,)),
    ((2, 2, 3), (3,)),
    ((3,), (2, 3, 1)),
    ((2, 1, 3), (3, 2)),
    ((2, 1, 2, 2), (3, 2, 1)),
    ((2, 0), (0, 3)),
]


def products(draw):
    yield from (Sample(draw(*a), draw(*b)) for a, b in SHAPES)
    yield Sample(draw(3, 2), draw(1, 3), True, True)


def matmul(x, y, transpose_x=False, transpose_y=False):
    return np.matmul(
        x.swapaxes(-1, -2) if transpose_x else x, y.swapaxes(-1, -2) if transpose_y else y
    )


CASES = [OpCase(oars.matmul, matmul, ALL, products)]
