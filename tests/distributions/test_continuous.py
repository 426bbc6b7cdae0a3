import numpy as np
import pytest
from numpy.testing import assert_allclose
from oars.distribution import Normal, Uniform
from scipy import integrate, stats

import oars

FIRST, SECOND = np.array([[-1.0], [0.5]]), np.array([1.0, 2.0, 3.0])
PAIRS = [(Normal, stats.norm(FIRST, SECOND)), (Uniform, stats.uniform(FIRST, SECOND - FIRST))]


@pytest.mark.parametrize("kind, reference", PAIRS)
def test_densities(kind, reference):
    made, value = kind(FIRST, SECOND), np.array([0.2, 2.5, 1.0])
    assert_allclose(made.log_prob(oars.to_tensor(value)), reference.logpdf(value))
    assert_allclose(made.probs(oars.to_tensor(value)), reference.pdf(value))
    assert_allclose(made.entropy(), reference.entropy())


@pytest.mark.parametrize("seed", [0, 5])
@pytest.mark.parametrize("kind, reference", PAIRS)
def test_draws(kind, reference, seed):
    made = kind(FIRST, SECOND)
    drawn = made.sample([500], seed)
    assert (drawn.shape, drawn.dtype) == ([500, 2, 3], oars.float64)
    assert stats.kstest(reference.cdf(drawn.numpy()).ravel(), "uniform").pvalue > 0.01
    assert bool((drawn == made.sample([500], seed)).all()) == bool(seed)
    assert (kind(0, 1).sample().shape, kind(0, 1).sample().dtype) == ([], oars.float32)


def test_divergence_and_gradients():
    p, q = stats.norm(1, 2), stats.norm(-1, 3)
    expected = integrate.quad(lambda x: p.pdf(x) * (p.logpdf(x) - q.logpdf(x)), -30, 30)[0]
    assert_allclose(Normal(1, 2).kl_divergence(Normal(-1, 3)), expected, 1e-5)
    loc = oars.zeros([], requires_grad=True)
    Normal(loc, 1).rsample([4]).sum().backward()
    assert loc.grad.item() == 4
