"""Each distribution of numbers, against SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oars.testing import check_gradients
from scipy import integrate, special, stats

import oars
from _oars.testing import modes
from oars import distribution as D

A, B, P = np.array([[0.4], [2.5]]), np.array([0.7, 1.0, 3.0]), np.array([0.1, 0.5, 0.97])


class Tilted(stats.rv_continuous):
    def _pdf(self, x, p):
        t = special.logit(p)
        return np.exp(t * x) / special.exprel(t)

    def _cdf(self, x, p):
        t = special.logit(p)
        return x * special.exprel(t * x) / special.exprel(t)


FAMILIES = {
    "Normal": (stats.norm, A, B),
    "Uniform": (lambda low, high: stats.uniform(low, high - low), -A, B),
    "LogNormal": (lambda loc, scale: stats.lognorm(scale, 0, np.exp(loc)), A, B),
    "Cauchy": (stats.cauchy, A, B),
    "Laplace": (stats.laplace, A, B),
    "Gumbel": (stats.gumbel_r, A, B),
    "Exponential": (lambda rate: stats.expon(0, 1 / rate), B),
    "Gamma": (lambda a, rate: stats.gamma(a, 0, 1 / rate), A, B),
    "Chi2": (stats.chi2, B),
    "StudentT": (stats.t, B * 4, A, B),
    "Beta": (stats.beta, A, B),
    "ContinuousBernoulli": (Tilted(a=0, b=1), np.array([0.1, 0.5, 0.505, 0.97])),
    "Bernoulli": (stats.bernoulli, P),
    "Geometric": (lambda p: stats.geom(p, -1), P),
    "Poisson": (stats.poisson, A * B * 8),
    "Binomial": (stats.binom, np.array([[3], [400]]), P),
}
each_family = pytest.mark.parametrize("name", FAMILIES)


def made(name, *parameters):
    return getattr(D, name)(*map(oars.to_tensor, parameters))


def pair(name):
    reference, *parameters = FAMILIES[name]
    return made(name, *parameters), reference(*parameters)


def log_density(reference, x):
    return reference.logpmf(x) if hasattr(reference, "pmf") else reference.logpdf(x)


def quantiles(ours, reference):
    shares = np.reshape([0.02, 0.4, 0.9], (-1, *[1] * len(ours.batch_shape)))
    return shares, reference.ppf(shares)


@each_family
def test_formulas(name):
    ours, reference = pair(name)
    shares, x = quantiles(ours, reference)
    assert ours.batch_shape == x.shape[1:]
    assert_allclose(ours.log_prob(oars.to_tensor(x)), log_density(reference, x), 1e-9, 1e-12)
    assert_allclose(ours.prob(oars.to_tensor(x)), np.exp(log_density(reference, x)), 1e-9)
    assert_allclose(ours.entropy(), reference.entropy(), 1e-7, 1e-12)
    if name != "Cauchy":
        assert_allclose(ours.mean.expand(ours.batch_shape), reference.mean(), 1e-7)
        assert_allclose(ours.variance.expand(ours.batch_shape), reference.var(), 1e-7)
    if name in ("Laplace", "Gumbel", "Geometric"):
        assert_allclose(ours.stddev, reference.std())
    if hasattr(ours, "cdf"):
        assert_allclose(ours.cdf(oars.to_tensor(x)), reference.cdf(x))
    if hasattr(ours, "icdf"):
        assert_allclose(ours.icdf(oars.to_tensor(shares)), x)


@each_family
def test_draws(name):
    ours, reference = pair(name)
    drawn = ours.sample([3000])
    assert (drawn.shape, drawn.dtype) == ([3000, *ours.batch_shape], oars.float64)
    shares = reference.cdf(x := drawn.numpy())
    if hasattr(reference, "pmf"):  # spread each count's mass evenly
        shares -= reference.pmf(x) * np.random.default_rng(0).random(x.shape)
    assert stats.kstest(shares.reshape(3000, -1), "uniform").pvalue.min() > 1e-3


@pytest.mark.parametrize("name", sorted(FAMILIES.keys() - {"Gumbel", "StudentT"}))
def test_divergence(name):
    reference, *parameters = FAMILIES[name]
    first, second = ([x.flat[n] for x in parameters] for n in (0, -1))
    p, q = reference(*first), reference(*second)

    def term(x):
        return np.exp(log_density(p, x)) * (log_density(p, x) - log_density(q, x))

    if hasattr(p, "pmf"):
        expected = term(np.arange(min(p.support()[1] + 1, 400))).sum()
    else:
        expected = integrate.tanhsinh(term, *p.support(), rtol=1e-9).integral
    assert_allclose(D.kl_divergence(made(name, *first), made(name, *second)), expected, 1e-4)


def everything(name):
    def results(x, *parameters):
        ours = getattr(D, name)(*parameters)
        return ours.log_prob(x), ours.entropy()

    return results, [quantiles(*pair(name))[1][1] + 0.0, *FAMILIES[name][1:]]


@each_family
def test_gradients(name):
    function, arrays = everything(name)
    varied = [n for n, x in enumerate(arrays) if n and x.dtype.kind == "f"]
    check_gradients(function, arrays, positions=varied, modes={"eager": modes.eagerly})


@each_family
def test_in_a_program_with_unknown_sizes(name):
    function, arrays = everything(name)

    def with_draws(x, *parameters):
        return *function(x, *parameters), getattr(D, name)(*parameters).sample([2])

    wanted = modes.eagerly(with_draws, arrays)
    got = modes.statically(with_draws, arrays, unknown=True)
    assert_allclose(got[:2], wanted[:2], 1e-12)
    assert got[2].shape == wanted[2].shape


@pytest.mark.parametrize("full_graph", [False, True])
def test_compiled(full_graph):
    def loss(a, logits):
        prior, posterior = D.Gamma(2.0, 1.0), D.Gamma(a, 1.0)
        return D.kl_divergence(posterior, prior) + posterior.rsample(), D.Categorical(
            logits
        ).sample()

    def run(function):
        oars.seed(3)
        a = oars.to_tensor([0.5, 4.0], stop_gradient=False)
        (value, choice), (again, _) = function(a, oars.ones([2, 5])), function(a, oars.ones([2, 5]))
        return value, *oars.grad(value, a), choice, again

    wanted = run(loss)
    with oars.testing.jit("1"):
        assert_allclose(run(oars.jit.to_static(loss, full_graph=full_graph)), wanted, 1e-5)


@pytest.mark.parametrize(
    ("name", "parameters", "x"),
    [
        ("Gamma", (1e8, 1e8), 1.0001),
        ("Gamma", (1e-6, 1.0), 1e-30),
        ("Gamma", (1.0, 2.0), 0.0),
        ("Beta", (1e7, 3e7), 0.2501),
        ("Beta", (2.0, 1e6), 1e-6),
        ("Beta", (1.0, 1.0), 1.0),
        ("StudentT", (1e12, 0.0, 1.0), 2.0),
        ("StudentT", (3.0, 0.0, 1.0), 1e30),
        ("Cauchy", (0.0, 1.0), 1e30),
        ("Gumbel", (0.0, 1.0), 200.0),
        ("Normal", (0.0, 1e-25), 1e-25),
        ("Geometric", (1e-4,), 1e7),
        ("Binomial", (2**40, 2.0**-38), 3.0),
    ],
)
def test_extremes_in_float32(name, parameters, x):
    ours, x = getattr(D, name)(*parameters), np.float32(x)
    reference = FAMILIES[name][0](*np.float32(parameters).tolist())
    wanted = np.log(reference.pmf(3)) if name == "Binomial" else log_density(reference, float(x))
    assert_allclose(ours.log_prob(oars.to_tensor(x)), wanted, 3e-6, 1e-6)
    if not hasattr(reference, "pmf"):
        assert_allclose(ours.entropy(), reference.entropy(), 3e-6, 1e-6)


def test_the_entropy_of_large_counts():
    for rate in (0.0, 1e-3, 15.9, 35.0, 9e4, 2e5):
        wanted = special.entr(stats.poisson.pmf(np.arange(rate * 1.1 + 200), rate)).sum()
        assert_allclose(made("Poisson", np.array(rate)).entropy(), wanted, 1e-8)
    assert_allclose(D.Poisson(1e20).entropy(), stats.norm(0, 1e10).entropy(), 1e-6)
    for n, p in [(70, 0.9), (10**6, 0.99999), (10**6, 0.2), (5, 0.0), (5, 1.0)]:
        wanted = special.entr(stats.binom.pmf(np.arange(n + 1), n, p)).sum()
        assert_allclose(made("Binomial", n, np.array(p)).entropy(), wanted, 1e-8, 1e-14)


@pytest.mark.parametrize(
    "name", ["Gamma", "Beta", "LogNormal", "Exponential", "Poisson", "Binomial"]
)
def test_outside_the_support(name):
    parameters = [oars.to_tensor(x.flat[0] + 0.0, stop_gradient=False) for x in FAMILIES[name][1:]]
    found = getattr(D, name)(*parameters).log_prob(oars.to_tensor([-1.0, 0.5]))
    assert found[0].item() == -np.inf
    assert all(np.isfinite(each.item()) for each in oars.grad(found[1], parameters))


def test_tiny_concentrations_give_draws_with_a_density():
    for ours in D.Gamma(1e-5, 1.0), D.Beta(1e-5, 1e-5), D.Dirichlet([1e-5, 1e-5, 2e-5]):
        drawn = ours.sample([2000])
        assert bool(ours.log_prob(drawn).isfinite().all())
    assert_allclose(drawn.mean(0), [0.25, 0.25, 0.5], atol=0.04)


@pytest.mark.parametrize("kind", [D.Normal, D.Uniform])
def test_a_seed_repeats_a_draw(kind):
    ours, reference = kind(0, 1), FAMILIES[kind.__name__][0](0, 1)
    drawn = oars.stack([ours.sample([2000], seed) for seed in range(1, 101)])
    chances = stats.kstest(drawn.numpy(), reference.cdf, axis=1).pvalue
    assert drawn.dtype == oars.float32 and stats.kstest(chances, "uniform").pvalue > 0.01
    assert bool((drawn[4] == ours.sample([2000], 5)).all())


def test_complex_normal():
    ours = D.Normal(1 + 1j, 2.0)
    parts = stats.norm(1, np.sqrt(2))
    assert_allclose(ours.log_prob(oars.to_tensor(3j)), parts.logpdf([0, 3]).sum(), 1e-6)
    assert_allclose(ours.entropy(), 2 * parts.entropy(), 1e-6)
    assert_allclose(ours.kl_divergence(D.Normal(1j, 2.0)), 0.25)
    for seed in (0, 1):
        assert stats.kstest(ours.sample([2000], seed).imag().numpy(), parts.cdf).pvalue > 0.01


def test_shapes_and_gradients_that_paddle_gives():
    assert (
        D.Poisson(2.0).sample([3]).shape == D.ContinuousBernoulli(0.2).sample([3]).shape == [3, 1]
    )
    assert D.Beta(oars.ones([1]), 1.0).sample([3]).shape == [3]
    x = oars.full([], 0.5, requires_grad=True)
    passing = [D.Normal(x, x), D.Uniform(-x, x), D.LogNormal(x, x), D.StudentT(3.0, x, x)]
    stopping = [D.Gamma(x, x), D.Beta(x, x), D.Laplace(x, x), D.Poisson(x), D.Bernoulli(x)]
    assert not any(each.sample().stop_gradient for each in passing)
    assert all(each.sample().stop_gradient for each in stopping)
    assert_allclose(D.Bernoulli(0.0).log_prob(oars.ones([])), np.log(2.0**-23))
    assert_allclose((D.Bernoulli(0.3).rsample([9999], 0.1) > 0).numpy().mean(), 0.3, atol=0.02)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: D.Chi2(0.0), ValueError, "^Chi2: df must be positive"),
        (lambda: D.StudentT(1.0, 0.0, -1.0), ValueError, "^StudentT: scale must not be negative"),
        (lambda: D.Laplace("0", 1.0), TypeError, "^Laplace: the parameters must be real"),
        (lambda: D.Beta([1, 2], [1, 2, 3]), ValueError, "^Beta: shapes"),
        (lambda: D.Cauchy(0.0, 1.0).mean, ValueError, "no mean"),
        (lambda: D.Gumbel(0.0, 1.0).sample(3), TypeError, "^Gumbel.sample: shape must be a list"),
        (lambda: D.Gamma(-1.0, 1.0).sample(), ValueError, "^Gamma.sample: .* must not be negative"),
        (lambda: D.Normal(0, 1).kl_divergence(D.Uniform(0, 1)), TypeError, "of type Normal"),
        (
            lambda: D.Normal([0, 1], 1).log_prob(oars.ones([3])),
            ValueError,
            "^Normal.log_prob: shapes",
        ),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_gumbel_shows_the_distribution_of_its_quantiles():
    gumbel = oars.distribution.Gumbel(oars.zeros([2]), oars.ones([2]))
    assert (gumbel.base_dist.mean.tolist(), gumbel.transforms) == ([0.5, 0.5], ())
