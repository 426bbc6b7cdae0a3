import numpy as np
import scipy.linalg

import oars
from tests.ops.table import ALL, OpCase, Sample


def ranks(draw):
    return [Sample(draw(), draw(2), draw(2, 3), draw(1, 2, 1)), Sample(draw(0))]


def lists(*groups):
    return lambda draw: [Sample([draw(*shape) for shape in group]) for group in groups]


CASES = [
    OpCase(oars.atleast_1d, np.atleast_1d, ALL, ranks),
    OpCase(oars.atleast_2d, np.atleast_2d, ALL, ranks),
    OpCase(oars.atleast_3d, np.atleast_3d, ALL, ranks),
    OpCase(oars.hstack, np.hstack, ALL, lists([(2, 1), (2, 3)], [(), (2,), (0,)])),
    OpCase(oars.vstack, np.vstack, ALL, lists([(3,), (2, 3)], [(), ()])),
    OpCase(oars.dstack, np.dstack, ALL, lists([(2,), (1, 2), (1, 2, 2)], [()])),
    OpCase(oars.column_stack, np.column_stack, ALL, lists([(2,), (2, 3)], [(), (1, 2)])),
    OpCase(
        oars.block_diag,
        lambda blocks: scipy.linalg.block_diag(*blocks),
        ALL,
        lists([(2, 2), (), (3,)], [(0, 2), (1, 1), (2, 0)]),
    ),
]
