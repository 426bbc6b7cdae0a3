import numpy as np
import pytest
import scipy.special

import oars
from oars import to_tensor as tensor
from tests.ops.probes import INF, gradient


def ulps(got, want):
    return np.abs(got - want) / np.spacing(np.abs(want).astype(got.dtype))


def sizes(low, high):
    return 10 ** np.random.default_rng(0).uniform(low, high, 3000)


AROUND_ZERO = np.concatenate([sizes(-30, 0), -sizes(-3, 0), 1 - sizes(-6, 0)])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("name", "reference", "values"),
    [
        ("tan", np.tan, sizes(-10, 6)),
        ("asin", np.arcsin, AROUND_ZERO),
        ("acos", np.arccos, AROUND_ZERO),
        ("atanh", np.arctanh, AROUND_ZERO * 0.99999),
        ("atan", np.arctan, sizes(-10, 10)),
        ("sinh", np.sinh, np.append(-sizes(-5, 1.95), 89.2)),
        ("cosh", np.cosh, np.append(-sizes(-5, 1.95), 89.2)),
        ("asinh", np.arcsinh, -sizes(-20, 38)),
        ("acosh", np.arccosh, 1 + sizes(-6, 38)),
        ("log2", np.log2, np.append(sizes(-44, 38), sizes(-0.1, 0.1))),
        ("log10", np.log10, np.append(sizes(-44, 38), sizes(-0.1, 0.1))),
        ("rsqrt", lambda x: x**-0.5, sizes(-44, 38)),
        ("logit", scipy.special.logit, np.concatenate([sizes(-44, -0.01), 0.5 + sizes(-7, -0.31)])),
    ],
)
def test_within_four_ulp(path, dtype, name, reference, values):
    x = values.astype(dtype)
    assert ulps(getattr(oars, name)(tensor(x)).numpy(), reference(x.astype(float))).max() <= 4


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_logarithms_of_powers_are_whole(path, dtype):
    exponents = np.arange(11)
    assert oars.log10(tensor(10.0**exponents, dtype)).tolist() == exponents.tolist()
    exponents = np.arange(-149, 128)
    assert oars.log2(tensor(2.0**exponents, dtype)).tolist() == exponents.tolist()


def test_logit_keeps_a_margin_that_float32_cannot_hold(path):
    bound = np.log((1 - 1e-9) / 1e-9)
    np.testing.assert_allclose(oars.logit(tensor([0.0, 1.0]), 1e-9).numpy(), [-bound, bound], 1e-6)
    assert gradient(lambda x: oars.logit(x, 0.1), [0.0, 0.5, 1.0]) == [0, 4, 0]


def test_gradients_at_singular_points(path):
    assert gradient(lambda x: oars.logaddexp(x, x.detach()), [-INF, INF, 1.0]) == [0.5] * 3
    assert gradient(lambda x: oars.hypot(x, x), [0.0]) == [0]
    assert gradient(oars.asinh, [2.0**100]) == [2.0**-100]
    assert gradient(oars.sinc, [0.0]) == [0]


def test_sinc_curves_at_zero():
    x = tensor(0.0, "float64", stop_gradient=False)
    (slope,) = oars.grad(oars.sinc(x), x, create_graph=True)
    assert oars.grad(slope, x)[0].item() == pytest.approx(-(np.pi**2) / 3)
