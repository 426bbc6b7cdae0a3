"""Arrays and objects between a group's ranks, through mpi4py.

Every call polls, so that Ctrl-C works, a long wait sleeps, and a rank that has ended is noticed.
"""

import atexit
import os
import pickle
import time
import zlib
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from _oars.communication import environment

_SPIN_SECONDS, _NAP_SECONDS = 0.005, 0.0002
_PIECE_BYTES = 1 << 20  # a sum in pieces that stay in the cache takes half the time
_TAGS = 32749  # every MPI has at least so many
_let_others_run = getattr(os, "sched_yield", lambda: time.sleep(0))


def _mark(event: str) -> None:
    if folder := os.environ.get(environment.JOB_FOLDER):
        Path(folder, f"{environment.rank()}.{event}").touch()


class World:
    """MPI itself. A rank that ends tells the others how many calls of each kind it made."""

    def __init__(self) -> None:
        _mark("joined")
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise ImportError(
                "several processes need mpi4py and an MPI library: pip install '.[distributed]' in "
                "a clone of oars, or pip install mpi4py mpich"
            ) from error
        self.mpi, self._farewells, self._pid = MPI, MPI.COMM_WORLD.Dup(), os.getpid()
        self.rank, self.size = self._farewells.rank, self._farewells.size
        self.calls: Counter[Hashable] = Counter()
        self._ended: dict[int, Counter[Hashable]] = {}
        atexit.register(self._leave)

    def _listen(self) -> None:
        while message := self._farewells.improbe():
            rank, calls = message.recv()
            self._ended[rank] = calls

    def _leave(self) -> None:
        if os.getpid() != self._pid or self.mpi.Is_finalized():
            return
        _mark("left")
        farewell = self.rank, self.calls
        requests = [self._farewells.isend(farewell, rank) for rank in range(self.size)]
        while not self.mpi.Request.Testall(requests) or len(self._ended) < self.size:
            self._listen()
            time.sleep(10 * _NAP_SECONDS)

    def waiter(
        self, name: str, kind: Hashable, number: int, ranks: Sequence[int]
    ) -> Callable[[Callable[[], bool]], None]:
        """Waits for something that needs those ranks to make their `number`th call of `kind`."""

        def wait(is_done: Callable[[], bool]) -> None:
            start = time.monotonic()
            while not is_done():
                if time.monotonic() - start < _SPIN_SECONDS:
                    _let_others_run()
                    continue
                self._listen()
                for rank, calls in self._ended.items():
                    if rank in ranks and calls[kind] < number:
                        raise RuntimeError(
                            f"{name}: rank {rank} has ended, and rank {self.rank} would wait for "
                            "it for ever; every rank must make the same calls"
                        )
                time.sleep(_NAP_SECONDS)

        return wait


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def described(array: np.ndarray) -> str:
    return f"{array.dtype.name}{list(array.shape)}"


class Channel:
    """Arrays are row-major, and ranks count within the group. A collective starts with `meet`."""

    def __init__(self, world: World, comm: Any, number: int, ranks: Sequence[int]) -> None:
        self.world, self.comm, self.number, self.ranks = world, comm, number, ranks

    def meet(self, call: str) -> None:
        """Wait for all the ranks, and raise in each unless all describe their call alike."""
        world, digest = self.world, zlib.crc32(call.encode())
        world.calls[self.number] += 1
        extremes = np.array([digest, -digest], np.int64)
        request = self.comm.Iallreduce(world.mpi.IN_PLACE, extremes, world.mpi.MAX)
        name = call.partition("(")[0]
        world.waiter(name, self.number, world.calls[self.number], self.ranks)(request.Test)
        if extremes.sum():
            calls = self.all_gather(call)
            other = next(n for n, each in enumerate(calls) if each != calls[0])
            raise ValueError(
                f"the ranks disagree: rank {self.ranks[0]} calls {calls[0]}, "
                f"and rank {self.ranks[other]} calls {calls[other]}"
            )

    def _finish(self, request: Any) -> None:
        while not request.Test():
            _let_others_run()

    def all_reduce(self, array: np.ndarray, operation: str, divisor: int = 1) -> None:
        """In place. `operation` is MPI's name for it."""
        mpi, flat, step = self.world.mpi, array.reshape(-1), _PIECE_BYTES // array.itemsize
        for start in range(0, flat.size, step):
            piece = flat[start : start + step]
            if divisor != 1:
                piece /= divisor
            self._finish(self.comm.Iallreduce(mpi.IN_PLACE, piece, getattr(mpi, operation)))

    def broadcast(self, array: np.ndarray, root: int) -> None:
        self._finish(self.comm.Ibcast(_bytes(array), root))

    def all_gather(self, item: Any) -> list[Any]:
        return self.exchange([item] * len(self.ranks))

    def exchange(self, items: Sequence[Any]) -> list[Any]:
        """Send an object to each rank, and get one from each."""
        pickled = {id(each): each for each in items}
        pickled = {key: pickle.dumps(each, protocol=5) for key, each in pickled.items()}
        starts = dict(zip(pickled, np.cumsum([0, *map(len, pickled.values())]).tolist()))
        sizes = np.array([len(pickled[id(each)]) for each in items], np.int64)
        self._finish(self.comm.Ialltoall(sizes, coming := np.empty_like(sizes)))
        sent = [b"".join(pickled.values()), (sizes.tolist(), [starts[id(x)] for x in items])]
        received = np.empty(coming.sum(), np.uint8)
        self._finish(
            self.comm.Ialltoallv([*sent, self.world.mpi.BYTE], [received, coming.tolist()])
        )
        return [pickle.loads(each.data) for each in np.split(received, coming.cumsum()[:-1])]

    def _wait_for_peer(self, own: str, theirs: str, peer: int) -> Callable[..., None]:
        world, rank = self.world, self.ranks[peer]
        world.calls[own, self.number, rank] += 1
        count = world.calls[own, self.number, rank]
        return world.waiter(own, (theirs, self.number, world.rank), count, [rank])

    def send(self, array: np.ndarray, peer: int) -> tuple[Callable[[], bool], Callable[..., None]]:
        """Starts it. Returns a test for its end, and a function that waits on such a test."""
        request = self.comm.Isend(_bytes(array), peer, _tag(array))
        return request.Test, self._wait_for_peer("send", "recv", peer)

    def recv(self, array: np.ndarray, peer: int) -> tuple[Callable[[], bool], Callable[..., None]]:
        mpi = self.world.mpi
        request, status = self.comm.Irecv(_bytes(array), peer, mpi.ANY_TAG), mpi.Status()
        misfit = ValueError(f"recv: what rank {self.ranks[peer]} sent is no {described(array)}")

        def is_done() -> bool:
            try:
                done = request.Test(status)
            except mpi.Exception as error:
                raise misfit if error.Get_error_class() == mpi.ERR_TRUNCATE else error from None
            if done and (status.tag, status.count) != (_tag(array), array.nbytes):
                raise misfit
            return done

        return is_done, self._wait_for_peer("recv", "send", peer)


def _tag(array: np.ndarray) -> int:
    return zlib.crc32(described(array).encode()) % _TAGS
