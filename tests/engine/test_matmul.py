"""The generated matrix product, on small integers, so that every order of summing is exact."""

import numpy as np
import pytest

import oars
from _oars.testing import modes
from tests.ops.table import stored

SIZES = [1, 2, 3, 5, 6, 7, 16, 17, 47, 130, 301, 1100]


def matrix(rng, dims, dtype):
    """Values, and a function that gives them back as a view with a random layout."""
    values = rng.integers(-2, 3, dims).astype(float)
    layout = rng.integers(3)
    if layout == 0:
        return values, stored(values, dtype), lambda x: x
    if layout == 1:
        return values, stored(values.swapaxes(-1, -2).copy(), dtype), lambda x: x.transpose(-1, -2)
    return values, stored(np.repeat(values, 3, -1), dtype), lambda x: x[..., 1::3]


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float16"])
def test_random_shapes_and_layouts(dtype):
    rng = np.random.default_rng(0)
    for _ in range(40 if dtype == "float32" else 14):
        rows, depth, columns = rng.choice(SIZES, 3).tolist()
        batches = [[[], []], [[3], []], [[], [2]], [[2, 1], [3]]][rng.integers(4) * (rows < 300)]
        a, x, show_x = matrix(rng, [*batches[0], rows, depth], dtype)
        b, y, show_y = matrix(rng, [*batches[1], depth, columns], dtype)
        (got,) = modes.decomposed(lambda x, y, f=show_x, g=show_y: f(x) @ g(y), [x, y])
        np.testing.assert_array_equal(got, stored(a @ b, dtype), f"{x.shape} @ {y.shape}")


@pytest.mark.parametrize("shape", [(2, 19, 33), (700, 530)])
def test_epilogue(shape):
    rng = np.random.default_rng(1)
    arrays = [
        rng.integers(-2, 3, dims).astype("float32")
        for dims in (shape, (shape[-1], 70), (70,), (*shape[:-1], 70))
    ]

    def layer(x, weight, bias, skip):
        hidden = x @ weight + bias
        return hidden, oars.maximum(hidden, skip[..., ::-1, ::-1]) > 0

    np.testing.assert_equal(modes.decomposed(layer, arrays), modes.eagerly(layer, arrays))


def test_special_values_reach_only_their_own_row_and_column(path):
    x, y = np.ones((2, 7, 7), "float32")
    x[6, 0], y[3, 6] = np.inf, np.nan
    np.testing.assert_array_equal(oars.to_tensor(x) @ oars.to_tensor(y), x @ y)
