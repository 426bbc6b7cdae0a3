"""The losses here are those that Paddle 3.3.1 gives for the same scripts."""

import numpy as np
import pytest

import oars
from oars import static

pytestmark = pytest.mark.usefixtures("program")


def wave(*shape):
    return np.sin(np.arange(np.prod(shape)) * 1.7 + 0.3).reshape(shape).astype("float32")


def attr(*shape, name=None):
    return oars.ParamAttr(name, oars.nn.initializer.Assign(wave(*shape) / 2))


def network():
    with oars.utils.unique_name.guard():
        return oars.nn.Linear(3, 3, attr(3, 3))(static.data("x", [2, 3])).square().mean()


def start(scope=None):
    static.Executor().run(static.default_startup_program(), scope=scope)


def losses(loss, count=1, program=None, scope=None):
    run = static.Executor().run
    return [run(program, {"x": wave(2, 3)}, [loss], scope=scope)[0] for _ in range(count)]


def near(*values):
    return pytest.approx(values, rel=5e-3)


def test_layers_share_a_parameter_by_its_name(program):
    x = static.data("x", [2, 3])
    for _ in range(2):
        x = static.nn.fc(x, 3, weight_attr=attr(3, 3, name="w"), bias_attr=False)
    oars.optimizer.SGD(0.5).minimize(loss := x.square().mean())
    assert len(program.all_parameters()) == 1
    assert losses(loss, 3) == near(0.11, 0.0366, 0.0202)


@pytest.mark.parametrize("has_own_startup", [False, True])
def test_a_program_for_testing_sees_what_another_has_learnt(has_own_startup):
    oars.optimizer.SGD(0.5).minimize(loss := network())
    with static.program_guard(test := static.Program(), [None, static.Program()][has_own_startup]):
        test_loss = network()
    start()
    assert losses(test_loss, 1, test) == near(0.213)
    assert losses(loss, 3) + losses(test_loss, 1, test) == near(0.213, 0.0926, 0.0514, 0.0315)


def test_a_model_that_is_built_again_starts_anew():
    for looks_first in (False, False, True):
        with static.program_guard(main := static.Program(), static.Program()):
            oars.optimizer.Adam(0.1).minimize(loss := network())
            if looks_first:
                main.state_dict()
            start()
            assert losses(loss, 3) == near(0.213, 0.0734, 0.0263)


def test_what_is_written_to_a_new_parameter_reaches_its_namesakes():
    loss = network()
    start()
    with static.program_guard(test := static.Program(), static.Program()):
        test_loss = network()
    with oars.base.dygraph.guard():
        test.all_parameters()[0].set_value(np.zeros((3, 3), "float32"))
    assert losses(test_loss, 1, test) == losses(loss) == [0]


def test_each_scope_trains_its_own_values(path):
    oars.optimizer.Adam(0.1).minimize(loss := network())
    scopes = [static.Scope(), static.Scope()]
    for scope in scopes:
        start(scope)
        assert losses(loss, 2, scope=scope) == near(0.213, 0.0734)
    for scope in scopes:
        assert losses(loss, scope=scope) == near(0.0263)
    assert losses(loss, scope=scopes[0]) == losses(loss, scope=scopes[1])


def test_a_global_variable_lasts_until_the_startup_program_runs(program):
    count = static.create_global_var([1], 5, "int64", persistable=True, name="count")
    oars.increment(count)
    start()
    assert losses("count", 2) == [6, 7]
    assert np.array(static.global_scope().find_var("count").get_tensor()) == 7
    program.set_state_dict({"count": np.array([20])})
    assert losses(count) == [21]
    start()
    assert losses(count) == [6]


@pytest.mark.parametrize(("steps", "decay"), [(None, 0.9), (2, 0.25)])
def test_moving_averages_stand_in_for_the_parameters(program, steps, decay):
    oars.optimizer.SGD(0.5).minimize(loss := network())
    ema = static.ExponentialMovingAverage(0.9, steps and oars.full([1], steps))
    ema.update()
    weight, test = program.all_parameters()[0], program.clone(for_test=True)
    seen = losses(weight, 3)
    losses(loss, 2, test)
    with ema.apply(None):
        expected = np.average(seen, 0, [decay**2, decay, 1])
        np.testing.assert_allclose(weight.numpy(), expected, atol=1e-6)
    np.testing.assert_array_equal(weight.numpy(), seen[-1])


def test_a_whole_script_trains_as_in_paddle(program, tmp_path):
    image, label = static.data("image", [None, 1, 6, 6]), static.data("label", [None, 1], "int64")
    x = static.nn.conv2d(image, 2, 3, param_attr=attr(2, 1, 3, 3))
    x = oars.nn.functional.max_pool2d(static.nn.batch_norm(x, act="relu"), 2)
    scores = static.nn.fc(x, 3, weight_attr=attr(8, 3))
    loss, accuracy = oars.nn.functional.cross_entropy(scores, label), static.accuracy(scores, label)
    schedule, clip = oars.optimizer.lr.StepDecay(0.1, 1, 0.5), oars.nn.ClipGradByGlobalNorm(1.0)
    oars.optimizer.Momentum(schedule, weight_decay=0.01, grad_clip=clip).minimize(loss)
    samples = list(zip(wave(4, 36), [0, 1, 2, 0]))
    loader = oars.base.io.DataLoader.from_generator([image, label], capacity=1)
    loader.set_sample_generator(lambda: samples * 3, 4, places=static.cpu_places())
    executor, compiled = static.Executor(), static.CompiledProgram(program, static.BuildStrategy())
    seen = []
    with oars.testing.jit("0"):
        for feed in loader():
            seen += executor.run(compiled, feed, [loss.name, accuracy])
            schedule.step()
        assert seen == near(1.61, 0.25, 1.42, 0.25, 1.26, 0.25)
        [expected] = executor.run(static.normalize_program(program, image, scores), feed, scores)
        static.save_to_file(tmp_path / "model", static.serialize_program(image, scores))
        loaded = static.deserialize_program(static.load_from_file(tmp_path / "model"))
        with pytest.raises(RuntimeError, match="no weights yet"):
            executor.run(loaded, feed, scores.name)
        weights = static.serialize_persistables(image, scores, executor)
        static.deserialize_persistables(loaded, weights, executor)
        np.testing.assert_allclose(executor.run(loaded, feed, scores.name)[0], expected, 1e-5)


def test_batch_norm_learns_its_statistics_though_nothing_is_fetched(program, path):
    static.nn.batch_norm(static.data("x", [2, 3]), moving_mean_name="mean")
    static.nn.batch_norm(static.data("unfed", [2, 3]))
    losses("x", 1, program.clone(for_test=True))
    np.testing.assert_allclose(losses("mean")[0], wave(2, 3).mean(0) / 10, 1e-5)


@pytest.mark.parametrize("filename", [None, "all"])
def test_a_part_of_the_state_is_saved_and_loaded(filename, tmp_path):
    layer = oars.nn.Linear(3, 3, attr(3, 3), attr(3))
    layer(static.data("x", [2, 3]))
    start()
    static.save_vars(None, tmp_path, vars=[layer.weight], filename=filename)
    assert [path.name for path in tmp_path.iterdir()] == [filename or layer.weight.name]
    weight, bias = (static.global_scope().find_var(x.name).get_tensor() for x in layer.parameters())
    for x in (weight, bias):
        x.set(np.zeros(x.shape(), "float32"), oars.CPUPlace())
    static.load_vars(None, tmp_path, predicate=lambda x: x.ndim == 2, filename=filename)
    assert (np.array(weight) == wave(3, 3) / 2).all() and not np.array(bias).any()
    with pytest.raises(ValueError, match="save_vars: 'y' is no part"):
        static.save_vars(None, tmp_path, vars=[static.data("y", [1])])


def test_a_variable_that_is_found_is_true():
    static.create_global_var([2, 3], 0, "int64", True, name="counts")
    start()
    assert (found := static.global_scope().find_var("counts"))
    assert (found.get_tensor()._get_dims(), found.get_tensor()._dtype()) == ([2, 3], oars.int64)
