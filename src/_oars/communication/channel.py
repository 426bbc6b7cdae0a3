"""Arrays and objects between a group's ranks, through mpi4py.

Every call polls, so that Ctrl-C works, a long wait sleeps, and a rank that has ended is noticed.
"""

import atexit
import os
import pickle
import time
import zlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from _oars.utils import environment

_SPIN_SECONDS, _NAP_SECONDS = 0.005, 0.0002
_PIECE_BYTES = 1 << 20  # a sum in pieces that stay in the cache takes half the time
_MAX_COUNT = 1 << 30  # before MPI 4, and so in Open MPI 5, a count is a 32-bit int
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
                for rank, calls in list(self._ended.items()):
                    if rank in ranks and calls[kind] < number:
                        raise RuntimeError(
                            f"{name}: rank {rank} has ended, and rank {self.rank} would wait for "
                            "it for ever; every rank must make the same calls"
                        )
                time.sleep(_NAP_SECONDS)

        return wait


def _bytes(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _pieces(array: np.ndarray) -> Iterator[np.ndarray]:
    flat, step = array.reshape(-1), _PIECE_BYTES // array.itemsize
    return (flat[start : start + step] for start in range(0, flat.size, step))


def described(array: np.ndarray) -> str:
    return f"{array.dtype.name}{list(array.shape)}"


class Channel:
    """Arrays are row-major, and ranks count within the group. A collective starts with `meet`."""

    def __init__(self, world: World, number: int, ranks: Sequence[int]) -> None:
        self.world, self.number, self.ranks = world, number, ranks
        self.comm: Any = None
        self.open()

    def open(self) -> None:
        """All the group's ranks call it together, as they do `close`."""
        if self.comm is None:
            everyone = self.world.mpi.COMM_WORLD
            self.comm = everyone.Create_group(everyone.group.Incl(self.ranks))
            self._mail = self.comm.Dup()  # so that a waiting `recv` takes no part of a collective

    def close(self) -> None:
        if self.comm is not None:
            self.comm.Free()
            self._mail.Free()
            self.comm = None

    def _require_open(self, caller: str) -> None:
        if self.comm is None:
            raise RuntimeError(f"{caller}: the group is shut down; call restart_process_group")

    def meet(self, call: str) -> None:
        """Wait for all the ranks, and raise in each unless all describe their call alike."""
        world, digest, name = self.world, zlib.crc32(call.encode()), call.partition("(")[0]
        self._require_open(name)
        world.calls[self.number] += 1
        extremes = np.array([digest, -digest], np.int64)
        request = self.comm.Iallreduce(world.mpi.IN_PLACE, extremes, world.mpi.MAX)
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
        mpi = self.world.mpi
        for piece in _pieces(array):
            if divisor != 1:
                piece /= divisor
            self._finish(self.comm.Iallreduce(mpi.IN_PLACE, piece, getattr(mpi, operation)))

    def broadcast(self, array: np.ndarray, root: int) -> None:
        for piece in _pieces(_bytes(array)):
            self._finish(self.comm.Ibcast(piece, root))

    def _start(self, call: Callable[..., Any], array: np.ndarray, peer: int, tag: int) -> Any:
        """`Isend` or `Irecv`. An array that is too long to count goes as one item of a new type."""
        byte, (blocks, rest) = self.world.mpi.BYTE, divmod(array.nbytes, _MAX_COUNT)
        if not blocks:
            return call(_bytes(array), peer, tag)
        block = byte.Create_contiguous(_MAX_COUNT)
        whole = byte.Create_struct([blocks, rest], [0, blocks * _MAX_COUNT], [block, byte]).Commit()
        try:
            return call([_bytes(array), 1, whole], peer, tag)
        finally:  # MPI keeps them for as long as the message needs them
            whole.Free()
            block.Free()

    def swap(self, sent: Sequence[np.ndarray], received: Sequence[np.ndarray]) -> None:
        """Send an array to each rank, and fill one from each."""
        requests = [self._start(self.comm.Irecv, x, peer, 0) for peer, x in enumerate(received)]
        requests += [self._start(self.comm.Isend, x, peer, 0) for peer, x in enumerate(sent)]
        for request in requests:
            self._finish(request)

    def all_gather(self, item: Any) -> list[Any]:
        return self.exchange([item] * len(self.ranks))

    def exchange(self, items: Sequence[Any]) -> list[Any]:
        """Send an object to each rank, and get one from each."""
        distinct = {id(each): each for each in items}
        pickled = {key: packed(each) for key, each in distinct.items()}
        sent = [pickled[id(each)] for each in items]
        sizes = np.array([each.size for each in sent], np.int64)
        self._finish(self.comm.Ialltoall(sizes, coming := np.empty_like(sizes)))
        self.swap(sent, received := [np.empty(size, np.uint8) for size in coming])
        return [pickle.loads(each.data) for each in received]

    def _wait_for_peer(self, own: str, theirs: str, peer: int) -> Callable[..., None]:
        world, rank = self.world, self.ranks[peer]
        world.calls[own, self.number, rank] += 1
        count = world.calls[own, self.number, rank]
        return world.waiter(own, (theirs, self.number, world.rank), count, [rank])

    def send(self, array: np.ndarray, peer: int) -> tuple[Callable[[], bool], Callable[..., None]]:
        """Starts it. Returns a test for its end, and a function that waits on such a test."""
        self._require_open("send")
        request = self._start(self._mail.Isend, array, peer, _tag(array))
        return request.Test, self._wait_for_peer("send", "recv", peer)

    def recv(self, array: np.ndarray, peer: int) -> tuple[Callable[[], bool], Callable[..., None]]:
        self._require_open("recv")
        mpi = self.world.mpi
        request, status = self._start(self._mail.Irecv, array, peer, mpi.ANY_TAG), mpi.Status()
        misfit = ValueError(f"recv: what rank {self.ranks[peer]} sent is no {described(array)}")

        def is_done() -> bool:
            try:
                done = request.Test(status)
            except mpi.Exception as error:
                raise misfit if error.Get_error_class() == mpi.ERR_TRUNCATE else error from None
            if done and (status.tag, status.Get_elements(mpi.BYTE)) != (_tag(array), array.nbytes):
                raise misfit
            return done

        return is_done, self._wait_for_peer("recv", "send", peer)


def packed(item: Any) -> np.ndarray:
    return np.frombuffer(pickle.dumps(item, protocol=5), np.uint8)


def _tag(array: np.ndarray) -> int:
    return zlib.crc32(described(array).encode()) % _TAGS
