import numpy as np

import oars
from tests.ops.table import ALL, OpCase, Sample


def calls(*rows):
    """Samples from an input shape and the other arguments."""
    return lambda draw: [Sample(draw(*shape), *rest) for shape, *rest in rows]


def reshape(x, shape):
    return x.reshape([x.shape[a] if n == 0 and x.size else n for a, n in enumerate(shape)])


def unsqueeze(x, axes):
    for axis in np.atleast_1d(axes):
        x = np.expand_dims(x, axis)
    return x


def flatten(x, start=0, stop=-1):
    stop = stop % max(x.ndim, 1) + 1
    return x.reshape(*x.shape[:start], int(np.prod(x.shape[start:stop])), *x.shape[stop:])


def expand(x, shape):
    return np.broadcast_to(x, np.broadcast_shapes(x.shape, [1 if n < 0 else n for n in shape]))


def as_strided(x, shape, stride):
    return np.lib.stride_tricks.as_strided(x.ravel(), shape, [n * x.itemsize for n in stride])


CASES = [
    OpCase(
        oars.reshape,
        reshape,
        ALL,
        calls(
            ((2, 3), [3, -1]),
            ((2, 3, 2), [0, 6]),
            ((), [1]),
            ((0, 3), [3, 0]),
            ((6,), [np.array(2), 3]),
        ),
    ),
    OpCase(
        oars.transpose,
        np.transpose,
        ALL,
        calls(((2, 3, 2), [2, 0, -2]), ((), []), ((0, 2), [1, 0])),
    ),
    OpCase(
        oars.unsqueeze, unsqueeze, ALL, calls(((2, 3), [0, -1]), ((), 0), ((2, 3), np.array(1)))
    ),
    OpCase(oars.squeeze, np.squeeze, ALL, calls(((2, 1, 3), 1), ((1, 0, 1), (0, -1)))),
    OpCase(oars.flatten, flatten, ALL, calls(((2, 3, 2), 1), ((2, 3, 2), 0, 1), ((),), ((2, 0),))),
    OpCase(oars.ravel, np.ravel, ALL, calls(((2, 3),), ((),), ((2, 0),))),
    OpCase(
        oars.unflatten,
        lambda x, axis, shape: x.reshape(*x.shape[:axis], *shape, *x.shape[axis + 1 :]),
        ALL,
        calls(((2, 4), 1, [2, -1]), ((4, 2), 0, [np.array(2), 2]), ((0, 4), 1, [2, 2])),
    ),
    OpCase(oars.expand, expand, ALL, calls(((3, 1), [2, -1, 2]), ((), [2]), ((1,), [0]))),
    OpCase(
        oars.as_strided,
        as_strided,
        ALL,
        calls(((2, 3), [3, 2], [1, 2]), ((4,), [2, 0], [1, 1])),
        exceptions={"strided": "it shows the memory under a view, and not the view"},
    ),
]
