"""Saving over a file that is open, which Windows lets nothing replace."""

import os

import pytest

import oars
from _oars.utils import files


def test_a_checkpoint_is_saved_over_one_that_is_open(tmp_path):
    path = tmp_path / "模型 é" / "веса.pdparams"
    oars.save({"w": oars.zeros([1000])}, str(path))
    with open(path, "rb"):
        oars.save({"w": oars.ones([2])}, str(path))
    assert oars.load(str(path))["w"].tolist() == [1, 1]
    assert list(path.parent.iterdir()) == [path]


def test_an_open_file_is_restored_if_a_later_one_fails(tmp_path, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_bytes(b"the old one")
    if os.name != "nt":
        monkeypatch.setattr(files, "_stays_open", lambda target: target == first)
    with open(first, "rb"), pytest.raises(OSError), files.together():
        for path in (first, second):
            with files.replacing(path) as file:
                file.write(b"new")
        second.mkdir()
    assert first.read_bytes() == b"the old one"
    assert sorted(tmp_path.iterdir()) == [first, second]
