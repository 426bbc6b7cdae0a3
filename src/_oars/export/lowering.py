"""The pass from a traced Graph to a Model of PIR operators."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.dim import UnknownSize, surely, unknown
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.graph.graph import Graph, Node, pick
from _oars.engine.runtime.trees import map_leaves
from _oars.export import nodes, primitives
from _oars.export.emitter import Emitter, Term, Unexportable, prune
from _oars.export.nodes import OpCall, Trace
from _oars.export.walking import LACKING, Lowering
from _oars.export.writers import WRITERS
from _oars.formats.model import Block, Model


class _Lowering(Lowering):
    e: Emitter

    def __init__(self, trace: Trace) -> None:
        super().__init__(trace)
        self.e = Emitter(self.term)
        self._structural: dict[Any, Any] = {
            nodes.composite: self._composite,
            nodes.branch: self._branch,
            nodes.loop: self._loop,
            nodes.refusal: lambda specs, what: self._lacking(specs, what),
        }

    def _with_dims(self, term: Term, dims: Shape) -> Term:
        return term._replace(dims=dims)

    def _written(self, node: Node) -> Any:
        primitive, inputs = node.primitive, list(map(self.term, node.inputs))
        if primitive is None:
            if node.value is None:
                return self.e.parameter(*self.trace.weights[node])
            return self.e.constant(node.value)
        if primitive is pick:
            return inputs[0][node.params["position"]]
        if primitive in self._structural:
            return self._structural[primitive](*inputs, **node.params)
        spec = node.specs or Spec(node.dims, node.dtype)
        try:
            if primitive.name not in primitives.WRITERS:
                raise Unexportable
            return primitives.WRITERS[primitive.name](self.e, spec, *inputs, **node.params)
        except (Unexportable, UnknownSize):
            found = self._lacking(node.specs or [node], self.trace.origins[node])
            return found if node.specs else found[0]

    def _composite(self, *_: Term, specs: tuple, call: OpCall, definition: Graph) -> list[Term]:
        given = map_leaves(lambda x: self.term(x) if isinstance(x, Node) else x, call.arguments)
        like = list(specs) if len(specs) > 1 else specs[0]
        try:
            terms = WRITERS[call.op](self.e, like, SimpleNamespace(**given))
        except (Unexportable, UnknownSize):
            return self.run(definition)
        return [terms] if isinstance(terms, Term) else terms

    def _block(self, graph: Graph, packed: Sequence[int] = ()) -> Block:
        """It yields the outputs, and then the shapes of those that are `packed`."""
        arguments = [self.e.declare(node, -1) for node in graph.inputs]
        block = Block([each.id for each in arguments])
        with self.e.within(block), self._within(graph, arguments):
            # Paddle wants a block to yield values of its own.
            outputs = self.run(graph)
            results = [
                self._packed(x) if n in packed else self.e.op("assign", [x], x)
                for n, x in enumerate(outputs)
            ]
            results += [self.e.shape(outputs[n]) for n in packed]
            block.results = [each.id for each in results]
        return block

    def _packed(self, x: Term) -> Term:
        """Its elements, and one more."""
        line = Spec((unknown(),), x.dtype)
        if x.dtype.is_complex:  # for which Paddle has no `flatten`
            flat = self.e.reshape(x, (math.prod(x.dims),))
        else:
            flat = self.e.op("flatten", [x], line, start_axis=0, stop_axis=x.ndim - 1)
        spare = self.e.constant(np.zeros(1, x.dtype.numpy))
        return primitives.WRITERS["concatenate"](self.e, line, flat, spare, axis=0)

    def _joined(
        self, name: str, inputs: Sequence[Term], specs: tuple, *blocks: Block
    ) -> list[Term]:
        terms = self.e.several(name, inputs, specs)
        self.e.block.operators[-1].blocks = list(blocks)
        return terms

    def _branch(self, test: Term, specs: tuple, arms: Sequence[Graph]) -> list[Term]:
        """Paddle's `if` passes on no empty tensor: its result stays what an earlier run left."""
        frail = [n for n, x in enumerate(specs) if not surely(math.prod(x.dims) > 0)]
        shapes = [Spec((len(specs[n].dims),), dtypes.int64) for n in frail]
        blocks = [self._block(each, frail) for each in arms]
        given = [Spec((unknown(),), x.dtype) if n in frail else x for n, x in enumerate(specs)]
        terms = self._joined("if", [test], (*given, *shapes), *blocks)
        for n, shape in zip(frail, terms[len(specs) :]):
            flat = primitives.window(
                self.e, given[n], terms[n], (0,), (-1,), (1,)
            )  # all but the last
            terms[n] = self.e.op("reshape", [flat, shape], specs[n])
        return terms[: len(specs)]

    def _loop(self, *inputs: Term, specs: tuple, body: Graph) -> list[Term]:
        # Paddle's loop overwrites its condition and frees its operands, even if others read them.
        copies = [self.e.op("assign", [each], each) for each in inputs]
        return self._joined("while", copies, specs, self._block(body))


def as_model(trace: Trace, input_names: Sequence[str]) -> Model:
    lowering = _Lowering(trace)
    model = lowering.e.model
    for name, node in zip(input_names, trace.graph.inputs):
        lowering.bind(node, term := lowering.e.declare(node))
        model.inputs[name] = term.id
    results, latest = lowering.run(trace.graph), dict[int, Term]()
    for n, term in enumerate(results):
        if term.id in latest:  # Paddle fetches a value once, and would merge two copies of one
            results[n] = lowering.e.op("assign", [latest[term.id]], term)
        latest[term.id] = results[n]
    model.outputs = [(f"fetch_name_{n}", each.id) for n, each in enumerate(results)]
    prune(model.body, needed := {value for _, value in model.outputs})
    if lacking := [x.attributes["what"] for x in model.body.walk() if x.name == LACKING]:
        raise ValueError(f"these ops cannot be exported: {'; '.join(dict.fromkeys(lacking))}")
    model.parameters = {name: id for name, id in model.parameters.items() if id in needed}
    model.weights = {name: model.weights[name] for name in model.parameters}
    return model
