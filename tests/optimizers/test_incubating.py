import numpy as np
import pytest
from oars.incubate.optimizer import LarsMomentumOptimizer
from oars.incubate.optimizer.functional import minimize_bfgs, minimize_lbfgs
from scipy.optimize import rosen_hess

import oars
from oars import incubate, static

# From Paddle 3.3.1.
LOOKING_AHEAD = [0.6, 0.744, 1.1952, 0.987648, 1.39012]
AVERAGED = [0.6, 0.84, 1.048, 1.6176, 1.75072, 1.86643, 2.20046, 2.27452, 2.33908]


@pytest.fixture(params=["eager", "static"])
def training(request):
    """A weight; and a function that takes an optimizer, and gives one that makes it step."""
    if request.param == "static":
        oars.enable_static()
    with static.program_guard(static.Program(), static.Program()):
        w = oars.create_parameter([], "float32", is_bias=True)

        def stepping(optimizer):
            def step():
                w.clear_gradient()
                (loss := (w - 3) ** 2).backward()
                optimizer.minimize(loss)

            if request.param == "eager":
                return step
            optimizer.minimize((w - 3) ** 2)
            return static.Executor().run

        yield w, stepping
    oars.disable_static()


def test_looking_ahead(training):
    w, stepping = training
    optimizer = incubate.LookAhead(oars.optimizer.SGD(0.1, [w]), 0.3, 2)
    step = stepping(optimizer)
    assert [step() or w.item() for _ in LOOKING_AHEAD] == pytest.approx(LOOKING_AHEAD, 1e-5)
    assert list(optimizer.state_dict()) == [f"{w.name}_slow_0"]


def test_slow_weights_are_resumed():
    w = oars.create_parameter([], "float32", is_bias=True)
    optimizer = incubate.LookAhead(oars.optimizer.SGD(1.0, [w]), k=1)
    optimizer.set_state_dict({f"{w.name}_slow_0": oars.to_tensor(5.0)})
    (-w).backward()
    optimizer.step()
    assert w.item() == 3


def test_averaging(training):
    w, stepping = training
    step = stepping(oars.optimizer.SGD(0.1, [w]))
    average = incubate.ModelAverage(0.5, [w], 2, 3)
    for expected in AVERAGED:
        step()
        average.minimize(None)
        trained = w.item()
        with average.apply():
            assert w.item() == pytest.approx(expected, 1e-5)
        assert w.item() == trained


def test_lars_scales_the_rate_by_the_norms():
    w = oars.nn.Parameter(oars.to_tensor([3.0, 4.0]))
    (10 * w[0]).backward()
    LarsMomentumOptimizer(2.0, 0.9, 0.1, 0.5, [w]).step()
    np.testing.assert_allclose(w, [3, 4] - 2 * 0.1 * 5 / 12.5 * np.array([11.5, 2]), rtol=1e-6)


def rosenbrock(x):
    return (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2


@pytest.mark.parametrize("minimize", [minimize_bfgs, minimize_lbfgs])
def test_minimizing(minimize):
    start = oars.to_tensor([-1.2, 1], "float64")
    converged, _, position, value, _, *matrix = minimize(rosenbrock, start, dtype="float64")
    assert converged.item()
    assert value.item() < 1e-12
    np.testing.assert_allclose(position, [1, 1], atol=1e-6)
    for each in matrix:
        np.testing.assert_allclose(each, np.linalg.inv(rosen_hess(np.ones(2))), rtol=0.05)
    assert not minimize(rosenbrock, start, max_iters=2, dtype="float64")[0].item()
    with pytest.raises(ValueError, match=f"{minimize.__name__}: initial_inverse_hessian_estimate"):
        minimize(rosenbrock, start, initial_inverse_hessian_estimate=-oars.eye(2))


def test_a_program_minimizes():
    oars.enable_static()
    try:
        with static.program_guard(static.Program()):
            position = minimize_lbfgs(lambda x: (x - 1).square().sum(), static.data("x", [2]))[2]
            found = static.Executor().run(feed={"x": np.float32([5, 7])}, fetch_list=[position])
    finally:
        oars.disable_static()
    np.testing.assert_allclose(found[0], [1, 1], atol=1e-6)
