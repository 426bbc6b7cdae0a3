import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oars
from oars import to_tensor as tensor
from tests.ops.probes import INF, NAN, gradient


def test_round_leaves_what_has_no_such_digits(path):
    x = tensor([1e38, -INF, 1.5, 0.0])
    assert oars.round(x, 2).tolist() == oars.round(x, 400).tolist() == x.tolist()
    assert oars.round(tensor([1.5]), -400).tolist() == [0]


def test_round_integers_exactly(path):
    x = tensor([15, 25, -15, 10**18 + 26])
    assert oars.round(x, -1).tolist() == [20, 20, -20, 10**18 + 30]


def test_clip_keeps_what_no_bound_touches(path):
    assert_array_equal(oars.clip(tensor([INF, NAN, -1.0]), 0).numpy(), [INF, NAN, 0])
    assert oars.clip(tensor([2**62 + 3, 0]), max=2**62 + 1).tolist() == [2**62 + 1, 0]
    assert oars.clip(tensor([7], "uint8"), -5, tensor(256)).tolist() == [7]
    assert oars.clip(tensor([1.0], "float64"), max=0.1).tolist() == [0.1]


def test_clip_with_a_float_bound_gives_floats():
    assert oars.clip(tensor([1, 5]), 1.5, tensor(3.5)).tolist() == [1.5, 3.5]


def test_clip_passes_the_gradient_at_its_bounds(path):
    assert gradient(lambda x: x.clip(0, 1), [0.0, 1.0, 2.0, NAN]) == [1, 1, 0, 0]


@pytest.mark.parametrize("low", [2.0, NAN])
def test_clip_refuses_crossed_bounds(path, low):
    with pytest.raises(ValueError, match="clip: min must be at most max"):
        oars.clip(tensor([1.0]), tensor(low), 1)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_nan_to_num_defaults(path, dtype):
    largest = float(np.finfo(dtype).max)
    assert oars.nan_to_num(tensor([NAN, INF, -INF], dtype)).tolist() == [0, largest, -largest]
