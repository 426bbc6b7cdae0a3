"""The Python state that some functions can reach, so that what they change can be told."""

from __future__ import annotations

import functools
import operator
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from types import CellType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from _oars.engine.core.devices import REAL
from _oars.engine.core.dim import Dim
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves
from _oars.layers.tree import Tree
from _oars.rewriting.forms import ABSENT, ANY
from _oars.rewriting.functions import is_users
from _oars.rewriting.iteration import Items
from _oars.rewriting.lists import Run
from _oars.rewriting.session import Unusable
from _oars.rewriting.source import nested_codes

Slot = tuple[int, Any]  # a holder's id, and a key; a cell or a list is one slot, with the key None
State = dict[Slot, Any]

_PLAIN = frozenset({bool, int, float, str, bytes, type(None)})
_BOOKKEEPING = {"_buffers", "_non_persistable_buffer_names_set"}
_SMALL = 1 << 16  # bytes of an array that is worth comparing


class _Globals:
    def __init__(self, names: dict[str, Any]) -> None:
        self.__dict__ = names


def _contents(holder: Any) -> dict[Any, Any]:
    if isinstance(holder, CellType):
        with suppress(ValueError):
            return {None: holder.cell_contents}
        return {None: ANY}
    if isinstance(holder, list):
        return {None: list(holder)}
    if isinstance(holder, dict):
        return dict(holder)
    found = {key: value for key, value in vars(holder).items() if not key.startswith("__")}
    if isinstance(holder, Tree):
        buffers = found.get("_buffers", {})
        return {key: value for key, value in found.items() if key not in _BOOKKEEPING} | buffers
    return found


def _store(holder: Any, key: Any, value: Any) -> None:
    if isinstance(holder, CellType):
        holder.cell_contents = value
        if value is ANY:
            del holder.cell_contents
    elif isinstance(holder, list):
        holder[:] = [value] if type(value) is Unusable else value
    elif isinstance(holder, type):
        delattr(holder, key) if value is ABSENT else setattr(holder, key, value)
    elif isinstance(holder, Tree) and isinstance(value, Tensor):
        setattr(holder, key, value)
    else:
        entries = holder if isinstance(holder, dict) else vars(holder)
        if isinstance(holder, Tree) and key in entries["_buffers"]:
            entries = entries["_buffers"] if value is None else entries
            holder._buffers.pop(key)
        entries.pop(key, None) if value is ABSENT else entries.__setitem__(key, value)


def _is_same(holder: Any, a: Any, b: Any) -> bool:
    if isinstance(holder, list):
        return len(a) == len(b) and all(map(operator.is_, a, b))
    return a is b


def _fingerprint(value: Any) -> Any:
    """For what can change, but cannot be carried by a branch or loop."""
    if isinstance(value, set | deque):
        return sorted(map(id, value)) if isinstance(value, set) else list(map(id, value))
    if isinstance(value, np.ndarray):
        return value.tobytes() if value.nbytes <= _SMALL else None
    return operator.length_hint(value) if isinstance(value, Iterator) else None


@functools.lru_cache(4096)
def _names_in(code: Any) -> frozenset[str]:
    return frozenset(name for each in nested_codes(code) for name in each.co_names)


class Snapshot:
    def __init__(self, roots: Iterable[Any]) -> None:
        self.seen: dict[int, Any] = {}
        self.tensors: list[Tensor] = []
        self._holders: dict[int, tuple[Any, dict[Any, Any]]] = {}
        self._fixed: list[tuple[Any, Any]] = []
        pending = list(roots)
        while pending:
            value = pending.pop()
            if type(value) not in _PLAIN and id(value) not in self.seen:
                self.seen[id(value)] = value
                pending += self._visit(value)

    def _hold(self, holder: Any, identity: int | None = None) -> Iterable[Any]:
        self._holders[identity or id(holder)] = holder, (contents := _contents(holder))
        return holder if isinstance(holder, list) else contents.values()

    def _visit(self, value: Any) -> Iterable[Any]:
        """Note what it holds, and return what can be reached from it."""
        if isinstance(value, Tensor):
            self.tensors.append(value)
        elif isinstance(value, CellType | list | dict | Tree | SimpleNamespace):
            return [type(value), *self._hold(value)]
        elif isinstance(value, tuple):
            return value
        elif isinstance(value, Run):
            return [value.elements]
        elif isinstance(value, Items):
            return [value.item]
        elif isinstance(value, FunctionType):
            return self._visit_function(value)
        elif isinstance(value, MethodType | functools.partial | staticmethod | classmethod):
            parts = "__self__", "__func__", "func", "args", "keywords"
            return [getattr(value, each, None) for each in parts]
        elif isinstance(value, type):
            return [*value.__bases__, *self._hold(value)] if is_users(value.__module__) else ()
        elif isinstance(value, ModuleType):
            if is_users(value.__name__) and id(vars(value)) not in self._holders:
                self._hold(_Globals(vars(value)), id(vars(value)))
        elif (fingerprint := _fingerprint(value)) is not None:
            self._fixed.append((value, fingerprint))
        elif is_users(type(value).__module__) and hasattr(value, "__dict__"):
            return [type(value), *self._hold(value)]
        elif hasattr(type(value), "__guarded__"):
            return value.__guarded__()
        return ()

    def _visit_function(self, function: FunctionType) -> Iterable[Any]:
        names, cells = function.__globals__, function.__closure__ or ()
        if not is_users(names.get("__name__")):
            is_part = function.__module__.startswith(__package__)
            return cells if is_part else [getattr(function, "__wrapped__", None)]
        if id(names) not in self._holders:
            self._hold(_Globals(names), id(names))
        used = [names.get(name) for name in _names_in(function.__code__)]
        return [*cells, *used, function.__defaults__]

    def __getitem__(self, slot: Slot) -> Any:
        return self._holders[slot[0]][1].get(slot[1], ABSENT)

    def changes(self) -> State:
        found: State = {}
        for identity, (holder, before) in self._holders.items():
            now = _contents(holder)
            for key in before | now:
                if not _is_same(holder, before.get(key, ABSENT), value := now.get(key, ABSENT)):
                    found[identity, key] = value
        return found

    def check_fixed(self) -> None:
        for value, fingerprint in self._fixed:
            if _fingerprint(value) != fingerprint:
                raise Untraceable(
                    f"a branch or loop that only running decides changes a {type(value).__name__} "
                    "from outside"
                )

    def store(self, state: State) -> None:
        for (identity, key), value in state.items():
            _store(self._holders[identity][0], key, value)

    def restore(self) -> None:
        self.store({slot: self[slot] for slot in self.changes()})


def _is_stand_in(value: Any) -> bool:
    is_traced = isinstance(value, Tensor) and type(value.array) not in REAL
    return is_traced or isinstance(value, Dim | Unusable)


@contextmanager
def leaving_no_stand_ins(function: Any) -> Iterator[None]:
    """What the function keeps of a trace, as on its layer, is of no use once that has ended."""
    before = Snapshot([function])
    try:
        yield
    finally:
        changes = before.changes().items()
        before.store({at: before[at] for at, x in changes if any(map(_is_stand_in, leaves(x)))})
