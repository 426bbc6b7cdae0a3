import numpy as np

import oars
from tests.ops.table import REALS, OpCase, Sample, reducing


def of_fractions(function):
    def reference(x, q, axis=None, keepdim=False, interpolation="linear"):
        x = x.astype(float) if interpolation in ("linear", "midpoint") else x
        return function(x, q, axis, keepdims=keepdim, method=interpolation)

    return reference


def medians(draw):
    yield Sample(draw(2, 4), axis=1)
    yield Sample(draw(3, 2), axis=0, keepdim=True)
    yield Sample(draw(3, 3))
    yield Sample(draw())
    yield Sample(draw(0, 3), axis=1)


def lower_median(x, axis, mode):
    index = np.argsort(x, axis, kind="stable").take([(x.shape[axis] - 1) // 2], axis)
    return np.take_along_axis(x, index, axis).squeeze(axis), index.squeeze(axis)


def lower_medians(draw):
    return [Sample(draw(3, 4), axis=axis, mode="min") for axis in (0, -1)]


def fractions(draw):
    yield Sample(draw(2, 4), 0.3, axis=1)
    yield Sample(draw(2, 2, 3), [0, 0.7, 1], axis=(0, 2), keepdim=True)
    yield Sample(draw(5), np.array([0.125, 0.625]))
    yield Sample(draw(), 0.5)
    for interpolation in ("lower", "higher", "nearest", "midpoint"):
        yield Sample(draw(5), [0.125, 0.375], interpolation=interpolation)


def averaged(dtype):
    return "float64" if dtype == "float64" else "float32"


CASES = [
    OpCase(oars.median, reducing(np.median), REALS, medians, averaged),
    OpCase(oars.median, lower_median, REALS, lower_medians, name="median_lower"),
    OpCase(oars.nanmedian, reducing(np.median), REALS, medians, averaged),
    OpCase(oars.quantile, of_fractions(np.quantile), REALS, fractions),
    OpCase(oars.nanquantile, of_fractions(np.nanquantile), REALS, fractions),
]
