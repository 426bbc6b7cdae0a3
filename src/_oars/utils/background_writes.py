"""Files that are written while the program goes on."""

from __future__ import annotations

from concurrent.futures import Future, ThreadPoolExecutor, wait

from _oars.utils.files import replacing

_writer = ThreadPoolExecutor(max_workers=1)


_writes: list[Future[None]] = []


def _write(path: str, data: memoryview) -> None:
    with replacing(path) as file:
        file.write(data)


def write_later(path: str, data: memoryview) -> None:
    _writes.append(_writer.submit(_write, path, data))


def finish_writes() -> None:
    """For a process that is about to end without Python's usual clean-up."""
    wait(_writes)


def clear_async_save_task_queue() -> None:
    """Wait for every `async_save`, and raise the error of the first that failed."""
    while _writes:
        _writes.pop(0).result()
