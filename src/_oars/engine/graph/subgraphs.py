"""The Graphs that branches and loops hold, and how a Python function is traced to one."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from _oars.engine.core.caching import cached_property
from _oars.engine.core.context import switched
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Kind, Spec
from _oars.engine.core.shapes import dense_strides
from _oars.engine.core.symbols import Holder, symbols_in
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.binding import NodeBinder, sizes_of, with_copies
from _oars.engine.graph.derivatives import Derivative
from _oars.engine.graph.graph import Graph, Node, ancestors
from _oars.engine.graph.tracing import Memory, TracedArray, Tracer, passes_gradient

T = TypeVar("T")
Mask = tuple[bool, ...]

_KEPT = 64  # things that are derived from one Subgraph


class Subgraph(Holder):
    """A Graph as a primitive's param. Its inputs are row-major, and it closes over nothing."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._derived: dict[Hashable, Any] = {}

    def derived(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, kept with this Subgraph."""
        if (made := self._derived.get(key)) is None:
            if len(self._derived) >= _KEPT:
                self._derived.clear()
            made = self._derived[key] = make()
        return made

    @cached_property
    def specs(self) -> list[Spec]:
        return [Spec(node.dims, node.dtype) for node in self.graph.outputs]

    @cached_property
    def is_pure(self) -> bool:
        """Whether running it again gives the same, as a gradient needs."""
        return all(
            node.primitive.kind is not Kind.EFFECT and all(x.is_pure for x in subgraphs_of(node))
            for node in self.graph.nodes
            if node.primitive
        )

    @cached_property
    def cannot_fail(self) -> bool:
        return all(map(_cannot_fail, self.graph.nodes))

    @cached_property
    def symbols(self) -> list[str]:  # type: ignore[override]
        return list(dict.fromkeys(symbols_in([sizes_of(node) for node in self.graph.nodes])))

    def bound(self, values: dict[str, Any]) -> Subgraph:
        """Only its own Symbols count, so a loop's body is the same for every length."""

        def make() -> Subgraph:
            graph = with_copies(self.graph, NodeBinder(self.graph.nodes[:])(values))
            return Subgraph(graph.extract(graph.inputs, graph.outputs))

        return self.derived(("bound", *[values[name] for name in self.symbols]), make)

    def flowing(self, needs: Mask) -> Mask:
        """Which outputs pass a gradient to the inputs that `needs` marks."""

        def make() -> Mask:
            reached = {node for node, needed in zip(self.graph.inputs, needs) if needed}
            for node in self.graph.nodes:
                if passes_gradient(node, reached):
                    reached.add(node)
            return tuple(node in reached for node in self.graph.outputs)

        return self.derived(("flowing", needs), make)

    def pulled_back(self, wanted: Mask, seeded: Mask) -> Subgraph:
        """From the inputs and the gradients of the `seeded` outputs, to those of the `wanted`
        inputs. It computes again what it needs of the forward pass."""

        def make() -> Subgraph:
            derivative, joint = Derivative(self.graph, wanted), Graph()
            copies = {node: input_like(joint, node) for node in self.graph.inputs}
            outputs = enumerate(self.graph.outputs)
            seeds = {n: input_like(joint, node) for n, node in outputs if seeded[n]}
            kept = splice(joint, derivative.kept, copies)
            grads = spliced_backward(joint, derivative, kept, seeds, wanted)
            results = [
                grads.get(n) or joint.zeros(node.dims, node.dtype)
                for n, node in enumerate(self.graph.inputs)
                if wanted[n]
            ]
            return Subgraph(joint.extract(joint.inputs, results))

        return self.derived(("pulled back", wanted, seeded), make)

    def __repr__(self) -> str:
        return f"<{sum(node.primitive is not None for node in self.graph.nodes)} primitives>"


def subgraphs_of(node: Node) -> list[Subgraph]:
    held = (x for each in node.params.values() for x in (each if type(each) is tuple else [each]))
    return [each for each in held if isinstance(each, Subgraph)]


def _cannot_fail(node: Node) -> bool:
    if node.primitive is None:
        return True
    if (rule := node.primitive.succeeds) is None:
        return node.primitive.kind not in (Kind.LIBRARY, Kind.EFFECT)
    given = node.params | {"specs": node.inputs}
    return not rule.reads and bool(rule.function(*[given[name] for name in rule.names]))


def input_like(graph: Graph, like: Node | Spec) -> Node:
    return graph.input(like.dims, like.dtype, dense_strides(like.dims))


def splice(graph: Graph, nodes: Sequence[Node], copies: dict[Node, Node]) -> list[Node]:
    """Compute another Graph's `nodes` in `graph`, from its `copies` of some, which grow."""
    for node in ancestors(nodes, copies):
        copies[node] = graph.add_like(node, [copies[each] for each in node.inputs])
    return [copies[node] for node in nodes]


def spliced_backward(
    graph: Graph, derivative: Derivative, kept: Sequence[Node], seeds: dict[int, Node], wanted: Mask
) -> dict[int, Node]:
    """Add a backward pass to `graph`, and give the gradients by their inputs' positions."""
    if not Subgraph(derivative.graph).is_pure:
        raise Untraceable("it takes the gradient of a branch or loop that draws random numbers")
    strides = {position: seed.strides for position, seed in seeds.items()}
    backward, reached = derivative.backward([node.strides for node in kept], strides, wanted)
    copies = dict(zip(backward.inputs, [*kept, *seeds.values()], strict=True))
    return dict(zip(reached, splice(graph, backward.outputs, copies)))


class _Closure(Tracer):
    """Makes each tensor from outside, real or traced, one more input."""

    def __init__(self) -> None:
        super().__init__()
        self.captured: list[Tensor] = []
        self._known: dict[Hashable, TracedArray] = {}
        self._outer: set[Memory] = set()

    def parameter(self, like: Spec | Tensor, needs_gradient: bool) -> Tensor:
        return self.declare(like.dims, like.dtype, dense_strides(like.dims), needs_gradient, False)

    def array_of(self, tensor: Tensor) -> TracedArray:
        array = tensor.array
        if type(array) is TracedArray and array.memory.tracer is self:
            return array
        key = id(tensor), id(array), tensor.history
        if key not in self._known:
            self._known[key] = self.parameter(tensor, tensor.history is not None).array
            self._outer.add(self._known[key].memory)
            self.captured.append(tensor)
        return self._known[key]

    def write(self, target: Tensor, value: Tensor) -> None:
        if self.array_of(target).memory in self._outer:
            raise Untraceable("a branch or loop writes to a tensor from outside it")
        super().write(target, value)

    def before_gradients(self) -> None:
        raise Untraceable("a branch or loop takes a gradient")


def trace_subgraphs(
    functions: Sequence[Callable[..., Sequence[Tensor]]], parameters: Sequence[Spec | Tensor]
) -> tuple[list[Subgraph], list[Tensor]]:
    """Each Subgraph takes the parameters, and then all the tensors that any function closes over,
    which are returned too."""
    tracer = _Closure()
    first = [tracer.parameter(each, each.dtype.is_inexact) for each in parameters]
    results = []
    with switched(interpreter=tracer, recording=False, keys=None):
        for function in functions:
            # Each has memory of its own to write to.
            own = [tracer.tensor(x.array.node) for x in first]
            for x, like in zip(own, first):
                x._node = like._node
            results.append([tracer.read(each) for each in function(*own)])
    graph = tracer.graph
    return [Subgraph(graph.extract(graph.inputs, each)) for each in results], tracer.captured
