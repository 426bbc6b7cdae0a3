"""The pass from a traced Graph to a Block of ONNX operators."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Collection, Sequence
from types import SimpleNamespace
from typing import Any

from _oars.engine.core import dtypes
from _oars.engine.core.dim import UnknownSize
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.graph.graph import Graph, Node, pick
from _oars.engine.runtime.trees import map_leaves
from _oars.export import nodes
from _oars.export.nodes import OpCall, Trace
from _oars.export.walking import LACKING, Lowering
from _oars.onnx import layers, randomness, ranges, recurrent, regions, resampling, suppression
from _oars.onnx.emitter import Emitter
from _oars.onnx.tables import PRIMITIVES, WHOLE_OPS
from _oars.onnx.terms import Block, Term, Unexportable

# These modules, and those that they import, add their writers to the tables.
__all__ = [
    "as_block",
    "layers",
    "randomness",
    "ranges",
    "recurrent",
    "regions",
    "resampling",
    "suppression",
]


def _check_dtypes(values: Sequence[Any]) -> None:
    for each in values:
        if each.dtype not in dtypes.REALS:
            raise Unexportable(f"ONNX Runtime does not compute in {each.dtype.label}")


def _why(error: Exception) -> str:
    return f" ({error})" if type(error) is Unexportable and error.args else ""


class _Lowering(Lowering):
    e: Emitter

    def __init__(self, trace: Trace, opset: int) -> None:
        super().__init__(trace)
        self.e = Emitter(opset, self.term)
        self._structural: dict[Any, Any] = {
            nodes.composite: self._composite,
            nodes.branch: self._branch,
            nodes.loop: self._loop,
            nodes.refusal: self._lacking,
        }

    def _with_dims(self, term: Term, dims: Shape) -> Term:
        return dataclasses.replace(term, dims=dims)

    def _written(self, node: Node) -> Any:
        primitive, inputs = node.primitive, list(map(self.term, node.inputs))
        if primitive is None:
            if node.value is None:
                return self.e.weight(*self.trace.weights[node][:2])
            return self.e.constant(node.value)
        if primitive is pick:
            return inputs[0][node.params["position"]]
        specs = node.specs or [Spec(node.dims, node.dtype)]
        try:
            if primitive in self._structural:
                return self._structural[primitive](*inputs, **node.params)
            _check_dtypes([*inputs, *specs])
            if primitive not in PRIMITIVES:
                raise Unexportable
            return PRIMITIVES[primitive](self.e, node.specs or specs[0], *inputs, **node.params)
        except (Unexportable, UnknownSize) as error:
            found = self._lacking(specs, self.trace.origins[node] + _why(error))
            return found if node.specs else found[0]

    def _composite(
        self, *inputs: Term, specs: tuple, call: OpCall, definition: Graph
    ) -> list[Term]:
        given = map_leaves(lambda x: self.term(x) if isinstance(x, Node) else x, call.arguments)
        like = list(specs) if len(specs) > 1 else specs[0]
        try:
            _check_dtypes(inputs)
            terms = WHOLE_OPS[call.op](self.e, like, SimpleNamespace(**given))
        except (Unexportable, UnknownSize) as error:
            if _why(error) and any(x.primitive is nodes.refusal for x in definition.nodes):
                raise
            return self.run(definition)
        return [terms] if isinstance(terms, Term) else terms

    def _inner(self, graph: Graph, *arguments: Term) -> list[Term]:
        with self._within(graph, arguments):
            return self.run(graph)

    def _branch(self, test: Term, specs: tuple, arms: Sequence[Graph]) -> list[Term]:
        return self.e.branch(test, [functools.partial(self._inner, arm) for arm in arms], specs)

    def _loop(self, test: Term, *state: Term, specs: tuple, body: Graph) -> list[Term]:
        return self.e.loop(test, state, functools.partial(self._inner, body), body.inputs, specs)


def as_block(
    trace: Trace, input_names: Sequence[str], kept: Collection[Any], opset: int
) -> tuple[Block, list[Term]]:
    """And its constants. An input that the results do not need stays only if it is `kept`."""
    lowering = _Lowering(trace, opset)
    e, block, graph = lowering.e, lowering.e.block, trace.graph
    inputs = list(map(e.declare, input_names, graph.inputs))
    block.outputs = [e.declare(f"fetch_name_{n}", each) for n, each in enumerate(graph.outputs)]
    for node, term in zip(graph.inputs, inputs):
        lowering.bind(node, term)
    results = lowering.run(graph)
    if block.checks:  # a runtime may drop what no output needs
        results[0] = e.all_checks().choose(results[0], results[0])
    for result, output in zip(results, block.outputs):
        result.apply("Identity")
        block.operators[-1].outputs = [output]
    block.prune(needed := set[str]())
    block.inputs = [each for each in inputs if each.name in kept or each.name in needed]
    if lacking := [x.attributes["what"] for x in block.walk() if x.type == LACKING]:
        raise Unexportable(f"these ops cannot be exported: {'; '.join(dict.fromkeys(lacking))}")
    _check_dtypes([*block.inputs, *block.outputs])
    return block, [each for each in e.constants if each.name in needed]
