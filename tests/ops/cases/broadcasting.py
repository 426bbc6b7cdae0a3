import numpy as np

import oars
from tests.ops.cases.stacking import lists
from tests.ops.table import ALL, OpCase, Sample


def grids(draw):
    yield Sample(draw(2), draw(3))
    yield Sample(draw(2), draw(3), draw(), indexing="xy")
    yield Sample(draw(0))


CASES = [
    OpCase(
        oars.expand_as,
        lambda x, y: np.broadcast_to(x, y.shape),
        ALL,
        lambda draw: [Sample(draw(2, 1), np.zeros((2, 2, 3), "int32"))],
    ),
    OpCase(
        oars.broadcast_tensors,
        lambda tensors: np.broadcast_arrays(*tensors),
        ALL,
        lists([(2, 1), (3,), ()], [(0,), (2, 1)]),
    ),
    OpCase(oars.meshgrid, lambda *x, indexing="ij": np.meshgrid(*x, indexing=indexing), ALL, grids),
]
