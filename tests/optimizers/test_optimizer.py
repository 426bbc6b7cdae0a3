"""Groups, rates, clipping, gradients' clearing and static mode."""

import numpy as np
import pytest
from oars.optimizer import SGD, Adam, AdamW, Momentum, lr

import oars
from _oars.optimizers import stepping
from oars import nn, static
from tests.optimizers.problems import GRADS, descend, parameter


def test_groups_have_their_own_rates_decay_clipping_and_settings(path):
    a, b, c = (parameter(1.0) for _ in range(3))
    groups = [
        {"params": a},
        {"params": [b], "learning_rate": 0.5, "weight_decay": 0.0, "momentum": 0.0},
        {"params": [c], "grad_clip": nn.ClipGradByValue(1.0), "weight_decay": None},
    ]
    descend(Momentum(1.0, 0.5, groups, weight_decay=1.0), [a, b, c], [2.0, 2.0])
    assert [a.item(), b.item(), c.item()] == [1 - 3 - 1.5, 1 - 1 - 1, 1 - 1 - 1.5]


def test_a_parameters_own_attributes_win(path):
    slow, frozen = parameter(1.0, learning_rate=0.25), parameter(1.0, trainable=False)
    own = parameter(1.0, regularizer=oars.regularizer.L2Decay(3.0), need_clip=False)
    unused = parameter(1.0)
    rule = SGD(1.0, [slow, own, frozen, unused], 1.0, nn.ClipGradByGlobalNorm(1.0))
    descend(rule, [slow, own, frozen], [2.0])
    assert [x.item() for x in (slow, own, frozen, unused)] == [0.5, -4.0, 1.0, 1.0]
    assert (slow.grad.item(), own.grad.item()) == (1.0, 2.0)


@pytest.mark.parametrize(
    ("clip", "expected"),
    [
        (nn.ClipGradByValue(2.0, 1.0), [2.0, 1.0, 1.0]),
        (nn.ClipGradByNorm(2.0), [2.0, -2.0, 0.0]),
        (nn.ClipGradByGlobalNorm(2.0), [1.2, -1.6, 0.0]),
    ],
)
def test_clipping_survives_squares_that_overflow(clip, expected, path):
    weights = [parameter([0.0], "float32") for _ in range(3)]
    pairs = [(w, oars.to_tensor([g])) for w, g in zip(weights, (3e30, -4e30, 0.0))]
    SGD(1.0, weights, grad_clip=clip).apply_gradients(pairs)
    assert [-w.item() for w in weights] == pytest.approx(expected)
    assert [grad.item() for _, grad in clip(pairs)] == pytest.approx(expected)


def test_a_users_clip_runs_at_every_step(path):
    class Counting(nn.clip.ClipGradBase):
        calls = 0

        def _dygraph_clip(self, pairs):
            self.calls += 1
            return [(p, grad * self.calls) for p, grad in pairs]

    w = parameter(0.0)
    descend(SGD(1.0, [w], grad_clip=Counting()), [w], [1.0, 1.0, 1.0])
    assert w.item() == -6


def test_changing_numbers_needs_no_new_trace():
    w, clip = parameter(0.0), nn.ClipGradByValue(1.0)
    rule = Momentum(1.0, 0.0, [w], grad_clip=clip)
    stepping._steps.clear()
    with oars.testing.jit("1"):
        descend(rule, [w], [9.0])
        rule.set_lr(2.0)
        rule._momentum, clip.max, w.optimize_attr["learning_rate"] = 0.5, 3.0, 2.0
        descend(rule, [w], [9.0])
    assert (w.item(), len(stepping._steps)) == (-1 - 4 * 3.5, 1)


def test_parameters_that_share_memory_get_both_updates(path):
    w = parameter([0.0])
    twin = nn.Parameter(w)
    descend(SGD(1.0, [w, twin]), [w, twin], [[1.0]])
    assert w.item() == -2


def test_backward_after_a_step_reads_the_new_weights(path):
    w = parameter([1.0])
    loss = w * w
    descend(SGD(1.0, [w]), [w], [[4.0]])
    w.clear_grad()
    loss.backward()
    assert w.grad.item() == -6


def test_a_kept_state_dict_follows_the_steps(path):
    w = parameter([1.0])
    rule = Adam(parameters=[w])
    descend(rule, [w], [[1.0]])
    kept = rule.state_dict()
    descend(rule, [w], [[1.0]])
    assert all(kept[key].item() == value.item() for key, value in rule.state_dict().items())


def test_cleared_gradients_read_as_zeros_and_still_take_a_step(path):
    w = parameter([1.0, 1.0])
    rule = SGD(0.5, [w], weight_decay=1.0)
    w.sum().backward()
    rule.clear_grad()
    assert w._grad is None  # nothing was written
    rule.clear_grad()
    rule.step()
    assert (w.tolist(), w.grad.tolist()) == ([0.5, 0.5], [0, 0])
    rule.clear_grad(set_to_zero=False)
    assert w.grad is None


@pytest.mark.parametrize("hold", [lambda grad: grad, lambda grad: grad[:1]])
def test_a_gradient_that_is_held_is_cleared_and_refilled_in_place(hold):
    w = parameter([1.0])
    (w * 2).backward()
    held = hold(w.grad)
    w.clear_grad()
    assert held.item() == 0
    (w * 3).backward()
    assert held.item() == 3


def training(w):
    schedule = lr.ExponentialDecay(0.1, 0.5)
    return schedule, AdamW(schedule, parameters=w, grad_clip=nn.ClipGradByGlobalNorm(1.0))


def test_a_program_trains_as_eager_mode_does(path):
    eager = parameter()
    schedule, rule = training([eager])
    for batch in GRADS:
        loss = (eager - oars.to_tensor(batch)).square().sum()
        loss.backward()
        rule.minimize(loss)
        rule.clear_grad()
        schedule.step()

    oars.enable_static()
    with static.program_guard(program := static.Program()):
        w, unused = parameter(), parameter()
        loss = (w - static.data("x", [-1, 3], "float64")).square().sum()
        unused.sum()
        schedule, rule = training(None)
        _, pairs = rule.minimize(loss)
    assert [p.name for p, _ in pairs] == [w.name]
    assert [p.name for p in program.global_block().all_parameters()] == [w.name, unused.name]
    for batch in GRADS:
        for each in (program, program.clone(for_test=True)):
            static.Executor().run(each, {"x": batch}, [loss])
        schedule.step()
    np.testing.assert_allclose(w.numpy(), eager.numpy(), rtol=1e-12)


def test_append_backward_takes_and_leaves_out_parameters_by_name():
    oars.enable_static()
    with static.program_guard(static.Program()):
        x = static.data("x", [None, 2, 2])
        loss = static.nn.fc([x, x], 3, name="chosen").sum()
        first, second, bias = static.default_main_program().all_parameters()
        assert [p.name for p, _ in static.append_backward(loss, [second.name])] == [second.name]
        [(p, slope)] = static.append_backward(loss, no_grad_set={first.name, second})
        (value,) = static.Executor().run(feed={"x": np.ones((5, 2, 2), "f")}, fetch_list=[slope])
    assert p is bias
    assert (first.shape, value.tolist()) == ([4, 3], [5, 5, 5])


@pytest.mark.parametrize(
    ("make", "error", "cause"),
    [
        (lambda w: SGD(0.1), AttributeError, "parameters must be given"),
        (lambda w: SGD(0.1, w), TypeError, "must be a list"),
        (lambda w: SGD(0.1, [("w", w)]), TypeError, "must be Tensors"),
        (lambda w: SGD("0.1", [w]), TypeError, "learning_rate"),
        (lambda w: SGD(0.1, [w], "0.1"), TypeError, "weight_decay"),
        (lambda w: SGD(0.1, [w], grad_clip=1.0), TypeError, "grad_clip"),
        (lambda w: SGD(0.1, [{"params": w}, {"params": w}]), ValueError, "more than one group"),
        (lambda w: Adam(beta1=1.0, parameters=[w]), ValueError, "beta1"),
        (lambda w: SGD(lr.StepDecay(0.1, 1), [w]).set_lr(0.1), RuntimeError, "scheduler"),
    ],
)
def test_bad_arguments_are_named(make, error, cause):
    with pytest.raises(error, match=cause):
        make(parameter())
