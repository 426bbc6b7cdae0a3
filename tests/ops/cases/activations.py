import numpy as np
from oars.nn import functional as F
from scipy import special

import oars
from tests.ops.table import FLOATS, REALS, OpCase, Sample, unary


def pointwise(op, reference, dtypes=FLOATS, **others):
    return OpCase(op, reference, dtypes, unary(low=-7, high=7), **others)


def elu(x, alpha=1.0):
    return np.where(x > 0, x, alpha * np.expm1(x))


def celu(x, alpha):
    return alpha * elu(x / alpha)


def silu(x):
    return x * special.expit(x)


def softplus(x, beta=1, threshold=20):
    return np.where(beta * x > threshold, x, np.logaddexp(0, beta * x) / beta)


def hardswish(x):
    return np.where(x <= -3, -0.0, x * (np.clip(x + 3, 0, 6) / 6))


def prelu(x, weight, data_format="NCHW"):
    slopes = weight[:, None] if data_format == "NCHW" and weight.size > 1 else weight
    return np.where(x > 0, x, x * slopes)


def with_slopes(draw):
    yield Sample(draw(2, 3, 2), draw(3))
    yield Sample(draw(2, 2, 3), draw(3), "NLC")
    yield Sample(draw(4), draw(1))


def maxout(x, groups, axis=1):
    moved = np.moveaxis(x, axis, -1)
    return np.moveaxis(moved.reshape(*moved.shape[:-1], -1, groups).max(-1), -1, axis)


def glu(x, axis=-1):
    value, gate = np.split(x, 2, axis)
    return value * special.expit(gate)


def swiglu(x, y=None):
    gate, value = np.split(x, 2, -1) if y is None else (x, y)
    return silu(gate) * value


CASES = [
    pointwise(F.relu, lambda x: np.where(x <= 0, np.zeros_like(x), x), REALS, special=1),
    pointwise(F.relu6, lambda x: np.clip(x, 0, 6).astype(x.dtype), REALS),
    pointwise(F.leaky_relu, lambda x: np.maximum(x, 0.01 * x)),
    pointwise(F.thresholded_relu, lambda x: np.where(x > 1, x, 0)),
    pointwise(F.hardtanh, lambda x: np.clip(x, -1, 1)),
    pointwise(F.hardsigmoid, lambda x: np.clip(x * 0.1666667 + 0.5, 0, 1)),
    pointwise(F.hardswish, hardswish, special=1),
    pointwise(F.hardshrink, lambda x: np.where(abs(x) < 0.5, 0, x)),
    pointwise(F.softshrink, lambda x: x - np.clip(x, -0.5, 0.5)),
    pointwise(F.elu, elu, special=1),
    pointwise(F.selu, lambda x: 1.0507009873554805 * elu(x, 1.6732632423543772)),
    pointwise(F.swish, silu),
    pointwise(F.mish, lambda x: x * np.tanh(np.logaddexp(0, x)), special=1),
    pointwise(F.log_sigmoid, special.log_expit),
    pointwise(F.softsign, lambda x: x / (1 + abs(x))),
    pointwise(F.tanhshrink, lambda x: x - np.tanh(x)),
    OpCase(F.celu, celu, FLOATS, lambda draw: [Sample(draw(2, 3), 2.0), Sample(draw(), 1.0)]),
    OpCase(F.softplus, softplus, FLOATS, lambda draw: [Sample(draw(9), 2, 3), Sample(draw())]),
    OpCase(F.prelu, prelu, FLOATS, with_slopes),
    OpCase(
        F.maxout, maxout, FLOATS, lambda d: [Sample(d(1, 6, 2, 1), 3), Sample(d(2, 1, 1, 4), 2, -1)]
    ),
    OpCase(F.glu, glu, FLOATS, lambda draw: [Sample(draw(2, 4)), Sample(draw(2, 3), 0)]),
    OpCase(F.swiglu, swiglu, FLOATS, lambda draw: [Sample(draw(2, 4)), Sample(draw(3), draw(3))]),
    OpCase(
        oars.softmax,
        lambda x, dim=None: special.softmax(x, {2: 1, 3: 0}[x.ndim] if dim is None else dim),
        FLOATS,
        lambda draw: [Sample(draw(2, 3)), Sample(draw(2, 3, 2)), Sample(draw(2, 3), dim=0)],
    ),
]
