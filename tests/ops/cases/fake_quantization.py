import numpy as np

from _oars.ops.nn.fake_quantization import dequantize_linear, fake_quantize, quantize_linear
from tests.ops.table import FLOATS, OpCase, Sample


def levels(x, scale, highest, axis, round_type):
    steps = x * highest / (scale if axis == 1 else scale[0])
    if round_type == 0:
        return steps.round().clip(-highest - 1, highest)
    return np.trunc(steps + np.sign(steps) / 2).clip(-highest, highest)


def values(x, scale, highest, axis):
    return x * (scale if axis == 1 else scale[0]) / highest


def rounded(x, scale, highest, axis, round_type):
    return values(levels(x, scale, highest, axis, round_type), scale, highest, axis)


def roundings(draw):
    """With ties, and values beyond both ends."""
    x = draw.of([[0.5, -1.25, 9], [2.5, 0.3, -9]])
    yield Sample(x, draw.of([4]), 4, -1, 0)
    yield Sample(x, draw.of([4, 2, 8]), 4, 1, 1)
    yield Sample(draw(0, 3), draw.of([4]), 7, -1, 1)


def scalings(draw):
    return [Sample(draw(2, 3), draw(3), 7, 1), Sample(draw(), draw(1), 127, -1)]


# The gradient of a rounding is no derivative; tests/quantization checks it.
CASES = [
    OpCase(quantize_linear, levels, FLOATS, roundings, order=0),
    OpCase(dequantize_linear, values, FLOATS, scalings),
    OpCase(fake_quantize, rounded, FLOATS, roundings, order=0),
]
