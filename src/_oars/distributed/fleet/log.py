"""Fleet's logger and timers, which libraries' trainers ask for."""

import logging
from typing import NoReturn

logger = logging.getLogger("paddle.distributed.fleet")


def is_timer_initialized() -> bool:
    """False: the timers measure a pipeline's stages."""
    return False


def get_timers() -> NoReturn:
    """Trainers catch this error, as the sign that no timers are running."""
    raise AssertionError("get_timers: no timers have been set")
