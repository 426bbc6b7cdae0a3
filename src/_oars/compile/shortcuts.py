"""Runs a recording again, without its Python."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain
from operator import attrgetter, is_
from typing import Any

import numpy as np

from _oars.compile.calls import frozen_in, kinds_in, replay
from _oars.compile.recorder import STRETCHES, Flush, draw_keys
from _oars.compile.tracking import Replay
from _oars.engine.core import dtypes
from _oars.engine.core.caching import cached_property
from _oars.engine.core.context import local, switched
from _oars.engine.core.devices import Devices, device_among
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.capture import Captured, state_of
from _oars.engine.runtime.generic import Generalised, sizes_of, stand_ins_for
from _oars.engine.runtime.keys import Slot
from _oars.engine.runtime.signatures import history_of
from _oars.engine.runtime.trees import map_leaves

_array, _node, _link = map(attrgetter, ("array", "_node", "_link"))


def placed_state(x: Tensor) -> Any:
    return (*state_of(x), device_among([x])) if Devices.in_use else state_of(x)


def _parts(tensors: Collection[Tensor]) -> Iterator[Any]:
    """While these stay the very same, so do the states of tensors that are not views."""
    return chain(map(_array, tensors), map(type, map(_node, tensors)))


class Shortcut:
    """A stretch, with where its inputs come from and where its results go."""

    def __init__(self, flush: Flush, arguments: list[Tensor], result: Any) -> None:
        self._stretch, self._keys, self._device = flush.stretch, len(flush.keys), flush.device
        slots = {id(x): Slot(slot) for slot, x in (flush.originals | flush.survivors).items()}
        # An argument that no op took may still be returned.
        spare = enumerate(arguments, len(flush.inputs))
        self._arguments = [slots.setdefault(id(x), Slot(~n)) for n, x in spare]
        self._captures = {n: x for n, x in flush.originals.items() if n not in self._arguments}
        self._states = list(map(placed_state, self._captures.values()))
        self._seen = list(_parts(self._captures.values()))
        self._result = map_leaves(lambda leaf: slots.get(id(leaf), leaf), result)

    def is_current(self) -> bool:
        """Whether the tensors that it reached still have the shapes and flags that it saw."""
        captures = self._captures.values()
        if all(map(is_, _parts(captures), self._seen)) and not any(map(_link, captures)):
            return True
        self._seen = [None]  # so as to keep no old array alive
        if is_same := list(map(placed_state, captures)) == self._states:
            self._seen = list(_parts(captures))
        return is_same

    @cached_property
    def _direct(self) -> Callable[[Sequence[Tensor]], Tensor] | None:
        """For the commonest kind, which is one plan that gives one tensor."""
        captured, segment = self._stretch.only_trace(), self._stretch.segments[0]
        is_simple = not (self._keys or self._device) and segment.outputs == [self._result]
        if captured is None or not is_simple or type(self._result) is not Slot:
            return None
        slots, captures = [*self._arguments, *self._captures], list(self._captures.values())
        order, tapes = [slots.index(slot) for slot in segment.inputs], segment.tapes

        def direct(arguments: Sequence[Tensor]) -> Tensor:
            context, given = local.context, [*arguments, *captures]
            before = context.grad_enabled
            try:
                context.grad_enabled = tapes
                return captured(list(map(given.__getitem__, order)))[0]
            finally:
                context.grad_enabled = before

        return direct

    def __call__(self, arguments: Sequence[Tensor]) -> Any:
        if self._direct and not Devices.in_use:
            return self._direct(arguments)
        values = self._captures | dict(zip(self._arguments, arguments))
        self._stretch.run(values, draw_keys(self._keys) if self._keys else (), self._device)
        return self._rebuilt(values)

    def _rebuilt(self, values: dict[int, Tensor]) -> Any:
        if type(self._result) is Slot:
            return values[self._result]
        return map_leaves(lambda leaf: values[leaf] if type(leaf) is Slot else leaf, self._result)


class SymbolicShortcut(Shortcut):
    """One for any sizes that lead the Python the same way, as its Tracker's log tells."""

    def __init__(self, flush: Flush, arguments: list[Tensor], result: Any) -> None:
        super().__init__(flush, arguments, result)
        assert flush.tracker is not None
        self._log, self._numbers = flush.tracker.log, flush.tracker.numbers
        (self._segment,) = flush.stretch.segments
        self._slots = [*self._arguments, *self._captures]
        self._kinds = kinds_in(self._segment.calls)  # Python may have looked at any of these
        frozen = frozen_in(self._segment.calls)
        self._frozen = [n for n, slot in enumerate(self._slots) if slot in frozen]
        self._traces: Generalised[Captured] = Generalised()
        self._bound: BoundedCache[Captured] = BoundedCache(STRETCHES)

    @staticmethod
    def suits(flush: Flush) -> bool:
        if flush.tracker is None or flush.tracker.saw_strides or len(flush.stretch.segments) > 1:
            return False
        is_followed = flush.stretch.numbers == flush.tracker.numbers
        return is_followed and not flush.stretch.segments[0].walks_tape

    def _replay(self, *tensors: Tensor) -> list[Tensor]:
        values = dict(zip(self._slots, tensors))
        python = Replay(self._log, values)
        with switched(keys=iter(tensors[len(values) :]), grad_enabled=False):
            replay(self._segment.calls, python.numbers(self._numbers), values)
        python.advance(len(self._log))
        kinds = {n: (x.ndim, x.dtype, history_of(x)) for n, x in values.items()}
        if not self._kinds.items() <= kinds.items():
            raise Untraceable("a tensor is of another kind for these sizes")
        return [values[slot] for slot in self._segment.outputs]

    def bind(self, arguments: list[Tensor]) -> Captured | None:
        """None if the Python must run for these sizes."""
        key = wrap(np.zeros((), np.int64), dtypes.int64)
        others = [*self._captures.values(), *[key] * self._keys]

        def make(sizes: Sequence[Any]) -> Captured:
            likes = stand_ins_for(arguments, iter(sizes))
            with switched(recording=False, grad_enabled=self._segment.tapes):
                return Captured(self._replay, likes + others, self._frozen, keeps_views=True)

        def bound() -> Captured:
            captured, binding = self._traces.get(sizes, make)
            return captured if binding is None else captured.bind(binding)

        try:
            captured = self._bound.get(tuple(sizes := sizes_of(arguments)), bound)
        except (Untraceable, Exception):  # running the Python raises the true error, if any
            return None
        return captured if captured.suits(arguments + others) else None

    def run(self, captured: Captured, arguments: list[Tensor]) -> Any:
        values = dict(zip(self._slots, [*arguments, *self._captures.values()]))
        with switched(recording=False, grad_enabled=self._segment.tapes):
            results = captured([*values.values(), *draw_keys(self._keys)])
        return self._rebuilt(values | dict(zip(self._segment.outputs, results)))
