import argparse
import collections
import dataclasses
import errno
import io
import os
import pathlib
import pickle
import subprocess
import sys
import types

import numpy as np
import pytest

import oars
from _oars.engine.core.dtypes import ALL
from _oars.formats import pickles

NAMES = "StructuredToParameterName@@"


def saved(obj, **options):
    buffer = io.BytesIO()
    oars.save(obj, buffer, **options)
    return buffer.getvalue()


def loaded(data, **options):
    return oars.load(io.BytesIO(data), **options)


class Calls:
    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


@pytest.mark.parametrize("dtype", sorted(each.label for each in ALL))
@pytest.mark.parametrize("shape", [[], [0, 2], [3, 200]])
def test_every_format_keeps_every_dtype(dtype, shape):
    x = (oars.rand(shape) * 100).astype(dtype).T
    copies = [loaded(saved({"x": x}, protocol=protocol))["x"] for protocol in (2, 3, 4)]
    copies += [loaded(saved(x)), loaded(saved(x, use_binary_format=True))]
    if dtype != "complex128":
        copies.append(loaded(saved({"x": x}, safetensors=True), safetensors=True)["x"])
    for copy in copies:
        assert (copy.dtype, copy.shape, copy.tolist()) == (x.dtype, x.shape, x.tolist())


def test_the_layouts_are_paddles():
    x = oars.to_tensor([1.0, -2.5], "bfloat16")
    x.name = "w"
    state = pickle.loads(saved(collections.OrderedDict(x=x, schedule={"epoch": 1})))
    assert type(state) is dict and state[NAMES] == {"x": "w"}
    assert state["x"].dtype == np.uint16 and state["x"].tolist() == [0x3F80, 0xC020]
    general = saved({"x": x, "shape": x.shape})
    assert b"oars" not in general and pickle.loads(general)["x"][0] == "w"
    record = bytes(16) + bytes.fromhex("04000000 08051002 0000803f 000020c0")
    assert saved(x.astype("float32"), use_binary_format=True) == record


def test_containers_and_options():
    layer = oars.nn.Linear(2, 2)
    extras = [{1}, np.float32(2), b"", 1j, range(2), oars.float16, oars.get_rng_state()]
    back = loaded(saved({"model": layer.state_dict(), "extras": extras, "raw": np.ones(1)}))
    assert type(back["model"]) is collections.OrderedDict and back["extras"] == extras
    assert back["model"]["weight"].name == layer.weight.name and type(back["raw"]) is np.ndarray
    state = saved(layer.state_dict())
    assert type(loaded(state, return_numpy=True)["bias"]) is np.ndarray
    assert NAMES in loaded(state, keep_name_table=True) and NAMES not in loaded(state)
    numbers, words = loaded(saved([np.ones(1), np.array(["a"])]))
    assert isinstance(numbers, oars.Tensor) and words.tolist() == ["a"]


def test_large_arrays_are_cut_up_under_old_protocols(monkeypatch):
    monkeypatch.setattr(pickles, "PIECE_BYTES", 17)
    x = oars.rand([2, 5])
    data = saved({"x": x}, protocol=2)
    assert pickle.loads(data)["x@@.2"].shape == (2,)
    assert {key: value.tolist() for key, value in loaded(data).items()} == {"x": x.tolist()}


def test_files_of_numpy_1_and_low_level_tensors():
    data = pickle.dumps([Calls(eval, ("data", {"data": np.arange(2)}))], 2)
    assert loaded(data.replace(b"numpy._core", b"numpy.core"))[0].tolist() == [0, 1]


def test_loading_runs_no_code(tmp_path):
    folder = str(tmp_path / "made")
    for obj, named in [
        (Calls(os.mkdir, (folder,)), "mkdir"),
        (Calls(eval, (f"__import__('os').mkdir({folder!r})",)), "builtins.eval"),
        (np.array([None]), "Python objects"),
        (argparse.FileType(), "argparse.FileType"),
    ]:
        with pytest.raises(ValueError, match=f"{named}.*trusted=True"):
            loaded(pickle.dumps(obj))
    assert not os.path.exists(folder)
    assert loaded(saved(argparse.FileType("w")), trusted=True)._mode == "w"


@pytest.mark.parametrize("options", [{}, {"safetensors": True}, {"use_binary_format": True}])
def test_a_cut_off_file_is_named(tmp_path, options):
    x, path = oars.ones([3]), tmp_path / "model.pdparams"
    data = saved(x if "use_binary_format" in options else {"x": x}, **options)
    for length in range(len(data)):
        path.write_bytes(data[:length])
        with pytest.raises(ValueError, match=r"model\.pdparams is cut off"):
            oars.load(path)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    oars.save([1], path := tmp_path / "new" / "model")
    with pytest.raises(ValueError, match="state_dict"):
        oars.save([oars.nn.Linear(1, 1)], path)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*model"):
        oars.save([2], path)
    assert oars.load(path) == [1] and os.listdir(path.parent) == ["model"]


def test_a_killed_save_leaves_the_old_file(tmp_path):
    oars.save([1], path := tmp_path / "model")
    script = """import oars, os, sys
class Dies:
    def __reduce__(self): os._exit(9)
oars.save([oars.ones([100000]), Dies()], sys.argv[1])"""
    assert subprocess.run([sys.executable, "-c", script, path]).returncode == 9
    assert oars.load(path) == [1]


def test_saving_keeps_links_and_permissions(tmp_path):
    oars.save([1], real := tmp_path / "real")
    real.chmod(0o600)
    (link := tmp_path / "link").symlink_to(real)
    oars.save([2], link)
    assert oars.load(real) == [2] and real.stat().st_mode & 0o777 == 0o600


def test_async_save_stores_the_values_at_the_call(tmp_path):
    oars.async_save(x := oars.ones([1]), tmp_path / "x")
    x.zero_()
    oars.clear_async_save_task_queue()
    assert oars.load(tmp_path / "x").item() == 1


def test_bad_arguments(tmp_path):
    for call, message in [
        (lambda: saved([], protocol=5), "2, 3 or 4"),
        (lambda: saved([], colour=1), "unknown option colour"),
        (lambda: saved({"epoch": 1}, safetensors=True), "'epoch'"),
        (lambda: oars.save([], f"{tmp_path}/"), "file name"),
        (lambda: oars.load(tmp_path / "absent"), "no file at.*absent"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("protocol", [2, 4])
def test_ordinary_containers_come_back(protocol):
    for extra in [
        collections.Counter("aab"),
        collections.UserDict(a=1),
        collections.UserList([1]),
        argparse.Namespace(folder=pathlib.PurePosixPath("runs/a")),
        types.SimpleNamespace(rate=2),
    ]:
        oars.save({"w": oars.ones([1]), "extra": extra}, buffer := io.BytesIO(), protocol)
        found = loaded(buffer.getvalue())["extra"]
        assert (type(found), found) == (type(extra), extra)


def test_async_save_reports_a_failure_and_works_in_a_forked_child(tmp_path):
    code = """
import multiprocessing, oars
oars.async_save({}, "a"), oars.async_save({}, "a/below_a_file")
child = multiprocessing.get_context("fork").Process(target=oars.async_save, args=({}, "b"))
child.start(), child.join()
"""
    source = os.pathsep.join(map(os.path.abspath, sys.path))
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": source}, "timeout": 60}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, **options)
    assert "could not write" in done.stderr
    assert (tmp_path / "b").exists()


@pytest.mark.parametrize("protocol", [2, 4])
@pytest.mark.parametrize("name", ["MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64"])
def test_numpys_generators_go_on_where_they_were(name, protocol):
    new, old = np.random.Generator(getattr(np.random, name)(1)), np.random.RandomState(2)
    new.random(), old.randn()
    state = {"new": new, "old": old, "state": old.get_state(), "w": oars.ones([1])}
    found = oars.load(io.BytesIO(saved(state, protocol=protocol)))
    (third := np.random.RandomState()).set_state(found["state"])
    assert found["new"].random() == new.random()
    assert found["old"].randn() == third.randn() == old.randn()


@dataclasses.dataclass(unsafe_hash=True)
class Progress:
    step: int
    best: object = None

    def __iter__(self):
        pytest.fail("the file ran a method")


@dataclasses.dataclass
class Closing:
    def __del__(self):
        pass


@pytest.mark.parametrize("protocol", [2, 4])
def test_a_dataclass_is_read_without_running_its_code(protocol):
    progress = Progress(3, Progress(2, [{"loss": 0.5}]))
    first, second = loaded(saved([progress, progress], protocol=protocol))
    assert first == progress and first is second
    for other in Progress, Calls(Progress, (1,)), {Progress(1)}, Closing():
        with pytest.raises(ValueError, match="trusted=True"):
            loaded(pickle.dumps([progress, other], protocol))
    with pytest.raises(ValueError, match="not iterable"):
        loaded(pickle.dumps(Calls(list, (progress,)), protocol))
    with pytest.raises(ValueError, match=r"this\.Progress.*trusted=True"):
        loaded(b"\x80\x02cthis\nProgress\n)\x81.")
    assert "this" not in sys.modules


def test_paddles_generator_state_becomes_one_of_ours():
    def stored(engine):
        fields = (
            pickle.dumps((-1, 7, 0, engine), 0)[:-1].replace(b"p0\n", b"").replace(b"p1\n", b"")
        )
        return b"\x80\x02cpaddle.base.libpaddle\nGeneratorState\n)\x81" + fields + b"b."

    first, second = loaded(stored([49, 32])), loaded(stored([50, 32]))
    oars.set_rng_state([first])
    assert first.current_seed() == 7 and first != second and oars.get_rng_state() == [first]
