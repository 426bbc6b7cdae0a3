"""Traces a function to a Graph that holds for every size, for `lowering` to write as a Model.

Where an op compares unknown sizes, each answer is traced. One that only leads to an error is left
to the operators that run the model, and the others become the arms of a branch.
"""

from __future__ import annotations

import inspect
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, NamedTuple

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import switched
from _oars.engine.core.devices import REAL
from _oars.engine.core.dim import Condition, Dim, is_known, surely, unknown
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.graph import Graph, Node, pick
from _oars.engine.graph.tracing import Memory, TracedArray
from _oars.engine.graph.unknown_sizes import OpenTracer, is_small
from _oars.engine.runtime.program import Mode
from _oars.engine.runtime.trees import leaves, map_leaves, outline, with_leaves
from _oars.export import lowering, nodes
from _oars.export.nodes import Trace, Weight
from _oars.export.whole_ops import WRITERS
from _oars.formats.model import NESTING_LIMIT, Model
from _oars.ops.creation.conversion import as_tensor

_PACKAGE = str(Path(__file__).parents[1])
_ADVICE = "write the choice with static.nn.cond, or the loop with static.nn.while_loop"
_ESCAPED = "it uses a tensor that a branch or loop made, and did not return"
_MAYBE_WRITTEN = (
    "it uses a tensor that an earlier write reaches for some sizes only; clone it first"
)
_PATH_LIMIT = 256  # through one op
_CHECKS = (ValueError, IndexError, RuntimeError, AssertionError, ZeroDivisionError)


class _Path(NamedTuple):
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


class ExportTracer(OpenTracer):
    def __init__(self) -> None:
        super().__init__()
        self._scope = _Scope(None)
        self.trace = Trace(self._scope.graph, {}, {})
        self._outsiders: dict[int, tuple[Any, TracedArray]] = {}
        self._sharing: dict[Memory, set[Memory]] = {}  # each group is one memory for some sizes
        self._unusable: dict[Memory, str] = {}  # and why
        self._origin = ""  # the op that the user called, and the line
        self._depth = self._paths_left = self._implications = 0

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
        if node not in self.trace.origins:
            self.trace.origins[node] = self._origin or f"{primitive.name}{_place_now()}"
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

    def value_of(self, number: Dim, asker: FrameType) -> Any:
        scope = self._scope
        if type(number) is Condition and (implied := number.given(self.conditions)) is not None:
            self._implications += 1
            return implied
        if type(number) is not Condition or not asker.f_code.co_filename.startswith(_PACKAGE):
            raise Untraceable(f"Python code needs the value of a size that is unknown; {_ADVICE}")
        if scope.answers is None:
            raise Untraceable(
                "a layer's code depends on a size that is unknown; fix it in the spec"
            )
        position = len(scope.asked)
        scope.asked.append(number)
        self.conditions[number] = position < len(scope.answers) and scope.answers[position]
        return self.conditions[number]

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

    def op(self, op: Any, body: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
        """An op's call. One that Paddle has an operator for stays whole, with its definition."""
        outer = self._origin
        if not outer:
            self._origin, self._paths_left = f"{op.__name__}{_place_now()}", _PATH_LIMIT
        try:
            # Each run of the op must be given the same arguments.
            args, kwargs = map_leaves(
                lambda x: list(x) if isinstance(x, Iterator) else x, (args, kwargs)
            )
            first = len(self.graph.nodes)
            path = self._every_path(lambda: body(*args, **kwargs), ())
            assert path is not None
            results = [x.array for x in _tensors(path.result)]
            are_new = all(type(x) is TracedArray and x.memory.node.id >= first for x in results)
            if op in WRITERS and are_new and any(x.value is None for x in results):
                return self._whole(op, inspect.signature(body).bind(*args, **kwargs), path)
            self._scope.graph.nodes += path.graph.nodes
            return path.result
        finally:
            self._origin = outer

    def _whole(self, op: Any, bound: inspect.BoundArguments, path: _Path) -> Any:
        bound.apply_defaults()
        given = map_leaves(lambda x: self.read(x) if isinstance(x, Tensor) else x, bound.arguments)
        inputs = [each for each in leaves(given) if isinstance(each, Node)]
        # Other sizes may be read from the definition's values, which the model may not compute.
        outside = {
            n
            for x in leaves(given)
            for n in (x.dims if isinstance(x, Node) else [x])
            if isinstance(n, Dim)
        }
        specs = [
            Spec(tuple(n if is_known(n) or n in outside else unknown() for n in x.dims), x.dtype)
            for x in path.graph.outputs
        ]
        call = nodes.OpCall(op, given)
        results = self._several(
            nodes.composite, inputs, specs=specs, call=call, definition=path.graph
        )
        return with_leaves(path.result, Tensor, results)

    def _every_path(self, run: Callable[[], Any], answers: tuple[bool, ...]) -> _Path | None:
        """The op for all sizes that give these first answers, or None if it raises for them all."""
        path, self._paths_left = None, self._paths_left - bool(answers)
        failure, implications = None, self._implications
        with self._within(answers) as scope:
            try:
                path = self._ended(run())
            except _CHECKS as error:
                # An op's checks pass on its first answers, unless those settle a check themselves.
                if not answers and self._implications == implications:
                    raise
                failure = error
            if path and self.guessed_values:
                path = self._refused(path, "")
        try:
            for position in reversed(range(len(answers), len(scope.asked))):
                if scope.wrote_outside or self._paths_left < 0:
                    raise Untraceable
                skipped = (False,) * (position - len(answers))
                other = self._every_path(run, (*answers, *skipped, True))
                path = self._either_path(scope.asked[position], other, path)
        except (Untraceable, TypeError):
            if answers:
                raise
            if path is None:
                raise Untraceable(
                    f"{self._origin.split()[0]} depends on a size that is unknown"
                ) from None
            with self._within(()):
                path = self._refused(path, ", which depends on a size that is unknown")
        if failure and not (path or answers):
            raise failure
        return path

    def _ended(self, result: Any) -> _Path:
        self._scope.graph.outputs = list(map(self.read, _tensors(result)))
        return _Path(self._scope.graph, result)

    def _refused(self, path: _Path, why: str) -> _Path:
        """In its place, something that is an error only if the model needs it."""
        specs = [Spec(x.dims, x.dtype) for x in path.graph.outputs]
        specs = [_either(x, None) for x in specs] if why else specs
        if path.graph is not self._scope.graph:
            self._scope.graph.nodes += path.graph.nodes
        results = self._several(nodes.refusal, [], specs=specs, what=self._origin + why)
        return self._ended(with_leaves(path.result, Tensor, results))

    def _either_path(self, condition: Condition, a: _Path | None, b: _Path | None) -> _Path | None:
        if a is None or b is None:
            return b or a
        if _outline(a.result) != _outline(b.result):
            raise Untraceable
        if a.graph.outputs == b.graph.outputs:
            return b
        made = {*a.graph.nodes, *b.graph.nodes}
        viewed = [self.array_of(x).memory for x in _tensors([a.result, b.result])]
        viewed = [x for x in viewed if x.node not in made and x.node.value is None]
        with self._within(()):
            results = self._branch(self._condition(condition), a.graph, b.graph)
            if viewed:
                self.may_share([*viewed, *(x.array.memory for x in results)])
            return self._ended(with_leaves(b.result, Tensor, results))

    def _branch(self, test: Node, first: Graph, second: Graph) -> list[Tensor]:
        if not first.outputs:  # a node has results, though these arms can only assert
            first.outputs = second.outputs = [test]
        specs = map(_either, first.outputs, second.outputs)
        return self._several(nodes.branch, [test], specs=specs, arms=(first, second))

    def _block(
        self, function: Callable[..., Any], specs: Sequence[Spec] = (), given: Any = None
    ) -> _Path:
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
        inputs = [self._condition(test(*start)), *map(self.read, _tensors(start))]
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


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, Tensor)]


def _outline(tree: Any) -> Any:
    """All that the arms of a branch must agree in."""
    described = outline(tree, Tensor, [], lambda x: id(x) if isinstance(x, Dim) else x)
    return described, [(x.ndim, x.dtype) for x in _tensors(tree)]


def _as_tensors(tree: Any) -> Any:
    return map_leaves(lambda leaf: leaf if leaf is None else as_tensor(leaf), tree)


def _either(a: Any, b: Any) -> Spec:
    """With no `b`, the unknown sizes of `a` are forgotten."""
    if b is None:
        return Spec(tuple(n if is_known(n) else unknown() for n in a.dims), a.dtype)
    if (len(a.dims), a.dtype) != (len(b.dims), b.dtype):
        kinds = [f"{each.dtype.label}{list(each.dims)}" for each in (a, b)]
        raise ValueError(f"a result of a branch or loop cannot be both {' and '.join(kinds)}")
    return Spec(tuple(m if surely(m == n) else unknown() for m, n in zip(a.dims, b.dims)), a.dtype)


def _place(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The line of the user's own that was running, if the model has any code. Innermost first."""
    for frame, line in frames:
        if frame.f_code is export.__code__:
            break
        if not frame.f_code.co_filename.startswith(_PACKAGE):
            return f" at {frame.f_code.co_filename}:{line}"
    return ""


def _place_now() -> str:
    return _place(traceback.walk_stack(sys._getframe(1)))


def export(function: Callable[..., Any], inputs: dict[str, Spec]) -> Model:
    """The tensors that the function returns become the outputs, in order."""
    tracer, thread = ExportTracer(), threading.get_ident()
    graph, stand_ins = tracer.trace.graph, list(map(tracer.stand_in, inputs.values()))
    graph.inputs = list(map(tracer.read, stand_ins))
    Mode.exporters[thread] = tracer
    try:
        with switched(interpreter=tracer, recording=False, grad_enabled=False):
            results = [x for x in leaves(function(*stand_ins)) if isinstance(x, Tensor | Dim)]
            graph.outputs = [tracer.read(as_tensor(x)) for x in results]
    except Untraceable as reason:
        place = _place(reversed(list(traceback.walk_tb(reason.__traceback__))))
        advice = f"; {_ADVICE}" * str(reason).endswith("reads a tensor's value")
        raise ValueError(f"the model cannot be saved, since{place} {reason}{advice}") from None
    finally:
        del Mode.exporters[thread]
    if not graph.outputs:
        raise ValueError("the model cannot be saved, since it returns no tensor")
    return lowering.as_model(tracer.trace, list(inputs))
