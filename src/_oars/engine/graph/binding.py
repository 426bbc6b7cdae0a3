"""Gives the nodes of a Graph with symbolic sizes the numbers that those stand for."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from _oars.engine.core.symbols import is_symbolic, substitution
from _oars.engine.graph.graph import Graph, Node

_new = object.__new__


def sizes_of(node: Node) -> tuple[Any, ...]:
    return node.dims, node.strides, node.offset, node.params, node.specs


class NodeBinder:
    """`nodes` stand in order. An input of one is replaced only if it is among them too."""

    def __init__(self, nodes: Sequence[Node]) -> None:
        changed = {node for node in nodes if is_symbolic(sizes_of(node))}
        for node in nodes:
            if not changed.isdisjoint(node.inputs):
                changed.add(node)
        self._changed = [node for node in nodes if node in changed]
        self._sizes = substitution([sizes_of(node) for node in self._changed])

    def __call__(self, values: dict[str, Any]) -> dict[Node, Node]:
        """The copy of each node that needs one."""
        copies: dict[Node, Node] = {}
        copied = copies.get
        for node, sizes in zip(self._changed, self._sizes(values)):
            twin = copies[node] = _new(Node)
            twin.dims, twin.strides, twin.offset, twin.params, twin.specs = sizes
            twin.id, twin.dtype, twin.primitive = node.id, node.dtype, node.primitive
            twin.value, twin._root = node.value, node._root and copied(node._root, node._root)
            twin.inputs = tuple(map(copied, node.inputs, node.inputs))
        return copies


def with_copies(graph: Graph, copies: dict[Node, Node], count: int | None = None) -> Graph:
    """The Graph, or its first `count` nodes, with those that have `copies` replaced."""
    bound, copied = copy.copy(graph), copies.get
    nodes, inputs, outputs = graph.nodes[:count], graph.inputs, graph.outputs
    bound.nodes, bound.inputs, bound.outputs = (
        list(map(copied, each, each)) for each in (nodes, inputs, outputs)
    )
    bound._known = {}
    return bound
