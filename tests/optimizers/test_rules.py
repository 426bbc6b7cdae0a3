"""Each rule beside its paper's formula, written over the whole history of gradients."""

import numpy as np
import pytest

import oars
from oars import optimizer
from tests.optimizers.problems import GRADS, START, descend, parameter


def faded(values, kept):
    """The sum in which each value counts `kept` times as much as the next."""
    return sum(kept**age * value for age, value in enumerate(values[::-1]))


def mean(values, kept):
    return (1 - kept) * faded(values, kept) / (1 - kept ** len(values))


def adam(g, w=None, epsilon=1e-8):
    return mean(g, 0.9) / (np.sqrt(mean(g**2, 0.999)) + epsilon)


def amsgrad(g, w):
    peak = np.max([0.5 * faded(g[: n + 1] ** 2, 0.5) for n in range(len(g))], axis=0)
    return mean(g, 0.9) / (np.sqrt(peak / (1 - 0.5 ** len(g))) + 1e-8)


def adamax(g, w):
    return mean(g, 0.9) / np.max([0.8**age * abs(x) for age, x in enumerate(g[::-1])], axis=0)


def nadam(g, w):
    mu = 0.9 * (1 - 0.96 ** (np.arange(1, len(g) + 2) * 0.004) / 2)
    ahead = mu[-1] * 0.1 * faded(g, 0.9) / (1 - mu.prod()) + (1 - mu[-2]) * g[-1] / (
        1 - mu[:-1].prod()
    )
    return ahead / (np.sqrt(mean(g**2, 0.999)) + 1e-8)


def radam(g, w):
    rho = 1999 - 2 * len(g) * 0.999 ** len(g) / (1 - 0.999 ** len(g))
    if rho <= 5:
        return mean(g, 0.9)
    return np.sqrt((rho - 4) * (rho - 2) * 1999 / (1995 * 1997 * rho)) * adam(g, epsilon=0)


def lamb(g, w):
    direction = adam(g, epsilon=1e-6) + 0.01 * w
    return direction * np.linalg.norm(w) / np.linalg.norm(direction)


def centered_rmsprop(g, w):
    spreads = [
        0.05 * faded(g[:n] ** 2, 0.95) - (0.05 * faded(g[:n], 0.95)) ** 2
        for n in range(1, len(g) + 1)
    ]
    return faded(g / np.sqrt(np.array(spreads) + 1e-6), 0.5)


def adadelta(g, w):
    moves = np.zeros_like(g)
    for n in range(len(g)):
        above, below = 0.05 * faded(moves[:n] ** 2, 0.95), 0.05 * faded(g[: n + 1] ** 2, 0.95)
        moves[n] = np.sqrt((above + 1e-6) / (below + 1e-6)) * g[n]
    return moves[-1]


RULES = [
    ("SGD", {}, lambda g, w: g[-1]),
    ("SGD", {"weight_decay": 0.2}, lambda g, w: g[-1] + 0.2 * w),
    ("SGD", {"weight_decay": oars.regularizer.L1Decay(0.2)}, lambda g, w: g[-1] + 0.2 * np.sign(w)),
    ("Momentum", {"rescale_grad": 0.5}, lambda g, w: faded(g, 0.9) / 2),
    ("Momentum", {"use_nesterov": True}, lambda g, w: g[-1] + 0.9 * faded(g, 0.9)),
    ("ASGD", {"batch_num": 3}, lambda g, w: g[-3:].mean(0)),
    (
        "Adagrad",
        {"initial_accumulator_value": 1.0},
        lambda g, w: g[-1] / (np.sqrt(1 + (g**2).sum(0)) + 1e-6),
    ),
    ("Adadelta", {}, adadelta),
    ("RMSProp", {}, lambda g, w: g[-1] / np.sqrt(0.05 * faded(g**2, 0.95) + 1e-6)),
    ("RMSProp", {"centered": True, "momentum": 0.5}, centered_rmsprop),
    ("Adam", {}, adam),
    ("Adam", {"amsgrad": True, "beta2": 0.5}, amsgrad),
    ("AdamW", {"lr_ratio": lambda _: 0.5}, lambda g, w: (adam(g) + 0.01 * w) / 2),
    ("AdamW", {"apply_decay_param_fun": lambda _: False}, adam),
    ("Adamax", {"beta2": 0.8, "epsilon": 0.0}, adamax),
    ("NAdam", {}, nadam),
    ("RAdam", {"epsilon": 0.0}, radam),
    ("Lamb", {}, lamb),
    ("Lamb", {"exclude_from_weight_decay_fn": lambda _: True}, lambda g, w: adam(g, epsilon=1e-6)),
]


@pytest.mark.parametrize(("name", "options", "direction"), RULES, ids=[row[0] for row in RULES])
def test_ten_steps_follow_the_formula(name, options, direction, path):
    w, expected = parameter(), START
    descend(getattr(optimizer, name)(0.1, parameters=[w], **options), [w])
    for n in range(len(GRADS)):
        expected = expected - 0.1 * direction(GRADS[: n + 1], expected)
    np.testing.assert_allclose(w.numpy(), expected, rtol=1e-8)


def test_rprop_grows_its_step_to_a_limit_and_pauses_when_the_sign_turns(path):
    w = parameter(0.0)
    descend(
        optimizer.Rprop(1.0, (0.1, 3.0), [w], etas=(0.5, 2.0)), [w], [5.0, 1.0, 9.0, -1.0, -1.0]
    )
    assert w.item() == -1 - 2 - 3 + 0 + 1.5


def test_nadam_keeps_counting_after_its_power_underflows():
    ends = []
    for dtype in ("float32", "float64"):
        w = parameter(0.0, dtype, name="w")
        rule, steps = optimizer.NAdam(1.0, parameters=[w]), 5000
        state = {
            "momentum_decay_pow": 0.96**steps,
            "beta2_pow": 0.999**steps,
            "mu_product": 0.0,
            "moment1": 0.0,
            "moment2": 1.0,
        }
        rule.set_state_dict({f"w_{name}_0": np.array(x) for name, x in state.items()})
        descend(rule, [w], [1.0])
        ends.append(w.item())
    assert ends[0] == pytest.approx(ends[1], rel=1e-4)


def test_a_complex_number_moves_as_two_reals(path):
    z, pair = parameter([1 + 2j], "complex128"), parameter([1.0, 2.0])
    descend(optimizer.Adam(0.1, parameters=[z]), [z], [[3 - 1j], [1j]])
    descend(optimizer.Adam(0.1, parameters=[pair]), [pair], [[3.0, -1.0], [0.0, 1.0]])
    assert z.item() == pytest.approx(complex(*pair.tolist()))


@pytest.mark.parametrize(("multi_precision", "end"), [(False, 1.0), (True, 0.999)])
def test_a_master_weight_gathers_steps_that_float16_would_lose(multi_precision, end, path):
    w = parameter([1.0], "float16")
    descend(optimizer.SGD(1e-4, [w], multi_precision=multi_precision), [w], np.ones((10, 1)))
    assert w.item() == np.float16(end)
