import numpy as np
import scipy.special
from oars.nn import functional as F

from tests.ops.table import FLOATS, OpCase, Sample, unary


def rows(draw):
    return [
        Sample(draw(2, 3), -1),
        Sample(draw(2, 3, 2), 1),
        Sample(draw(37), 0),
        Sample(draw(0, 2), 1),
    ]


def layer_norm(x, shape, weight=1, bias=0):
    axes = tuple(range(-np.size(shape), 0))
    centred = x - x.mean(axes, keepdims=True)
    return centred / np.sqrt(x.var(axes, keepdims=True) + 1e-5) * weight + bias


def normalised(draw):
    return [
        Sample(draw(2, 3), 3, draw(3), draw(3)),
        Sample(draw(2, 2, 3), [2, 3]),
        Sample(draw(0, 3), 3),
    ]


def tanh_gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def affine(draw):
    return [Sample(draw(2, 1, 3), draw(3, 2), draw(2)), Sample(draw(3), draw(3, 4))]


CASES = [
    OpCase(F.softmax, scipy.special.softmax, FLOATS, rows),
    OpCase(F.log_softmax, scipy.special.log_softmax, FLOATS, rows),
    OpCase(F.layer_norm, layer_norm, FLOATS, normalised),
    OpCase(F.gelu, lambda x: x * scipy.special.ndtr(x), FLOATS, unary(), special=1),
    OpCase(lambda x: F.gelu(x, True), tanh_gelu, FLOATS, unary(), name="gelu_tanh"),
    OpCase(F.silu, lambda x: x * scipy.special.expit(x), FLOATS, unary(), special=1),
    OpCase(F.linear, lambda x, w, b=0: x @ w + b, FLOATS, affine, slack=4),
]
