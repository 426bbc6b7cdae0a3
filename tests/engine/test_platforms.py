"""What differs between machines: stacks, object formats, CPU quotas and homes."""

import os
import subprocess
import sys
import textwrap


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
