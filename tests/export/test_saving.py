"""What oars exports, loaded again."""

import json

import numpy as np
import pytest
from oars.static import InputSpec

import oars
from oars import nn
from tests.export.networks import inputs, networks
from tests.export.test_loading import as_function


def round_trip(function, specs, folder):
    oars.jit.save(function, folder / "model", specs)
    return oars.jit.load(folder / "model")


@pytest.mark.parametrize("name", networks(oars))
def test_networks_keep_their_dynamic_sizes(name, tmp_path):
    make, shape, dtype = networks(oars)[name]
    layer = make()
    loaded = round_trip(layer, [InputSpec(shape, dtype)], tmp_path)
    assert layer.training
    for x in inputs(np.random.default_rng(0), shape, dtype):
        for got, wanted in zip(as_function(loaded)(x), as_function(layer.eval())(x), strict=True):
            np.testing.assert_allclose(got, wanted, 1e-4, 1e-5, strict=True)


def test_a_batch_norm_that_measures_after_eval_is_saved(tmp_path):
    layer, x = nn.BatchNorm(2, trainable_statistics=True).eval(), oars.rand([3, 2, 4])
    loaded = round_trip(layer, [InputSpec([None, 2, 4])], tmp_path)
    assert not layer._mean.any()
    np.testing.assert_allclose(loaded(x), layer(x), 1e-4, 1e-5)


@pytest.mark.parametrize("cell", [nn.GRUCell, nn.LSTMCell])
def test_a_cells_outputs_past_the_length_are_kept(cell, tmp_path):
    both = nn.BiRNN(cell(2, 3), cell(2, 3))
    specs = [InputSpec([None, None, 2]), InputSpec([None], "int64")]
    loaded = round_trip(lambda x, lengths: both(x, None, lengths)[0], specs, tmp_path)
    x, lengths = oars.rand([3, 5, 2]), oars.to_tensor([5, 1, 3])
    for each in both.children():  # a hook makes it go step by step
        each.register_forward_post_hook(lambda *_: None)
    np.testing.assert_allclose(loaded(x, lengths), both(x, None, lengths)[0], 1e-4, 1e-6)


def test_layers_become_paddles_own_operators(tmp_path):
    oars.jit.save(oars.vision.models.resnet18(), tmp_path / "m", [InputSpec([None, 3, None, None])])
    (block,) = json.loads((tmp_path / "m.json").read_text())["program"]["regions"][0]["blocks"]
    names = {each["#"].rpartition(".")[2] for each in block["ops"]}
    assert {"conv2d", "batch_norm_", "pool2d", "matmul"} < names
    assert not names & {"rsqrt", "where", "slice", "shape64"}


@pytest.mark.parametrize("step", [1, 2, -1, -3])
def test_slices_of_unknown_sizes(step, tmp_path, path):
    bounds = [None, 0, 2, -1, -4, 9]

    def slices(x):
        half = x.shape[0] // 2
        return [x[a:b:step] for a in (*bounds, half) for b in (*bounds, -half)]

    loaded = round_trip(slices, [InputSpec([None], "int64")], tmp_path)
    for x in map(np.arange, (1, 3, 12) if path == "0" else (5,)):
        np.testing.assert_equal(as_function(loaded)(x), slices(x))


def test_writes_are_seen_through_views(tmp_path):
    def function(x):
        y = x + 1
        row = y[0]
        y[:, 1] = 7
        row.scale_(2)
        return y, row

    x = np.ones((3, 2), "float32")
    loaded = round_trip(function, [InputSpec([None, 2])], tmp_path)
    np.testing.assert_equal(as_function(loaded)(x), as_function(function)(x))


def test_an_op_that_cannot_be_exported_is_named_and_nothing_is_written(tmp_path):
    with pytest.raises(ValueError, match=r"cannot be exported: pinv at .*:\d+; ldexp at"):
        oars.jit.save(
            lambda x: oars.linalg.pinv(x) + x.ldexp(x.astype("int32")),
            tmp_path / "m",
            [oars.ones([2, 2])],
        )
    assert not list(tmp_path.iterdir())


def branching(x):
    return x if x.sum() > 0 else -x


def looping(x):
    return sum(x[n] for n in range(x.shape[0]))


def comparing(x):
    return x if x.shape[0] == 1 else -x


@pytest.mark.parametrize("function", [branching, looping, comparing])
def test_control_flow_that_is_not_rewritten_is_refused_with_its_line(function, tmp_path):
    line = function.__code__.co_firstlineno + 1
    with pytest.raises(ValueError, match=rf"test_saving.py:{line} .* static.nn.cond"):
        oars.jit.save(oars.jit.not_to_static(function), tmp_path / "m", [InputSpec([None])])


def test_the_inputs_may_come_from_to_static(tmp_path):
    declared = oars.jit.to_static(nn.Linear(2, 3), [InputSpec([None, 2], name="rows")])
    assert round_trip(declared, None, tmp_path)(oars.ones([5, 2])).shape == [5, 3]
    called = oars.jit.to_static(lambda x, factor: x * factor)
    with pytest.raises(ValueError, match="input_spec"):
        round_trip(called, None, tmp_path)
    called(oars.ones([2]), factor=3)
    assert round_trip(called, None, tmp_path)(oars.ones([2])).tolist() == [3, 3]


def test_a_model_saves_itself_for_inference(tmp_path):
    oars.Model(network := nn.Linear(2, 3), [InputSpec([None, 2])]).save(tmp_path / "m", False)
    x = oars.randn([4, 2])
    np.testing.assert_allclose(oars.jit.load(tmp_path / "m")(x), network(x), 1e-6)


def test_a_program_is_saved_without_its_training(tmp_path):
    oars.enable_static()
    with oars.static.program_guard(program := oars.static.Program()):
        x, label = (oars.static.data(name, [None, 2]) for name in ("x", "label"))
        hidden = nn.functional.dropout(oars.static.nn.fc(x, 2))
        y = oars.static.nn.cond(x.sum() > 0, lambda: hidden[1:] * 2, lambda: hidden.flatten(0, 0))
        oars.optimizer.SGD(0.1).minimize(((hidden - label) ** 2).mean())
        executor = oars.static.Executor()
        oars.static.save_inference_model(tmp_path / "m", [x], [y], executor)
        with pytest.raises(ValueError, match=r"need \['x'\]"):
            oars.static.save_inference_model(tmp_path / "n", [label], [y], executor)
    loaded, names, fetches = oars.static.load_inference_model(tmp_path / "m", executor)
    for feed in ({"x": np.full((3, 2), sign, "float32")} for sign in (1, -1)):
        expected = executor.run(program.clone(for_test=True), feed, [y])
        np.testing.assert_allclose(executor.run(loaded, feed, fetches), expected, 1e-6)
    assert names == ["x"]
