"""`to_static`: a function that is traced once for each situation, and then runs as plans."""

from __future__ import annotations

import enum
import functools
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from _oars.compile.guards import Guards
from _oars.compile.snapshots import PLAIN
from _oars.engine.core.context import COMPILE_FROM, local
from _oars.engine.core.devices import Devices, device_among
from _oars.engine.core.dtypes import DType, get_default_dtype
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.places import Place
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.tracing import TracedArray
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.capture import Captured, state_of
from _oars.engine.runtime.placing import common_device, on_device
from _oars.engine.runtime.program import is_recording
from _oars.engine.runtime.trees import leaves, map_leaves, outline, with_leaves
from _oars.ops.creation.conversion import to_tensor
from _oars.programs.input_spec import InputSpec

SIGNATURES = 64  # that one function keeps plans for
VARIANTS = 8  # of one signature, which differ in the state that the function reaches
SIDE_EFFECTS_ALLOWED = 3  # calls, since a first call often fills a cache and later ones do not
_PACKAGE = str(Path(__file__).parents[1])
_VALUES = (*PLAIN, DType, Place, enum.Enum, range, type(...), np.generic, np.dtype, type)


class Switch:
    enabled = True


class Variant(NamedTuple):
    """With no trace, the function runs eagerly for as long as the watched state holds."""

    guards: Guards
    captured: Captured | None

    def holds(self) -> bool:
        return self.guards.unchanged() and (self.captured is None or self.captured.is_current())


class _ByIdentity:
    """An argument that is no plain value. Its contents are watched instead."""

    def __init__(self, thing: Any) -> None:
        self.thing = thing

    def __hash__(self) -> int:
        return id(self.thing)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.thing is self.thing


_ANYWHERE = nullcontext()


def _is_here(captured: Captured) -> bool:
    """False if it reaches a tensor on another place, which eager mode may then refuse."""
    if not Devices.in_use:
        return True
    placed = (x for x in captured.captures if x.ndim or device_among([x]))
    return all(device_among([x]) is local.context.device for x in placed)


class StaticFunction:
    """What `to_static` returns. `dygraph_function` is the original."""

    def __init__(
        self, function: Callable[..., Any], input_spec: Sequence[Any] | None, full_graph: bool
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.dygraph_function, self.input_spec, self.full_graph = function, input_spec, full_graph
        self._variants: BoundedCache[list[Variant]] = BoundedCache(SIGNATURES)
        self.last_call: tuple[tuple, dict[str, Any]] | None = None  # with specs, for `jit.save`
        self._side_effects = 0
        self._warned = False

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __watched__(self) -> list[Any]:
        return [self.dygraph_function]

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts without plans, which refer to the original's tensors."""
        return StaticFunction, (self.dygraph_function, self.input_spec, self.full_graph)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        context, function = local.context, self.dygraph_function
        if context.interpreter is not None or is_recording():
            return function(*args, **kwargs)
        if self.input_spec is not None or self.full_graph:
            args, kwargs = self._checked(args, kwargs)
        if not Switch.enabled or context.compile_from == COMPILE_FROM["0"]:
            return function(*args, **kwargs)
        reason = None
        with on_device(common_device(leaves((args, kwargs)))) if Devices.in_use else _ANYWHERE:
            try:
                captured, tensors = self.captured_for(args, kwargs)
            except _Fallback as fallback:
                captured, reason = None, fallback.args  # the error itself would make a cycle
            if captured is not None and captured.suits(tensors) and _is_here(captured):
                return captured(tensors)
        result = function(*args, **kwargs)  # if the fault is the function's own, this raises it
        if reason is not None:
            self._warn(*reason)
        return result

    def _checked(self, args: tuple, kwargs: dict[str, Any]) -> tuple[tuple, dict[str, Any]]:
        """Arrays become tensors, as in Paddle, and tensors are held to their specs."""
        args, kwargs = map_leaves(
            lambda x: to_tensor(x) if type(x) is np.ndarray else x, (args, kwargs)
        )
        specs = [each for each in leaves(self.input_spec) if isinstance(each, InputSpec)]
        for spec, tensor in zip(specs, (x for x in leaves(args) if isinstance(x, Tensor))):
            spec.check(tensor)
        return args, kwargs

    def captured_for(
        self, args: tuple, kwargs: dict[str, Any]
    ) -> tuple[Captured | None, list[Tensor]]:
        """The trace for this call, made now if need be, and the tensors to call it with."""
        found: list[Tensor] = []
        objects: list[Any] = []

        def keyed(leaf: Any) -> Any:
            if isinstance(leaf, _VALUES):
                return leaf
            objects.append(leaf)
            return _ByIdentity(leaf)

        shape = outline((args, kwargs), Tensor, found, keyed)
        places: dict[int, int] = {}
        pattern = [places.setdefault(id(x), len(places)) for x in found]
        tensors = list({id(x): x for x in found}.values())
        modes = local.context.grad_enabled, get_default_dtype(), local.context.device
        variants = self._variants.get((shape, modes, *pattern, *map(state_of, tensors)), list)
        for variant in variants:
            if variant.holds():
                break
        else:
            variant = self._trace(args, kwargs, tensors, pattern, objects, variants)
        if variant.captured is not None and variant.captured.flags:
            # The function sets stop_gradient on its arguments: do that, and it has no more effect.
            before = [x.stop_gradient for x in tensors]
            if any(variant.captured.flags.values()):
                return None, tensors
            for position in variant.captured.flags:
                tensors[position].stop_gradient = False
            if before != [x.stop_gradient for x in tensors]:
                return self.captured_for(args, kwargs)
        return variant.captured, tensors

    def _trace(
        self,
        args: tuple,
        kwargs: dict[str, Any],
        tensors: list[Tensor],
        pattern: list[int],
        objects: list[Any],
        variants: list[Variant],
    ) -> Variant:
        def call(*stand_ins: Tensor) -> Any:
            positional, named = with_leaves((args, kwargs), Tensor, (stand_ins[n] for n in pattern))
            given = outline((positional, named), Tensor, [], _ByIdentity)
            result = self.dygraph_function(*positional, **named)
            if outline((positional, named), Tensor, [], _ByIdentity) != given:
                raise Untraceable("it changes a list or dict that it is given")
            for leaf in leaves(result):
                if not isinstance(leaf, (Tensor, *_VALUES)):
                    raise Untraceable(f"it returns a {type(leaf).__name__}")
            return result

        specs = (InputSpec(list(tensors[n].dims), tensors[n].dtype) for n in pattern)
        self.last_call = with_leaves((args, kwargs), Tensor, specs)
        if self._side_effects > SIDE_EFFECTS_ALLOWED:
            return Variant(Guards([]), None)
        guards = Guards([self.dygraph_function, *objects])
        del variants[VARIANTS - 1 :]
        try:
            if guards.reaches_iterator and not self.full_graph:
                raise Untraceable("it may advance an iterator")
            captured = Captured(call, tensors)
        except (Untraceable, Exception) as error:
            changed = guards.changes()
            guards.undo()
            self._side_effects += bool(changed)
            if isinstance(error, Untraceable):
                variants.insert(0, Variant(guards, None))
            raise _Fallback(str(error), traceback.extract_tb(error.__traceback__)) from None
        except BaseException:
            guards.undo()
            raise
        changes = guards.changes()
        if changes or guards.changed_flags():
            kept = (
                x for snapshot in changes for x in leaves(snapshot.read()) if isinstance(x, Tensor)
            )
            leaks = any(type(x.array) is TracedArray for x in kept)
            if leaks or guards.changed_flags() or not self.full_graph:
                guards.undo()
                self._side_effects += 1
                if self._side_effects > SIDE_EFFECTS_ALLOWED:
                    raise _Fallback("it changes Python state, or draws from a Python generator", [])
                return Variant(guards, None)
            guards.accept_changes()
        variants.insert(0, Variant(guards, captured))
        return variants[0]

    def _warn(self, reason: str, frames: Sequence[traceback.FrameSummary]) -> None:
        if self._warned:
            return
        self._warned = True
        own = [frame for frame in frames if not frame.filename.startswith(_PACKAGE)]
        code = getattr(self.dygraph_function, "__code__", None)
        file, line = (code.co_filename, code.co_firstlineno) if code else ("<unknown>", 0)
        file, line = (own[-1].filename, own[-1].lineno or 0) if own else (file, line)
        name = getattr(self, "__qualname__", "the function")
        message = f"to_static: {name} runs eagerly, since at {file}:{line} {reason}"
        warnings.warn_explicit(message, UserWarning, file, line)


class _Fallback(Exception):
    """Tracing failed, for a reason and in some frames, and what it had changed is undone."""
