import math

import numpy as np
from scipy.spatial import distance

import oars
from tests.ops.table import FLOATS, INEXACT, OpCase, Sample

ORDERS = [1, 3, 0.5, -1.5, 0, np.inf, -np.inf]
MATRIX_ORDERS = ["fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]


def vectors(draw):
    yield Sample(draw(2, 3))
    yield from (Sample(draw(2, 2), p, -1) for p in ORDERS)
    yield Sample(draw(2, 1, 2), 3, (0, 2), True)
    yield from (Sample(draw()), Sample(draw(0, 2), 2, 0), Sample(draw(0, 2), np.inf, 1))


def vector_norm(x, p=2, axis=None, keepdim=False):
    axes = np.atleast_1d(range(x.ndim) if axis is None else axis).astype(int).tolist()
    moved = np.moveaxis(x, axes, range(len(axes)))
    size = math.prod(moved.shape[: len(axes)])
    norms = np.linalg.norm(moved.reshape(size, *moved.shape[len(axes) :]), p, axis=0)
    return np.expand_dims(norms, axes) if keepdim else norms


def matrices(draw):
    yield from (Sample(draw(2, 3), p) for p in MATRIX_ORDERS)
    yield from (Sample(draw(2, 2, 3), p, (2, 0), p != 2) for p in ["nuc", 1, 2])
    yield Sample(draw(0, 2, 2), 2)


def matrix_norm(x, p, axis=(-2, -1), keepdim=False):
    return np.linalg.norm(x, p, axis, keepdim)


def either(draw):
    x = draw(2, 3)
    return [Sample(x), Sample(x, 1), Sample(x, 1, (0, 1)), Sample(x, "nuc"), Sample(x, "fro", 1)]


def norm(x, p=2, axis=None):
    if p == "nuc" or isinstance(axis, tuple):
        return matrix_norm(x, p)
    return vector_norm(x, 2 if p == "fro" else p, axis)


def conditioned(draw):
    return [*(Sample(draw(2, 2, 2), p) for p in MATRIX_ORDERS), Sample(draw(3, 2))]


def pairs(draw):
    return [Sample(draw(2, 2), draw(2), p) for p in [2, *ORDERS]]


def clouds(draw):
    yield Sample(draw(2, 2), draw(3, 2))
    yield Sample(draw(2, 2), draw(2, 2), 2, "use_mm_for_euclid_dist")
    yield from (Sample(draw(2, 1, 1, 2), draw(2, 2, 2), p) for p in [0, 1, 1.5, np.inf])
    yield from (Sample(draw(2, 0, 2), draw(3, 2)), Sample(draw(2, 0), draw(3, 0)))


def cdist(x, y, p=2, compute_mode=None):
    return vector_norm(x[..., None, :] - y[..., None, :, :], p, -1)


CASES = [
    OpCase(oars.linalg.vector_norm, vector_norm, INEXACT, vectors),
    OpCase(oars.linalg.matrix_norm, matrix_norm, INEXACT, matrices),
    OpCase(oars.norm, norm, INEXACT, either),
    OpCase(oars.linalg.cond, lambda *args: np.linalg.cond(*args).real, INEXACT, conditioned),
    OpCase(oars.dist, lambda x, y, p: vector_norm(x - y, p), INEXACT, pairs),
    OpCase(oars.cdist, cdist, INEXACT, clouds),
    OpCase(
        oars.pdist,
        lambda x, p=2: distance.pdist(x, "minkowski", p=p),
        FLOATS,
        lambda draw: [Sample(draw(4, 2)), Sample(draw(3, 2), 1), Sample(draw(1, 2))],
    ),
]
