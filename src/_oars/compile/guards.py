"""Guards on the Python state that a function can reach, for `full_graph=True`. They only read.

The walk starts at the function and follows closures, defaults, named globals, attributes and
containers. It stays out of oars, NumPy and the standard library, whose code does not change.
"""

from __future__ import annotations

import dis
import functools
import logging
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from _oars.compile.snapshots import (
    ABSENT,
    PLAIN,
    ArraySnapshot,
    DictSnapshot,
    FlagSnapshot,
    IdentityCheck,
    KeysSnapshot,
    LengthSnapshot,
    Slots,
    Snapshot,
)
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves

_INSTANCE = object()  # marks a namespace as an object's attributes
# With these, code can read an attribute whose name it does not mention.
_REFLECTION = frozenset({"getattr", "vars", "__dict__", "attrgetter", "asdict"})
_LARGEST = 1 << 16  # items and elements
_TRUSTED = sys.stdlib_module_names | {"oars", "_oars", "numpy", "scipy"}


def _is_trusted(module: Any) -> bool:
    return isinstance(module, str) and module.partition(".")[0] in _TRUSTED and module != "__main__"


def _is_own_layer(kind: type) -> bool:
    """Whether it is a layer in which only the user's code runs, so that what it reads is known."""
    ours = [
        base for base in kind.__mro__ if _is_trusted(base.__module__) and "forward" in vars(base)
    ]
    return len(ours) == 1 and not _is_trusted(kind.__module__)


@functools.lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals that some code uses, and every word in it that may name an attribute."""
    used = {each.argval for each in dis.get_instructions(code) if each.opname.endswith("_GLOBAL")}
    mentioned = {*code.co_names, *(each for each in code.co_consts if isinstance(each, str))}
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            used, mentioned = used | _names_in(inner)[0], mentioned | _names_in(inner)[1]
        elif isinstance(inner, tuple):
            mentioned.update(each for each in inner if isinstance(each, str))
    return frozenset(used), frozenset(mentioned)


class Unguardable(Exception):
    """The function can reach so much that checking it all would cost more than running it."""


class Guards:
    def __init__(self, roots: Iterable[Any]) -> None:
        self._snapshots: list[Snapshot] = []
        self._identity_check: IdentityCheck | None = None
        self.size, self._tensors = 0, set[int]()
        self._seen: dict[int, Any] = {}
        self._names: set[str] = {"forward", "training"}
        # Namespaces of which only the names that some reached code mentions are followed.
        self._namespaces: list[tuple[Mapping[str, Any], Any, set[str]]] = []
        self._pending = list(roots)
        while self._pending:
            while self._pending:
                self._visit(self._pending.pop())
            for namespace, owner, followed in self._namespaces:
                everything = not _REFLECTION.isdisjoint(self._names) and owner is _INSTANCE
                found = (
                    set(namespace) if everything else self._names & namespace.keys()
                ) - followed
                followed |= found
                self._pending += [namespace[name] for name in found]
        for namespace, _, followed in self._namespaces:
            if followed:
                self._snapshots.append(KeysSnapshot(namespace, followed))
        self._seen, self._namespaces = {}, []

    def _count(self, items: int) -> None:
        self.size += items
        if self.size > _LARGEST:
            raise Unguardable

    def _guard(self, snapshot: Snapshot) -> None:
        self._snapshots.append(snapshot)
        self._pending += [each for each in snapshot.held if type(each) not in PLAIN]

    def _visit(self, thing: Any) -> None:
        if type(thing) in PLAIN or id(thing) in self._seen or thing is ABSENT:
            return
        self._seen[id(thing)] = thing
        if isinstance(thing, Tensor):
            self._snapshots.append(FlagSnapshot(thing))
            self._tensors.add(id(thing))
            self._namespaces.append((vars(thing), None, set()))
        elif isinstance(thing, FunctionType):
            self._visit_function(thing)
        elif isinstance(thing, MethodType):
            self._pending += [thing.__self__, thing.__func__]
        elif isinstance(thing, functools.partial):
            self._pending += [thing.func, thing.args, thing.keywords]
        elif isinstance(thing, property | staticmethod | classmethod):
            self._pending.append(thing.fget if isinstance(thing, property) else thing.__func__)
        elif isinstance(thing, CellType):
            self._guard(KeysSnapshot(Slots(thing, ["cell_contents"]), ["cell_contents"]))
        elif isinstance(thing, ModuleType):
            if not _is_trusted(thing.__name__):
                self._namespaces.append((vars(thing), None, set()))
        elif isinstance(thing, type):
            own = [base for base in thing.__mro__ if not _is_trusted(base.__module__)]
            self._namespaces += [(vars(base), base, set()) for base in own]
            for base in own:  # special methods are called without being named
                special = (v for k, v in vars(base).items() if k[:2] == "__" and k != "__init__")
                self._pending += [each for each in special if isinstance(each, FunctionType)]
        elif isinstance(thing, np.ndarray):
            self._count(thing.size)
            self._snapshots.append(ArraySnapshot(thing))
        elif not isinstance(thing, logging.Logger):
            self._visit_object(thing)

    def _visit_function(self, function: FunctionType) -> None:
        if _is_trusted(
            function.__globals__.get("__name__")
        ):  # it may wrap a function of the user's
            self._pending.append(getattr(function, "__wrapped__", None))
            return
        global_names, mentioned = _names_in(function.__code__)
        self._names |= mentioned
        self._guard(KeysSnapshot(function.__globals__, global_names))
        self._namespaces.append((vars(function), None, set()))
        self._pending += [function.__closure__, function.__defaults__, function.__kwdefaults__]

    def _visit_object(self, thing: Any) -> None:
        kind = type(thing)
        if isinstance(thing, dict | list | set | deque | tuple | frozenset):
            if hasattr(kind, "__guarded__"):
                return
            self._count(len(thing))
        if isinstance(thing, dict):
            self._guard(DictSnapshot(thing))
        elif isinstance(thing, list | set | deque):
            self._guard(Snapshot(thing))
        elif isinstance(thing, tuple | frozenset):
            self._pending += thing
        if hasattr(kind, "__guarded__") and not _is_own_layer(kind):
            self._pending += thing.__guarded__()
        elif kind.__module__.partition(".")[0] == "numpy":
            return
        elif kind.__module__.startswith("_oars.") and hasattr(thing, "__dict__"):
            self._pending.append(vars(thing))  # our own code is not read for the names that it uses
        elif hasattr(thing, "__dict__"):
            self._visit_attributes(vars(thing))
        slots = [name for base in kind.__mro__ for name in vars(base).get("__slots__", ())]
        if slots and not _is_trusted(kind.__module__):
            self._namespaces.append((Slots(thing, slots), thing, set()))
        self._pending.append(kind)

    def _visit_attributes(self, attributes: dict[str, Any]) -> None:
        """Only those that some code names matter, and the private ones."""
        self._snapshots.append(LengthSnapshot(attributes))
        self._names.update(name for name in attributes if name.startswith("_"))
        self._namespaces.append((attributes, _INSTANCE, set()))

    def hold(self) -> bool:
        if self._identity_check is None or not self._identity_check.unchanged():
            if not all(snapshot.unchanged() for snapshot in self._snapshots):
                return False
            self._identity_check = IdentityCheck(self._snapshots)
        return True

    def reach(self, tensors: Iterable[Tensor]) -> bool:
        return not self._tensors.isdisjoint(map(id, tensors))

    def stored_tensor(self) -> bool:
        """Whether something that has changed now holds a tensor that it did not."""
        changed = (each for each in self._snapshots if not each.unchanged())
        new = (x for each in changed for x in each.read() if id(x) not in map(id, each.held))
        return any(isinstance(leaf, Tensor) for x in new for leaf in leaves(x))

    def accept_changes(self) -> None:
        """Stop guarding what the function itself changes."""
        snapshots = [
            snapshot if snapshot.unchanged() else snapshot.remainder()
            for snapshot in self._snapshots
        ]
        self._snapshots = [snapshot for snapshot in snapshots if snapshot is not None]
        self._identity_check = None
