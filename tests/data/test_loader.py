import multiprocessing
import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from oars.io import DataLoader, Dataset, IterableDataset, get_worker_info

import oars

pytestmark = pytest.mark.skipif(
    multiprocessing.get_all_start_methods()[0] != "fork", reason="these datasets do not pickle"
)


class Computed(Dataset):
    def __init__(self, function, length=8):
        self.function, self.length = function, length

    def __getitem__(self, index):
        return self.function(index)

    def __len__(self):
        return self.length


class Shards(IterableDataset):
    def __iter__(self):
        info = get_worker_info()
        return iter(range(7) if info is None else [range(2), range(2, 7)][info.id])


class Unbuildable(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} {second}")


def raising(error):
    def function(index):
        if index == 3:
            raise error
        return index

    return function


def values(loader):
    return [batch.tolist() for batch in loader]


@pytest.fixture(autouse=True)
def no_worker_is_left():
    yield
    assert not multiprocessing.active_children()


@pytest.mark.parametrize("workers", [0, 3])
def test_batches_keep_their_order_and_structure(workers):
    def sample(index):
        time.sleep(0.03 * (index == 0))
        return {"pair": (np.full(300_000, index, "f4"), oars.to_tensor(index) * 2), "text": "a"}

    loader = DataLoader(Computed(sample, 7), batch_size=2, num_workers=workers)
    batches = list(loader())
    assert len(loader) == 4 and batches[0]["text"] == ["a", "a"]
    assert [each["pair"][0][:, -1].tolist() for each in batches] == [[0, 1], [2, 3], [4, 5], [6]]
    assert batches[1]["pair"][1].tolist() == [4, 6]


def test_samples_pass_singly_and_are_copied():
    data = [np.zeros(1), oars.zeros([1])]
    for sample in DataLoader(data, batch_size=None):
        sample[0] = 1
    assert [each.item() for each in data] == [0, 0]


def test_streams():
    assert values(list(DataLoader(Shards(), batch_size=3, drop_last=True))) == [
        [0, 1, 2],
        [3, 4, 5],
    ]
    assert values(DataLoader(Shards(), batch_size=2, num_workers=2)) == [
        [0, 1],
        [2, 3],
        [4, 5],
        [6],
    ]


@pytest.mark.parametrize("dataset", [Shards(), range(7)])
def test_persistent_workers_start_afresh_after_a_broken_pass(dataset):
    loader = DataLoader(dataset, num_workers=2, persistent_workers=True)
    first, workers = values(loader), set(multiprocessing.active_children())
    next(iter(loader))
    assert values(loader) == first and sorted(first) == [[n] for n in range(7)]
    assert len(workers) == 2 and set(multiprocessing.active_children()) == workers


def test_workers_draw_distinct_and_repeatable_numbers():
    def draw(_):
        return np.array([np.random.rand(), random.random(), oars.rand([]).item()])

    loader = DataLoader(Computed(draw, 2), num_workers=2)
    np.random.seed(0)
    epochs = [values(loader), values(loader)]
    np.random.seed(0)
    assert values(loader) == epochs[0] and len(np.unique(epochs)) == 12


def test_worker_init_fn():
    def initialise(worker):
        get_worker_info().dataset.function = lambda _: worker

    assert values(DataLoader(Computed(None, 2), num_workers=2, worker_init_fn=initialise)) == [
        [0],
        [1],
    ]
    with pytest.raises(ZeroDivisionError):
        list(DataLoader([1], num_workers=1, worker_init_fn=lambda worker: 1 / worker))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (raising(KeyError("label")), KeyError, "(?s)worker 1.*in function"),
        (raising(Unbuildable("odd", "error")), RuntimeError, "odd error"),
        (raising(StopIteration()), RuntimeError, "StopIteration"),
        (lambda _: sys.stdout, TypeError, "pickle"),
        (lambda n: n < 3 or os._exit(7), RuntimeError, "exited with code 7"),
        (lambda n: n < 3 or os.kill(os.getpid(), signal.SIGKILL), RuntimeError, "signal 9"),
        (lambda _: time.sleep(60), RuntimeError, "timed out after 1 s"),
    ],
)
def test_a_workers_trouble_reaches_the_caller(function, error, message):
    with pytest.raises(error, match=message):
        list(DataLoader(Computed(function), batch_size=None, num_workers=2, timeout=1))


def test_a_pass_goes_on_after_a_bad_sample():
    batches = iter(DataLoader(Computed(raising(OSError()), 5), num_workers=2))
    assert [next(batches).item() for _ in range(3)] == [0, 1, 2]
    with pytest.raises(OSError):
        next(batches)
    assert values(batches) == [[4]]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_busy_workers_end_with_a_killed_parent(method):
    script = f"""import multiprocessing, oars, time
multiprocessing.set_start_method({method!r})
options = dict(batch_size=None, collate_fn=time.sleep, num_workers=2)
batches = iter(oars.io.DataLoader([0, 0, 60, 60], **options))
next(batches), next(batches), print("ready", flush=True), time.sleep(60)"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.readline() == b"ready\n"
        parent.kill()
        # The workers share the pipe, which ends only when they all have.
        assert parent.communicate(timeout=20)[0] == b""


def test_static_mode_feeds():
    oars.enable_static()
    with oars.static.program_guard(oars.static.Program()):
        x = oars.static.data("x", [None], "int64")
        doubled, executor = x * 2, oars.static.Executor()
        loader = DataLoader([1, 2, 3], [x], oars.CPUPlace(), return_list=False, batch_size=2)
        results = [executor.run(feed=feed, fetch_list=[doubled])[0] for feed in loader]
    assert values(results) == [[2, 4], [6]]


def test_rows_of_tensors_come_as_single_samples_would():
    class OneByOne(oars.io.TensorDataset):
        def __getitem__(self, index):
            return super().__getitem__(index)

    tensors, batches = [oars.rand([7, 2]), oars.arange(7)], []
    for kind in oars.io.TensorDataset, OneByOne:
        loader = DataLoader(oars.io.Subset(kind(tensors), [6, -2, 0, 3, 3]), batch_size=2)
        batches.append([[(x.dtype, x.tolist()) for x in batch] for batch in loader])
    assert batches[0] == batches[1]
