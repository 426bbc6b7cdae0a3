"""Files that are written while the program goes on."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from typing import Any

from _oars.utils.files import replacing


class _Write(threading.Thread):
    """No daemon, so a process waits for it before it ends. It starts after the write before it."""

    def __init__(self, path: str, data: memoryview, earlier: _Write | None) -> None:
        super().__init__(target=self._write, args=(path, data, earlier), daemon=False)
        self.error: Exception | None = None

    def _write(self, path: str, data: memoryview, earlier: _Write | None) -> None:
        if earlier is not None:
            earlier.join()
        try:
            with data, replacing(path) as file:  # the error's traceback must not keep the data
                file.write(data)
        except Exception as error:
            self.error = error
            # The program may never ask, and must not take the file for saved.
            print(f"async_save: could not write {path}: {error}", file=sys.stderr)


_writes: list[_Write] = []
_STARTED_IN = os.getpid()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_writes.clear)


def write_later(path: str, data: memoryview) -> None:
    _writes[:] = [each for each in _writes if each.is_alive() or each.error]
    write = _Write(path, data, _writes[-1] if _writes else None)
    write.start()
    _writes.append(write)
    if os.getpid() != _STARTED_IN:  # a forked child may end by `os._exit`, which waits for nothing
        clear_async_save_task_queue()


def finish_writes() -> None:
    """For a process that is about to end without Python's usual clean-up."""
    for write in _writes.copy():
        write.join()


def clear_async_save_task_queue() -> None:
    """Wait for every `async_save`, and raise the error of the first that failed."""
    finish_writes()
    errors = [each.error for each in _writes if each.error]
    _writes.clear()
    if errors:
        raise errors[0]


class _Unflushable:
    """Python exits with status 120 if it cannot flush stderr. No exit handler has another way to
    set the status, but for `os._exit`, which would lose the program's unflushed files."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def flush(self) -> None:
        self._stream.flush()
        if sys.is_finalizing():
            raise OSError("an async_save failed")


@atexit.register
def _fail_the_process() -> None:
    if any(each.error for each in _writes):
        sys.stderr = _Unflushable(sys.stderr)
