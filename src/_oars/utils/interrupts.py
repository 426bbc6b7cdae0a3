"""Holds Ctrl-C back while work that must not be left half done runs. A second one goes through.

Python runs signal handlers on the main thread alone, so other threads have nothing to do.
"""

from __future__ import annotations

import importlib
import os
import signal
import threading
from types import FrameType
from typing import Any

# `signal`'s own functions convert to and from enums, at eight times the cost.
_signal: Any = importlib.import_module("_signal")
_STOPS = int(signal.SIGINT), int(signal.SIGTERM)
_NUMBERS = (*_STOPS, int(signal.SIGALRM)) if hasattr(signal, "SIGALRM") else _STOPS

_holders: set[object] = set()
_handlers: dict[int, Any] = {}  # the program's own
_caught: dict[int, FrameType | None] = {}


def _catch(number: int, frame: FrameType | None) -> None:
    if _holders and number not in _caught:
        _caught[number] = frame
        return
    _let_through()
    _handlers[number](number, frame)


def _let_through() -> None:
    _holders.clear()
    for number, handler in _handlers.items():
        if _signal.getsignal(number) is _catch:
            _signal.signal(number, handler)
    while _caught:
        number, frame = _caught.popitem()
        _handlers[number](number, frame)


def hold(holder: object) -> None:
    """Until `release(holder)`, and that of any other holder."""
    if threading.get_ident() != threading.main_thread().ident:
        return
    for number in () if _holders else _NUMBERS:
        handler = _signal.getsignal(number)
        # An alarm with a handler of its own is a timeout, which must be able to end what hangs.
        is_stop = callable(handler) if number in _STOPS else handler is signal.default_int_handler
        if is_stop and handler is not _catch:
            _handlers[number] = handler
            try:
                _signal.signal(number, _catch)
            except ValueError:  # an embedded Python may be wrong about its main thread
                return
    _holders.add(holder)


def release(holder: object) -> None:
    if holder in _holders:
        _holders.remove(holder)
        if not _holders:
            _let_through()


class uninterrupted:
    """A block that Ctrl-C waits for."""

    __slots__ = ()
    __enter__ = hold

    def __exit__(self, *error: object) -> None:
        release(self)


def _forget() -> None:
    _caught.clear()
    _let_through()


if hasattr(os, "register_at_fork"):  # a child may never come back to the block
    os.register_at_fork(after_in_child=_forget)
