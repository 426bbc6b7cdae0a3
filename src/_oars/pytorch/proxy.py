"""The torch proxy, under which `import torch` gives oars.

There are two sets of modules named `torch`: the real ones, if any, and ours. One set is in
`sys.modules`, and the other is put aside. An import statement that wants the other set exchanges
them while it runs.
"""

from __future__ import annotations

import builtins
import contextlib
import functools
import importlib
import importlib.util
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, TypeAlias

from _oars.utils.docstrings import arguments_of

Packages: TypeAlias = str | Iterable[str] | None

_EVERYWHERE = frozenset({""})

_scope: frozenset[str] = frozenset()
_blocked = {"torch", "tvm_ffi"}
_put_aside: dict[str, ModuleType] = {}


def _is_within(module: str, packages: Iterable[str]) -> bool:
    return any(f"{module}.".startswith(f"{package}.") for package in packages)


def _oars_name(name: str) -> str:
    return "oars" + name.removeprefix("torch")


@functools.cache
def _module(name: str) -> ModuleType:
    """Our module itself, unless PyTorch's forms take the place of some of its names."""
    source = importlib.import_module(_oars_name(name))
    if name not in ("torch", "torch.nn", "torch.nn.functional"):
        return source

    def __getattr__(attribute: str) -> Any:
        if name == "torch":
            if attribute == "relu":
                return source.nn.functional.relu
        elif attribute in (forms := _module(name.replace("torch", "torch.compat"))).__all__:
            return getattr(forms, attribute)
        found = getattr(source, attribute)
        is_child = isinstance(found, ModuleType) and found.__name__.startswith(source.__name__)
        return _module(found.__name__.replace("oars", "torch", 1)) if is_child else found

    view = importlib.util.module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(view).update(__doc__=source.__doc__, __getattr__=__getattr__, __dir__=source.__dir__)
    return view


class _Importer:
    """The finder and the loader of our set. It is in `sys.meta_path` while that set is shown."""

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if _is_within(name, ["torch"]) and importlib.util.find_spec(_oars_name(name)):
            return ModuleSpec(name, cls)  # type: ignore[arg-type]
        return None

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        sys.modules[module.__name__] = _module(module.__name__)


def _show(ours: bool) -> None:
    if ours == (_Importer in sys.meta_path):
        return
    shown = {name: sys.modules.pop(name) for name in [*sys.modules] if _is_within(name, ["torch"])}
    sys.modules.update(_put_aside)
    _put_aside.clear()
    _put_aside.update(shown)
    if ours:
        sys.meta_path.insert(0, _Importer)
    else:
        sys.meta_path.remove(_Importer)


def _caller_wants_ours() -> bool:
    """The innermost caller that is blocked or in scope decides."""
    for frame, _ in traceback.walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__", "")
        if _is_within(module, _blocked) or _is_within(module, _scope):
            return not _is_within(module, _blocked)
    return _scope == _EVERYWHERE


@functools.cache
def _hook_import_statements() -> None:
    """A finder is not enough: Python asks none for a module that is in `sys.modules`."""
    plain = builtins.__import__

    def __import__(name: str, *args: Any, **kwargs: Any) -> ModuleType:
        if not (_scope and _is_within(name, ["torch"])):
            return plain(name, *args, **kwargs)
        before = _Importer in sys.meta_path
        _show(_caller_wants_ours())
        try:
            return plain(name, *args, **kwargs)
        finally:
            _show(before)

    builtins.__import__ = __import__


def _set_scope(scope: frozenset[str]) -> None:
    global _scope
    _scope = scope
    _hook_import_statements()
    _show(scope == _EVERYWHERE)


def _names(packages: str | Iterable[str]) -> frozenset[str]:
    return frozenset([packages] if isinstance(packages, str) else packages)


def enable_torch_proxy(
    *,
    scope: Packages = None,
    blocked_modules: Packages = None,
    backend: str = "torch",
    silent: bool = False,
) -> None:
    """Make `import torch` give oars, whether or not PyTorch is installed.

    In `torch.nn` and `torch.nn.functional`, the names of `paddle.compat.nn` replace Paddle's own.

    Args:
        scope: The names of the packages for which, and for whatever they call, it does so. They
            join those named before. None means everywhere.
        blocked_modules: The names of packages that get the real PyTorch from now on.
        backend: Only "torch".
        silent: Whether not to warn that an earlier scope changes.

    >>> oars.enable_compat()
    >>> import torch
    >>> torch.sin is oars.sin
    True
    >>> oars.disable_compat()
    """
    if backend != "torch":
        raise AssertionError(f"enable_compat: backend must be 'torch', got {backend!r}")
    extend_torch_proxy_blocked_modules(blocked_modules or ())
    wanted = _EVERYWHERE if scope is None else _names(scope) | (_scope - _EVERYWHERE)
    if _scope and wanted != _scope and not silent:
        now = "everywhere" if scope is None else f"only for {', '.join(sorted(wanted))}"
        warnings.warn(f"the torch proxy was on already, and is now on {now}", stacklevel=2)
    _set_scope(wanted)


def disable_torch_proxy() -> None:
    """Make `import torch` mean PyTorch again. What has imported it already keeps what it got."""
    if not _scope:
        warnings.warn("the torch proxy is not on", stacklevel=2)
    _set_scope(frozenset())


@arguments_of(enable_torch_proxy)
@contextlib.contextmanager
def use_torch_proxy_guard(
    *, enable: bool = True, scope: Packages = None, silent: bool = False
) -> Iterator[None]:
    """A block, or a decorated function, in which the torch proxy is on; without `enable`, off."""
    before = _scope
    if enable:
        enable_torch_proxy(scope=scope, silent=silent)
    else:
        _set_scope(frozenset())
    try:
        yield
    finally:
        _set_scope(before)


def extend_torch_proxy_blocked_modules(modules: str | Iterable[str]) -> None:
    """Have the packages named in `modules` get the real PyTorch, even under the torch proxy."""
    _blocked.update(_names(modules))
