from copy import deepcopy

import numpy as np
import pytest

import oars
from oars import optimizer
from tests.optimizers.problems import GRADS, START, descend, parameter

FULL, ONE = [2, 3], [1]
ADAM = {"moment1": FULL, "moment2": FULL, "beta1_pow_acc": ONE, "beta2_pow_acc": ONE}
# As in the files that Paddle 3.3.1 writes.
LAYOUTS = {
    "SGD": {},
    "Momentum": {"velocity": FULL},
    "ASGD": {"d": FULL, "y": [1, *FULL], "m": ONE},
    "Adagrad": {"moment": FULL},
    "Adadelta": {"_avg_squared_grad": FULL, "_avg_squared_update": FULL},
    "RMSProp": dict.fromkeys(["momentum", "mean_square", "mean_grad"], FULL),
    "Rprop": {"prevs": FULL, "learning_rates": FULL},
    "Adam": ADAM,
    "AdamW": ADAM,
    "Lamb": ADAM,
    "Adamax": {"moment": FULL, "inf_norm": FULL, "beta1_pow_acc": ONE},
    "NAdam": dict.fromkeys(
        ["momentum_decay_pow", "beta2_pow", "mu_product", "moment1", "moment2"], FULL
    ),
    "RAdam": dict.fromkeys(["beta1_pow", "beta2_pow", "rho", "moment1", "moment2"], FULL),
}


def begun(name="Adam", dtype="float64", owner="w", steps=3, **options):
    w = parameter(START, dtype, name=owner)
    rule = getattr(optimizer, name)(optimizer.lr.StepDecay(0.1, 1), parameters=[w], **options)
    descend(rule, [w], GRADS[:steps])
    return w, rule


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_file_has_paddles_layout_and_resumes_exactly(name, tmp_path):
    (w, rule), (copy, resumed) = begun(name), begun(name, steps=0)
    rule._learning_rate.step()
    oars.save(rule.state_dict(), str(tmp_path / "a.pdopt"))
    state = oars.load(str(tmp_path / "a.pdopt"))
    copy.set_value(w)
    resumed.set_state_dict(state)
    assert state.pop("LR_Scheduler") == {"last_epoch": 1, "last_lr": pytest.approx(0.01)}
    assert {k: x.shape for k, x in state.items()} == {
        f"w_{k}_0": shape for k, shape in LAYOUTS[name].items()
    }
    descend(rule, [w])
    descend(resumed, [copy])
    assert copy.tolist() == w.tolist()


@pytest.mark.parametrize("name", ["SGD", "AdamW"])
def test_master_weights_are_saved_and_resumed(name):
    (w, rule), (copy, resumed) = (
        begun(name, "bfloat16", steps=n, multi_precision=True) for n in (3, 0)
    )
    state = rule.state_dict()
    assert state["master_weights"]["w"].dtype == oars.float32
    assert set(state) - {"LR_Scheduler", "master_weights"} == {
        f"w_fp32_master_0_{k}_0" for k in LAYOUTS[name]
    }
    resumed.set_state_dict(state)
    descend(rule, [w])
    descend(resumed, [copy])
    assert copy.tolist() == w.tolist()


def test_keys_from_a_parameters_second_optimizer_are_understood():
    state, (_, resumed) = begun()[1].state_dict(), begun(steps=0)
    resumed.set_state_dict({key.replace("_0", "_1"): value for key, value in state.items()})
    assert resumed.state_dict()["w_moment1_0"].tolist() == state["w_moment1_0"].tolist()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda state: state.pop("w_moment2_0"), "lacks moment2"),
        (lambda state: state.pop("LR_Scheduler"), "LR_Scheduler"),
        (lambda state: state.update(w_moment2_0=np.zeros(5)), r"shape \[2, 3\], got \[5\]"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(spoil, cause):
    state, (_, rule) = begun(steps=1)[1].state_dict(), begun()
    before = rule.state_dict()["w_moment1_0"].tolist()
    spoil(state)
    with pytest.raises(AssertionError, match=cause):
        rule.set_state_dict(state)
    assert rule.state_dict()["w_moment1_0"].tolist() == before


def test_a_state_under_other_names_is_kept_but_never_silently_skipped():
    w, rule = begun(owner="other", steps=0)
    rule.set_state_dict(begun()[1].state_dict())
    assert "w_moment1_0" in rule.state_dict()
    with pytest.raises(AssertionError, match="nothing for other"):
        descend(rule, [w])


def test_a_deep_copy_trains_on_alike():
    original = begun()
    twin = deepcopy(original)
    for w, rule in (original, twin):
        descend(rule, [w])
    assert twin[0].tolist() == original[0].tolist()


def stepped(layers, **options):
    net = oars.nn.Sequential(*layers)
    rule = optimizer.Adam(parameters=net.parameters(), **options)

    def step():
        sum(each.astype("float32").square().sum() for each in net.parameters()).backward()
        rule.step()
        rule.clear_grad()
        return [each.tolist() for each in net.parameters()]

    return net, rule, step


def test_a_model_that_is_built_again_resumes():
    def build():
        return stepped([oars.nn.Linear(2, 2), oars.nn.LayerNorm(2), oars.nn.Linear(2, 2)])

    (net, rule, step), (again, resumed, step_again) = build(), build()
    step()
    again.set_state_dict(net.state_dict())
    resumed.set_state_dict(dict(reversed(rule.state_dict().items())))
    assert step_again() == step()


def test_state_that_fits_several_layers_goes_to_none():
    _, rule, step = stepped([oars.nn.Linear(2, 2)])
    _, other, step_other = stepped([oars.nn.Linear(2, 2), oars.nn.Linear(2, 2)])
    step()
    other.set_state_dict(rule.state_dict())
    with pytest.raises(AssertionError, match="matched by name"):
        step_other()


@pytest.mark.parametrize("is_saved", [False, True])
def test_a_master_weight_does_not_undo_a_write_to_its_parameter(is_saved):
    net, rule, step = stepped([oars.nn.Linear(1, 2).bfloat16()], multi_precision=True)
    step()
    weight = net[0].weight
    digits = rule._master_weights[weight.name][0, 1].item()
    net.set_state_dict(net.state_dict() | {"0.weight": [[64.0, weight[0, 1].item()]]})
    if is_saved:
        assert rule.state_dict()["master_weights"][weight.name].tolist() == [[64, digits]]
    assert step()[0][0][0] == 64
