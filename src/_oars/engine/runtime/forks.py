"""Keeps a fork out of the middle of other threads' work.

A child has only the thread that forked. What the others held stays locked there for ever: a trace's
lock, or Python's lock on a module that was being imported.
"""

# A fork takes these modules' locks, and the work needs them. Handlers run in reverse order of
# registration, so importing them first lets the work finish before they are taken.
import logging  # noqa: F401
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import _oars.engine.compiler.llvm  # noqa: F401

_admission = threading.RLock()
_working: dict[int, threading.Lock] = {}  # by thread, which holds it until it is done


@contextmanager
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


def _wait_for_work() -> None:
    _admission.acquire()
    for thread, lock in list(_working.items()):
        if thread != threading.get_ident():
            with lock:
                pass


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_wait_for_work, after_in_parent=_admission.release, after_in_child=_admission.release
    )
