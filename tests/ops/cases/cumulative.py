import numpy as np

import oars
from tests.ops.table import ALL, BOOL, INEXACT, NUMBERS, REALS, OpCase, Sample, same_dtype


def runs(draw):
    return [
        Sample(draw(2, 3), axis=1),
        Sample(draw(2, 3)),
        Sample(draw(2, 0), axis=0),
        Sample(draw()),
    ]


def along_dim(draw):
    return [Sample(*each.args, each.kwargs.get("axis")) for each in runs(draw)]


def logcumsumexp(x, axis=None):
    return np.log(np.cumsum(np.exp(x.astype(float)), axis))


def running(choose):
    def reference(x, axis=None):
        x, axis = (x.ravel(), 0) if axis is None else (x, axis)
        rows = np.moveaxis(x, axis, -1)
        indices = np.zeros(rows.shape, np.int64)
        for *row, end in np.ndindex(rows.shape):
            indices[*row, end] = end - choose(rows[*row, end::-1])
        indices = np.moveaxis(indices, -1, axis)
        return np.take_along_axis(x, indices, axis), indices

    return reference


CASES = [
    OpCase(oars.cumsum, np.cumsum, ALL, runs, lambda dtype: dtype if dtype in INEXACT else "int64"),
    OpCase(oars.cumprod, np.cumprod, NUMBERS, along_dim, same_dtype),
    OpCase(oars.logcumsumexp, logcumsumexp, REALS, runs),
    OpCase(oars.cummax, running(np.argmax), BOOL + REALS, runs),
    OpCase(oars.cummin, running(np.argmin), BOOL + REALS, runs),
]
