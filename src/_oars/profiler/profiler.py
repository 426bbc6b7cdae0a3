"""Records each kernel that runs, and the spans that the user marks."""

from __future__ import annotations

import contextlib
import enum
import os
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from _oars.compile.explain import summary
from _oars.engine.runtime.plan import Plan, Step
from _oars.engine.runtime.trees import leaves
from _oars.profiler.events import Event
from _oars.profiler.states import ProfilerState, ProfilerTarget, make_scheduler
from _oars.profiler.traces import ProfilerResult
from _oars.utils.docstrings import arguments_of

_UNITS = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1}
_RECORDING = (ProfilerState.RECORD, ProfilerState.RECORD_AND_RETURN)


class SortedKeys(enum.Enum):
    """What a summary is sorted by. A kernel has one time, on whichever device it ran."""

    CPUTotal, CPUAvg, CPUMax, CPUMin, GPUTotal, GPUAvg, GPUMax, GPUMin = range(8)


class SummaryView(enum.Enum):
    """The parts of a summary. `UDFView` is the marked spans, and any other the kernels."""

    DeviceView, OverView, ModelView, DistributedView, KernelView, OperatorView = range(6)
    MemoryView, MemoryManipulationView, UDFView = range(6, 9)


_listeners: list[Profiler] = []


def _note(name: str, category: str, start: int, duration: int, *work: int) -> None:
    for profiler in _listeners:
        profiler.events.append(Event(name, category, start, duration, threading.get_ident(), *work))


def _timed(plan: Plan, step: Step, run: Callable[[], bool]) -> bool:
    plan.wait()
    start = time.perf_counter_ns()
    gave_up = run()
    plan.wait()
    duration = time.perf_counter_ns() - start
    dims = list(plan.graph.nodes[step.first].dims)
    _note(
        f"{summary(plan.fused_names(step))} {dims}",
        "kernel",
        start,
        duration,
        plan.bytes_moved(step),
        plan.flops(step),
    )
    return gave_up


class RecordEvent(contextlib.ContextDecorator):
    """A span called `name`: a context manager, a decorator, or `begin` and `end`.

    It is listed as the user's, whatever its `event_type`.
    """

    def __init__(self, name: str, event_type: Any = None) -> None:
        self.name = name
        self._starts: list[int] = []

    def begin(self) -> RecordEvent:
        self._starts.append(time.perf_counter_ns())
        return self

    def end(self, *_: object) -> None:
        if self._starts:
            start = self._starts.pop()
            _note(self.name, "user", start, time.perf_counter_ns() - start)

    __enter__, __exit__ = begin, end


class Profiler:
    """Times every step of every plan. Small eager ops run on NumPy, and are not seen.

    Args:
        targets, custom_device_types: Ignored: kernels are timed on whichever device they run.
        scheduler: The steps to record, as `(first, end)` or from `make_scheduler`; by default all.
        on_trace_ready: Called with the Profiler after each recorded stretch.
        record_shapes, with_flops: Ignored: shapes, bytes and FLOPs are always recorded.
        profile_memory, emit_nvtx: Ignored: there are no events for memory, and no NVTX marks.
        timer_only: Whether to time only whole steps, for `step_info`.

    >>> square = oars.jit.to_static(lambda x: x * x)
    >>> with oars.testing.jit("1"), oars.profiler.Profiler() as profiler:
    ...     _ = square(oars.ones([8]))
    >>> [event.name for event in profiler.events]
    ['multiply [8]']
    """

    def __init__(
        self,
        *,
        targets: Iterable[ProfilerTarget] | None = None,
        scheduler: Callable[[int], ProfilerState] | tuple[int, int] | None = None,
        on_trace_ready: Callable[[Profiler], None] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        timer_only: bool = False,
        emit_nvtx: bool = False,
        custom_device_types: list[str] | None = None,
        with_flops: bool = False,
    ) -> None:
        if isinstance(scheduler, tuple | list):
            first, end = scheduler
            scheduler = make_scheduler(closed=first, ready=0, record=end - first, repeat=1)
        self._state_at = scheduler or (lambda step: ProfilerState.RECORD)
        self._on_trace_ready, self._timer_only = on_trace_ready, timer_only
        self.events: list[Event] = []
        self.step_num = 0
        self._steps: list[tuple[float, int | None]] = []  # seconds and samples, since step_info
        self._step_began = 0.0

    def _listen(self, listening: bool) -> None:
        if listening and self not in _listeners:
            self.events = []
            _listeners.append(self)
        elif self in _listeners and not listening:
            _listeners.remove(self)
            if self._on_trace_ready is not None:
                self._on_trace_ready(self)
        Plan.timer = _timed if _listeners else None

    def start(self) -> Profiler:
        self._step_began = time.perf_counter()
        self._listen(not self._timer_only and self._state_at(self.step_num) in _RECORDING)
        return self

    def stop(self, *_: object) -> None:
        self._listen(False)

    __enter__, __exit__ = start, stop

    def step(self, num_samples: int | None = None) -> None:
        """End one step of training, and begin the next."""
        self._steps.append((time.perf_counter() - self._step_began, num_samples))
        if self._state_at(self.step_num) is ProfilerState.RECORD_AND_RETURN:
            self.stop()
        self.step_num += 1
        self.start()

    def step_info(self, unit: str | None = None) -> str:
        """The mean cost and rate of the steps since the last call."""
        steps, self._steps = self._steps, []
        if not steps:
            return ""
        seconds, samples = sum(each for each, _ in steps), sum(count or 0 for _, count in steps)
        rate = (
            f"{samples / seconds:.3f} {unit or 'samples'}"
            if samples
            else f"{len(steps) / seconds:.3f} steps"
        )
        return f"batch_cost: {seconds / len(steps):.5f} s ips: {rate}/s"

    def summary(
        self,
        sorted_by: SortedKeys = SortedKeys.CPUTotal,
        op_detail: bool = True,
        thread_sep: bool = False,
        time_unit: str = "ms",
        views: SummaryView | list[SummaryView] | None = None,
    ) -> None:
        """Print the time by kernel, and by marked span.

        Args:
            sorted_by: Which figure comes in falling order.
            op_detail: Changes nothing, since a kernel has no parts.
            thread_sep: Whether each thread has rows of its own.
            time_unit: "s", "ms", "us" or "ns".
            views: Which rows to show; by default, all.
        """
        if time_unit not in _UNITS:
            raise ValueError(f"summary: time_unit must be one of {list(_UNITS)}, got {time_unit!r}")
        groups: dict[str, list[Event]] = {}
        shown = {x is SummaryView.UDFView for x in leaves(views or list(SummaryView))}
        for event in self.events:
            if (event.category == "user") in shown:
                name = event.name + f" (thread {event.thread})" * thread_sep
                groups.setdefault(name, []).append(event)
        whole = sum(event.duration for event in self.events if event.category == "kernel") or 1
        rows = []
        for name, events in groups.items():
            times = [event.duration for event in events]
            figures = sum(times), sum(times) / len(times), max(times), min(times)
            cells = "".join(f"{figure / _UNITS[time_unit]:11.3f}" for figure in figures)
            speed = sum(event.bytes for event in events) / max(sum(times), 1)
            rate = sum(event.flops for event in events) / max(sum(times), 1)
            line = f"{len(times):6}{cells}{sum(times) / whole:7.1%}{speed:8.1f}{rate:9.1f}  {name}"
            rows.append((figures[sorted_by.value % 4], line))
        heads = "".join(f"{f'{head} {time_unit}':>11}" for head in ("total", "mean", "max", "min"))
        print(f" calls{heads}  share    GB/s  GFLOP/s  kernel")
        for _, line in sorted(rows, reverse=True):
            print(line)

    def export(self, path: str | Path = "", format: str = "json") -> None:
        """Write a trace to `path`: in the `format` "json" for Perfetto, or Paddle's "pb"."""
        ProfilerResult(self.events).save(path, format)


def _exporting(dir_name: str, worker_name: str | None, format: str) -> Callable[[Profiler], None]:
    Path(dir_name).mkdir(parents=True, exist_ok=True)

    def export(profiler: Profiler) -> None:
        name = f"{worker_name or f'pid_{os.getpid()}'}_{time.time_ns()}.paddle_trace.{format}"
        profiler.export(Path(dir_name, name), format)

    return export


def export_chrome_tracing(
    dir_name: str, worker_name: str | None = None
) -> Callable[[Profiler], None]:
    """For `on_trace_ready`: writes each recorded stretch for chrome://tracing or Perfetto.

    Args:
        dir_name: The folder, in which each gets a new file.
        worker_name: The start of the files' names; by default, the process's id.
    """
    return _exporting(dir_name, worker_name, "json")


@arguments_of(export_chrome_tracing)
def export_protobuf(dir_name: str, worker_name: str | None = None) -> Callable[[Profiler], None]:
    """For `on_trace_ready`: writes each recorded stretch for `load_profiler_result`."""
    return _exporting(dir_name, worker_name, "pb")
