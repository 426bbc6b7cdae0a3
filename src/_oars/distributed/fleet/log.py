"""Fleet's logger and timers, which libraries' trainers ask for."""

import logging
from typing import NoReturn

logger = logging.getLogger("paddle.distributed.fleet")


def set_log_level(level: int | str) -> None:
    """Have fleet's logger show the messages of `level`, a number or a name, and above."""
    logger.setLevel(level.upper() if isinstance(level, str) else level)


def get_log_level_code() -> int:
    """The level of fleet's logger, as a number."""
    return logger.getEffectiveLevel()


def get_log_level_name() -> str:
    """The level of fleet's logger, as a name."""
    return logging.getLevelName(get_log_level_code())


def is_timer_initialized() -> bool:
    """False: the timers measure a pipeline's stages."""
    return False


def get_timers() -> NoReturn:
    """Trainers catch this error, as the sign that no timers are running."""
    raise AssertionError("get_timers: no timers have been set")
