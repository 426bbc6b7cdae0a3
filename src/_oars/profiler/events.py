"""What a Profiler records, and how it nests."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple


class TracerEventType(enum.Enum):
    """The kinds of event. A kernel is an `Operator`, and a marked span by default the last kind."""

    Operator, Dataloader, ProfileStep, CudaRuntime, Kernel, Memcpy, Memset, UserDefined = range(8)
    OperatorInner, Forward, Backward, Optimization, Communication, PythonOp = range(8, 14)
    PythonUserDefined = 14


class Event(NamedTuple):
    """Times are in nanoseconds."""

    name: str
    category: str  # "kernel" or "user"
    start: int
    duration: int
    thread: int
    bytes: int = 0
    flops: int = 0  # of products and convolutions


@dataclass
class Span:
    """An event, with those that happened within it."""

    name: str
    type: TracerEventType
    start_ns: int
    end_ns: int
    thread_id: int
    children_node: list[Span] = field(default_factory=list)


def nested(events: Iterable[Event]) -> dict[int, Span]:
    """For each thread, a span that holds all the others."""
    open_spans: dict[int, list[Span]] = {}
    for event in sorted(events, key=lambda each: (each.start, -each.duration)):
        root = Span("root node", TracerEventType.UserDefined, 0, 2**64 - 1, event.thread)
        stack, end = open_spans.setdefault(event.thread, [root]), event.start + event.duration
        while stack[-1].end_ns < end:
            stack.pop()
        kind = TracerEventType["Operator" if event.category == "kernel" else "PythonUserDefined"]
        stack[-1].children_node.append(
            span := Span(event.name, kind, event.start, end, event.thread)
        )
        stack.append(span)
    return {thread: stack[0] for thread, stack in open_spans.items()}
