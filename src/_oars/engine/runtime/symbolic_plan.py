"""The plans for all sizes of a Graph, which is simplified and fused once."""

from __future__ import annotations

from collections.abc import Collection, Hashable
from typing import Any

from _oars.engine.compiler.body import Role
from _oars.engine.compiler.fusion import is_product
from _oars.engine.compiler.llvm import LOCK
from _oars.engine.core.caching import cached_property
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.symbols import Symbol, is_symbolic
from _oars.engine.graph.binding import NodeBinder, with_copies
from _oars.engine.graph.graph import Graph, Node
from _oars.engine.runtime.plan import Plan, Step, bind_step, loops_of, structure_of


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
        twins: dict[Hashable, list[int]] = {}
        needed = {each for node in self.graph.outputs for each in _with_sources(node)}
        for number, step in enumerate(self.steps):
            geometry, nodes = self._geometry(step)
            if is_symbolic(geometry):
                key = _spelled(geometry) if step.body else number
                needed.update(() if key in twins else nodes)
                twins.setdefault(key, []).append(number)
        self._twins = list(twins.values())
        self._binder = NodeBinder(sorted(needed, key=lambda node: node.id))
        self._example: list[Any] | None = None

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
        geometry += [(x.primitive, x.params, x.dtype, x.dims, x.strides, x.offset) for x in whole]
        return geometry, used + whole

    @cached_property
    def whole_binder(self) -> NodeBinder:
        return NodeBinder(self.graph.nodes)

    def bind(self, values: dict[str, Any]) -> Plan:
        plan = _BoundPlan(self, values)
        if self._example is None:
            plan.calls = [bind_step(step, plan.graph.nodes) for step in self.steps]
            plan.outputs, self._example = plan.graph.outputs, plan.calls
            plan.load()
            return plan
        nodes, calls = self.graph.nodes.copy(), self._example.copy()
        for node in self._binder(values).values():
            nodes[node.id] = node
        for first, *others in self._twins:
            kernel = calls[first] = bind_step(self.steps[first], nodes)
            with LOCK:
                kernel.load()
            for number in others:
                calls[number] = kernel.on_buffers_of(calls[number])  # type: ignore[union-attr]
        plan.calls, plan.outputs = calls, [nodes[node.id] for node in self.outputs]
        plan.program = list(zip(calls, self.steps))
        return plan


class _BoundPlan(Plan):
    def __init__(self, symbolic: SymbolicPlan, values: dict[str, Any]) -> None:
        self.steps, self.folded, self.constants = (
            symbolic.steps,
            symbolic.folded,
            symbolic.constants,
        )
        self._symbolic, self._values, self.program = symbolic, values, None

    @cached_property
    def graph(self) -> Graph:  # type: ignore[override]
        """Running needs it only if a kernel gives up."""
        return with_copies(self._symbolic.graph, self._symbolic.whole_binder(self._values))
