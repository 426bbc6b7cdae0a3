"""How automatic parallelism would lay out a tensor. Libraries make these values on import."""

import enum
from dataclasses import dataclass

ReduceType = enum.IntEnum(
    "ReduceType", "kRedSum kRedMax kRedMin kRedProd kRedAvg kRedAny kRedAll", start=0
)
ReduceType.__doc__ = "How the terms of a `Partial` placement combine."


class Placement:
    """What the ranks along one axis of a mesh hold of a tensor."""

    def is_shard(self, dim: int | None = None) -> bool:
        return isinstance(self, Shard) and dim in (None, self.dim)

    def is_replicated(self) -> bool:
        return isinstance(self, Replicate)

    def is_partial(self) -> bool:
        return isinstance(self, Partial)


@dataclass(frozen=True)
class Replicate(Placement):
    """Each holds all of it."""


@dataclass(frozen=True)
class Shard(Placement):
    """Each holds a slice along the axis `dim`."""

    dim: int

    def get_dim(self) -> int:
        return self.dim


@dataclass(frozen=True)
class Partial(Placement):
    """Each holds a term, and `reduce_type` says how the terms combine."""

    reduce_type: ReduceType = ReduceType.kRedSum


def in_auto_parallel_align_mode() -> bool:
    """False: that mode serves to debug automatic parallelism."""
    return False
