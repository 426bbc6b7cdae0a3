"""Who a process is in a job. Without parameter servers, each is a worker."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.communication.collectives import all_gather_object, barrier
from _oars.communication.groups import Group, init_parallel_env
from _oars.utils import environment


class Role:
    """The roles that Paddle's processes may have. In oars all are `WORKER`."""

    WORKER, SERVER, HETER_WORKER, ALL, COORDINATOR = range(1, 6)


class PaddleCloudRoleMaker:
    """Has `fleet.init` take the ranks from the launcher's variables, as it does by default.

    Args:
        is_collective: Whether to overlook variables that name parameter servers, which are refused.
    """

    def __init__(self, is_collective: bool = False, **kwargs: Any) -> None:
        self._is_collective, self._kwargs = is_collective, kwargs

    def _check(self) -> None:
        has_servers = self._kwargs.get("server_endpoints") or os.environ.get(
            "PADDLE_PSERVERS_IP_PORT_LIST"
        )
        is_worker = self._kwargs.get("role", Role.WORKER) == Role.WORKER
        if not self._is_collective and (has_servers or not is_worker):
            raise NotImplementedError("fleet.init: oars has no parameter server; use is_collective")


class UserDefinedRoleMaker(PaddleCloudRoleMaker):
    """Names this process's place, which `fleet.init` holds against what the launcher says.

    Args:
        init_gloo: It changes nothing, since `fleet.util` always works.
        **kwargs: `current_id`, and `worker_num` or `worker_endpoints`.
    """

    def __init__(self, is_collective: bool = False, init_gloo: bool = False, **kwargs: Any) -> None:
        super().__init__(is_collective, **kwargs)

    def _check(self) -> None:
        super()._check()
        given = self._kwargs
        count = given.get("worker_num") or len(given.get("worker_endpoints") or ())
        rank = given.get("current_id", environment.rank())
        environment.require_place("fleet.init", rank, count or environment.size())


def _workers(caller: str, comm_world: str) -> Group | None:
    if comm_world not in ("worker", "all"):
        raise ValueError(f'{caller}: comm_world must be "worker" or "all", got {comm_world!r}')
    return init_parallel_env()


class UtilBase:
    """`fleet.util`: collectives on plain values. A `comm_world` of "worker" or "all" is the job."""

    def all_gather(self, input: Any, comm_world: str = "worker") -> list[Any]:
        """Each rank's `input`."""
        all_gather_object(found := list[Any](), input, _workers("all_gather", comm_world))
        return found

    def all_reduce(self, input: Any, mode: str = "sum", comm_world: str = "worker") -> np.ndarray:
        """The "sum", "min" or "max" of the ranks' numbers or arrays."""
        if mode not in ("sum", "min", "max"):
            raise ValueError(f'all_reduce: mode must be "sum", "min" or "max", got {mode!r}')
        _workers("all_reduce", comm_world)
        return np.asarray(getattr(np, mode)(self.all_gather(np.asarray(input)), axis=0))

    def barrier(self, comm_world: str = "worker") -> None:
        """Wait for all ranks."""
        barrier(_workers("barrier", comm_world))

    def get_file_shard(self, files: Sequence[str]) -> list[str]:
        """This rank's run of `files`. Where they do not divide, the first ranks get one more."""
        if not isinstance(files, list | tuple):
            raise TypeError(f"get_file_shard: expected a list, got {type(files).__name__}")
        runs = np.array_split(np.arange(len(files)), environment.size())
        return [files[n] for n in runs[environment.rank()]]

    def print_on_rank(self, message: str, rank_id: int) -> None:
        """Print `message`, in that rank alone."""
        if environment.rank() == rank_id:
            print(message)
