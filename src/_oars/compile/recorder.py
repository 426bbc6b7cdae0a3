"""Puts off the work of ops, so that it can be compiled together.

The program's Python always runs. Each op that it calls takes a step through the tree of calls, and
returns pending tensors. When one of those is needed, or the function ends, the recording is
*flushed*: the stretch that is kept at that point of the tree runs. An op that cannot be put off
runs at once, and so flushes whatever it reads.
"""

from __future__ import annotations

import contextlib
import threading
import traceback
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from _oars.compile import pending
from _oars.compile.calls import CallNode, Tree
from _oars.compile.inference import Earlier
from _oars.compile.outcomes import END, Outcome, outcome_for, worked_out
from _oars.compile.pending import PendingTensor, is_pending
from _oars.compile.recording import Input, Recording, RunNow
from _oars.compile.stretch import Stretch, segments_of
from _oars.compile.tracking import Tracker
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import RECORDING, local
from _oars.engine.core.devices import Device, Devices, device_among
from _oars.engine.core.storage import Storage
from _oars.engine.core.tensor import EagerTensor, Tensor, wrap
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.capture import share_history
from _oars.engine.runtime.keys import RAW
from _oars.engine.runtime.trees import leaves, map_leaves
from _oars.layers.parameter import Parameter
from _oars.utils import interrupts

LONGEST = 1 << 13  # calls of a recording, since compile time grows with them
STRETCHES = 256  # that one CallNode keeps
ENDED = "the function ends"
_PACKAGE = str(Path(__file__).parents[1])
_new = object.__new__


class Flush(NamedTuple):
    """What a listener hears of a stretch, before it runs."""

    stretch: Stretch
    inputs: dict[int, Tensor]
    keys: list[Tensor]
    survivors: dict[int, Tensor]
    reason: str
    device: Device | None
    originals: dict[int, Tensor]  # the inputs themselves, where `inputs` has them as they were
    tracker: Tracker | None
    visitors: list[Callable[..., None]]  # for the listener to add to


class Recorder:
    """One thread's. Another thread may flush it, under its lock.

    From a function's first write in place until its end, the recorder holds Ctrl-C back.
    """

    def __init__(self) -> None:
        self._context, self._lock = local.context, threading.RLock()
        self.tree, self.device = Tree(), Devices.default
        self.listener: Callable[[Flush], None] | None = None
        self.is_novel = False  # whether this call has done something that the tree had not seen
        self._running = ""  # the op that is running at once, and why
        self._being_read: Sequence[Input] = ()  # by the stretch that is running
        self._recording: Recording | None = None

    def _begin(self) -> Recording:
        modes = dtypes.as_dtype(None), self.device, self.tree.checks_data
        self._recording = recording = Recording(self, modes, self.tree.root(modes))
        return recording

    def start(self, tree: Tree) -> None:
        if self._recording is not None:
            self.flush("it was interrupted")
        self.tree, self.is_novel = tree, False

    def track(self, tensors: Sequence[Tensor]) -> Tracker | None:
        """Have the sizes of these inputs, and of all that is computed, tracked until the flush."""
        if len(RECORDING) > 1 or Devices.in_use or any(map(is_pending, tensors)):
            return None
        with self._lock, contextlib.suppress(RunNow):
            recording = self._begin()
            recording.describe(tuple(tensors), [], [])
            for x, *_, signature, slot in recording.inputs:
                pending.hold(x, recording, slot, signature)
                recording.tracked.append(x)
            recording.tracker = Tracker(self)
            return recording.tracker
        return None

    def call(self, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
        """What `function(*args, **kwargs)` gives, perhaps as pending tensors.

        This is the short way, for a plain call that has been made before. It looks up what
        `Recording.describe` would give, part by part, and takes no lock.
        """
        recording = self._recording or self._begin()
        try:
            found = recording.table[self._context.grad_enabled][function]
            branch = recording.call.children
            for x in args:
                kind = type(x)
                if kind is PendingTensor and x._recording is recording:
                    found, branch = found[x._signature], branch[x._slot]
                elif kind is EagerTensor or kind is Parameter:
                    known = recording.known.get(x)
                    if not known or known[1] is not x.array or known[2] is not x._node or x._link:
                        known = recording.input(x)
                    found, branch = found[known[4]], branch[known[5]]
                elif kind in RAW:
                    found = found[x]
                elif kind is float and x:
                    found = found[float][x]
                else:
                    found, branch = _followed(recording.describe, x, found, branch)
            if kwargs:
                found, branch = _followed(recording.describe_keywords, kwargs, found, branch)
            outcome = found[END]
            call = branch[outcome.form]
        except (KeyError, RunNow):
            pass
        else:
            if outcome.plain is not None and not Devices.in_use:
                result = _new(PendingTensor)
                result._recording, result._slot = recording, call.first
                result._signature, result.dtype = outcome.plain, outcome.dtype
                recording.steps += (outcome, result)  # no call, after which Ctrl-C could come
                recording.call = call
                if recording is self._recording:  # or another thread has flushed it meanwhile
                    return result
        try:
            with self._lock:
                return self._take(function, args, kwargs)
        except RunNow as refusal:
            (reason,) = refusal.args
        context = self._context
        try:
            context.recording, context.ran_eagerly = False, True
            self._running = f"{function.__name__} runs at once, since {reason}"
            return function(*args, **kwargs)
        finally:
            context.recording, self._running = True, ""

    def _take(self, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
        """Any call that is new, or does more than give one tensor."""
        if Devices.in_use:
            self._choose_device(leaves((args, kwargs)))
        if self._recording and self._recording.call.depth >= LONGEST:
            self.flush("the recording is at its longest")
        recording = self._recording or self._begin()
        key, slots = [self._context.grad_enabled, function], list[int]()
        for x in args:
            recording.describe(x, key, slots)
        if kwargs:
            recording.describe_keywords(kwargs, key, slots)
        if hasattr(function, "walks_tape"):
            outcome = _outcome_of_grad(recording, key, (args, kwargs), slots)
        else:
            outcome = outcome_for(recording.modes, key, (args, kwargs))
        if (form := outcome.form) is None:
            raise RunNow(outcome.reason)
        size = self.tree.size
        if isinstance(call := self.tree.child(recording.call, form, slots), str):
            raise RunNow(call)
        if self.tree.size > size and not self.is_novel:
            self._note(f"{function.__name__} is new{user_line()}")
        if outcome.plain is not None:
            result = pending.new(recording, call.first, outcome.plain)
            recording.steps += (outcome, result)
            recording.call = call
            return result
        tensors = [x for x in leaves((args, kwargs)) if isinstance(x, Tensor)]
        if outcome.check:
            checked = [tensors[each.id] for each in outcome.check.sources]
            if any(map(is_pending, checked)):
                self.flush(f"{function.__name__} must first check the values of its indices")
                return self._take(function, args, kwargs)
            if device_among(checked):
                raise RunNow("checking its indices here would copy them from their device")
            if not outcome.check.passes([x.array for x in checked]):
                raise RunNow("it may raise")
        inputs = [tensors[n] for n in form.written if slots[n] < 0]
        if inputs and not (len(RECORDING) == 1 and all(map(recording.is_private, inputs))):
            raise RunNow("it writes to memory that other tensors show")
        if inputs:
            interrupts.hold(self)
        return _commit(recording, outcome, call, tensors)

    def _choose_device(self, arguments: list[Any]) -> None:
        """A recording has one device. Where an op's is not plain to see, it runs at once."""
        found = {x.place.device for x in arguments if isinstance(x, Tensor)}
        if len(found) > 1:
            raise RunNow("its tensors are on several places")
        if (device := found.pop() if found else Devices.default) is not self.device:
            self.flush("the next op is on another place")
            self.device = device

    def _note(self, novelty: str) -> None:
        self.is_novel = True
        self.tree.novelties.append(novelty)

    def before_write(self, storage: Storage) -> None:
        if local.context is self._context and self._context.interpreter is None:
            interrupts.hold(self)
        recording = self._recording
        for each in (*(recording.inputs if recording else ()), *self._being_read):
            if each[3] is storage:
                return self.flush("a tensor that it reads is written to")

    def flush(self, reason: str) -> None:
        with self._lock:
            if (recording := self._recording) is None:
                return
            try:
                self._being_read, self._recording = recording.inputs, None
                if recording.tracker is not None:
                    recording.tracker.is_open = False
                self._run(recording, reason)
            except KeyboardInterrupt:
                # The program may have kept pending tensors. This costs a usual call nothing, where
                # holding Ctrl-C back would add a tenth to a small one.
                if not recording.held:
                    self._run(recording, reason)
                raise
            finally:
                self._being_read, recording.steps, recording.results = (), [], []
                for x in (*recording.tracked, *recording.held):
                    pending.release(x)

    def _run(self, recording: Recording, reason: str) -> None:
        while recording.tracked:
            pending.release(recording.tracked.pop())
        call = recording.call
        outcomes, inputs = recording.outcomes(call), recording.inputs
        survivors = recording.survivors(call)
        if not (survivors or recording.held):
            return
        call.stretches = call.stretches or BoundedCache(STRETCHES)
        stretch = call.stretches.get(
            (*outcomes, *survivors), lambda: self._stretch(call, outcomes, inputs, survivors)
        )
        values = recording.values()
        visitors: list[Callable[..., None]] = []
        if self.listener:
            why, given = self._running or reason, {each[5]: each[0] for each in inputs}
            heard = stretch, values.copy(), recording.keys, survivors, why, self.device, given
            self.listener(Flush(*heard, recording.tracker, visitors))
        stretch.run(values, recording.keys, recording.modes[1], visitors)
        for slot, x in survivors.items():
            pending.fill(x, values[slot])

    def _stretch(
        self,
        call: CallNode,
        outcomes: list[Outcome],
        inputs: Sequence[Input],
        survivors: Collection[int],
    ) -> Stretch:
        if (key := tuple(survivors)) not in call.segments:
            call.segments[key] = segments_of(call.path(), survivors)
        stretch = Stretch(call.segments[key], outcomes, [each[4] for each in inputs])
        if not self.is_novel:
            self._note(stretch.difference(call.stretches.latest() if call.stretches else None))
        return stretch


def _followed(describe: Callable[..., None], value: Any, found: Any, branch: Any) -> Any:
    key: list[Any] = []
    slots: list[int] = []
    describe(value, key, slots)
    for part in key:
        found = found[part]
    for slot in slots:
        branch = branch[slot]
    return found, branch


def _outcome_of_grad(
    recording: Recording, key: list[Any], arguments: Any, slots: list[int]
) -> Outcome:
    inputs, call = recording.inputs, recording.call
    if share_history(list(recording.values().values())):
        raise RunNow("the tape that it walks began before the recording")
    if any(node and node.hooks for _, _, node, *_ in inputs):
        raise RunNow("a hook is to run")

    def make() -> Outcome:
        numbers = [number for each in outcomes for number in each.numbers]
        earlier = Earlier([each[4] for each in inputs], call.path(), numbers, slots)
        return worked_out(recording.modes, key, arguments, earlier)

    outcomes, call.walks = recording.outcomes(call), call.walks or BoundedCache(STRETCHES)
    return call.walks.get((tuple(key), *slots, *outcomes), make)


def _commit(recording: Recording, outcome: Outcome, call: CallNode, tensors: list[Any]) -> Any:
    form, signatures = call.form, iter(outcome.signatures)
    keys, targets = draw_keys(form.keys), list(zip(form.written, signatures))
    results = [pending.new(recording, *each) for each in enumerate(signatures, call.first)]
    recording.keys += keys
    recording.results += results
    recording.steps += (outcome, None)
    recording.call = call
    for n, signature in targets:
        if call.reads[n] < 0:
            recording.tracked = [x for x in recording.tracked if x is not tensors[n]]
            recording.held = [*(x for x in recording.held if x is not tensors[n]), tensors[n]]
        pending.hold(tensors[n], recording, call.reads[n], signature)
    tensors += results
    return map_leaves(lambda n: n if n is None else tensors[n], form.results)


def user_line() -> str:
    """Where the program's own code is just now."""
    for frame, line in traceback.walk_stack(None):
        if not frame.f_code.co_filename.startswith(_PACKAGE):
            return f", at {frame.f_code.co_filename}:{line}"
    return ""


def draw_keys(count: int) -> list[Tensor]:
    return [wrap(prims.next_key.reference(), dtypes.int64) for _ in range(count)]
