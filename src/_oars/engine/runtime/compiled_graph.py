"""A Graph as a differentiable function of tensors: one plan, and one node on the tape."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from _oars.engine.core.caching import cached_property
from _oars.engine.core.context import local
from _oars.engine.core.devices import Device, DeviceArray, Devices, device_among
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import Shape, is_dense
from _oars.engine.core.tape import Parts, Results, TapeNode, check_saved, writes_to
from _oars.engine.core.tensor import Tensor, from_array, wrap
from _oars.engine.graph.derivatives import Derivative
from _oars.engine.graph.graph import Graph, ancestors, pick
from _oars.engine.runtime.bounded import BoundedCache

if TYPE_CHECKING:
    from _oars.engine.runtime.plan import Plan


class CompiledGraph:
    """Its inputs must have the shapes, dtypes and strides that the Graph was traced with."""

    def __init__(self, graph: Graph, frozen: Collection[int] = ()) -> None:
        """`frozen` has the positions of the inputs that are weights, and seldom change."""
        self.graph, self.frozen = graph, frozen
        self._on_devices: dict[Device, CompiledGraph] = {}
        self._splits: dict[tuple[bool, ...], Split] = {}

    @cached_property
    def plan(self) -> Plan:
        # This loads the whole compiler, which small work never needs.
        from _oars.engine.runtime.plan import Plan

        return Plan(self.graph, self.frozen)

    @cached_property
    def _folded(self) -> Callable[[Sequence[Tensor]], Sequence[Any]]:
        from _oars.engine.runtime.weights import FoldedWeights

        return FoldedWeights(self.plan.folded) if self.plan.folded else lambda inputs: ()

    def on(self, device: Device) -> CompiledGraph:
        """The same function, with a plan for that device."""
        from _oars.engine.runtime.device_plans import plan_on

        if device not in self._on_devices:
            twin = CompiledGraph(self.graph)
            twin.plan, self._on_devices[device] = plan_on(self.graph, device), twin
        return self._on_devices[device]

    @property
    def _kind(self) -> type[CompiledGraph]:
        """The class of what is derived from this one."""
        return CompiledGraph

    def split(self, needs: tuple[bool, ...]) -> Split:
        if needs not in self._splits:
            self._splits[needs] = Split(Derivative(self.graph, needs), self.frozen, self._kind)
        return self._splits[needs]

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        context = local.context
        if context.interpreter is not None:
            return self._inlined(inputs)
        nodes = [x.history for x in inputs] if context.grad_enabled else []
        if not any(nodes):
            return self.run(inputs)
        split = self.split(tuple(map(bool, nodes)))
        results = split.forward.run(inputs)
        outputs = results[: len(self.dtypes)]
        if any(split.flowing):
            for position in split.unreached:
                nodes[position] = None
            step = _Call(split, nodes, inputs, results)
            for position, output in enumerate(outputs):
                if split.flowing[position]:
                    output._node = step.results.node(step, position, output)
        return outputs

    def run(
        self, inputs: Sequence[Tensor], direct: Mapping[int, int] | None = None
    ) -> list[Tensor]:
        """The values alone. Results that share memory, with each other or an input, know it."""
        device = Devices.in_use and (device_among(inputs) or local.context.device)
        return (self.on(device) if device else self)._run(inputs, direct)

    def _run(self, inputs: Sequence[Tensor], direct: Mapping[int, int] | None) -> list[Tensor]:
        arrays = self.plan.run([x.array for x in inputs], direct, self._folded(inputs))
        results = list(map(wrap, arrays, self.dtypes))
        for position, owner in self.sharers:
            if owner is None:  # a constant, which the plan keeps
                results[position].array = arrays[position].copy()
            else:
                source = inputs[owner] if owner < len(inputs) else results[owner - len(inputs)]
                if Devices.in_use and not _share_memory(source.array, arrays[position]):
                    results[position].array = arrays[position].copy()  # of a copy that was fetched
                    continue
                results[position]._storage = source.storage
        return results

    @cached_property
    def dtypes(self) -> list[DType]:
        return [node.dtype for node in self.graph.outputs]

    @cached_property
    def sharers(self) -> list[tuple[int, int | None]]:
        return self.sharers_in(self.plan.graph)

    @staticmethod
    def sharers_in(graph: Graph) -> list[tuple[int, int | None]]:
        """The results that are no plain new arrays, each with the place of the one whose Storage it
        has, among the inputs and then the results. A view that comes first makes its own."""
        sharers = list[tuple[int, int | None]]()
        owners = {node: place for place, node in enumerate(graph.inputs)}
        for position, node in enumerate(graph.outputs):
            root, is_first = node.root, node.root not in owners
            owner = owners.setdefault(root, len(graph.inputs) + position)
            if root.value is not None:
                sharers.append((position, None))
            elif not (is_first and node.size == root.size and is_dense(node.dims, node.strides)):
                sharers.append((position, owner))
        return sharers

    def _inlined(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Call the primitives one by one, for the interpreter to see."""
        values: dict[Any, Any] = dict(zip(self.graph.inputs, inputs))
        for node in ancestors(self.graph.outputs, values):
            sources = [values[each] for each in node.inputs]
            if node.value is not None:
                values[node] = from_array(node.value)
            elif node.primitive is pick:
                values[node] = sources[0][node.params["position"]]
            elif node.primitive is not None:
                values[node] = node.primitive(*sources, **node.params)
        return [values[node] for node in self.graph.outputs]


def _share_memory(source: Any, view: Any) -> bool:
    return type(view) is not DeviceArray or view.memory is getattr(source, "memory", None)


class Split:
    """The forward and backward functions for one choice of inputs that need gradients."""

    def __init__(
        self, derivative: Derivative, frozen: Collection[int], kind: type[CompiledGraph]
    ) -> None:
        self.derivative, self._kind = derivative, kind
        self.forward = kind(derivative.forward, frozen)
        self.flowing = [node in derivative.differentiable for node in derivative.outputs]
        inputs = derivative.graph.inputs
        self.unreached = [n for n, node in enumerate(inputs) if node not in derivative.reached]
        everything = inputs + derivative.outputs
        places = {node: n for n, node in reversed(list(enumerate(everything)))}
        self.kept = [places[node] for node in derivative.kept]
        self.checked = {n for n, node in enumerate(everything) if node.root in derivative.checked}
        self.held = {*self.kept, *self.checked}
        self.visible = len(inputs) + len(derivative.graph.outputs)  # the rest are residuals
        self._backwards: BoundedCache[tuple[CompiledGraph, list[int]]] = BoundedCache(16)

    def backward(
        self, kept: Sequence[Tensor], grads: Parts, wanted: tuple[bool, ...]
    ) -> tuple[CompiledGraph, list[int]]:
        def derive() -> tuple[CompiledGraph, list[int]]:
            seeds = {position: grad.element_strides for position, grad in grads.items()}
            return self.derive([each.element_strides for each in kept], seeds, wanted)

        layouts = [each.array.strides for each in (*kept, *grads.values())]
        return self._backwards.get((wanted, *grads, *layouts), derive)

    def derive(
        self, kept: Sequence[Shape], seeds: dict[int, Shape], wanted: tuple[bool, ...]
    ) -> tuple[CompiledGraph, list[int]]:
        graph, reached = self.derivative.backward(kept, seeds, wanted)
        return self._kind(graph), reached


class _Call(TapeNode):
    """A CompiledGraph's call, on the tape.

    Buffers that the primitives would have saved are checked for overwriting, just as they would
    be. Any other that is kept only to recompute from is borrowed: a write to it leaves a copy.
    """

    __slots__ = ("kept", "pulled", "results", "saved", "split", "writes")

    def __init__(
        self,
        split: Split,
        nodes: Sequence[TapeNode | None],
        inputs: Sequence[Tensor],
        results: Sequence[Tensor],
    ) -> None:
        super().__init__(nodes, (), results[0].dtype)
        self.split, self.results = split, Results(len(results))
        self.pulled: set[int] = set()
        everything = [*inputs, *results]
        # Nobody else can write to a residual, unless it shares memory with something.
        unchecked = split.held - split.checked
        borrowed = [n for n in unchecked if n < split.visible or everything[n]._storage]
        borrowed += [n for n in split.checked if not everything[n].is_row_major]
        aliases = {place: everything[place].alias() for place in split.held}
        self.saved: list[Tensor] | None = [aliases[place] for place in split.checked]
        self.writes = writes_to(self.saved)
        self.kept = [aliases[place] for place in split.kept]
        for place in borrowed:
            aliases[place].storage.lend(aliases[place])

    def pull_back(self, grad: Parts, wanted: Sequence[TapeNode | None]) -> Sequence[Tensor | None]:
        check_saved("a compiled function", self.saved, self.writes)
        kept = self.kept
        self.pulled.update(grad)
        if local.context.grad_enabled:
            kept = [x.alias(self._history(place, x)) for place, x in zip(self.split.kept, kept)]
        mask = tuple(map(bool, wanted))
        function, reached = self.split.backward(kept, grad, mask)
        grads = dict(zip(reached, function([*kept, *grad.values()])))
        return [grads.get(position) for position in range(len(wanted))]

    def _history(self, place: int, value: Tensor) -> TapeNode | None:
        position = place - len(self.inputs)
        if position < 0:
            return self.inputs[place]
        return self.results.node(self, position, value) if self.split.flowing[position] else None

    def release(self) -> None:
        # Results that have nothing to do with each other may each get a backward pass.
        if (self.kept or self.saved) and self.results.living() <= self.pulled:
            self.saved, self.kept = None, []
