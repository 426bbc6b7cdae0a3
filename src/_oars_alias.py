"""The import hook behind `oars.alias_as_paddle`.

It stands outside the package because oars_alias.pth loads it while a child process starts, and
that child may never want oars, or NumPy.
"""

from __future__ import annotations

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import CodeType, ModuleType

MARKER = "OARS_ALIAS_PREFIX"  # holds the sys.prefix of the Python that turned the alias on


def _real_name(name: str) -> str:
    root, dot, rest = name.partition(".")
    return f"oars{dot}{rest}" if root == "paddle" else name


class _Loader:
    def __init__(self, real: str) -> None:
        self._real = real

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def get_code(self, name: str) -> CodeType:
        """What `python -m` runs."""
        return importlib.util.find_spec(self._real).loader.get_code(self._real)  # type: ignore[union-attr]

    def exec_module(self, module: ModuleType) -> None:
        # An import gives whatever is in sys.modules afterwards, so both names get one object.
        sys.modules[module.__name__] = importlib.import_module(self._real)


def _spec(name: str, real: str) -> ModuleSpec | None:
    found = importlib.util.find_spec(real)
    if found is None:
        return None
    spec = ModuleSpec(name, _Loader(real), origin=found.origin)  # type: ignore[arg-type]
    spec.submodule_search_locations = found.submodule_search_locations
    return spec


class _PaddleFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return _spec(name, _real_name(name)) if _real_name(name) != name else None


class _OpTestFinder:
    """Asked last, so that a user's own op_test wins."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return _spec(name, "oars.testing") if name == "op_test" else None


def install() -> None:
    if _PaddleFinder not in sys.meta_path:
        sys.meta_path.insert(0, _PaddleFinder)
        sys.meta_path.append(_OpTestFinder)
