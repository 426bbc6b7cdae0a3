"""Tracing where sizes may be unknown, as they are in a Program and in an exported model."""

from __future__ import annotations

from collections.abc import Sequence
from types import FrameType
from typing import Any

import numpy as np

from _oars.engine.core.dim import ANY, Condition, Dim, UnknownSize, is_known
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Kind, Primitive
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.graph import Graph, Node
from _oars.engine.graph.integers import followed, is_plain, is_small
from _oars.engine.graph.tracing import Memory, TracedArray, Tracer
from _oars.engine.graph.unknown_strides import is_surely_dense, strides_along
from _oars.engine.prims.views import ViewOrCopy


def element_of(holder: Any, position: int) -> None:
    """Marks a Dim as an element of a value."""


class OpenGraph(Graph):
    """A Graph that is never planned, so it has no layouts. Small constants are folded at once."""

    def _append(self, dims: Shape, dtype: DType) -> Node:
        self.nodes.append(node := Node(len(self.nodes), dims, dtype, ()))
        return node

    def call(self, primitive: Primitive, inputs: Sequence[Node], params: dict[str, Any]) -> Node:
        key, is_pure = (primitive, *inputs, *params.items()), primitive.kind is not Kind.EFFECT
        if is_pure and (node := self._known.get(key)) is not None:
            return node
        spec = primitive.rule(*inputs, **params)
        values = [each.value for each in inputs if each.value is not None]
        is_constant = is_pure and len(values) == len(inputs) and not isinstance(spec, list)
        if is_constant and is_small(spec) and all(map(is_plain, params.values())):
            node = self.constant(np.array(primitive.run_reference(values, params)))
        else:
            node = self._append(*(spec[0] if isinstance(spec, list) else spec))
            node.primitive, node.inputs, node.params = primitive, tuple(inputs), params
            node.specs = spec if isinstance(spec, list) else None
        self._known[key] = node
        return node


class OpenTracer(Tracer):
    """A comparison that is not proved is answered False, and goes into `conditions`.

    The trace holds only where they do. A Program makes the call again when it has real sizes, and
    an export traces the other answers too.
    """

    knows_sizes = False

    def __init__(self) -> None:
        super().__init__(OpenGraph())
        self.conditions: dict[Condition, bool] = {}
        self.guessed_values = self.guessed_sizes = False
        self._elements: dict[Node, np.ndarray] = {}

    def stand_in(self, like: Any, value: np.ndarray | None = None) -> Tensor:
        if value is not None:
            return self.tensor(self.graph.constant(value))
        return self.tensor(self.graph.input(like.dims, like.dtype, ()))

    def array_of(self, tensor: Tensor) -> TracedArray:
        is_own = type(tensor.array) is TracedArray and tensor.array.memory.tracer is self
        return tensor.array if is_own else self.outsider(tensor)

    def outsider(self, tensor: Tensor) -> TracedArray:
        """The stand-in for a tensor that the code reached by itself."""
        return self.stand_in(tensor, getattr(tensor.array, "value", None)).array

    def is_row_major(self, array: TracedArray) -> bool:
        strides = strides_along(array.memory.node, array.path)
        return strides is not None and is_surely_dense(array.shape, strides)

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor], params: dict[str, Any]) -> Any:
        result = super().apply(primitive, inputs, params)
        if (
            isinstance(primitive, ViewOrCopy)
            and strides_along(result.memory.node, result.path) is None
        ):
            copy = self._fresh(result.node)
            if not is_known(*result.memory.node.dims, *inputs[0].dims):
                self.may_share([copy.memory, result.memory])
            return copy
        return result

    def may_share(self, memories: Sequence[Memory]) -> None:
        """These are one memory for some sizes only."""

    def before_gradients(self) -> None:
        pass

    def guess(self, value: Any, keeps_sizes: bool = False) -> Any:
        self.guessed_values = True
        self.guessed_sizes |= not keeps_sizes
        return value

    def element(self, x: Tensor, position: int) -> Any:
        return self._elements_of(self.read(x)).flat[position]

    def _elements_of(self, node: Node) -> np.ndarray:
        """As ints and Dims, so that a size which passed through a tensor is still that size."""
        if node not in self._elements:
            found = followed(node, self._elements_of)
            if found is None:
                dims, whole = node.dims if is_known(*node.dims) else (1,), not node.dtype.is_inexact
                found = np.empty(dims, object)
                found.flat[:] = [Dim(element_of, (node, n), ANY, whole) for n in range(found.size)]
            self._elements[node] = found
        return self._elements[node]

    def value_of(self, number: Dim, asker: FrameType) -> Any:
        if type(number) is not Condition:
            raise UnknownSize
        return self.conditions.setdefault(number, False)
