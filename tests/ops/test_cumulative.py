import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oars
from oars import to_tensor as tensor
from tests.ops.probes import INF, NAN, gradient


def test_cummax_follows_ties_and_nan():
    values, indices = oars.cummax(tensor([1.0, 1.0, NAN, 3.0, NAN]), dtype="int32")
    assert_array_equal(values.numpy(), [1, 1, NAN, NAN, NAN])
    assert_array_equal(indices.numpy(), np.array([0, 1, 2, 2, 4], "int32"), strict=True)
    with pytest.raises(ValueError, match="int32 or int64"):
        oars.cummin(values, dtype="float32")


def test_logcumsumexp_of_infinities(path):
    assert oars.logcumsumexp(tensor([-INF, -INF, 1, INF, INF])).tolist() == [
        -INF,
        -INF,
        1,
        INF,
        INF,
    ]
    assert gradient(lambda x: x.logcumsumexp()[2:], [-INF, -INF, 0.0, 900.0]) == [0, 0, 1, 1]
