import numpy as np
import scipy.integrate

import oars
from tests.ops.table import ALL, INEXACT, OpCase, Sample


def curves(draw):
    yield Sample(draw(2, 4), draw(2, 4))
    yield Sample(draw(2, 4))
    yield Sample(draw(3, 2), dx=0.25, axis=0)
    yield Sample(draw(2, 3, 2), draw(3), axis=1)
    yield Sample(draw(5), dx=draw())
    yield Sample(draw(2, 1))
    yield Sample(draw(0, 3))


def runs(draw):
    return [
        Sample(draw(2, 3), axis=1),
        Sample(draw(2, 3)),
        Sample(draw(2, 0), axis=0),
        Sample(draw()),
    ]


CASES = [
    OpCase(oars.trapezoid, np.trapezoid, INEXACT, curves),
    OpCase(oars.cumulative_trapezoid, scipy.integrate.cumulative_trapezoid, INEXACT, curves),
    OpCase(oars.cumsum, np.cumsum, ALL, runs, lambda dtype: dtype if dtype in INEXACT else "int64"),
]
