"""Threads, signals, depth, size and time: each in a process of its own, where it needs one."""

import os
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import oars
from oars import nn

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals or fork")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def output_of(code, **variables):
    command = [sys.executable, "-c", f"import oars\n{textwrap.dedent(code)}"]
    settings = os.environ | variables
    done = subprocess.run(command, env=settings, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.strip()


def test_eight_threads_have_their_own_modes_and_share_a_compiled_layer():
    shared = nn.Sequential(nn.Linear(40, 300), nn.LayerNorm(300), nn.GELU(), nn.Linear(300, 5))
    compiled = oars.jit.to_static(lambda x: shared(x))

    def work(number, run):
        found = []
        for step in range(12):
            data = np.random.default_rng(number).normal(size=(100 + step % 3, 40)).astype("f4")
            x = oars.to_tensor(data, stop_gradient=False)
            with oars.set_grad_enabled(number % 2 == 0), oars.amp.auto_cast(number % 3 == 0):
                y = run(x)
                assert y.stop_gradient == (number % 2 == 1)
                assert y.dtype is (oars.float16 if number % 3 == 0 else oars.float32)
            found.append(y if y.stop_gradient else oars.grad(y.square().sum(), x)[0])
        return np.concatenate(found)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        for run in (shared, compiled):
            with ThreadPoolExecutor(8) as pool:
                together = list(pool.map(work, range(8), [run] * 8))
            for number, got in enumerate(together):
                np.testing.assert_array_equal(got, work(number, run))
    finally:
        sys.setswitchinterval(interval)


@posix_only
def test_forks_while_another_thread_compiles_and_runs_kernels():
    code = """
        import faulthandler, os, threading, warnings
        warnings.simplefilter("ignore")
        x, stop = oars.ones([1 << 19]), threading.Event()
        def busy():
            while not stop.is_set():
                oars.jit.to_static(lambda x: (x * 2).exp().sum())(x)
        (thread := threading.Thread(target=busy)).start()
        statuses = set()
        for _ in range(20):
            (x + x).sum()
            if not os.fork():
                faulthandler.dump_traceback_later(60, exit=True)
                total = oars.jit.to_static(lambda x: (x + x).sum())(x)
                os._exit(int(total.item() != 1 << 20))
            statuses.add(os.wait()[1])
        stop.set()
        print(statuses)"""
    assert output_of(code, OARS_NUM_THREADS="3") == "{0}"


@posix_only
def test_a_fork_waits_for_a_first_import_and_for_a_programs_first_run():
    code = """
        import faulthandler, os, sys, threading, time, warnings
        warnings.simplefilter("ignore")
        def fork_during(work):
            begun.clear()
            (thread := threading.Thread(target=work)).start()
            begun.wait()
            if not os.fork():
                faulthandler.dump_traceback_later(20, exit=True)
                work()
                os._exit(0)
            thread.join()
            print(os.wait()[1])
        def pause():
            if not begun.is_set():
                begun.set()
                time.sleep(0.1)
        begun = threading.Event()
        def audit(event, arguments):
            if event == "exec" and getattr(arguments[0], "co_filename", "").endswith("lbfgs.py"):
                pause()
        sys.addaudithook(audit)
        fork_during(lambda: oars.optimizer.LBFGS)
        oars.enable_static()
        oars.static.default_main_program().append(pause, (), {}).has_effect = True
        fork_during(oars.static.Executor().run)"""
    assert output_of(code) == "0\n0"


def test_workers_have_room_whatever_the_stack_size_of_new_threads():
    code = """
        import threading
        threading.stack_size(1 << 17)
        x = oars.ones([900, 900])
        print({(x @ x).max().item() for _ in range(5)}, threading.stack_size())"""
    assert output_of(code, OARS_NUM_THREADS="3") == "{900.0} 131072"


@posix_only
def test_ctrl_c_is_never_lost_and_work_goes_on():
    code = """
        import os, random, signal
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        net, x = oars.nn.Linear(256, 256), oars.ones([256, 256])
        compiled = oars.jit.to_static(lambda x: net(x).tanh().sum())
        def slope():
            with oars.amp.auto_cast(dtype="bfloat16"):
                cast = net(x[:8]).mean() + compiled(x[:8])
            return oars.grad(compiled(x) + (net(x) * 2).mean() + cast, net.weight)[0]
        want = slope()
        for number in range(int(os.environ.get("OARS_INTERRUPTS", 300))):
            try:
                signal.setitimer(signal.ITIMER_REAL, random.Random(number).uniform(1e-4, 5e-3))
                for _ in range(5000):
                    slope()
                print("lost")
            except KeyboardInterrupt:
                pass
            assert oars.is_grad_enabled() and not oars.amp.is_autocast_enabled()
            assert (slope() == want).all()"""
    assert output_of(code) == ""


@pytest.mark.parametrize("step", ["y * 1.0 + 0", "y.reshape([1, 2]).reshape([2])", "y.add_(x * 0)"])
def test_a_tape_of_a_hundred_thousand_ops(step):
    code = f"""
        x = oars.ones([2], requires_grad=True)
        for differentiates in (False, True):
            y = x * 1
            for _ in range(50_000):
                y = {step}
            if differentiates:
                y.scale_(2).sum().backward()
            del y
        print(x.grad.tolist())"""
    assert output_of(code) == "[2.0, 2.0]"


@pytest.mark.parametrize("size", [1 << 48, 1 << 58])
def test_an_impossible_allocation_is_a_memory_error(size, path):
    column = oars.ones([1]).expand([1 << 24, 1])
    makers = [
        lambda: oars.ones([size]),
        lambda: oars.empty([size]),
        lambda: oars.arange(size),
        lambda: oars.rand([size]),
        lambda: column * column.T,
        lambda: column @ column.T,
        lambda: oars.jit.to_static(lambda x: (x + x.T).exp())(column),
    ]
    for make in makers:
        with pytest.raises(MemoryError):
            make()
        assert (oars.ones([100_000]) * 2).sum().item() == 200_000


def test_indices_pass_two_to_the_thirty_one():
    rows = oars.to_tensor(np.arange(65537) % 2, "uint8")
    grid = oars.jit.to_static(lambda x: (x[:, None] * x[:32772]).sum(dtype="int64"))
    assert grid(rows).item() == 32768 * 16386


# Not getrusage, whose peak starts at that of the process which started this one.
GROWTH = """
    import gc
    gc.disable()
    def growth(step, count):
        peaks = []
        for n in range(count):
            step(n)
            if n in (count // 2, count - 1):
                status = open("/proc/self/status").read().split()
                peaks.append(int(status[status.index("VmHWM:") + 1]) / 1024)
        return peaks[1] - peaks[0]
    nn = oars.nn
    net = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1D(16), nn.Dropout(), nn.Linear(16, 4))
    optimizer = oars.optimizer.Adam(parameters=net.parameters())
    def train(run, rows):
        labels = oars.randint(0, 4, [rows])
        nn.functional.cross_entropy(run(oars.randn([rows, 8])), labels).backward()
        optimizer.step()
        optimizer.clear_grad()
    compiled = oars.jit.to_static(lambda x: net(x))
"""


@linux_only
@pytest.mark.parametrize("run", ["net", "compiled"])
@pytest.mark.parametrize(
    ("rows", "count", "allowed"),
    [("16", 10_000, 1), ("4000 - n", 1000, 8)],
    ids=["steps", "shapes"],
)
def test_memory_stays_level_without_the_cycle_collector(run, rows, count, allowed):
    code = f"{GROWTH}    print(growth(lambda n: train({run}, {rows}), {count}))"
    assert float(output_of(code)) <= allowed


@linux_only
def test_compiling_leaves_no_passes_behind():
    code = f"""{GROWTH}
    from _oars.engine.compiler import llvm, target
    print(growth(lambda n: llvm.assembly("define void @f() {{ ret void }}", target.host()), 1000))
    """
    assert float(output_of(code)) <= 4


@linux_only
def test_idle_workers_go_to_sleep():
    code = """
        import os, pathlib, time
        before = set(os.listdir("/proc/self/task"))
        oars.ones([1 << 22]).exp()
        workers = set(os.listdir("/proc/self/task")) - before
        def states():
            files = (pathlib.Path("/proc/self/task", each, "stat") for each in workers)
            return {file.read_text().split()[2] for file in files}
        while states() != {"S"}:
            time.sleep(0.01)
        print(len(workers), *{state for _ in range(100) for state in states()})"""
    assert output_of(code, OARS_NUM_THREADS="3") == "2 S"
