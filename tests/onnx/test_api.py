"""`onnx.export`'s arguments, errors and files."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from oars.static import InputSpec

import oars
from _oars.onnx import protos
from oars import nn
from tests.onnx.running import Exported, assert_agree

X = np.float32([[1, 2], [4, -3], [0, 5]])
SPEC = [InputSpec([None, 2])]


def test_inputs_and_outputs_are_named_as_by_jit_save(tmp_path):
    def function(batch, unused, factor):
        return {"b": batch["image"] * factor, "a": batch["size"]}

    specs = [{"image": InputSpec([None, 2]), "size": InputSpec([], "int32")}, SPEC[0], 3]
    session = Exported(function, specs, tmp_path).session
    oars.jit.save(function, tmp_path / "m", specs)
    files = [str(tmp_path / f"m.{suffix}") for suffix in ("json", "pdiparams")]
    saved = oars.inference.create_predictor(oars.inference.Config(*files))
    assert [x.name for x in session.get_inputs()] == saved.get_input_names()
    assert [x.name for x in session.get_outputs()] == saved.get_output_names()
    assert [x.shape for x in session.get_outputs()] == [[], ["image_0", 2]]
    pruned = Exported(function, specs, tmp_path, output_spec=[1], input_names_after_prune=["image"])
    assert pruned.inputs == ["image"]
    np.testing.assert_array_equal(pruned(X), [X * 3])


def test_the_inputs_may_come_from_to_static(tmp_path):
    layer = oars.jit.to_static(nn.Linear(2, 3), [InputSpec([None, 2], name="Add")])
    model = Exported(layer, None, tmp_path, enable_onnx_checker=True)
    assert model.inputs == ["Add"]
    assert_agree(model, layer, X)
    function = oars.jit.to_static(lambda x: x * 2)
    function(oars.to_tensor(X))
    assert_agree(Exported(function, None, tmp_path), function, X)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("asked", "written"), [(9, 17), (11, 11), (13, 13), (18, 18), (21, 21)])
def test_the_opset_is_kept_if_the_model_can_be_written_in_it(asked, written, tmp_path):
    layer = nn.Sequential(nn.LayerNorm(2), nn.Softmax(0), nn.Hardswish())
    model = Exported(layer, SPEC, tmp_path, asked)
    assert (model.opset, "LayerNormalization" in model.operators) == (written, written >= 17)
    assert_agree(model, layer, X)


def test_a_model_that_needs_a_later_opset_gets_it(tmp_path):
    def function(x):
        return x.astype("int32") & 6

    with pytest.raises(ValueError, match="needs opset 18, for BitwiseAnd, and not 11"):
        Exported(function, SPEC, tmp_path, 11, auto_upgrade_opset=False)
    assert not list(tmp_path.iterdir())
    with pytest.warns(UserWarning, match="needs opset 18"):
        model = Exported(function, SPEC, tmp_path, 11)
    assert model.opset == 18
    assert_agree(model, function, X)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"layer": 3}, "expected a Layer"),
        ({"path": "folder/"}, "the path must end in a prefix"),
        ({"input_spec": None}, "input_spec must be a list"),
        ({"input_spec": SPEC * 2}, "input_spec does not fit"),
        ({"opset_version": 99}, "opset_version must be 1 to 21"),
        ({"opset_version": "11"}, "opset_version must be"),
        ({"custom_ops": {"a": "b"}}, "the option custom_ops is not supported"),
        ({"layer": lambda x: None}, "returns no tensor"),
        ({"layer": lambda x: oars.linalg.qr(x)}, r"cannot be exported: qr at \S+test_api.py:\d+"),
        (
            {"layer": lambda x: x.double().tan()},
            r"tan at \S+:\d+ \(ONNX Runtime has no Tan for float64",
        ),
        ({"layer": lambda x: x, "input_spec": [InputSpec([1], "complex64")]}, "complex64"),
    ],
)
def test_an_error_names_its_cause_and_leaves_the_old_file(changes, message, tmp_path):
    (tmp_path / "m.onnx").write_text("old")
    arguments = {"layer": nn.ReLU(), "path": tmp_path / "m", "input_spec": SPEC} | changes
    with pytest.raises((TypeError, ValueError), match=f"^onnx.export: .*{message}"):
        oars.onnx.export(**arguments)
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [("m.onnx", "old")]


def test_what_the_outputs_do_not_need_is_left_out(tmp_path):
    layer = nn.Linear(2, 2)
    model = Exported(lambda x: [oars.linalg.qr(layer(x)), -x][1], SPEC, tmp_path)
    assert model.operators == {"Neg", "Identity"} and not onnx.load(model.path).graph.initializer


def test_weights_that_do_not_fit_in_a_message_lie_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(protos, "MESSAGE_LIMIT", 10_000)
    layer = nn.Sequential(nn.Linear(2, 300), nn.Linear(300, 7))
    model = Exported(layer, SPEC, tmp_path / "new")
    assert sorted(x.name for x in model.path.parent.iterdir()) == ["model.onnx", "model.onnx.data"]
    assert model.path.stat().st_size < 2000
    assert_agree(model, layer, X)


def test_oars_needs_onnx_only_to_export(tmp_path):
    script = """import sys, oars; sys.modules["onnx"] = None
oars.onnx.export(oars.nn.ReLU(), "m", [oars.ones([1])])"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "ImportError: onnx.export needs the onnx package" in done.stderr
