"""Seeded random functions, with views, writes, branches and loops, exported for any sizes."""

import random

import numpy as np
import pytest
from oars.nn import functional as F
from oars.static import InputSpec

import oars
from _oars.testing import modes
from tests.export.test_saving import round_trip


def written(x, y):
    x[::2, -1:] = y.mean()
    return x


def looped(x, y):
    def turn(n, rows):
        return n + 1, oars.concat([rows, x[:1] + n.astype("float32")])

    return oars.static.nn.while_loop(lambda n, _: n < y.shape[1], turn, [oars.to_tensor(0), x])[1]


def chosen(x, y):
    return oars.static.nn.cond(x.shape[0] > y.shape[1], lambda: x[1:] * 2, lambda: y.T + 1)


# Each takes two matrices and gives one, whatever their sizes.
STEPS = [
    lambda x, y: x.T,
    lambda x, y: x[1:],
    lambda x, y: x[:, ::-2],
    lambda x, y: x[: y.shape[0] // 2 + 1, -y.shape[1] :],
    lambda x, y: x.scale_(0.5),
    lambda x, y: x + y[:1, :1].sum(),
    lambda x, y: x.sum(1, keepdim=True) - y.sum(0),
    lambda x, y: x.flatten().unsqueeze(0) * 1,
    lambda x, y: oars.concat([x, x * 2], 1).reshape([x.shape[0] * 2, x.shape[1]]),
    lambda x, y: x.tile([y.shape[0] % 3, 1]),
    lambda x, y: oars.ones(oars.shape(y) + 1) * x.shape[0],
    lambda x, y: F.pad(x, [1, y.shape[0] % 2, 0, 1]),
    lambda x, y: F.softmax(x.double(), 0).float(),
    lambda x, y: F.normalize(x + 9),
    lambda x, y: oars.einsum("ab,cb->ac", x, x) / 4,
    lambda x, y: x.roll(y.shape[0], 1).cumsum(0),
    lambda x, y: x.tril(x.shape[0] - y.shape[1]),
    lambda x, y: oars.arange(x.shape[0], y.shape[1] + 3, 2).astype("float32")[None],
    written,
    looped,
    chosen,
]


@pytest.mark.parametrize("seed", range(30))
def test_a_random_function_is_right_at_every_size(seed, tmp_path):
    def function(*inputs):
        rng, values = random.Random(seed), [each.clone() for each in inputs]
        for _ in range(6):
            values.append(rng.choice(STEPS)(*rng.choices(values, k=2)))
        return [each.clone() for each in values]

    loaded = round_trip(function, [InputSpec([None, None])] * 2, tmp_path)
    rng = np.random.default_rng(seed)
    for shapes in ((1, 1), (1, 1)), ((4, 3), (2, 5)), ((1, 4), (5, 1)), ((3, 2), (3, 2)):
        arrays = [rng.uniform(-1, 1, shape).astype("float32") for shape in shapes]
        pairs = zip(modes.eagerly(loaded, arrays), modes.eagerly(function, arrays), strict=True)
        for got, wanted in pairs:
            np.testing.assert_allclose(got, wanted, 1e-4, 1e-5, strict=True)
