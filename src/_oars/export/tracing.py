"""Runs a function on stand-ins whose sizes may be unknown, and writes a Model as it goes."""

from __future__ import annotations

import inspect
import math
import threading
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType, SimpleNamespace
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.context import switched
from _oars.engine.core.devices import REAL
from _oars.engine.core.dim import Dim, is_known, unknown
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Kind, Primitive, Spec
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.core.views import Step, unrolled, with_view_replaced
from _oars.engine.prims import transpose
from _oars.engine.runtime.program import Mode
from _oars.engine.runtime.trees import leaves, map_leaves, outline, with_leaves
from _oars.export import primitives
from _oars.export import whole_ops as layers
from _oars.export.emitter import Emitter, Term, Unexportable, element_of, prune
from _oars.formats.model import NESTING_LIMIT, Block, Model, Operator
from _oars.ops.creation.conversion import as_tensor

_PACKAGE = str(Path(__file__).parents[1])
_LACKING = "lacking"  # stands for what cannot be exported, which matters only if it is needed
_ADVICE = "write the choice with static.nn.cond, or the loop with static.nn.while_loop"


class _Memory:
    def __init__(self, term: Term, block: Block | None) -> None:
        self.term = term
        self.block = block  # the only one in which it may be written to


class Symbol:
    """Stands in for an array: a view, along `path`, of a Memory. A write gives that a new Term."""

    def __init__(self, exporter: Exporter, memory: _Memory, path: Step | None, term: Term) -> None:
        self.exporter, self.memory, self.path = exporter, memory, path
        self._term, self._seen = term, memory.term
        self.shape, self.dtype, self.ndim = term.dims, term.dtype.numpy, len(term.dims)
        self.is_row_major = all(step.primitive is not transpose for step in unrolled(path))

    @property
    def term(self) -> Term:
        if self._seen is self.memory.term:
            return self._term
        term = self.memory.term
        for step in unrolled(self.path):
            term = self.exporter.emit(step.primitive, [term], step.params)
        return term

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def value(self) -> np.ndarray | None:
        return self.term.value

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        if self.value is None:
            raise Untraceable(f"Python code reads a tensor's value; {_ADVICE}")
        return np.array(self.value, dtype)


class Exporter:
    """The Interpreter that writes PIR."""

    knows_sizes = False

    def __init__(self) -> None:
        self.emitter = Emitter()
        self._weights: dict[int, tuple[Any, Term]] = {}
        self._ops: list[str] = []  # those that are running, outermost first
        self._guessed = False
        self._depth = 0

    def tensor(self, term: Term, is_own: bool = True) -> Tensor:
        memory = _Memory(term, self.emitter.block if is_own else None)
        return wrap(Symbol(self, memory, None, term), term.dtype)

    def term(self, x: Tensor) -> Term:
        array = x.array
        if isinstance(array, Symbol):
            return array.term
        if type(array) not in REAL:
            raise Untraceable("it uses a value of another Program or trace")
        is_weight = getattr(x, "persistable", False)
        if not is_weight and primitives.is_small(Spec(x.dims, x.dtype)):
            return self.emitter.constant(np.asarray(array))
        if id(array) not in self._weights:
            name = x.name if is_weight else "constant"
            self._weights[id(array)] = (
                array,
                self.emitter.parameter(np.asarray(array), name, x.stop_gradient),
            )
        return self._weights[id(array)][1]

    def emit(self, primitive: Primitive, inputs: Sequence[Term], params: dict[str, Any]) -> Any:
        spec = primitive.rule(*inputs, **params)
        if isinstance(spec, list):
            return tuple(self._lacking(each, primitive.name) for each in spec)
        values = [each.value for each in inputs if each.value is not None]
        is_constant = len(values) == len(inputs) and is_known(*leaves(params))
        if is_constant and primitives.is_small(spec) and primitive.kind is not Kind.EFFECT:
            return self.emitter.constant(np.array(primitive.run_reference(values, params)))
        try:
            if primitive.name not in primitives.WRITERS:
                raise Unexportable
            return primitives.WRITERS[primitive.name](self.emitter, spec, *inputs, **params)
        except Unexportable:
            return self._lacking(spec, primitive.name)

    def _lacking(self, like: Any, primitive: str) -> Term:
        what = self._ops[0] if self._ops else primitive
        return self.emitter.op(
            _LACKING, [], like, what=f"{what}{_place(traceback.extract_stack())}"
        )

    def apply(self, primitive: Primitive, inputs: Sequence[Tensor], params: dict[str, Any]) -> Any:
        terms = list(map(self.term, inputs))
        result = self.emit(primitive, terms, params)
        if not isinstance(result, Term):
            return tuple(self.tensor(each).array for each in result)
        if primitive.kind is not Kind.VIEW:
            return self.tensor(result).array
        source = inputs[0].array
        source = source if isinstance(source, Symbol) else self.tensor(terms[0], False).array
        return Symbol(self, source.memory, Step(source.path, primitive, params), result)

    def constant(self, array: np.ndarray) -> Symbol:
        return self.tensor(self.emitter.constant(array)).array

    def write(self, target: Tensor, value: Tensor) -> None:
        array = target.array
        if not isinstance(array, Symbol) or array.memory.block is not self.emitter.block:
            raise Untraceable("it writes to a tensor from outside the function, branch or loop")
        updated = with_view_replaced(self.tensor(array.memory.term), array.path, value)
        array.memory.term = self.term(updated)

    def before_gradients(self) -> None:
        raise Untraceable("it takes a gradient")

    def guess(self, value: Any) -> Any:
        self._guessed = True
        return value

    placeholder = guess

    def element(self, x: Tensor, position: int) -> Any:
        return Dim(element_of, (self.term(x), position))

    def doubt(self, asker: FrameType) -> None:
        if not asker.f_code.co_filename.startswith(_PACKAGE):
            raise Untraceable(f"Python code needs the value of a size that is unknown; {_ADVICE}")

    def call(self, op: Any, body: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
        """An op. Its body checks the arguments and gives the shapes, even if a writer takes it."""
        first, outer_guessed, self._guessed = self.emitter.next_id, self._guessed, False
        self._ops.append(op.__name__)
        try:
            result = body(*args, **kwargs)
            tensors = [each for each in leaves(result) if isinstance(each, Tensor)]
            terms = self._written_whole(op, body, args, kwargs, tensors, first)
            if terms is None and self._guessed:
                terms = [self._lacking(each, "") for each in tensors]
        finally:
            self._ops.pop()
            self._guessed = outer_guessed
        return result if terms is None else with_leaves(result, Tensor, map(self.tensor, terms))

    def _written_whole(
        self, op: Any, body: Any, args: tuple, kwargs: dict, results: list[Tensor], first: int
    ) -> list[Term] | None:
        if op not in layers.WRITERS:
            return None
        bound = inspect.signature(body).bind(*args, **kwargs)
        bound.apply_defaults()
        given = map_leaves(lambda x: self.term(x) if isinstance(x, Tensor) else x, bound.arguments)
        # Sizes that are read from the body's values would keep those alive.
        specs = [Spec(self.emitter.before(first, each.dims), each.dtype) for each in results]
        try:
            terms = layers.WRITERS[op](
                self.emitter, specs if len(specs) > 1 else specs[0], SimpleNamespace(**given)
            )
        except Unexportable:
            return None
        return [terms] if isinstance(terms, Term) else terms

    def _block(self, function: Callable[..., Any], arguments: Sequence[Term] = ()) -> tuple:
        """The Block, what the function returned, and the Terms of that."""
        block = Block([each.id for each in arguments])
        self._depth += 1
        if self._depth > NESTING_LIMIT:
            raise Untraceable(f"branches and loops nest more than {NESTING_LIMIT} deep")
        with self.emitter.within(block):
            tree = _as_tensors(function(*map(self.tensor, arguments)))
            terms = [self.term(each) for each in leaves(tree) if each is not None]
            # Paddle wants a block to yield values of its own.
            terms = [self.emitter.op("assign", [each], each) for each in terms]
        self._depth -= 1
        block.results = [each.id for each in terms]
        return block, tree, terms

    def _condition(self, condition: Any) -> Term:
        term = self.term(as_tensor(condition))
        return self.emitter.cast(self.emitter.reshape(term, ()) if term.dims else term, dtypes.bool)

    def _joined(self, name: str, inputs: list[Term], specs: list[Spec], *blocks: Block) -> Any:
        terms = self.emitter.several(name, inputs, specs)
        self.emitter.block.operators[-1].blocks = list(blocks)
        return map(self.tensor, terms)

    def branch(self, condition: Any, functions: Sequence[Callable[[], Any]]) -> Any:
        test = self._condition(condition)
        (first, tree, ours), (second, other, theirs) = map(self._block, functions)
        if outline(tree, Tensor, []) != outline(other, Tensor, []):
            raise ValueError("cond: the branches return different structures")
        specs = list(map(_either, ours, theirs))
        return with_leaves(tree, Tensor, self._joined("if", [test], specs, first, second))

    def loop(self, test: Callable[..., Any], step: Callable[..., Any], start: list[Any]) -> Any:
        """A size that the body changes is unknown in it, so the body is traced until none does."""
        start = _as_tensors(start)
        inputs = [self._condition(test(*start)), *map(self.term, leaves(start))]
        specs = [_either(each, each) for each in inputs[1:]]

        def body(*flat: Tensor) -> list[Any]:
            state = _as_tensors(step(*with_leaves(start, Tensor, flat)))
            return [self.tensor(self._condition(test(*state))), state]

        while True:
            block, _, ends = self._block(body, [self.emitter.declare(x, -1) for x in specs])
            before, specs = specs, list(map(_either, specs, ends[1:]))
            if all(
                is_known(a) == is_known(b)
                for x, y in zip(before, specs)
                for a, b in zip(x.dims, y.dims)
            ):
                return with_leaves(start, Tensor, self._joined("while", inputs, specs, block))


def _as_tensors(tree: Any) -> Any:
    return map_leaves(lambda leaf: leaf if leaf is None else as_tensor(leaf), tree)


def _either(a: Any, b: Any) -> Spec:
    if (len(a.dims), a.dtype) != (len(b.dims), b.dtype):
        kinds = [f"{each.dtype.label}{list(each.dims)}" for each in (a, b)]
        raise ValueError(f"a result of a branch or loop cannot be both {' and '.join(kinds)}")
    sizes = zip(a.dims, b.dims)
    return Spec(tuple(m if is_known(m, n) and m == n else unknown() for m, n in sizes), a.dtype)


def _place(frames: Sequence[traceback.FrameSummary]) -> str:
    """The last line of the user's own that was running, if the model has any code."""
    entry = max(
        (n for n, x in enumerate(frames) if (x.filename, x.name) == (__file__, "export")), default=0
    )
    own = [frame for frame in frames[entry:] if not frame.filename.startswith(_PACKAGE)]
    return f" at {own[-1].filename}:{own[-1].lineno}" if own else ""


def export(function: Callable[..., Any], inputs: dict[str, Spec]) -> Model:
    """The tensors that the function returns become the outputs, in order."""
    exporter, thread = Exporter(), threading.get_ident()
    model, terms = exporter.emitter.model, list(map(exporter.emitter.declare, inputs.values()))
    model.inputs = {name: term.id for name, term in zip(inputs, terms)}
    Mode.exporters[thread] = exporter
    try:
        with switched(interpreter=exporter, recording=False, grad_enabled=False):
            results = leaves(function(*map(exporter.tensor, terms)))
            results = [as_tensor(x) for x in results if isinstance(x, Tensor | Dim)]
            model.outputs = [
                (f"fetch_name_{n}", exporter.term(x).id) for n, x in enumerate(results)
            ]
    except Untraceable as reason:
        place = _place(traceback.extract_tb(reason.__traceback__))
        raise ValueError(f"the model cannot be saved, since{place} {reason}") from None
    finally:
        del Mode.exporters[thread]
    if not model.outputs:
        raise ValueError("the model cannot be saved, since it returns no tensor")
    return _finished(model)


def _finished(model: Model) -> Model:
    prune(model.body, needed := {value for _, value in model.outputs})
    operators: list[Operator] = list(model.body.walk())
    if lacking := [each.attributes["what"] for each in operators if each.name == _LACKING]:
        raise ValueError(f"these ops cannot be exported: {'; '.join(dict.fromkeys(lacking))}")
    model.parameters = {name: id for name, id in model.parameters.items() if id in needed}
    model.weights = {name: model.weights[name] for name in model.parameters}
    return model
