import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import oars
from _oars.ops.shaping import views as aliasing
from tests.ops.cases.shaping import calls
from tests.ops.table import ALL, COMPLEX, OpCase, Sample, unary

PAIRS = calls(((3, 2),), ((2,),), ((0, 2),))


def as_real(z):
    return np.stack([z.real, z.imag], -1)


def as_complex(x):
    return x[..., 0] + 1j * x[..., 1]


def unfold(x, axis, size, step):
    windows = sliding_window_view(x, size, axis)
    return windows.take(range(0, windows.shape[axis % x.ndim], step), axis % x.ndim)


def resize(x, shape):
    x = x.copy()
    x.resize(shape, refcheck=False)
    return x


CASES = [
    OpCase(oars.view, np.reshape, ALL, calls(((2, 4), [2, -1, 2]), ((), [1]), ((0, 2), [2, 0]))),
    OpCase(
        oars.view_as,
        lambda x, other: x.reshape(other.shape),
        ALL,
        lambda draw: [Sample(draw(6), np.zeros((2, 3), "int32"))],
    ),
    OpCase(oars.as_real, as_real, COMPLEX, unary()),
    OpCase(oars.view_as_real, as_real, COMPLEX, unary()),
    OpCase(oars.as_complex, as_complex, ("float32", "float64"), PAIRS),
    OpCase(oars.view_as_complex, as_complex, ("float32", "float64"), PAIRS),
    OpCase(
        oars.unfold,
        unfold,
        ALL,
        calls(((5, 2), 0, 3, 1), ((2, 5, 1), -2, 2, 3), ((3,), 0, 3, 9), ((0, 3), 1, 2, 1)),
    ),
    OpCase(aliasing.resize, resize, ALL, calls(((2, 3), [4]), ((3,), [2, 2]), ((2,), []))),
    OpCase(
        aliasing.set,
        lambda x, source: source,
        ALL,
        lambda draw: [Sample(draw(2), draw(3, 2))],
        order=0,
    ),
]
