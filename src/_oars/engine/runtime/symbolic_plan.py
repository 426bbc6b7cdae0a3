"""The plans for all sizes of a Graph, which is simplified and fused once."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Sequence
from typing import Any

from _oars.engine.compiler.body import Role
from _oars.engine.compiler.fusion import is_product
from _oars.engine.compiler.llvm import LOCK
from _oars.engine.compiler.templates import Template
from _oars.engine.core.caching import cached_property
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.symbols import Symbol, is_symbolic, substitution, symbols_in
from _oars.engine.devices.cpu.kernels import load_all
from _oars.engine.graph.binding import NodeBinder, sizes_of, with_copies
from _oars.engine.graph.graph import Graph, Node
from _oars.engine.runtime.batches import Batch, batches_of, launch_count
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.generic import Generalised
from _oars.engine.runtime.plan import Plan, Step, bind_step, loops_of, structure_of
from _oars.utils.interrupts import uninterrupted

PLAIN_BINDINGS = 8  # of a kernel, which together cost about what one on Symbols does


def _spelled(tree: Any) -> Hashable:
    """With names for the Symbols, since comparing those would record conditions."""
    if type(tree) is Symbol:
        return tree.name
    if type(tree) is dict:
        return _spelled(list(tree.items()))
    return tuple(map(_spelled, tree)) if isinstance(tree, tuple | list) else tree


def _with_sources(node: Node) -> list[Node]:
    """The node, and the views that lead to it from its root."""
    chain = [node]
    while chain[-1].root is not chain[-1]:
        chain.append(chain[-1].inputs[0])
    return chain


def _is_library_call(step: Step, nodes: list[Node]) -> bool:
    return not (step.body or isinstance(nodes[step.first].primitive, Template))


class SymbolicPlan(Plan):
    """It never runs. `bind` gives one that does, and binds only the steps that sizes bear on.

    A network repeats its layers, so many of those are twins: equal but for their buffers.
    """

    def __init__(self, graph: Graph, frozen: Collection[int]) -> None:
        super().__init__(graph, frozen)
        if is_symbolic(
            [self.folded, *(step.body and step.body.instructions for step in self.steps)]
        ):
            raise Untraceable("a weight's size or a kernel's code depends on a Symbol")
        found: dict[Hashable, _Twins] = {}
        self._twins = list(range(len(self.steps)))  # for each step, the first of its twins
        for number, step in enumerate(self.steps):
            geometry, nodes = self._geometry(step)
            if is_symbolic(geometry):
                key = number if _is_library_call(step, self.graph.nodes) else _spelled(geometry)
                if key not in found:
                    found[key] = _Twins(number, step, self.graph.nodes, nodes)
                self._twins[number] = found[key].first
        self._changing = list(found.values())
        views = {each for node in self.graph.outputs if node._root for each in _with_sources(node)}
        self._views = NodeBinder(sorted(views, key=lambda node: node.id))
        self._example: list[Any] | None = None
        self._batches: BoundedCache[list[Batch | int]] = BoundedCache(16)

    def _structure(self) -> list[Step]:
        """Fusion must see the Symbols for itself, to record the conditions that it relies on."""
        return structure_of(self.graph)

    def _bind(self, step: Step) -> Any:
        return None

    def _geometry(self, step: Step) -> tuple[list[Any], list[Node]]:
        """All that binding the step depends on but its buffers, and the nodes that it reads."""
        nodes, first = self.graph.nodes, self.graph.nodes[step.first]
        whole = [nodes[each.node] for each in step.operands if each.role is Role.STORE]
        used = [first, *first.inputs, *(nodes[each.node] for each in step.operands)]
        used += [nodes[id] for each in step.operands for at in each.at for id, _ in at.moves]
        geometry: list[Any] = [step.body, step.reduced]
        if step.body is None or is_product(first):
            whole += [first, *(each for x in first.inputs for each in _with_sources(x))]
        if step.body is not None:
            loops = loops_of(first)
            geometry += [loops, *(each.bind(nodes, len(loops)) for each in step.operands)]
        geometry += (
            [first.primitive, first.params] if step.body is None or is_product(first) else []
        )
        geometry += [(x.dtype, x.dims, x.strides, x.offset) for x in whole]
        return geometry, used + whole

    @cached_property
    def whole_binder(self) -> NodeBinder:
        return NodeBinder(self.graph.nodes)

    def bind(self, values: dict[str, Any]) -> Plan:
        plan = _BoundPlan(self, values)
        if self._example is None:
            calls = [bind_step(step, plan.graph.nodes) for step in self.steps]
            load_all(calls)
            self._example = calls
        else:
            calls = self._example.copy()
            for twins in self._changing:
                calls[twins.first] = twins.bind(values)
        counts = [launch_count(calls[twins.first]) for twins in self._changing]
        parts = self._batches.get(tuple(counts), lambda: self._batched(calls))
        plan.leaders, copied = calls, self._views(values).get
        plan.outputs = list(map(copied, self.outputs, self.outputs))
        plan.parts = [
            (self.call(part, calls), self.steps[part])
            if isinstance(part, int)
            else (part.bind(calls), part)
            for part in parts
        ]
        return plan

    def _batched(self, leaders: list[Any]) -> list[Batch | int]:
        counts = [launch_count(leaders[first]) for first in self._twins]
        return batches_of(
            self.steps, leaders, self._twins, counts, {x.first for x in self._changing}
        )

    def call(self, number: int, leaders: list[Any]) -> Any:
        """A step's call. Of twins, only the first is bound to the new sizes in `leaders`."""
        first = self._twins[number]
        return leaders[first] if first == number else leaders[first].on_buffers_of(leaders[number])


class _Twins:
    """Binds the first of some twins. If sizes keep changing, it does that once more, on Symbols."""

    def __init__(self, first: int, step: Step, nodes: list[Node], used: Sequence[Node]) -> None:
        self.first, self._step, self._nodes = first, step, nodes
        self._used = sorted(set(used), key=lambda node: node.id)
        self._kernels: Generalised[tuple[Any, Any]] = Generalised()
        self._bindings = 0
        self._is_library_call = _is_library_call(step, nodes)

    @cached_property
    def _binder(self) -> tuple[NodeBinder, list[str]]:
        names = symbols_in([sizes_of(node) for node in self._used])
        return NodeBinder(self._used), list(dict.fromkeys(names))

    def _call(self, values: dict[str, Any]) -> Any:
        nodes = self._nodes.copy()
        for node in self._binder[0](values).values():
            nodes[node.id] = node
        return bind_step(self._step, nodes)

    def _linked(self, numbers: Sequence[Any]) -> tuple[Any, Any]:
        kernel = self._call(dict(zip(self._binder[1], numbers)))
        with uninterrupted(), LOCK:
            kernel.link()
        return kernel, substitution(kernel.sizes)

    def bind(self, values: dict[str, Any]) -> Any:
        self._bindings += 1
        if self._is_library_call or self._bindings < PLAIN_BINDINGS:
            call = self._call(values)
            with uninterrupted(), LOCK:
                call.load()
            return call
        numbers = [values[name] for name in self._binder[1]]
        (kernel, sizes), binding = self._kernels.get(numbers, self._linked)
        return kernel.with_sizes(sizes(binding and binding.values))


class _BoundPlan(Plan):
    leaders: list[Any]

    def __init__(self, symbolic: SymbolicPlan, values: dict[str, Any]) -> None:
        self.steps, self.folded = symbolic.steps, symbolic.folded
        self.constants, self._symbolic, self._values = symbolic.constants, symbolic, values

    def load(self) -> Any:
        return self.parts

    @cached_property
    def calls(self) -> list[Any]:  # type: ignore[override]
        """Like the Graph, they are seldom needed."""
        return [self._symbolic.call(n, self.leaders) for n in range(len(self.steps))]

    @cached_property
    def graph(self) -> Graph:  # type: ignore[override]
        """Running needs it only if a kernel gives up."""
        return with_copies(self._symbolic.graph, self._symbolic.whole_binder(self._values))
