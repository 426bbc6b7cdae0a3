"""An eager op's calls that differ in sizes alone, traced once."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import COMPILE_FROM, local, switched
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Kind, Primitive, view_node
from _oars.engine.core.symbols import Binding, example_of, is_symbolic
from _oars.engine.core.tape import Leaf, TapeNode
from _oars.engine.core.tensor import EagerTensor, Tensor
from _oars.engine.core.views import Link, Origin, ViewStep, unrolled, view_of
from _oars.engine.graph.graph import Node, ancestors
from _oars.engine.runtime.capture import Captured, Capturer
from _oars.engine.runtime.compiled_graph import RUNS_BEFORE_LAUNCH, CompiledGraph
from _oars.engine.runtime.generic import Generalised, Like
from _oars.engine.runtime.keys import with_numbers, with_placeholders, with_tensors
from _oars.engine.runtime.signatures import CONSTANT, Signature, signed
from _oars.engine.runtime.trees import leaves

Launch = Callable[..., Any]

_NODES = 1 << 10  # an op with more has a loop in it, and would take seconds to compile
_SMALL_NODES = 96
_CONSTANT_BYTES = 1 << 16  # that a plan may keep alive
_KEY = Like((), (), dtypes.int64, None)
_new = object.__new__


class _OpTracer(Capturer):
    def __init__(self) -> None:
        super().__init__()
        self.keys = 0

    def draw(self) -> Iterator[Tensor]:
        while True:
            self.keys += 1
            yield self.input(_KEY)  # type: ignore[arg-type]

    def call(self, primitive: Primitive, inputs: Sequence[Node], params: dict[str, Any]) -> Node:
        is_long = len(self.graph.nodes) > _NODES and primitive.kind is not Kind.VIEW
        if is_long or primitive.kind is Kind.EFFECT:
            raise Untraceable(f"it is too long, or calls {primitive}")
        return super().call(primitive, inputs, params)

    def constant(self, array: Any) -> Any:
        if array.nbytes > _CONSTANT_BYTES:
            raise Untraceable("it makes a large constant")
        return super().constant(array)


def _is_exact(node: Node) -> bool:
    """Whether a plan gives the reference's very bits."""
    primitive, kinds = node.primitive, [x.dtype for x in (node, *node.inputs)]
    if primitive is None or not primitive.has_kernel(node.inputs):
        return True
    if any(each.is_complex for each in kinds):
        return primitive.any_dtype  # it only moves elements
    return primitive.exact or primitive.any_dtype or not any(each.is_inexact for each in kinds)


class Trace:
    """An op's call, perhaps for symbolic sizes. It takes the call's tensors."""

    def __init__(
        self, function: Callable[..., Any], arguments: Any, given: Sequence[Signature]
    ) -> None:
        tracer, context = _OpTracer(), local.context

        def traced(*tensors: Tensor) -> Any:
            args, kwargs = with_tensors(arguments, tensors)
            with switched(keys=tracer.draw()):
                results = function(*args, **kwargs)
            for x, signature in zip(tensors, given):
                if x.stop_gradient != (signature.history == CONSTANT) or vars(x):
                    raise Untraceable("it changes an argument")
            for x in leaves(results):
                if not (x is None or isinstance(x, Tensor)):
                    raise Untraceable(f"it returns a {type(x).__name__}")
                if x is not None and (type(x.history) is Leaf or vars(x)):
                    raise Untraceable("it makes a leaf, or a tensor with attributes")
            return results

        needs = [each.history != CONSTANT for each in given]
        likes: list[Any] = [
            Like(*each[:3], TapeNode((), (), each.dtype) if needed else None)
            for each, needed in zip(given, needs)
        ]
        frozen = [n for n, each in enumerate(given) if each.is_packed(context.grad_enabled)]
        self._captured = captured = Captured(traced, likes, frozen, True, tracer)
        if captured.captures or (captured.written and not hasattr(function, "writes")):
            raise Untraceable("it uses a tensor from outside, or writes to an argument")
        graph = captured.function.graph
        captured.function.name = function.__name__
        self._keys, self.waited = tracer.keys, 0
        self._needs = (*needs, *[False] * tracer.keys)
        self._is_taped = captured.is_taped
        self.needs_plan = bool(graph.outputs)
        nodes = [x for x in ancestors(graph.outputs) if x.primitive and x.root is x]
        self.cost = len(graph.nodes) + 2  # of a call on NumPy, in primitives
        self.may_wait = not self._is_taped and all(map(_is_exact, nodes)) and _are_small(nodes)
        if len(nodes) > _SMALL_NODES and _are_small(nodes):
            raise Untraceable("compiling it would cost as much as hundreds of calls")

    def bind(self, binding: Binding) -> Trace:
        bound = _new(Trace)
        vars(bound).update(vars(self))
        bound._captured = self._captured.bind(binding)
        return bound

    def __call__(self, tensors: Sequence[Tensor]) -> Any:
        if self._keys:
            tensors = [*tensors, *[prims.next_key() for _ in range(self._keys)]]
        return self._captured(tensors)

    def launch(self, example: Any, replace: Callable[[Launch], None]) -> Launch:
        """The same on the host, with each tensor as an argument. It has just given `example`.

        Once it has been called often, it may `replace` itself with one that is quicker still.
        """
        captured, count, draw = self._captured, self._keys, prims.next_key

        def keyed(launch: Launch) -> Launch:
            return (lambda *xs: launch(*xs, *[draw() for _ in range(count)])) if count else launch

        if not (self.needs_plan or captured.gives_one_tensor) and type(example) in (list, tuple):
            return self._views(example)
        if captured.gives_one_tensor and not captured.written:
            launch = self._single(example, lambda better: replace(keyed(better)))
            if launch is not None:
                return keyed(launch)
        return lambda *tensors: self(tensors)

    def _views(self, examples: Any) -> Callable[..., Any]:
        results, kind = self._captured.results, type(examples)
        if len(results) != len(examples) or not all(isinstance(x, Tensor) for x in examples):
            return lambda *tensors: self(tensors)
        launches = [_view_launch(*each[:2], x) for each, x in zip(results, examples)]
        return lambda *tensors: kind([launch(*tensors) for launch in launches])

    def _single(self, example: Tensor, replace: Callable[[Launch], None]) -> Launch | None:
        function, ((source, path, stops),) = self._captured.function, self._captured.results
        if source < len(self._needs):
            return _view_launch(source, path, example)
        if path is not None or source != len(self._needs) or len(function.dtypes) > 1:
            return None
        split = function.split(self._needs) if self._is_taped else None
        owner = dict((split.forward if split else function).sharers).get(0)
        if owner is not None and owner < source:  # it was simplified to an input, and is copied
            return None
        if split is None:
            return _until_written(function, replace)
        return None if stops else split.launch()


def _until_written(function: CompiledGraph, replace: Callable[[Launch], None]) -> Launch:
    runs = itertools.count(2)

    def launch(*tensors: Tensor) -> Tensor:
        results = function.run_plan(tensors)
        if next(runs) == RUNS_BEFORE_LAUNCH:
            replace(function.launch(results, is_single=True))
        return results[0]

    return launch


def _are_small(nodes: Sequence[Node]) -> bool:
    kernels = [x for x in nodes if x.primitive and x.primitive.has_kernel(x.inputs)]
    # A gather reads only what it gives.
    read = [y for x in kernels if x.primitive is not prims.gather for y in x.inputs]
    return all(x.size < COMPILE_FROM["1"] for x in {*kernels, *read})


def _view_launch(source: int, path: ViewStep | None, example: Tensor) -> Callable[..., Tensor]:
    """What `view_of` does, with all that the signature decides worked out beforehand."""
    steps = unrolled(path)
    if not steps:
        return lambda *tensors: tensors[source]
    is_linked, dtype, signatures = steps[0].primitive.differentiable, example.dtype, signed(example)
    if not all(step.primitive.differentiable == is_linked for step in steps):
        return lambda *tensors: view_of(tensors[source], path)
    viewers = [(x.primitive.viewer(**x.params), x.primitive, x.params) for x in steps]  # type: ignore[attr-defined]

    def launch(*tensors: Tensor) -> Tensor:
        x, view = tensors[source], _new(EagerTensor)
        array, node, link = x.array, x._node if is_linked else None, x._link
        for viewer, primitive, params in viewers:
            array = viewer(array)
            if node is not None:
                node = view_node(primitive, node, params, array.shape, BY_NUMPY[array.dtype])
        view.array, view.dtype, view._signatures = array, dtype, signatures
        view._node, view._storage, view._link = node, x._storage or x.storage, None
        if is_linked:
            whole = path
            if link is None:
                link = x._link = Link(Origin(x), None)
            elif link.path is not None:
                whole = link.path
                for step in steps:
                    whole = ViewStep(whole, step.primitive, step.params)
            view._link = Link(link.origin, whole)
        return view

    return launch


class Route:
    def __init__(self, function: Callable[..., Any], arguments: Any) -> None:
        self._function, self._arguments = function, with_placeholders(arguments)
        self._traces: Generalised[Trace | None] = Generalised()

    def trace(
        self, sizes: list[Any], given: Sequence[Signature]
    ) -> tuple[Trace | None, Binding | None]:
        """None for a call that cannot be traced, or that raises."""
        with contextlib.suppress(Exception):  # which the op itself will raise again
            return self._traces.get(sizes, lambda numbers: self._made(numbers, given))
        return None, None

    def _made(self, numbers: Sequence[Any], given: Sequence[Signature]) -> Trace | None:
        rest = iter(numbers)
        arguments = with_numbers(self._arguments, rest)
        try:
            return Trace(self._function, arguments, [each.with_sizes(rest) for each in given])
        except Untraceable:
            # A refusal holds for other sizes too, unless the Symbols were its cause.
            if is_symbolic(numbers) and self._made(list(map(example_of, numbers)), given):
                raise
            return None
