"""One Predictor, among threads and forked workers."""

import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import oars
from oars import inference
from tests.test_endurance import linux_only, output_of, posix_only

IMAGES = Path(__file__).parents[1] / "export" / "fixtures" / "images"

# Each step is a thread, and what it does: sets x or y to a digit, runs, or expects that product.
# A thread with a small letter ends after its step.
HISTORIES = {
    "requests that interleave": "Ax2 Bx3 By1 Ay2 Ar Br A=4 B=3 A=4",
    "reading after another's run": "Ax2 Ay1 Ar Bx3 By1 Br A=2 B=3",
    "reading again": "Ax2 Ay1 Ar A=2 Bx3 By1 Br B=3 A=2",
    "running again": "Ax2 Ay1 Ar A=2 Bx3 By1 Br B=3 Ar A=2",
    "running again amid a rival": "Ax2 Ay1 Bx3 By1 Ar Br Bx4 Ar A=2 Br A=2 B=4",
    "an input that each set once": "Ay2 Ax1 Ar A=2 By3 Ax2 Ar A=4 Bx1 Br B=3",
    "an input that one set for all": "My2 Ax1 Bx2 Br Ar A=2 B=4 Ax3 Ar A=6",
    "a step in each thread": "Ax2 By3 Cr D=6 Ax3 Cr D=9",
    "steps that go round a pool": "Ax2 Ay1 Br C=2 Bx3 Cr A=3 Cx4 Ar B=4 Ax5 Br C=5",
    "handing over after a warm-up": "Ax1 Ay1 Ar Bx2 By2 Ar A=4 Bx3 Ar A=6",
    "getting results back": "Ax1 Ay1 Ar Ax2 Br A=2 Ax3 Br A=3",
    "reading for a worker": "Ax1 Ay1 Ar A=1 Bx2 Br A=2 Bx3 Br A=3",
    "a setter that has ended": "Ax1 Ay1 Ar by3 Ax2 Ar A=6",
}


@pytest.mark.parametrize("history", HISTORIES.values(), ids=HISTORIES)
def test_each_thread_gets_the_values_that_are_meant_for_it(predictor, history):
    product = predictor.get_output_handle(predictor.get_output_names()[0])

    def act(action, digit):
        if action == "r":
            predictor.run()
        elif action == "=":
            assert product.copy_to_cpu().tolist() == [[int(digit)] * 3]
        else:
            shape = (1, 3) if action == "x" else (1,)
            predictor.get_input_handle(action).copy_from_cpu(np.full(shape, int(digit), "float32"))

    threads = {step[0]: ThreadPoolExecutor(1) for step in history.split()}
    for step in history.split():
        threads[step[0]].submit(act, step[1], step[2:]).result()
        if step[0].islower():
            threads[step[0]].shutdown()
    for thread in threads.values():
        thread.shutdown()


def test_threads_with_new_sizes_all_at_once():
    rng = np.random.default_rng(0)
    pages = [rng.random((1 + n % 2, 3, 16, 8 + 4 * n), "float32") for n in range(24)]
    shared, alone = (inference.create_predictor(inference.Config(IMAGES)) for _ in range(2))
    x, y = shared.get_input_handle("x"), shared.get_output_handle("fetch_name_0")

    def serve(n):
        if n % 3 == 0:
            return shared.run([oars.to_tensor(pages[n % 24])])[0].numpy()
        x.reshape(pages[n % 24].shape)
        x.copy_from_cpu(pages[n % 24])
        shared.run()
        return y.copy_to_cpu().reshape(y.shape())

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(6) as pool:
            together = list(pool.map(serve, range(120)))
    finally:
        sys.setswitchinterval(interval)
    np.testing.assert_equal(together, [alone.run([page])[0].numpy() for page in pages] * 5)


def test_a_threads_values_end_with_it(predictor):
    arrays = []

    def serve():
        results = predictor.run([oars.ones([2, 3]), oars.ones([1])])
        arrays.append(weakref.ref(results[0].array))

    for _ in range(3):
        (thread := threading.Thread(target=serve)).start()
        thread.join()
    assert [each() is None for each in arrays] == [True, True, False]


@posix_only
def test_forks_while_another_thread_loads_imports_traces_and_runs():
    code = f"""
        import faulthandler, itertools, os, threading, warnings
        warnings.simplefilter("ignore")
        config = oars.inference.Config({str(IMAGES)!r})
        predictor, stop = oars.inference.create_predictor(config), threading.Event()
        pages = [oars.ones([1, 3, 64 + 4 * n, 64]) for n in range(8)]
        def busy():
            for page in itertools.takewhile(lambda _: not stop.is_set(), itertools.cycle(pages)):
                predictor.run([page])
                oars.inference.create_predictor(config).run([page])
        (thread := threading.Thread(target=busy)).start()
        statuses = set()
        for page in pages[:4]:
            stop.wait(0.005)
            if not os.fork():
                faulthandler.dump_traceback_later(60, exit=True)
                os._exit(predictor.run([page])[1].shape != [1, 4])
            statuses.add(os.wait()[1])
        stop.set()
        print(statuses)"""
    assert output_of(code, OARS_NUM_THREADS="2") == "{0}"


@linux_only
def test_each_predictor_keeps_to_its_thread_count():
    code = f"""
        import os, time
        def switches():
            time.sleep(0.2)  # for the workers to fall asleep
            tasks = set(os.listdir("/proc/self/task")) - {{str(os.getpid())}}
            return {{(each, open(f"/proc/self/task/{{each}}/schedstat").read()) for each in tasks}}
        page, results, workers = oars.ones([4, 3, 256, 256]), set(), []
        for count in (1, 2, None, 100, 0):
            config = oars.inference.Config({str(IMAGES)!r})
            if count is not None:
                config.set_cpu_math_library_num_threads(count)
            predictor = oars.inference.create_predictor(config).clone()
            before = switches()
            results.add(predictor.run([page])[0].numpy().tobytes())
            workers.append(len(switches() - before))
        before = switches()
        page.exp()
        print(workers, len(switches() - before), len(results))"""
    variables = {"OARS_NUM_THREADS": "3", "OPENBLAS_NUM_THREADS": "1"}
    assert output_of(code, **variables) == "[0, 1, 2, 2, 0] 2 1"
