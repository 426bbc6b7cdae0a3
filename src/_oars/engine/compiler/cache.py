"""Object code on disk, keyed by a hash of all that it was made from."""

import contextlib
import hashlib
import itertools
import os
import stat
import tempfile
from pathlib import Path

SIZE_LIMIT = 256 << 20
_DIGEST_BYTES = hashlib.sha256().digest_size
_WRITES_PER_PRUNE = 256
_writes = itertools.count(os.getpid())  # so that short processes take their turns too


def folder() -> Path:
    """Raises FileNotFoundError for a user who has no home, and so no cache."""
    import platformdirs

    if chosen := os.environ.get("OARS_CACHE_DIR"):
        return Path(chosen)
    with contextlib.suppress(RuntimeError):  # earlier versions leave a `~` in the path instead
        if (usual := platformdirs.user_cache_path("oars")).is_absolute():
            return usual
    raise FileNotFoundError("this user has no home; set OARS_CACHE_DIR")


def _path(source: str) -> Path:
    return folder() / f"{hashlib.sha256(source.encode()).hexdigest()}.kernel"


def _seal(source: str, code: bytes) -> bytes:
    return hashlib.sha256(source.encode() + code).digest()


def _is_private(status: os.stat_result) -> bool:
    """An entry is run as code, so nobody else may have written it. Windows has its own rules."""
    if not hasattr(os, "geteuid"):
        return True
    is_own = status.st_uid == os.geteuid() and not status.st_mode & 0o022
    return is_own and stat.S_ISREG(status.st_mode)


def read(source: str) -> bytes | None:
    """None if the entry is missing, damaged, or open to another user."""
    try:
        with open(_path(source), "rb", opener=_without_waiting) as file:
            entry = file.read() if _is_private(os.fstat(file.fileno())) else b""
    except OSError:
        return None
    seal, code = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    return code if _seal(source, code) == seal else None


def _without_waiting(path: str, flags: int) -> int:
    return os.open(path, flags | getattr(os, "O_NONBLOCK", 0))


def write(source: str, code: bytes) -> None:
    """Best effort: with a full or read-only disk, the next process compiles again."""
    with contextlib.suppress(OSError):
        path = _path(source)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, draft = tempfile.mkstemp(".kernel", dir=path.parent)
        try:
            with open(descriptor, "wb") as file:
                file.write(_seal(source, code) + code)
            os.replace(draft, path)
        finally:
            Path(draft).unlink(missing_ok=True)
        if next(_writes) % _WRITES_PER_PRUNE == 0:
            prune()


def entries() -> list[tuple[os.stat_result, Path]]:
    """The newest first."""
    found = []
    for path in folder().glob("*.kernel"):
        with contextlib.suppress(OSError):  # another process may be pruning
            found.append((path.stat(), path))
    return sorted(found, key=lambda entry: -entry[0].st_mtime)


def prune() -> None:
    """Delete the oldest entries beyond the size limit."""
    total = 0
    for status, path in entries():
        if (total := total + status.st_size) > SIZE_LIMIT:
            path.unlink(missing_ok=True)
