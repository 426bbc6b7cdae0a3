import numpy as np
import pytest
from numpy.testing import assert_allclose

import oars
from oars import linalg


def gradient(function, values, dtype="float64"):
    x = oars.to_tensor(values, dtype, stop_gradient=False)
    function(x).sum().backward()
    return x.grad.numpy()


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("float32", 1e30), ("float32", 1e-30), ("float64", 1e300), ("complex128", 1e-300)],
)
@pytest.mark.parametrize("p", [2, 3, -2, 400])
def test_powers_stay_in_range(path, dtype, scale, p):
    values, unit = [3 * scale, -4 * scale], np.linalg.norm([3, 4], p)
    assert_allclose(oars.norm(oars.to_tensor(values, dtype), p).item(), unit * scale, 1e-6)
    slopes = np.array([1, -1]) * (np.array([3, 4]) / unit) ** (p - 1)
    assert_allclose(gradient(lambda x: oars.norm(x, p), values, dtype), slopes, 1e-4, 1e-30)


@pytest.mark.parametrize("p", [2, 1, 0.5, 3, np.inf, 0, -1])
def test_gradient_at_zero_is_zero(path, p):
    assert gradient(lambda x: oars.norm(x, p), [0.0, 0.0]).tolist() == [0, 0]


def test_subnormal_complex_numbers(path):
    assert_allclose(oars.norm(oars.to_tensor([3e-310j, 4e-310], "complex128")).item(), 5e-310)


def test_second_derivative_at_a_zero_element():
    x = oars.to_tensor([0.0, 2.0], stop_gradient=False)
    (slope,) = oars.grad(oars.norm(x), x, create_graph=True)
    assert oars.grad(slope[0], x)[0].tolist() == [0.5, 0]


@pytest.mark.parametrize("p", [2, 3, 0, np.inf, -1])
def test_values_that_are_not_finite(path, p):
    rows = np.array([[np.inf, 1], [np.nan, 1], [0, 1]])
    with np.errstate(all="ignore"):
        assert_allclose(oars.norm(oars.to_tensor(rows), p, 1), np.linalg.norm(rows, p, 1))


@pytest.mark.parametrize("width", [2, 40])
def test_close_points_far_from_the_origin(width):
    x = (1000 + np.random.default_rng(0).random((30, width))).astype("float32")
    exact = np.linalg.norm(x[:, None].astype("float64") - x, axis=-1)
    assert_allclose(oars.cdist(oars.to_tensor(x), oars.to_tensor(x)), exact, 1e-6)
    assert np.isfinite(gradient(lambda x: oars.cdist(x, x), x, "float32")).all()


def test_integer_differences_do_not_wrap():
    assert oars.dist(oars.to_tensor([1], "uint8"), oars.to_tensor([3], "uint8")).item() == 2


def test_keyword_aliases_and_out():
    out = oars.zeros([1])
    linalg.norm(A=oars.to_tensor([[3.0, -4.0]]), ord=1, dim=1, out=out)
    assert out.tolist() == [7]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: oars.norm(x, 3, [0, 1]), ValueError, "must be one of 'fro'"),
        (lambda x: linalg.vector_norm(x, "fro"), ValueError, "real number"),
        (lambda x: linalg.matrix_norm(x, 1, [0]), ValueError, "two axes"),
        (lambda x: linalg.matrix_norm(x, 1, [0, -2]), ValueError, "twice"),
        (lambda x: linalg.cond(x, 1), ValueError, "square"),
        (lambda x: oars.cdist(x, x, -1), AssertionError, "negative"),
        (lambda x: oars.cdist(x, x[:, :1]), AssertionError, "equally long"),
        (lambda x: oars.pdist(x[0]), AssertionError, "2 dimensions"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call(oars.ones([2, 3]))
