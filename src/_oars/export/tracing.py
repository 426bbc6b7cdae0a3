"""Traces a function to a Graph that holds for every size, for `lowering` to write as a Model.

Where an op compares unknown sizes, each answer is traced. One that only leads to an error is left
to the operators that run the model, and the others become the arms of a branch.
"""

from __future__ import annotations

import inspect
import pathlib
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from types import FrameType
from typing import Any

from _oars.engine.core.context import switched
from _oars.engine.core.dim import Condition, Dim, unknown
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.graph import Node
from _oars.engine.graph.tracing import TracedArray
from _oars.engine.graph.unknown_sizes import element_of
from _oars.engine.runtime.program import Mode
from _oars.engine.runtime.trees import leaves, map_leaves, outline, with_leaves
from _oars.export import lowering, nodes
from _oars.export.blocks import BlockTracer, Path, tensors_in
from _oars.export.writers import WRITERS
from _oars.formats.model import Model
from _oars.ops.creation.conversion import as_tensor

_PACKAGE = str(pathlib.Path(__file__).parents[1])
_ADVICE = "write the choice with static.nn.cond, or the loop with static.nn.while_loop"
_PATH_LIMIT = 256  # through one op
_CHECKS = (ValueError, IndexError, RuntimeError, AssertionError, ZeroDivisionError)


class ExportTracer(BlockTracer):
    def __init__(self, whole_ops: Collection[Any]) -> None:
        super().__init__()
        self._whole_ops = whole_ops
        self._in_definitions: set[Node] = set()
        self._origin = ""  # the op that the user called, and the line
        self._paths_left = self._implications = 0

    def call(self, primitive: Primitive, inputs: Sequence[Node], params: dict[str, Any]) -> Node:
        node = super().call(primitive, inputs, params)
        if node not in self.trace.origins:
            self.trace.origins[node] = self._origin or f"{primitive.name}{_place_now()}"
        return node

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
            first, mark = len(self.graph.nodes), unknown()
            path = self._every_path(lambda: body(*args, **kwargs), ())
            assert path is not None
            results = [x.array for x in tensors_in(path.result)]
            if op in self._whole_ops and self._are_computed(results, first, (args, kwargs)):
                self._in_definitions.update(x for x in path.graph.nodes if x.id >= first)
                # Other sizes come from the definition, which the model may not compute.
                specs = _forgetting(path.graph.outputs, lambda n: _is_from_before(n, first, mark))
                return self._whole(op, inspect.signature(body).bind(*args, **kwargs), path, specs)
            self._scope.graph.nodes += path.graph.nodes
            return path.result
        finally:
            self._origin = outer

    def _are_computed(self, results: list[Any], first: int, arguments: Any) -> bool:
        """Whether they are no views and not all constants. The Graph merges equal calls, so an op
        that is repeated gives nodes from before `first`: those of its earlier definition."""
        given = {x.array.memory for x in tensors_in(arguments) if type(x.array) is TracedArray}
        return all(
            type(x) is TracedArray
            and x.memory not in given
            and (x.memory.node.id >= first or x.memory.node in self._in_definitions)
            for x in results
        ) and any(x.value is None for x in results)

    def _whole(self, op: Any, bound: inspect.BoundArguments, path: Path, specs: list[Spec]) -> Any:
        bound.apply_defaults()
        given = map_leaves(lambda x: self.read(x) if isinstance(x, Tensor) else x, bound.arguments)
        inputs = [each for each in leaves(given) if isinstance(each, Node)]
        call = nodes.OpCall(op, given)
        results = self._several(
            nodes.composite, inputs, specs=specs, call=call, definition=path.graph
        )
        return with_leaves(path.result, Tensor, results)

    def _every_path(self, run: Callable[[], Any], answers: tuple[bool, ...]) -> Path | None:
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

    def _refused(self, path: Path, why: str) -> Path:
        """In its place, something that is an error only if the model needs it."""
        specs = [_forgetting([x], lambda _: not why)[0] for x in path.graph.outputs]
        if path.graph is not self._scope.graph:
            self._scope.graph.nodes += path.graph.nodes
        results = self._several(nodes.refusal, [], specs=specs, what=self._origin + why)
        return self._ended(with_leaves(path.result, Tensor, results))

    def _either_path(self, condition: Condition, a: Path | None, b: Path | None) -> Path | None:
        if a is None or b is None:
            return b or a
        if _outline(a.result) != _outline(b.result):
            raise Untraceable
        if a.graph.outputs == b.graph.outputs:
            return b
        made = {*a.graph.nodes, *b.graph.nodes}
        viewed = [self.array_of(x).memory for x in tensors_in([a.result, b.result])]
        viewed = [x for x in viewed if x.node not in made and x.node.value is None]
        with self._within(()):
            results = self._branch(self._condition(condition), a.graph, b.graph)
            if viewed:
                self.may_share([*viewed, *(x.array.memory for x in results)])
            return self._ended(with_leaves(b.result, Tensor, results))


def _outline(tree: Any) -> Any:
    """All that the arms of a branch must agree in."""
    described = outline(tree, Tensor, [], lambda x: id(x) if isinstance(x, Dim) else x)
    return described, [(x.ndim, x.dtype) for x in tensors_in(tree)]


def _is_from_before(size: Any, first: int, mark: Any) -> bool:
    """Whether it can be computed without the nodes from `first` on, or the sizes after `mark`."""
    pending, seen = [size], set[Dim]()
    while pending:
        if not isinstance(each := pending.pop(), Dim) or each in seen:
            continue
        seen.add(each)
        if each.function is element_of and each.operands[0].id >= first:
            return False
        if each.function is None and each.serial > mark.serial:
            return False
        pending += each.operands
    return True


def _forgetting(values: Sequence[Node], is_kept: Callable[[Any], bool]) -> list[Spec]:
    """With new unknown sizes in place of those that are not kept."""
    sizes = dict.fromkeys(n for x in values for n in x.dims if isinstance(n, Dim))
    new = {n: unknown() for n in sizes if not is_kept(n)}
    return [Spec(tuple(new.get(n, n) for n in x.dims), x.dtype) for x in values]


def _place(frames: Iterable[tuple[FrameType, int]]) -> str:
    """The line of the user's own that was running, if the model has any code. Innermost first."""
    for frame, line in frames:
        if frame.f_code is trace.__code__:
            break
        if not frame.f_code.co_filename.startswith(_PACKAGE):
            return f" at {frame.f_code.co_filename}:{line}"
    return ""


def _place_now() -> str:
    return _place(traceback.walk_stack(sys._getframe(1)))


def trace(
    function: Callable[..., Any], inputs: dict[str, Spec], whole_ops: Collection[Any] = WRITERS
) -> nodes.Trace:
    """The tensors that the function returns become the outputs, in order."""
    tracer, thread = ExportTracer(whole_ops), threading.get_ident()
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
    return tracer.trace


def export(function: Callable[..., Any], inputs: dict[str, Spec]) -> Model:
    return lowering.as_model(trace(function, inputs), list(inputs))
