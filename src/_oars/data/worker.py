"""What runs in a DataLoader's worker process."""

from __future__ import annotations

import contextlib
import io
import multiprocessing
import os
import pickle
import pkgutil
import random
import signal
import socket
import threading
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from _oars.data.channel import Channel
from _oars.data.fetcher import Fetcher
from _oars.data.forking import HostCopies, leave_devices
from _oars.ops.random.generator import seed

GRACE = 0.5  # seconds in which a worker that is no longer wanted may finish by itself


@dataclass(frozen=True)
class WorkerInfo:
    id: int
    num_workers: int
    seed: int
    dataset: Any


class Failure(NamedTuple):
    """An exception on its way to the loader, with the worker's traceback."""

    pickled: bytes | None
    report: str

    @classmethod
    def of(cls, error: Exception, worker: int) -> Failure:
        report = f"In DataLoader worker {worker}:\n{''.join(traceback.format_exception(error))}"
        with contextlib.suppress(Exception):
            return cls(_pickled(error), report)
        return cls(None, report)

    def exception(self) -> Exception:
        try:
            error = pickle.loads(self.pickled or b"")
        except Exception:  # many exceptions cannot be rebuilt from their args
            return RuntimeError(self.report)
        error.add_note(self.report)
        return error


_info: WorkerInfo | None = None


def get_worker_info() -> WorkerInfo | None:
    """In a worker, its `id`, `num_workers`, `seed` and copy of the `dataset`; elsewhere None."""
    return _info


class _Pickler(pickle.Pickler):
    """Names the script's classes without looking them up: a spawned worker has only copies."""

    def reducer_override(self, value: Any) -> Any:
        is_scripts = isinstance(value, type) and value.__module__ == "__main__"
        if is_scripts and "<locals>" not in value.__qualname__:
            return pkgutil.resolve_name, (f"__main__:{value.__qualname__}",)
        return NotImplemented


def _pickled(reply: Any) -> bytes:
    _Pickler(stream := io.BytesIO(), protocol=5).dump(reply)
    return stream.getvalue()


def _seed_everything(base: int, worker: int) -> None:
    random.seed(base + worker)
    seed(base + worker)
    high, low = divmod(base, 2**32)
    np.random.seed(np.random.SeedSequence([worker, low, high, 0]).generate_state(4))


def _connect(end: socket.socket) -> tuple[SimpleQueue[Any], SimpleQueue[bytes]]:
    """Queues of tasks and replies. Threads serve them, so that neither side waits on the other."""
    tasks: SimpleQueue[Any] = SimpleQueue()
    replies: SimpleQueue[bytes] = SimpleQueue()
    parent, forked_by = multiprocessing.parent_process(), os.getppid()

    def check_parent() -> None:
        # The parent's other children can hold its pipes open after it is killed.
        is_orphan = os.name == "posix" and os.getppid() != forked_by
        if is_orphan or (parent and not parent.is_alive()):
            raise EOFError

    def listen() -> None:
        with contextlib.suppress(EOFError):
            while True:
                tasks.put(channel.receive())
        tasks.put(None)
        time.sleep(GRACE)
        os._exit(0)

    def answer() -> None:
        with contextlib.suppress(EOFError):
            while True:
                channel.send(replies.get())

    channel = Channel(end, check_parent)
    for job in (listen, answer):
        threading.Thread(target=job, daemon=True).start()
    return tasks, replies


def prepare_process() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)


def work(
    end: socket.socket,
    worker: int,
    fetcher: Fetcher,
    count: int,
    base_seed: int,
    initialise: Callable[[int], Any] | None,
    copies: HostCopies = (),
) -> None:
    """Answer each task with a batch or a Failure, in order, until the loader hangs up."""
    global _info
    prepare_process()
    leave_devices(copies)
    tasks, replies = _connect(end)
    _info = WorkerInfo(worker, count, base_seed + worker, fetcher.dataset)
    _seed_everything(base_seed, worker)
    failed_start = None
    try:
        if initialise is not None:
            initialise(worker)
    except Exception as error:
        failed_start = Failure.of(error, worker)
    for task in iter(tasks.get, None):
        try:
            is_first, indices = pickle.loads(task)
            if is_first:
                fetcher.rewind()
            replies.put(_pickled(failed_start or fetcher.fetch(indices)))
        except Exception as error:
            replies.put(_pickled(Failure.of(error, worker)))
