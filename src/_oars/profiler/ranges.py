"""Spans that are marked as for NVIDIA's profiler. A Profiler of ours records them."""

import threading

from _oars.profiler.profiler import RecordEvent


class _Open(threading.local):
    def __init__(self) -> None:
        self.spans: list[RecordEvent] = []


_open = _Open()


class nvtx:
    """Marks nested spans, as `profiler.RecordEvent` does."""

    @staticmethod
    def range_push(msg: str) -> None:
        """Begin a span called `msg`."""
        _open.spans.append(RecordEvent(msg).begin())

    @staticmethod
    def range_pop() -> None:
        """End this thread's innermost span, if it has any."""
        if _open.spans:
            _open.spans.pop().end()
