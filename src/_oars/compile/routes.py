"""Makes the edge for a call that the tree has not seen, or has seen only with other numbers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any

from _oars.compile.calls import (
    COMPUTED,
    CallNode,
    Edge,
    Form,
    Number,
    Signature,
    Slot,
    Tree,
    TypedSlot,
)
from _oars.compile.inference import Outcome, infer
from _oars.engine.core.context import local, switched
from _oars.engine.core.devices import Device
from _oars.engine.core.dtypes import as_dtype
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.generic import Generalised
from _oars.engine.runtime.placing import on_device
from _oars.engine.runtime.trees import map_leaves, outline

# By a call's form wherever it stands, so that all the layers of a network share their outcomes.
_outcomes: BoundedCache[Generalised[Outcome]] = BoundedCache(4096)


def is_number(value: Any) -> bool:
    """Whether it may become a Symbol. Zero has a sign, and NaN equals nothing, so those do not."""
    return type(value) is int or (type(value) is float and bool(value) and value == value)


def edge_for(
    tree: Tree,
    before: Sequence[Edge],
    parent: CallNode,
    key: Sequence[Any],
    arguments: Any,
    device: Device | None,
) -> Edge:
    """`key` is the recorder's. In `arguments`, TypedSlots stand for the tensors."""
    numbers, variables, sizeless = [], {}, list[Any]()
    for part in key:
        kind = type(part)
        if kind is TypedSlot:
            variables[part.slot] = part
            sizeless.append((part.slot,))
        elif kind is int or (kind is float and is_number(part)):
            numbers.append(part)
            sizeless.append(kind)
        else:
            sizeless.append(part)
    given = list(variables.values())
    route = parent.routes.get(found := tuple(sizeless))
    if route is None:
        route = parent.routes[found] = _Route(tree, parent, key[0], arguments(), given, device)
    return route.edge(numbers, given, before)


class _Route:
    """A call less its numbers, at one place in the tree."""

    def __init__(
        self,
        tree: Tree,
        parent: CallNode,
        function: Callable[..., Any],
        arguments: Any,
        variables: Sequence[TypedSlot],
        device: Device | None,
    ) -> None:
        self._tree, self._parent, self._function, self._device = tree, parent, function, device
        self._slots = [each.slot for each in variables]
        self._grad_enabled = local.context.grad_enabled

        def placeholder(leaf: Any) -> Any:
            if type(leaf) is TypedSlot:
                return Slot(self._slots.index(leaf.slot))
            return Number(type(leaf)) if is_number(leaf) else leaf

        self._arguments = map_leaves(placeholder, arguments)
        modes = self._grad_enabled, as_dtype(None), device, tree.checks_data
        kinds = [(len(x.signature.dims), *x.signature[2:4]) for x in variables]
        key = function, modes, outline(self._arguments, Tensor, []), *kinds
        self._outcomes = _outcomes.get(key, Generalised)
        self._calls: BoundedCache[CallNode | str] = BoundedCache(64)

    def edge(
        self, numbers: list[Any], variables: Sequence[TypedSlot], before: Sequence[Edge]
    ) -> Edge:
        def make(given: Sequence[Any]) -> Outcome:
            rest = iter(given)
            arguments = map_leaves(
                lambda x: next(rest) if type(x) is Number else x, self._arguments
            )
            signatures = [each.signature.with_sizes(rest) for each in variables]
            earlier = before if walks_tape else ()
            with switched(ran_eagerly=False), on_device(self._device):
                return infer(
                    self._function,
                    arguments,
                    signatures,
                    self._tree.checks_data,
                    earlier,
                    self._slots,
                )

        sizes = numbers.copy()
        for each in variables:
            sizes += each.signature[0]
            sizes += each.signature[1]
        walks_tape = hasattr(self._function, "walks_tape")
        try:
            outcome, binding = (
                (make(sizes), None) if walks_tape else self._outcomes.get(sizes, make)
            )
        except (Untraceable, Exception) as error:  # running the op raises the true error, if any
            return Edge(None, reason=str(error))
        call = self._calls.get(outcome, lambda: self._call(outcome, variables))
        if isinstance(call, str):
            return Edge(None, reason=call)
        signatures, check = outcome.bind(binding)
        slots = range(call.first, call.end)
        results = list(map(call.variable, slots, signatures[len(variables) :], call.memories))
        rewritten = [
            call.variable(variables[n].slot, signatures[n], variables[n].memory)
            for n in outcome.written
        ]
        return Edge(call, numbers, results, rewritten, check)

    def _call(self, outcome: Outcome, variables: Sequence[TypedSlot]) -> CallNode | str:
        """The node that the outcome leads to, or the reason why the call must run at once."""
        for n, is_whole in outcome.written.items():
            if reason := self._why_not_written(variables[n], outcome.signatures[n], is_whole):
                return reason
        first, count = self._parent.end, len(variables)
        slots = [*self._slots, *range(first, first + len(outcome.memories))]
        memories = tuple(variables[n].memory if n < count else slots[n] for n in outcome.memories)
        arguments, results = map_leaves(
            lambda x: Slot(slots[x]) if type(x) is Slot else x, (self._arguments, outcome.results)
        )
        written = tuple(slots[n] for n in outcome.written)
        form = Form(self._function, arguments, self._grad_enabled, results, written, outcome.keys)
        kinds: Hashable = tuple((len(x.dims), x.dtype, x.history) for x in outcome.signatures)
        return self._tree.child(self._parent, form, memories, kinds)

    def _why_not_written(self, target: TypedSlot, after: Signature, is_whole: bool) -> str:
        path = self._parent.path()
        if any(call.form.function is None and call.first == target.memory for call in path):
            is_plain = target.slot == target.memory and after.history == target.signature.history
            if not (is_plain and is_whole and after.history != COMPUTED):
                return "it writes to a part of a tensor from outside, or changes its history"
        views = [memory for call in path for memory in call.memories].count(target.memory)
        if after.history != target.signature.history and views > 1:
            return "it changes the history of several views"
        return ""
