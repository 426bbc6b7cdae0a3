"""Calls of functions in other ranks. They travel through MPI, so no port of ours takes pickles."""

from __future__ import annotations

import atexit
import itertools
import math
import os
import pickle
import queue
import threading
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import cloudpickle

from _oars.communication.collectives import all_gather_object, barrier
from _oars.communication.groups import Group, init_parallel_env, whole_job
from _oars.utils import environment
from _oars.utils.docstrings import arguments_of

_POLL_SECONDS = 0.001


class WorkerInfo(NamedTuple):
    """`ip` and `port` repeat PADDLE_WORKER_ENDPOINT, if that is set. Nothing listens there."""

    name: str
    rank: int
    ip: str
    port: int

    def __repr__(self) -> str:
        return f"{{name: {self.name}, rank: {self.rank}, ip: {self.ip}, port: {self.port}}}"


class Future:
    """A call that is under way."""

    def __init__(self, group: Group, worker: WorkerInfo, timeout: float) -> None:
        self._group, self._worker = group, worker
        self._deadline = time.monotonic() + (timeout if timeout > 0 else math.inf)
        self._has_come, self._reply = threading.Event(), b""

    def _await(self) -> None:
        def is_over() -> bool:
            return self._has_come.wait(_POLL_SECONDS) or time.monotonic() > self._deadline

        if channel := self._group.channel:  # no rank makes a call of that kind, so its end raises
            channel.world.waiter("rpc", "a reply", 1, [self._worker.rank])(is_over)
        while not is_over():
            continue

    def wait(self) -> Any:
        """Its result. If the function raised, this raises a RuntimeError with that traceback."""
        self._await()
        if not self._has_come.is_set():
            raise TimeoutError(f"rpc: {self._worker.name} has not answered in time")
        result, failure = pickle.loads(self._reply)
        if failure:
            raise RuntimeError(f"rpc: the call failed in {self._worker.name}:\n\n{failure}")
        return result


class _Agent:
    """One thread carries all messages. Each call gets another, so that it may make calls itself."""

    current: _Agent | None = None

    def __init__(self, group: Group, workers: list[WorkerInfo]) -> None:
        self.group, self.workers, self.futures = group, workers, dict[int, Future]()
        self._numbers, self._outbox = itertools.count(), queue.SimpleQueue[tuple[int, Any]]()
        self._is_running, self._process = True, os.getpid()
        comm = None
        if group.channel:
            from mpi4py.util import pkl5  # it takes messages of any size

            comm = pkl5.Intracomm(group.channel.comm.Dup())
        self._carrier = threading.Thread(target=self._carry, args=(comm,), daemon=True)
        self._carrier.start()
        atexit.register(self.stop)  # before MPI ends

    def call(self, worker: WorkerInfo, request: bytes, timeout: float) -> Future:
        future = self.futures[number := next(self._numbers)] = Future(self.group, worker, timeout)
        self._outbox.put((worker.rank, (self.group.rank, number, request)))
        return future

    def _serve(self, caller: int, number: int, request: bytes) -> None:
        try:
            function, args, kwargs = pickle.loads(request)
            reply = cloudpickle.dumps((function(*args, **kwargs), None))
        except BaseException:
            reply = pickle.dumps((None, traceback.format_exc()))
        self._outbox.put((caller, (None, number, reply)))

    def _deliver(self, caller: int | None, number: int, data: bytes) -> None:
        """A reply has no caller."""
        if caller is None:
            future = self.futures.pop(number)
            future._reply = data
            future._has_come.set()
        else:
            threading.Thread(target=self._serve, args=(caller, number, data), daemon=True).start()

    def _carry(self, comm: Any) -> None:
        sending = list[Any]()
        while self._is_running:
            while comm is not None and (arrived := comm.improbe()):
                self._deliver(*arrived.recv())
            sending = [request for request in sending if not request.test()[0]]
            try:
                rank, message = self._outbox.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                continue
            if comm is None or rank == self.group.rank:
                self._deliver(*message)
            else:
                sending.append(comm.isend(message, rank))

    def stop(self) -> None:
        atexit.unregister(self.stop)
        self._is_running, _Agent.current = False, None
        if os.getpid() == self._process:
            self._carrier.join()


def _agent(caller: str) -> _Agent:
    if _Agent.current is None:
        raise RuntimeError(f"{caller}: call rpc.init_rpc first")
    return _Agent.current


def init_rpc(
    name: str,
    rank: int | None = None,
    world_size: int | None = None,
    master_endpoint: str | None = None,
) -> None:
    """Start to serve the other ranks' calls. All ranks call it together.

    Args:
        name: What the others call this rank.
        rank, world_size: If given, they must be what the launcher set.
        master_endpoint: Unused, since MPI finds the others.
    """
    if _Agent.current is not None:
        raise RuntimeError("init_rpc: it has been called already; call rpc.shutdown first")
    rank = environment.rank() if rank is None else rank
    environment.require_place("init_rpc", rank, world_size or environment.size())
    init_parallel_env()
    ip, _, port = os.environ.get("PADDLE_WORKER_ENDPOINT", ":0").rpartition(":")
    group, workers = whole_job("init_rpc"), list[WorkerInfo]()
    all_gather_object(workers, WorkerInfo(name, rank, ip, int(port)), group)
    if len({each.name for each in workers}) < len(workers):
        raise AssertionError(f"init_rpc: names must differ, got {[each.name for each in workers]}")
    _Agent.current = _Agent(group, workers)


def _worker(caller: str, name: str) -> WorkerInfo:
    workers = {each.name: each for each in _agent(caller).workers}
    if name not in workers:
        raise ValueError(f"{caller}: there is no worker {name!r} among {list(workers)}")
    return workers[name]


def rpc_async(
    to: str,
    fn: Callable[..., Any],
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    timeout: float = -1,
) -> Future:
    """Start a call in another rank, on a thread of its own. The result's `wait` gives its value.

    Args:
        to: That worker's name.
        fn, args, kwargs: The function and its arguments, which are pickled, as its value is.
        timeout: After so many seconds, waiting raises TimeoutError. 0 or less means no limit.
    """
    worker, request = _worker("rpc", to), cloudpickle.dumps((fn, args or (), kwargs or {}))
    return _agent("rpc").call(worker, request, timeout)


@arguments_of(rpc_async)
def rpc_sync(
    to: str,
    fn: Callable[..., Any],
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    timeout: float = -1,
) -> Any:
    """Call a function in another rank, and wait for its value.

    >>> rpc = oars.distributed.rpc
    >>> rpc.init_rpc("only")
    >>> rpc.rpc_sync("only", divmod, (7, 2))
    (3, 1)
    >>> rpc.shutdown()
    """
    return rpc_async(to, fn, args, kwargs, timeout).wait()


def shutdown() -> None:
    """Wait until all ranks have called this and their calls have ended, and then stop serving."""
    agent = _agent("rpc.shutdown")
    for future in list(agent.futures.values()):
        future._await()
    barrier(agent.group)
    agent.stop()


def get_worker_info(name: str) -> WorkerInfo:
    """The `name`, `rank`, `ip` and `port` of the worker that is called so."""
    return _worker("get_worker_info", name)


def get_all_worker_infos() -> list[WorkerInfo]:
    """What `get_worker_info` tells, of each rank in turn."""
    return list(_agent("get_all_worker_infos").workers)


def get_current_worker_info() -> WorkerInfo:
    """What `get_worker_info` tells, of this rank."""
    return _agent("get_current_worker_info").workers[environment.rank()]
