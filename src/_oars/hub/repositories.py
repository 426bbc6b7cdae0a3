"""The entry points that a repository lists in its `hubconf.py`."""

import importlib
import importlib.util
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import Any

from _oars.utils.archives import unpack
from _oars.utils.docstrings import arguments_of
from _oars.utils.download import fetch, hub_home

# By source: where a branch's archive is, and the default branch.
_HOSTS = {
    "github": ("https://github.com/{}/{}/archive/{}.zip", "main"),
    "gitee": ("https://gitee.com/{}/{}/repository/archive/{}.zip", "master"),
}


def _checkout(repo: str, source: str, force_reload: bool, caller: str) -> Path:
    """The repository's folder in the cache. An old copy stays until a new one is whole."""
    if not (parts := re.fullmatch(r"([\w.-]+)/([\w.-]+)(?::([^:\\]+))?", repo)):
        raise ValueError(f"{caller}: expected 'owner/name' or 'owner/name:branch', got {repo!r}")
    address, default = _HOSTS[source]
    folder = Path(hub_home(), "_".join(parts.groups(default)).replace("/", "_"))
    if folder.exists() and not force_reload:
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".oars-", dir=folder.parent) as scratch:
        url, advice = address.format(*parts.groups(default)), f"put the repository at {folder}"
        new = unpack(fetch(url, Path(scratch, "new"), None, caller, advice=advice), caller)
        if force_reload:
            with suppress(FileNotFoundError):
                folder.rename(Path(scratch, "old"))
        try:
            os.rename(new, folder)
        except OSError:
            if not folder.is_dir():  # or another process was first
                raise
    return folder


@contextmanager
def _hubconf(repo: Any, source: str, force_reload: bool, caller: str) -> Iterator[ModuleType]:
    """The module, while the files beside it can be imported."""
    if source != "local" and source not in _HOSTS:
        raise ValueError(f"{caller}: source must be 'github', 'gitee' or 'local', got {source!r}")
    folder = Path(repo) if source == "local" else _checkout(repo, source, force_reload, caller)
    path = folder.absolute() / "hubconf.py"
    if not path.is_file():
        raise RuntimeError(f"{caller}: there is no file {path}")
    spec: Any = importlib.util.spec_from_file_location("hubconf", path)
    module = sys.modules["hubconf"] = importlib.util.module_from_spec(spec)
    sys.path.insert(0, str(path.parent))
    try:
        try:
            spec.loader.exec_module(module)
        except ImportError as error:
            raise RuntimeError(f"{caller}: {path} cannot be imported: {error}") from error
        yield module
    finally:
        sys.path.remove(str(path.parent))
        sys.modules.pop("hubconf", None)


def _entry_point(module: ModuleType, name: str, caller: str) -> Callable[..., Any]:
    if not isinstance(name, str):
        raise ValueError(f"{caller}: model must be the name of an entry point, got {name!r}")
    if not callable(found := getattr(module, name, None)):
        raise RuntimeError(f"{caller}: {module.__file__} has no entry point {name!r}")
    return found


def load(
    repo_dir: str, model: str, source: str = "github", force_reload: bool = False, **kwargs: Any
) -> Any:
    """What an entry point of a repository returns. This runs the repository's code.

    Args:
        repo_dir: "owner/name" or "owner/name:branch"; or a folder, if `source` is "local".
        model: The name of a function in the repository's `hubconf.py`.
        source: "github", "gitee" or "local".
        force_reload: Whether to download anew a repository that is in `~/.cache/paddle/hub`.
        **kwargs: The entry point's arguments.
    """
    with _hubconf(repo_dir, source, force_reload, "hub.load") as module:
        for name in getattr(module, "dependencies", None) or ():
            try:
                importlib.import_module(name)
            except ImportError as error:
                raise RuntimeError(f"hub.load: {repo_dir} needs {name}: {error}") from error
        return _entry_point(module, model, "hub.load")(**kwargs)


@arguments_of(load)
def entry_points(repo_dir: str, source: str = "github", force_reload: bool = False) -> list[str]:
    """The names of what can be called in a repository's `hubconf.py`, which this runs."""
    with _hubconf(repo_dir, source, force_reload, "hub.list") as module:
        return [x for x in dir(module) if x[0] != "_" and callable(getattr(module, x))]


@arguments_of(load)
def help(
    repo_dir: str, model: str, source: str = "github", force_reload: bool = False
) -> str | None:
    """The docstring of an entry point in a repository's `hubconf.py`, which this runs."""
    with _hubconf(repo_dir, source, force_reload, "hub.help") as module:
        return _entry_point(module, model, "hub.help").__doc__
