import numpy as np

from tests.ops.cases.shaping import calls
from tests.ops.table import ALL, OpCase, method

SIZES = calls(((3,), [2, 1]), ((), []), ((2,), [np.array(0), 2]))

CASES = [
    OpCase(method("new_zeros"), lambda x, size: np.zeros(size, x.dtype), ALL, SIZES, order=0),
    OpCase(method("new_empty"), lambda x, size: np.zeros(size, x.dtype), ALL, SIZES, order=0),
    OpCase(method("new_ones"), lambda x, size: np.ones(size, x.dtype), ALL, SIZES, order=0),
    OpCase(
        method("new_full"),
        lambda x, size, value: np.full(size, value, x.dtype),
        ALL,
        calls(((3,), [2, 1], 7)),
        order=0,
    ),
]
