import math

import numpy as np
import pytest
from oars.optimizer import LBFGS

from _oars.optimizers.line_search import CURVATURE, DECREASE, Trial, strong_wolfe
from tests.optimizers.problems import parameter


def minimise(rule, loss):
    def closure():
        rule.clear_grad()
        value = loss()
        value.backward()
        return value

    return rule.step(closure)


def valley(**options):
    x, y = parameter(-1.2), parameter([1.0])
    groups = [{"params": [x]}, {"params": [y]}]
    rule = LBFGS(line_search_fn="strong_wolfe", parameters=groups, **options)
    return rule, lambda: 100 * (y - x**2) ** 2 + (1 - x) ** 2, x, y


def test_it_finds_the_floor_of_rosenbrocks_valley():
    rule, loss, x, y = valley(max_iter=60, history_size=5)
    assert minimise(rule, loss).item() == pytest.approx(24.2)
    assert (x.item(), y.item()) == pytest.approx((1, 1), abs=1e-4)
    assert len(rule.state_dict()["state"]["old_sk"]) == 5


def test_resuming_takes_the_same_path():
    (rule, loss, x, y), (resumed, same_loss, u, v) = valley(max_iter=4), valley(max_iter=4)
    minimise(rule, loss)
    resumed.set_state_dict(rule.state_dict())
    u.set_value(x)
    v.set_value(y)
    minimise(rule, loss)
    minimise(resumed, same_loss)
    assert (u.item(), v.item()) == (x.item(), y.item())


@pytest.mark.parametrize("search", [None, "strong_wolfe"])
def test_weight_decay_joins_the_loss(search):
    w = parameter([0.0, 5.0])
    minimise(
        LBFGS(line_search_fn=search, parameters=[w], weight_decay=2.0),
        lambda: (w - 1).square().sum(),
    )
    np.testing.assert_allclose(w.numpy(), 0.5, atol=1e-5)


def test_an_interrupted_search_leaves_the_last_accepted_point():
    rule, loss, x, _ = valley()
    losses = iter([loss])
    with pytest.raises(StopIteration):
        minimise(rule, lambda: next(losses)())
    assert x.item() == -1.2


@pytest.mark.parametrize("first", [1e-4, 0.5, 1.9, 100.0])
def test_the_search_meets_both_conditions_even_beside_nan(first):
    def try_step(step):
        loss = -4 * step - math.log(2 - step) if step < 2 else math.nan
        return Trial(step, loss, -4 + 1 / (2 - step), None)

    start = try_step(0.0)
    found = strong_wolfe(try_step, start, first, 1e-9)
    assert found.loss <= start.loss + DECREASE * found.step * start.slope
    assert abs(found.slope) <= -CURVATURE * start.slope
