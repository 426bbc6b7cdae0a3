"""The `oars` command and the alias, in real processes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

REPORT = (
    "import sys; print(sys.argv, sys.path[0], __name__, globals().get('__file__')); sys.exit(3)"
)
EXAMPLES = Path(__file__).parents[2] / "examples"


def environment():
    return {k: v for k, v in os.environ.items() if k != "OARS_ALIAS_PREFIX"}


def python(*arguments, cwd=None, **settings):
    env = environment() | settings
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, env=env
    )


def output_of(code, **options):
    done = python("-m", "oars", "-c", code, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize("how", [["a b/prog.py"], ["-m", "here"], ["-c", REPORT], ["a b"]])
def test_a_program_sees_what_plain_python_shows_it(tmp_path, how):
    (tmp_path / "a b").mkdir()
    for name in ("a b/prog.py", "here.py", "a b/__main__.py"):
        (tmp_path / name).write_text(REPORT)
    plain, ours = (python(*via, *how, "-x", "é", cwd=tmp_path) for via in ([], ["-m", "oars"]))
    assert (ours.returncode, ours.stdout) == (3, plain.stdout)


def test_an_uncaught_error_shows_the_programs_frames_only(tmp_path):
    (tmp_path / "bad.py").write_text("raise KeyError('lost')\n")
    plain, ours = (python(*via, tmp_path / "bad.py") for via in ([], ["-m", "oars"]))
    assert (ours.returncode, ours.stderr) == (1, plain.stderr)


def test_a_missing_script_is_named():
    done = python("-m", "oars", "nowhere.py")
    assert done.returncode == 2
    assert "nowhere.py" in done.stderr


def test_both_names_give_the_same_modules():
    code = """
import paddle, oars, paddle.base.core as a, oars.base.core as b
from paddle.static import Executor
print(paddle is oars, a is b, Executor is oars.static.Executor, a.__spec__.name)"""
    assert output_of(code) == "True True True oars.base.core"


def test_the_alias_is_off_until_it_is_asked_for():
    code = """
import importlib.util, oars
print(importlib.util.find_spec('op_test'))
oars.alias_as_paddle()
import paddle
print(paddle is oars)"""
    assert python("-c", code).stdout.split() == ["None", "True"]


def test_a_child_of_the_same_python_has_the_alias():
    child = "import paddle; print(paddle.__name__)"
    code = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert output_of(code) == "oars"


def test_the_alias_of_another_python_is_not_taken():
    done = python("-c", "import op_test", OARS_ALIAS_PREFIX="/another/environment")
    assert "No module named 'op_test'" in done.stderr


def test_a_users_own_op_test_wins(tmp_path):
    code = "import op_test; print(op_test.__name__)"
    assert output_of(code, cwd=tmp_path) == "oars.testing"
    (tmp_path / "op_test.py").write_text("")
    assert output_of(code, cwd=tmp_path) == "op_test"


def test_importing_loads_neither_llvm_nor_scipy():
    code = (
        "import sys, paddle; paddle.ones([4]) * 2; print({'llvmlite', 'scipy'} & set(sys.modules))"
    )
    assert output_of(code, OARS_JIT="1") == "set()"


def test_with_the_jit_off_large_work_needs_no_llvm():
    code = "import sys, paddle; print(paddle.ones([99999]).sum().item(), 'llvmlite' in sys.modules)"
    assert output_of(code, OARS_JIT="0") == "99999.0 False"


@pytest.mark.parametrize("setting", [{"OARS_JIT": "maybe"}, {"OARS_NUM_THREADS": "many"}])
def test_a_bad_setting_is_named(setting):
    done = python("-c", "import oars; oars.ones([99999]).sum()", **{"OARS_JIT": "1"} | setting)
    assert f"{next(iter(setting))} must be" in done.stderr.splitlines()[-1]


def test_results_do_not_depend_on_the_thread_count():
    code = """
import paddle
paddle.seed(1)
x = paddle.rand([3001, 301], 'float64')
print(x.sum().item(), x.sum(0).numpy().tobytes().hex(), x.sum(1)[::100].tolist())"""
    assert len({output_of(code, OARS_NUM_THREADS=str(count)) for count in (1, 2, 5)}) == 1


def test_a_second_process_loads_kernels_from_disk(tmp_path):
    work = "import paddle; print((paddle.ones([99999]) * 3).sum().item())"
    options = {"OARS_CACHE_DIR": str(tmp_path), "OARS_JIT": "1"}
    assert output_of(work, **options) == "299997.0"
    no_compiler = "import _oars.engine.compiler.llvm as llvm; llvm._optimised = None; "
    assert output_of(no_compiler + work, **options) == "299997.0"
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:-9])
    assert output_of(work, **options) == "299997.0"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_runs_parallel_kernels():
    code = """
import os, paddle
x = paddle.ones([1 << 20])
x.sum()
if os.fork() == 0:
    os._exit(int((x + x).sum().item() != 2 << 20))
print(os.wait()[1])"""
    assert output_of(code, OARS_NUM_THREADS="3") == "0"


def test_the_demo_finds_the_spectrum():
    done = python("-m", "oars", EXAMPLES / "fit_spectrum.py")
    assert done.stdout.endswith("amplitude 3.0000  slope 1.7000\n"), done.stderr


def test_the_physics_informed_network_nears_burgers_solution(tmp_path):
    done = python("-m", "oars", EXAMPLES / "pinn_burgers.py", tmp_path / "u.png", "--steps=150")
    assert done.returncode == 0, done.stderr
    assert float(done.stdout.split()[-1]) < 0.2
    assert (tmp_path / "u.png").read_bytes().startswith(b"\x89PNG")


def test_layers_can_be_imported_from_paddles_own_modules():
    code = """
import paddle
from paddle.nn.functional.common import linear
from paddle.nn.layer.layers import Layer
print(Layer is paddle.nn.Layer, linear is paddle.nn.functional.linear)"""
    assert output_of(code) == "True True"


def test_doctor(monkeypatch):
    done = python("-m", "oars", "doctor")
    assert done.returncode == 0 and done.stdout.endswith("self-check: passed\n"), done.stdout
    assert all(
        word in done.stdout for word in ("llvmlite", "vectors of", "threads", "cache", "cpu")
    )
    monkeypatch.setenv("OARS_NUM_THREADS", "many")
    done = python("-m", "oars", "doctor")
    assert done.returncode == 1 and "OARS_NUM_THREADS must be" in done.stdout
