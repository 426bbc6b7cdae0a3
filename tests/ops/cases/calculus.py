import numpy as np
import scipy.integrate
from scipy.integrate import trapezoid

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


def steps(draw):
    yield Sample(draw(2, 4))
    yield Sample(draw(4, 2), 2, 0)
    yield Sample(draw(2, 2), prepend=draw(2, 1), append=draw(2, 2))
    yield Sample(draw(2), 5)


CASES = [
    OpCase(oars.trapezoid, trapezoid, INEXACT, curves),
    OpCase(oars.cumulative_trapezoid, scipy.integrate.cumulative_trapezoid, INEXACT, curves),
    OpCase(oars.diff, np.diff, ALL, steps),
]
