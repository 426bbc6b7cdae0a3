"""Watches the Python state that a function can reach, so that a stale trace is never used.

The walk starts at the function and follows closures, defaults, named globals, attributes and
containers. It stays out of oars, NumPy and the standard library, whose code does not change.
"""

from __future__ import annotations

import functools
import logging
import operator
import pickle
import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from oars.engine.core.tensor import Tensor

PLAIN = (int, float, complex, str, bytes, bool, type(None))
_ABSENT = object()
_TRUSTED = sys.stdlib_module_names | {"oars", "numpy", "scipy"}


def _is_trusted(module: Any) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in _TRUSTED and module != "__main__"


def _same(a: Any, b: Any) -> bool:
    return a is b or (type(a) is type(b) and type(a) in PLAIN and repr(a) == repr(b))


def _all_same(now: list[Any], before: list[Any]) -> bool:
    return len(now) == len(before) and (
        all(map(operator.is_, now, before)) or all(map(_same, now, before))
    )


class _Spot:
    """A mutable thing, and what it held."""

    def __init__(self, holder: Any) -> None:
        self.holder = holder
        self.held = self.read()

    def read(self) -> list[Any]:
        """A list, deque or set."""
        return list(self.holder)

    def restore(self) -> None:
        self.holder.clear()
        (self.holder.update if isinstance(self.holder, set) else self.holder.extend)(self.held)

    def unchanged(self) -> bool:
        return _all_same(self.read(), self.held)

    def remainder(self) -> _Spot | None:
        """A watch on as much of it as has not changed."""
        return None


class _Dict(_Spot):
    def read(self) -> list[Any]:
        return [*self.holder, *self.holder.values()]

    def _items(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.held, self.held[len(self.held) // 2 :])

    def restore(self) -> None:
        self.holder.clear()
        self.holder.update(self._items())

    def remainder(self) -> _Spot:
        return _Keys(self.holder, [k for k, v in self._items() if _same(self.holder.get(k), v)])


class _Keys(_Spot):
    """Some entries of a namespace, which may be absent."""

    def __init__(self, holder: Mapping[str, Any], keys: Iterable[str], owner: Any = None) -> None:
        self.keys, self.owner = list(keys), owner
        super().__init__(holder)

    def read(self) -> list[Any]:
        return [self.holder.get(key, _ABSENT) for key in self.keys]

    def restore(self) -> None:
        for key, now, before in zip(self.keys, self.read(), self.held):
            if now is before:
                continue
            if self.owner is not None:
                delattr(self.owner, key) if before is _ABSENT else setattr(self.owner, key, before)
            elif before is _ABSENT:
                del self.holder[key]
            else:
                self.holder[key] = before

    def remainder(self) -> _Spot:
        kept = [key for key, now, was in zip(self.keys, self.read(), self.held) if _same(now, was)]
        return _Keys(self.holder, kept, self.owner)


class _Slots(Mapping[str, Any]):
    """The attributes of a cell, or of an object with `__slots__`, as a namespace."""

    def __init__(self, owner: Any, names: list[str]) -> None:
        self._owner, self._names = owner, names

    def __getitem__(self, name: str) -> Any:
        try:
            return getattr(self._owner, name)
        except (AttributeError, ValueError):  # an empty cell raises the latter
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)


class _Array(_Spot):
    def read(self) -> list[Any]:
        return [self.holder.tobytes()]

    def unchanged(self) -> bool:
        return self.read() == self.held

    def restore(self) -> None:
        self.holder[...] = np.frombuffer(self.held[0], self.holder.dtype).reshape(self.holder.shape)


class _Generator(_Spot):
    """A random generator of Python or NumPy. Only drawing from it while tracing matters."""

    def read(self) -> list[Any]:
        holder = self.holder
        if isinstance(holder, np.random.Generator):
            return [holder.bit_generator.state]
        return [holder.getstate() if hasattr(holder, "getstate") else holder.get_state()]

    def unchanged(self) -> bool:
        return pickle.dumps(self.read()) == pickle.dumps(self.held)

    def restore(self) -> None:
        holder, (state,) = self.holder, self.held
        if isinstance(holder, np.random.Generator):
            holder.bit_generator.state = state
        else:
            holder.setstate(state) if hasattr(holder, "setstate") else holder.set_state(state)


class Watch:
    def __init__(self, roots: Iterable[Any]) -> None:
        self._spots: list[_Spot] = []
        self._generators = [_Generator(random), _Generator(np.random)]
        self._flags: list[tuple[Tensor, bool]] = []
        self.reaches_iterator = False
        self._seen: dict[int, Any] = {}
        self._names: set[str] = {"__call__", "__getattr__", "__getitem__", "forward"}
        # Namespaces of which only the names that some reached code mentions are followed.
        self._namespaces: list[tuple[Mapping[str, Any], Any, set[str]]] = []
        self._pending = list(roots)
        while self._pending:
            while self._pending:
                self._visit(self._pending.pop())
            for namespace, _, followed in self._namespaces:
                found = (self._names & namespace.keys()) - followed
                followed |= found
                self._pending += [namespace[name] for name in found]
        for namespace, owner, followed in self._namespaces:
            if followed:
                self._spots.append(_Keys(namespace, followed, owner))
        self._seen, self._namespaces = {}, []

    def _watch(self, spot: _Spot) -> None:
        self._spots.append(spot)
        self._pending += [each for each in spot.held if type(each) not in PLAIN]

    def _visit(self, thing: Any) -> None:
        if type(thing) in PLAIN or id(thing) in self._seen or thing is _ABSENT:
            return
        self._seen[id(thing)] = thing
        if isinstance(thing, Tensor):
            self._flags.append((thing, thing.stop_gradient))
        elif isinstance(thing, FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, MethodType):
            self._pending += [thing.__self__, thing.__func__]
        elif isinstance(thing, functools.partial):
            self._pending += [thing.func, thing.args, thing.keywords]
        elif isinstance(thing, property | staticmethod | classmethod):
            self._pending.append(thing.fget if isinstance(thing, property) else thing.__func__)
        elif isinstance(thing, CellType):
            self._watch(_Keys(_Slots(thing, ["cell_contents"]), ["cell_contents"], thing))
        elif isinstance(thing, ModuleType):
            if not _is_trusted(thing.__name__):
                self._namespaces.append((vars(thing), None, set()))
        elif isinstance(thing, type):
            own = [base for base in thing.__mro__ if not _is_trusted(base.__module__)]
            self._namespaces += [(vars(base), base, set()) for base in own]
        elif isinstance(thing, np.ndarray):
            self._spots.append(_Array(thing))
        elif isinstance(thing, np.random.Generator | np.random.RandomState | random.Random):
            self._generators.append(_Generator(thing))
        elif not isinstance(thing, logging.Logger):
            self._visit_object(thing)

    def _visit_function(self, function: FunctionType) -> None:
        if _is_trusted(
            function.__globals__.get("__name__")
        ):  # it may wrap a function of the user's
            self._pending.append(getattr(function, "__wrapped__", None))
            return
        codes, names = [function.__code__], set[str]()
        while codes:
            code = codes.pop()
            names.update(code.co_names)
            codes += [each for each in code.co_consts if isinstance(each, CodeType)]
            self._names.update(each for each in code.co_consts if isinstance(each, str))
        self._names |= names
        self._watch(_Keys(function.__globals__, names - {"__name__"}))
        self._namespaces.append((vars(function), None, set()))
        self._pending += [function.__closure__, function.__defaults__, function.__kwdefaults__]

    def _visit_object(self, thing: Any) -> None:
        kind = type(thing)
        if isinstance(thing, dict):
            self._watch(_Dict(thing))
        elif isinstance(thing, list | set | deque):
            self._watch(_Spot(thing))
        elif isinstance(thing, tuple | frozenset):
            self._pending += thing
        elif isinstance(thing, Iterator) and "next" in self._names:
            self.reaches_iterator = True
        if hasattr(kind, "__watched__"):
            self._pending += thing.__watched__()
        elif kind.__module__.partition(".")[0] in ("oars", "numpy"):
            return
        elif hasattr(thing, "__dict__"):  # any attribute may come to be, but few are followed
            self._spots.append(_Dict(vars(thing)))
            self._namespaces.append((vars(thing), None, set()))
        slots = [name for base in kind.__mro__ for name in vars(base).get("__slots__", ())]
        if slots and not _is_trusted(kind.__module__):
            self._namespaces.append((_Slots(thing, slots), thing, set()))
        self._pending.append(kind)

    def unchanged(self) -> bool:
        return all(spot.unchanged() for spot in self._spots)

    def changes(self) -> list[_Spot]:
        """What differs just after tracing: the function's side effects."""
        return [spot for spot in self._spots + self._generators if not spot.unchanged()]

    def changed_flags(self) -> bool:
        return any(tensor.stop_gradient != flag for tensor, flag in self._flags)

    def undo(self) -> None:
        for spot in self.changes():
            spot.restore()
        for tensor, flag in self._flags:
            tensor.stop_gradient = flag

    def accept_changes(self) -> None:
        """Stop watching what the function itself changes."""
        spots = [spot if spot.unchanged() else spot.remainder() for spot in self._spots]
        self._spots = [spot for spot in spots if spot is not None]
