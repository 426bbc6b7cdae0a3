import numpy as np

import oars
from tests.ops.cases.reduction import summed_dtype
from tests.ops.table import ALL, INEXACT, NUMBERS, REALS, OpCase, Sample, over_axes, reducing


def sample_of(function):
    return reducing(lambda x, **where: function(x, ddof=1, **where))


def spread_out(draw):
    """Of a single element the spread is NaN, which has no derivative to check."""
    return [each for each in over_axes(empty=False)(draw) if each.args[0].ndim]


def logsumexp(x, **where):
    return np.log(np.exp(x.astype(float)).sum(**where))


def limits(draw):
    yield Sample(draw(3, 2), 2, 0, 2.0)
    yield Sample(draw(2, 3, 2), 1.0, -2, 6.0)
    yield Sample(draw(2, 3), np.inf, 1, 2.0)
    yield Sample(draw(2, 3), 0.5, 1, 5.0)
    yield Sample(draw(0, 3), 2, 1, 1.0)


def renorm(x, p, axis, max_norm):
    result = x.copy()
    for part in np.moveaxis(result, axis, 0):
        if part.size:
            part *= min(1, max_norm / np.linalg.norm(part.ravel(), p))
    return result


CASES = [
    OpCase(oars.var, sample_of(np.var), NUMBERS, spread_out),
    OpCase(oars.std, sample_of(np.std), NUMBERS, spread_out),
    OpCase(oars.nansum, reducing(np.nansum), ALL, over_axes(), summed_dtype),
    OpCase(oars.nanmean, reducing(np.nanmean), NUMBERS, over_axes(empty=False)),
    OpCase(oars.count_nonzero, reducing(np.count_nonzero), ALL, over_axes(), order=0),
    OpCase(oars.logsumexp, reducing(logsumexp), REALS, over_axes(empty=False)),
    OpCase(oars.renorm, renorm, INEXACT, limits),
]
