import numpy as np

import oars
from tests.ops.table import ALL, BOOL, INTS, OpCase, binary, unary


def logical_shift(x, y):
    width, pairs = 8 * x.itemsize, np.broadcast(x, y)
    values = [int(a) % 2**width >> int(n) if 0 <= n < width else 0 for a, n in pairs]
    return np.array(values, np.uint64).reshape(pairs.shape).astype(x.dtype)


CASES = [
    OpCase(oars.logical_and, np.logical_and, ALL, binary(), order=0),
    OpCase(oars.logical_or, np.logical_or, ALL, binary(), order=0),
    OpCase(oars.logical_xor, np.logical_xor, ALL, binary(), order=0),
    OpCase(oars.logical_not, np.logical_not, ALL, unary(), order=0, special=1),
    OpCase(oars.bitwise_and, np.bitwise_and, BOOL + INTS, binary(), order=0, special=2),
    OpCase(oars.bitwise_or, np.bitwise_or, BOOL + INTS, binary(), order=0, special=2),
    OpCase(oars.bitwise_xor, np.bitwise_xor, BOOL + INTS, binary(), order=0, special=2),
    OpCase(oars.bitwise_not, np.invert, BOOL + INTS, unary(), order=0, special=1),
    OpCase(oars.bitwise_left_shift, np.left_shift, INTS, binary(), order=0, special=2),
    OpCase(oars.bitwise_right_shift, np.right_shift, INTS, binary(), order=0, special=2),
    OpCase(
        lambda x, y: oars.bitwise_right_shift(x, y, False),
        logical_shift,
        INTS,
        binary(),
        order=0,
        special=2,
        name="logical_right_shift",
    ),
]
