import numpy as np

import oars
from tests.ops.table import (
    ALL,
    BOOL,
    INEXACT,
    NUMBERS,
    REALS,
    OpCase,
    Sample,
    over_axes,
    reducing,
    same_dtype,
)


def summed_dtype(dtype):
    return "int64" if dtype in ("bool", "int32") else dtype


def targets(draw):
    shapes = [((2, 2, 3), (2, 1)), ((2, 3), (3,)), ((3,), ()), ((0, 2), (1, 2))]
    return [Sample(draw(*shape), np.zeros(target, np.int64)) for shape, target in shapes]


def reduce_as(x, target):
    total = x.sum(tuple(range(x.ndim - target.ndim)))
    return total.sum(tuple(np.flatnonzero(np.array(target.shape) == 1)), keepdims=True)


CASES = [
    OpCase(oars.sum, reducing(np.sum), ALL, over_axes(), summed_dtype),
    OpCase(oars.mean, reducing(np.mean), INEXACT, over_axes()),
    OpCase(
        oars.mean,
        reducing(np.mean),
        ("int32", "int64"),
        over_axes(False),
        same_dtype,
        order=0,
        name="mean_integer",
    ),
    OpCase(oars.prod, reducing(np.prod), NUMBERS, over_axes(low=-2, high=2), same_dtype),
    OpCase(oars.max, reducing(np.max), BOOL + REALS, over_axes(empty=False)),
    OpCase(oars.min, reducing(np.min), BOOL + REALS, over_axes(empty=False)),
    OpCase(oars.all, reducing(np.all), ALL, over_axes(), order=0),
    OpCase(oars.any, reducing(np.any), ALL, over_axes(), order=0),
    OpCase(oars.reduce_as, reduce_as, ALL, targets, summed_dtype),
]
