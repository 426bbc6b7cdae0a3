"""The record of a template: what it matches, the layouts that it wants, its tasks and its code."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from _oars.engine import prims
from _oars.engine.compiler.target import Target
from _oars.engine.compiler.templates.writer import Writer
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.core.symbols import Symbol
from _oars.engine.graph.graph import Node, pick
from _oars.engine.graph.layouts import ArrangedGraph, lies_in, order_of, row_major

TEMPLATES: dict[str, Template] = {}  # by the name of the primitive that each matches


class Work(NamedTuple):
    """A launch is `items` that tasks share, of about `cost` instructions each."""

    items: int
    cost: int
    variant: Hashable = None  # all that the code depends on, but its arrays' dtypes and ranks
    numbers: Sequence[int] = ()
    grain: int = 1  # that a task's count of items is a multiple of


def _no_room(*arrays: np.ndarray, **params: Any) -> Any:
    raise MemoryError("there is no room for a kernel's working space")


class Template(Primitive):
    """It takes the place of the primitive that it matches, in a plan for the CPU.

    Its kernel gives up only for want of memory, so `prepare` must have indices checked beforehand.
    """

    takes_any_number = False  # of inputs, of which `emit` is given the first

    def __init__(self, matches: str) -> None:
        super().__init__(
            f"{matches} as a template",
            "*inputs",
            rule=_as_given,
            reference=_no_room,
            has_template=True,
        )
        self.matches, TEMPLATES[matches] = matches, self

    def __repr__(self) -> str:
        return self.matches

    def prepare(self, graph: ArrangedGraph, node: Node, *inputs: Any, **_: Any) -> Any:
        """Add the node, by `call`, with its inputs laid out, and give its result or a list.

        None leaves it to its reference.
        """
        raise NotImplementedError

    def work_of(self, node: Node, threads: int) -> Work:
        """No result may depend on the `threads`. Sizes may be Symbols."""
        raise NotImplementedError

    def emit(self, k: Writer, variant: Any, /, *arrays: Any, **_: Any) -> None:
        """The arrays are the results, and then the inputs."""
        raise NotImplementedError

    def call(self, graph: ArrangedGraph, specs: Any, *inputs: Node, **params: Any) -> Any:
        """For a list of `specs` it gives a list, of the nodes that come next in the Graph."""
        if not isinstance(specs, list):
            return graph.call(self, inputs, params | {"specs": specs})
        node = graph.call(self, inputs, params | {"specs": tuple(specs)})
        return [graph.call(pick, [node], {"position": n}) for n in range(len(specs))]

    def source(
        self, kinds: Sequence[tuple[DType, int]], numbers: int, variant: Any, target: Target
    ) -> str:
        k = Writer(target, numbers)
        self.emit(k, variant, *k.arrays(kinds))
        return k.finish()


def _as_given(*inputs: Spec, specs: Any, **params: Any) -> Any:
    return specs if type(specs) is Spec else list(specs)


def prepared(graph: ArrangedGraph, node: Node, inputs: Sequence[Node]) -> Any:
    """`node` with these inputs, if a template takes it. Empty work is left to the references."""
    assert node.primitive is not None
    template = TEMPLATES.get(node.primitive.name)
    values: list[Any] = [*(node.specs or ()), node, *inputs]
    if template is None or any(0 in x.dims for x in values):
        return None
    return template.prepare(graph, node, *inputs)


def is_real(dtype: DType) -> bool:
    return dtype in dtypes.REALS and dtype is not dtypes.bool


def reshaped(graph: ArrangedGraph, x: Node, *dims: int) -> Node:
    return x if x.dims == dims else graph.call(prims.reshape, [x], {"dims": dims})


def dense(graph: ArrangedGraph, x: Node, *dims: int) -> Node:
    """Row-major, in that shape. A kernel only reads it, so a copy's source will do."""
    while x.primitive is prims.copy and lies_in(row_major(len(x.dims)), x.inputs[0]):
        x = x.inputs[0]
    return reshaped(graph, graph.row_major(x), *dims)


def number(graph: ArrangedGraph, value: int) -> Node:
    if type(value) is Symbol:
        return graph.call(prims.unknown_number, [], {"value": value, "dtype": dtypes.int64})
    return graph.constant(np.array(value, np.int64))


def memory_order(x: Node) -> Shape:
    """That of its axes if it is dense, so that images stay channels-last; or else row-major."""
    order = order_of(x)
    return order if lies_in(order, x) else row_major(len(x.dims))


def around(
    graph: ArrangedGraph, x: Node, axis: int, order: Shape
) -> tuple[Node, int, int, Callable[[Node, int], Node]]:
    """`x` with its axes in `order`; how many lines lie outside and inside of `axis`; and the way
    back, for a row-major result with some size along that axis."""
    x, at = graph.transposed(x, order), order.index(axis)
    before, after = x.dims[:at], x.dims[at + 1 :]

    def restored(result: Node, size: int) -> Node:
        result = reshaped(graph, result, *before, size, *after)
        return graph.transposed(result, prims.inverse_permutation(order))

    return x, math.prod(before), math.prod(after), restored
