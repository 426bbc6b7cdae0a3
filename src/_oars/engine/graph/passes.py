"""Simplifies a Graph for compiling. No rewrite changes a value, beyond the order of a sum."""

from collections.abc import Callable, Collection
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Kind, Primitive, Reduction
from _oars.engine.core.shapes import is_dense, replaced
from _oars.engine.core.symbols import is_symbolic
from _oars.engine.graph.graph import Graph, Node, ancestors, pick
from _oars.engine.graph.layouts import ArrangedGraph
from _oars.engine.graph.products import Products, Tiles
from _oars.engine.graph.spacing import Spacing

_FOLD_LIMIT = 4096  # elements; a larger constant is cheaper to compute than to load
_REWRITTEN = (prims.copy, prims.graft, prims.power)
_SEARCH_LIMIT = 32  # nodes
_FEW_PARTS = 4  # a kernel tests every element against each part of a concatenation


def simplify(
    graph: Graph,
    tiles: Tiles | None,
    frozen: Collection[int] = (),
    templates: Callable[[ArrangedGraph, Node, list[Node]], Any] | None = None,
) -> ArrangedGraph:
    """Drop dead code and no-ops, fold constants, and choose layouts. Equal calls merge as they are
    added. `frozen` has the positions of the inputs that are weights, and seldom change.
    `templates` adds a node that has a kernel of its own."""
    simple = ArrangedGraph(graph.inputs, frozen)
    products, spacing = Products(simple, tiles), Spacing(simple)
    copies: dict[Node, Any] = dict(zip(graph.inputs, simple.inputs))
    for node in ancestors(graph.outputs, copies):
        inputs = [copies[each] for each in node.inputs]
        if node.primitive is None:
            copies[node] = simple.add_like(node, inputs)
        elif node.primitive is pick and type(inputs[0]) is list:  # of a template
            copies[node] = inputs[0][node.params["position"]]
        elif node.primitive.kind is Kind.CONTRACTION:
            copies[node] = (templates and templates(simple, node, inputs)) or products.add(
                node, *inputs
            )
        elif templates and node.primitive.has_template and not _is_rewritten(node, inputs):
            copies[node] = templates(simple, node, inputs) or simple.add_like(node, inputs)
        else:
            copies[node] = spacing.add(node, inputs) or _rewritten(simple, node, inputs)
    exact = len(graph.outputs) - graph.residuals
    for position, node in enumerate(graph.outputs):
        # Callers count on each result's strides, and a rewrite may have changed them.
        is_promised = position < exact and is_dense(node.dims, node.strides)
        simple.outputs.append(simple.row_major(copies[node]) if is_promised else copies[node])
    return simple


def _is_rewritten(node: Node, inputs: list[Node]) -> bool:
    """Whether it folds, or is a concatenation of a few parts that need not be in memory first."""
    if all(x.value is not None for x in inputs) and _is_foldable(node):
        return True
    is_few = node.primitive is prims.concatenate and len(inputs) <= _FEW_PARTS
    is_given = [x.primitive is None and x.value is None for x in inputs]
    return is_few and not any(is_given) and any(x.root.primitive for x in inputs)


def _rewritten(graph: Graph, node: Node, inputs: list[Node]) -> Node:
    primitive = node.primitive
    assert primitive is not None
    is_plain = primitive.kind is Kind.ELEMENTWISE and primitive not in _REWRITTEN
    if (
        is_plain
        and inputs[0].value is None
        and prims.broadcast not in [x.primitive for x in inputs]
    ):
        return graph.call(primitive, inputs, node.params)  # most nodes, so they come first
    if primitive in (prims.detach, prims.by_rows) or _shows_the_same(node, inputs):
        return inputs[0]
    if _only_copies(node):
        return inputs[0] if _is_fresh(inputs[0]) else graph.call(prims.copy, inputs[:1], {})
    if primitive is prims.reshape and inputs[0].primitive is prims.reshape:
        inputs = list(inputs[0].inputs)
        if inputs[0].dims == node.dims:
            return inputs[0]
    if primitive is prims.place and inputs[1].dims == node.dims and _is_fresh(inputs[1]):
        return inputs[1]
    if primitive is prims.concatenate and len(inputs) <= _FEW_PARTS and node.size:
        return _concatenation_as_places(graph, node, inputs)
    if primitive.kind is Kind.ELEMENTWISE and any(
        each.primitive is prims.broadcast for each in inputs
    ):
        # Compute on the few elements that there are, and broadcast the result.
        inputs = [each.inputs[0] if each.primitive is prims.broadcast else each for each in inputs]
        small = _elementwise(graph, primitive, inputs, node.params)
        return (
            small
            if small.dims == node.dims
            else graph.call(prims.broadcast, [small], {"dims": node.dims})
        )
    if primitive is prims.reduce_sum and (rows := _rows_within(inputs[0], node.params["axes"])):
        return _sum_by_rows(graph, inputs[0], rows, node.params["axes"])
    return _elementwise(graph, primitive, inputs, node.params)


def _elementwise(
    graph: Graph, primitive: Primitive, inputs: list[Node], params: dict[str, Any]
) -> Node:
    is_power = primitive is prims.power and inputs[0].dtype is dtypes.float32
    if is_power and primitive.rule(*inputs).dims != inputs[0].dims:  # take each logarithm once
        inputs = [graph.call(prims.wide_log2, inputs[:1], {}), *inputs]
        primitive = prims.power_from_log2
    return _called(graph, primitive, inputs, params)


def _rows_within(x: Node, axes: tuple[int, ...]) -> tuple[int, ...]:
    """The axes of a reduction that `x` is computed from, if they are some but not all of `axes`."""
    pending, seen = [x], set[Node]()
    while pending and len(seen) < _SEARCH_LIMIT:
        node = pending.pop()
        seen.add(node)
        if isinstance(node.primitive, Reduction):
            rows = node.params["axes"]
            if node.inputs[0].dims == x.dims and set(rows) < set(axes) and len(x.dims) - 1 in rows:
                return rows
        elif node.primitive and (
            node.primitive.kind is Kind.ELEMENTWISE or node.primitive is prims.reshape
        ):
            pending += sorted(set(node.inputs) - seen, key=lambda each: (-each.size, each.id))
    return ()


def _sum_by_rows(graph: Graph, x: Node, rows: tuple[int, ...], axes: tuple[int, ...]) -> Node:
    """Summing each row first lets that join the kernel which has the row in cache."""
    total = graph.call(prims.convert, [x], {"dtype": x.dtype.wide})
    for some in (rows, axes):
        if any(total.dims[axis] != 1 for axis in some):
            total = graph.call(prims.reduce_sum, [total], {"axes": some})
    return graph.call(prims.convert, [total], {"dtype": x.dtype})


def _called(graph: Graph, primitive: Primitive, inputs: list[Node], params: dict[str, Any]) -> Node:
    node = graph.call(primitive, inputs, params)
    values = [each.value for each in inputs if each.value is not None]
    if len(values) == len(inputs) and _is_foldable(node):
        return graph.constant(primitive.run_reference(values, params))
    return node


def _concatenation_as_places(graph: Graph, node: Node, parts: list[Node]) -> Node:
    axis, start = node.params["axis"], 0
    whole = graph.zeros(node.dims, node.dtype)
    for part in (each for each in parts if each.size):
        starts = replaced((0,) * len(node.dims), axis, start)
        whole = graph.call(prims.place, [whole, part], {"starts": starts})
        start += part.dims[axis]
    return whole


def _is_fresh(node: Node) -> bool:
    """Whether it is a whole result, perhaps transposed or reshaped. A copy of that adds nothing."""
    while node.primitive in (prims.transpose, prims.reshape):
        node = node.inputs[0]
    return node.primitive is not None and node.root is node


def _only_copies(node: Node) -> bool:
    if isinstance(node.primitive, Reduction):
        return node.dims == node.inputs[0].dims
    return node.primitive in (prims.copy, prims.graft)


def _shows_the_same(node: Node, inputs: list[Node]) -> bool:
    if node.primitive in (prims.reshape, prims.broadcast):
        return node.dims == inputs[0].dims
    if node.primitive is prims.transpose:
        return node.params["perm"] == tuple(range(len(node.dims)))
    if node.primitive is prims.window:
        return node.dims == inputs[0].dims and all(step == 1 for step in node.params["steps"])
    return False


def _is_foldable(node: Node) -> bool:
    assert node.primitive is not None
    if node.primitive in (prims.broadcast, prims.iota):  # free inside a kernel
        return False
    if is_symbolic(node.params):
        return False
    return (
        node.primitive.kind is not Kind.EFFECT and node.specs is None and node.size <= _FOLD_LIMIT
    )
