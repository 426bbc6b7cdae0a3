"""Which thread sees which value, when several use the handles of one Predictor.

A server's threads each set inputs, run and read, all at once, and must get their own results. Other
programs set inputs in one thread, and then run or read in another. So a thread takes its own value,
unless it has used that already and another thread has since left one that nobody has used. Threads
whose requests have overlapped do not take each other's even then.

There is no lock: each step is one assignment, and no thread can remove another's value.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


class _Caller:
    """What the other threads know of one."""

    def __init__(self) -> None:
        self.thread = threading.current_thread()
        self.has_overlapped = False
        self.has_handed_over = False  # inputs, since its own last run


@dataclass
class _Entry(Generic[T]):
    value: T
    owner: _Caller
    is_used: bool


class _Local(threading.local):
    def __init__(self) -> None:
        self.caller = _Caller()


class _Slot(Generic[T]):
    """One input or output: each thread's last value, which ends with it, and the last of all."""

    def __init__(self) -> None:
        self._local = threading.local()
        self.latest: _Entry[T] | None = None

    @property
    def own(self) -> _Entry[T] | None:
        return getattr(self._local, "entry", None)

    def put(self, entry: _Entry[T]) -> None:
        self._local.entry = self.latest = entry

    def visible(self, is_mid_request: bool = False) -> _Entry[T] | None:
        own, latest = self.own, self.latest
        if own is None or latest is None:
            return latest
        if not own.is_used or latest.is_used:
            return own
        are_rivals = is_mid_request or (own.owner.has_overlapped and latest.owner.has_overlapped)
        return own if are_rivals and latest.owner.thread.is_alive() else latest

    def use(self, entry: _Entry[T]) -> None:
        entry.is_used = True
        if entry is not self.own:
            self._local.entry = None


class Exchange(Generic[T]):
    def __init__(self, inputs: Sequence[Hashable], outputs: Sequence[str]) -> None:
        self._inputs = {name: _Slot[T]() for name in inputs}
        self._outputs = {name: _Slot[T | None]() for name in outputs}
        self._local, self._running = _Local(), set[_Caller]()

    def set_input(self, name: Hashable, value: T) -> None:
        latest = self._inputs[name].latest
        waiting = [latest.owner] if latest and not latest.is_used else []
        self._note_overlap([*self._running.copy(), *waiting])
        self._inputs[name].put(_Entry(value, self._local.caller, False))

    def own_input(self, name: Hashable) -> T | None:
        entry = self._inputs[name].own
        return entry.value if entry else None

    def input(self, name: Hashable) -> T | None:
        entry = self._inputs[name].visible(self._is_mid_request())
        return entry.value if entry else None

    def output(self, name: str, is_read: bool = False) -> T | None:
        slot = self._outputs[name]
        entry = slot.latest if self._local.caller.has_handed_over else slot.visible()
        if entry and is_read:
            slot.use(entry)
        return entry.value if entry else None

    def run(
        self,
        function: Callable[[Mapping[Hashable, T | None]], Sequence[T]],
        given: Mapping[Hashable, T] | None,
    ) -> Sequence[T]:
        """From the inputs that this thread sees to its outputs, which it loses if the run fails.

        With `given` inputs, the caller is taken to read the results that are returned.
        """
        caller = self._local.caller
        results: Sequence[T] = ()
        try:
            self._running.add(caller)
            self._note_overlap(list(self._running.copy()))
            for name, value in (given or {}).items():
                self.set_input(name, value)
            results = function(self._take_inputs())
        finally:
            for n, slot in enumerate(self._outputs.values()):
                slot.put(_Entry(results[n] if results else None, caller, given is not None))
            caller.has_handed_over = False
            self._running.discard(caller)
        return results

    def _take_inputs(self) -> dict[Hashable, T | None]:
        is_mid_request, taken = self._is_mid_request(), dict[Hashable, T | None]()
        for name, slot in self._inputs.items():
            entry = slot.visible(is_mid_request)
            taken[name] = entry.value if entry else None
            if entry and not entry.is_used and entry is not slot.own:
                entry.owner.has_handed_over = True
            if entry:
                slot.use(entry)
        return taken

    def _is_mid_request(self) -> bool:
        return any(slot.own and not slot.own.is_used for slot in self._inputs.values())

    def _note_overlap(self, others: Sequence[_Caller]) -> None:
        caller = self._local.caller
        for other in others:
            if other is not caller and other.thread.is_alive():
                other.has_overlapped = caller.has_overlapped = True
