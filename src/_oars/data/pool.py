"""A DataLoader's worker processes, seen from the parent."""

from __future__ import annotations

import contextlib
import math
import multiprocessing
import os
import pickle
import socket
import sys
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from _oars.data.channel import Channel
from _oars.data.fetcher import Fetcher
from _oars.data.forking import host_copies
from _oars.data.spawning import CannotSpawn, SpawnedProcess, briefing, by_value
from _oars.data.worker import GRACE, work

Workers = list[tuple[multiprocessing.Process | SpawnedProcess, socket.socket]]
SPAWNS = sys.platform in ("win32", "darwin")


def _stop(workers: Workers, owner: int) -> None:
    if os.getpid() != owner:  # a forked child has a copy of the pool, but not its processes
        return
    for _, end in workers:
        with end, contextlib.suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
    deadline = time.monotonic() + GRACE
    for process, _ in workers:
        process.join(max(0, deadline - time.monotonic()))
        process.kill()
        process.join()


class Pool:
    """Each worker answers its own tasks in order. They stop on `close`, or with the pool."""

    def __init__(
        self, fetcher: Fetcher, size: int, initialise: Callable[[int], Any] | None, timeout: float
    ) -> None:
        self.size, self._timeout = size, math.inf  # a slow start is no timeout
        self._workers: Workers = []
        self.close = weakref.finalize(self, _stop, self._workers, os.getpid())
        base_seed = int(np.random.randint(sys.maxsize, dtype=np.int64))
        (self._spawn if SPAWNS else self._start)(fetcher, size, base_seed, initialise)
        self._timeout = timeout or math.inf

    def _start(self, *arguments: Any) -> None:
        copies = host_copies(*arguments)
        for worker in range(self.size):
            ours, theirs = socket.socketpair()
            args = theirs, worker, *arguments, copies
            process = multiprocessing.Process(target=work, args=args, daemon=True)
            with theirs:
                process.start()
            self._workers.append((process, ours))

    def _spawn(self, *arguments: Any) -> None:
        message = briefing(*arguments)
        for _ in range(self.size):
            ours, theirs = socket.socketpair()
            with theirs:
                self._workers.append((SpawnedProcess(theirs), ours))
        for worker in range(self.size):
            self.send(worker, worker)
            with self._channel(worker) as channel:
                channel.send(message)
            if (error := self.receive(worker)) is not None:
                self.close()
                raise CannotSpawn(error)

    def send(self, worker: int, task: Any) -> None:
        message = by_value(task) if SPAWNS else pickle.dumps(task)
        with self._channel(worker) as channel:
            channel.send(message)

    def receive(self, worker: int) -> Any:
        with self._channel(worker) as channel:
            message = channel.receive()
        return pickle.loads(message)

    def _check_alive(self) -> None:
        for worker, (process, _) in enumerate(self._workers):
            if (code := process.exitcode) is not None:
                how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
                hint = ", perhaps for lack of memory" if code == -9 else ""
                raise RuntimeError(f"DataLoader worker {worker} (pid {process.pid}) {how}{hint}")

    @contextlib.contextmanager
    def _channel(self, worker: int) -> Iterator[Channel]:
        if not self.close.alive:
            raise RuntimeError("the DataLoader's workers were stopped; iterate over it anew")
        process, end = self._workers[worker]
        deadline = time.monotonic() + self._timeout

        def check() -> None:
            self._check_alive()
            if time.monotonic() > deadline:
                raise RuntimeError(f"DataLoader worker {worker} timed out after {self._timeout} s")

        try:
            try:
                yield Channel(end, check)
            except EOFError:
                process.join(GRACE)
            else:
                return
            self._check_alive()
            raise RuntimeError(f"DataLoader worker {worker} closed its connection")
        except BaseException:  # half a message may be left, so nothing more can be read
            self.close()
            raise
