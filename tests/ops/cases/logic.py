import numpy as np

import oars
from tests.ops.table import ALL, BOOL, INTS, OpCase, binary, unary

CASES = [
    OpCase(oars.logical_and, np.logical_and, ALL, binary(), order=0),
    OpCase(oars.logical_or, np.logical_or, ALL, binary(), order=0),
    OpCase(oars.logical_xor, np.logical_xor, ALL, binary(), order=0),
    OpCase(oars.logical_not, np.logical_not, ALL, unary(), order=0, special=1),
    OpCase(oars.bitwise_and, np.bitwise_and, BOOL + INTS, binary(), order=0, special=2),
    OpCase(oars.bitwise_or, np.bitwise_or, BOOL + INTS, binary(), order=0, special=2),
    OpCase(oars.bitwise_xor, np.bitwise_xor, BOOL + INTS, binary(), order=0, special=2),
    OpCase(oars.bitwise_not, np.invert, BOOL + INTS, unary(), order=0, special=1),
]
