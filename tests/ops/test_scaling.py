import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oars
from oars import to_tensor as tensor


def test_scale_of_integers(path):
    assert oars.scale(tensor([2**60 + 1]), 2.0, 1.0).tolist() == [2**61 + 3]
    assert oars.scale(tensor([10, -5]), 0.5).tolist() == [5, -2]


def test_scale_activations():
    x = tensor([-1.0, 1.0])
    assert oars.scale(x, 2.0, act="relu").tolist() == [0, 2]
    assert oars.scale(x, 500.0, act="softmax").tolist() == [0, 1]
    assert oars.scale(x, 500.0, act="sigmoid").tolist() == [0, 1]
    assert oars.scale(x, 500.0, act="tanh").tolist() == [-1, 1]
    with pytest.raises(ValueError, match="act must be None or one of"):
        oars.scale(x, act="rellu")


def test_increment_changes_its_argument():
    x = tensor([1.0], stop_gradient=False)
    assert oars.increment(x, 2) is x
    (x * x).backward()
    assert (x.tolist(), x.grad.tolist()) == ([3], [6])
    with pytest.raises(ValueError, match="one element, got shape"):
        oars.increment(tensor([1, 2]))


def test_increment_in_a_program():
    oars.enable_static()
    with oars.static.program_guard(oars.static.Program()):
        x = oars.static.data("x", [1])
        x.stop_gradient = False
        y = x * 2
        oars.increment(y)
        fetches = [y, *oars.static.gradients(y * y, x)]
        got = oars.static.Executor().run(feed={"x": np.ones(1, "float32")}, fetch_list=fetches)
    assert_array_equal(got, [[3], [12]])


def test_lerp_meets_its_ends_and_does_not_overflow(path):
    x, y = tensor([1e8, -3e38]), tensor([1.0, 3e38])
    assert oars.lerp(x, y, 0.0).tolist() == x.tolist()
    assert oars.lerp(x, y, 1.0).tolist() == y.tolist()
    assert oars.lerp(x, y, 0.5)[1].item() == 0


def test_add_n(path):
    assert oars.add_n([tensor([2048.0], "float16"), *[tensor([1.0], "float16")] * 2]).item() == 2050
    with pytest.raises(ValueError, match="shapes must be equal"):
        oars.add_n([tensor([1]), tensor([1, 2])])


def test_a_complex_coefficient_is_not_cut_to_its_real_part():
    x = tensor([1.0])
    with pytest.raises(TypeError, match="scale is complex"):
        oars.scale(x, 2j)
    with pytest.raises(TypeError, match="weight is complex"):
        oars.lerp(x, x, tensor(2j))
