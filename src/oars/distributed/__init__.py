"""Training in several processes, over MPI. With one process, none of it needs MPI."""

from oars.distributed.collectives import (
    all_gather,
    all_gather_object,
    all_reduce,
    alltoall,
    alltoall_single,
    barrier,
    broadcast,
    broadcast_object_list,
    gather,
    irecv,
    isend,
    recv,
    reduce,
    reduce_scatter,
    scatter,
    scatter_object_list,
    send,
    wait,
)
from oars.distributed.environment import ParallelEnv
from oars.distributed.groups import (
    Group,
    destroy_process_group,
    get_backend,
    get_group,
    get_rank,
    get_world_size,
    init_parallel_env,
    is_available,
    is_initialized,
    new_group,
)
from oars.distributed.reductions import ReduceOp
from oars.lazy import names_from

__getattr__ = names_from(
    DataParallel="oars.distributed.parallel", spawn="oars.distributed.spawning"
)
