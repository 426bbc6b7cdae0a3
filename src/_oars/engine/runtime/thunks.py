"""What a deferred tensor has in place of its array: a way to make the elements later."""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import switched
from _oars.engine.core.devices import Device
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Kind, Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.graph import Graph, Node, ancestors
from _oars.engine.graph.tracing import Tracer, inlined

_LONGEST = 256  # nodes of a Formula, which each change in place adds to

KeyInput = Callable[[np.ndarray | None], Tensor]  # declares a random key, or one yet to be drawn


class Thunk(abc.ABC):
    """If it `is_fixed`, it gives the same elements at any time, in any thread and in any mode."""

    device: Device | None = None  # where they will lie, if not on the host
    is_fixed = True

    def __init__(self, shape: Shape, dtype: dtypes.DType) -> None:
        self.shape, self.dtype = shape, dtype

    @abc.abstractmethod
    def compute(self) -> np.ndarray:
        """A new row-major array."""

    def traced(self, key_input: KeyInput) -> Tensor:
        raise Untraceable("its elements have no formula")


class Zeros(Thunk):
    def compute(self) -> np.ndarray:
        return np.zeros(self.shape, self.dtype.numpy)

    def traced(self, key_input: KeyInput) -> Tensor:
        return prims.copy(prims.filled(Spec(self.shape, self.dtype), 0))


class Copy(Thunk):
    """Of a tensor that borrows its memory, and so is given other memory before any write."""

    def __init__(self, borrower: Tensor) -> None:
        super().__init__(borrower.dims, borrower.dtype)
        self.borrower = borrower

    def compute(self) -> np.ndarray:
        array = self.borrower.array
        copy = array.copy()
        # Another thread may have begun to write meanwhile.
        return copy if self.borrower.array is array else self.compute()


class Formula(Thunk):
    """A Graph whose only inputs are random keys."""

    def __init__(self, graph: Graph, keys: list[np.ndarray]) -> None:
        super().__init__(graph.outputs[0].dims, graph.outputs[0].dtype)
        self._graph, self._keys = graph, keys

    def compute(self) -> np.ndarray:
        from _oars.engine.runtime.plan import Plan  # loads the compiler

        with switched(interpreter=None, recording=False, autocast=None, ran_eagerly=False):
            (result,) = Plan(self._graph).run(self._keys)
        return result.copy()  # the pool's buffers are for short lives

    def traced(self, key_input: KeyInput) -> Tensor:
        return inlined(self._graph, list(map(key_input, self._keys)))[0]


def _can_wait(node: Node) -> bool:
    """Whether it is small to keep, and cannot fail."""
    if (primitive := node.primitive) is None:
        return node.value is None or node.value.size == 1
    if (check := primitive.succeeds) is None:
        return primitive.kind not in (Kind.LIBRARY, Kind.EFFECT)
    constants = {name: getattr(node.inputs[index], "value", None) for name, index in check.reads}
    given = [(constants | node.params).get(name) for name in check.names]
    return all(each is not None for each in given) and bool(check.function(*given))


def formula_of(function: Callable[..., Any], *operands: Thunk) -> Formula | None:
    """`function` of those elements, if it can wait. Only then are its random keys drawn."""
    tracer, keys = Tracer(), list[np.ndarray | None]()

    def key_input(key: np.ndarray | None) -> Tensor:
        keys.append(key)
        return tracer.declare((), dtypes.int64, (), False, False)

    def new_keys() -> Iterator[Tensor]:
        while True:
            yield key_input(None)

    try:
        with switched(interpreter=tracer, recording=False, keys=new_keys()):
            result = function(*[each.traced(key_input) for each in operands])
            if not isinstance(result, Tensor) or result.history or vars(result):
                return None
            tracer.graph.outputs = [tracer.read(result)]
    except (Exception, Untraceable):  # the caller runs it at once, and so meets any real error
        return None
    nodes = ancestors(tracer.graph.outputs)
    if len(tracer.graph.nodes) > _LONGEST or not all(map(_can_wait, nodes)):
        return None
    return Formula(tracer.graph, [prims.next_key.reference() if k is None else k for k in keys])
