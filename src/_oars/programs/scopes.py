"""Scopes, in which Paddle keeps the parameters of the Programs that ran, by name.

Here a Program holds its parameters, so a Scope only remembers Programs, and a parameter can
belong to one Scope alone.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar
from weakref import WeakKeyDictionary, WeakSet

from _oars.engine.core.overrides import restoring
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, Program

_startups: WeakKeyDictionary[Program, Program] = WeakKeyDictionary()


def note_startup(main: Program, startup: Program | None) -> None:
    """In Paddle, running `startup` puts the parameters of `main` in the Scope."""
    if (startup := startup or _startups.get(main, Mode.startup)) is not main:
        _startups[main] = startup


note_startup(Mode.main, Mode.startup)


class Scope:
    """Finds parameters by name: `find_var(name).get_tensor()` can be read and `set`."""

    _all: ClassVar[WeakSet[Scope]] = WeakSet()

    def __init__(self) -> None:
        self._programs: WeakKeyDictionary[Program, None] = WeakKeyDictionary()  # in order
        Scope._all.add(self)

    def adopt(self, program: Program) -> None:
        """Note that `program` runs in this Scope."""
        if program in self._programs:
            return
        others = [each for scope in Scope._all if scope is not self for each in scope._programs]
        if taken := {id(parameter) for each in others for parameter in each.all_parameters()}:
            for parameter in program.all_parameters():
                if id(parameter) in taken:
                    raise NotImplementedError(
                        f"run: {parameter.name} is in another Scope, and oars keeps one value "
                        "for a parameter; build the model once for each Scope"
                    )
        self._programs[program] = None

    def find_var(self, name: str) -> Tensor | None:
        started = [main for main, startup in _startups.items() if startup in self._programs]
        for program in reversed([*started, *self._programs]):
            for parameter in program.all_parameters():
                if parameter.name == name:
                    return parameter
        return None


_scopes = [Scope()]


def global_scope() -> Scope:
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
