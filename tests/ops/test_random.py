import pickle

import numpy as np
import pytest
from scipy import stats

import oars

N = 4000


def zeros(dtype="float32"):
    return oars.zeros([N], dtype)


CONTINUOUS = {
    "rand_like": (lambda: oars.rand_like(zeros()), stats.uniform()),
    "uniform": (lambda: oars.uniform([N], min=-2, max=3), stats.uniform(-2, 5)),
    "uniform_": (lambda: zeros("float64").uniform_(1, 2), stats.uniform(1, 1)),
    "randn": (lambda: oars.randn([N]), stats.norm()),
    "randn_like": (lambda: oars.randn_like(zeros("float16")), stats.norm()),
    "complex": (lambda: oars.standard_normal([N], "complex64").imag(), stats.norm(0, 0.5**0.5)),
    "normal": (lambda: oars.normal(zeros() + 3, 2.0), stats.norm(3, 2)),
    "normal_": (lambda: zeros().normal_(-1, 0.5), stats.norm(-1, 0.5)),
    "log_normal": (lambda: oars.log_normal(shape=[N]), stats.lognorm(2, scale=np.e)),
    "log_normal_": (lambda: zeros().log_normal_(0, 1), stats.lognorm(1)),
    "cauchy_": (lambda: zeros().cauchy_(1, 2), stats.cauchy(1, 2)),
    "exponential_": (lambda: zeros().exponential_(lambd=4), stats.expon(scale=0.25)),
    "standard_gamma": (lambda: oars.standard_gamma(zeros() + 0.7), stats.gamma(0.7)),
}

WEIGHTS = [1.0, 0.0, 2.0, 5.0]
PROBABILITIES = [[0.1, 0.5, 0.4]] * N


def top_p(**options):
    return oars.to_tensor(PROBABILITIES).top_p_sampling(oars.full([N], 0.6), **options)[1]


DISCRETE = {  # with the probabilities of 0, 1, 2...
    "randint": (lambda: oars.randint(-2, 3, [N]) + 2, [0.2] * 5),
    "randint_like": (lambda: oars.randint_like(zeros("bool"), 2), [0.5] * 2),
    "random_": (lambda: zeros().random_(4), [0.25] * 4),
    "bernoulli": (lambda: oars.bernoulli(zeros() + 0.3), [0.7, 0.3]),
    "bernoulli_": (lambda: zeros().bernoulli_(0.8), [0.2, 0.8]),
    "binomial": (
        lambda: oars.binomial(oars.to_tensor(3), zeros() + 0.4),
        stats.binom.pmf(range(4), 3, 0.4),
    ),
    "poisson": (lambda: oars.poisson(zeros() + 2), stats.poisson.pmf(range(15), 2)),
    "geometric_": (lambda: zeros().geometric_(0.5).ceil(), stats.geom.pmf(range(30), 0.5)),
    "multinomial": (lambda: oars.to_tensor(WEIGHTS).multinomial(N, True), np.divide(WEIGHTS, 8)),
    "first of two": (
        lambda: oars.to_tensor([WEIGHTS] * N).multinomial(2)[:, 0],
        np.divide(WEIGHTS, 8),
    ),
    "truncated": (top_p, [0, 5 / 6, 1 / 6]),
    "non-truncated": (lambda: top_p(mode="non-truncated"), [0, 5 / 9, 4 / 9]),
    "threshold": (lambda: top_p(threshold=oars.full([N], 0.45)), [0, 1, 0]),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_distributions(name, path):
    draw, distribution = CONTINUOUS[name]
    assert stats.kstest(draw().numpy().astype(float), distribution.cdf).pvalue > 1e-3


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_distributions(name, path):
    draw, chances = DISCRETE[name]
    counts = np.bincount(draw().numpy().astype(int).ravel(), minlength=len(chances))
    low, high = stats.binom.interval(1 - 1e-4, N, chances)
    assert ((low <= counts) & (counts <= high)).all()


@pytest.mark.parametrize("name", [*CONTINUOUS, *DISCRETE])
def test_a_saved_state_repeats_the_numbers(name):
    draw, _ = (CONTINUOUS | DISCRETE)[name]
    saved, first = pickle.dumps(oars.get_rng_state()), draw().tolist()
    assert name == "threshold" or draw().tolist() != first
    oars.set_rng_state(pickle.loads(saved))
    assert draw().tolist() == first


def test_an_ops_own_seed_leaves_the_generator_alone():
    before = oars.get_rng_state()
    assert oars.uniform([5], seed=3).tolist() == oars.uniform([5], seed=3).tolist()
    assert oars.uniform([5], seed=3).tolist() != oars.uniform([5], seed=4).tolist()
    assert top_p(seed=0).tolist() == top_p(seed=0).tolist()
    assert top_p(topp_seed=oars.arange(N)).tolist() == top_p(topp_seed=oars.arange(N)).tolist()
    assert oars.get_rng_state() == before


@pytest.mark.parametrize(
    "draw",
    [
        oars.randn_like,
        oars.rand_like,
        oars.bernoulli,
        oars.poisson,
        oars.standard_gamma,
        lambda x: oars.normal(x, x),
        lambda x: oars.randint_like(x, 100),
        lambda x: oars.multinomial(x, 20),
        lambda x: oars.randperm(50),
    ],
)
def test_a_program_draws_afresh_on_each_run(draw):
    oars.enable_static()
    with oars.static.program_guard(oars.static.Program()):
        drawn, executor = draw(oars.static.data("x", [-1])), oars.static.Executor()
        feed = {"x": np.full(50, 0.5, "float32")}
        first, second = (executor.run(feed=feed, fetch_list=[drawn])[0] for _ in range(2))
    assert first.tolist() != second.tolist()


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_uniform_never_rounds_up_to_its_end(dtype, path):
    assert (oars.uniform([N], dtype, 100, 101) < 101).all()


def test_ranges_that_overflow_when_subtracted(path):
    floats = oars.uniform([N], min=-3e38, max=3e38).numpy().astype(float)
    assert stats.kstest(floats, stats.uniform(-3e38, 6e38).cdf).pvalue > 1e-3
    for low, high in (-(2**63), 2**63), (-(2**62), 2**63), (0, 2**63):
        drawn = oars.randint(low, high, [N]).tolist()
        assert low <= min(drawn) < low + 2**58 and high - 2**58 < max(drawn) < high


def test_poisson_of_extreme_rates():
    drawn = oars.poisson(oars.to_tensor([0, 1e10, 1e30, np.inf, np.nan], "float64"))
    np.testing.assert_allclose(drawn.numpy(), [0, 1e10, 1e30, np.inf, np.nan], rtol=1e-4)


def test_draws_without_replacement_are_distinct():
    assert sorted(oars.multinomial(oars.to_tensor(WEIGHTS), 3).tolist()) == [0, 2, 3]
    assert sorted(oars.randperm(100).tolist()) == list(range(100))


def test_a_fill_writes_through_a_view_and_stops_the_gradient():
    x = oars.ones([2, 2], requires_grad=True)
    y = x * 2
    y[0].uniform_(5, 6)
    y.sum().backward()
    assert (y[0] >= 5).all() and x.grad.tolist() == [[0, 0], [2, 2]]
    with pytest.raises(ValueError, match="normal_: a leaf"):
        x.normal_()
    with oars.no_grad():
        assert x.normal_(7, 0) is x
    assert not x.stop_gradient and (x == 7).all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: oars.randint(3, 3), ValueError, "low must be less than high"),
        (lambda: oars.randint(0, 300, [1], "uint8"), ValueError, "uint8 does not hold"),
        (lambda: oars.randn([2], "int32"), RuntimeError, "dtype int32"),
        (lambda: oars.normal(0.0, 1.0), ValueError, "shape is needed"),
        (lambda: oars.bernoulli(oars.to_tensor([1.5])), IndexError, "got 1.5"),
        (lambda: oars.poisson(oars.to_tensor([-1.0])), ValueError, "must not be negative"),
        (lambda: oars.binomial(oars.ones([1]), oars.full([1], np.nan)), ValueError, "got nan"),
        (lambda: oars.to_tensor(WEIGHTS).multinomial(4), ValueError, "4 or more positive"),
        (lambda: oars.to_tensor([-1.0, 2.0]).multinomial(), ValueError, "got -1"),
        (lambda: oars.set_rng_state([]), ValueError, "one generator"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_shuffle_batch_moves_whole_rows_and_their_gradients():
    shuffle, x = oars.incubate.layers.shuffle_batch, oars.arange(24.0).reshape([3, 4, 2])
    x.stop_gradient = False
    y = shuffle(x, seed=1)
    assert y.shape == x.shape and y.tolist() == shuffle(x, 1).tolist() != shuffle(x, 2).tolist()
    assert sorted(y.flatten(0, 1).tolist()) == x.flatten(0, 1).tolist()
    assert shuffle(x).tolist() != shuffle(x).tolist()
    assert oars.grad(y, x, y)[0].tolist() == x.tolist()
