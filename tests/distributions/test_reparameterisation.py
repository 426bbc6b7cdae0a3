"""A draw's gradient, against finite differences of SciPy's quantile functions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import oars
from oars import distribution as D


def variable(values):
    return oars.to_tensor(np.array(values, float), stop_gradient=False)


def moved(family, x, a, step):
    """The draw of the same quantile, found from the nearer tail."""
    below, above = family.cdf(x, a), family.sf(x, a)
    return np.where(below < 0.5, family.ppf(below, a + step), family.isf(above, a + step))


@pytest.mark.parametrize(
    "kind, family", [(D.Chi2, stats.chi2), (lambda a: D.Gamma(a, 1), stats.gamma)]
)
def test_each_draw_keeps_its_quantile(kind, family):
    a = np.repeat([0.05, 0.3, 1, 1.5, 4, 30, 1e3, 1e5], 300)
    drawn = kind(given := variable(a)).rsample()
    (slope,) = oars.grad(drawn, given, create_graph=True)
    x, step = drawn.numpy(), a * 1e-6
    more, less = (moved(family, x, a, each) for each in (step, -step))
    assert_allclose(slope, (more - less) / (2 * step), 1e-6)
    more, less = (moved(family, x, a, each) for each in (100 * step, -100 * step))
    bend = (more - 2 * x + less) / (100 * step) ** 2
    assert_allclose(oars.grad(slope, given)[0], bend, 1e-3, 1e-5)


@pytest.mark.parametrize(
    "kind, family, parameters",
    [
        (D.Beta, stats.beta, (0.3, 2.0)),
        (D.StudentT, stats.t, (1.5, 0.5, 2.0)),
        (D.Gamma, lambda a, rate: stats.gamma(a, 0, 1 / rate), (0.7, 2.0)),
        (
            lambda *a: D.Dirichlet(oars.stack(a, -1)),
            lambda a, b, c: stats.beta(a, b + c),
            (1, 2, 0.2),
        ),
        (D.Laplace, stats.laplace, (0.5, 2.0)),
        (D.Gumbel, stats.gumbel_r, (0.5, 2.0)),
        (D.Cauchy, stats.cauchy, (0.5, 2.0)),
    ],
)
def test_the_gradient_of_an_expectation(kind, family, parameters):
    count = 20000
    given = [variable(np.full(count, each)) for each in parameters]
    drawn = kind(*given).rsample().reshape([count, -1])[:, 0]
    shares = (np.arange(4000) + 0.5) / 4000
    for slopes, step in zip(oars.grad(oars.exp(-(drawn**2)), given), np.eye(len(given)) * 1e-5):
        more, less = (np.exp(-(family(*parameters + x).ppf(shares) ** 2)) for x in (step, -step))
        error = 4 * slopes.std().item() / count**0.5
        assert_allclose(slopes.mean(), (more - less).mean() / 2e-5, atol=error)


def test_gradients_are_finite_where_draws_underflow():
    a = oars.to_tensor([1e-30, 1e-6, 1e-3, 1e20], stop_gradient=False)
    for ours in D.Gamma(a, 1.0), D.Beta(a, a), D.Dirichlet(a):
        assert bool(oars.grad(ours.rsample([50]).log(), a)[0].isfinite().all())
