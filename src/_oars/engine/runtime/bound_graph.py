"""A compiled Graph for all sizes, and its form for one choice of them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from _oars.engine.core.caching import cached_property
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.shapes import Shape, dense_strides
from _oars.engine.core.symbols import Binding, substitution
from _oars.engine.graph.binding import NodeBinder, with_copies
from _oars.engine.graph.graph import Graph, Node
from _oars.engine.runtime.compiled_graph import CompiledGraph
from _oars.engine.runtime.splits import Backward, Split

if TYPE_CHECKING:
    from _oars.engine.runtime.plan import Plan
    from _oars.engine.runtime.symbolic_plan import SymbolicPlan


class SymbolicGraph(CompiledGraph):
    """All that is made from it is made once, and adds to its Scope's conditions."""

    @property
    def _kind(self) -> type[CompiledGraph]:
        return SymbolicGraph

    @cached_property
    def plan(self) -> SymbolicPlan | None:  # type: ignore[override]
        from _oars.engine.runtime.symbolic_plan import SymbolicPlan  # loads the compiler

        try:
            plan = SymbolicPlan(self.graph, self.frozen)
        except (Untraceable, TypeError):  # something takes plain numbers only
            return None
        self.sharers = self.sharers_in(plan.graph)
        return plan

    @cached_property
    def _binders(self) -> dict[int, NodeBinder]:
        return {}

    def copies(self, binding: Binding) -> tuple[Graph, dict[Node, Node]]:
        count = len(self.graph.nodes)  # differentiating adds some
        if count not in self._binders:
            self._binders[count] = NodeBinder(self.graph.nodes[:count])
        copies = self._binders[count](binding.values)
        return with_copies(self.graph, copies, count), copies


class BoundGraph(CompiledGraph):
    """Where its sizes fail a condition that was added later, it is compiled for them alone."""

    def __init__(self, symbolic: SymbolicGraph, binding: Binding) -> None:
        self._symbolic, self._binding, self.frozen = symbolic, binding, symbolic.frozen
        self._on_devices, self._splits, self.dtypes = {}, {}, symbolic.dtypes
        self.input_count, self.name = symbolic.input_count, symbolic.name

    @cached_property
    def graph(self) -> Graph:  # type: ignore[override]
        return self._symbolic.copies(self._binding)[0]

    @cached_property
    def plan(self) -> Plan:
        symbolic = self._symbolic.plan
        if symbolic is None or not self._binding.still_holds():
            return CompiledGraph(self.graph, self.frozen).plan
        self.sharers, self.folded = self._symbolic.sharers, self._symbolic.folded
        return symbolic.bind(self._binding.values)

    def split(self, needs: tuple[bool, ...]) -> Split:
        if needs not in self._splits:
            symbolic = self._symbolic.split(needs)
            if not self._binding.still_holds():
                return super().split(needs)
            self._splits[needs] = _BoundSplit(symbolic, self._symbolic, self._binding)
        return self._splits[needs]


class _BoundSplit(Split):
    def __init__(self, symbolic: Split, whole: SymbolicGraph, binding: Binding) -> None:
        vars(self).update(vars(symbolic))
        del self.derivative
        self._kind = CompiledGraph
        self._symbolic, self._whole, self._binding = symbolic, whole, binding
        assert isinstance(symbolic.forward, SymbolicGraph)
        self.forward, self.backwards = BoundGraph(symbolic.forward, binding), {}

    @cached_property
    def derivative(self) -> Any:  # type: ignore[override]
        return self._symbolic.derivative.with_copies(*self._whole.copies(self._binding))

    def derive(
        self, kept: Sequence[Shape], seeds: dict[int, Shape], wanted: tuple[bool, ...]
    ) -> Backward:
        """From the symbolic backward pass, if the strides are what they would be for any sizes."""
        symbolic, binding = self._symbolic, self._binding
        if (plan := symbolic.forward.plan) is not None:
            key = wanted, *seeds, *map(any, seeds.values())
            if key not in symbolic.backwards:
                nodes, outputs = plan.graph.inputs + plan.graph.outputs, symbolic.derivative.outputs
                usual = (
                    [nodes[place].strides for place in self.kept],
                    {
                        n: dense_strides(outputs[n].dims) if any(by) else by
                        for n, by in seeds.items()
                    },
                )
                symbolic.backwards[key] = substitution(usual), symbolic.derive(*usual, wanted)
            layouts, backward = symbolic.backwards[key]
            if binding.still_holds() and layouts(binding.values) == (kept, seeds):
                function = backward.function and BoundGraph(backward.function, binding)
                return Backward(function, backward.sources)
        return super().derive(kept, seeds, wanted)
