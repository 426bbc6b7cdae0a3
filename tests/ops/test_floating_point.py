import numpy as np

import oars
from oars import to_tensor as tensor
from tests.ops.probes import gradient


def test_ldexp_where_the_power_alone_is_out_of_range():
    x, y = tensor([2.0**-1074, 0.0, 2.0**1000], "float64"), tensor([2074, 2**40, -2000])
    assert oars.ldexp(x, y).tolist() == [2.0**1000, 0, 2.0**-1000]


def test_sign_of_extreme_complex_numbers(path):
    got = oars.sign(tensor([3e38 + 3e38j, 1e-44j, 0j])).numpy()
    np.testing.assert_allclose(got, [(1 + 1j) / 2**0.5, 1j, 0], 1e-6)
    assert gradient(lambda z: oars.sign(z).real(), [0j]) == [0]


def test_copysign_takes_only_the_sign_of_a_number(path):
    assert oars.copysign(tensor([2**62 + 1]), -0.0).tolist() == [-(2**62) - 1]
    assert oars.copysign(tensor([2.0], "float16"), -1e-300).tolist() == [-2]
