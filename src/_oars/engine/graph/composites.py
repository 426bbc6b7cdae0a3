"""Primitives that are defined by other primitives, and stay whole for a kernel of their own."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from _oars.engine import prims
from _oars.engine.core.context import COMPILE_FROM, local, switched
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.primitive import Primitive, always
from _oars.engine.core.shapes import dense_strides
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.graph.derivatives import Derivative
from _oars.engine.graph.graph import Graph, Node, ancestors, pick
from _oars.engine.graph.tracing import Tracer, inlined

_OFF = COMPILE_FROM["0"]


def _listed(results: Any) -> list[Any]:
    return list(results) if isinstance(results, tuple | list) else [results]


def pulled_back(
    function: Callable[..., Any], inputs: Sequence[Tensor], g: Any, wanted: Sequence[Any]
) -> list[Any]:
    """The gradients of the `wanted` inputs, from those of the results, as calls of primitives."""
    tracer, needs = Tracer(), [bool(each) for each in wanted]
    with switched(interpreter=tracer, recording=False, grad_enabled=True):
        stand_ins = [
            tracer.declare(x.dims, x.dtype, dense_strides(x.dims), needed, False)
            for x, needed in zip(inputs, needs)
        ]
        tracer.graph.outputs = list(map(tracer.read, _listed(function(*stand_ins))))
    derivative = Derivative(tracer.graph, needs)
    nodes = tracer.graph.inputs + derivative.outputs
    values = dict(zip(nodes, [*inputs, *inlined(derivative.forward, inputs)]))
    given = {position: grad for position, grad in enumerate(_listed(g)) if grad is not None}
    seeds = {position: dense_strides(grad.dims) for position, grad in given.items()}
    graph, reached = derivative.backward([node.strides for node in derivative.kept], seeds, needs)
    grads = inlined(graph, [*(values[node] for node in derivative.kept), *given.values()])
    return [grads[reached.index(n)] if n in reached else None for n in range(len(inputs))]


def composites_stay_whole() -> bool:
    """Whether a plan for the CPU is being traced."""
    context = local.context
    is_traced = context.interpreter is not None and context.interpreter.knows_sizes
    return is_traced and context.compile_from != _OFF and not context.device


class Composite(Primitive):
    """`definition(*operands, options)` says what it computes, and runs in its place unless a plan
    for the CPU is being traced. With no `gradient` it gets that of its definition, so a kernel for
    a gradient needs no kernels for the higher derivatives.
    """

    def __init__(
        self,
        name: str,
        definition: Callable[..., Any],
        rule: Callable[..., Any],
        gradient: Any = None,
    ) -> None:
        def defined(g: Any, operands: Any, wanted: Any, options: Any) -> Any:
            return pulled_back(functools.partial(definition, options=options), operands, g, wanted)

        super().__init__(
            name,
            "*operands",
            rule=rule,
            reference=self._by_definition,
            gradients=[gradient or defined],
            succeeds=always,
            has_template=True,
        )
        self.definition = definition

    def run_reference(self, arrays: Sequence[np.ndarray], params: dict[str, Any]) -> Any:
        return self.reference(*arrays, **params)  # not `quietly`, which its primitives enter

    def _by_definition(self, *arrays: np.ndarray, options: Any) -> Any:
        with switched(interpreter=None, recording=False, device=None, compile_from=_OFF):
            results = self.definition(
                *[wrap(x, BY_NUMPY[x.dtype]) for x in arrays], options=options
            )
        return results.array if isinstance(results, Tensor) else tuple(x.array for x in results)

    def __call__(self, *operands: Tensor, options: Any = None) -> Any:  # type: ignore[override]
        if composites_stay_whole():
            return super().__call__(*operands, options=options)
        return self.definition(*operands, options=options)


class Match(NamedTuple):
    """A node can be `computed` another way, which skips the `inner` nodes. That function is given
    one that turns nodes into tensors, and may yet decline with None."""

    inner: Sequence[Node]
    computed: Callable[[Callable[[Node], Tensor]], Any]


# By the primitive that each ends with: finds where a program has written a Composite out.
PATTERNS: dict[Primitive | None, Callable[[Graph, Node], Match | None]] = {}


def _rebuilt(graph: Graph, matches: dict[Node, Match]) -> Graph:
    if not matches:
        return graph
    tracer = Tracer()
    new = tracer.graph
    copies: dict[Node, Any] = {x: new.input(x.dims, x.dtype, x.strides) for x in graph.inputs}

    def laid_out(x: Tensor) -> Node:  # as a primitive's result is, which its views count on
        return tracer.read(prims.copy(x))

    for node in ancestors(graph.outputs, copies):
        inputs, result = [copies[x] for x in node.inputs], None
        if node in matches:
            with tracer.literally():
                result = matches[node].computed(lambda x: tracer.tensor(copies[x]))
                if result is not None:
                    result = list(map(laid_out, result)) if node.specs else laid_out(result)
        elif node.primitive is pick and type(inputs[0]) is list:
            result = inputs[0][node.params["position"]]
        copies[node] = new.add_like(node, inputs) if result is None else result
    new.outputs, new.residuals = [copies[node] for node in graph.outputs], graph.residuals
    return new


def with_composites(graph: Graph) -> Graph:
    """With each pattern replaced, unless something else reads a value that it would skip."""
    context = local.context
    if context.compile_from == _OFF or context.device:
        return graph
    nodes = ancestors(graph.outputs)
    readers: dict[Node, set[Node | None]] = {node: set() for node in nodes}
    for reader, sources in [(None, graph.outputs), *((node, node.inputs) for node in nodes)]:
        for source in sources:
            readers[source].add(reader)
    matches = {}
    for node in nodes:
        match = PATTERNS[node.primitive](graph, node) if node.primitive in PATTERNS else None
        if match and set().union(*(readers[x] for x in match.inner)) <= {node, *match.inner}:
            matches[node] = match
    return _rebuilt(graph, matches)


def rewritten(graph: Graph, definitions: Mapping[Node, Callable[..., Any]]) -> Graph:
    """With each definition, a function of its node's inputs and params, in that node's place."""

    def defined(node: Node) -> Match:
        return Match((), lambda tensor: definitions[node](*map(tensor, node.inputs), **node.params))

    with switched(compile_from=_OFF):
        return _rebuilt(graph, {node: defined(node) for node in definitions})


def without_composites(graph: Graph) -> Graph:
    """For a device that has no kernel for them."""
    found = {x: x.primitive.definition for x in graph.nodes if isinstance(x.primitive, Composite)}
    return rewritten(graph, found)
