"""Time by kernel, as a table and as a Chrome trace."""

from oars.profiler.profiler import (
    Profiler,
    RecordEvent,
    SortedKeys,
    export_chrome_tracing,
)
from oars.profiler.states import ProfilerState, ProfilerTarget, make_scheduler

__all__ = [
    "Profiler",
    "ProfilerState",
    "ProfilerTarget",
    "RecordEvent",
    "SortedKeys",
    "export_chrome_tracing",
    "make_scheduler",
]
