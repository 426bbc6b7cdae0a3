import itertools

import numpy as np

import oars
from tests.ops.table import ALL, OpCase, Sample

REPEATS = [[2, 2, 0], [2, 2, 0], [1, 1, 3], [2, 2, 0]]


def unique(x, *wanted, axis=None):
    return np.unique(x.ravel() if axis is None else x, *wanted, axis=axis)


def unique_consecutive(x, *wanted, axis=None):
    rows = x.ravel() if axis is None else np.moveaxis(x, axis, 0)
    counts = np.array([len(list(run)) for _, run in itertools.groupby(rows.tolist())], "int64")
    values = np.moveaxis(rows[counts.cumsum() - 1], 0, axis or 0)
    return (values, np.arange(len(counts)).repeat(counts), counts) if wanted else values


def repeats(*wanted):
    def samples(draw):
        for axis in (None, 0, -1):
            yield Sample(draw.of(REPEATS), *wanted, axis=axis)
        yield Sample(draw(9))
        yield Sample(draw(), *wanted)
        yield Sample(draw(0), *wanted)

    return samples


CASES = [
    OpCase(oars.unique, unique, ALL, repeats(True, True, True), order=0),
    OpCase(oars.unique_consecutive, unique_consecutive, ALL, repeats(True, True), order=0),
]
