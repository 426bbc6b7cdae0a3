"""Traces a function with its branches, loops and writes, for sizes that may be unknown."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.devices import REAL
from _oars.engine.core.dim import Condition, Dim, is_known, surely, unknown
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.graph import Graph, Node, pick
from _oars.engine.graph.integers import is_small
from _oars.engine.graph.tracing import Memory, TracedArray
from _oars.engine.graph.unknown_sizes import OpenTracer
from _oars.engine.runtime.trees import leaves, map_leaves, outline, with_leaves
from _oars.export import nodes
from _oars.export.nodes import Trace, Weight
from _oars.formats.model import NESTING_LIMIT
from _oars.ops.creation.conversion import as_tensor

_ESCAPED = "it uses a tensor that a branch or loop made, and did not return"
_MAYBE_WRITTEN = (
    "it uses a tensor that an earlier write reaches for some sizes only; clone it first"
)


class Path(NamedTuple):
    """One way through some code: the calls that it made, and what it returned."""

    graph: Graph
    result: Any


class _Scope:
    """The function, a branch's arm or a loop's body, or one run of an op within them."""

    def __init__(self, outer: _Scope | None, answers: Iterable[bool] | None = None) -> None:
        self.outer, self.graph = outer, Graph()
        self.answers = None if answers is None else list(answers)  # an op's, to its first questions
        self.asked: list[Condition] = []
        self.memories: set[Memory] = set()  # those that were made in it
        self.wrote_outside = False


class BlockTracer(OpenTracer):
    def __init__(self) -> None:
        super().__init__()
        self._scope = _Scope(None)
        self.trace = Trace(self._scope.graph, {}, {})
        self._outsiders: dict[int, tuple[Any, TracedArray]] = {}
        self._sharing: dict[Memory, set[Memory]] = {}  # each group is one memory for some sizes
        self._unusable: dict[Memory, str] = {}  # and why
        self._depth = 0

    def _fresh(self, node: Node) -> TracedArray:
        array = super()._fresh(node)
        self._scope.memories.add(array.memory)
        return array

    def array_of(self, tensor: Tensor) -> TracedArray:
        array = super().array_of(tensor)
        if array.memory in self._unusable:
            raise Untraceable(self._unusable[array.memory])
        return array

    def outsider(self, tensor: Tensor) -> TracedArray:
        array, is_weight = tensor.array, getattr(tensor, "persistable", False)
        if type(array) not in REAL:
            raise Untraceable("it uses a value of another Program or trace")
        if id(array) not in self._outsiders:
            if is_small(tensor) and not is_weight:
                node = self.graph.constant(np.array(array))
            else:
                node, name = self.graph.input(tensor.dims, tensor.dtype, ()), "constant"
                name = tensor.name if is_weight else name
                self.trace.weights[node] = Weight(np.asarray(array), name, tensor.stop_gradient)
            self._outsiders[id(array)] = array, super()._fresh(node)
        return self._outsiders[id(array)][1]

    def call(self, primitive: Primitive, inputs: Sequence[Node], params: dict[str, Any]) -> Node:
        node = super().call(primitive, inputs, params)
        self._scope.graph.nodes.append(node)
        return node

    def write(self, target: Tensor, value: Tensor) -> None:
        array, scope = self.array_of(target), self._scope
        while array.memory not in scope.memories:
            if scope.answers is None or scope.outer is None:
                raise Untraceable("it writes to a tensor from outside the function, branch or loop")
            scope.wrote_outside, scope = True, scope.outer
        super().write(target, value)
        for other in self._sharing.get(array.memory, set()) - {array.memory}:
            self._unusable[other] = _MAYBE_WRITTEN
        if array.path is None:
            array.shape = array.node.dims

    def may_share(self, memories: Sequence[Memory]) -> None:
        group = set(memories).union(*(self._sharing.get(each, ()) for each in memories))
        self._sharing.update(dict.fromkeys(group, group))

    def before_gradients(self) -> None:
        raise Untraceable("it takes a gradient")

    @contextmanager
    def _within(self, answers: Iterable[bool] | None = None) -> Iterator[_Scope]:
        before = self._scope, self.conditions, self.guessed_values
        self._scope, self.conditions = _Scope(self._scope, answers), self.conditions.copy()
        self.guessed_values = False
        try:
            yield self._scope
        finally:
            if answers is not None:
                before[0].memories |= self._scope.memories
            else:
                self._unusable.update(dict.fromkeys(self._scope.memories, _ESCAPED))
            self._scope, self.conditions, self.guessed_values = before

    def _several(self, primitive: Primitive, inputs: Sequence[Node], **params: Any) -> list[Tensor]:
        params["specs"] = tuple(params["specs"])
        if not params["specs"]:
            return []
        node = self.call(primitive, inputs, params)
        places = range(len(params["specs"]))
        return [self.tensor(self.call(pick, [node], {"position": n})) for n in places]

    def _ended(self, result: Any) -> Path:
        self._scope.graph.outputs = list(map(self.read, tensors_in(result)))
        return Path(self._scope.graph, result)

    def _branch(self, test: Node, first: Graph, second: Graph) -> list[Tensor]:
        if not first.outputs:  # a node has results, though these arms can only assert
            first.outputs = second.outputs = [test]
        specs = map(_either, first.outputs, second.outputs)
        return self._several(nodes.branch, [test], specs=specs, arms=(first, second))

    def _block(
        self, function: Callable[..., Any], specs: Sequence[Spec] = (), given: Any = None
    ) -> Path:
        """`given` has the conditions whose outcome is known in it."""
        self._depth += 1
        try:
            if self._depth > NESTING_LIMIT:
                raise Untraceable(f"branches and loops nest more than {NESTING_LIMIT} deep")
            with self._within() as scope:
                self.conditions |= given or {}
                arguments = list(map(self.stand_in, specs))
                scope.graph.inputs = list(map(self.read, arguments))
                return self._ended(_as_tensors(function(*arguments)))
        finally:
            self._depth -= 1

    def _condition(self, condition: Any) -> Node:
        if isinstance(condition, Dim):
            return self.read(prims.constant(condition, dtypes.bool))
        test = as_tensor(condition)
        return self.read(
            prims.cast(prims.reshape(test, dims=()) if test.ndim else test, dtypes.bool)
        )

    def branch(self, condition: Any, functions: Sequence[Callable[[], Any]]) -> Any:
        test, is_size = self._condition(condition), type(condition) is Condition
        first, second = (
            self._block(function, given=is_size and {condition: holds})
            for function, holds in zip(functions, (True, False))
        )
        if outline(first.result, Tensor, []) != outline(second.result, Tensor, []):
            raise ValueError("cond: the branches return different structures")
        return with_leaves(first.result, Tensor, self._branch(test, first.graph, second.graph))

    def loop(self, test: Callable[..., Any], step: Callable[..., Any], start: list[Any]) -> Any:
        """A size that the body changes is unknown in it, so the body is traced until none does."""
        start = _as_tensors(start)
        inputs = [self._condition(test(*start)), *map(self.read, tensors_in(start))]
        specs, changing = [Spec(x.dims, x.dtype) for x in inputs[1:]], set[Any]()

        def body(*flat: Tensor) -> list[Any]:
            state = _as_tensors(step(*with_leaves(start, Tensor, flat)))
            return [self.tensor(self._condition(test(*state))), state]

        while True:
            graph = self._block(body, specs).graph
            ends = list(map(_either, specs, graph.outputs[1:]))
            pairs = [pair for x, y in zip(specs, ends) for pair in zip(x.dims, y.dims)]
            changed = [(before, after) for before, after in pairs if not surely(before == after)]
            if all(not is_known(before) and before in changing for before, _ in changed):
                results = self._several(nodes.loop, inputs, specs=ends, body=graph)
                return with_leaves(start, Tensor, results)
            renewed = {after for _, after in changed}
            specs, changing = ends, changing | renewed


def tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, Tensor)]


def _as_tensors(tree: Any) -> Any:
    return map_leaves(lambda leaf: leaf if leaf is None else as_tensor(leaf), tree)


def _either(a: Any, b: Any) -> Spec:
    if (len(a.dims), a.dtype) != (len(b.dims), b.dtype):
        kinds = [f"{each.dtype.label}{list(each.dims)}" for each in (a, b)]
        raise ValueError(f"a result of a branch or loop cannot be both {' and '.join(kinds)}")
    return Spec(tuple(m if surely(m == n) else unknown() for m, n in zip(a.dims, b.dims)), a.dtype)
