"""Single operators, in files that real Paddle wrote, against the results that it gave."""

import functools
import json
import tarfile
from pathlib import Path

import numpy as np
import pytest

import oars
from oars import inference
from tests.export.layer_cases import IMAGES, layers
from tests.export.network_cases import CASES, feeds

FIXTURES = Path(__file__).with_name("fixtures")


@functools.cache
def stored(version):
    with tarfile.open(FIXTURES / f"operators{version}.tar.xz") as packed:
        return {member.name: packed.extractfile(member).read() for member in packed}


def predictor_for(name, version, folder):
    for suffix in (".json", ".pdmodel", ".pdiparams"):
        if name + suffix in stored(version):
            (folder / f"model{suffix}").write_bytes(stored(version)[name + suffix])
    return inference.create_predictor(inference.Config(folder, "model"))


def check(name, version, folder, inputs, jit="0"):
    predictor = predictor_for(name, version, folder)
    for feed, (_, array, offsets) in inputs.items():
        handle = predictor.get_input_handle(feed)
        handle.copy_from_cpu(array)
        if offsets:
            handle.set_lod([offsets])
    with oars.testing.jit(jit):
        predictor.run()
    handles = map(predictor.get_output_handle, predictor.get_output_names())
    for handle, wanted in zip(handles, json.loads(stored(version)[f"{name}.results"]), strict=True):
        array = np.array(wanted["values"], wanted["dtype"]).reshape(wanted["shape"])
        np.testing.assert_allclose(handle.copy_to_cpu(), array, 2e-5, 2e-5, strict=True)
        if wanted["lod"] and version < 3:
            assert handle.lod() == wanted["lod"]


@pytest.mark.parametrize("name", CASES)
def test_legacy(name, tmp_path):
    check(name, CASES[name].paddle, tmp_path, feeds(CASES[name].inputs))


@pytest.mark.parametrize("name", [name for name in CASES if f"{name}.json" in stored(3)])
def test_pir(name, tmp_path):
    check(name, 3, tmp_path, feeds(CASES[name].inputs))


@pytest.mark.parametrize(
    ("version", "name"),
    [(n, name) for n in (2, 3) for name in layers(oars) if f"{name}.results" in stored(n)],
)
def test_exported_layer(version, name, tmp_path):
    check(name, version, tmp_path, {"x": ("X", IMAGES, None)})


@pytest.mark.parametrize(
    "name", ["fake_quantize_dequantize_abs_max-1", "quantize_linear-0", "multiclass_nms-1"]
)
def test_compiled(name, tmp_path):
    check(name, 2, tmp_path, feeds(CASES[name].inputs), "always")


def test_each_layer_was_exported_by_some_paddle():
    assert all(f"{name}.results" in stored(2) | stored(3) for name in layers(oars))


def test_a_factor_is_applied_in_float32_at_every_size(tmp_path):
    predictor = predictor_for("resized_by_factor", 2, tmp_path)
    for size in (6, 7, 10, 11, 20, 9, 30):
        (y,) = predictor.run([oars.ones([1, 4, size, size])])
        assert y.shape[2:] == [int(np.float32(size) * np.float32(x)) for x in (0.7, 1.4)]


def test_a_quantised_model_can_be_trained(tmp_path):
    predictor_for("quantized_imperatively", 2, tmp_path)
    layer, x = oars.jit.load(tmp_path / "model"), oars.to_tensor(IMAGES, stop_gradient=False)
    with oars.testing.jit("0"):
        layer(x).sum().backward()
    assert x.grad.abs().sum() > 0


@pytest.mark.parametrize("name", ["resized_by_factor", "resized_by_shape"])
def test_a_resizing_model_can_be_saved_again(name, tmp_path):
    predictor_for(name, 2, tmp_path)
    layer = oars.jit.load(tmp_path / "model")
    oars.jit.save(layer, tmp_path / "again")
    again = oars.jit.load(tmp_path / "again")
    with oars.testing.jit("0"):
        for size in (6, 10):
            x = oars.rand([1, 4, size, size])
            np.testing.assert_allclose(again(x).numpy(), layer(x).numpy(), 1e-5, 1e-6, strict=True)
