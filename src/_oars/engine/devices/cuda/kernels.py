"""A GPU kernel bound to sizes. Nothing here needs CuPy until it is loaded."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.compiler.body import Body, Operand, Reduce, Role
from _oars.engine.compiler.elements import total_type
from _oars.engine.compiler.gpu import gpu_ir, table_length
from _oars.engine.compiler.grid import arrange_grid
from _oars.engine.compiler.target import Target
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import Shape
from _oars.engine.graph.graph import Graph, Node

_LONGEST_TABLE = 4096 // 8  # a kernel's parameters


def _sum_of_parts(node: Node, parts: int, wide: DType) -> Graph:
    assert node.primitive is not None
    graph = Graph()
    partials = graph.input((parts, node.size), wide, (node.size, 1))
    total = graph.call(node.primitive, [partials], node.params | {"axes": (0,)})
    graph.outputs = [graph.call(prims.convert, [total], {"dtype": node.dtype})]
    return graph


class CudaKernel:
    """Called with a plan's buffers by node id, it adds its results, and says if it gave up."""

    def __init__(
        self,
        plan: Any,
        body: Body,
        operands: Sequence[Operand],
        nodes: Sequence[Node],
        sizes: Shape,
        reduced: Sequence[int],
    ) -> None:
        bound = [operand.bind(nodes, len(sizes)) for operand in operands]
        self._device, self._plan_class = plan.device, plan.__class__
        self.body, self.launch = body, arrange_grid(body, sizes, reduced, bound)
        self._starts = [
            (nodes[each.node].root.id if each.role in (Role.LOAD, Role.STORE) else None, start)
            for each, (start, _) in zip(operands, bound)
        ]
        self._results: list[Node] = []
        self._unfinished: list[tuple[Node, DType]] = []
        for member in (each for each in body.members if each.store is not None):
            node, made = (
                nodes[operands[member.store or 0].node],
                body.instructions[member.instruction],
            )
            if self.launch.grid.split and isinstance(made, Reduce):
                self._unfinished.append((node, total_type(made)))
            else:
                self._results.append(node)
        pitches = [node.size * wide.itemsize for node, wide in self._unfinished]
        self._table = pitches + self.launch.table
        # A complex view of reals may start half way through an element, which no load can take.
        places = zip(self._starts, body.operands)
        is_aligned = not any(id is not None and at % x.itemsize for (id, at), (_, x) in places)
        self.can_launch = is_aligned and table_length(body, self.launch.grid) <= _LONGEST_TABLE

    def sources(self, target: Target) -> list[str]:
        return [gpu_ir(self.body, self.launch.grid, target).source]

    def load(self) -> None:
        source, self._may_give_up = gpu_ir(self.body, self.launch.grid, self._device.target)
        self._function, parts = self._device.load(source), self.launch.parts
        graphs = [_sum_of_parts(node, parts, wide) for node, wide in self._unfinished]
        self._finishers = [self._plan_class(graph, self._device) for graph in graphs]

    def __call__(self, buffers: list[Any]) -> bool:
        device, launch = self._device, self.launch
        for node in self._results:
            buffers[node.id] = device.empty(node.dims, node.dtype.numpy, node.strides)
        for node, wide in self._unfinished:
            buffers[node.id] = device.empty((launch.parts, node.size), wide.numpy)
        starts = [at if id is None else device.address(buffers[id]) + at for id, at in self._starts]
        table = np.array([device.flag_address, *starts, *self._table], np.int64)
        device.launch(self._function, (launch.blocks, launch.parts), table.tobytes())
        if self._may_give_up and device.gave_up():
            return True
        for (node, _), finisher in zip(self._unfinished, self._finishers):
            (total,) = finisher.run([buffers[node.id]])
            buffers[node.id] = total.viewed(node.dims, node.dtype.numpy, node.strides, 0)
        return False
