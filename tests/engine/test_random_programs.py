"""Seeded random programs in float64 give the same results, and first and second gradients, on
NumPy and as one plan."""

import os
import random

import numpy as np
import pytest

import oars
from _oars.engine import prims
from _oars.testing import modes
from _oars.testing.gradients import pulled_back, random_seeds

COUNT = int(os.environ.get("OARS_RANDOM_PROGRAMS", 100))
SIZES = [1, 2, 3, 5, 8, 17, 33, 70]


def partner(rng, x, values):
    def fits(y):
        return y.ndim <= x.ndim and all(b in (1, a) for a, b in zip(x.dims[::-1], y.dims[::-1]))

    return rng.choice([y for y in values if fits(y)] or [x])


def some_slices(rng, x):
    choices = [np.s_[:], np.s_[:], np.s_[1:], np.s_[:-1], np.s_[::2], np.s_[::-1], np.s_[1::3]]
    return tuple(rng.choice(choices) if size > 1 else np.s_[:] for size in x.dims)


def some_axes(rng, x):
    return rng.sample(range(x.ndim), rng.randint(1, x.ndim)) if x.ndim else None


def write(rng, x, values):
    y = x * 0.5
    earlier = y[some_slices(rng, y)]
    part = y[some_slices(rng, y)]
    part.multiply_(partner(rng, part, values))
    return rng.choice([y, earlier])


def pick(rng, x, values):
    if not x.ndim or not x.size:
        return x
    axis = rng.randrange(x.ndim)
    picks = [rng.randrange(-x.dims[axis], x.dims[axis]) for _ in range(rng.choice(SIZES[:6]))]
    return x[(slice(None),) * axis + (picks,)]


def product(rng, x, values):
    return prims.tanh(x @ prims.swap_last(x) * 0.01) if x.ndim > 1 and x.dims[-2] < 400 else x


STEPS = [
    lambda rng, x, values: x + partner(rng, x, values),
    lambda rng, x, values: x * partner(rng, x, values),
    lambda rng, x, values: x - partner(rng, x, values) * rng.random(),
    lambda rng, x, values: oars.where(x > 0.125, x, partner(rng, x, values) * 0.5),
    lambda rng, x, values: prims.sin(x),
    lambda rng, x, values: (-x * x).exp(),
    lambda rng, x, values: x / (x * x).sum(some_axes(rng, x), keepdim=True).add(1).sqrt(),
    lambda rng, x, values: x - x.mean(some_axes(rng, x), keepdim=True),
    lambda rng, x, values: x.mean(some_axes(rng, x), keepdim=rng.random() < 0.5),
    lambda rng, x, values: x.amax(some_axes(rng, x), keepdim=rng.random() < 0.5) if x.size else x,
    lambda rng, x, values: x[some_slices(rng, x)],
    lambda rng, x, values: x.transpose(rng.sample(range(x.ndim), x.ndim)),
    lambda rng, x, values: prims.reshape(
        x, dims=rng.choice([(int(x.size),), x.dims[::-1], (1, *x.dims)])
    ),
    lambda rng, x, values: oars.stack([x, x * x], rng.randint(0, x.ndim)) if x.ndim < 3 else x,
    lambda rng, x, values: (oars.complex(x, x * 2) * (1 + 2j)).imag(),
    write,
    pick,
    product,
]


def program(seed):
    def run(*inputs):
        rng, values = random.Random(seed), list(inputs)
        for _ in range(rng.randint(3, 10)):
            x = rng.choice(values[-3:])
            values.append(rng.choice(STEPS)(rng, x, values))
        return [values[-1], rng.choice(values[3:])]

    return run


def inputs(seed, special):
    rng, draw = random.Random(-seed), np.random.default_rng(seed)
    dims = [rng.choice(SIZES) for _ in range(rng.randint(1, 3))]
    if seed % 5 == 0:  # large enough for several tasks, and for split reductions
        dims = rng.choice([[70001], [3, 40001], [9001, 13], [300, 301], [5, 130, 131]])
    elif seed % 11 == 3:
        dims[rng.randrange(len(dims))] = 0
    shapes = [[rng.choice([size, 1]) for size in dims], dims[1:], dims]
    arrays = [draw.uniform(-1, 1, shape) for shape in shapes]
    if special and arrays[-1].size:
        arrays[-1].flat[draw.integers(0, arrays[-1].size, 3)] = [np.nan, -0.0, -np.inf]
    return arrays


def assert_agree(function, arrays):
    want = modes.eagerly(function, arrays)
    for got, expected in zip(modes.decomposed(function, arrays), want, strict=True):
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        modes.assert_close(got, expected, rtol=1e-8, atol=1e-9 * scale)
    return want


@pytest.mark.parametrize("seed", range(COUNT))
def test_values_and_gradients(seed):
    special = seed % 4 == 1
    function, arrays = program(seed), inputs(seed, special)
    outputs = assert_agree(function, arrays)
    if not special:
        first, arrays = pulled_back(function, 3, range(3)), arrays + random_seeds(outputs)
        slopes = assert_agree(first, arrays)
        if seed % 3 == 0:
            assert_agree(pulled_back(first, len(arrays), range(3)), arrays + random_seeds(slopes))
