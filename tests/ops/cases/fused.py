import numpy as np
from oars.incubate.nn import functional as F
from scipy.special import erf, expit, softmax

from _oars.ops.nn.ranged_attention import block_attention
from tests.ops.table import OpCase, Sample

DTYPES = ("float32", "float64", "bfloat16")


def rms_norm(x, weight, shift, epsilon, begin_norm_axis, bias=0, residual=0):
    total = x + bias + residual
    rows = total.reshape(*x.shape[:begin_norm_axis], -1)
    result = rows / np.sqrt((rows**2).mean(-1, keepdims=True) + epsilon) * weight + shift
    return result.reshape(x.shape), total


def to_rms_norm(draw):
    yield Sample(draw(2, 3), draw(3), draw(3), 0.1, 1, bias=draw(3), residual=draw(2, 3))
    yield Sample(draw(2, 2, 2), draw(4), draw(4), 0.1, 1)


def layer_norm(x, weight, shift, epsilon, residual_alpha, bias, residual):
    total = x + bias + residual * residual_alpha
    mean, variance = total.mean(1), total.var(1)
    result = (total - mean[:, None]) / np.sqrt(variance + epsilon)[:, None]
    return total if weight is None else result * weight + shift, total, mean, variance


def to_layer_norm(draw):
    for affine in (draw(3), draw(3)), (None, None):
        yield Sample(draw(2, 3), *affine, 0.1, 0.5, bias=draw(3), residual=draw(2, 3))


def bias_act(x, bias, act_method):
    gate, value = np.split(x + bias, 2, -1)
    return gate * value * (expit(gate) if act_method == "swiglu" else (1 + erf(gate / 2**0.5)) / 2)


def to_activate(draw):
    return [Sample(draw(2, 4), draw(4), act_method=each) for each in ("swiglu", "geglu")]


def rotary(q, k, v, time_major=False):
    def turned(x):
        positions = np.arange(3).reshape((3, 1, 1, 1) if time_major else (3, 1, 1))
        pairs = (x[..., ::2] + 1j * x[..., 1::2]) * np.exp(1j * positions * np.array([1, 0.01]))
        return np.stack([pairs.real, pairs.imag], -1).reshape(x.shape)

    return turned(q), turned(k), turned(v)


def to_rotate(draw):
    yield Sample(draw(1, 3, 2, 4), draw(1, 3, 1, 4), draw(1, 3, 1, 4))
    yield Sample(*(draw(3, 2, 1, 4) for _ in range(3)), time_major=True)


def ranged(query, key, value, rows, hidden):
    ((start, end),) = hidden
    scores = query @ key.swapaxes(2, 3) / np.sqrt(query.shape[3])
    scores[..., (start <= rows[:, None]) & (rows[:, None] < end)] = -np.inf
    return (softmax(scores, -1) @ value).swapaxes(1, 2)


def to_attend(draw):
    qkv = draw(1, 1, 2, 2), draw(1, 1, 3, 2), draw(1, 1, 3, 1)
    yield Sample(*qkv, np.int64([4, 5]), [(np.int64([0, 5, 9]), np.int64([5, 6, 9]))])


CASES = [
    OpCase(F.fused_rms_norm, rms_norm, DTYPES, to_rms_norm, order=1),
    OpCase(F.fused_layer_norm, layer_norm, DTYPES[:2], to_layer_norm, order=1),
    OpCase(F.fused_bias_act, bias_act, DTYPES, to_activate, order=1),
    OpCase(F.fused_rotary_position_embedding, rotary, DTYPES, to_rotate, order=1),
    OpCase(block_attention, ranged, DTYPES[:2], to_attend, order=1),
]
