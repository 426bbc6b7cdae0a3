"""Gives mixed precision to a Program that was built without `auto_cast`."""

from __future__ import annotations

import dataclasses
import weakref
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from _oars.amp.twins import Twins
from _oars.engine.core.dtypes import float32
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.program import Call, Mode, Program, Variable
from _oars.engine.runtime.trees import map_leaves
from _oars.ops.creation.conversion import astype

_guarded: weakref.WeakSet[Call] = weakref.WeakSet()


@contextmanager
def fp16_guard() -> Iterator[None]:
    """Marks the ops that `static.amp.decorate` casts if it is told to keep to such blocks."""
    calls, first = Mode.main.calls, len(Mode.main.calls)
    yield
    _guarded.update(calls[first:])


def cast_program(
    program: Program, twins: Twins, keeps_to_guards: bool, float32_names: Collection[str]
) -> None:
    """Put each op's twin in its place. All else, such as a branch, still gets float32."""
    calls: list[Call] = []
    lowered: set[Variable] = set()  # declared as float32, but perhaps half by now

    def widened(leaf: Any) -> Any:
        if type(leaf) is not Variable or leaf not in lowered:
            return leaf
        result = program.variable(leaf.shape, float32)
        calls.append(Call(astype, (leaf, float32), {}, [result], grad_enabled=True))
        return result

    for call in program.calls:
        is_kept = (keeps_to_guards and call not in _guarded) or any(
            each.name in float32_names for each in (*call.reads(), *call.results)
        )
        if not is_kept and (twin := twins[call.function]) is not call.function:
            call = dataclasses.replace(call, function=twin)
            lowered.update(each for each in call.results if each.dtype == float32.numpy)
        elif not call.needs_tape:  # a gradient is asked of the very value
            args, kwargs = map_leaves(widened, (call.args, call.kwargs))
            call = dataclasses.replace(call, args=args, kwargs=kwargs)
        calls.append(call)
    program.calls[:], program.runners = calls, BoundedCache(32)
