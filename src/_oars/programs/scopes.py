"""Scopes, which hold the values of parameters by name, from one run to the next.

A Program holds its parameters by reference. So before it runs, each is pointed at the memory that
the Scope has under its name: namesakes share that, and another Scope has memory of its own.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

import numpy as np

from _oars.engine import prims
from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import DType
from _oars.engine.core.overrides import restoring
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.runtime.program import Mode, Program
from _oars.engine.runtime.trees import leaves


@dataclass
class _Declaration:
    initial_writes: int | None  # None once a Scope has had the tensor
    has_own_memory: bool = True


_declarations: dict[int, _Declaration] = {}  # by the tensor's id
_names: WeakKeyDictionary[Program, WeakValueDictionary[str, Tensor]] = WeakKeyDictionary()
_turns = threading.RLock()


def declare(x: Tensor) -> None:
    """Have Scopes keep `x` by its name, and the startup Program call its `_restart`."""
    _declarations[id(x)] = _Declaration(x.storage.writes)
    weakref.finalize(x, _declarations.pop, id(x), None)
    _names.setdefault(Mode.main, WeakValueDictionary())[x.name] = x
    Mode.startup.add_to_startup(x)


def declared(name: str | None, dims: Shape, dtype: DType) -> Any:
    """The tensor of this name, shape and dtype, if the Program that is being built has one."""
    x = _names[Mode.main].get(name or "") if Mode.main in _names else None
    return x if x is not None and (x.dims, x.dtype) == (dims, dtype) else None


class ScopeVariable:
    """What a Scope has under a name. Unlike a tensor, it is always true in a condition."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor

    def get_tensor(self) -> Any:
        """A handle on the memory, which NumPy reads and `set` replaces."""
        return self.tensor.get_tensor()


class Scope:
    """The values of parameters, global variables and optimizers' accumulators, between runs.

    Programs that run in one Scope share those of the same name.

    >>> scope = oars.static.Scope()
    >>> scope.var("bias").get_tensor().set(np.ones(2), oars.CPUPlace())
    >>> np.array(scope.find_var("bias").get_tensor())
    array([1., 1.])
    """

    _all: ClassVar[WeakSet[Scope]] = WeakSet()
    _moves = 0  # counts changes of memory, each of which outdates what any Scope has adopted

    def __init__(self) -> None:
        self._named: dict[Any, Tensor] = {}
        # By optimizer and id, since two optimizers give their accumulators the same names.
        self._accumulators: WeakKeyDictionary[Any, dict[int, Tensor]] = WeakKeyDictionary()
        self._adopted: WeakKeyDictionary[Program, tuple[int, int]] = WeakKeyDictionary()
        Scope._all.add(self)

    def find_var(self, name: str) -> ScopeVariable | None:
        """The variable called `name`, if any. Its `get_tensor()` can be read and `set`."""
        if name in self._named:
            return ScopeVariable(self._named[name])
        held = (x for program in reversed(list(self._adopted)) for x in program.persistables())
        found = (ScopeVariable(x) for x in held if x.name == name and id(x) not in _declarations)
        return next(found, None)

    def var(self, name: str) -> ScopeVariable:
        """The variable called `name`, which is made empty if there is none."""
        return self.find_var(name) or ScopeVariable(
            self._named.setdefault(name, from_array(np.empty(0, np.float32)))
        )

    def local_var_names(self) -> list[str]:
        return list(self._named)

    def erase(self, names: list[str]) -> None:
        """Forget the variables with these `names`."""
        for name in names:
            self._named.pop(name, None)
        self._adopted.clear()

    def in_turn(self) -> AbstractContextManager[Any]:
        """A tensor shows one Scope's memory at a time, so runs in several must not overlap."""
        return _turns if len(Scope._all) > 1 else nullcontext()

    def adopt(self, program: Program) -> None:
        """Give the tensors that `program` holds their values in this Scope."""
        if self._adopted.get(program) == (len(program.calls), Scope._moves):
            return
        for x in program.held_tensors():
            if declaration := _declarations.get(id(x)):
                # What the user has written to a new parameter is meant for the Scope.
                self._hold(
                    x, keeps_value=declaration.initial_writes not in (None, x.storage.writes)
                )
        for optimizer in program.optimizers():
            self._hold_accumulators(optimizer)
        self._adopted[program] = len(program.calls), Scope._moves

    def start(self, program: Program) -> None:
        """Initialise what `program` is the startup Program of. At first, that is done already."""
        for holder, is_stale in program.start():
            if declaration := _declarations.get(id(holder)):
                self._hold(holder, keeps_value=declaration.has_own_memory and not is_stale)
                is_stale |= not declaration.has_own_memory
            elif not isinstance(holder, Tensor):
                self._hold_accumulators(holder)
            if is_stale:
                holder._restart()

    def _hold(self, x: Tensor, keeps_value: bool) -> None:
        tables = [scope._named for scope in Scope._all if scope is not self]
        declaration = _declarations[id(x)]
        declaration.has_own_memory &= not _enter(x, x.name, self._named, tables, keeps_value)
        declaration.initial_writes = None

    def _hold_accumulators(self, optimizer: Any) -> None:
        tables = [s._accumulators.get(optimizer, {}) for s in Scope._all if s is not self]
        for x in leaves([*optimizer._accumulators.values(), optimizer._master_weights]):
            _enter(x, id(x), self._accumulators.setdefault(optimizer, {}), tables, False)


def _enter(x: Tensor, key: Any, table: dict, others: list[dict], keeps_value: bool) -> bool:
    """Make `x` the entry of one Scope's `table`. Returns whether it got other memory for that."""
    kept = table.get(key, x)
    source = kept if (kept.dims, kept.dtype) == (x.dims, x.dtype) and not keeps_value else x
    for other in others:
        if other.get(key) is x:
            other[key] = x.alias()
        if key in other and other[key].storage is source.storage:
            with switched(recording=False, grad_enabled=False):
                source = prims.copy(source)
    is_moved = source.storage is not x.storage
    Scope._moves += is_moved or source.storage is not kept.storage
    if is_moved:
        x.data = source
    table[key] = x
    return is_moved


_scopes = [Scope()]


def global_scope() -> Scope:
    """The Scope in which Programs run, unless they are given another."""
    return _scopes[-1]


@restoring
def scope_guard(scope: Scope) -> Iterator[None]:
    """Make `scope` the global one for a while."""
    if not isinstance(scope, Scope):
        raise TypeError(f"scope_guard: expected a Scope, got {type(scope).__name__}")
    try:
        _scopes.append(scope)
        yield
    finally:
        _scopes.pop()
