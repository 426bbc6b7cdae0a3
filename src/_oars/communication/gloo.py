"""Paddle's barrier for processes without a GPU. Here it too is among the ranks of an MPI job."""

from _oars.communication.collectives import barrier
from _oars.communication.groups import Group, init_parallel_env
from _oars.utils import environment

_joined: list[Group | None] = []


def gloo_init_parallel_env(rank_id: int, rank_num: int, server_endpoint: str) -> None:
    """Join the other ranks, for `gloo_barrier`.

    Args:
        rank_id, rank_num: This process's rank and the count of all, as its launcher set them.
        server_endpoint: Unused, since MPI finds the others.
    """
    environment.require_place("gloo_init_parallel_env", rank_id, rank_num)
    _joined[:] = [init_parallel_env()]


def gloo_barrier() -> None:
    """Wait until every rank has called this."""
    if not _joined:
        raise AssertionError("gloo_barrier: call gloo_init_parallel_env first")
    barrier(*_joined)


def gloo_release() -> None:
    """End what `gloo_init_parallel_env` began. The other collectives go on working."""
    _joined.clear()
