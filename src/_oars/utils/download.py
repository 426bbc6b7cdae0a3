"""Downloads, kept in Paddle's folders so that a file which Paddle fetched is found."""

import hashlib
import http.client
import os
import string
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable

from tqdm import tqdm

from _oars.utils.archives import is_archive, unpack
from _oars.utils.files import replacing

WEIGHTS_HOME = os.path.expanduser("~/.cache/paddle/hapi/weights")
DATA_HOME = os.path.expanduser("~/.cache/paddle/dataset")
DOWNLOAD_RETRY_LIMIT = 3
_RETRY_SECONDS = 1.0
_TIMEOUT_SECONDS = 60


class _DamagedError(Exception):
    """What arrived is not the file that was asked for."""


def is_url(path: str) -> bool:
    return path.startswith(("http://", "https://"))


def md5file(fname: str) -> str:
    with open(fname, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def md5_matches(fullname: str, md5sum: str | None = None) -> bool:
    return md5sum is None or md5file(fullname) == md5sum.lower()


def _transfer(url: str, path: str, md5sum: str | None) -> None:
    address = urllib.parse.quote(url, safe=string.punctuation)
    # Some hosts turn away urllib's own agent.
    request = urllib.request.Request(address, headers={"User-Agent": "oars"})
    digest, received = hashlib.md5(usedforsecurity=False), 0
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as reply:
        size = getattr(reply, "length", None)
        bar = tqdm(desc=os.path.basename(path), total=size, unit="B", unit_scale=True)
        with bar, replacing(path) as file:
            while chunk := reply.read(1 << 16):
                file.write(chunk)
                digest.update(chunk)
                bar.update(len(chunk))
                received += len(chunk)
            if size is not None and received != size:
                raise _DamagedError(f"only {received} of {size} bytes arrived")
            if md5sum is not None and digest.hexdigest() != md5sum.lower():
                raise _DamagedError(f"its MD5 sum is {digest.hexdigest()}, not {md5sum}")


def fetch(url: str, folder: str | os.PathLike[str], md5sum: str | None, caller: str) -> str:
    """The path of the URL's file in `folder`, downloaded unless it is there with the right sum.

    The file appears whole or not at all, so several processes may ask for it at once.
    """
    name = os.path.basename(url)
    if not is_url(url) or name in ("", ".", ".."):
        raise ValueError(f"{caller}: expected the http or https URL of a file, got {url!r}")
    path, failure = os.path.join(folder, name), None
    for attempt in range(DOWNLOAD_RETRY_LIMIT):
        time.sleep(attempt * _RETRY_SECONDS)
        if os.path.isfile(path) and md5_matches(path, md5sum):
            return path
        try:
            _transfer(url, path, md5sum)
        except (OSError, http.client.HTTPException, _DamagedError) as error:
            failure = str(error)
            if isinstance(error, urllib.error.HTTPError):
                error.close()
        else:
            return path
    raise RuntimeError(
        f"{caller}: could not download {url}: {failure}. To work offline, put the file at {path}"
    )


def get_path_from_url(
    url: str,
    root_dir: str | os.PathLike[str],
    md5sum: str | None = None,
    check_exist: bool = True,
    decompress: bool = True,
    method: str = "get",
) -> str:
    """Download a file into `root_dir`, and give its path, or that of its contents if an archive.

    As in Paddle, a file that is there with the right sum is kept, whatever `check_exist` says.
    """
    if method not in ("get", "wget"):
        raise ValueError(f"get_path_from_url: method must be 'get' or 'wget', got {method!r}")
    path = fetch(url, root_dir, md5sum, "get_path_from_url")
    return unpack(path, "get_path_from_url") if decompress and is_archive(path) else path


def get_weights_path_from_url(url: str, md5sum: str | None = None) -> str:
    """`get_path_from_url`, into `~/.cache/paddle/hapi/weights`."""
    path = fetch(url, WEIGHTS_HOME, md5sum, "get_weights_path_from_url")
    return unpack(path, "get_weights_path_from_url") if is_archive(path) else path


def decompress(fname: str) -> str:
    return unpack(fname, "_decompress")


def unique_endpoints(trainer_endpoints: Iterable[str]) -> set[str]:
    """The first `host:port` of each host: libraries let only those processes download."""
    return set({each.split(":")[0]: each for each in sorted(trainer_endpoints)[::-1]}.values())
