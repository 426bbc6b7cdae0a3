"""The tree of the op calls that a compiled function has been seen to make.

A path from the root is one recording. The tree knows no sizes and no other numbers, so recordings
that differ only in those take the same path. Tensors are named by slot: they are numbered in the
order in which they came in or were computed.
"""

from __future__ import annotations

import enum
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from _oars.engine.core import dtypes
from _oars.engine.core.context import local
from _oars.engine.core.devices import Device
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.trees import leaves, map_leaves, outline

EDGES = 256  # that one CallNode keeps
CONSTANT, LEAF, COMPUTED = range(3)  # where a tensor's gradient goes: nowhere, to .grad, or further


class Signature(NamedTuple):
    """All that an op may know of a tensor, short of its elements."""

    dims: Shape
    strides: Shape
    dtype: DType
    history: int
    is_frozen: bool = False

    def with_sizes(self, numbers: Iterator[int]) -> Signature:
        """With the next of `numbers` for its sizes, and then for its strides."""
        dims = tuple(islice(numbers, len(self.dims)))
        return self._replace(dims=dims, strides=tuple(islice(numbers, len(dims))))


class Slot(int):
    """Stands for a tensor among a call's arguments or results."""

    def __repr__(self) -> str:
        return f"%{int(self)}"


class Number(enum.Enum):
    """Stands for a number among a call's arguments."""

    INT = int
    FLOAT = float


class TypedSlot:
    """A slot with a signature. Each such pair exists once, so it is compared by identity."""

    __slots__ = ("memory", "signature", "slot")

    def __init__(self, slot: int, signature: Signature, memory: int) -> None:
        self.slot, self.signature = slot, signature
        self.memory = memory  # the slot that it is a view of, or else its own


class Form(NamedTuple):
    """One call, less its numbers. With no `function`, a tensor comes in from outside."""

    function: Callable[..., Any] | None
    arguments: Any = ((), {})
    grad_enabled: bool = False
    results: Any = None
    written: tuple[int, ...] = ()  # the slots that it changes in place
    keys: int = 0  # how many random keys it draws


class CallNode:
    """A node of the tree. It fills the slots from `first` up to `end`."""

    def __init__(self, parent: CallNode | None, form: Form, memories: Sequence[int]) -> None:
        self.parent, self.form, self.memories = parent, form, memories
        self.first: int = parent.end if parent else 0
        self.end: int = self.first + len(memories)
        self.reads = [each for each in leaves(form.arguments) if type(each) is Slot]
        self.number_count = sum(type(each) is Number for each in leaves(form.arguments))
        self.routes: dict[Hashable, Any] = {}  # for the calls that come next, less their numbers
        self.segments: dict[Hashable, Any] = {}  # that end here, by their survivors
        self.children: dict[Hashable, CallNode] = {}
        self.edges: dict[Hashable, Edge] = {}  # that come next, by the recorder's key
        self._variables: dict[tuple[int, Signature], TypedSlot] = {}
        self.stretches: BoundedCache[Any] | None = None  # that end here

    def variable(self, slot: int, signature: Signature, memory: int) -> TypedSlot:
        if len(self._variables) > EDGES:
            self._variables.clear()
        return self._variables.setdefault((slot, signature), TypedSlot(slot, signature, memory))

    def path(self) -> list[CallNode]:
        calls, call = [], self
        while call.parent is not None:
            calls.append(call)
            call = call.parent
        return calls[::-1]


class Edge:
    """A CallNode with its numbers and signatures. With no `call`, the op must run at once."""

    __slots__ = ("call", "check", "is_plain", "numbers", "reason", "results", "rewritten")

    def __init__(
        self,
        call: CallNode | None,
        numbers: Sequence[Any] = (),
        results: Sequence[TypedSlot] = (),
        rewritten: Sequence[TypedSlot] = (),
        check: Any = None,
        reason: str = "",
    ) -> None:
        self.call, self.numbers, self.results = call, numbers, results
        self.rewritten, self.check, self.reason = rewritten, check, reason
        # It gives one new tensor and does nothing else, as most do.
        self.is_plain = bool(
            call
            and type(call.form.results) is Slot
            and results
            and not (rewritten or check or call.form.keys)
        )


def replay(calls: Iterable[CallNode], numbers: Iterator[Any], tensors: dict[int, Tensor]) -> None:
    """Make the calls on `tensors`, which are by slot, and add their results to it."""

    def argument(leaf: Any) -> Any:
        kind = type(leaf)
        return tensors[leaf] if kind is Slot else next(numbers) if kind is Number else leaf

    context = local.context
    for call in calls:
        function, arguments, context.grad_enabled, results, *_ = call.form
        assert function is not None
        args, kwargs = map_leaves(argument, arguments)
        for slot, result in zip(leaves(results), leaves(function(*args, **kwargs)), strict=True):
            if type(slot) is Slot and slot >= call.first:
                tensors[slot] = result


CALLS = 1 << 16  # that one tree holds, before it starts anew


class Tree:
    """What one compiled function has learnt. It holds no tensor."""

    def __init__(self, checks_data: bool = True) -> None:
        """Unless it `checks_data`, an error that depends on data is raised by the plan."""
        self.checks_data = checks_data
        self.roots: dict[Hashable, CallNode] = {}
        self.size = 0
        self.novelties: deque[str] = deque(maxlen=9)  # the first of each of its latest recordings

    def root(self, device: Device | None) -> CallNode:
        if self.size > CALLS:
            self.roots, self.size = {}, 0
        key = dtypes.as_dtype(None), device
        return self.roots.get(key) or self.roots.setdefault(key, CallNode(None, Form(None), ()))

    def child(
        self, parent: CallNode, form: Form, memories: tuple[int, ...], kinds: Hashable
    ) -> CallNode:
        """`kinds` tells the ranks, dtypes and histories of its tensors."""
        shapes = outline((form.arguments, form.results), Tensor, [])
        key = form._replace(arguments=None, results=None), shapes, memories, kinds
        if key not in parent.children:
            parent.children[key] = CallNode(parent, form, memories)
            self.size += 1
        return parent.children[key]
