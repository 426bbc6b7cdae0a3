"""Downloads, kept in Paddle's folders so that a file which Paddle fetched is found."""

import hashlib
import http.client
import os
import string
import sys
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterable

from tqdm import tqdm

from _oars.utils.archives import is_archive, unpack
from _oars.utils.files import replacing

_HOME = os.path.expanduser("~")
_CACHE = os.path.join(".cache", "paddle")
WEIGHTS_HOME = os.path.join(_HOME, _CACHE, "hapi", "weights")
HUB_DIR = os.path.join(_HOME, _CACHE, "hub")
DATA_HOME = os.path.join(
    _HOME if os.access(_HOME, os.W_OK) else tempfile.gettempdir(), _CACHE, "dataset"
)
DOWNLOAD_RETRY_LIMIT = 3
_RETRY_SECONDS = 1.0
_TIMEOUT_SECONDS = 60


class _DamagedError(Exception):
    """What arrived is not the file that was asked for."""


# A program moves one of these folders by assigning to its name in Paddle's module.
def weights_home() -> str:
    return getattr(sys.modules.get("oars.utils.download"), "WEIGHTS_HOME", WEIGHTS_HOME)


def data_home() -> str:
    return getattr(sys.modules.get("oars.dataset.common"), "DATA_HOME", DATA_HOME)


def hub_home() -> str:
    return getattr(sys.modules.get("oars.hapi.hub"), "HUB_DIR", HUB_DIR)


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


def fetch(
    url: str,
    folder: str | os.PathLike[str],
    md5sum: str | None,
    caller: str,
    name: str | None = None,
    advice: str | None = None,
) -> str:
    """The path of the URL's file in `folder`, downloaded unless it is there with the right sum.

    The file appears whole or not at all, so several processes may ask for it at once. `name`
    replaces the URL's name for it, and `advice` what a user who is offline is told to do.
    """
    name = name or os.path.basename(url)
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
    advice = advice or f"put the file at {path}"
    raise RuntimeError(f"{caller}: could not download {url}: {failure}. To work offline, {advice}")


def download(url: str, module_name: str, md5sum: str | None, save_name: str | None = None) -> str:
    """The path of the file of `url` in the folder `module_name` of the datasets' cache.

    It is downloaded, as `save_name` if that is given, unless it is there and matches `md5sum`.
    """
    return fetch(url, os.path.join(data_home(), module_name), md5sum, "download", save_name)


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
    """The path of the file of `url`, or of its contents if it is an archive.

    It is downloaded into `~/.cache/paddle/hapi/weights`, unless it is there already and matches
    any `md5sum`.
    """
    path = fetch(url, weights_home(), md5sum, "get_weights_path_from_url")
    return unpack(path, "get_weights_path_from_url") if is_archive(path) else path


def decompress(fname: str) -> str:
    return unpack(fname, "_decompress")


def unique_endpoints(trainer_endpoints: Iterable[str]) -> set[str]:
    """The first `host:port` of each host: libraries let only those processes download."""
    return set({each.split(":")[0]: each for each in sorted(trainer_endpoints)[::-1]}.values())
