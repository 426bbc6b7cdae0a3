import numpy as np
import pytest
from numpy.testing import assert_allclose
from oars.distribution import constraint, variable
from scipy import stats

import oars
from oars import distribution as D
from oars import to_tensor

X = np.array([[0.3, 1.2], [0.8, 0.1]])
STRETCH = D.AffineTransform(to_tensor(np.array(1.0)), to_tensor(np.array(-2.0)))
STICK = D.StickBreakingTransform()


class Cube(D.Transform):
    def _forward(self, x):
        return x**3

    def _inverse(self, y):
        return y ** (1 / 3)

    def _inverse_log_det_jacobian(self, y):
        return oars.log(y ** (-2 / 3) / 3)


@pytest.mark.parametrize(
    "transform",
    [
        STRETCH,
        STICK,
        Cube(),
        D.ExpTransform(),
        D.SigmoidTransform(),
        D.TanhTransform(),
        D.PowerTransform(to_tensor(np.array([2.0, -0.5]))),
        D.ReshapeTransform([2, 2], [4]),
        D.IndependentTransform(STRETCH, 2),
        D.StackTransform([STRETCH, D.ExpTransform()], -1),
        D.StackTransform([STICK, STICK]),
        D.ChainTransform([STRETCH, D.ReshapeTransform([2, 2], [4]), D.TanhTransform(), STICK]),
    ],
    ids=lambda transform: type(transform).__name__,
)
def test_inverses_and_determinants(transform):
    x = to_tensor(X, stop_gradient=False)
    y = transform(x)
    assert_allclose(transform.inverse(y), X)
    assert list(transform.forward_shape(x.shape)) == y.shape
    assert list(transform.inverse_shape(y.shape)) == x.shape
    assert bool(transform._codomain.constraint(y).all())
    free = y[..., :-1] if y.size > x.size else y  # the last share follows from the others
    jacobian = np.stack([oars.grad(each, x)[0].numpy().ravel() for each in free.flatten()])
    wanted, events = np.linalg.slogdet(jacobian)[1], X.shape[: 2 - transform._domain.event_rank]
    assert_allclose(transform.forward_log_det_jacobian(x).expand(events).sum(), wanted, atol=1e-12)
    assert_allclose(transform.inverse_log_det_jacobian(y).expand(events).sum(), -wanted, atol=1e-12)


def test_far_from_the_origin():
    x = to_tensor([-200.0, 200.0])
    assert_allclose(D.TanhTransform().forward_log_det_jacobian(x), np.log(4) - 400)
    assert_allclose(D.SigmoidTransform().forward_log_det_jacobian(x), -200)
    assert_allclose(STICK.inverse(STICK(to_tensor([30.0, 20.0]))), [30, 20], 1e-6)


def test_transforms_that_are_not_one_to_one():
    shares = D.SoftmaxTransform()(to_tensor(X))
    assert_allclose(D.SoftmaxTransform()(D.SoftmaxTransform().inverse(shares)), shares)
    with pytest.raises(NotImplementedError, match="not one to one"):
        D.ExpTransform()(D.AbsTransform()).forward_log_det_jacobian(shares)


def test_a_constant_determinant_counts_for_each_element_of_an_event():
    ours = STRETCH(D.Independent(D.Normal(X, 1.0), 1))
    assert (ours.batch_shape, ours.event_shape, ours.rsample([3]).shape) == ((2,), (2,), [3, 2, 2])
    assert_allclose(ours.log_prob(to_tensor(X)), stats.norm(1 - 2 * X, 2).logpdf(X).sum(1))


def test_constraints():
    x = to_tensor([[0.25, 0.75], [-1.0, 2.0], [0.5, np.nan]])
    assert constraint.simplex(x).tolist() == [True, False, False]
    assert constraint.Range(0, 1).check(x)[:, 0].tolist() == [True, False, True]
    assert variable.Independent(variable.real, 1).constraint(x).tolist() == [True, True, False]
    mixed = variable.Stack([variable.positive, variable.real], 1)
    assert mixed.constraint(x).tolist() == [[True, True], [False, True], [True, False]]


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: D.ExpTransform().forward(1.0), TypeError),
        (lambda: STICK.forward(oars.ones([])), ValueError),
        (lambda: STICK.forward_shape(()), ValueError),
        (lambda: D.ChainTransform([oars.exp]), TypeError),
        (lambda: D.ReshapeTransform([2], [3]), ValueError),
        (lambda: D.ReshapeTransform([2], [1, 2]).forward_shape([3]), ValueError),
        (lambda: D.StackTransform([STRETCH]).forward(oars.ones([2])), ValueError),
        (lambda: STICK(D.Normal(0, 1)), ValueError),
    ],
)
def test_errors_name_the_class(call, error):
    with pytest.raises(error, match=r"^\w*Transform"):
        call()


def test_a_squashed_policy_is_saved_for_any_batch(tmp_path):
    def policy(x):
        transforms = [D.AffineTransform(x, x + 1), D.TanhTransform()]
        squashed = D.TransformedDistribution(D.Independent(D.Normal(x, 1.0), 1), transforms)
        return (
            squashed.log_prob(x / 2),
            D.Beta(x, x).sample([500]),
            D.Binomial(9, x / 2).sample([500]),
        )

    oars.jit.save(policy, tmp_path / "model", [oars.static.InputSpec([None, 2], "float64")])
    density, shares, counts = oars.jit.load(tmp_path / "model")(to_tensor(X))
    assert_allclose(density, policy(to_tensor(X))[0])
    assert stats.kstest(stats.beta(X, X).cdf(shares.numpy()).ravel(), "uniform").pvalue > 0.01
    assert_allclose(counts.mean(0), 9 * X / 2, atol=0.2)
