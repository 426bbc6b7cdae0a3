"""Keeps a fork out of the middle of other threads' work.

A child has only the thread that forked. What the others held stays locked there for ever: a trace's
lock, or Python's lock on a module that was being imported.
"""

import _imp
import logging
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from types import FrameType
from typing import Any

from _oars.engine.compiler.llvm import LOCK
from _oars.engine.core.overrides import restoring
from _oars.engine.runtime import deferred

_LIBRARIES = ("importlib", "numpy", "scipy", "llvmlite")  # which import on first use too

# A fork needs these, and their holders may be about to import: so they come before the import lock.
_LOCKS = deferred.LOCK, LOCK, vars(logging)["_lock"]
_admission = threading.RLock()
_working: dict[int, threading.Lock] = {}  # by thread, which holds it until it is done


@restoring
def delaying_forks() -> Iterator[None]:
    """Any number of threads may be in here. A fork by another waits until all have left."""
    thread, lock = threading.get_ident(), threading.Lock()
    if thread in _working:
        yield
        return
    with lock:
        try:
            with _admission:
                _working[thread] = lock
            yield
        finally:
            _working.pop(thread, None)


def _imports_for_us(innermost: FrameType) -> bool:
    """An import of the program's own is not waited for: it may be the whole program."""
    is_importing = False
    for frame, _ in traceback.walk_stack(innermost):
        module = frame.f_globals.get("__name__") or ""
        package = module.partition(".")[0]
        if is_importing and package == "_oars":
            return True
        is_importing = module == "importlib._bootstrap" or (is_importing and package in _LIBRARIES)
    return False


def _wait_for_work() -> None:
    forker = threading.get_ident()
    _admission.acquire()
    for thread, lock in list(_working.items()):
        if thread != forker:
            with lock:
                pass
    while True:
        for each in _LOCKS:
            each.acquire()
        _imp.acquire_lock()  # no import starts while it is held
        frames = sys._current_frames()
        del frames[forker]  # or this frame would hold itself, and all that its callers hold
        if not any(map(_imports_for_us, frames.values())):
            return
        _release(_LOCKS)
        time.sleep(0.001)


def _release(locks: Sequence[Any]) -> None:
    _imp.release_lock()
    for each in locks:
        each.release()


if hasattr(os, "register_at_fork"):  # handlers that were registered earlier run after this one
    os.register_at_fork(
        before=_wait_for_work,
        after_in_parent=lambda: _release([*_LOCKS, _admission]),
        after_in_child=lambda: _release([*_LOCKS[:-1], _admission]),  # logging makes its own anew
    )
