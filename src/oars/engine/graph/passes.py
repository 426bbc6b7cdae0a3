"""Simplifies a Graph for compiling. Every rewrite here gives the same bits, NaN and -0 included."""

from oars.engine import prims
from oars.engine.core.primitive import Kind, Reduction
from oars.engine.graph.graph import Graph, Node, ancestors

_FOLD_LIMIT = 4096  # elements; a larger constant is cheaper to compute than to load


def simplify(graph: Graph) -> Graph:
    """Drop dead code and no-ops, and fold constants. Building a Graph merges equal calls."""
    simple = Graph()
    copies = {node: simple.input(node.dims, node.dtype, node.strides) for node in graph.inputs}
    for node in ancestors(graph.outputs, copies):
        copies[node] = _rewritten(simple, node, [copies[each] for each in node.inputs])
    simple.outputs = [copies[node] for node in graph.outputs]
    return simple


def _rewritten(graph: Graph, node: Node, inputs: list[Node]) -> Node:
    primitive = node.primitive
    if primitive is None:
        return graph.add_like(node, inputs)
    if primitive is prims.detach or _shows_the_same(node, inputs):
        return inputs[0]
    if _only_copies(node):
        is_fresh = inputs[0].primitive is not None and inputs[0].root is inputs[0]
        return inputs[0] if is_fresh else graph.call(prims.copy, inputs[:1], {})
    if primitive is prims.reshape and inputs[0].primitive is prims.reshape:
        inputs = list(inputs[0].inputs)
        if inputs[0].dims == node.dims:
            return inputs[0]
    values = [each.value for each in inputs if each.value is not None]
    if len(values) == len(inputs) and _is_foldable(node):
        return graph.constant(primitive.run_reference(values, node.params))
    return graph.call(primitive, inputs, node.params)


def _only_copies(node: Node) -> bool:
    if isinstance(node.primitive, Reduction):
        return node.dims == node.inputs[0].dims
    return node.primitive in (prims.copy, prims.graft)


def _shows_the_same(node: Node, inputs: list[Node]) -> bool:
    if node.primitive in (prims.reshape, prims.broadcast):
        return node.dims == inputs[0].dims
    if node.primitive is prims.window:
        return node.dims == inputs[0].dims and all(step == 1 for step in node.params["steps"])
    return False


def _is_foldable(node: Node) -> bool:
    assert node.primitive is not None
    if node.primitive in (prims.broadcast, prims.iota):  # free inside a kernel
        return False
    return (
        node.primitive.kind is not Kind.EFFECT and node.specs is None and node.size <= _FOLD_LIMIT
    )
