"""The cache of kernels on disk."""

import errno
import os
import stat
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import llvmlite
import pytest

from _oars.engine.compiler import cache, llvm, target


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("OARS_CACHE_DIR", str(place := tmp_path / "a caché 缓存"))
    return place


def test_readers_among_writers_see_whole_entries(folder):
    def churn(number):
        code = bytes([number]) * 100_000
        found = [cache.write("key", code) or cache.read("key") for _ in range(50)]
        # Windows opens no file while it is being replaced, and that is a miss.
        return {len(set(each)) for each in found if each is not None or os.name != "nt"}

    with ThreadPoolExecutor(4) as pool:
        assert set().union(*pool.map(churn, range(4))) == {1}
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("damage", [lambda x: b"", lambda x: x[:-1], lambda x: x[:-1] + b"?"])
def test_a_damaged_entry_is_not_used(damage, folder):
    cache.write("key", b"code")
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.read("key") is None
    cache.write("key", b"code")
    assert cache.read("key") == b"code"


def test_an_entry_serves_only_its_own_key():
    cache.write("one", b"code")
    cache._path("one").rename(cache._path("another"))
    assert cache.read("another") is None


def test_the_key_has_the_processor_and_the_version(monkeypatch):
    here = target.host()
    targets = here, replace(here, cpu="other"), replace(here, features="+other")
    keys = {llvm._cache_key("source", each) for each in targets}
    monkeypatch.setattr(llvmlite, "__version__", "other")
    assert len(keys | {llvm._cache_key("source", here)}) == 4


def test_a_full_or_unwritable_disk_leaves_nothing_behind(folder, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "full")

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", refuse)
        cache.write("key", b"code")
    assert not list(folder.iterdir())
    folder.rmdir()
    folder.touch()
    cache.write("key", b"code")
    assert cache.read("key") is None


@pytest.mark.skipif(os.name != "posix", reason="needs owners and modes")
def test_it_is_private_to_its_user(folder, monkeypatch):
    cache.write("key", b"code")
    (entry,) = folder.iterdir()
    assert [stat.S_IMODE(each.stat().st_mode) for each in (folder, entry)] == [0o700, 0o600]
    entry.chmod(0o666)
    assert cache.read("key") is None
    entry.chmod(0o600)
    monkeypatch.setattr(os, "geteuid", lambda: entry.stat().st_uid + 1)
    assert cache.read("key") is None


def test_it_is_bounded(folder, monkeypatch):
    monkeypatch.setattr(cache, "SIZE_LIMIT", 10_000)
    for number in range(1000):
        cache.write(str(number), bytes(1000))
    assert len(list(folder.iterdir())) <= 10 + cache._WRITES_PER_PRUNE


@pytest.mark.parametrize(
    ("triple", "features", "name"),
    [
        ("arm64-apple-darwin24.0.0", set(), "aarch64"),
        ("x86_64-pc-windows-msvc", {"avx2", "fma", "f16c"}, "avx2"),
        ("x86_64-unknown-linux-gnu", {"avx2"}, "x86-64"),
    ],
)
def test_each_platform_gets_its_target(triple, features, name):
    assert target.best_for(triple, features) is target.TARGETS[name]
    with pytest.raises(RuntimeError, match="OARS_JIT=0"):
        target.best_for("riscv64-unknown-linux-gnu", features)
