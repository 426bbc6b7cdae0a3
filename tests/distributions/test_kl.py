import numpy as np
import pytest
from numpy.testing import assert_allclose

import oars
from _oars.distributions import kl
from _oars.testing import modes
from oars import distribution as D


class Waiting(D.ExponentialFamily):
    """The exponential distribution, as a user would define it."""

    _mean_carrier_measure = 0

    def __init__(self, rate):
        self.rate = rate
        super().__init__(rate.shape)

    @property
    def _natural_parameters(self):
        return (-self.rate,)

    def _log_normalizer(self, x):
        return -oars.log(-x)


@pytest.mark.parametrize("run", [modes.eagerly, modes.statically])
def test_a_family_follows_from_its_log_normalizer(run):
    def results(kind):
        def function(a, b):
            a.stop_gradient = False
            found = kind(a).entropy(), D.kl_divergence(kind(a), kind(b))
            return *found, *(oars.grad(each, a)[0] for each in found)

        return run(function, [np.array([0.5, 2.0]), np.array([1.0, 3.0])])

    assert_allclose(results(Waiting), results(D.Exponential))


def test_a_family_with_no_gradients():
    with oars.no_grad():
        entropy = Waiting(oars.ones([2], requires_grad=True)).entropy()
    assert entropy.tolist() == [1, 1] and entropy.stop_gradient


def test_the_general_rule_agrees_with_the_closed_forms():
    a, b = oars.to_tensor(np.array([[0.5, 2.0], [3.0, 1.0]])), oars.to_tensor(np.array([1.5, 4.0]))
    for p, q in [
        (D.Dirichlet(a), D.Dirichlet(b)),
        (D.Beta(a, b), D.Beta(b, a)),
        (D.Gamma(a, b), D.Gamma(b, a)),
    ]:
        assert_allclose(kl.bregman_divergence(p, q), D.kl_divergence(p, q))


def test_the_most_specific_rule_wins(monkeypatch):
    class Child(D.Normal): ...

    monkeypatch.setattr(kl, "RULES", kl.RULES.copy())
    child, parent = Child(0, 1), D.Normal(2, 1)
    assert D.kl_divergence(child, parent).item() == 2
    D.register_kl(Child, D.Normal)(lambda p, q: "left")
    D.register_kl(D.Normal, Child)(lambda p, q: "right")
    assert (D.kl_divergence(child, parent), D.kl_divergence(parent, child)) == ("left", "right")
    with pytest.warns(RuntimeWarning, match=r"register_kl\(Child, Child\)"):
        assert D.kl_divergence(child, child) == "left"
    D.register_kl(Child, Child)(lambda p, q: "both")
    assert D.kl_divergence(child, child) == "both"


def test_pairs_with_no_rule():
    for p, q in [(D.Normal(0, 1), D.Laplace(0, 1)), (D.Beta(1, 1), D.Gamma(1, 1))]:
        with pytest.raises(NotImplementedError, match="no rule for"):
            D.kl_divergence(p, q)
    with pytest.raises(TypeError, match="register_kl"):
        D.register_kl(int, D.Normal)


def test_a_support_that_sticks_out():
    assert D.kl_divergence(D.Uniform(0, 2), D.Uniform(0, 1)).item() == np.inf
    assert D.kl_divergence(D.Binomial(900, 0.01), D.Binomial(800, 0.01)).item() == np.inf
