"""A compiled Graph's call on the tape: its forward and backward plans, and what passes between."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import count
from operator import attrgetter, sub
from typing import TYPE_CHECKING, Any

from _oars.engine import prims
from _oars.engine.autograd.pieces import Pieces, Rows
from _oars.engine.core.context import local
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tape import Parts, Results, TapeNode, check_saved, next_order
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.derivatives import Derivative
from _oars.engine.graph.graph import Node

if TYPE_CHECKING:
    from _oars.engine.runtime.compiled_graph import CompiledGraph

_BACKWARDS = 16  # that one Split keeps
_FEW_ROWS = 4  # times their size that a table must be, for a gradient to stay in rows
_SAME = 2  # for an input that is wanted, and has the first one's history
_node = attrgetter("_node")
_new = object.__new__


class Backward:
    """From the kept values and the gradients that came, to a gradient or None for each input."""

    def __init__(self, function: CompiledGraph | None, sources: Sequence[Any]) -> None:
        """`sources` has each one's place among the function's inputs and then its results. For one
        that comes in Rows it has a list of those, with places for their tensors."""
        self.function, self.sources = function, sources
        self._are_whole = all(type(each) is not list for each in sources)
        # Mostly the gradients are the function's results, in order.
        is_run = (
            self._are_whole and None not in sources and len(set(map(sub, sources, count()))) == 1
        )
        self._first_result = sources[0] if is_run else None

    def __call__(self, given: list[Tensor], wanted: Sequence[Any]) -> list[Any]:
        if (function := self.function) is not None:
            context = local.context
            is_plain = not context.grad_enabled and context.interpreter is None
            results = function.run(given) if is_plain else function(given)
            if self._first_result == len(given):
                return results
            given = given + results
        if self._are_whole:
            return [None if place is None else given[place] for place in self.sources]
        grads: list[Any] = []
        for source in self.sources:
            if type(source) is list:
                rows = [Rows(given[at], [given[n] for n in by], flag) for at, by, flag in source]
                grads.append(Pieces(wanted[len(grads)], *rows))
            else:
                grads.append(None if source is None else given[source])
        return grads


def _as_rows(node: Node, is_sparse: bool = False) -> list[Any] | None:
    """If a gradient is nothing but a few rows added to zeros, the nodes of each such Rows."""
    if node.primitive is prims.by_rows:
        return _as_rows(node.inputs[0], True)
    if node.primitive is prims.add and all(x.primitive is prims.by_rows for x in node.inputs[1:]):
        first, second = map(_as_rows, node.inputs)
        return first and second and first + second
    if node.primitive is not prims.scatter_add:
        return None
    zeros, value, *indices = node.inputs
    is_zero = zeros.root.value is not None and not zeros.root.value.any()
    is_few = is_sparse or _FEW_ROWS * value.size <= node.size
    return [(value, indices, is_sparse)] if is_zero and is_few else None


class Split:
    """The forward and backward functions for one choice of inputs that need gradients."""

    def __init__(
        self, derivative: Derivative, whole: CompiledGraph, kind: type[CompiledGraph]
    ) -> None:
        self.derivative, self._kind, self.name = derivative, kind, whole.name
        self.forward = kind(derivative.forward, whole.frozen)
        self.flowing = [node in derivative.differentiable for node in derivative.outputs]
        inputs, self.count = derivative.graph.inputs, len(derivative.graph.outputs)
        self.unreached = [n for n, node in enumerate(inputs) if node not in derivative.reached]
        everything = inputs + derivative.outputs
        places = {node: n for n, node in reversed(list(enumerate(everything)))}
        self.kept = [places[node] for node in derivative.kept]
        checked = {n for n, node in enumerate(everything) if node.root in derivative.checked}
        # Each place, whether a write to it is refused, and whether it is a residual.
        self.held = [
            (n, n in checked, n >= len(inputs) + self.count)
            for n in (*self.kept, *checked.difference(self.kept))
        ]
        self.backwards: dict[Any, Any] = {}
        self.passes_on = False  # known to give every input the result's gradient, as a sum does

    def __call__(self, inputs: Sequence[Tensor], nodes: list[TapeNode | None]) -> list[Tensor]:
        """The results, on the tape. `nodes` are the inputs' histories."""
        results = self.forward.run(inputs)
        for position in self.unreached:
            nodes[position] = None
        if self.count == 1:
            if self.flowing[0]:
                results[0]._node = _Call(self, nodes, [*inputs, *results], results[0])
            return results[:1]
        if any(self.flowing):
            step = _JointCall(self, nodes, [*inputs, *results], results[0])
            step.results, step.pulled, step.owner = Results(len(results)), set(), None
            for position, output in enumerate(results[: self.count]):
                if self.flowing[position]:
                    output._node = step.results.node(step, position, output)
        return results[: self.count]

    def launch(self) -> Callable[..., Tensor]:
        """For one result, with each input as an argument and its history up to date."""
        if self.unreached or not self.flowing[0]:
            return lambda *inputs: self(inputs, [*map(_node, inputs)])[0]
        run = self.forward.run

        def launch(*inputs: Tensor) -> Tensor:
            out = (results := run(inputs))[0]
            out._node = _Call(self, [*map(_node, inputs)], [*inputs, *results], out)
            return out

        return launch

    def backward(
        self, given: Sequence[Tensor], positions: tuple[int, ...], wanted: Sequence[Any]
    ) -> Backward:
        """`given` are the kept values, and then the gradients of the results at `positions`."""
        # As in `x * x`, where the plan may as well add the two gradients.
        is_square = len(wanted) == 2 and wanted[0] is wanted[1]
        key: list[Any] = [is_square, positions]
        for node in wanted:
            key.append(node is None)
        for x in given:
            key.append(x.array.strides)
        if (found := self.backwards.get(tuple(key))) is None:
            mask = (True, _SAME) if is_square else (*map(bool, wanted),)
            if len(self.backwards) >= _BACKWARDS:
                self.backwards.clear()
            strides, count = [x.element_strides for x in given], len(self.kept)
            seeds = dict(zip(positions, strides[count:]))
            found = self.backwards[tuple(key)] = self.derive(strides[:count], seeds, mask)
        return found

    def derive(
        self, kept: Sequence[Shape], seeds: dict[int, Shape], wanted: tuple[Any, ...]
    ) -> Backward:
        graph, reached = self.derivative.backward(kept, seeds, wanted)
        if wanted[-1] == _SAME and len(reached) == 2:
            graph.outputs, reached = [graph.call(prims.add, graph.outputs, {})], [0]
        grads, given = dict(zip(reached, graph.outputs)), len(graph.inputs)
        places = {node: n for n, node in enumerate(graph.inputs)}

        def place(node: Node) -> int:
            """A gradient that passes through as it is, as in a sum, needs no plan."""
            return places.setdefault(node, len(places))

        sources: list[Any] = [None] * len(wanted)
        for position, node in grads.items():
            rows = [(place(x), [*map(place, by)], flag) for x, by, flag in _as_rows(node) or ()]
            sources[position] = rows or place(node)
        graph.outputs = list(places)[given:]
        function = self._kind(graph) if graph.outputs else None
        self.passes_on |= not self.held and self.count == 1 and all(x == 0 for x in sources)
        if function is not None:
            function.name = self.name
        return Backward(function, sources)


class _Call(TapeNode):
    """The call of a Graph with one result, and that result's node.

    Buffers that the primitives would have saved are checked for overwriting, just as they would
    be. Any other that is kept only to recompute from is borrowed: a write to it leaves a copy.
    """

    __slots__ = ("kept", "saved", "split", "writes")
    kept: list[Tensor]
    saved: list[Tensor] | None

    def __init__(
        self, split: Split, nodes: Sequence[TapeNode | None], values: list[Tensor], out: Tensor
    ) -> None:
        # TapeNode.__init__, spelled out: the call would be a tenth of a small op's cost.
        self.inputs, self.dims, self.dtype = nodes, out.array.shape, out.dtype
        self.order, self.split = next_order(), split
        self.keeper = self.hooks = None
        if not split.held:
            self.kept, self.saved, self.writes = [], [], 0
            return
        held, saved, writes = [], [], 0
        for place, is_checked, is_residual in split.held:
            x = values[place]
            if not is_residual or x._storage is not None:  # or nobody else can write to it
                x = x.alias()
                if is_checked:
                    saved.append(x)
                    writes += x._storage.version  # type: ignore[union-attr]
                if not (is_checked and x.is_row_major):
                    x.storage.lend(x)
            held.append(x)
        self.kept = held[: len(split.kept)] if len(held) > len(split.kept) else held
        self.saved, self.writes = saved, writes

    @property
    def name(self) -> str:
        return self.split.name

    def pull_back(self, grad: Any, wanted: Sequence[TapeNode | None]) -> Sequence[Tensor | None]:
        if (split := self.split).passes_on:
            return [grad] * len(wanted)
        given = [*self._kept(), grad] if split.held else [grad]
        return split.backward(given, (0,), wanted)(given, wanted)

    def _kept(self) -> list[Tensor]:
        if self.saved is None or self.saved:
            check_saved(self.split.name, self.saved, self.writes)
        if not local.context.grad_enabled:
            return self.kept
        joint, count, kept = self._joint(), len(self.inputs), []
        for place, x in zip(self.split.kept, self.kept):
            kept.append(
                x.alias(self.inputs[place] if place < count else joint.node(place - count, x))
            )
        return kept

    def _joint(self) -> _JointCall:
        """A step that takes the residuals' gradients, which only a second derivative has."""
        joint = _new(_JointCall)
        TapeNode.__init__(joint, self.inputs, (), self.dtype)
        joint.split, joint.kept, joint.saved = self.split, self.kept, self.saved
        joint.results, joint.pulled = Results(len(self.split.flowing)), set()
        joint.writes, joint.owner = self.writes, self
        return joint

    def release(self) -> None:
        if self.split.held:
            self.saved, self.kept = None, []


class _JointCall(_Call):
    """A call whose results have nodes of their own. That of the first may be its `owner`."""

    __slots__ = ("owner", "pulled", "results")
    owner: _Call | None
    pulled: set[int]
    results: Results

    def pull_back(self, grad: Parts, wanted: Sequence[TapeNode | None]) -> Sequence[Tensor | None]:
        given = [*self._kept(), *grad.values()]
        self.pulled.update(grad)
        return self.split.backward(given, tuple(grad), wanted)(given, wanted)

    def _joint(self) -> _JointCall:
        return self

    def node(self, position: int, value: Tensor) -> TapeNode | None:
        if not self.split.flowing[position]:
            return None
        return (None if position else self.owner) or self.results.node(self, position, value)

    def release(self) -> None:
        # Results that have nothing to do with each other may each get a backward pass.
        if self.results.living() <= self.pulled:
            super().release()
