"""Optimizers that are written against the private methods of Paddle's base class."""

import numpy as np
import pytest
from oars.optimizer import SGD, Adam, AdamW, Lamb, Momentum, Optimizer, RMSProp

import oars
from oars import _C_ops
from tests.optimizers.problems import GRADS, START, descend, parameter


class Fading(Optimizer):
    """Momentum, with a rate that halves after each step."""

    def __init__(self, learning_rate, parameters=None, multi_precision=False, **options):
        super().__init__(learning_rate, parameters, **options)
        self._kept, self._default_dict = 0.9, {"kept": 0.9}
        self._multi_precision, self._master_weights = multi_precision, {}

    def _update_param_group(self, group):
        self._kept = group.get("kept", self._default_dict["kept"])
        return group["params"]

    def _create_accumulators(self, block, parameters):
        if isinstance(parameters, dict):
            parameters = self._update_param_group(parameters)
        for each in parameters:
            if self._multi_precision and self._is_dtype_fp16_or_bf16(each.dtype):
                each = self._create_master_weight(each)
            self._add_accumulator("speed", each)
            self._add_accumulator("fade", each, fill_value=1.0, shape=[1])

    def _append_optimize_op(self, block, pair):
        param, grad = pair = self._update_param_group(pair) if isinstance(pair, dict) else pair
        speed, fade = (self._get_accumulator_master(name, param) for name in ("speed", "fade"))
        speed.set_value(self._kept * speed + grad.astype(speed.dtype))
        weight = self._master_weights.get(param.name, param)
        weight.subtract_(self._create_param_lr(pair) * fade * speed)
        param.set_value(weight.astype(param.dtype))

    def _finish_update(self, block, pairs):
        for param, _ in pairs["params"] if isinstance(pairs, dict) else pairs:
            self._get_accumulator_master("fade", param).scale_(0.5)


def faded(rate, kept=0.9, decay=0.0, limit=np.inf):
    weight, speed = START, 0
    for step, grad in enumerate(GRADS):
        speed = kept * speed + grad.clip(-limit, limit) + decay * weight
        weight = weight - rate * 0.5**step * speed
    return weight


def test_hooks_get_clipped_and_regularized_gradients_and_their_group():
    a, b = parameter(), parameter()
    groups = [
        {"params": [a], "kept": 0.5, "learning_rate": 2.0, "weight_decay": 0.3},
        {"params": [b]},
    ]
    descend(Fading(0.1, groups, weight_decay=0.1, grad_clip=oars.nn.ClipGradByValue(0.4)), [a, b])
    np.testing.assert_allclose(a.numpy(), faded(0.2, 0.5, 0.3, 0.4))
    np.testing.assert_allclose(b.numpy(), faded(0.1, 0.9, 0.1, 0.4))


@pytest.mark.parametrize("has_stepped", [False, True])
@pytest.mark.parametrize("dtype, owner", [("float64", "w"), ("float16", "w_fp32_master_0")])
def test_added_accumulators_resume_under_paddles_keys(dtype, owner, has_stepped, tmp_path):
    w = parameter(dtype=dtype, name="w")
    first, second, path = Fading(0.1, [w], True), Fading(0.1, [w], True), tmp_path / "a.pdopt"
    descend(second, [w], GRADS[:has_stepped])
    descend(first, [w], GRADS[:2])
    assert first.state_dict().keys() - {"master_weights"} == {f"{owner}_speed_0", f"{owner}_fade_0"}
    oars.save(first.state_dict(), path)
    midway = w.numpy()
    descend(first, [w], GRADS[2:])
    end = w.numpy()
    w.set_value(midway)
    second.set_state_dict(oars.load(path))
    descend(second, [w], GRADS[2:])
    np.testing.assert_array_equal(w.numpy(), end)


def test_state_that_does_not_fit_is_refused_whole():
    optimizer = Fading(0.1, [w := parameter(name="w")])
    descend(optimizer, [w], GRADS[:1])
    with pytest.raises(AssertionError, match=r"w_fade_0 must have shape \[1\]"):
        optimizer.set_state_dict({"w_speed_0": START, "w_fade_0": START})
    np.testing.assert_array_equal(optimizer._accumulators["speed"]["w"].numpy(), GRADS[0])
    optimizer = Fading(0.1, [w])
    optimizer.set_state_dict({"v_speed_0": START})
    with pytest.raises(AssertionError, match="matched by name"):
        optimizer.step()


def test_a_program_runs_the_hooks_for_each_step():
    oars.enable_static()
    try:
        with oars.static.program_guard(program := oars.static.Program()):
            w, slope = parameter(), oars.static.data("slope", START.shape, "float64")
            Fading(0.1).minimize((w * slope).sum())
        for grad in GRADS:
            oars.static.Executor().run(program, {"slope": grad})
    finally:
        oars.disable_static()
    np.testing.assert_allclose(w.numpy(), faded(0.1))


def trained(kind, rate=0.1, **options):
    a, b = parameter(), parameter(regularizer=oars.regularizer.L1Decay(0.2))
    groups = [{"params": [a], "beta1": 0.5, "momentum": 0.3, "weight_decay": 0.4}, {"params": [b]}]
    clip = oars.nn.ClipGradByNorm(1.0)
    descend(kind(rate, parameters=groups, grad_clip=clip, **options), [a, b], GRADS[:3])
    return np.array([a.numpy(), b.numpy()])


@pytest.mark.parametrize("kind", [SGD, Momentum, Adam, AdamW, Lamb, RMSProp])
def test_the_inherited_update_follows_a_rate_that_a_subclass_sets(kind):
    class Halved(kind):
        def _append_optimize_op(self, block, group):
            pair = self._update_param_group(group)
            pair[0].optimize_attr["learning_rate"] = 0.5
            return super()._append_optimize_op(block, pair)

    np.testing.assert_allclose(trained(Halved), trained(kind, 0.05))


def means(optimizer, param):
    names = "moment1", "moment2", "beta1_pow_acc", "beta2_pow_acc"
    return [optimizer._get_accumulator(name, param) for name in names]


def adam_arguments(o, p, g, rate):
    first, second, *powers = means(o, p)
    return p, g, rate, first, second, None, *powers, None, None, o._beta1, o._beta2, o._epsilon


PLAIN = False, 1000, False, False, False
OPERATORS = {
    SGD: lambda o, p, g, rate: _C_ops.sgd_(p, rate, g, None, False),
    Momentum: lambda o, p, g, rate: _C_ops.momentum_(
        *(p, g, o._get_accumulator("velocity", p), rate, None, o._momentum, False),
        *("l2_decay", p.regularizer._coeff if p.regularizer else 0.0, False, 1.0),
    ),
    Adam: lambda *call: _C_ops.adam_(*adam_arguments(*call), *PLAIN),
    AdamW: lambda o, *call: _C_ops.adamw_(
        *adam_arguments(o, *call), 1.0, o._weight_decay, True, *PLAIN
    ),
    Lamb: lambda o, p, g, rate: _C_ops.lamb_(
        p, g, rate, *means(o, p), None, None, 0.01, o._beta1, o._beta2, o._epsilon, False, False
    ),
}


@pytest.mark.parametrize("kind", OPERATORS)
def test_operators_step_as_the_optimizers_do(kind):
    class ByOperator(kind):
        def _append_optimize_op(self, block, group):
            pair = self._update_param_group(group)
            OPERATORS[kind](self, *pair, self._create_param_lr(pair))

    np.testing.assert_allclose(trained(ByOperator), trained(kind))


def test_an_accumulator_may_be_replaced_in_its_table():
    optimizer = Momentum(1.0, 0.5, [w := parameter()])
    descend(optimizer, [w], GRADS[:1])
    optimizer._accumulators["velocity"][w.name] = oars.ones_like(w)
    descend(optimizer, [w], GRADS[1:2])
    np.testing.assert_allclose(w.numpy(), START - GRADS[0] - GRADS[1] - 0.5)


def test_a_subclass_may_guard_its_ops_and_keep_the_rate_tensor():
    seen = []

    class Decaying(AdamW):
        def _append_optimize_op(self, block, pair):
            assert isinstance(block, oars.base.framework.Block)
            with block.program._optimized_guard(pair):
                seen.append(rate := self._create_param_lr(pair))
                oars.assign(pair[0] * (1 - rate), output=pair[0])

    optimizer = Decaying(0.5, parameters=[w := parameter()])
    descend(optimizer, [w], GRADS[:1])
    optimizer.set_lr(0.25)
    descend(optimizer, [w], GRADS[:1])
    np.testing.assert_allclose(w.numpy(), START * 0.5 * 0.75)
    assert seen[0] is seen[1]
