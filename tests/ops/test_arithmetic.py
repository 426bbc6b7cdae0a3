import pytest
from numpy.testing import assert_array_equal

import oars
from oars import to_tensor as tensor
from tests.ops.probes import NAN, gradient


def test_gradients_of_pairwise_extremes_at_ties_and_nan(path):
    x, y = [1.0, NAN, 2.0, NAN], tensor([1.0, 2.0, NAN, NAN])
    for function in (oars.maximum, oars.minimum):
        assert gradient(lambda x, f=function: f(x, y), x) == [0.5, 0, 0, 0]
    for function in (oars.fmax, oars.fmin):
        assert_array_equal(function(tensor(x), y).numpy(), [1, 2, 2, NAN])
        assert gradient(lambda x, f=function: f(x, y), x) == [1, 0, 1, 1]


def test_unary_signs_refuse_booleans():
    x = tensor([1])
    assert +x is x
    for function in (oars.positive, oars.negative):
        with pytest.raises(TypeError, match="bool"):
            function(x > 0)
