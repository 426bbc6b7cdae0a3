"""Streams and events. A device does all its work in one order, which every `Stream` stands for.

That is one of the orders which CUDA allows, so a program gives the same results, but no two
streams overlap.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

from _oars.device.selection import DeviceLike, synchronize
from _oars.engine.core.devices import Devices
from _oars.engine.core.overrides import Override, restoring
from _oars.engine.core.places import Place, as_place


class Event:
    """A point in a device's work. Recording one waits for the work before it.

    Args:
        enable_timing: Whether `elapsed_time` is wanted. It is always there.
        blocking: Whether a wait is to sleep, and not spin, which changes no result.
        interprocess: Must be False, since other processes cannot use it.

    >>> start, end = oars.device.Event(True), oars.device.Event(True)
    >>> start.record(), end.record(), start.elapsed_time(end) >= 0
    (None, None, True)
    """

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        if interprocess:
            raise NotImplementedError("Event: oars does not share events between processes")
        self.device, self.enable_timing = as_place(None), enable_timing
        self._time: float | None = None

    def record(self, stream: Stream | None = None) -> None:
        synchronize(self.device if stream is None else stream.device)
        self._time = time.perf_counter()

    def query(self) -> bool:
        """Whether the work before it has finished."""
        return True

    def synchronize(self) -> None:
        """Wait for the work before it, as `record` has done already."""

    def elapsed_time(self, end_event: Event) -> float:
        """In milliseconds."""
        if self._time is None or end_event._time is None:
            raise RuntimeError("Event.elapsed_time: both events must have been recorded")
        return 1000 * (end_event._time - self._time)


class Stream:
    """A queue of work on a `device`. All of them run as one, so `priority` changes nothing.

    A `stream_base` is another stream, whose device is then taken.
    """

    def __init__(
        self, device: DeviceLike = None, priority: int = 2, stream_base: Stream | None = None
    ) -> None:
        self.device: Place = stream_base.device if stream_base else as_place(device)
        self.place, self.stream_base = self.device, self

    @property
    def cuda_stream(self) -> int:
        """CUDA's handle, for other libraries."""
        gpu: Any = self.device.device
        return gpu.stream.ptr if self.device.is_gpu_place() else 0

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.cuda_stream

    def wait_event(self, event: Event) -> None:
        event.synchronize()

    def wait_stream(self, stream: Stream) -> None:
        """Have later work wait for what that stream has been given."""
        if stream.device != self.device:
            stream.synchronize()

    def record_event(self, event: Event | None = None) -> Event:
        (event := event or Event()).record(self)
        return event

    def query(self) -> bool:
        """Whether its work has finished, which this waits for."""
        self.synchronize()
        return True

    def synchronize(self) -> None:
        synchronize(self.device)

    def __repr__(self) -> str:
        return f"Stream({self.device})"


_current: dict[Place, Stream] = {}


def current_stream(device: DeviceLike = None) -> Stream:
    """The stream that `set_stream` last chose for a `device`, or else its first."""
    place = as_place(device)
    return _current.setdefault(place, Stream(place))


def set_stream(stream: Stream) -> Stream:
    """Make a `stream` the current one of its device. Gives the one before."""
    before, _current[stream.device] = current_stream(stream.device), stream
    return before


@restoring
def stream_guard(stream: Stream | None = None) -> Iterator[None]:
    """For a `with` block, make a `stream` and its device the current ones. None changes neither."""
    stream = stream or current_stream()
    before = set_stream(stream)
    try:
        with Override(Devices, default=stream.device.device):
            yield
    finally:
        set_stream(before)


def is_current_stream_capturing() -> bool:
    """Whether the program is capturing a CUDA graph, which oars alone does."""
    return False
