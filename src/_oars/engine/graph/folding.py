"""Takes out of a Graph what depends on weights alone, to be computed only when they change."""

from typing import Any, NamedTuple

import numpy as np

from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.shapes import Shape
from _oars.engine.graph.graph import Node, ancestors
from _oars.engine.graph.layouts import ArrangedGraph


class Recipe(NamedTuple):
    """The part taken out, as a value: Graphs for other sizes of the data give an equal one.

    Its inputs, constants and calls are numbered in that order.
    """

    inputs: tuple[tuple[Shape, DType, Shape], ...]
    constants: tuple[tuple[Shape, DType, bytes], ...]
    calls: tuple[tuple[Primitive, tuple[int, ...], tuple[tuple[str, Any], ...]], ...]
    outputs: tuple[int, ...]

    def graph(self) -> ArrangedGraph:
        inputs = [Node(0, dims, dtype) for dims, dtype, _ in self.inputs]
        for node, (_, _, strides) in zip(inputs, self.inputs):
            node.strides = strides
        graph = ArrangedGraph(inputs)
        nodes = graph.inputs.copy()
        for dims, dtype, data in self.constants:
            nodes.append(graph.constant(np.frombuffer(data, dtype.numpy).reshape(dims)))
        for primitive, sources, params in self.calls:
            nodes.append(graph.call(primitive, [nodes[n] for n in sources], dict(params)))
        graph.outputs = [nodes[n] for n in self.outputs]
        return graph


class Folded(NamedTuple):
    recipe: Recipe
    weights: list[int]  # the positions of the Graph's inputs that it takes
    results: list[int]  # the nodes that it gives, which the Graph now treats as inputs


def fold(graph: ArrangedGraph) -> Folded | None:
    frozen = graph.frozen
    read = {
        source.root
        for node in (graph.nodes if frozen else ())
        if node not in frozen
        for source in node.inputs
        if source in frozen
    }
    read -= {node.root for node in graph.outputs}  # a caller may write to those
    results = sorted((node for node in read if node.primitive), key=lambda node: node.id)
    if not results:
        return None
    nodes = ancestors(results)
    inputs = [node for node in nodes if node.primitive is None and node.value is None]
    constants = [(node, node.value) for node in nodes if node.value is not None]
    calls = [(node, node.primitive) for node in nodes if node.primitive is not None]
    numbers = {node: n for n, node in enumerate([*inputs, *(x for x, _ in constants + calls)])}
    recipe = Recipe(
        tuple((node.dims, node.dtype, node.strides) for node in inputs),
        tuple((node.dims, node.dtype, value.tobytes()) for node, value in constants),
        tuple(
            (primitive, tuple(numbers[x] for x in node.inputs), tuple(node.params.items()))
            for node, primitive in calls
        ),
        tuple(numbers[node] for node in results),
    )
    for node in results:
        node.primitive, node.inputs, node.params = None, (), {}
    return Folded(recipe, [node.id for node in inputs], [node.id for node in results])
