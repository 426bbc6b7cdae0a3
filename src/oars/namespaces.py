"""Shapes the package's modules like Paddle's, and explains the names that they lack."""

from __future__ import annotations

import importlib
import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from oars.engine.core.places import Device
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import OPS
from oars.tensor.constructors import as_tensor

_FAMILIES = "attribute creation linalg logic manipulation math ops random search stat".split()  # noqa: SIM905
_ABSENT_MEMBERS = """block coalesce cols crows dense_dim get_map_tensor get_selected_rows indices
    is_coalesced nnz rows set_string_list set_tensor set_vocab sparse_dim to_dense to_sparse_coo
    to_sparse_csr values""".split()  # noqa: SIM905


def _lacks(name: str) -> str:
    spelled = "paddle." + name.partition(".")[2]
    return f"oars does not have {spelled}; docs/compatibility.md says what it covers"


class _Public(ModuleType):
    """A module of the API. Importing a submodule binds it here, which makes that one public too."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        _publish_if_child(self, name, value)


def _publish_if_child(parent: ModuleType, name: str, value: Any) -> None:
    if isinstance(value, ModuleType) and value.__name__ == f"{parent.__name__}.{name}":
        # Left alone, since a module's __getattr__ slows the reads that ops make from it.
        is_internal = value.__name__ == "oars.engine" or (
            parent.__name__ == "oars.tensor" and name not in _FAMILIES
        )
        if not is_internal and not isinstance(value, _Public):
            _publish(value)


def _publish(module: ModuleType) -> None:
    own, is_package = vars(module).get("__getattr__"), "__path__" in vars(module)

    def __getattr__(name: str) -> Any:
        full = f"{module.__name__}.{name}"
        if own is not None:
            try:
                return own(name)
            except AttributeError:
                pass
        if is_package and name.isidentifier() and name[0] != "_" and importlib.util.find_spec(full):
            return importlib.import_module(full)
        raise AttributeError(_lacks(full), name=name, obj=module)

    # With a path, `from module import name` asks the finders before it gives up.
    vars(module).setdefault("__path__", [])
    vars(module)["__getattr__"] = __getattr__
    if type(module) is ModuleType:
        module.__class__ = _Public
    for name, value in list(vars(module).items()):
        _publish_if_child(module, name, value)


class _LastFinder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        """Raise for an import, but not for `importlib.util.find_spec`, which only asks."""
        if isinstance(sys.modules.get(name.rpartition(".")[0]), _Public):
            caller = sys._getframe(2)  # beyond importlib's loop over the finders
            if caller.f_code.co_name == "_find_and_load_unlocked":
                # Under its other name, since `from oars import x` would swallow "oars.x".
                spelled = "paddle." + name.partition(".")[2]
                raise ModuleNotFoundError(_lacks(name), name=spelled)


class _AbsentMember:
    """A `__getattr__` on Tensor would serve too, but would slow every read of an attribute."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, *_: object) -> NoReturn:
        raise AttributeError(_lacks(f"oars.Tensor.{self._name}"))


def _any_op(name: str) -> Callable[..., Any]:
    found = sorted((each for each in OPS if each.name == name), key=lambda each: not each.public)
    if not found or name.startswith("__"):
        raise AttributeError(name)
    return found[0].function


def _add_families(package: ModuleType) -> None:
    """Paddle files its ops differently, so each of its modules gives all of them."""
    for family in _FAMILIES:
        name = f"{package.__name__}.{family}"
        if name not in sys.modules:
            sys.modules[name] = importlib.util.module_from_spec(ModuleSpec(name, None))
            vars(sys.modules[name])["__all__"] = package.__all__
            setattr(package, family, sys.modules[name])
        vars(sys.modules[name])["__getattr__"] = _any_op
    vars(package)["__getattr__"] = _any_op


def _make_callable(module: ModuleType, function: Callable[..., Any]) -> None:
    module.__class__ = type("CallableModule", (_Public,), {"__call__": staticmethod(function)})


def install(root: ModuleType) -> None:
    """Called once, at the end of `import oars`."""
    _add_families(root.tensor)
    _publish(root)
    _make_callable(root.tensor, as_tensor)
    _make_callable(root.device, Device)
    sys.meta_path.append(_LastFinder)
    for name in _ABSENT_MEMBERS:
        if not hasattr(Tensor, name):
            setattr(Tensor, name, _AbsentMember(name))
