"""Files that are being written. A later save deletes those that a killed process left behind.

A draft's writer holds a lock on it, which ends with the process. Another machine may not see that
lock, so its drafts are judged by their age.
"""

import os
import platform
import secrets
import sys
import time
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_OURS = f".oars-{zlib.crc32(platform.node().encode()):08x}-"
_STALE_SECONDS = 24 * 60 * 60
_ENTRIES_PER_SAVE = 100  # that a sweep may list, so that filling a folder takes linear time
_saves_to_skip = Counter[Path]()


def unused_name(folder: Path) -> Path:
    return folder / f"{_OURS}{secrets.token_hex(8)}.tmp"


def is_draft(name: str) -> bool:
    return name.startswith(".oars-") and name.endswith(".tmp")


def _lock(descriptor: int, waits: bool) -> bool:
    """False if another holds the lock, or the file system has none."""
    if sys.platform != "win32":
        import fcntl

        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
            return True
    return False


def _sweep(folder: Path) -> None:
    if _saves_to_skip[folder]:
        _saves_to_skip[folder] -= 1
        return
    names = os.listdir(folder)
    if len(names) >= _ENTRIES_PER_SAVE:
        _saves_to_skip[folder] = len(names) // _ENTRIES_PER_SAVE
    for draft in (folder / x for x in names if is_draft(x)):
        with suppress(OSError):
            if draft.name.startswith(_OURS) and draft.is_file():
                with open(draft, "rb") as file:
                    if _lock(file.fileno(), waits=False):
                        draft.unlink()
            if time.time() - draft.stat().st_ctime > _STALE_SECONDS:
                draft.unlink()


@contextmanager
def new_draft(folder: Path) -> Iterator[Path]:
    """An empty file, which is deleted afterwards unless it has been renamed."""
    with suppress(OSError):  # a folder may be written to that cannot be listed
        _sweep(folder)
    while True:
        draft = unused_name(folder)
        try:
            with open(draft, "xb") as holder:
                if not _lock(holder.fileno(), waits=True):
                    holder.close()  # Windows renames no open file
                if draft.exists():  # or a sweep came before the lock
                    yield draft
                    return
        finally:
            draft.unlink(missing_ok=True)
