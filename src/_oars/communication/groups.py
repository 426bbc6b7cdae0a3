"""Joining the job, and groups of its ranks."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Sequence
from typing import Any

from _oars.communication.channel import Channel, World
from _oars.communication.failure import end_job
from _oars.device.selection import is_compiled_with_distribute, set_device
from _oars.utils import environment


class Group:
    """Some ranks of the job. `rank` is this process's place among them, or -1."""

    backend = "MPI"

    def __init__(
        self,
        rank_in_group: int,
        id: int,
        ranks: Sequence[int],
        pg: Channel | None = None,
        name: str | None = None,
    ) -> None:
        self.rank, self.id, self.ranks = rank_in_group, id, list(ranks)
        self.name = name or f"group_{id}"
        self.channel = pg  # None where there is nobody to talk to
        self.nranks = self.world_size = len(ranks) if self.is_member() else -1

    def is_member(self) -> bool:
        return self.rank >= 0

    def get_group_rank(self, rank: int) -> int:
        return self.ranks.index(rank) if rank in self.ranks else -1

    def get_global_rank(self, rank: int) -> int:
        return self.ranks[rank] if 0 <= rank < len(self.ranks) else -1

    def __deepcopy__(self, memo: dict) -> Group:
        return self

    def __repr__(self) -> str:
        return f"Group(id={self.id}, ranks={self.ranks}, rank={self.rank})"


_groups: dict[int, Group] = {}


@functools.cache
def _everyone() -> Channel:
    world, report = World(), sys.excepthook
    if (world.rank, world.size) != (environment.rank(), environment.size()):
        raise RuntimeError(
            f"init_parallel_env: the variables name rank {environment.rank()} of "
            f"{environment.size()}, but MPI has rank {world.rank} of {world.size}. Start the job "
            "with paddle.distributed.launch, or with the launcher of the MPI that mpi4py uses"
        )

    def report_and_end(*error: Any) -> None:
        report(*error)
        end_job(1)

    sys.excepthook = report_and_end
    if environment.JOB_FOLDER not in os.environ:  # mpiexec names a killed rank by these alone
        process = f"process {os.getpid()} on {world.mpi.Get_processor_name()}"
        sys.stderr.write(f"oars: rank {world.rank} is {process}\n")
    return Channel(world, 0, range(world.size))


def init_parallel_env(nccl_config: Any = None) -> Group | None:
    """Join the other ranks, and return the group of all. A process on its own gets None.

    `nccl_config` changes nothing, since the ranks talk through MPI.
    """
    if "FLAGS_selected_gpus" in os.environ:
        set_device("gpu")
    if environment.size() > 1 and not is_initialized():
        _groups[0] = Group(environment.rank(), 0, range(environment.size()), _everyone())
    return _groups.get(0)


def is_initialized() -> bool:
    """Whether this process has joined others, by `init_parallel_env`."""
    return 0 in _groups


def is_available() -> bool:
    """Whether mpi4py is installed, which a job of several ranks needs."""
    return is_compiled_with_distribute()


def get_rank(group: Group | None = None) -> int:
    """This process's number in the job, or its place in `group`, which is -1 if it has none."""
    return environment.rank() if group is None else group.rank


def get_world_size(group: Group | None = None) -> int:
    """How many ranks the job has, or `group`. Outside that group it is -1."""
    return environment.size() if group is None else group.world_size


def get_group(id: int = 0) -> Group | None:
    """The group with this `id`, or None. That of all ranks has 0."""
    return _groups.get(id) if id else whole_job("get_group")


def get_backend(group: Group | None = None) -> str:
    """The name of what carries the messages of `group`, which is always "MPI"."""
    return Group.backend


def whole_job(caller: str) -> Group:
    if environment.size() > 1 and not is_initialized():
        raise RuntimeError(f"{caller}: call init_parallel_env first")
    return _groups.get(0) or Group(0, 0, [0])


def new_group(
    ranks: Sequence[int] | None = None,
    backend: str | None = None,
    timeout: Any = None,
    nccl_comm_init_option: int = 0,
    nccl_config: Any = None,
) -> Group:
    """A group for collectives among some ranks. Every rank of the job must call this, in it or not.

    Args:
        ranks: Its members; by default, all.
        backend: Any name means MPI.
        timeout: Unused: a wait ends when the others arrive, or when one of them has ended.
        nccl_comm_init_option, nccl_config: These tune NCCL, and so change nothing.
    """
    job = whole_job("new_group")
    members = job.ranks if ranks is None else sorted(map(int, ranks))
    if not members or len(set(members) & set(job.ranks)) != len(members):
        raise ValueError(f"new_group: expected distinct ranks below {job.nranks}, got {ranks}")
    if job.channel is None:
        number, channel = max(_groups, default=0) + 1, None
    else:
        job.channel.meet(f"new_group({members})")
        world, is_in = job.channel.world, job.rank in members
        number = world.calls["new_group"] = world.calls["new_group"] + 1
        channel = Channel(world, number, members) if is_in and members[1:] else None
    place = members.index(job.rank) if job.rank in members else -1
    _groups[number] = Group(place, number, members, channel)
    return _groups[number]


def destroy_process_group(group: Group | None = None) -> None:
    """Forget `group`, or all groups. MPI itself stays until the process ends."""
    if group is None or group.id == 0:
        _groups.clear()
    else:
        _groups.pop(group.id, None)


def _channels(group: Group | None) -> list[Channel]:
    chosen = [group] if group else [each for each in _groups.values() if each.id]
    return [each.channel for each in chosen if each.channel]


def shutdown_process_group(group: Group | None = None) -> None:
    """Free what MPI holds for `group`, or for each that `new_group` has made.

    All its ranks call this, and it takes no message until `restart_process_group`.
    """
    for channel in _channels(group):
        channel.close()


def restart_process_group(group: Group | None = None) -> None:
    """Bring back `group` after `shutdown_process_group`, or else all that were shut down."""
    for channel in _channels(group) if group else _channels(_groups.get(0)) + _channels(None):
        channel.open()


def create_nccl_config(nccl_config: Any = None) -> None:
    """None whatever `nccl_config` holds, as in Paddle where NCCL is not the backend."""


def global_group() -> Group:
    return whole_job("_get_global_group")


def this_rank_alone() -> Group:
    return Group(0, -1, [environment.rank()])
