import numpy as np

import oars
from tests.ops.table import NUMBERS, OpCase, unary


def in_floats(function):
    return lambda x: function(x if x.dtype.kind in "fc" else x.astype(np.float64))


CASES = [
    OpCase(oars.exp, in_floats(np.exp), NUMBERS, unary(), special=1),
    OpCase(oars.log, in_floats(np.log), NUMBERS, unary(low=0.2), special=1),
    OpCase(oars.sqrt, in_floats(np.sqrt), NUMBERS, unary(low=0.2), special=1),
]
