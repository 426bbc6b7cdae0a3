"""What a launcher's variables say of this process. Reading them needs no MPI."""

import os
from typing import NamedTuple

JOB_FOLDER = "OARS_JOB_FOLDER"  # set by our own launcher, which watches that folder


class _Variables(NamedTuple):
    rank: str
    size: str
    local_rank: str


_PADDLE = _Variables("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", "PADDLE_LOCAL_RANK")
# mpiexec starts its helpers with srun, whose variables the ranks then inherit: so those come last.
_MPI = (
    _Variables("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
    _Variables("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"),
    # Not SLURM_NTASKS, which the one process of a batch script has too.
    _Variables("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"),
)


def number(name: str, default: int) -> int:
    """The first, if the variable lists several."""
    text = os.environ.get(name, "").partition(",")[0].strip() or str(default)
    if not text.isdecimal():
        raise ValueError(f"{name} must be a whole number, got {text!r}")
    return int(text)


def _variables() -> _Variables:
    return next((each for each in (_PADDLE, *_MPI) if each.size in os.environ), _PADDLE)


def rank() -> int:
    return number(_variables().rank, 0)


def size() -> int:
    return number(_variables().size, 1)


def local_rank() -> int:
    """Its place among this machine's ranks. Under `srun --mpi=pmi2` only Slurm's variable tells."""
    names = [each.local_rank for each in (_PADDLE, *_MPI)]
    return number(next(filter(os.environ.get, names), names[0]), 0)


def require_place(caller: str, claimed_rank: int, claimed_size: int) -> None:
    """For calls with which Paddle's processes find each other by themselves."""
    if (claimed_rank, claimed_size) != (rank(), size()):
        raise RuntimeError(
            f"{caller}: this process is rank {rank()} of {size()}, not {claimed_rank} of "
            f"{claimed_size}; start the processes with paddle.distributed.spawn, launch or mpiexec"
        )


def is_one_of_many() -> bool:
    """Whether an MPI launcher started this process, and others."""
    return any(number(each.size, 1) > 1 for each in _MPI)


class ParallelEnv:
    """This process's place in the job: its `rank` among `world_size`, and its `device_id`, which
    is the first of `FLAGS_selected_gpus`, or else its place among this machine's ranks.

    >>> oars.distributed.ParallelEnv().world_size
    1
    """

    nrings = 1

    def __init__(self) -> None:
        self.rank = self.local_rank = rank()  # in Paddle too, these are one number
        self.world_size = self.nranks = size()
        self.device_id = self.dev_id = number("FLAGS_selected_gpus", local_rank())
        self.device_type = os.environ.get("PADDLE_XCCL_BACKEND", "")
        self.current_endpoint = os.environ.get("PADDLE_CURRENT_ENDPOINT", "")
        self.trainer_endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")
