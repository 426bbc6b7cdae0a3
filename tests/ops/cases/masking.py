import numpy as np

import oars
from tests.ops.cases.shaping import calls
from tests.ops.table import ALL, OpCase, Sample, same_dtype

MASK = np.array([[True, False, True], [False, False, True]])


def masked_select(x, mask):
    x, mask = np.broadcast_arrays(x, mask)
    return x[mask]


def masked_scatter(x, mask, value):
    x, mask = (each.copy() for each in np.broadcast_arrays(x, mask))
    x[mask] = value.ravel()[: mask.sum()]
    return x


def fillings(draw):
    yield Sample(draw(2, 3), MASK[0], draw())
    yield Sample(draw(3), MASK, 1)
    yield Sample(draw(2, 3), MASK, draw(2, 1))


CASES = [
    OpCase(
        oars.masked_select,
        masked_select,
        ALL,
        calls(((2, 3), MASK), ((3,), MASK), ((), np.array(True)), ((0, 3), MASK[0])),
    ),
    OpCase(
        oars.masked_fill, lambda x, mask, value: np.where(mask, value, x), ALL, fillings, same_dtype
    ),
    OpCase(
        oars.masked_scatter,
        masked_scatter,
        ALL,
        lambda draw: [Sample(draw(2, 3), mask, draw(2, 2)) for mask in (MASK, MASK[0])],
    ),
]
