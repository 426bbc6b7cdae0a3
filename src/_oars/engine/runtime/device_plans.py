"""Runs a Graph on a device: as generated kernels if it has them, and else node by node."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from _oars.engine.compiler.target import Target
from _oars.engine.core.devices import Device
from _oars.engine.core.primitive import Kind
from _oars.engine.devices.cuda.forms import in_forms
from _oars.engine.devices.cuda.kernels import CudaKernel
from _oars.engine.graph.composites import without_composites
from _oars.engine.graph.graph import Graph, Node, ancestors, pick
from _oars.engine.graph.passes import simplify
from _oars.engine.graph.products import plain_product
from _oars.engine.runtime.plan import Plan, Step, loops_of


def _evaluate(device: Device, outputs: Sequence[Node], values: dict[Node, Any]) -> list[Any]:
    for node in ancestors(outputs, values):
        primitive, arrays = plain_product(node), [values[each] for each in node.inputs]
        if node.value is not None:
            values[node] = device.fetched(node.value)
        elif primitive is pick:
            values[node] = arrays[0][node.params["position"]]
        elif primitive is not None and primitive.kind is Kind.VIEW:
            shift = node.offset - node.inputs[0].offset
            values[node] = arrays[0].viewed(node.dims, node.dtype.numpy, node.strides, shift)
        elif primitive is not None:
            values[node] = _laid_out(device, node, device.apply(primitive, arrays, node.params))
    return [values[node] for node in outputs]


def _laid_out(device: Device, node: Node, dense: Any) -> Any:
    if node.specs or node.strides == tuple(by // node.dtype.itemsize for by in dense.strides):
        return dense
    array = device.empty(node.dims, node.dtype.numpy, node.strides)
    device.copy(array, dense)
    return array


class NodeByNode:
    folded = None

    def __init__(self, graph: Graph, device: Device) -> None:
        self.graph, self.device = graph, device

    def run(self, arrays: Sequence[Any], *_: Any) -> list[Any]:
        values = dict(zip(self.graph.inputs, map(self.device.fetched, arrays)))
        return _evaluate(self.device, self.graph.outputs, values)


class _Unfused:
    """A step that has no kernel: a library's work, or the host's."""

    def __init__(self, plan: CudaPlan, step: Step) -> None:
        self._plan, self._step = plan, step

    def sources(self, target: Target) -> list[str]:
        return []

    def load(self) -> None:
        pass

    def __call__(self, buffers: list[Any]) -> bool:
        return True


class CudaPlan(Plan):
    """Without a device it can only be looked at."""

    def __init__(self, graph: Graph, device: Any = None) -> None:
        self.device = device
        super().__init__(simplify(in_forms(without_composites(graph), device), None))

    def _bind(self, step: Step) -> Any:
        if step.body is None:
            return _Unfused(self, step)
        nodes = self.graph.nodes
        kernel = CudaKernel(
            self,
            step.body,
            step.operands,
            nodes,
            loops_of(self.graph.nodes[step.first]),
            step.reduced,
        )
        return kernel if kernel.can_launch else _Unfused(self, step)

    def load(self) -> Any:
        self.constants = [
            node.value if node.value is None else self.device.fetched(node.value)
            for node in self.graph.nodes
        ]
        return super().load()

    def run(
        self, arrays: Sequence[Any], direct: Mapping[int, int] | None = None, folded: Any = ()
    ) -> list[Any]:
        with self.device.running():
            return super().run([self.device.aligned(self.device.fetched(x)) for x in arrays])

    def wait(self) -> None:
        self.device.synchronize()

    def _array_of(self, node: Node, buffers: list[Any]) -> Any:
        return buffers[node.root.id].viewed(node.dims, node.dtype.numpy, node.strides, node.offset)

    def _redo(self, step: Any, buffers: list[Any]) -> None:
        nodes = self.graph.nodes
        given = {nodes[id]: buffers[id] for id in step.reads}
        results = _evaluate(self.device, [nodes[id] for id in step.writes], given)
        for id, result in zip(step.writes, results):
            buffers[id] = result


def plan_on(graph: Graph, device: Device) -> Any:
    return (
        CudaPlan(graph, device)
        if device.generates_code
        else NodeByNode(without_composites(graph), device)
    )
