"""Puts off the work of ops, so that it can be compiled together.

The program's Python always runs. Each op that it calls follows an edge of the tree of calls, and
returns pending tensors. When one of those is needed, or the function ends, the recording is
*flushed*: the stretch that is kept at that point of the tree runs. An op that cannot be put off
runs at once, and so flushes whatever it reads.
"""

from __future__ import annotations

import contextlib
import enum
import sys
import threading
import traceback
import weakref
from collections.abc import Callable, Collection, Hashable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from _oars.compile import pending
from _oars.compile.calls import (
    COMPUTED,
    CONSTANT,
    EDGES,
    LEAF,
    CallNode,
    Edge,
    Form,
    Signature,
    Tree,
    TypedSlot,
)
from _oars.compile.pending import PendingTensor, is_pending
from _oars.compile.routes import edge_for
from _oars.compile.stretch import Stretch, segments_of
from _oars.compile.tracking import Tracker
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import RECORDING, local
from _oars.engine.core.devices import REAL, Device, Devices
from _oars.engine.core.storage import Storage
from _oars.engine.core.tape import Leaf, Node
from _oars.engine.core.tensor import EagerTensor, Tensor, wrap
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.capture import share_history
from _oars.engine.runtime.trees import leaves, map_leaves
from _oars.layers.parameter import Parameter
from _oars.methods.attributes import ElementCount, Size

LONGEST = 1 << 13  # slots of a recording, since compile time grows with them
STRETCHES = 256  # that one CallNode keeps
_PACKAGE = str(Path(__file__).parents[1])
ENDED = "the function ends"
_ITEMS = 256  # in a list of plain values; a longer one is data

_RAW = frozenset({int, str, type(None), dtypes.DType, type(...)})
_TAGGED = (bool, type, enum.Enum, np.dtype, np.bool_, np.integer, ElementCount)
_INEXACT = (float, complex, np.inexact)
_SEQUENCES = frozenset({list, tuple, Size})
_new, _tuple, _weak = object.__new__, tuple.__new__, weakref.ref


class Input(NamedTuple):
    """A tensor from outside, as it was when an op took it."""

    tensor: Tensor
    array: Any
    node: Node | None
    storage: Storage
    variable: TypedSlot

    def as_it_was(self) -> Tensor:
        x, array, node, storage, variable = self
        if not hasattr(x, "_ordinary") and x.array is array and x._node is node:
            return x
        alias = wrap(array, variable.signature.dtype)
        alias._node, alias._storage = node, storage
        return alias


class Flush(NamedTuple):
    """What a listener hears of a stretch, before it runs."""

    stretch: Stretch
    inputs: dict[int, Tensor]
    keys: list[Tensor]
    survivors: dict[int, Tensor]
    reason: str
    device: Device | None
    originals: dict[int, Tensor]  # the inputs themselves, where `inputs` has them as they were
    edges: list[Edge]
    tracker: Tracker | None
    visitors: list[Callable[..., None]]  # for the listener to add to


class _RunNow(Exception):
    """The call cannot be put off, for the reason given."""


class Recorder:
    """One thread's recording. Another thread may flush it, under its lock."""

    def __init__(self) -> None:
        self._context, self._lock = local.context, threading.RLock()
        self.tree, self.device = Tree(), Devices.default
        self.listener: Callable[[Flush], None] | None = None
        self.tracker: Tracker | None = None
        self.is_novel = False  # whether this call has done something that the tree had not seen
        self._running = ""  # the op that is running at once, and why
        self._being_read: list[Input] = []  # by the stretch that is running
        self._call = self.tree.root(self.device)
        self._begin()

    def _begin(self) -> None:
        self._edges: list[Edge] = []
        self._inputs: list[Input] = []
        self._by_id: dict[int, Input] = {}
        self._results: list[weakref.ref[Tensor]] = []
        self._keys: list[Tensor] = []
        self._held: list[Tensor] = []  # the inputs that wait for a write
        self._tracked: list[Tensor] = []  # and those that are pending only for their sizes' sake

    def start(self, tree: Tree) -> None:
        if self._edges:
            self.flush("it was interrupted")
        self.tree, self.is_novel = tree, False

    def track(self, tensors: Sequence[Tensor]) -> Tracker | None:
        """Have the sizes of these inputs, and of all that is computed, tracked until the flush."""
        if len(RECORDING) > 1 or Devices.in_use or any(map(is_pending, tensors)):
            return None
        with self._lock, contextlib.suppress(_RunNow):
            self._call = self.tree.root(self.device)
            for x, variable in zip(tensors, list(map(self._input, tensors))):
                pending.hold(x, self, variable)
                self._tracked.append(x)
            self.tracker = Tracker(self)
        return self.tracker

    def call(self, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
        """What `function(*args, **kwargs)` gives, perhaps as pending tensors."""
        try:
            with self._lock:
                if not self._edges:
                    self._call = self.tree.root(self.device)
                if Devices.in_use:
                    self._choose_device(args, kwargs)
                key = [function, self._context.grad_enabled]
                for x in args:
                    kind = type(x)
                    if kind is PendingTensor and x._recorder is self:
                        key.append(x._variable)
                    elif kind in _RAW:
                        key.append(x)
                    elif kind is EagerTensor or kind is Parameter:
                        key.append(self._input(x))
                    else:
                        self._describe(x, key)
                if kwargs:
                    for name, x in kwargs.items():
                        key += (dict, name)
                        self._describe(x, key)
                edge = self._call.edges.get(found := tuple(key))
                if edge is None or not edge.is_plain:
                    return self._take(edge, found, function, args, kwargs)
                result = _new(PendingTensor)
                result._recorder = self
                result._variable = variable = edge.results[0]
                result.dtype = variable.signature[2]
                self._call = edge.call  # type: ignore[assignment]
                self._edges += (edge,)
                self._results.append(_weak(result))
                return result
        except _RunNow as refusal:
            (reason,) = refusal.args
        context = self._context
        try:
            context.recording, context.ran_eagerly = False, True
            self._running = f"{function.__name__} runs at once, since {reason}"
            return function(*args, **kwargs)
        finally:
            context.recording, self._running = True, ""

    def _choose_device(self, args: tuple, kwargs: dict[str, Any]) -> None:
        """A recording has one device. Where an op's is not plain to see, it runs at once."""
        tensors = [x for x in leaves((args, kwargs)) if isinstance(x, Tensor)]
        found = {x.place.device for x in tensors}
        if len(found) > 1:
            raise _RunNow("its tensors are on several places")
        if (device := found.pop() if found else Devices.default) is not self.device:
            self.flush("the next op is on another place")
            self.device = device
            self._call = self.tree.root(device)

    def _describe(self, value: Any, key: list[Any]) -> None:
        """Add to `key` all that an op may know of an argument."""
        kind = type(value)
        if kind is float and value and value == value:
            key += (value, float)
        elif isinstance(value, Tensor):
            key.append(self._variable(value))
        elif isinstance(value, _INEXACT):
            key.append((kind, repr(value)))  # -0.0 equals 0.0, and NaN equals nothing
        elif kind in _RAW:
            key.append(value)
        elif kind in _SEQUENCES and (len(value) <= _ITEMS or isinstance(value[0], Tensor)):
            key.append((kind, len(value)))
            for item in value:
                if type(item) is int:
                    key.append(item)
                else:
                    self._describe(item, key)
        elif kind is slice:
            key.append(slice)
            self._describe((value.start, value.stop, value.step), key)
        elif isinstance(value, _TAGGED):
            key.append((kind, value))
        else:
            raise _RunNow(f"it is given a {kind.__name__}")

    def _variable(self, x: Any) -> TypedSlot:
        if (recorder := getattr(x, "_recorder", None)) is not None:
            if recorder is not self:
                raise _RunNow("another thread is computing one of its tensors")
            return x._variable
        return self._input(x)

    def _input(self, x: Any) -> TypedSlot:
        array, node = x.array, x._node if x._link is None else x.history
        known = self._by_id.get(id(x))
        if known is not None and known[1] is array and known[2] is node:
            return known[4]
        storage = x._storage or x.storage
        if storage.is_exposed or type(array) not in REAL:
            raise _RunNow("another library can write to one of its tensors")
        history = CONSTANT if node is None else LEAF if type(node) is Leaf else COMPUTED
        is_frozen = x.persistable and not (node and self._context.grad_enabled)
        key = array.shape, array.strides, x.dtype, history, is_frozen
        if (edge := self._call.edges.get(key)) is None:
            signature = Signature(x.dims, x.element_strides, x.dtype, history, is_frozen)
            edge = self._remember(key, self._input_edge(signature))
        known = self._by_id[id(x)] = _tuple(Input, (x, array, node, storage, edge.results[0]))
        self._call = edge.call  # type: ignore[assignment]
        self._edges += (edge,)
        self._inputs += (known,)
        return known[4]

    def _input_edge(self, signature: Signature) -> Edge:
        self._note(f"an input is {signature.dtype.label}{list(signature.dims)}")
        slot = self._call.end
        kind = len(signature.dims), *signature[2:]
        call = self._call.routes.get(kind) or self.tree.child(self._call, Form(None), (slot,), kind)
        self._call.routes[kind] = call
        return Edge(call, (), [call.variable(slot, signature, slot)])

    def _note(self, novelty: str) -> None:
        if not self.is_novel:
            self.is_novel = True
            self.tree.novelties.append(novelty + user_line())

    def _remember(self, key: Hashable, edge: Edge) -> Edge:
        edges = self._call.edges
        if len(edges) >= EDGES:
            del edges[next(iter(edges))]
        edges[key] = edge
        return edge

    def _take(
        self, edge: Edge | None, key: Any, function: Any, args: tuple, kwargs: dict[str, Any]
    ) -> Any:
        """Any edge that is new, or does more than give one tensor."""
        if self._call.end > LONGEST:
            self.flush("the recording is at its longest")
            return self.call(function, args, kwargs)
        found = key
        if hasattr(function, "walks_tape"):
            if share_history([each.as_it_was() for each in self._inputs]):
                raise _RunNow("the tape that it walks began before the recording")
            if any(each.node and each.node.hooks for each in self._inputs):
                raise _RunNow("a hook is to run")
            edge = self._call.edges.get(found := (key, *self._edges))
        if edge is None:

            def described() -> Any:
                return map_leaves(
                    lambda x: self._variable(x) if isinstance(x, Tensor) else x, (args, kwargs)
                )

            edge = edge_for(self.tree, self._edges, self._call, key, described, self.device)
            self._remember(found, edge)
            if edge.call and not self.is_novel:
                is_known = edge.call.edges or edge.call.stretches
                self._note(f"{function.__name__} {'has new numbers' if is_known else 'is new'}")
            if edge.call and edge.is_plain:
                return self._commit(edge, edge.call, {})
        if (call := edge.call) is None:
            raise _RunNow(edge.reason)
        given = [x for x in leaves((args, kwargs)) if isinstance(x, Tensor)]
        tensors = {self._variable(x).slot: x for x in given}
        if edge.check:
            checked = [[*tensors.values()][each.id] for each in edge.check.sources]
            if any(map(is_pending, checked)):
                self.flush(f"{function.__name__} must first check the values of its indices")
                return self.call(function, args, kwargs)
            if not edge.check.passes([x.array for x in checked]):
                raise _RunNow("it may raise")
        inputs = [x for x in edge.rewritten if id(tensors[x.slot]) in self._by_id]
        if inputs and not all(self._is_private(tensors[x.slot]) for x in inputs):
            raise _RunNow("it writes to memory that other tensors show")
        return self._commit(edge, call, tensors)

    def _is_private(self, x: Tensor) -> bool:
        """Whether the memory can be read through `x` alone, which is then made to wait."""
        known = self._by_id[id(x)]
        # The references are those of `x`, of `known`, and of the argument here.
        return len(RECORDING) == 1 and sys.getrefcount(known.storage) == 3

    def _commit(self, edge: Edge, call: CallNode, tensors: dict[int, Any]) -> Any:
        self._keys += draw_keys(call.form.keys)
        self._call = call
        self._edges += (edge,)
        for variable in edge.rewritten:
            if id(target := tensors[variable.slot]) in self._by_id:
                self._tracked = [x for x in self._tracked if x is not target]
                self._held = [*(x for x in self._held if x is not target), target]
            pending.hold(target, self, variable)
        for variable in edge.results:
            result = tensors[variable.slot] = _new(PendingTensor)
            result._recorder, result._variable = self, variable
            result.dtype = variable.signature.dtype
            self._results.append(_weak(result))
        return map_leaves(lambda slot: slot if slot is None else tensors[slot], call.form.results)

    def before_write(self, storage: Storage) -> None:
        for each in (*self._inputs, *self._being_read):
            if each.storage is storage:
                return self.flush("a tensor that it reads is written to")

    def flush(self, reason: str) -> None:
        with self._lock:
            if not self._edges:
                return
            call, edges, inputs, keys = self._call, self._edges, self._inputs, self._keys
            held, tracker = self._held, self.tracker
            while self._tracked:
                pending.release(self._tracked.pop())
            if tracker is not None:
                tracker.is_open, self.tracker = False, None
            survivors = {x._variable.slot: x for each in self._results if (x := each()) is not None}  # type: ignore[attr-defined]
            try:
                self._being_read = inputs
                self._begin()
                if not (survivors or held):
                    return
                key = (*edges, *survivors)
                call.stretches = call.stretches or BoundedCache(STRETCHES)
                stretch = call.stretches.get(key, lambda: _stretch(call, edges, survivors))
                values = {each[4].slot: each.as_it_was() for each in inputs}
                visitors: list[Callable[..., None]] = []
                if self.listener:
                    why, given = self._running or reason, {x[4].slot: x[0] for x in inputs}
                    heard = stretch, values.copy(), keys, survivors, why, self.device, given
                    self.listener(Flush(*heard, edges, tracker, visitors))
                stretch.run(values, keys, self.device, visitors)
                for slot, x in survivors.items():
                    pending.fill(x, values[slot])
            except BaseException:
                for x in filter(is_pending, survivors.values()):
                    x._recorder = None  # type: ignore[attr-defined]
                raise
            finally:
                self._being_read = []
                for x in held:
                    pending.release(x)


def _stretch(call: CallNode, edges: Sequence[Edge], survivors: Collection[int]) -> Stretch:
    if (key := tuple(survivors)) not in call.segments:
        call.segments[key] = segments_of(edges, survivors)
    return Stretch(call.segments[key], edges)


def user_line() -> str:
    """Where the program's own code is just now."""
    for frame, line in traceback.walk_stack(None):
        if not frame.f_code.co_filename.startswith(_PACKAGE):
            return f", at {frame.f_code.co_filename}:{line}"
    return ""


def draw_keys(count: int) -> list[Tensor]:
    return [wrap(prims.next_key.reference(), dtypes.int64) for _ in range(count)]
