import numpy as np

import oars
from tests.ops.table import ALL, BOOL, INEXACT, NUMBERS, REALS, OpCase, Sample, same_dtype, unary


def whole(function):
    return lambda x: function(x) if x.dtype.kind in "fc" else x


def places(draw):
    return [Sample(draw(2, 3, low=-100, high=100), decimals) for decimals in (1, -1, 12, -20)]


def rounded(x, decimals):
    return np.array([round(each, decimals) for each in x.ravel().tolist()]).reshape(x.shape)


def bounded(draw):
    yield Sample(draw(2, 3), -1, 2)
    yield Sample(draw(5), draw(low=-2, high=0), draw(1, low=1, high=2))
    yield Sample(draw(5), min=1)
    yield Sample(draw(), max=1)
    yield Sample(draw(0, 2), 0, 1)


def clip(x, min=-np.inf, max=np.inf):
    return np.clip(x.astype(float), min, max).astype(x.dtype)


CASES = [
    OpCase(oars.floor, whole(np.floor), BOOL + REALS, unary(), special=1),
    OpCase(oars.ceil, whole(np.ceil), BOOL + REALS, unary(), special=1),
    OpCase(oars.trunc, whole(np.trunc), BOOL + REALS, unary(), special=1),
    OpCase(oars.frac, lambda x: x - whole(np.trunc)(x), REALS, unary(), special=1),
    OpCase(oars.round, whole(np.rint), NUMBERS, unary(), special=1),
    OpCase(oars.round, rounded, REALS, places, same_dtype, order=0, name="round_decimals"),
    OpCase(oars.clip, clip, REALS, bounded),
    OpCase(
        lambda x: oars.clip(x, 1),
        lambda x: np.maximum(x, np.ones_like(x)),
        REALS,
        unary(),
        special=1,
        name="clip_below",
    ),
    OpCase(oars.nan_to_num, np.nan_to_num, ALL, unary()),
    OpCase(
        lambda x: oars.nan_to_num(x, 1, 2, 3),
        lambda x: np.nan_to_num(x, nan=1, posinf=2, neginf=3),
        INEXACT,
        unary(),
        special=1,
        name="nan_to_num_given",
    ),
]
