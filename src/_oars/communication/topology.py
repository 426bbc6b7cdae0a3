"""The ranks as a grid, with an axis for each kind of parallelism, and the groups along its axes."""

from __future__ import annotations

import enum
import math
from collections import namedtuple
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.communication.groups import Group, new_group, this_rank_alone, whole_job
from _oars.utils import environment

AXES = ("data", "pipe", "sharding", "sep", "context", "model")


class ParallelMode(enum.IntEnum):
    """The kind of parallelism that decides how fleet wraps a model."""

    DATA_PARALLEL = 0
    TENSOR_PARALLEL = 1
    PIPELINE_PARALLEL = 2
    SHARDING_PARALLEL = 3
    SEGMENT_PARALLEL = 4


class CommunicateTopology:
    """Ranks laid out row-major in a grid of shape `dims`, whose axes have `hybrid_group_names`.

    >>> grid = oars.distributed.fleet.CommunicateTopology(["data", "model"], [2, 2])
    >>> grid.get_comm_list("data"), grid.get_rank(data=1, model=0)
    ([[0, 2], [1, 3]], 2)
    """

    def __init__(
        self, hybrid_group_names: Sequence[str] = AXES, dims: Sequence[int] = (1,) * len(AXES)
    ) -> None:
        if len(hybrid_group_names) != len(dims):
            names = list(hybrid_group_names)
            raise ValueError(f"CommunicateTopology: {names} need a size each, got {list(dims)}")
        self._parallel_names, self._dims = list(hybrid_group_names), list(dims)
        self.coordinate: Any = namedtuple("Coordinate", self._parallel_names)  # type: ignore[misc]
        self._grid = np.arange(math.prod(dims)).reshape(dims)

    def _axis(self, name: str) -> int:
        if name not in self._parallel_names:
            raise ValueError(f"CommunicateTopology: no axis {name!r} in {self._parallel_names}")
        return self._parallel_names.index(name)

    def get_hybrid_group_names(self) -> list[str]:
        return self._parallel_names

    def get_dim(self, axis_name: str) -> int:
        """The size of that axis."""
        return self._dims[self._axis(axis_name)]

    get_dim_size = get_dim

    def world_size(self) -> int:
        return self._grid.size

    def get_rank(self, **args: int) -> int:
        """The rank at a place, which has a keyword for each axis."""
        return int(np.ravel_multi_index(self.coordinate(**args), self._dims))

    def get_coord(self, rank: int) -> Any:
        """A rank's place, as a named tuple."""
        return self.coordinate(*map(int, np.unravel_index(rank, self._dims)))

    def get_rank_from_stage(self, global_rank: int, **kwargs: int) -> int:
        """The rank at the place of `global_rank`, but for the axes that are given."""
        return self.get_rank(**self.get_coord(global_rank)._asdict() | kwargs)

    def get_axis_list(self, axis_name: str, index: int) -> list[int]:
        """The ranks that are at `index` along an axis."""
        return self._grid.take(index, self._axis(axis_name)).ravel().tolist()

    def get_fused_ranks(self, fused_axis: Sequence[str]) -> list[list[int]]:
        """Each set of ranks whose places differ along those axes alone."""
        axes = list(map(self._axis, fused_axis))
        moved = np.moveaxis(self._grid, axes, range(-len(axes), 0))
        return moved.reshape(-1, math.prod(map(self.get_dim, fused_axis))).tolist()

    def get_comm_list(self, axis_name: str) -> list[list[int]]:
        """Each line of ranks along an axis."""
        return self.get_fused_ranks([axis_name])


def _queries(axis: str) -> tuple[Callable[[Any], Any], ...]:
    """For this rank's group along an axis: itself, its place there, its size and its first rank."""
    return (
        lambda self: self.group_along(axis),
        lambda self: self.place.get(axis, 0),
        lambda self: self.degrees.get(axis, 1),
        lambda self: self.group_along(axis).ranks[0],
    )


class HybridCommunicateGroup:
    """This rank's groups along the axes of `topology`. All ranks make it together, and the parallel
    layers use the latest one. `hybrid_configs` would tune NCCL, and so changes nothing.

    For KIND "data", "model", "sharding" and "sep", it has `get_KIND_parallel_group`, and the same
    with `_rank`, `_world_size` and `_group_src_rank`. For "pipe" the place is `get_stage_id`.
    """

    latest: HybridCommunicateGroup | None = None

    def __init__(self, topology: CommunicateTopology, hybrid_configs: Any = None) -> None:
        self._take_place(topology)
        for axis in self.degrees:
            if 1 < self.degrees[axis] < self.nranks:
                self._groups[axis] = self.create_fuse_group([axis])[1]
        HybridCommunicateGroup.latest = self

    def _take_place(self, topology: CommunicateTopology) -> None:
        self._topo, self.global_rank, self.nranks = topology, environment.rank(), environment.size()
        self.degrees = {name: topology.get_dim(name) for name in topology.get_hybrid_group_names()}
        if topology.world_size() != self.nranks:
            raise ValueError(
                f"fleet: the degrees {self.degrees} need {topology.world_size()} ranks, "
                f"but the job has {self.nranks}"
            )
        self.place, self._groups = (
            topology.get_coord(self.global_rank)._asdict(),
            dict[str, Group](),
        )
        self.stage_id, stages = self.get_stage_id(), self.get_pipe_parallel_world_size()
        self.is_first_stage, self.is_last_stage = self.stage_id == 0, self.stage_id == stages - 1

    def group_along(self, axis: str) -> Group:
        if self.degrees.get(axis, 1) == 1:
            return this_rank_alone()
        return self._groups.get(axis) or whole_job(f"get_{axis}_parallel_group")

    def create_fuse_group(
        self, fused_strategy_list: Sequence[str], nccl_config: Any = None
    ) -> tuple[list[int], Group]:
        """The ranks that differ from this one along those axes alone, and a new group of them."""
        groups = [new_group(ranks) for ranks in self._topo.get_fused_ranks(fused_strategy_list)]
        return next((each.ranks, each) for each in groups if each.is_member())

    def get_check_parallel_group(self, sharding: bool = False) -> Group:
        """The ranks at this one's place along the axis of data, or of `sharding`.

        All ranks must make the first call together.
        """
        fixed = "sharding" if sharding else "data"
        if (key := f"all but {fixed}") not in self._groups:
            self._groups[key] = self.create_fuse_group([x for x in self.degrees if x != fixed])[1]
        return self._groups[key]

    def get_parallel_mode(self) -> ParallelMode:
        kinds = {"pipe": "PIPELINE", "model": "TENSOR", "sep": "SEGMENT", "sharding": "SHARDING"}
        used = (kind for axis, kind in kinds.items() if self.degrees.get(axis, 1) > 1)
        return ParallelMode[f"{next(used, 'DATA')}_PARALLEL"]

    def topology(self) -> CommunicateTopology:
        return self._topo

    def get_global_rank(self) -> int:
        return self.global_rank

    def get_rank_from_stage(self, stage_id: int, **kwargs: int) -> int:
        """The rank that does this one's work in another stage of the pipeline."""
        return self._topo.get_rank_from_stage(self.global_rank, pipe=stage_id, **kwargs)

    def get_moe_sharding_parallel_world_size(self) -> int:
        """0, since experts are not split among ranks."""
        return 0

    (
        get_data_parallel_group,
        get_data_parallel_rank,
        get_data_parallel_world_size,
        get_data_parallel_group_src_rank,
    ) = _queries("data")
    (
        get_model_parallel_group,
        get_model_parallel_rank,
        get_model_parallel_world_size,
        get_model_parallel_group_src_rank,
    ) = _queries("model")
    (
        get_sharding_parallel_group,
        get_sharding_parallel_rank,
        get_sharding_parallel_world_size,
        get_sharding_parallel_group_src_rank,
    ) = _queries("sharding")
    (
        get_sep_parallel_group,
        get_sep_parallel_rank,
        get_sep_parallel_world_size,
        get_sep_parallel_group_src_rank,
    ) = _queries("sep")
    get_pipe_parallel_group, get_stage_id, get_pipe_parallel_world_size = _queries("pipe")[:3]

    # Libraries read these.
    _dp_comm_group, _dp_degree = map(property, _queries("data")[::2])
    _mp_comm_group, _mp_degree = map(property, _queries("model")[::2])
    _pp_comm_group, _pp_degree = map(property, _queries("pipe")[::2])
    _sharding_comm_group, _sharding_degree = map(property, _queries("sharding")[::2])
    _get_pipe_parallel_id = get_stage_id


def hybrid_group() -> HybridCommunicateGroup:
    """The latest. Before there is one, all ranks lie along the axis of data."""
    if (latest := HybridCommunicateGroup.latest) is None:
        latest = object.__new__(HybridCommunicateGroup)
        latest._take_place(CommunicateTopology(AXES, [environment.size(), *[1] * len(AXES[1:])]))
    return latest


def model_group() -> Group:
    """The ranks among which this one's layers are split."""
    return hybrid_group().group_along("model")


class _Latest:
    """Stands for `hybrid_group()`, where libraries expect a module's variable."""

    def __getattr__(self, name: str) -> Any:
        return getattr(hybrid_group(), name)


LATEST = _Latest()
