import numpy as np
import pytest

import oars
from oars import to_tensor as tensor
from tests.ops.probes import INF, gradient


def test_polygamma_far_below_zero():
    got = oars.polygamma(tensor([-1e15 + 0.5, -1.0, 0.0, INF], "float64"), 1).numpy()
    np.testing.assert_allclose(got, [np.pi**2, INF, INF, 0])


def test_limits():
    ends = tensor([-INF, INF])
    assert oars.lgamma(ends).tolist() == oars.i0(ends).tolist() == [INF, INF]
    assert oars.i1(ends).tolist() == [-INF, INF]


def test_gradients_at_zero():
    assert gradient(oars.i1, [0.0]) == gradient(oars.i1e, [0.0]) == [0.5]
    assert gradient(lambda y: oars.gammainc(tensor([1.0, 2.0]), y), [0.0, 0.0]) == [1, 0]


def test_errors():
    x = tensor([1.0])
    with pytest.raises(ValueError, match="y must not be negative, got -1"):
        oars.gammainc(x, -x)
    with pytest.raises(ValueError, match="n must not be negative"):
        oars.polygamma(x, -1)
    with pytest.raises(AssertionError, match="p must be at least 1"):
        oars.multigammaln(x, 0)
