"""The Graph: a pure function, as a list of primitive calls with known shapes and strides."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.dim import is_known
from _oars.engine.core.dtypes import BY_NUMPY, DType
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Kind, Primitive, Spec, View, always
from _oars.engine.core.shapes import Shape, dense_strides

_ELEMENTWISE = Kind.ELEMENTWISE

pick = Primitive(  # one of a call's several results
    "pick",
    "results",
    rule=lambda results, position: results.specs[position],
    reference=lambda results, position: results[position],
    succeeds=always,
)


class Node:
    """An input, a constant (it has a `value`), or a primitive's result.

    A view's elements lie in its `root`'s buffer, from `offset` bytes in. Any other result is its
    own root, and is row-major until `simplify` chooses its layout. A call with several results
    has `specs`, and is read through `pick`.
    """

    __slots__ = (
        *("id", "primitive", "inputs", "params", "value"),
        *("dims", "dtype", "specs", "strides", "offset", "_root"),
    )

    def __init__(self, id: int, dims: Shape, dtype: DType, strides: Shape | None = None) -> None:
        self.id, self.dims, self.dtype = id, dims, dtype
        self.primitive: Primitive | None = None
        self.inputs: tuple[Node, ...] = ()
        self.params: dict[str, Any] = {}
        self.value: np.ndarray | None = None
        self.specs: list[Spec] | None = None
        self.strides = dense_strides(dims) if strides is None else strides
        self.offset = 0
        self._root: Node | None = None

    @property
    def root(self) -> Node:
        return self._root or self

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    @property
    def bytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def is_lowered(self) -> bool:
        """Whether generated code can compute it. Empty work is left to the references."""
        primitive = self.primitive
        if primitive is None or primitive.kind is Kind.VIEW or not primitive.lowering(self.inputs):
            return False
        return 0 not in self.dims and not [x for x in self.inputs if 0 in x.dims]

    def __repr__(self) -> str:
        return f"%{self.id}"


class Graph:
    """Nodes stand in order of dependence. Equal calls are made once."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self.inputs: list[Node] = []
        self.outputs: list[Node] = []
        self.residuals = 0  # how many of the last outputs may have any layout
        self._known: dict[Any, Node] = {}

    def _append(self, dims: Shape, dtype: DType) -> Node:
        node = Node(len(self.nodes), dims, dtype)
        self.nodes.append(node)
        return node

    def input(self, dims: Shape, dtype: DType, strides: Shape) -> Node:
        node = self._append(dims, dtype)
        node.strides = strides
        self.inputs.append(node)
        return node

    def constant(self, value: np.ndarray) -> Node:
        value = np.asarray(value, order="C")
        key = (value.dtype, value.shape, value.tobytes() if value.size <= 16 else id(value))
        node = self._known.get(key)
        if node is None:
            node = self._known[key] = self._append(value.shape, BY_NUMPY[value.dtype])
            node.value = value
        return node

    def call(self, primitive: Primitive, inputs: Sequence[Node], params: dict[str, Any]) -> Node:
        key = (primitive, *inputs, *params.items())
        node = self._known.get(key)
        if node is not None and primitive.kind is not Kind.EFFECT:
            return node
        spec = primitive.rule(*inputs, **params)
        specs = spec if isinstance(spec, list) else [spec]
        if primitive.kind is not _ELEMENTWISE and not all(is_known(*x.dims) for x in specs):
            raise Untraceable(f"the shape of {primitive.name}'s result depends on the data")
        layout = None
        if isinstance(primitive, View):
            layout = primitive.layout(inputs[0].dims, inputs[0].strides, **params)
            if layout is None:
                return self.call(primitive, [self.row_major(inputs[0])], params)
        node = self._known[key] = self._append(*specs[0])
        node.primitive, node.inputs, node.params = primitive, tuple(inputs), params
        if specs is spec:
            node.specs = specs
        if layout is not None:
            node._root, node.strides = inputs[0].root, layout[0]
            node.offset = inputs[0].offset + layout[1] * node.dtype.itemsize
        return node

    def row_major(self, node: Node) -> Node:
        return self.call(prims.copy, [node], {})

    def zeros(self, dims: Shape, dtype: DType) -> Node:
        return self.call(
            prims.broadcast, [self.constant(np.zeros((), dtype.numpy))], {"dims": dims}
        )

    def add_like(self, node: Node, inputs: Sequence[Node]) -> Node:
        """Repeat another graph's call or constant here."""
        if node.primitive is None:
            assert node.value is not None
            return self.constant(node.value)
        return self.call(node.primitive, inputs, node.params)

    def extract(self, inputs: Sequence[Node], outputs: Sequence[Node]) -> Graph:
        """The part that computes `outputs` from `inputs`, which may be any nodes."""
        graph = Graph()
        copies = {node: graph.input(node.dims, node.dtype, node.strides) for node in inputs}
        for node in ancestors(outputs, copies):
            copies[node] = graph.add_like(node, [copies[each] for each in node.inputs])
        graph.outputs = [copies[node] for node in outputs]
        return graph

    def __str__(self) -> str:
        lines = []
        for node in self.nodes:
            arguments = [*map(repr, node.inputs), *(f"{k}={v}" for k, v in node.params.items())]
            what = "input" if node.value is None else "constant"
            what = f"{node.primitive}({', '.join(arguments)})" if node.primitive else what
            lines.append(f"{node}: {node.dtype.label}{list(node.dims)} = {what}")
        return "\n".join([*lines, f"return {', '.join(map(repr, self.outputs))}"])


def ancestors(outputs: Iterable[Node], given: Iterable[Node] = ()) -> list[Node]:
    """The nodes that `outputs` are computed from, themselves included, short of those `given`."""
    seen, found, pending = set(given), [], list(outputs)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            found.append(node)
            pending += node.inputs
    return sorted(found, key=lambda node: node.id)


def evaluate(outputs: Sequence[Node], values: dict[Node, Any]) -> list[np.ndarray]:
    """Compute `outputs` by the references alone, starting from `values`."""
    for node in ancestors(outputs, values):
        if node.primitive is None:
            values[node] = node.value
        else:
            arrays = [values[each] for each in node.inputs]
            values[node] = node.primitive.run_reference(arrays, node.params)
    return [values[node] for node in outputs]
