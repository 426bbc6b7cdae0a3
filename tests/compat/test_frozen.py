"""A plain PyInstaller build. `make frozen` runs this where PyInstaller is installed."""

import subprocess
import sys

import pytest

pytest.importorskip("PyInstaller")

PROGRAM = """
import os, sys
import oars

if sys.argv[1] == "alias":
    oars.alias_as_paddle()
    import paddle
else:
    import oars as paddle
if sys.argv[2] == "spawn":
    from _oars.data import pool
    pool.SPAWNS = True

class Images(paddle.io.Dataset):
    def __len__(self):
        return 4
    def __getitem__(self, n):
        return paddle.full([3, 128, 128], float(n)), os.getpid()

convolve = paddle.jit.to_static(paddle.nn.functional.conv2d)
batches = list(paddle.io.DataLoader(Images(), batch_size=2, num_workers=2))
peaks = [convolve(x, paddle.ones([8, 3, 3, 3])).max().item() for x, _ in batches]
print(peaks, len({int(ids[0]) for _, ids in batches} - {os.getpid()}), "llvmlite" in sys.modules)
"""


@pytest.fixture(scope="module")
def executable(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frozen")
    (folder / "program.py").write_text(PROGRAM)
    subprocess.run([sys.executable, "-m", "PyInstaller", "program.py"], cwd=folder, check=True)
    return folder / "dist" / "program" / "program"


@pytest.mark.parametrize("workers", ["default", "spawn"])
@pytest.mark.parametrize("name", ["alias", "oars"])
def test_a_frozen_program_convolves_what_workers_load(executable, name, workers):
    done = subprocess.run([executable, name, workers], capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr, done.stdout) == (0, "", "[27.0, 81.0] 2 True\n")
