"""A checkpoint from the web."""

import hashlib
import io
import os
import re
import urllib.parse
import zipfile
from contextlib import nullcontext
from typing import Any

from _oars.device.selection import device_guard
from _oars.formats.checkpoints import load
from _oars.utils.archives import read_members
from _oars.utils.download import fetch

_CALLER = "load_state_dict_from_url"


def get_dir() -> str:
    """`hub` in `$PADDLE_HOME`, or else in `$XDG_CACHE_HOME/paddle` or `~/.cache/paddle`."""
    default = os.path.join(os.getenv("XDG_CACHE_HOME") or "~/.cache", "paddle")
    return os.path.join(os.path.expanduser(os.getenv("PADDLE_HOME") or default), "hub")


def _check_sha256(path: str, start: str) -> None:
    with open(path, "rb") as file:
        found = hashlib.file_digest(file, "sha256").hexdigest()
    if not found.startswith(start):
        raise RuntimeError(f"{_CALLER}: the SHA-256 sum of {path} is {found}, not {start}...")


def _unzipped(path: str) -> str | io.BytesIO:
    if not zipfile.is_zipfile(path):
        return path
    if len(files := read_members(path, bool, _CALLER)) != 1:
        raise ValueError(f"{_CALLER}: {path} must hold one file, but holds {len(files)}")
    return io.BytesIO(*files.values())


def load_state_dict_from_url(
    url: str,
    model_dir: str | os.PathLike[str] | None = None,
    check_hash: bool | str = False,
    file_name: str | None = None,
    map_location: str | None = None,
) -> Any:
    """What `load` gives for a checkpoint that is downloaded once. It may be zipped.

    Args:
        url: The file's http or https address.
        model_dir: Where it is kept; by default, `hub/checkpoints` in `$PADDLE_HOME`, or else in
            `$XDG_CACHE_HOME/paddle` or `~/.cache/paddle`.
        check_hash: Its MD5 sum; or True, if its name is `name-<start of its SHA-256 sum>.suffix`.
        file_name: The name to keep it under; by default, the one in `url`.
        map_location: The device of the tensors, or "numpy" or "np" for arrays.
    """
    folder = os.path.join(get_dir(), "checkpoints") if model_dir is None else model_dir
    published = os.path.basename(urllib.parse.urlsplit(url).path)
    name, md5 = file_name or published, check_hash if isinstance(check_hash, str) else None
    sums = re.findall(r"-([0-9a-f]{8,})\.", f"{name} {published}") if check_hash is True else []
    if check_hash is True and not sums:
        raise ValueError(f"{_CALLER}: check_hash is True, but there is no sum in the name {name}")
    is_new = not os.path.exists(os.path.join(folder, name))
    as_arrays = map_location in ("numpy", "np")
    with device_guard(map_location) if map_location and not as_arrays else nullcontext():
        path = fetch(url, folder, md5 or None, _CALLER, name)
        try:
            if sums:
                _check_sha256(path, sums[0])
            return load(_unzipped(path), return_numpy=as_arrays)
        except (RuntimeError, ValueError):
            if is_new:  # such as a proxy's error page, which must not stay in the cache
                os.remove(path)
            raise
