"""Models that real Paddle exported, through each way of loading them."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import oars
from _oars.engine.devices.cpu.kernels import compiled_loops
from _oars.engine.runtime.trees import leaves
from _oars.export import running
from _oars.formats.model import NESTING_LIMIT
from oars import inference

FIXTURES = Path(__file__).with_name("fixtures")
NAMES = ["images", "legacy", "text", "recurrent", "control"]


def check(name, run):
    stored = np.load(FIXTURES / f"{name}.npz")
    for n in (0, 1, 0):
        expected = [stored[key] for key in stored if key.startswith(f"y{n}")]
        for got, wanted in zip(run(stored[f"x{n}"]), expected, strict=True):
            np.testing.assert_allclose(got, wanted, 1e-4, 1e-5, strict=True)


def as_function(layer):
    return lambda x: [each.numpy() for each in leaves(layer(oars.to_tensor(x)))]


def predictor_for(name, folder=FIXTURES):
    return inference.create_predictor(inference.Config(folder, name))


def through_handles(predictor):
    outputs = [predictor.get_output_handle(name) for name in predictor.get_output_names()]

    def run(x):
        predictor.get_input_handle("x").copy_from_cpu(np.asfortranarray(x))
        assert predictor.run() is True
        return [each.copy_to_cpu() for each in outputs]

    return run


@pytest.mark.parametrize("name", NAMES)
def test_predictor(name, path):
    predictor = predictor_for(name)
    check(name, through_handles(predictor))
    check(name, lambda x: [each.numpy() for each in predictor.run([oars.to_tensor(x)])])


@pytest.mark.parametrize("name", NAMES)
def test_jit_load(name):
    check(name, as_function(oars.jit.load(FIXTURES / name)))


@pytest.mark.parametrize("name", NAMES)
def test_executor(name):
    oars.enable_static()
    executor = oars.static.Executor()
    program, (feed,), fetches = oars.static.load_inference_model(FIXTURES / name, executor)
    check(name, lambda x: executor.run(program, {feed: x}, fetches))


@pytest.mark.parametrize("name", ["images", "legacy", "text", "control"])
def test_a_loaded_model_can_be_saved_again(name, tmp_path):
    oars.jit.save(oars.jit.load(FIXTURES / name), tmp_path / "again")
    check(name, as_function(oars.jit.load(tmp_path / "again")))


@pytest.mark.parametrize("compile", [oars.jit.to_static, lambda layer: layer])
def test_a_loaded_model_can_be_trained(compile):
    layer, x = compile(oars.jit.load(FIXTURES / "images")), oars.randn([2, 3, 8, 8])
    optimizer, losses = oars.optimizer.SGD(0.01, layer.parameters()), []
    for _ in range(3):
        losses.append(layer(x)[0].square().mean())
        losses[-1].backward()
        optimizer.step()
        optimizer.clear_grad()
    assert losses[2] < losses[1] < losses[0]


def test_clones_in_threads_agree_with_one():
    first, rng = predictor_for("images"), np.random.default_rng(0)
    pages = [rng.random((1, 3, 64, 32 + 4 * n), "float32") for n in range(10)]

    def read_all(predictor):
        return list(map(through_handles(predictor), pages))

    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(read_all, [first.clone() for _ in range(8)]))
    np.testing.assert_equal(together, [read_all(predictor_for("images"))] * 8)


def test_new_shapes_compile_nothing_and_keep_a_bounded_number_of_plans(monkeypatch):
    monkeypatch.setattr(running, "SHAPES", 8)
    run = through_handles(predictor := predictor_for("images"))
    compiles = []
    for n in range(20):
        run(np.zeros((1, 3, 200, 204 + 4 * n), "float32"))
        compiles.append(compiled_loops.cache_info().misses)
    assert compiles[-1] == compiles[1]
    assert len(predictor._function._runners[False]._stretches[0].traces) <= 8


def test_a_model_in_memory_and_switches_without_effect():
    files = [(FIXTURES / f"legacy.{kind}").read_bytes() for kind in ("pdmodel", "pdiparams")]
    config = inference.Config()
    config.set_model_buffer(files[0], len(files[0]), files[1], len(files[1]))
    config.enable_mkldnn()
    config.switch_ir_optim(False)
    config.delete_pass("any")
    assert (config.mkldnn_enabled(), config.ir_optim(), config.use_gpu()) == (True, False, False)
    check("legacy", through_handles(inference.create_predictor(config)))


@pytest.mark.parametrize("x", [np.zeros((1, 4, 8, 8), "float32"), np.zeros((1, 3, 8, 8))])
def test_a_wrong_input_is_named_and_leaves_no_old_result(x):
    run = through_handles(predictor := predictor_for("images"))
    run(np.zeros((1, 3, 8, 8), "float32"))
    with pytest.raises(ValueError, match=r"input 'x' is float32 of shape \[-1, 3, -1, -1\]"):
        run(x)
    with pytest.raises(RuntimeError, match="no value"):
        predictor.get_output_handle("fetch_name_0").copy_to_cpu()


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(FIXTURES, tmp_path / "模型 é")


@pytest.mark.parametrize("file", ["images.json", "images.pdiparams", "legacy.pdmodel"])
def test_a_missing_or_cut_off_file_is_named(folder, file):
    data = (folder / file).read_bytes()
    for size in (0, 7, len(data) // 2, len(data) * 9 // 10):
        (folder / file).write_bytes(data[:size])
        with pytest.raises(ValueError, match=f"{file} is cut off"):
            predictor_for(Path(file).stem, folder)
    (folder / file).unlink()
    with pytest.raises(FileNotFoundError, match=Path(file).stem):
        predictor_for(Path(file).stem, folder)


def test_another_models_weights_are_refused(folder):
    shutil.copy(folder / "text.pdiparams", folder / "images.pdiparams")
    with pytest.raises(ValueError, match="is of another model"):
        predictor_for("images", folder)


def test_a_stated_size_is_checked_before_memory_is_taken(folder):
    description = b"\x08\x05\x10" + b"\xff" * 7 + b"\x01"
    (folder / "images.pdiparams").write_bytes(bytes(16) + b"\x0b\0\0\0" + description)
    with pytest.raises(ValueError, match=r"lacks \d+ bytes"):
        predictor_for("images", folder)


def test_nesting_has_a_limit(folder):
    region = {"blocks": [{"args": [], "ops": []}]}
    for _ in range(NESTING_LIMIT + 1):
        inner = {"#": "1.if", "I": [], "O": [], "A": [], "regions": [region]}
        region = {"blocks": [{"args": [], "ops": [inner]}]}
    document = {"base_code": {"magic": "pir"}, "program": {"regions": [region]}}
    (folder / "images.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="nest more than 32 deep"):
        predictor_for("images", folder)


def inspect(*arguments):
    command = [sys.executable, "-m", "oars", "inspect", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_unknown_operators_are_listed_at_once(folder):
    text = (folder / "images.json").read_text()
    (folder / "images.json").write_text(
        text.replace("1.relu", "1.rilu").replace("1.soft", "1.hard")
    )
    with pytest.raises(ValueError, match="oars lacks: hardmax, rilu"):
        predictor_for("images", folder)
    done = inspect(folder / "images")
    assert done.returncode == 1
    assert done.stdout.split("lacks: ")[1].split() == ["2", "1", "rilu", "1", "hardmax"]


def test_inspect(folder):
    done = inspect(folder / "legacy.pdmodel")
    assert done.returncode == 0
    for part in ("x: float32[-1, 3, -1, -1]", "574 weights", "2  conv2d\n", "lacks: none"):
        assert part in done.stdout
    assert "has several models" in inspect(folder).stderr


def test_the_example_goes_from_a_folder_to_a_result(tmp_path):
    for file in FIXTURES.glob("images.[jp]*"):
        shutil.copy(file, tmp_path)
    np.save(tmp_path / "x.npy", np.load(FIXTURES / "images.npz")["x0"])
    example = Path(__file__).parents[2] / "examples" / "run_model.py"
    command = [sys.executable, "-m", "oars", example, tmp_path, tmp_path / "x.npy"]
    assert "fetch_name_1: float32 (1, 4)" in subprocess.check_output(command, text=True)
