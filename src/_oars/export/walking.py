"""What lowering a traced Graph has in common, whatever the format of the model."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from _oars.engine.core.shapes import Shape
from _oars.engine.graph.graph import Graph, Node
from _oars.export.nodes import Trace

LACKING = "lacking"  # stands for what cannot be exported, which matters only if it is needed


class Lowering:
    """Writes each node once, to the emitter `e`, and keeps the term that stands for its value."""

    e: Any

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self._terms: ChainMap[Node, Any] = ChainMap()

    def _written(self, node: Node) -> Any:
        raise NotImplementedError

    def _with_dims(self, term: Any, dims: Shape) -> Any:
        raise NotImplementedError

    def term(self, node: Node) -> Any:
        """The node's value, or a list for one with several. It is written if it has not been."""
        if node not in self._terms:
            self.bind(node, self._written(node))
        return self._terms[node]

    def bind(self, node: Node, term: Any) -> None:
        if node.specs is None:
            self.e.offer_sizes(term := self._with_dims(term, node.dims))
        self._terms.maps[-1 if node in self.trace.weights else 0][node] = term

    def run(self, graph: Graph) -> list[Any]:
        for node in graph.nodes:
            self.term(node)
        return list(map(self.term, graph.outputs))

    @contextmanager
    def _within(self, graph: Graph, arguments: Sequence[Any]) -> Iterator[None]:
        """For a branch or a loop's body, whose terms do not exist outside it."""
        self._terms = self._terms.new_child()
        try:
            for node, term in zip(graph.inputs, arguments):
                self.bind(node, term)
            yield
        finally:
            self._terms = self._terms.parents

    def _lacking(self, specs: Sequence[Any], what: str) -> list[Any]:
        return self.e.several(LACKING, [], specs, what=what)
