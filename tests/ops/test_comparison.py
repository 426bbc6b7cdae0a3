import pytest

import oars
from oars import to_tensor as tensor
from tests.ops.probes import NAN


def test_isclose_tells_large_integers_apart(path):
    x, y = tensor([2**62, 2**62, 2**63 - 1]), tensor([2**62 + 1, 2**62 + 2, -(2**63)])
    assert oars.isclose(x, y, rtol=0, atol=1).tolist() == [True, False, False]


def test_allclose_of_nan(path):
    x = tensor([1.0, NAN])
    assert not oars.allclose(x, x)
    assert oars.allclose(x, x, equal_nan=True)


def test_allclose_does_not_broadcast():
    with pytest.raises(RuntimeError, match="shapes must be equal"):
        oars.allclose(tensor([1.0, 1.0]), tensor([1.0]))
