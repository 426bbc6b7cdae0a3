import numpy as np

import oars
from _oars.methods import memory
from tests.ops.table import ALL, OpCase, unary


def asking(op, reference, dtype):
    return OpCase(op, reference, ALL, unary(), lambda _: dtype, order=0)


CASES = [
    asking(oars.shape, lambda x: np.array(x.shape), "int64"),
    asking(oars.numel, np.size, "int64"),
    asking(oars.rank, np.ndim, "int32"),
    asking(oars.is_empty, lambda x: x.size == 0, "bool"),
    OpCase(memory.dense, np.copy, ALL, unary()),
]
