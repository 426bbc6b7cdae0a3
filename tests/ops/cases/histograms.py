import numpy as np

import oars
from tests.ops.table import FLOATS, INTS, REALS, OpCase, Sample

LABELS = np.array([3, 0, 3, 1])


def counts(draw):
    yield Sample(draw(9, low=0))
    yield Sample(draw(4, low=0), minlength=6)
    yield Sample(draw(0), minlength=2)


def weighted_counts(draw):
    return [Sample(LABELS, draw(4))]


def ranges(draw):
    yield Sample(draw(3, 5), 4)
    yield Sample(draw(20), 3, -1, 2)


def histogram(x, bins, low=None, high=None, weight=None, density=False):
    return np.histogram(x, bins, None if low is None else (low, high), density, weight)[0]


def densities(draw):
    yield Sample(draw(9), 3, -2, 2, weight=draw(9, low=1))
    yield Sample(draw(9), 4, density=True)


def edges(x, bins, *ends):
    return np.histogram_bin_edges(x, bins, ends or None)


def grids(draw):
    yield Sample(draw(9, 2), [2, 3])
    yield Sample(draw(2, 5, 2), [2, 2], [-2, 2, 0, 3], True, draw(2, 5, low=1))
    yield Sample(draw(9, 1), (draw.of([-2, 0, 3]),))


def histogramdd(x, bins, ranges=None, density=False, weights=None):
    ranges, weights = (
        ranges and np.reshape(ranges, (-1, 2)),
        None if weights is None else weights.ravel(),
    )
    return np.histogramdd(x.reshape(-1, x.shape[-1]), bins, ranges, density, weights)


def float32(dtype):
    return "float32"


CASES = [
    OpCase(oars.bincount, np.bincount, INTS, counts, order=0),
    OpCase(oars.bincount, np.bincount, FLOATS, weighted_counts, name="bincount_weighted"),
    OpCase(oars.histogram, histogram, REALS, ranges, order=0),
    OpCase(oars.histogram, histogram, REALS, densities, float32, order=0, name="histogram_density"),
    OpCase(oars.histogram_bin_edges, edges, REALS, ranges, float32, order=0),
    OpCase(oars.histogramdd, histogramdd, FLOATS, grids, order=0),
]
