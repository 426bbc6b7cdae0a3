import numpy as np
import pytest

import oars
from oars import static

FEED = {"x": np.arange(6, dtype="float32").reshape(2, 3)}


@pytest.fixture(autouse=True)
def static_mode():
    oars.enable_static()
    yield
    oars.disable_static()


def build(width=2):
    main, startup = static.Program(), static.Program()
    with oars.utils.unique_name.guard(), static.program_guard(main, startup):
        loss = oars.nn.Linear(3, width)(static.data("x", [2, 3])).square().mean()
        oars.optimizer.Adam(0.1).minimize(loss)
    static.Executor().run(startup)
    return main, lambda: [static.Executor().run(main, FEED, [loss])[0] for _ in range(3)]


def test_training_resumes_where_it_was_saved(tmp_path):
    first, train_first = build()
    train_first()
    static.save(first, tmp_path / "net")
    expected, (second, train_second) = train_first(), build()
    static.load(second, tmp_path / "net")
    assert train_second() == expected
    assert "linear_0.w_0_moment1_0" in static.load_program_state(tmp_path / "net.pdparams")


def test_state_that_does_not_fit_changes_nothing(tmp_path):
    program, _ = build()
    static.save(build(width=4)[0], tmp_path / "net")
    with pytest.raises(AssertionError, match=r"load: linear_0.w_0 is float32 of shape \[3, 2\]"):
        static.load(program, tmp_path / "net")
    with pytest.warns(UserWarning, match="has no other"):
        static.set_program_state(program, {"linear_0.b_0": np.ones(2, "float32"), "other": 0})
    assert program.all_parameters()[1].tolist() == [1, 1]


def test_a_scope_finds_the_parameters_of_its_programs():
    with static.scope_guard(scope := static.Scope()):
        _, train = build()
        static.global_scope().find_var("linear_0.w_0").get_tensor().set(np.zeros((3, 2), "float32"))
        assert train()[0] == 0
    assert scope.find_var("other") is static.Scope().find_var("linear_0.w_0") is None


def test_a_program_has_a_state_dict():
    home, (first, train_first) = static.global_scope(), build()
    train_first()
    assert list(first.state_dict("param")) == ["linear_0.w_0", "linear_0.b_0"]
    assert len(first.state_dict("opt")) == 8
    with static.scope_guard(static.Scope()):
        second, train_second = build()
        second.set_state_dict({k: x.numpy() for k, x in first.state_dict(scope=home).items()})
        found = train_second()
    assert found == train_first()


def test_a_startup_program_that_runs_again_starts_training_anew():
    main, startup, run = static.Program(), static.Program(), static.Executor().run
    with static.program_guard(main, startup):
        layer = oars.nn.Linear(3, 2, oars.nn.initializer.Constant(1))
        loss = layer(static.data("x", [2, 3])).square().mean()
        oars.optimizer.Adam(0.1).minimize(loss)
    folds = [[run(startup), *(run(main, FEED, [loss]) for _ in range(3))] for _ in range(2)]
    assert folds[0] == folds[1] and folds[0][1] != folds[0][2]
