import itertools
import math

import numpy as np
from oars.nn import functional as F

from tests.ops.cases.convolution import calls, pairs, with_formats
from tests.ops.table import FLOATS, INEXACT, OpCase, Sample

# The forms for 1 and 3 axes share all their code with the one for 2, which tries every dtype.
PLAIN = ("float32", "float64")


def over_windows(x, spans, fold, dtype=None):
    """`fold(elements, their flat indices)` for each window. `spans` has the slices of each axis."""
    serial = np.arange(math.prod(x.shape[2:])).reshape(x.shape[2:])
    windows = list(itertools.product(*spans))
    results = [
        fold(x[n, c, *window].ravel(), serial[window].ravel())
        for n, c in np.ndindex(x.shape[:2])
        for window in windows
    ]
    return np.array(results, dtype or x.dtype).reshape(*x.shape[:2], *map(len, spans))


def sliding(x, kernel_size, stride=None, padding=0, ceil_mode=False):
    rank = x.ndim - 2
    kernel, strides = (
        np.broadcast_to(kernel_size, rank),
        np.broadcast_to(stride or kernel_size, rank),
    )
    for size, width, step, (before, after) in zip(
        x.shape[2:], kernel, strides, pairs(padding, rank)
    ):
        last = size + after - width + (step - 1) * ceil_mode
        yield [slice(max(start, 0), start + width) for start in range(-before, last + 1, step)]


def adaptive(x, output_size):
    for size, count in zip(x.shape[2:], np.broadcast_to(output_size, x.ndim - 2)):
        yield [slice(n * size // count, math.ceil((n + 1) * size / count)) for n in range(count)]


def maximum(spans):
    @with_formats
    def reference(x, return_mask=False, **geometry):
        axes = list(spans(x, **geometry))
        values = over_windows(x, axes, lambda window, _: window.max())
        mask = over_windows(x, axes, lambda window, serial: serial[window.argmax()], "int32")
        return (values, mask) if return_mask else values

    return reference


def average(spans):
    @with_formats
    def reference(x, exclusive=True, divisor_override=None, **geometry):
        divisor = divisor_override if exclusive else np.prod(geometry["kernel_size"])
        axes = list(spans(x, **geometry))
        return over_windows(x, axes, lambda window, _: window.sum() / (divisor or window.size))

    return reference


def norm(x, norm_type, **geometry):
    axes = list(sliding(x, **geometry))
    return over_windows(x, axes, lambda window, _: np.linalg.norm(window, norm_type))


def unpooled(x, indices, kernel_size):
    result = np.zeros((*x.shape[:2], *np.multiply(x.shape[2:], kernel_size)))
    for plane in np.ndindex(x.shape[:2]):
        result[plane].put(indices[plane], x[plane])
    return result


def unpooling(function, *sizes):
    shape = (1, 2, *sizes)
    indices = np.array([[3, 0], [1, 2]], "int32").reshape(shape)
    return OpCase(function, unpooled, PLAIN, lambda draw: [Sample(draw(*shape), indices, 2)])


OVERLAPPING = ((1, 1, 3, 4), {"kernel_size": 3, "stride": 2, "padding": 1})
RAGGED = ((1, 3, 3, 2), {"kernel_size": 2, "ceil_mode": True, "data_format": "NHWC"})
WIDE = ((1, 1, 17), {"kernel_size": 15, "stride": 3, "padding": 2})
CUBE = ((1, 1, 2, 2, 4), {"kernel_size": 2})
NONE = ((0, 1, 2, 2), {"kernel_size": 2})
UNEVEN = ((1, 1, 3, 5), {"output_size": [2, 3]})
STRETCHED = ((1, 2, 3), {"output_size": 5})
HALVED = ((1, 1, 2, 2, 4), {"output_size": [1, 2, 2]})

CASES = [
    OpCase(F.max_pool1d, maximum(sliding), PLAIN, calls(WIDE)),
    OpCase(
        F.max_pool2d,
        maximum(sliding),
        (*FLOATS, "int8"),
        calls(OVERLAPPING, RAGGED, NONE, ((2, 1, 3, 4), OVERLAPPING[1] | {"return_mask": True})),
    ),
    OpCase(F.max_pool3d, maximum(sliding), PLAIN, calls(CUBE)),
    OpCase(F.avg_pool1d, average(sliding), PLAIN, calls(WIDE, ((1, 1, 28), {"kernel_size": 14}))),
    OpCase(
        F.avg_pool2d,
        average(sliding),
        INEXACT,
        calls(
            OVERLAPPING,
            RAGGED,
            NONE,
            ((1, 1, 2, 3), {"kernel_size": [2, 2], "padding": 1, "exclusive": False}),
            ((1, 1, 2, 3), {"kernel_size": 2, "padding": 1, "divisor_override": 3}),
        ),
    ),
    OpCase(F.avg_pool3d, average(sliding), PLAIN, calls(CUBE)),
    OpCase(F.lp_pool1d, norm, PLAIN, calls(((1, 1, 5), {"norm_type": 4, "kernel_size": 2}))),
    OpCase(F.lp_pool2d, norm, FLOATS, calls((OVERLAPPING[0], OVERLAPPING[1] | {"norm_type": 2}))),
    OpCase(F.adaptive_avg_pool1d, average(adaptive), PLAIN, calls(STRETCHED)),
    OpCase(
        F.adaptive_avg_pool2d,
        average(adaptive),
        PLAIN,
        calls(UNEVEN, ((2, 2, 3, 2), {"output_size": 1, "data_format": "NHWC"})),
    ),
    OpCase(F.adaptive_avg_pool3d, average(adaptive), PLAIN, calls(HALVED)),
    OpCase(F.adaptive_max_pool1d, maximum(adaptive), PLAIN, calls(STRETCHED)),
    OpCase(
        F.adaptive_max_pool2d,
        maximum(adaptive),
        PLAIN,
        calls((UNEVEN[0], UNEVEN[1] | {"return_mask": True})),
    ),
    OpCase(F.adaptive_max_pool3d, maximum(adaptive), PLAIN, calls(HALVED)),
    unpooling(F.max_unpool1d, 2),
    unpooling(F.max_unpool2d, 2, 1),
    unpooling(F.max_unpool3d, 1, 1, 2),
]
