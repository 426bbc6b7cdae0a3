"""Which ranks work together, for each kind of parallelism."""

import enum
from typing import Any

from _oars.communication import environment
from _oars.communication.groups import Group, this_rank_alone, whole_job


class ParallelMode(enum.IntEnum):
    DATA_PARALLEL = 0
    TENSOR_PARALLEL = 1
    PIPELINE_PARALLEL = 2
    SHARDING_PARALLEL = 3
    SEGMENT_PARALLEL = 4


class HybridCommunicateGroup:
    """All ranks are one group of data parallelism. For every other kind, each rank is alone."""

    def get_parallel_mode(self) -> ParallelMode:
        return ParallelMode.DATA_PARALLEL

    def get_data_parallel_group(self) -> Group:
        return whole_job("get_data_parallel_group")

    def get_data_parallel_rank(self) -> int:
        return environment.rank()

    def get_data_parallel_world_size(self) -> int:
        return environment.size()

    def get_model_parallel_group(self) -> Group:
        return this_rank_alone()

    def get_model_parallel_rank(self) -> int:
        return 0

    def get_model_parallel_world_size(self) -> int:
        return 1

    def get_dim_size(self, axis_name: str) -> int:
        return environment.size() if axis_name == "data" else 1

    def topology(self) -> Any:
        """Itself, since `get_dim_size` is all that a topology has to tell here."""
        return self

    get_global_rank = get_data_parallel_rank
    get_model_parallel_group_src_rank = get_sharding_parallel_group_src_rank = get_global_rank
    get_pipe_parallel_group = get_sep_parallel_group = get_model_parallel_group
    get_sharding_parallel_group = get_model_parallel_group
    get_data_parallel_group_src_rank = get_stage_id = get_model_parallel_rank
    get_sharding_parallel_rank = get_sep_parallel_rank = get_model_parallel_rank
    get_pipe_parallel_world_size = get_sep_parallel_world_size = get_model_parallel_world_size
    get_sharding_parallel_world_size = get_model_parallel_world_size


HYBRID_GROUP = HybridCommunicateGroup()
