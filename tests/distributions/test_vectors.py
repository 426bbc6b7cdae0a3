"""Distributions over categories, vectors and matrices."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import oars
from _oars.testing import modes
from oars import distribution as D
from oars import to_tensor

WEIGHTS = np.array([[1.0, 2.0, 5.0], [0.5, 3.0, 0.5]])
COVARIANCE = np.array([[2.0, 0.6, 0.1], [0.6, 1.0, -0.3], [0.1, -0.3, 0.5]])


def test_categorical_reads_its_logits_as_paddle_does():
    ours, shares = D.Categorical(WEIGHTS), WEIGHTS / WEIGHTS.sum(1, keepdims=True)
    chances = special.softmax(WEIGHTS, 1)
    assert_allclose(ours.probs(to_tensor([2, 0])), shares[:, [2, 0]])
    assert_allclose(ours.log_prob(to_tensor([[2], [0]])), np.log([[5 / 8], [1 / 8]]))
    assert_allclose(ours.entropy(), stats.entropy(chances, axis=1))
    wanted = stats.entropy(chances, chances[::-1], axis=1)[:, None]
    assert_allclose(D.kl_divergence(ours, D.Categorical(WEIGHTS[::-1].copy())), wanted, strict=True)
    drawn = ours.sample([50, 80]).numpy()
    assert drawn.shape == (50, 80, 2)
    assert stats.chisquare(np.bincount(drawn[..., 1].ravel()), chances[1] * 4000).pvalue > 0.01


def test_masked_categories():
    logits = to_tensor([[0.0, -np.inf, 1.0]] * 4000, stop_gradient=False)
    ours = D.Categorical(logits)
    assert_allclose(np.bincount(ours.sample().numpy()) / 4000, [0.269, 0, 0.731], 0.08)
    assert_allclose(ours.entropy()[0], stats.entropy([1, np.e]), 1e-6)
    assert bool(oars.grad(ours.entropy(), logits)[0].isfinite().all())


def test_dirichlet():
    ours, x = D.Dirichlet(to_tensor(WEIGHTS)), np.array([0.2, 0.3, 0.5])
    got = ours.log_prob(to_tensor(x)), ours.entropy(), ours.mean, ours.variance
    for row, reference in enumerate(map(stats.dirichlet, WEIGHTS)):
        wanted = reference.logpdf(x), reference.entropy(), reference.mean(), reference.var()
        assert_allclose(np.hstack([each[row] for each in got]), np.hstack(wanted))
    marginals = stats.beta(WEIGHTS, WEIGHTS.sum(1, keepdims=True) - WEIGHTS)
    shares = marginals.cdf(ours.sample([2000]).numpy())
    assert stats.kstest(shares, "uniform").pvalue.min() > 1e-3


@pytest.mark.parametrize("count", [1, 7, 3000])
def test_multinomial(count):
    weights = np.array([1.0, 0.0, 2.0, 4.0, 1.0])
    ours, reference = (
        D.Multinomial(count, to_tensor(weights)),
        stats.multinomial(count, weights / 8),
    )
    drawn = ours.sample([3000])
    assert bool((drawn.sum(-1) == count).all())
    assert_allclose(ours.log_prob(drawn), reference.logpmf(drawn.numpy()), 1e-7)
    assert_allclose(ours.entropy(), reference.entropy(), 1e-7)
    assert_allclose(drawn.mean(0), ours.mean, 0.15)
    assert_allclose(np.cov(drawn.numpy().T), reference.cov(), atol=0.02 * count)


@pytest.mark.parametrize(
    "form",
    [
        {"covariance_matrix": COVARIANCE},
        {"precision_matrix": np.linalg.inv(COVARIANCE)},
        {"scale_tril": np.linalg.cholesky(COVARIANCE)},
    ],
)
def test_multivariate_normal(form):
    ours = D.MultivariateNormal(to_tensor(WEIGHTS), **{k: to_tensor(v) for k, v in form.items()})
    reference, drawn = stats.multivariate_normal(WEIGHTS[1], COVARIANCE), ours.sample([4000])
    assert_allclose(ours.log_prob(drawn)[:, 1], reference.logpdf(drawn[:, 1].numpy()))
    assert_allclose(ours.entropy(), [reference.entropy()] * 2)
    assert_allclose(ours.variance, [COVARIANCE.diagonal()] * 2)
    assert_allclose(np.cov((drawn[:, 1] - ours.mean[1]).numpy().T), COVARIANCE, atol=0.1)
    other = D.MultivariateNormal(oars.zeros([3], "float64"), oars.eye(3) * 2)
    traces = (COVARIANCE.trace() + (WEIGHTS**2).sum(1)) / 2
    wanted = (traces - 3 - np.log(np.linalg.det(COVARIANCE / 2))) / 2
    assert_allclose(D.kl_divergence(ours, other), wanted)


def test_lkj():
    concentration = np.array([0.5, 3.0])
    drawn = D.LKJCholesky(4, to_tensor(concentration), "cvine").sample([2000]).numpy()
    correlations = drawn @ drawn.swapaxes(-1, -2)
    assert_allclose(correlations.diagonal(0, -2, -1), 1)
    assert not np.triu(drawn, 1).any()
    # Every correlation has the same stretched beta distribution.
    marginal = stats.beta(*[concentration[:, None] + 1] * 2, -1, 2)
    shares = marginal.cdf(correlations[..., *np.tril_indices(4, -1)])
    assert stats.kstest(shares, "uniform").pvalue.min() > 1e-3
    factor = to_tensor(np.array([[1, 0], [0.6, 0.8]]))
    wanted = stats.beta(concentration, concentration, -1, 2).logpdf(0.6)
    assert_allclose(D.LKJCholesky(2, to_tensor(concentration)).log_prob(factor), wanted)
    # The ratio of two densities has a mean of 1 only if both are normalised alike.
    p, q = D.LKJCholesky(4, 3.0), D.LKJCholesky(4, 4.0)
    factors = to_tensor(drawn[:, 1])
    assert_allclose((q.log_prob(factors) - p.log_prob(factors)).exp().mean(), 1, 0.04)


@pytest.mark.parametrize(
    "make",
    [
        D.Categorical,
        D.Dirichlet,
        lambda x: D.Multinomial(4, x),
        lambda x: D.MultivariateNormal(x, oars.diag_embed(x)),
        lambda x: D.LKJCholesky(3, x),
        lambda x: D.Independent(D.Normal(x, x), 1),
        lambda x: D.StickBreakingTransform()(D.AffineTransform(x, x)(D.Normal(x, x))),
    ],
)
def test_in_a_program_with_an_unknown_batch(make):
    def run(x):
        ours = make(x)
        drawn = ours.sample([2])
        return drawn, ours.log_prob(drawn[0]), ours.batch_shape

    oars.seed(1)
    *wanted, _ = run(to_tensor(WEIGHTS))
    with modes.mode_guard(static=True), oars.static.program_guard(oars.static.Program()):
        *results, batch_shape = run(oars.static.data("x", [None, 3], "float64"))
        oars.seed(1)
        got = oars.static.Executor().run(feed={"x": WEIGHTS}, fetch_list=results)
    assert batch_shape[0] == -1
    for each, expected in zip(got, wanted):
        assert_allclose(each, expected.numpy(), strict=True)
