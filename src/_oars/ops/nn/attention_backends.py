"""Paddle's choice among attention kernels. oars has one way, so choosing changes nothing."""

import enum
from contextlib import AbstractContextManager, nullcontext

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(enum.IntEnum):
    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2


def sdpa_kernel(
    backends: list[SDPBackend] | SDPBackend, set_priority: bool = False
) -> AbstractContextManager[None]:
    return nullcontext()
