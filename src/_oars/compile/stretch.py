"""A stretch of recorded calls, compiled."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from functools import partial
from typing import Any

from _oars.compile.calls import CallNode, frozen_in, kinds_in, memories_in, replay
from _oars.compile.outcomes import Outcome
from _oars.engine.core.context import local, switched
from _oars.engine.core.devices import Device, Devices
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.capture import Captured, share_history, state_of
from _oars.engine.runtime.generic import Generalised, sizes_of, stand_ins_for
from _oars.engine.runtime.signatures import CONSTANT, Signature, history_of
from _oars.utils.interrupts import uninterrupted


class Segment:
    """Consecutive calls that share a plan, and one node on the tape. It serves all sizes."""

    def __init__(
        self,
        calls: Sequence[CallNode],
        wanted: Collection[int],
        frozen: Collection[int],
        before: Segment | None,
    ) -> None:
        """It gives the `wanted` slots."""
        self.calls = calls
        made = {slot: None for call in calls for slot in range(call.first, call.end)}
        self.inputs = list({n: None for call in calls for n in call.reads if n not in made})
        self.outputs = [slot for slot in made if slot in wanted]
        key, number = (before.keys.stop, before.numbers.stop) if before else (0, 0)
        self.keys: slice = slice(key, key + sum(call.form.keys for call in calls))
        self.numbers: slice = slice(number, number + sum(call.form.number_count for call in calls))
        self.tapes = any(call.form.grad_enabled for call in calls)
        self.writes = any(call.reads[n] < 0 for call in calls for n in call.form.written)
        self.walks_tape = any(call.form.walks_tape for call in calls)
        self._frozen = [n for n, slot in enumerate(self.inputs) if slot in frozen]
        self._traces: dict[Hashable, Generalised[Captured]] = {}

    def replay(self, numbers: Sequence[Any], *tensors: Tensor) -> list[Tensor]:
        values = dict(zip(self.inputs, tensors))
        with switched(keys=iter(tensors[len(self.inputs) :]), grad_enabled=False):
            replay(self.calls, iter(numbers), values)
        return [values[slot] for slot in self.outputs]

    def trace(self, numbers: Sequence[Any], tensors: Sequence[Tensor]) -> Captured | None:
        def make(given: Sequence[Any]) -> Captured:
            likes = stand_ins_for(tensors, iter(given[len(numbers) :]))
            function = partial(self.replay, given[: len(numbers)])
            return Captured(function, likes, self._frozen, keeps_views=True)

        sizes = [*numbers, *sizes_of(tensors)]
        traces = self._traces.setdefault(tuple(map(history_of, tensors)), Generalised())
        try:
            captured, binding = traces.get(sizes, make)
        except Untraceable:
            return None
        return captured if binding is None else captured.bind(binding)


def segments_of(calls: Sequence[CallNode], survivors: Collection[int]) -> list[Segment]:
    """Those that compute the `survivors`: the slots whose pending tensors are still referred to."""
    frozen = frozen_in(calls)
    segments: list[Segment] = []
    start = 0
    for end in _cuts(calls, survivors):
        wanted = {*survivors, *(slot for call in calls[end:] for slot in call.reads)}
        segments.append(Segment(calls[start:end], wanted, frozen, segments[-1] if start else None))
        start = end
    return segments


class Stretch:
    """Segments, with the numbers of one recording."""

    def __init__(
        self, segments: list[Segment], outcomes: Sequence[Outcome], inputs: Sequence[Signature]
    ) -> None:
        self.segments, self._outcomes, self._inputs = segments, outcomes, inputs
        self._tapes = any(segment.tapes for segment in segments)
        self._writes = any(segment.writes for segment in segments)
        self.numbers = [number for each in outcomes for number in each.numbers]
        self._traces: dict[Hashable, Captured | None] = {}

    def difference(self, other: Stretch | None) -> str:
        """The first thing that tells it from another of the same calls."""
        for ours, theirs in zip(self._inputs, other._inputs if other else ()):
            if ours != theirs:
                return f"an input is {ours}"
        for now, before in zip(self._outcomes, other._outcomes if other else ()):
            if now.form and now.numbers != before.numbers:
                return f"{now.form.function.__name__} has new numbers"
        return "it keeps other results"

    def run(
        self,
        values: dict[int, Tensor],
        keys: Sequence[Tensor],
        device: Device | None,
        visitors: Any = (),
    ) -> None:
        """`values` has the inputs by slot, and gets the survivors.

        The `visitors` are shown each segment, with its trace and its inputs.
        """
        # A flush can come in the middle of anything. `switched` would double a small call's cost.
        c = local.context
        before = c.recording, c.interpreter, c.grad_enabled, c.keys, c.device, c.is_placed
        ran_eagerly, autocast = c.ran_eagerly, c.autocast
        try:
            c.recording, c.interpreter, c.grad_enabled, c.keys = False, None, self._tapes, None
            c.device, c.is_placed, c.autocast = device, Devices.in_use, None
            if not self._writes:
                return self._run(values, keys, visitors)
            with uninterrupted():
                return self._run(values, keys, visitors)
        finally:
            c.recording, c.interpreter, c.grad_enabled, c.keys, c.device, c.is_placed = before
            c.ran_eagerly, c.autocast = ran_eagerly, autocast

    def only_trace(self) -> Captured | None:
        """If it is one plan that takes any tensors of its signatures, and writes to none."""
        captured = self._traces.get(0) if len(self.segments) == 1 else None
        is_plain = captured and not (captured.writes or self.segments[0].walks_tape)
        return captured if is_plain else None

    def _run(self, values: dict[int, Tensor], keys: Sequence[Tensor], visitors: Any) -> None:
        for position, segment in enumerate(self.segments):
            tensors = [values[slot] for slot in segment.inputs]
            if keys:
                tensors += keys[segment.keys]
            # The first one's inputs are as they were recorded. A later one's may vary.
            key: Hashable = position and (position, *map(state_of, tensors))
            if segment.walks_tape and share_history(tensors):
                key = None
            elif key not in self._traces:
                self._traces[key] = segment.trace(self.numbers[segment.numbers], tensors)
            captured = self._traces.get(key)
            for visit in visitors:
                visit(segment, captured, tensors)
            if captured and captured.suits(tensors):
                results = captured(tensors)
            else:
                results = segment.replay(self.numbers[segment.numbers], *tensors)
            values.update(zip(segment.outputs, results))


def _cuts(calls: Sequence[CallNode], survivors: Collection[int]) -> list[int]:
    """Where each segment ends.

    A program may ask for the gradient of a survivor, or hook it. So whatever is computed from one
    must reach it on the tape, and cannot share its node. After a write, that goes for its views.
    """
    kinds, memory = kinds_in(calls), memories_in(calls)
    reads = [(n, at) for at, call in enumerate(calls) if call.form.grad_enabled for n in call.reads]
    last_read: dict[int, int] = dict(reads)
    last_view_read = {memory[n]: at for n, at in reads}

    def ends(slots: Collection[int]) -> Iterator[int]:
        visible = {n for n in slots if kinds[n].history != CONSTANT}
        memories = {memory[n] for n in visible}
        for at, call in enumerate(calls):
            made = visible.intersection(range(call.first, call.end))
            written = memories.intersection(memory[call.reads[n]] for n in call.form.written)
            uses = [last_read.get(n, at) for n in made] + [
                last_view_read.get(n, at) for n in written
            ]
            if any(use > at for use in uses):
                yield at + 1

    found = set(ends(survivors))
    if found:  # then a recorded `grad` walks the real tape, and must find its tensors there
        found.update(ends({n for call in calls if call.form.walks_tape for n in call.reads}))
    return sorted({*found, len(calls)})
