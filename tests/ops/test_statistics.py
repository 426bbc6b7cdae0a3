import numpy as np
import pytest
from numpy.testing import assert_array_equal

import oars
from oars import to_tensor as tensor
from tests.ops.probes import INF, NAN, gradient


def test_spread_about_a_large_mean(path):
    assert oars.var(tensor([1e7, 1e7 + 1, 1e7 + 2])).item() == 1
    assert oars.std(tensor([-3e38, 3e38]), unbiased=False).item() == np.float32(3e38)


def test_var_with_too_few_elements(path):
    assert np.isnan([oars.var(x).item() for x in (tensor(1.0), oars.ones([0]))]).all()
    assert oars.var(tensor([1.0, 2.0]), correction=3).item() == INF
    with pytest.raises(ValueError, match="not both"):
        oars.var(tensor([1.0, 2.0]), unbiased=True, correction=0)


def test_logsumexp_of_infinities_and_of_nothing(path):
    rows = tensor([[INF, INF], [-INF, -INF], [-INF, 2.0], [NAN, INF]])
    assert_array_equal(oars.logsumexp(rows, 1).numpy(), [INF, -INF, 2, NAN])
    assert oars.logsumexp(oars.ones([0, 2]), 0).tolist() == [-INF, -INF]


def test_nan_is_skipped(path):
    rows = [[NAN, 4.0], [NAN, NAN]]
    assert oars.nansum(tensor(rows), 1).tolist() == [4, 0]
    assert_array_equal(oars.nanmean(tensor(rows), 1).numpy(), [4, NAN])
    assert gradient(lambda x: x.nanmean(1), rows) == [[0, 1], [0, 0]]


def test_gradients_at_singular_points(path):
    assert gradient(oars.std, [0.1, 0.1, 0.1]) == [0, 0, 0]
    assert gradient(oars.logsumexp, [-INF, -INF]) == [0, 0]
    for p in (0.5, 1, 2):
        assert gradient(lambda x, p=p: x.renorm(p, 0, 9), [[0.0, 0.0], [0.0, 1.0]]) == [[1, 1]] * 2


def test_renorm_of_huge_values(path):
    got = oars.renorm(tensor([[3e300, 4e300]], "float64"), 2, 0, 5).numpy()
    np.testing.assert_allclose(got, [[3, 4]])
    with pytest.raises(ValueError, match="p must be positive"):
        oars.renorm(tensor([1.0]), 0, 0, 1)
