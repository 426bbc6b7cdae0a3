"""Object code on disk, keyed by a hash of all that it was made from."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

SIZE_LIMIT = 256 << 20
_DIGEST_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    import platformdirs

    return Path(os.environ.get("OARS_CACHE_DIR") or platformdirs.user_cache_dir("oars"))


def _path(source: str) -> Path:
    return folder() / f"{hashlib.sha256(source.encode()).hexdigest()}.kernel"


def read(source: str) -> bytes | None:
    """None if the entry is missing or damaged."""
    try:
        entry = _path(source).read_bytes()
    except OSError:
        return None
    digest, code = entry[:_DIGEST_BYTES], entry[_DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == digest else None


def write(source: str, code: bytes) -> None:
    """Best effort: with a full or read-only disk, the next process compiles again."""
    path = _path(source)
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=".kernel", delete=False) as file:
            file.write(hashlib.sha256(code).digest() + code)
        os.replace(file.name, path)
        if path.name.startswith("00"):  # one write in 256 pays for the tidying
            prune()


def prune() -> None:
    """Delete the oldest entries beyond the size limit."""
    entries = [(path.stat(), path) for path in folder().glob("*.kernel")]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > SIZE_LIMIT:
            path.unlink()
