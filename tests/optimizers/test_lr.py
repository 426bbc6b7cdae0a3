import copy
import math

import pytest
from oars.optimizer import lr

import oars

SCHEDULES = [
    (lr.ExponentialDecay(8, 0.5), [8, 4, 2, 1]),
    (lr.NaturalExpDecay(8, math.log(2)), [8, 4, 2, 1]),
    (lr.InverseTimeDecay(12, 1), [12, 6, 4, 3]),
    (lr.StepDecay(8, 2, 0.5), [8, 8, 4, 4, 2]),
    (lr.MultiStepDecay(8, [1, 3], 0.5), [8, 4, 4, 2, 2]),
    (lr.PiecewiseDecay([1, 3], [5, 3, 1]), [5, 3, 3, 1, 1]),
    (lr.PolynomialDecay(10, 3, 1, power=2), [10, 5, 2, 1, 1]),
    (lr.PolynomialDecay(4, 2, 0, cycle=True), [4, 2, 0, 1, 0]),
    (lr.LambdaDecay(2, lambda n: n + 1), [2, 4, 6, 8]),
    (lr.MultiplicativeDecay(1, lambda n: n), [1, 1, 2, 6]),
    (lr.LinearWarmup(lr.ExponentialDecay(8, 0.5), 2, 0, 8), [0, 4, 8, 4, 2]),
    (lr.LinearWarmup(3, 2, 0, 8), [0, 4, 3, 3]),
    (lr.LinearLR(4, 3, 0.25), [1, 2, 3, 4, 4]),
    (lr.LinearLR(4, 3, 0.25, last_epoch=0), [2, 3, 4, 4]),
    (lr.NoamDecay(4, 4, 16), [0, 1, 2, 3, 4, 8 / 5**0.5]),
    (lr.CosineAnnealingDecay(5, 3, 1), [5, 4, 2, 1, 2]),
    (lr.CosineAnnealingDecay(5, 3, 1, last_epoch=1), [2, 1, 2, 4]),
    (lr.CosineAnnealingWarmRestarts(4, 1, 3), [4, 4, 3, 1, 4]),
    (lr.OneCycleLR(4, 5, 2, 1, 0.4, "linear"), [2, 4, 3, 2, 1, 1]),
    (lr.OneCycleLR(4, 5, 2, 0, 0.4, three_phase=True), [2, 4, 2, 1, 0]),
    (lr.CyclicLR(1, 5, 1, 2, "triangular2"), [1, 5, 3, 1, 3, 2]),
    (lr.CyclicLR(0, 8, 1, mode="exp_range", exp_gamma=0.5), [0, 4, 0, 1]),
    (lr.CyclicLR(0, 1, 1, scale_fn=lambda cycle: cycle), [0, 1, 0, 2]),
]


def rates(schedule, count):
    seen = [schedule()]
    for _ in range(count - 1):
        schedule.step()
        seen.append(schedule())
    return seen


@pytest.mark.parametrize(
    ("fresh", "expected"), SCHEDULES, ids=[type(s).__name__ for s, _ in SCHEDULES]
)
def test_rates_are_the_same_stepped_resumed_or_jumped_to(fresh, expected):
    stepped, resumed, jumped = (copy.deepcopy(fresh) for _ in range(3))
    assert rates(stepped, 3) == pytest.approx(expected[:3])
    resumed.set_state_dict(stepped.state_dict())
    jumped.step(stepped.last_epoch)
    for schedule in (stepped, resumed, jumped):
        assert rates(schedule, len(expected) - 2) == pytest.approx(expected[2:])


@pytest.mark.parametrize("level", [1.0, -1.0])
@pytest.mark.parametrize("mode", ["min", "max"])
def test_a_plateau_reduces_the_rate_with_pauses_down_to_a_floor(level, mode):
    schedule, seen = lr.ReduceOnPlateau(8, mode, 0.5, patience=1, cooldown=1, min_lr=3), []
    for _ in range(9):
        schedule.step(oars.to_tensor([level]))
        seen.append(schedule())
    assert seen == [8, 8, 4, 4, 4, 3, 3, 3, 3]


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda: lr.StepDecay(-1, 2), ValueError, "negative"),
        (lambda: lr.StepDecay(1, 2.5), TypeError, "step_size"),
        (lambda: lr.MultiStepDecay(1, [3, 2]), ValueError, "increase"),
        (lambda: lr.PiecewiseDecay([1], [1]), ValueError, "more values"),
        (lambda: lr.OneCycleLR(1, 5).step(6), ValueError, "only 5 steps"),
        (lambda: lr.StepDecay(1, 2).set_state_dict({}), RuntimeError, "last_epoch"),
    ],
)
def test_bad_arguments_are_named(make, error, cause):
    with pytest.raises(error, match=cause):
        make()
