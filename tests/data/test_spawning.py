"""Workers as Windows and macOS start them. They can be started so anywhere."""

import subprocess
import sys
import threading
import types

import pytest

import oars
from _oars.data import pool

UNGUARDED = """
import dataclasses, os, paddle
from _oars.data import pool

pool.SPAWNS = True
print("started")
paddle.set_default_dtype("float64")

@dataclasses.dataclass
class Sample:
    value: paddle.Tensor
    process: int

class Unlucky(Exception): ...

class Numbers(paddle.io.Dataset):
    def __init__(self, transform):
        self.transform = transform
    def __len__(self):
        return 4
    def __getitem__(self, n):
        if n == 3:
            raise Unlucky
        return Sample(self.transform(paddle.to_tensor(n / 1)), os.getpid())

seen = []
try:
    for batch in paddle.io.DataLoader(Numbers(lambda x: x + 1), collate_fn=tuple, num_workers=2):
        seen += batch
except Unlucky:
    assert {type(each) for each in seen} == {Sample}
    processes = {int(each.process) for each in seen} - {os.getpid()}
    print([each.value.item() for each in seen], seen[0].value.dtype, len(processes))
"""


def test_a_script_with_no_guard_runs_once(tmp_path):
    (folder := tmp_path / "数据 é").mkdir()
    (folder / "训练.py").write_text(UNGUARDED)
    command = [sys.executable, "-m", "oars", folder / "训练.py"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.splitlines() == ["started", "[1.0, 2.0, 3.0] paddle.float64 2"]


@pytest.mark.parametrize("cause", ["lock", "made_up"])
def test_what_cannot_be_sent_is_read_here(cause, monkeypatch):
    monkeypatch.setattr(pool, "SPAWNS", True)
    monkeypatch.setitem(sys.modules, "made_up", module := types.ModuleType("made_up"))
    held = threading.Lock() if cause == "lock" else module
    loader = oars.io.DataLoader([1, 2], collate_fn=lambda x: held and x[0], num_workers=1)
    with pytest.warns(UserWarning, match=f"cannot be sent to workers.*{cause}"):
        assert list(map(int, loader)) == [1, 2]
