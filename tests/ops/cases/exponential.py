import numpy as np
import scipy.special

import oars
from tests.ops.table import FLOATS, NUMBERS, REALS, OpCase, binary, unary


def in_floats(function):
    return lambda *arrays: function(
        *[x if x.dtype.kind in "fc" else x.astype(float) for x in arrays]
    )


CASES = [
    OpCase(oars.exp, in_floats(np.exp), NUMBERS, unary(), special=1),
    OpCase(oars.log, in_floats(np.log), NUMBERS, unary(low=0.2), special=1),
    OpCase(oars.sqrt, in_floats(np.sqrt), NUMBERS, unary(low=0.2), special=1),
    OpCase(oars.expm1, in_floats(np.expm1), NUMBERS, unary(), special=1),
    OpCase(oars.log1p, in_floats(np.log1p), NUMBERS, unary(low=-0.8), special=1),
    OpCase(oars.log2, in_floats(np.log2), NUMBERS, unary(low=0.2), special=1),
    OpCase(oars.log10, in_floats(np.log10), NUMBERS, unary(low=0.2), special=1),
    OpCase(oars.rsqrt, in_floats(lambda x: 1 / np.sqrt(x)), NUMBERS, unary(low=0.2), special=1),
    OpCase(oars.sigmoid, in_floats(lambda x: 1 / (1 + np.exp(-x))), NUMBERS, unary(), special=1),
    OpCase(oars.logaddexp, in_floats(np.logaddexp), REALS, binary(), special=2),
    OpCase(oars.logit, scipy.special.logit, FLOATS, unary(low=0.05, high=0.95), special=1),
    OpCase(
        lambda x: oars.logit(x, 0.125),
        lambda x: scipy.special.logit(x.clip(0.125, 0.875)),
        FLOATS,
        unary(low=-0.5, high=1.5),
        special=1,
        name="logit_eps",
    ),
]
