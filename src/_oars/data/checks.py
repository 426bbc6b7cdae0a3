"""Argument checks that raise AssertionError, as Paddle's do, but also under `python -O`."""

from numbers import Integral
from typing import Any


def require(holds: bool, message: str) -> None:
    if not holds:
        raise AssertionError(message)


def at_least(lowest: int, name: str, value: Any, error: type[Exception] = AssertionError) -> int:
    if not isinstance(value, Integral) or int(value) < lowest:
        raise error(f"{name} must be an integer of at least {lowest}, got {value!r}")
    return int(value)
