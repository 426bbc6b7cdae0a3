import numpy as np

import oars
from tests.ops.table import BOOL, REALS, OpCase, Sample, unary


def order(x, axis=-1, descending=False):
    keys = np.atleast_1d(x).astype(float)
    return np.argsort(-keys if descending else keys, axis, kind="stable").reshape(x.shape)


def picked(x, indices, axis):
    return (np.take_along_axis(x, indices, axis) if x.ndim else x), indices


def sort(x, axis=-1, descending=False):
    return picked(x, order(x, axis, descending), axis)[0]


def topk(x, k, axis=-1, largest=True):
    indices = order(x, axis, largest)
    return picked(x, indices.take(range(int(k)), axis) if x.ndim else indices, axis)


def one_of_each_row(choose):
    def reference(x, *args, axis=-1, keepdim=False):
        if not x.ndim:
            return x, 0
        indices = np.expand_dims(np.apply_along_axis(choose, axis, x, *args), axis)
        return [each if keepdim else each.squeeze(axis) for each in picked(x, indices, axis)]

    return reference


def mode_index(row):
    values, counts = np.unique(row, return_counts=True)
    return np.flatnonzero(row == values[counts.argmax()])[-1]


def index_of(extreme):
    def reference(x, axis=None, keepdim=False, dtype="int64"):
        return extreme(x, axis, keepdims=keepdim).astype(dtype)

    return reference


def sorts(draw):
    yield Sample(draw(2, 4))
    yield Sample(draw(3, 2, 2), axis=0, descending=True)
    yield Sample(draw(37), descending=True)
    yield Sample(draw())
    yield Sample(draw(2, 0))


def tops(draw):
    yield Sample(draw(2, 5), 2)
    yield Sample(draw(4, 2), np.array(3), axis=0, largest=False)
    yield Sample(draw(3), 3)
    yield Sample(draw(), 1)
    yield Sample(draw(0, 3), 2)


def rows(*args):
    def samples(draw):
        yield Sample(draw(2, 5), *args)
        yield Sample(draw(4, 2), *args, axis=0, keepdim=True)
        yield Sample(draw(), *[1 for _ in args])

    return samples


def extremes(draw):
    yield Sample(draw(2, 5))
    yield Sample(draw(2, 5), keepdim=True, dtype="int32")
    yield Sample(draw(2, 4, 3), axis=1)
    yield Sample(draw(2, 4), axis=-1, keepdim=True)
    yield Sample(draw())
    yield Sample(draw(0, 3), axis=1)


ORDERED = BOOL + REALS

CASES = [
    OpCase(oars.sort, sort, ORDERED, sorts),
    OpCase(oars.msort, lambda x: sort(x, 0), ORDERED, unary()),
    OpCase(oars.argsort, order, ORDERED, sorts, order=0),
    OpCase(oars.topk, topk, ORDERED, tops),
    OpCase(oars.kthvalue, one_of_each_row(lambda row, k: order(row)[k - 1]), ORDERED, rows(3)),
    OpCase(oars.mode, one_of_each_row(mode_index), ORDERED, rows()),
    OpCase(oars.argmax, index_of(np.argmax), ORDERED, extremes, order=0),
    OpCase(oars.argmin, index_of(np.argmin), ORDERED, extremes, order=0),
]
