"""What a launcher's variables say of this process. Reading them needs no MPI."""

import os
from typing import NamedTuple

JOB_FOLDER = "OARS_JOB_FOLDER"  # set by our own launcher, which watches that folder


class _Variables(NamedTuple):
    rank: str
    size: str
    local_rank: str


_PADDLE = _Variables("PADDLE_TRAINER_ID", "PADDLE_TRAINERS_NUM", "PADDLE_LOCAL_RANK")
_MPI = (
    _Variables("PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"),
    _Variables("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
    _Variables("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"),
)


def _number(name: str, default: int) -> int:
    text = os.environ.get(name) or str(default)
    if not text.isdecimal():
        raise ValueError(f"{name} must be a whole number, got {text!r}")
    return int(text)


def _variables() -> _Variables:
    return next((each for each in (_PADDLE, *_MPI) if each.size in os.environ), _PADDLE)


def rank() -> int:
    return _number(_variables().rank, 0)


def size() -> int:
    return _number(_variables().size, 1)


def is_one_of_many() -> bool:
    """Whether an MPI launcher started this process, and others."""
    return any(_number(each.size, 1) > 1 for each in _MPI)


class ParallelEnv:
    """This process's place in the job.

    >>> oars.distributed.ParallelEnv().world_size
    1
    """

    nrings = 1

    def __init__(self) -> None:
        self.rank = self.local_rank = rank()  # in Paddle too, these are one number
        self.world_size = self.nranks = size()
        on_this_machine = _number(_variables().local_rank, 0)
        self.device_id = self.dev_id = _number("FLAGS_selected_gpus", on_this_machine)
        self.device_type = os.environ.get("PADDLE_XCCL_BACKEND", "")
        self.current_endpoint = os.environ.get("PADDLE_CURRENT_ENDPOINT", "")
        self.trainer_endpoints = os.environ.get("PADDLE_TRAINER_ENDPOINTS", "").split(",")
