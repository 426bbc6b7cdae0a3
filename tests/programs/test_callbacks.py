import numpy as np
import pytest

import oars
from oars import static

pytestmark = pytest.mark.usefixtures("program")
X = np.array([0.5, -1.0], "float32")


@pytest.fixture
def x(program):
    x = static.data("x", [-1])
    x.stop_gradient = False
    return x


def run(*fetches, program=None):
    return static.Executor().run(program, {"x": X}, fetches)


def test_print_shows_a_value_and_its_gradient_on_the_first_runs(x, capsys):
    y = static.Print(x, first_n=2, message="look")
    slopes = static.gradients(y * 3, x)
    for _ in range(3):
        assert np.array(run(y, slopes)).tolist() == [X.tolist(), [3, 3]]
    shown = capsys.readouterr().out
    assert shown.count("[0.500000 -1.000000]") == shown.count("[3.000000 3.000000]") == 2


def test_a_saved_model_does_not_print(x, tmp_path, capsys):
    static.save_inference_model(
        tmp_path / "m", x, static.Print(x) * 2, executor := static.Executor()
    )
    loaded, _, fetches = static.load_inference_model(tmp_path / "m", executor)
    assert run(fetches, program=loaded)[0].tolist() == [1, -2]
    assert not capsys.readouterr().out


def test_py_func_calls_numpy_both_ways(program, x):
    y = program.current_block().create_var("y", "float32", [-1])
    static.py_func(np.tanh, x, y, lambda y, grad: grad * (1 - y * y), x)
    found = run(y, static.gradients(y * 2, x))
    np.testing.assert_allclose(found, [np.tanh(X), 2 / np.cosh(X) ** 2], 1e-5)


def test_py_func_with_no_results_runs_each_time(x):
    static.py_func((seen := []).append, x + 1, None)
    run(), run()
    assert np.array(seen).tolist() == [[1.5, 0]] * 2


def test_py_func_must_give_the_declared_shape(program, x):
    y = static.py_func(np.tanh, x, program.create_var("y", "float32", [3]))
    with pytest.raises(ValueError, match=r"py_func: .* was given shape \[2\]"):
        run(y)


def test_a_pylayer_has_the_gradient_that_it_is_given(x):
    fixed = oars.ones_like(x)
    y = static.nn.static_pylayer(oars.multiply, [x, fixed], lambda grad: (grad * x * 4, None))
    assert np.array(run(y, static.gradients(y, x))).tolist() == [X.tolist(), [2, -4]]
    with pytest.raises(ValueError, match="backward_fn must be given"):
        static.nn.static_pylayer(oars.exp, [x])


@pytest.mark.parametrize("curve", ["ROC", "PR"])
def test_auc_is_that_of_the_metric(curve):
    rng = np.random.default_rng(0)
    feed = {"scores": rng.random((40, 2)), "labels": rng.integers(0, 2, (40, 1))}
    inputs = static.data("scores", [-1, 2], "float64"), static.data("labels", [-1, 1], "int64")
    (metric := oars.metric.Auc(curve, 20)).update(*feed.values())
    with oars.testing.jit("0"):
        area, positives, _ = static.Executor().run(None, feed, static.auc(*inputs, curve, 20))
    assert (area, positives.sum()) == pytest.approx((metric.accumulate(), feed["labels"].sum()))


def test_auc_adds_up_over_runs_without_pir():
    inputs = static.data("scores", [-1, 2]), static.data("labels", [-1, 1], "int64")
    oars.set_flags({"FLAGS_enable_pir_api": False})
    try:
        with oars.utils.unique_name.guard():
            whole, latest, state = static.auc(*inputs, num_thresholds=3, slide_steps=2)
    finally:
        oars.set_flags({"FLAGS_enable_pir_api": True})
    rng, executor = np.random.RandomState(0), static.Executor()
    with oars.testing.jit("0"):
        for _ in range(4):
            feed = {"scores": rng.rand(9, 2).astype("float32"), "labels": rng.randint(0, 2, (9, 1))}
            *areas, ring, negatives = executor.run(None, feed, [whole, latest, *state[::3]])
    # These are Paddle's.
    assert areas == pytest.approx([0.42857143, 0.46913580])
    assert ring.tolist() == [2, 3, 1, 0, 1, 1, 1, 0, 3, 4, 2, 0, 4]
    assert negatives.tolist() == [[4, 4, 7, 0]] and state[3].name == "_generated_var_3"


def test_click_metrics_add_up_over_runs(x):
    totals = static.ctr_metric_bundle(x, oars.ones_like(x))
    run()
    expected = [4.25, 2.5, -0.5, (1 / (1 + np.exp(-X))).sum(), 2, 2]
    np.testing.assert_allclose(np.ravel(run(totals)), np.multiply(expected, 2), 1e-6)
