"""A save that fails, or is killed, leaves the old files as they were and nothing else."""

import errno
import itertools
import os
import subprocess
import sys
import tracemalloc

import pytest

import oars
from _oars.utils import drafts
from _oars.utils.files import replacing, together


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def by_model(net, prefix):
    model = oars.Model(net)
    model.prepare(oars.optimizer.Adam(parameters=net.parameters()), oars.nn.MSELoss())
    model.train_batch([oars.ones([1, net.weight.shape[0]])], [oars.ones([1, 1])])
    model.save(prefix)


def by_jit(net, prefix):
    oars.jit.save(net, prefix, [oars.static.InputSpec([1, net.weight.shape[0]])])


@pytest.mark.parametrize("save", [by_model, by_jit])
@pytest.mark.parametrize("step", ["fsync", "replace"])
@pytest.mark.parametrize("has_old", [True, False])
def test_several_files_are_replaced_all_or_none(tmp_path, monkeypatch, save, step, has_old):
    def second_fails(*arguments):
        if next(calls) == 1:
            raise OSError(errno.EIO, "Input/output error")
        real(*arguments)

    if has_old:
        save(oars.nn.Linear(1, 1), tmp_path / "net")
    old, calls, real = contents(tmp_path), itertools.count(), getattr(os, step)
    monkeypatch.setattr(os, step, second_fails)
    with pytest.raises(OSError, match="Input/output"):
        save(oars.nn.Linear(2, 1), tmp_path / "net")
    assert contents(tmp_path) == old and len(old) == 2 * has_old


@pytest.mark.skipif(sys.platform == "win32", reason="drafts go by their age there")
def test_a_later_save_deletes_only_the_drafts_of_the_dead(tmp_path, monkeypatch):
    script = "import os, sys\nfrom _oars.utils.files import replacing\n"
    script += "with replacing(sys.argv[1]): os._exit(9)"
    (foreign := tmp_path / ".oars-elsewhere.tmp").touch()
    with replacing(tmp_path / "slow") as file:
        assert subprocess.run([sys.executable, "-c", script, tmp_path / "killed"]).returncode == 9
        assert len(os.listdir(tmp_path)) == 3
        oars.save([1], tmp_path / "quick")
        file.write(b"whole")
    assert contents(tmp_path).keys() == {"slow", "quick", foreign.name}
    monkeypatch.setattr(drafts, "_STALE_SECONDS", -1)
    oars.save([1], tmp_path / "quick")
    assert contents(tmp_path).keys() == {"slow", "quick"}


def test_a_failed_async_save_is_raised_and_keeps_no_snapshot(tmp_path, capsys):
    (tmp_path / "file").touch()
    x = oars.ones([1 << 20])
    tracemalloc.start()
    try:
        oars.async_save(x, tmp_path / "file" / "below")
        with pytest.raises(OSError, match="file") as caught:
            oars.clear_async_save_task_queue()
        assert tracemalloc.get_traced_memory()[0] < 1 << 20 and caught.value
    finally:
        tracemalloc.stop()
    assert "could not write" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_async_save_in_a_child_that_exits_at_once(tmp_path):
    oars.async_save([], tmp_path / "parent")
    if not (child := os.fork()):
        try:
            oars.async_save([1], tmp_path / "child")
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    oars.clear_async_save_task_queue()
    assert oars.load(tmp_path / "child") == [1]


def test_a_failed_async_save_that_nobody_asks_about_fails_the_process(tmp_path):
    script = "import oars\nlog = open('log', 'w')\nlog.write('kept')\noars.async_save([], 'log/x')"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.returncode == 120 and b"could not write" in done.stderr
    assert (tmp_path / "log").read_text() == "kept"


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize("then", ["load", "save another", "save again"])
def test_a_save_that_is_killed_between_two_renames_is_finished(tmp_path, then):
    def save(number):
        with together():
            oars.save([number], tmp_path / "net.pdparams")
            oars.save([number], tmp_path / "net.pdopt")

    save(1)
    if not (child := os.fork()):
        try:
            replace = os.replace
            os.replace = lambda *paths: (replace(*paths), os._exit(0))
            save(2)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    if then != "load":
        oars.save([3], tmp_path / ("net.pdopt" if then == "save again" else "another"))
    assert oars.load(tmp_path / "net.pdopt") == [3 if then == "save again" else 2]
    assert oars.load(tmp_path / "net.pdparams") == [2]
