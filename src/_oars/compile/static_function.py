"""What `to_static` returns: a function whose ops are recorded, and run as plans."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Sequence
from itertools import repeat
from operator import is_
from typing import Any

import numpy as np

from _oars.compile.calls import Tree
from _oars.compile.full_graph import Shortcuts
from _oars.compile.recorder import ENDED, Flush, Recorder
from _oars.compile.tracking import untracked
from _oars.engine.core.context import COMPILE_FROM, RECORDING, local
from _oars.engine.core.primitive import Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, current_exporter, is_recording
from _oars.engine.runtime.trees import leaves
from _oars.layers.base import Layer
from _oars.methods.attributes import Size
from _oars.ops.creation.conversion import to_tensor
from _oars.programs.input_spec import InputSpec
from _oars.rewriting.runtime import call_rewritten
from _oars.rewriting.session import explained
from _oars.utils import interrupts
from _oars.utils.flags import Flags

_OFF = COMPILE_FROM["0"]


class Switch:
    enabled = True


class _Local(threading.local):
    def __init__(self) -> None:
        self.recorder = Recorder()


_local = _Local()


def record(
    function: Callable[..., Any],
    args: tuple,
    kwargs: dict[str, Any],
    tree: Tree,
    listener: Callable[[Flush], None] | None = None,
    tracked: Sequence[Tensor] = (),
) -> Any:
    """Call `function`, with its ops put off for as long as they can be."""
    context, recorder = local.context, _local.recorder
    recorder.start(tree)
    try:
        RECORDING[context] = context.recorder = recorder
        recorder.listener = listener
        if tracked and (tracker := recorder.track(tracked)):
            context.recorder = tracker
            return _converted(function(*args, **kwargs), untracked)
        return function(*args, **kwargs)
    finally:
        context.recorder = None
        try:
            recorder.flush(ENDED)
        except KeyboardInterrupt:  # which may have come before the flush began
            recorder.flush(ENDED)
            raise
        finally:
            recorder.listener = None
            del RECORDING[context]
            interrupts.release(recorder)


def _converted(value: Any, convert: Callable[[Any], Any]) -> Any:
    """Plain containers with their items converted. One in which none changes is not copied."""
    if type(value) is dict:
        items = _converted(old := list(value.values()), convert)
        return value if items is old else dict(zip(value, items))
    if type(value) in (list, tuple, Size):
        items = [_converted(item, convert) for item in value]
        return value if all(map(is_, items, value)) else type(value)(items)
    return convert(value)


def _as_tensor(leaf: Any) -> Any:
    return to_tensor(leaf) if type(leaf) is np.ndarray else leaf


def _as_seen(leaf: Any) -> Any:
    """What is kept of an argument: no elements, and no layer."""
    if isinstance(leaf, Tensor):
        return Spec(leaf.dims, leaf.dtype)
    return weakref.proxy(leaf) if isinstance(leaf, Layer) else leaf


def _as_input_spec(leaf: Any) -> Any:
    return InputSpec(*leaf) if type(leaf) is Spec else leaf


def _rewritten(function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
    """A Program or a model must hold the function's branches and loops."""
    with explained("to_static"):
        return call_rewritten(function, args, kwargs)


class BoundFunction(functools.partial[Any]):
    """A compiled method. Unlike a MethodType, it has properties that know its instance."""

    __func__ = property(lambda self: self.func)
    __self__ = property(lambda self: self.args[0])

    def __getattr__(self, name: str) -> Any:
        if name in ("__wrapped__", "__signature__"):  # they would put `self` in the signature
            raise AttributeError(name)
        return getattr(self.func, name)

    def __guarded__(self) -> list[Any]:
        return [self.func, *self.args]


class StaticFunction:
    """`dygraph_function` is the original."""

    def __init__(
        self, function: Callable[..., Any], input_spec: Sequence[Any] | None, full_graph: bool
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self.dygraph_function, self.input_spec, self.full_graph = function, input_spec, full_graph
        self.tree = Tree(checks_data=not full_graph)
        self._shortcuts = Shortcuts()
        self._last_call: Any = None

    @property
    def last_call(self) -> tuple[tuple, dict[str, Any]] | None:
        """The arguments of its latest recording, with specs for tensors, for `jit.save`."""
        return _converted(self._last_call, _as_input_spec)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else BoundFunction(self, instance)

    def __guarded__(self) -> list[Any]:
        return [self.dygraph_function]

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts without plans."""
        return StaticFunction, (self.dygraph_function, self.input_spec, self.full_graph)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        context, function = local.context, self.dygraph_function
        if context.interpreter is not None or Mode.static or not context.recording:
            is_traced = current_exporter() or (is_recording() and Switch.enabled)
            return _rewritten(function, args, kwargs) if is_traced else function(*args, **kwargs)
        if self.input_spec is not None or self.full_graph:
            args, kwargs = self._checked(args, kwargs)
        is_off = not Switch.enabled or context.compile_from == _OFF or Flags.check_nan_inf
        if is_off or context.recorder is not None:
            return function(*args, **kwargs)
        if self.full_graph:
            return self._shortcuts.call(function, args, kwargs, self._record)
        return self._record(args, kwargs)

    def _record(self, args: tuple, kwargs: dict[str, Any], *options: Any) -> Any:
        result = record(self.dygraph_function, args, kwargs, self.tree, *options)
        if _local.recorder.is_novel or self._last_call is None:
            self._last_call = _converted((args, kwargs), _as_seen)
        return result

    def _checked(self, args: tuple, kwargs: dict[str, Any]) -> tuple[tuple, dict[str, Any]]:
        """Arrays become tensors, as in Paddle, and tensors are held to their specs."""
        if kwargs or not all(map(isinstance, args, repeat(Tensor))):
            args, kwargs = _converted((args, kwargs), _as_tensor)
        if self.input_spec is not None:
            specs = [each for each in leaves(self.input_spec) if isinstance(each, InputSpec)]
            for spec, tensor in zip(specs, (x for x in leaves(args) if isinstance(x, Tensor))):
                spec.check(tensor)
        return args, kwargs
