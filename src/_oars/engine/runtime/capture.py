"""Traces any function of tensors, with all that it reaches and changes, into a callable plan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from _oars.engine import prims
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core import tape
from _oars.engine.core.caching import cached_property
from _oars.engine.core.context import local, switched
from _oars.engine.core.devices import REAL, Devices, device_among
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.symbols import Binding, substitution
from _oars.engine.core.tensor import Tensor
from _oars.engine.core.views import ViewStep, unrolled, view_of
from _oars.engine.graph.composites import with_composites
from _oars.engine.graph.tracing import Memory, TracedArray, Tracer
from _oars.engine.runtime.bound_graph import BoundGraph, SymbolicGraph
from _oars.engine.runtime.compiled_graph import CompiledGraph
from _oars.engine.runtime.eager import is_frozen
from _oars.engine.runtime.trees import leaves, map_leaves
from _oars.utils.interrupts import uninterrupted

_storage = attrgetter("_storage")


def state_of(x: Tensor) -> Any:
    """All that a trace may depend on, short of the tensor's values."""
    array, node = x.array, x._node if x._link is None else x.history
    return array.shape, array.strides, x.dtype, node and type(node) is tape.Leaf


class _Capture:
    """A real tensor that the traced function reached, and how to undo what tracing does to it."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor, self.state = tensor, state_of(tensor)
        self._node, self._link, self._version = tensor._node, tensor._link, tensor.storage.version
        if self._link:
            self._base, self._epoch = self._link.origin.base._node, self._link.origin.epoch

    def restore(self) -> None:
        tensor = self.tensor
        tensor._node, tensor._link, tensor.storage.version = self._node, self._link, self._version
        if link := self._link:
            link.origin.base._node = self._base
            link.epoch = link.origin.epoch = self._epoch


class Capturer(Tracer):
    """Makes each real tensor that is used one more input of the Graph."""

    def __init__(self) -> None:
        super().__init__()
        self.memories: list[Memory] = []  # by input
        self.captures: list[_Capture] = []
        self._known: dict[Any, TracedArray] = {}

    def input(self, like: Tensor) -> Tensor:
        tensor = super().input(like)
        self.memories.append(tensor.array.memory)
        return tensor

    def array_of(self, tensor: Tensor) -> TracedArray:
        if type(tensor.array) not in REAL:
            return super().array_of(tensor)
        # The tape's aliases of a tensor have its array and its history.
        alias = id(tensor.array), tensor.history
        array = self._known.get(id(tensor)) or self._known.get(alias)
        if array is None:
            array = self._known[id(tensor)] = self._known[alias] = self.input(tensor).array
            self.captures.append(_Capture(tensor))
        return array

    def write(self, target: Tensor, value: Tensor) -> None:
        if type(target.array) in REAL:
            self.array_of(target)
            if not any(each.tensor is target for each in self.captures):
                raise Untraceable("it writes to one of two tensors that share memory")
        super().write(target, value)

    def finish(self) -> list[Memory]:
        """Restores the real tensors, and hands over the memories: they refer back to the tracer."""
        for capture in reversed(self.captures):
            capture.restore()
        memories, self.memories, self._known = self.memories, [], {}
        return memories


class _Result(NamedTuple):
    """Where a returned tensor comes from: a view of an input or of one of the Graph's outputs."""

    source: int  # among the inputs, and then the outputs
    path: ViewStep | None
    stop_gradient: bool


class Captured:
    """A function's trace. Tensors that it reached by itself are inputs by reference."""

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Sequence[Tensor],
        frozen: Iterable[int] = (),
        keeps_views: bool = False,
        tracer: Capturer | None = None,
    ) -> None:
        """`frozen` has the positions of the arguments that are weights. Unless it `keeps_views`, a
        result that is the only view of its memory comes as a row-major tensor."""
        tracer, self._keeps_views = tracer or Capturer(), keeps_views
        try:
            with switched(interpreter=tracer, recording=False, autocast=None):
                stand_ins = [tracer.input(x) for x in arguments]
                arrays = [x.array for x in stand_ins]
                self._describe_results(tracer, function(*stand_ins))
            if any(x.array is not array for x, array in zip(stand_ins, arrays)):
                raise Untraceable("it changes an argument's shape or dtype in place")
        finally:
            try:
                memories = tracer.finish()
            except KeyboardInterrupt:
                tracer.finish()
                raise
        self.captures = [each.tensor for each in tracer.captures]
        self._states = [each.state for each in tracer.captures]
        graph = tracer.graph
        # From each output to the input that it replaces, by whether that goes on the tape.
        self.writes: dict[bool, dict[int, int]] = {}
        for position, (memory, node) in enumerate(zip(memories, graph.inputs)):
            if memory.node is not node:
                self.writes.setdefault(memory.on_tape, {})[len(graph.outputs)] = position
                graph.outputs.append(memory.node)
        self.written = written = {at for each in self.writes.values() for at in each.values()}
        # It gives the Graph's outputs as they come, and does nothing else.
        plain = [
            (n, None) for n in range(len(graph.inputs), len(graph.inputs) + len(graph.outputs))
        ]
        self.gives_one_tensor = type(self.tree) is _Place
        self._is_plain = (
            isinstance(self.tree, list | tuple | _Place)
            and (self.gives_one_tensor or all(type(each) is _Place for each in self.tree))  # type: ignore[union-attr]
            and len(leaves(self.tree)) == len(plain)
            and [each[:2] for each in self.results] == plain
            and not any(
                each.stop_gradient and node in tracer.differentiable
                for each, node in zip(self.results, graph.outputs)
            )
        )
        self._direct: dict[int, int] | None = None
        self._walked_tape = tracer.walked_tape
        weights = (n for n, x in enumerate(self.captures, len(arguments)) if is_frozen(x))
        self.is_taped = not tracer.differentiable.isdisjoint(graph.outputs)
        self.function = CompiledGraph(with_composites(graph), {*frozen, *weights} - written)

    @cached_property
    def _symbolic(self) -> tuple[SymbolicGraph, Callable[..., Any]]:
        paths = [[(x.primitive, x.params) for x in unrolled(each.path)] for each in self.results]
        function = SymbolicGraph(self.function.graph, self.function.frozen)
        function.name = self.function.name
        return function, substitution(paths)

    def bind(self, binding: Binding) -> Captured:
        """Of a trace with symbolic sizes, the form for these."""
        bound, (graph, paths) = object.__new__(Captured), self._symbolic
        vars(bound).update(vars(self))
        bound.function, bound.results = BoundGraph(graph, binding), []
        for result, views in zip(self.results, paths(binding.values)):
            path = None
            for primitive, params in views:
                path = ViewStep(path, primitive, params)
            bound.results.append(result if path is None else result._replace(path=path))
        return bound

    def _describe_results(self, tracer: Capturer, tree: Any) -> None:
        tensors = {id(x): x for x in leaves(tree) if isinstance(x, Tensor)}
        arrays = [tracer.array_of(x) for x in tensors.values()]
        sources = {memory: position for position, memory in enumerate(tracer.memories)}
        users = Counter(array.memory for array in arrays)
        outputs, first = tracer.graph.outputs, len(sources)
        self.results: list[_Result] = []
        for tensor, array in zip(tensors.values(), arrays):
            memory, path = array.memory, array.path
            is_same = array.is_row_major and array.size == memory.node.size
            if memory not in sources and users[memory] == 1 and (is_same or not self._keeps_views):
                sources[memory], path = first + len(outputs), None
                node = tracer.read(tensor)
                whole = array.is_row_major and node.size == node.root.size
                outputs.append(node if whole else tracer.call(prims.copy, [node], {}))
            elif memory not in sources:
                sources[memory] = first + len(outputs)
                outputs.append(memory.node)
            self.results.append(_Result(sources[memory], path, tensor.stop_gradient))
        places = {key: _Place(n) for n, key in enumerate(tensors)}
        self.tree = map_leaves(lambda leaf: places.get(id(leaf), leaf), tree)

    def is_current(self) -> bool:
        """Whether the tensors that it reached still have the shapes and flags that it saw."""
        return list(map(state_of, self.captures)) == self._states

    def suits(self, arguments: Sequence[Tensor]) -> bool:
        """False if the inputs are related in a way that the Graph, where they are apart, misses."""
        if not (self.writes or self._walked_tape):
            return True
        inputs = [*arguments, *self.captures]
        if self.writes:
            users = Counter(x.storage for x in inputs)
            if any(users[inputs[position].storage] > 1 for position in self.written):
                return False
        return not (self._walked_tape and share_history(inputs))

    def _direct_writes(self, inputs: Sequence[Tensor]) -> dict[int, int]:
        """The writes that kernels can make themselves: none if a backward pass is to follow."""
        context = local.context
        if context.interpreter is not None or (
            context.grad_enabled and any(x.history for x in inputs)
        ):
            return {}
        if Devices.in_use and (context.device or device_among(inputs)):
            return {}
        if self._direct is None:
            from _oars.engine.runtime.donation import direct_writes  # loads the compiler

            self._direct = direct_writes(self.function.plan, self.writes.get(False, {}))
        writeable = all(
            inputs[position].array.flags.writeable for position in self._direct.values()
        )
        return self._direct if writeable else {}

    def __call__(self, arguments: Sequence[Tensor]) -> Any:
        if len(self.written) < 2:
            return self._run(arguments)
        with uninterrupted():
            return self._run(arguments)

    def _run(self, arguments: Sequence[Tensor]) -> Any:
        inputs = [*arguments, *self.captures] if self.captures else arguments
        direct = self._direct_writes(inputs) if self.writes else {}
        for position in direct.values():
            inputs[position].storage.begin_write()
        if direct:
            outputs = self.function.run(inputs, direct)
        else:
            outputs = self.function(inputs) if self.function.dtypes else []
        # The compiler merges equal values, but distinct tensors must not share memory.
        if self._is_plain and not any(map(_storage, outputs)):
            if self.gives_one_tensor:
                return outputs[0]
            kind: Any = type(self.tree)
            return kind._make(outputs) if hasattr(kind, "_make") else kind(outputs)
        shared = [n for n, output in enumerate(outputs) if output._storage is not None]
        taken = {x._storage for x in inputs} if shared else set()
        for position in shared:
            storage = outputs[position]._storage
            if storage in taken:
                outputs[position] = prims.copy(outputs[position])
            taken.add(storage)
        for on_tape, writes in self.writes.items():
            with switched(grad_enabled=on_tape):
                for number, position in writes.items():
                    if number not in direct:
                        overwrite(inputs[position], outputs[number])
        sources, results = [*inputs, *outputs], []
        for source, path, stop_gradient in self.results:
            result = view_of(sources[source], path) if path else sources[source]
            results.append(prims.detach(result) if stop_gradient and result.history else result)
        if self.gives_one_tensor:
            return results[0]
        return map_leaves(lambda leaf: results[leaf] if type(leaf) is _Place else leaf, self.tree)


class _Place(int):
    """Stands for a tensor in the result's tree."""


def share_history(inputs: Sequence[Tensor]) -> bool:
    """Whether a gradient can flow from one of the tensors to another."""
    nodes = [x.history for x in inputs if x.history is not None]
    targets = set(nodes)
    seen: set[tape.TapeNode | None] = {None}
    pending = [source for node in nodes for source in node.inputs]
    earliest = min((node.order for node in nodes), default=0)
    while pending:
        node = pending.pop()
        if node in targets:
            return True
        if node is not None and node not in seen and node.order > earliest:
            seen.add(node)
            pending += node.inputs
    return len(targets) < len(nodes)
