import itertools

import numpy as np
from oars.nn import functional as F

from tests.ops.table import ALL, INEXACT, OpCase, Sample

SMALL = {"low": -1, "high": 1}


def with_formats(reference):
    """For a reference that knows channels first only."""

    def formatted(x, *args, data_format="NC.", **kwargs):
        if data_format[-1] != "C":
            return reference(x, *args, **kwargs)
        return np.moveaxis(reference(np.moveaxis(x, -1, 1), *args, **kwargs), 1, -1)

    return formatted


def pairs(padding, rank):
    return np.broadcast_to(np.reshape(padding, (rank, -1) if np.ndim(padding) else ()), (rank, 2))


def products(w, groups, counts, sizes, stride, margins, dilation):
    """Each (output element, input element, weight) that a convolution multiplies."""
    for place, (f, c, *tap) in itertools.product(np.ndindex(*counts), np.ndindex(w.shape)):
        source = np.multiply(place, stride) + np.multiply(tap, dilation) - margins[:, 0]
        if (source >= 0).all() and (source < sizes).all():
            yield (f, *place), (f // (len(w) // groups) * w.shape[1] + c, *source), w[f, c, *tap]


def biased(y, bias):
    return y if bias is None else y + bias.reshape(-1, *[1] * (y.ndim - 2))


@with_formats
def convolution(x, w, bias=None, stride=1, padding=0, dilation=1, groups=1):
    margins, extents = pairs(padding, x.ndim - 2), np.subtract(w.shape[2:], 1) * dilation + 1
    counts = (x.shape[2:] + margins.sum(1) - extents) // stride + 1
    y = np.zeros((len(x), len(w), *counts), x.dtype)
    for out, source, weight in products(w, groups, counts, x.shape[2:], stride, margins, dilation):
        y[:, *out] += x[:, *source] * weight
    return biased(y, bias)


@with_formats
def transposed(y, w, bias=None, stride=1, padding=0, output_padding=0, dilation=1, groups=1):
    margins, extents = pairs(padding, y.ndim - 2), np.subtract(w.shape[2:], 1) * dilation + 1
    sizes = np.subtract(y.shape[2:], 1) * stride + extents - margins.sum(1) + output_padding
    x = np.zeros((len(y), w.shape[1] * groups, *sizes), y.dtype)
    for out, source, weight in products(w, groups, y.shape[2:], sizes, stride, margins, dilation):
        x[:, *source] += y[:, *out] * weight
    return biased(x, bias)


def calls(*rows):
    """A row has the shapes of the tensors, and then the keywords."""
    return lambda draw: [
        Sample(*(draw(*shape, **SMALL) for shape in shapes), **keywords)
        for *shapes, keywords in rows
    ]


@with_formats
def padded(x, pad, mode="constant", value=0):
    widths = np.reshape(pad, (-1, 2)).tolist()
    if len(widths) < x.ndim:
        widths = [(0, 0)] * (x.ndim - len(widths)) + widths[::-1]
    if mode == "constant":
        return np.pad(x, widths, constant_values=value)
    return np.pad(x, widths, {"replicate": "edge", "circular": "wrap"}.get(mode, mode))


def paddings(draw):
    return [
        Sample(draw(1, 1, 2, 3), [2, 1, 0, 1], "reflect"),
        Sample(draw(2, 3), [1, 0, 0, 2], value=1),
        Sample(draw(2, 2, 1, 2), [1, 0]),
        Sample(draw(1, 3, 2), [4, 1], "circular", data_format="NLC"),
        Sample(draw(1, 1, 2, 1, 2), [1, 0, 0, 2, 1, 1], "replicate"),
        Sample(draw(0, 2), [1, 0, 0, 1]),
    ]


CASES = [
    OpCase(
        F.conv1d,
        convolution,
        INEXACT,
        calls(
            ((1, 2, 4), (2, 1, 2), {"groups": 2, "padding": [1, 0], "stride": 2}),
            ((2, 5, 2), (3, 2, 2), (3,), {"dilation": 2, "data_format": "NLC"}),
        ),
    ),
    OpCase(
        F.conv2d,
        convolution,
        INEXACT,
        calls(
            ((1, 2, 2, 3), (2, 2, 2, 1), (2,), {"padding": [1, 0], "stride": [2, 1]}),
            ((2, 3, 3, 4), (2, 2, 2, 2), {"groups": 2, "dilation": [1, 2], "data_format": "NHWC"}),
            ((1, 2, 3, 3), (4, 1, 2, 2), {"groups": 2, "padding": [0, 1, 2, 0], "stride": 2}),
            ((0, 1, 3, 3), (2, 1, 2, 2), {}),
        ),
    ),
    OpCase(
        F.conv3d,
        convolution,
        INEXACT,
        calls(((1, 1, 2, 2, 3), (1, 1, 2, 1, 2), {"padding": 1, "stride": 2})),
    ),
    OpCase(
        F.conv1d_transpose,
        transposed,
        INEXACT,
        calls(
            ((1, 2, 3), (2, 1, 2), {"groups": 2, "stride": 2, "output_padding": 1}),
            ((1, 2, 3), (2, 3, 2), {"dilation": 3, "output_padding": 2, "padding": 1}),
        ),
    ),
    OpCase(
        F.conv2d_transpose,
        transposed,
        INEXACT,
        calls(
            ((1, 2, 2, 2), (2, 1, 2, 2), (1,), {"stride": 2, "padding": [1, 0]}),
            ((2, 2, 2, 2), (2, 2, 1, 2), {"groups": 2, "data_format": "NHWC"}),
            ((0, 1, 2, 2), (1, 2, 2, 2), {}),
        ),
    ),
    OpCase(
        F.conv3d_transpose,
        transposed,
        INEXACT,
        calls(((1, 1, 2, 1, 2), (1, 1, 2, 2, 1), {"stride": 2})),
    ),
    OpCase(F.pad, padded, ALL, paddings),
    OpCase(
        F.zeropad2d,
        padded,
        ("float32", "float64"),
        lambda draw: [Sample(draw(1, 1, 2, 2), [1, 0, 0, 2])],
    ),
]
