"""A Graph as a differentiable function of tensors: one plan, and one node on the tape."""

from __future__ import annotations

import copy
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from _oars.engine.core.caching import cached_property
from _oars.engine.core.context import local
from _oars.engine.core.devices import Device, DeviceArray, Devices, device_among
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import is_dense
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.graph.derivatives import Derivative
from _oars.engine.graph.graph import Graph
from _oars.engine.graph.tracing import inlined
from _oars.engine.runtime.splits import Split

if TYPE_CHECKING:
    from _oars.engine.runtime.plan import Plan

RUNS_BEFORE_LAUNCH = 8  # which together lose about as much time as writing a launch takes


class CompiledGraph:
    """Its inputs must have the shapes, dtypes and strides that the Graph was traced with."""

    name = "a compiled function"  # in errors
    _runs = 0
    _launch: Callable[..., list[Tensor]] | None = None

    def __init__(self, graph: Graph, frozen: Collection[int] = ()) -> None:
        """`frozen` has the positions of the inputs that are weights, and seldom change."""
        self.graph, self.frozen, self.input_count = graph, frozen, len(graph.inputs)
        self._on_devices: dict[Device, CompiledGraph] = {}
        self._splits: dict[tuple[bool, ...], Split] = {}

    @cached_property
    def plan(self) -> Plan:
        # This loads the whole compiler, which small work never needs.
        from _oars.engine.runtime.plan import Plan

        return Plan(self.graph, self.frozen)

    @cached_property
    def folded(self) -> Callable[[Sequence[Tensor]], Sequence[Any]]:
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
            self._splits[needs] = Split(Derivative(self.graph, needs), self, self._kind)
        return self._splits[needs]

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        context = local.context
        if context.interpreter is not None:
            return inlined(self.graph, inputs)
        nodes = [x.history for x in inputs] if context.grad_enabled else []
        if not any(nodes):
            return self.run(inputs)
        return self.split(tuple(map(bool, nodes)))(inputs, nodes)

    def run(
        self, inputs: Sequence[Tensor], direct: Mapping[int, int] | None = None
    ) -> list[Tensor]:
        """The values alone. Results that share memory, with each other or an input, know it."""
        if Devices.in_use and (device := device_among(inputs) or local.context.device):
            return self.on(device).run_plan(inputs, direct)
        if direct or Devices.in_use:
            return self.run_plan(inputs, direct)
        if self._launch is not None:
            return self._launch(*inputs)
        self._runs += 1
        results = self.run_plan(inputs)
        if self._runs >= RUNS_BEFORE_LAUNCH:
            self._launch = self.launch(results)
        return results

    def launch(self, examples: Sequence[Tensor], is_single: bool = False) -> Callable[..., Any]:
        """`run` on the host, with each input as an argument. It has just given the `examples`."""
        from _oars.engine.runtime.launches import launch_of

        run = copy.copy(self).run_plan  # or this and its launch would hold each other
        taken: Any = 0 if is_single else slice(None)
        return launch_of(self, lambda *inputs: run(inputs)[taken], examples, is_single)

    def run_plan(
        self, inputs: Sequence[Tensor], direct: Mapping[int, int] | None = None
    ) -> list[Tensor]:
        arrays = self.plan.run([x.array for x in inputs], direct, self.folded(inputs))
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


def _share_memory(source: Any, view: Any) -> bool:
    return type(view) is not DeviceArray or view.memory is getattr(source, "memory", None)
