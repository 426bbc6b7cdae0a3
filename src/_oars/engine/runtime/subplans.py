"""Runs the Subgraphs of branches and loops on arrays, wherever those are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine.core.context import COMPILE_FROM, local
from _oars.engine.core.devices import Device, DeviceArray
from _oars.engine.core.primitive import Primitive
from _oars.engine.graph.graph import Graph, evaluate
from _oars.engine.graph.subgraphs import Subgraph
from _oars.engine.runtime.compiled_graph import CompiledGraph


class Control(Primitive):
    """A primitive that holds Subgraphs. Its reference runs them, on the host or on a device."""

    holds_graphs = True

    def __init__(self, name: str, inputs: str, gradient: Any, **record: Any) -> None:
        rules = [None] * (len(inputs.split()) - 1) + [gradient]
        super().__init__(name, inputs, gradients=rules, any_dtype=True, **record)

    def run_reference(self, arrays: Sequence[Any], params: dict[str, Any]) -> tuple[Any, ...]:
        return tuple(self.reference(*map(_row_major, arrays), **params))


def _row_major(array: Any) -> Any:
    if type(array) is DeviceArray:
        return array if array.is_row_major else array.copy()
    return np.asarray(array, order="C")


def device_of(arrays: Sequence[Any]) -> Device | None:
    return arrays[0].device if arrays and type(arrays[0]) is DeviceArray else None


class _ByReferences:
    folded = None

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def run(self, arrays: Sequence[np.ndarray], *_: Any) -> list[np.ndarray]:
        return evaluate(self.graph.outputs, dict(zip(self.graph.inputs, arrays)))


class Subplan:
    """Its results are new and row-major. What depends only on the last `invariants` of its inputs,
    such as a weight's panels, is computed once for all the turns of a loop."""

    def __init__(
        self, subgraph: Subgraph, invariants: int, device: Device | None, compiles: bool
    ) -> None:
        graph = subgraph.graph.extract(subgraph.graph.inputs, subgraph.graph.outputs)
        graph.outputs = list(map(graph.row_major, graph.outputs))
        function = CompiledGraph(graph, range(len(graph.inputs))[len(graph.inputs) - invariants :])
        function = function.on(device) if device else function
        self.plan: Any = function.plan if compiles or device else _ByReferences(graph)
        folded = self.plan.folded
        self._folding = folded and CompiledGraph(folded.recipe.graph()).plan
        roots = [node.root for node in self.plan.graph.outputs]
        self._shared = [n for n, x in enumerate(roots) if x.primitive is None or x in roots[:n]]
        self.sweep = None
        if compiles and not device:
            from _oars.engine.runtime.sweep import sweep_of  # loads the compiler

            self.sweep = sweep_of(function.plan)

    def folded(self, arrays: Sequence[Any]) -> Sequence[Any]:
        """`arrays` are the inputs of any turn."""
        if not self._folding:
            return ()
        return self._folding.run([arrays[position] for position in self.plan.folded.weights])

    def __call__(self, arrays: Sequence[Any], folded: Sequence[Any] = ()) -> list[Any]:
        results = self.plan.run(arrays, None, folded)
        for position in self._shared:
            results[position] = results[position].copy()
        return results


def subplan(
    subgraph: Subgraph, arrays: Sequence[Any], invariants: int = 0, is_small: bool = False
) -> Subplan:
    """The one for the place of `arrays`."""
    compiles = not is_small and local.context.compile_from != COMPILE_FROM["0"]
    key = invariants, device_of(arrays), compiles
    return subgraph.derived(("plan", *key), lambda: Subplan(subgraph, *key))
