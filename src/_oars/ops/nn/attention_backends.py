"""Paddle's choice among attention kernels. oars has one way, so choosing changes nothing."""

import enum
from contextlib import AbstractContextManager, nullcontext

__all__ = ["SDPBackend", "sdpa_kernel"]


class SDPBackend(enum.IntEnum):
    """The attention kernels that `sdpa_kernel` can name."""

    ERROR = -1
    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2


def sdpa_kernel(
    backends: list[SDPBackend] | SDPBackend, set_priority: bool = False
) -> AbstractContextManager[None]:
    """A context in which Paddle limits attention to some kernels. oars has one, for all input.

    Args:
        backends: The `SDPBackend` that is allowed, or a list of them.
        set_priority: Whether that list is an order of preference.
    """
    return nullcontext()
