"""Paddle's questions about which mode, and which kind of static graph, is in use."""

import functools
from collections.abc import Callable
from typing import Any

from _oars.engine.runtime.program import is_recording


def non_static_only(func: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function refuse to run while a Program is built."""

    @functools.wraps(func)
    def checked(*args: Any, **kwargs: Any) -> Any:
        if is_recording():
            raise AssertionError(f"{func.__name__}: needs eager mode; call disable_static first")
        return func(*args, **kwargs)

    return checked


def use_pir_api() -> bool:
    """True: static mode is that of Paddle 3, and never the older one."""
    return True
