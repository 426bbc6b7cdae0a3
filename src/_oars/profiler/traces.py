"""Traces as files: JSON for chrome://tracing and Perfetto, or Paddle's protobuf."""

from __future__ import annotations

import functools
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from _oars.profiler.events import Event, Span, TracerEventType, nested
from _oars.utils.files import replacing

_VERSION = "1.0.2"
_MESSAGES = {
    "Trace": "1 version string, 2 span_index uint32, 3 threads Thread*, 4 notes Note*",
    "Note": "1 key string, 2 value string",
    "Thread": "1 id uint64, 2 nodes Node*",
    "Node": "1 id int64, 2 parent int64, 3 event Event",
    "Event": "1 name string, 2 kind int32, 3 start uint64, 4 end uint64, 5 process uint64, "
    "6 thread uint64",
}
_MARKED = TracerEventType.UserDefined.value, TracerEventType.PythonUserDefined.value


@functools.cache
def _trace_message() -> Any:
    from _oars.formats.protos import message_class  # protobuf is slow to import

    return message_class(_MESSAGES, "Trace")


def _as_json(events: Sequence[Event]) -> bytes:
    listed = [
        {"name": name, "cat": category, "ph": "X", "ts": start / 1e3, "dur": duration / 1e3}
        | {"pid": os.getpid(), "tid": thread, "args": {"bytes": moved, "flops": flops}}
        for name, category, start, duration, thread, moved, flops in events
    ]
    return json.dumps({"traceEvents": listed, "displayTimeUnit": "ms"}).encode()


def _as_protobuf(events: Sequence[Event]) -> bytes:
    trace = _trace_message()(version=_VERSION, span_index=0)
    for thread, root in nested(events).items():
        nodes, spans = trace.threads.add(id=thread).nodes, [(root, -1)]
        for number, (span, parent) in enumerate(spans):
            event = {"name": span.name, "kind": span.type.value, "process": os.getpid()}
            event |= {"start": span.start_ns, "end": span.end_ns, "thread": thread}
            nodes.add(id=number, parent=parent, event=event)
            spans += [(child, number) for child in span.children_node]
    return trace.SerializeToString()


class ProfilerResult:
    """The `events` of one recorded stretch."""

    def __init__(self, events: Sequence[Event], notes: dict[str, str] | None = None) -> None:
        self.events, self._notes = events, notes or {}

    def get_data(self) -> dict[int, Span]:
        """By thread, the root of a tree of spans, each with its `children_node`."""
        return nested(self.events)

    def get_extra_info(self) -> dict[str, str]:
        """What else the file said, such as the load on the processor."""
        return self._notes

    def save(self, path: str | Path, format: str = "json") -> None:
        """Write a trace in the `format` "json", or "pb", which leaves out bytes and FLOPs."""
        if format not in ("json", "pb"):
            raise ValueError(f"export: the format must be 'json' or 'pb', got {format!r}")
        with replacing(path) as file:
            file.write((_as_json if format == "json" else _as_protobuf)(self.events))


def load_profiler_result(filename: str | Path) -> ProfilerResult:
    """The host's events in `filename`, which oars or Paddle exported in the format "pb"."""
    from google.protobuf.message import DecodeError

    try:
        trace = _trace_message().FromString(Path(filename).read_bytes())
    except DecodeError:
        trace = None
    if trace is None or not trace.version:
        raise ValueError(f"load_profiler_result: {filename} is no trace in the format 'pb'")
    events = [
        Event(x.name, "user" if x.kind in _MARKED else "kernel", x.start, x.end - x.start, x.thread)
        for thread in trace.threads
        for x in (node.event for node in thread.nodes if node.parent >= 0)
    ]
    return ProfilerResult(events, {note.key: note.value for note in trace.notes})
