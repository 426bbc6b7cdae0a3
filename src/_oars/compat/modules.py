"""Turns the surface into modules. Each module, and each name in it, loads on first use."""

from __future__ import annotations

import contextlib
import functools
import importlib
import operator
import pkgutil
import sys
from importlib.machinery import ModuleSpec
from types import CodeType, FunctionType, ModuleType
from typing import Any, NoReturn

from _oars.compat import table
from _oars.utils import background_writes  # noqa: F401 (it must be there before any fork)
from _oars.utils.docstrings import arguments_of


def _paddle_name(module: str) -> str:
    return "paddle" + module.removeprefix("oars")


def _oars_name(module: str) -> str:
    return "oars" + module.removeprefix("paddle") if module in table.modules() else module


def lacking(name: str) -> str:
    return f"oars does not have {name}; docs/compatibility.md says what it covers"


@functools.cache
def _refusing(refusal: table.Refusal) -> type:
    """A class, so that a library can subclass it or test for it, as well as call it."""

    def refuse(*_: object, **__: object) -> NoReturn:
        raise NotImplementedError(f"{refusal.name}: {refusal.reason}")

    return type(refusal.name.rpartition(".")[2], (), {"__new__": refuse, "__doc__": refusal.reason})


def _explained(thing: Any) -> Any:
    """A class's parameters may be explained by its bases."""
    if isinstance(thing, type | FunctionType) and thing.__module__.startswith("_oars."):
        with contextlib.suppress(ValueError):  # an exception's class has no signature
            return arguments_of(*getattr(thing, "__mro__", ()))(thing)
    return thing


def resolve(module: str, name: str) -> Any:
    """What `name` is in one of Paddle's modules."""
    source = table.names(module).get(name)
    if isinstance(source, table.Source):
        home = importlib.import_module(_oars_name(source.module))
        return _explained(operator.attrgetter(source.attribute)(home))
    if source is not None:
        return _refusing(source)
    if name in table.submodules(module):
        return importlib.import_module(_oars_name(f"{module}.{name}"))
    if name == "__all__":
        return table.star_names(module)
    raise AttributeError(lacking(f"{module}.{name}"))


_namespace = vars(ModuleType)["__dict__"].__get__


class SurfaceModule(ModuleType):
    @property
    def __dict__(self) -> dict[str, Any]:  # type: ignore[override]
        """Libraries look for layers in `vars(module)`, so it must hold every name."""
        for name in table.names(_paddle_name(self.__name__)):
            getattr(self, name)
        return _namespace(self)

    def __dir__(self) -> list[str]:
        module = _paddle_name(self.__name__)
        return [*{*_namespace(self), *table.names(module), *table.submodules(module)}]

    def __setattr__(self, name: str, value: Any) -> None:
        # An import binds a submodule here. It must not hide a function of the same name.
        is_submodule = isinstance(value, SurfaceModule)
        if not (is_submodule and name in table.names(_paddle_name(self.__name__))):
            super().__setattr__(name, value)


def _serve(module: ModuleType) -> None:
    path, namespace = _paddle_name(module.__name__), _namespace(module)

    def __getattr__(name: str) -> Any:
        return namespace.setdefault(name, resolve(path, name))

    namespace["__getattr__"] = __getattr__
    module.__class__ = SurfaceModule
    if called := table.entry(path).get("call"):
        call = {"__call__": staticmethod(pkgutil.resolve_name(called))}
        module.__class__ = type("CallableModule", (SurfaceModule,), call)


class _SurfaceImporter:
    """The finder and the loader of `oars.<a path of Paddle's>`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("oars.") or (module := _paddle_name(name)) not in table.modules():
            return None
        is_package = bool(table.submodules(module))
        return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        _serve(module)

    def get_code(self, name: str) -> CodeType:
        """What `python -m` runs."""
        main = table.entry(_paddle_name(name)).get("main")
        return compile(f"from {name} import {main}; {main}()" if main else "", name, "exec")


def install(root: ModuleType) -> None:
    sys.meta_path.insert(0, _SurfaceImporter())
    _serve(root)
