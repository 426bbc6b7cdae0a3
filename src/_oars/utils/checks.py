"""Checks of the installation, of its version, and of what a program depends on."""

from __future__ import annotations

import functools
import importlib
import re
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from _oars.utils.version import full_version


def try_import(module_name: str, err_msg: str | None = None) -> ModuleType:
    """Import the optional dependency `module_name`, or raise ImportError with `err_msg`.

    >>> oars.utils.try_import("math").pi
    3.141592653589793
    """
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        message = err_msg or f"try_import: {module_name} is needed here, but: {error}"
        raise ImportError(message, name=module_name) from error


def _numbers(version: str) -> list[int]:
    if not isinstance(version, str):
        raise TypeError(f"require_version: a version must be a string, got {version!r}")
    if not re.fullmatch(r"\d+(\.\d+){0,3}", version):
        raise ValueError(f"require_version: expected a version such as '3.1.0', got {version!r}")
    return [*map(int, version.split(".")), 0, 0, 0][:4]


def require_version(min_version: str, max_version: str | None = None) -> None:
    """Raise unless the version is from `min_version` to any `max_version`, both included.

    >>> oars.utils.require_version("2.6")
    """
    if not _numbers(min_version) <= _numbers(full_version) <= _numbers(max_version or full_version):
        wanted = (
            f"from {min_version} to {max_version}" if max_version else f"{min_version} or later"
        )
        raise RuntimeError(f"require_version: needs {wanted}, but this is {full_version}")


def deprecated(
    update_to: str = "", since: str = "", reason: str = "", level: int = 0
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """A decorator that says, in a function's docstring, that it is not to be used.

    Args:
        update_to, since, reason: What to use instead, from which version on, and why.
        level: At 1 a call warns too, and at 2 it raises.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        details = [since and f"since {since}", update_to and f"use {update_to}", reason]
        message = "; ".join(filter(None, [f"{function.__name__} is deprecated", *details]))

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if level == 2:
                raise RuntimeError(message)
            if level == 1:
                warnings.warn(message, FutureWarning, stacklevel=2)
            return function(*args, **kwargs)

        call.__doc__ = f"{message}.\n\n{function.__doc__ or ''}"
        return call

    return decorate


def strtobool(val: str) -> bool:
    """The truth that a word such as "yes", "off" or "1" stands for, in any case."""
    words = dict.fromkeys(("y", "yes", "t", "true", "on", "1"), True)
    words |= dict.fromkeys(("n", "no", "f", "false", "off", "0"), False)
    if val.lower() not in words:
        raise ValueError(f"strtobool: expected one of {', '.join(words)}, got {val!r}")
    return words[val.lower()]
