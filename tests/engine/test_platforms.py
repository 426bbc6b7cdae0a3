"""What differs between machines: stacks, object formats, CPU quotas and homes."""

import os
import subprocess
import sys
import textwrap
from dataclasses import replace

import pytest

import oars
from _oars.engine.compiler import depthwise, llvm
from _oars.engine.compiler.target import TARGETS
from _oars.engine.core import threads
from _oars.engine.core.quota import cpu_quota
from _oars.engine.devices.cpu.threads import launcher_ir


def output_of(code, folder=None, **variables):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    settings = {name: text for name, text in (os.environ | variables).items() if text is not None}
    done = subprocess.run(command, env=settings, cwd=folder, capture_output=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode().strip()


def test_threads_with_small_stacks_compile_and_run_every_kind_of_kernel(tmp_path):
    code = """
        import threading
        from concurrent.futures import ThreadPoolExecutor
        import oars
        from oars.nn.functional import conv2d

        def work(scale):
            x, images = oars.full([300, 300], scale), oars.full([1, 32, 48, 48], scale)
            results = [
                (x @ x).T + x,
                conv2d(images, oars.ones([32, 32, 3, 3])),
                conv2d(images, oars.ones([32, 1, 45, 45]), groups=32),
            ]
            return [(each.min().item(), each.max().item()) for each in results]

        threading.stack_size(128 << 10)
        with ThreadPoolExecutor(3) as pool:
            for n, found in enumerate(pool.map(work, map(float, range(9)))):
                assert found == [(y, y) for y in (300 * n * n + n, 288 * n, 2025 * n)], found
        print("done")"""
    assert output_of(code, OARS_NUM_THREADS="2", OARS_CACHE_DIR=str(tmp_path)) == "done"


def test_a_kernel_has_more_buffers_than_a_small_stack_has_room_for():
    code = """
        import threading
        import numpy as np
        from _oars.engine.compiler.llvm import Code
        from _oars.engine.devices.cpu.threads import batch_launcher, launcher

        code = Code('''define i32 @kernel(ptr %table, ptr %buffers, i64 %task, ptr %scratch) {
            %field = getelementptr ptr, ptr %buffers, i64 29999
            %last = load ptr, ptr %field
            %before = atomicrmw add ptr %last, i64 1 monotonic
            ret i32 0
        }''', "kernel")
        job, count = np.array([code.address, 1], np.int64), np.zeros(1, np.int64)
        arrays = [job] * 30_000 + [count]
        places = [x for n in range(30_001) for x in (n, 0)]
        script = np.array([1, 30_001, 30_001, *places], np.int64)

        def work():
            launcher()(*arrays)
            batch_launcher()(script, np.zeros(1, np.int64), *arrays)

        threading.stack_size(128 << 10)
        (thread := threading.Thread(target=work)).start()
        thread.join()
        print(count)"""
    assert output_of(code) == "[2]"


SYSTEMS = {
    "x86_64-pc-windows-msvc": ("avx2", b"\x7fELF", [b"\0kernel\0", b"\0SwitchToThread\0"]),
    "x86_64-apple-darwin24.0.0": ("avx2", b"\xcf\xfa\xed\xfe", [b"_kernel\0", b"_sched_yield\0"]),
    "arm64-apple-darwin24.0.0": ("aarch64", b"\xcf\xfa\xed\xfe", [b"_kernel\0", b"_sched_yield\0"]),
    "aarch64-unknown-linux-gnu": ("aarch64", b"\x7fELF", [b"kernel\0", b"\0sched_yield\0"]),
}


@pytest.mark.parametrize("triple", SYSTEMS)
def test_each_system_gets_its_object_format_and_symbols(triple):
    name, magic, symbols = SYSTEMS[triple]
    target = replace(TARGETS[name], triple=triple)
    sources = depthwise.depthwise_ir(depthwise.Variant(oars.float32), target), launcher_ir(target)
    for source, symbol in zip(sources, symbols):
        code = llvm._object_code(source, target)
        assert code.startswith(magic) and symbol in code


def test_each_system_gets_its_calling_convention():
    source = "define ptr @first(ptr %x) { ret ptr %x }"
    for triple, register in ("x86_64-pc-windows-msvc", "%rcx"), ("x86_64-apple-darwin", "%rdi"):
        assert register in llvm.assembly(source, replace(TARGETS["avx2"], triple=triple))


def version_1(folder, allowed):
    return {f"{folder}/cpu.cfs_quota_us": f"{allowed}\n", f"{folder}/cpu.cfs_period_us": "100000\n"}


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "150000 100000\n"}, 2),
        ("0::/", {"cpu.max": "max 100000\n"}, None),
        ("0::/a/b", {"a/cpu.max": "10000 100000\n", "a/b/cpu.max": "800000 100000\n"}, 1),
        ("4:cpuset:/\n3:cpu,cpuacct:/docker/1f\n0::/", version_1("cpu", 300000), 3),
        ("3:cpu:/a", version_1("cpu", -1) | version_1("cpu/a", 400000), 4),
        ("3:cpu:/", version_1("cpu", -1), None),
    ],
)
def test_the_default_thread_count_follows_the_cpu_quota(
    groups, files, cores, tmp_path, monkeypatch
):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: cpu_quota(tmp_path))
    assert threads.thread_count.__wrapped__() == (cores or 64)


@pytest.mark.skipif(os.name != "posix", reason="Windows gives every user a home")
@pytest.mark.parametrize("home", [None, os.devnull])
def test_kernels_run_with_no_home_to_write_to(home, tmp_path):
    code = """
        import pwd
        pwd.getpwuid = {}.__getitem__  # as for a user who is not in /etc/passwd
        import oars
        from _oars.cli import doctor
        print((oars.ones([1 << 16]) * 2).sum().item(), "every start compiles" in doctor._cache())"""
    unset = dict.fromkeys(["OARS_CACHE_DIR", "XDG_CACHE_HOME"])
    assert output_of(code, tmp_path, HOME=home, **unset) == "131072.0 True"
    assert not list(tmp_path.iterdir())
