"""Reports of the rewriting that `jit.save` does, and `to_static` in static mode."""

from __future__ import annotations

import ast
import sys
from types import FunctionType
from typing import NamedTuple


class _Setting(NamedTuple):
    level: int = 0
    also_to_stdout: bool = False

    def report(self, text: str) -> None:
        for stream in (sys.stderr, sys.stdout)[: 1 + self.also_to_stdout]:
            print(text, file=stream)


_settings = {"names": _Setting(), "code": _Setting()}


def _checked(caller: str, level: int | None, also_to_stdout: bool) -> _Setting:
    if not isinstance(level, int | None):
        raise TypeError(f"{caller}: level must be an int, got {level!r}")
    return _Setting(level or 0, bool(also_to_stdout))


def set_verbosity(level: int = 0, also_to_stdout: bool = False) -> None:
    """At a `level` above 0, name each function whose control flow is rewritten, as for `jit.save`.

    That goes to the standard error, and with `also_to_stdout` to the standard output too. To see
    what a compiled function runs, use `jit.explain`.
    """
    _settings["names"] = _checked("set_verbosity", level, also_to_stdout)


def set_code_level(level: int = 100, also_to_stdout: bool = False) -> None:
    """At a `level` above 0, show the new source of each function that is rewritten.

    That goes to the standard error, and with `also_to_stdout` to the standard output too.
    """
    _settings["code"] = _checked("set_code_level", level, also_to_stdout)


def note_rewritten(function: FunctionType, tree: ast.AST) -> None:
    if (names := _settings["names"]).level > 0:
        names.report(f"rewriting {function.__module__}.{function.__qualname__}")
    if (code := _settings["code"]).level > 0:
        code.report(f"# {function.__qualname__}\n{ast.unparse(ast.fix_missing_locations(tree))}")
