"""The tree of the op calls that a compiled function has been seen to make.

A path from the root is one recording. The tree knows no sizes and no other numbers, so recordings
that differ only in those take the same path. Tensors are named by slot: those that are computed
count up from 0, and those that come from outside count down from -1.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from _oars.engine.core.context import local
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.keys import Number, Slot
from _oars.engine.runtime.signatures import COMPUTED, TensorKind
from _oars.engine.runtime.trees import leaves, map_leaves

CALLS = 1 << 16  # that one tree holds, before it starts anew


@dataclass(eq=False)
class Form:
    """A call less its numbers, wherever it stands. It numbers its tensors: first those among its
    arguments, and then the new ones. Equal Forms are one object."""

    function: Callable[..., Any]
    arguments: Any
    grad_enabled: bool
    results: Any
    given: tuple[TensorKind, ...]  # its arguments, before the call
    kinds: tuple[TensorKind, ...]  # all of its tensors, after it
    frozen: tuple[int, ...]  # the arguments that are weights which are not being trained
    memories: tuple[int, ...]  # for each new tensor, the first that has the same memory
    written: dict[int, bool]  # the arguments that it changes in place, and whether whole
    keys: int  # how many random keys it draws

    def __post_init__(self) -> None:
        self.number_count = sum(type(each) is Number for each in leaves(self.arguments))
        self.walks_tape = hasattr(self.function, "walks_tape")


class CallNode:
    """A node of the tree: a Form on the slots that it `reads`. It fills from `first` to `end`."""

    form: Form

    def __init__(self, parent: CallNode | None = None, reads: Sequence[int] = ()) -> None:
        self.parent, self.reads = parent, reads
        self.depth: int = parent.depth + 1 if parent else 0
        self.first: int = parent.end if parent else 0
        self.end: int = self.first
        self.children: dict[Any, Any] = {}  # by each slot that is read in turn, and then by Form
        self.segments: dict[Hashable, Any] = {}  # that end here, by their survivors
        self.stretches: BoundedCache[Any] | None = None  # that end here
        self.walks: BoundedCache[Any] | None = None  # outcomes of a `grad` that comes next

    @property
    def slots(self) -> list[int]:
        """Of the Form's tensors, by their numbers."""
        return [*self.reads, *range(self.first, self.end)]

    def path(self) -> list[CallNode]:
        calls, call = [], self
        while call.parent is not None:
            calls.append(call)
            call = call.parent
        return calls[::-1]


def kinds_in(calls: Iterable[CallNode]) -> dict[int, TensorKind]:
    """Of each slot that the calls touch, after them all."""
    return {slot: kind for call in calls for slot, kind in zip(call.slots, call.form.kinds)}


def frozen_in(calls: Iterable[CallNode]) -> set[int]:
    return {call.reads[n] for call in calls for n in call.form.frozen}


def memories_in(calls: Iterable[CallNode]) -> dict[int, int]:
    """For each slot that the calls touch, the one that it is a view of, or else itself."""
    memories: dict[int, int] = {}
    for call in calls:
        slots = call.slots
        memories.update({slot: slot for slot in slots if slot not in memories})
        for slot, owner in enumerate(call.form.memories, call.first):
            memories[slot] = memories[slots[owner]]
    return memories


def replay(calls: Iterable[CallNode], numbers: Iterator[Any], tensors: dict[int, Tensor]) -> None:
    """Make the calls on `tensors`, which are by slot, and add their results to it."""

    def argument(leaf: Any) -> Any:
        kind = type(leaf)
        return tensors[slots[leaf]] if kind is Slot else next(numbers) if kind is Number else leaf

    context = local.context
    for call in calls:
        form, slots = call.form, call.slots
        context.grad_enabled = form.grad_enabled
        args, kwargs = map_leaves(argument, form.arguments)
        results = leaves(form.function(*args, **kwargs))
        for number, result in zip(leaves(form.results), results, strict=True):
            if type(number) is Slot and number >= len(call.reads):
                tensors[slots[number]] = result


class Tree:
    """What one compiled function has learnt. It holds no tensor."""

    def __init__(self, checks_data: bool = True) -> None:
        """Unless it `checks_data`, an error that depends on data is raised by the plan."""
        self.checks_data = checks_data
        self.roots: dict[Hashable, CallNode] = {}
        self.size = 0
        self.novelties: deque[str] = deque(maxlen=9)  # the first of each of its latest recordings

    def root(self, modes: Hashable) -> CallNode:
        if self.size > CALLS:
            self.roots, self.size = {}, 0
        return self.roots.get(modes) or self.roots.setdefault(modes, CallNode())

    def child(self, parent: CallNode, form: Form, reads: Sequence[int]) -> CallNode | str:
        """The node that a call leads to, or the reason why it must run at once."""
        branch = parent.children
        for slot in reads:
            branch = branch.setdefault(slot, {})
        if form not in branch:
            call = CallNode(parent, reads)
            call.form, call.end = form, call.first + len(form.memories)
            branch[form] = (form.written and _why_not_written(call)) or call
            self.size += 1
        return branch[form]


def _why_not_written(call: CallNode) -> str:
    form, memories = call.form, memories_in(call.path())
    for n, is_whole in form.written.items():
        slot, before, after = call.reads[n], form.given[n].history, form.kinds[n].history
        is_plain = slot < 0 and is_whole and after == before != COMPUTED
        if memories[slot] < 0 and not is_plain:
            return "it writes to a part of a tensor from outside, or changes its history"
        if after != before and list(memories.values()).count(memories[slot]) > 1:
            return "it changes the history of several views"
    return ""
