"""Runs Python code on stand-ins for arrays, and collects its primitives in a Graph."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import FrameType
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import tape
from _oars.engine.core.context import local, switched
from _oars.engine.core.dim import Dim, UnknownSize
from _oars.engine.core.dtypes import DType
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.overrides import restoring
from _oars.engine.core.primitive import Kind, Primitive
from _oars.engine.core.shapes import Shape, is_dense
from _oars.engine.core.tensor import Tensor, from_array, wrap
from _oars.engine.core.views import ViewStep, unrolled, with_view_replaced
from _oars.engine.graph.graph import Graph, Node, ancestors, evaluate, pick
from _oars.engine.graph.integers import followed

_INT32 = 1 << 31  # no integer type that is followed wraps below this


class Memory:
    """A buffer while tracing. A write gives it a new node, so the Graph stays pure."""

    __slots__ = ("node", "on_tape", "tracer")

    def __init__(self, tracer: Tracer, node: Node) -> None:
        self.tracer, self.node = tracer, node
        self.on_tape = False  # whether a write to it has changed a history


class TracedArray:
    """Stands in for a NumPy array: a view, along `path`, of a Memory."""

    __slots__ = ("_node", "_seen", "dtype", "memory", "path", "shape")

    def __init__(self, memory: Memory, path: ViewStep | None, node: Node) -> None:
        self.memory, self.path = memory, path
        self._node, self._seen = node, memory.node
        self.shape, self.dtype = node.dims, node.dtype.numpy

    @property
    def node(self) -> Node:
        """The value as it is now, after any writes."""
        if self._seen is not self.memory.node:
            node = self._seen = self.memory.node
            for step in unrolled(self.path):
                node = self.memory.tracer.call(step.primitive, [node], step.params)
            self._node = node
        return self._node

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def strides(self) -> Shape:
        if not self.memory.tracer.knows_sizes:
            raise Untraceable("it reads a tensor's strides")
        return tuple(stride * self.dtype.itemsize for stride in self._node.strides)

    @property
    def is_row_major(self) -> bool:
        return self.memory.tracer.is_row_major(self)

    @property
    def value(self) -> np.ndarray | None:
        return self.node.value

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        """The elements, if constants alone decide them."""
        return np.array(self._evaluated(self.node), dtype)

    def _evaluated(self, result: Node) -> np.ndarray:
        for node in ancestors([result]):
            is_open = node.primitive.kind is Kind.EFFECT if node.primitive else node.value is None
            if is_open or not (self.memory.tracer.knows_sizes or node.primitive is None):
                raise Untraceable("Python code reads a tensor's value")
        return evaluate([result], {})[0]

    def integers(self) -> list[Any]:
        """The same, of integers, in a flat list. One that comes from a Symbol is a Symbol."""
        is_open = any(node.primitive is prims.unknown_number for node in ancestors([self.node]))
        return (
            list(self._followed({}, self.node).flat)
            if is_open
            else np.asarray(self).ravel().tolist()
        )

    def _followed(self, known: dict[Node, np.ndarray], node: Node) -> np.ndarray:
        if node not in known:
            found = followed(node, partial(self._followed, known))
            if found is None or not all(-_INT32 <= each < _INT32 for each in found.flat):
                found = self._evaluated(node).astype(object)
            known[node] = found
        return known[node]


class Tracer:
    """The Interpreter that builds a Graph.

    The tape runs as usual while tracing. Wherever it stops a gradient that the Graph would let
    through (no_grad, stop_gradient), a `detach` goes into the Graph.
    """

    knows_sizes = True

    def __init__(self, graph: Graph | None = None) -> None:
        self.graph = graph or Graph()
        self.differentiable: set[Node] = set()
        self.walked_tape = False  # whether the function itself took gradients
        self._literal = False

    @restoring
    def literally(self) -> Iterator[None]:
        """Record calls just as they are made, with no tape and no detaching."""
        before, self._literal = self._literal, True
        try:
            with switched(interpreter=self, recording=False, grad_enabled=False):
                yield
        finally:
            self._literal = before

    def tensor(self, node: Node) -> Tensor:
        return wrap(self._fresh(node), node.dtype)

    def _fresh(self, node: Node) -> TracedArray:
        return TracedArray(Memory(self, node), None, node)

    def input(self, like: Tensor) -> Tensor:
        needs_gradient, is_leaf = like.history is not None, isinstance(like.history, tape.Leaf)
        return self.declare(like.dims, like.dtype, like.element_strides, needs_gradient, is_leaf)

    def declare(
        self, dims: Shape, dtype: DType, strides: Shape, needs_gradient: bool, is_leaf: bool
    ) -> Tensor:
        node = self.graph.input(dims, dtype, strides)
        tensor = self.tensor(node)
        if needs_gradient:
            tensor._node = tape.Leaf(tensor) if is_leaf else tape.TapeNode((), dims, dtype)
            self.differentiable.add(node)
        return tensor

    def call(self, primitive: Primitive, inputs: Sequence[Node], params: dict[str, Any]) -> Node:
        node = self.graph.call(primitive, inputs, params)
        if not self.differentiable.isdisjoint(inputs) and passes_gradient(
            node, self.differentiable
        ):
            self.differentiable.add(node)
        return node

    def array_of(self, tensor: Tensor) -> TracedArray:
        array = tensor.array
        if type(array) is not TracedArray or array.memory.tracer is not self:
            raise Untraceable("it uses a tensor from outside")
        return array

    def is_row_major(self, array: TracedArray) -> bool:
        return is_dense(array.shape, array._node.strides)

    def _stopped(self, tensor: Tensor, node: Node) -> bool:
        if self._literal or node not in self.differentiable:
            return False
        return not local.context.grad_enabled or tensor.history is None

    def read(self, tensor: Tensor) -> Node:
        node = self.array_of(tensor).node
        return self.graph.call(prims.detach, [node], {}) if self._stopped(tensor, node) else node

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor], params: dict[str, Any]) -> Any:
        node = self.call(primitive, [self.read(x) for x in inputs], params)
        if primitive.kind is Kind.VIEW:
            source = self.array_of(inputs[0])
            path = source.path
            if self._stopped(inputs[0], source.node):
                path = ViewStep(path, prims.detach, {})
            return TracedArray(source.memory, ViewStep(path, primitive, params), node)
        if node.specs is None:
            return self._fresh(node)
        positions = range(len(node.specs))
        return tuple(self._fresh(self.call(pick, [node], {"position": n})) for n in positions)

    def constant(self, array: np.ndarray) -> TracedArray:
        return self._fresh(self.graph.constant(array))

    def write(self, target: Tensor, value: Tensor) -> None:
        array, new = self.array_of(target), self.read(value)
        memory = array.memory
        hidden = self._stopped(target, memory.node)
        if new in self.differentiable and (
            hidden or any(step.primitive is prims.detach for step in unrolled(array.path))
        ):
            raise Untraceable("a detached tensor is given a history in place")
        memory.on_tape |= not hidden and not self.differentiable.isdisjoint([new, memory.node])
        with self.literally():
            old = self.tensor(memory.node)
            updated = prims.copy(with_view_replaced(old, array.path, self.tensor(new)))
            memory.node = (prims.graft(updated, old) if hidden else updated).array.node

    def before_gradients(self) -> None:
        self.walked_tape = True

    def guess(self, value: Any, keeps_sizes: bool = False) -> Any:
        raise Untraceable("Python code reads a tensor's value")

    def element(self, x: Tensor, position: int) -> Any:
        return self.guess(x)

    def value_of(self, number: Dim, asker: FrameType) -> Any:
        raise UnknownSize


def passes_gradient(node: Node, differentiable: set[Node]) -> bool:
    """Whether a gradient rule leads from `node` to one of the `differentiable` nodes."""
    primitive = node.primitive
    if primitive is None:
        return False
    if primitive is pick:
        return node.dtype.is_inexact and node.inputs[0] in differentiable
    inputs = enumerate(node.inputs)
    return any(each in differentiable and primitive.gradient(n) for n, each in inputs)


def inlined(graph: Graph, inputs: Sequence[Tensor]) -> list[Tensor]:
    """Call the primitives one by one, for the interpreter and the tape to see."""
    values: dict[Node, Any] = dict(zip(graph.inputs, inputs))
    for node in ancestors(graph.outputs, values):
        sources = [values[each] for each in node.inputs]
        if node.value is not None:
            values[node] = from_array(node.value)
        elif node.primitive is pick:
            values[node] = sources[0][node.params["position"]]
        elif node.primitive is not None:
            values[node] = node.primitive(*sources, **node.params)
    return [values[node] for node in graph.outputs]


def trace(function: Callable[..., Sequence[Tensor]], inputs: Sequence[Tensor]) -> Graph:
    """The Graph of a function that writes to none of its inputs."""
    tracer = Tracer()
    with switched(interpreter=tracer, recording=False):
        results = function(*[tracer.input(x) for x in inputs])
        tracer.graph.outputs = [tracer.read(result) for result in results]
    return tracer.graph
