"""`oars switch`, in an environment of its own that sees the packages of this one."""

import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.cli.test_command import environment

ASK = """
import importlib.metadata as m, importlib.util as u
print(u.find_spec("paddle") and __import__("paddle").__name__, end=" ")
print(*(each.version for each in m.distributions(name="paddlepaddle")))
"""


@pytest.fixture
def project(tmp_path):
    venv.create(tmp_path)
    paths = sysconfig.get_paths("venv", vars={"base": tmp_path, "platbase": tmp_path})
    outer = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    (packages := Path(paths["purelib"])).joinpath("a.pth").write_text(outer)

    def python(*arguments):
        command = [Path(paths["scripts"], "python"), *arguments]
        return subprocess.check_output(command, text=True, env=environment()).strip()

    return python, packages


def test_switching_and_undoing(project):
    python, packages = project
    before = set(packages.rglob("*"))
    assert python("-c", ASK) == "None"
    for _ in range(2):
        python("-m", "oars", "switch")
        assert python("-c", ASK) == "oars 3.3.1"
    assert "nproc_per_node" in python("-m", "paddle.distributed.launch", "--help")
    for _ in range(2):
        python("-m", "oars", "switch", "--undo")
        assert python("-c", ASK) == "None"
    assert set(packages.rglob("*")) == before


def test_an_installed_paddle_is_hidden_only_while_asked(project):
    python, packages = project
    for name, text in {
        "paddle/__init__.py": "",
        "paddlepaddle-2.6.0.dist-info/METADATA": "Name: paddlepaddle\nVersion: 2.6.0\n",
    }.items():
        (packages / name).parent.mkdir()
        (packages / name).write_text(text)
    assert python("-c", ASK) == "paddle 2.6.0"
    python("-m", "oars", "switch")
    assert python("-c", ASK) == "oars 2.6.0"
    python("-m", "oars", "switch", "--undo")
    assert python("-c", ASK) == "paddle 2.6.0"
