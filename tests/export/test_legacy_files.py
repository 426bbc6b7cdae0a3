"""Paddle 1's folders, and what the loader refuses by name."""

import io
from pathlib import Path

import numpy as np
import pytest

import oars
from _oars.export.loading import lacking_operators, load_program
from _oars.formats import records
from _oars.formats.legacy import program_message
from _oars.formats.model import Operator
from _oars.formats.model_files import read_model, read_program
from oars import inference

FIXTURES = Path(__file__).with_name("fixtures")
PROGRAM, WEIGHTS = ((FIXTURES / f"legacy.{x}").read_bytes() for x in ("pdmodel", "pdiparams"))


def write_apart(folder):
    for name, array in read_model(PROGRAM, WEIGHTS).weights.items():
        records.write_record(buffer := io.BytesIO(), array)
        (folder / name).write_bytes(buffer.getvalue())


@pytest.mark.parametrize(
    "program, weights", [("__model__", None), ("__model__", "__params__"), ("model", "params")]
)
def test_a_folder_of_paddle_1(tmp_path, program, weights):
    (tmp_path / program).write_bytes(PROGRAM)
    (tmp_path / weights).write_bytes(WEIGHTS) if weights else write_apart(tmp_path)
    stored = np.load(FIXTURES / "legacy.npz")
    predictor = inference.create_predictor(inference.Config(str(tmp_path)))
    with oars.testing.jit("0"):
        for run in (lambda x: predictor.run([x]), oars.jit.load(tmp_path)):
            result = run(oars.to_tensor(stored["x0"]))[0]
            np.testing.assert_allclose(result.numpy(), stored["y0_0"], 1e-4, 1e-5)


def test_a_missing_weight_is_named(tmp_path):
    (tmp_path / "__model__").write_bytes(PROGRAM)
    write_apart(tmp_path)
    (tmp_path / (name := min(read_program(PROGRAM).parameters))).unlink()
    with pytest.raises(FileNotFoundError, match=f"weight '{name}' should be at"):
        oars.jit.load(tmp_path)


def test_a_weight_is_not_looked_for_outside_the_folder(tmp_path):
    program = program_message().FromString(PROGRAM)
    first = next(x for x in program.blocks[0].variables if x.persistable and x.type.code == 7)
    first.name = "../weight"
    with pytest.raises(ValueError, match="would lie outside"):
        read_model(program.SerializeToString(), tmp_path)


def first_convolution(model):
    return next(each for each in model.body.operators if each.name == "conv2d")


@pytest.mark.parametrize("file", ["legacy.pdmodel", "images.json"])
@pytest.mark.parametrize(
    "attributes, lacking",
    [
        ({"use_mkldnn": True, "out_threshold": 2.5, "Input0_threshold": 1, "fuse_relu": False}, []),
        ({"fuse_relu": True}, ["conv2d with fuse_relu=True"]),
        ({"shear": 0}, ["conv2d with the attribute shear"]),
    ],
)
def test_an_attribute_is_harmless_or_refused(file, attributes, lacking):
    first_convolution(model := read_program(FIXTURES / file)).attributes |= attributes
    assert list(lacking_operators(model)) == lacking


def test_an_unknown_input_is_refused_unless_it_is_empty():
    convolution = first_convolution(model := read_model(PROGRAM, WEIGHTS))
    convolution.inputs["Shear"] = []
    assert not lacking_operators(model)
    convolution.inputs["Shear"] = ["x"]
    with pytest.raises(ValueError, match="oars lacks: conv2d with the input Shear"):
        load_program(model, None)


def test_state_between_runs_is_refused():
    (weight,) = first_convolution(model := read_model(PROGRAM, WEIGHTS)).inputs["Filter"]
    model.body.operators.append(Operator("scale", {"X": [weight]}, {"Out": [weight]}, {"bias": 1}))
    with pytest.raises(ValueError, match=f"keeps state between runs.*{weight}"):
        load_program(model, None)


def test_a_sequence_operator_needs_a_lod():
    model = read_model(PROGRAM, WEIGHTS)
    model.body.operators.insert(0, Operator("sequence_reverse", {"X": ["x"]}, {"Y": ["x"]}))
    with pytest.raises(ValueError, match=r"sequence_reverse.*input X needs a LoD"):
        load_program(model, None)
