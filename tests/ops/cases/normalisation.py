import numpy as np
from oars.nn import functional as F

from tests.ops.table import FLOATS, OpCase, Sample


def standard(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


def on_last_axis(reference):
    """Let a reference that wants the channels last take `data_format`."""

    def moved(x, *args, data_format="NCHW", **kwargs):
        axis = 1 if data_format[1] == "C" else -1
        return np.moveaxis(reference(np.moveaxis(x, axis, -1), *args, **kwargs), -1, axis)

    return moved


def batch_norm(x, mean, variance, weight=1, bias=0, training=False):
    if training:
        return standard(x, tuple(range(x.ndim - 1))) * weight + bias
    return (x - mean) / np.sqrt(variance + 1e-5) * weight + bias


def batches(draw):
    yield Sample(draw(2, 2, 2), draw(2), draw(2, low=1), draw(2), draw(2), training=True)
    yield Sample(draw(2, 2, 3), draw(3), draw(3, low=1), training=True, data_format="NLC")


def with_running_statistics(x, weight, bias):
    """They are constants here, since they get no gradient."""
    mean, variance = (x.new_full([3], value) for value in (0.5, 2))
    return F.batch_norm(x, mean, variance, weight, bias)


def instance_norm(x, weight=1, bias=0):
    return standard(x, tuple(range(1, x.ndim - 1))) * weight + bias


def instances(draw):
    yield Sample(draw(2, 2, 3), weight=draw(2), bias=draw(2))
    yield Sample(draw(1, 2, 2, 3), data_format="NHWC")


def group_norm(x, groups, weight=1, bias=0):
    grouped = x.reshape(len(x), -1, groups, x.shape[-1] // groups)
    return standard(grouped, (1, 3)).reshape(x.shape) * weight + bias


def groups(draw):
    yield Sample(draw(1, 4, 2), 2, weight=draw(4), bias=draw(4))
    yield Sample(draw(2, 4, 2), 2, draw(4), draw(4))
    yield Sample(draw(2, 2, 1, 6), 3, data_format="NHWC")


def rms_norm(x, shape, weight=1):
    axes = tuple(range(-len(shape), 0))
    factor = (np.mean(x * x, axes, keepdims=True) + 1e-5) ** -0.5
    return x * factor * weight, factor.squeeze(axes)


def local_response_norm(x, size, alpha):
    sums = [
        np.sum(x[..., max(c - size // 2, 0) : c + (size + 1) // 2] ** 2, -1)
        for c in range(x.shape[-1])
    ]
    return x / (1 + alpha * np.stack(sums, -1) / size) ** 0.75


def cosine_similarity(x, y, axis=1):
    x, y = (
        each / np.linalg.norm(each, axis=axis, keepdims=True) for each in np.broadcast_arrays(x, y)
    )
    return np.sum(x * y, axis)


CASES = [
    OpCase(F.batch_norm, on_last_axis(batch_norm), FLOATS, batches, slack=2),
    OpCase(
        with_running_statistics,
        lambda x, weight, bias: batch_norm(x, 0.5, 2, weight, bias),
        FLOATS,
        lambda draw: [Sample(draw(rows, 3), draw(3), draw(3)) for rows in (2, 0)],
    ),
    OpCase(F.instance_norm, on_last_axis(instance_norm), FLOATS, instances),
    OpCase(F.group_norm, on_last_axis(group_norm), FLOATS, groups),
    OpCase(
        F.rms_norm,
        rms_norm,
        ("float32", "float64"),
        lambda draw: [Sample(draw(2, 3), [3], draw(3)), Sample(draw(2, 2, 3), [2, 3])],
    ),
    OpCase(
        F.local_response_norm,
        on_last_axis(local_response_norm),
        FLOATS,
        lambda d: [Sample(d(1, 5, 2), 3, 0.5), Sample(d(2, 1, 4), 2, 2.0, data_format="NLC")],
    ),
    OpCase(
        F.normalize,
        lambda x, p=2, axis=1: x / np.linalg.norm(x, p, axis, keepdims=True),
        FLOATS,
        lambda draw: [Sample(draw(2, 3)), Sample(draw(3, 2), 1.5, 0), Sample(draw(0, 2))],
    ),
    OpCase(
        F.cosine_similarity,
        cosine_similarity,
        FLOATS,
        lambda draw: [Sample(draw(2, 3), draw(2, 3)), Sample(draw(2, 3), draw(3), -1)],
    ),
    OpCase(
        F.pairwise_distance,
        lambda x, y, p=2, keepdim=False: np.linalg.norm(x - y + 1e-6, p, -1, keepdim),
        FLOATS,
        lambda d: [Sample(d(2, 3), d(3)), Sample(d(2, 3), d(2, 3), 1, keepdim=True)],
    ),
]
