import numpy as np

import oars
from tests.ops.cases.indexing import with_item
from tests.ops.cases.shaping import calls
from tests.ops.table import ALL, OpCase, Sample


def index(x, axes, starts, ends, strides=(1, 1)):
    slices = [slice(None)] * x.ndim
    for axis, *bounds in zip(axes, starts, ends, strides):
        slices[axis] = slice(*bounds)
    return tuple(slices)


def sliced(x, *bounds):
    return x[index(x, *bounds)]


def crop(x, shape, offsets=(0, 0)):
    return x[tuple(slice(at, None if n < 0 else at + n) for n, at in zip(shape, offsets))]


CASES = [
    OpCase(
        oars.slice,
        sliced,
        ALL,
        calls(((3, 4), [1, -2], [-9, 1], [-1, 2**62]), ((3,), [0], [np.array(2)], [1])),
    ),
    OpCase(
        oars.strided_slice,
        sliced,
        ALL,
        calls(((3, 4), [0, 1], [0, 9], [3, 0], [2, -2]), ((4,), [0], [3], [-5], [np.array(-1)])),
    ),
    OpCase(
        oars.slice_scatter,
        lambda x, value, *bounds: with_item(x, index(x, *bounds), value),
        ALL,
        lambda draw: [Sample(draw(2, 4), draw(*s), [1], [3], [0], [-2]) for s in [(2, 2), (1,)]],
    ),
    OpCase(
        oars.select_scatter,
        lambda x, values, axis, at: with_item(x, (*[slice(None)] * axis, at), values),
        ALL,
        lambda draw: [Sample(draw(2, 3), draw(2), 1, -1), Sample(draw(3), draw(), 0, 1)],
    ),
    OpCase(
        oars.narrow,
        lambda x, axis, start, length: x.take(range(start, start + length), axis),
        ALL,
        calls(((2, 4), -1, 1, 2), ((4,), 0, -3, 3), ((4,), 0, np.array(4), 0)),
    ),
    OpCase(oars.crop, crop, ALL, calls(((3, 4), [2, -1], [1, np.array(1)]), ((2, 2), [0, 1]))),
]
