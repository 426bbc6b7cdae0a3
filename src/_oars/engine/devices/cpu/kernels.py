"""A kernel bound to sizes, ready to launch."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from _oars.engine import prims
from _oars.engine.compiler import schedule
from _oars.engine.compiler.body import Body, Operand, Reduce, Role
from _oars.engine.compiler.elements import total_type
from _oars.engine.compiler.llvm import Code
from _oars.engine.compiler.loops import kernel_ir, loop_table
from _oars.engine.compiler.target import Target, host
from _oars.engine.core.shapes import Shape
from _oars.engine.devices.cpu.memory import allocator
from _oars.engine.devices.cpu.threads import launcher
from _oars.engine.graph.graph import Node


@functools.lru_cache(maxsize=4096)
def compiled_loops(body: Body, chosen: schedule.Schedule, target: Target) -> Code:
    return Code(kernel_ir(body, chosen, target), "kernel")


class Kernel:
    """Called with a plan's buffers by node id, it adds its results, and says if it gave up."""

    _buffers: list[int]  # that it is launched with
    _results: list[int]

    def on_buffers_of(self, other: Self) -> Self:
        """The same kernel, for the buffers of another that has the same Body."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _buffers=other._buffers, _results=other._results)
        return twin

    def launches(self) -> list[tuple[np.ndarray, list[int]]]:
        """Each job with its buffers' ids, if a call does no more than allocate and launch them."""
        return []


class LoopKernel(Kernel):
    def __init__(
        self,
        body: Body,
        operands: Sequence[Operand],
        nodes: Sequence[Node],
        sizes: Shape,
        reduced: Sequence[int],
    ) -> None:
        offsets, strides = zip(*[operand.bind(nodes, len(sizes)) for operand in operands])
        self.body = body
        self.schedule, loops, tiles = schedule.arrange(body, sizes, reduced, strides)
        counts = [-(-loop.size // tile) for loop, tile in zip(loops, tiles)]
        by_operand = list(zip(offsets, zip(*[loop.strides for loop in loops])))
        table = loop_table([loop.size for loop in loops], tiles, by_operand)

        self._buffers = [
            nodes[o.node].root.id for o in operands if o.role in (Role.LOAD, Role.STORE)
        ]
        self._results, self._allocators = [], list[Callable[[], np.ndarray]]()
        self._unfinished: dict[int, Node] = {}  # by position among the results
        blocks = [count for count, loop in zip(counts, loops) if loop.reduced]
        stores = sorted((m.store, m.instruction) for m in body.members if m.store is not None)
        for operand, number in stores:
            node, instruction = nodes[operands[operand].node], body.instructions[number]
            if self.schedule.split and isinstance(instruction, Reduce):
                dims, wide = (math.prod(blocks), node.size), total_type(instruction)
                self._allocators.append(allocator(dims, wide, (node.size, 1)))
                self._unfinished[len(self._results)] = node
            else:
                self._allocators.append(allocator(node.dims, node.dtype, node.strides))
            self._results.append(node.id)
        for n in reversed(range(len(blocks))):
            table += [math.prod(blocks[n + 1 :]) * node.size for node in self._unfinished.values()]
        self._job = np.array([0, math.prod(counts), *table], np.int64)

    def sources(self, target: Target) -> list[str]:
        return [kernel_ir(self.body, self.schedule, target)]

    def load(self) -> None:
        self._code = compiled_loops(self.body, self.schedule, host())
        self._job[0], self._launch = self._code.address, launcher()

    def launches(self) -> list[tuple[np.ndarray, list[int]]]:
        return [] if self._unfinished else [(self._job, self._buffers)]

    def __call__(self, buffers: list[Any]) -> bool:
        for id, allocate in zip(self._results, self._allocators):
            if buffers[id] is None:  # unless it is to overwrite an input
                buffers[id] = allocate()
        gave_up = self._launch(self._job, *map(buffers.__getitem__, self._buffers))
        for position in self._unfinished:
            id = self._results[position]
            buffers[id] = _combine_blocks(self._unfinished[position], buffers[id])
        return gave_up


def _combine_blocks(node: Node, partials: np.ndarray) -> np.ndarray:
    """Each row of `partials` is laid out as the node is."""
    assert node.primitive is not None
    total = node.primitive.run_reference([partials], node.params | {"axes": (0,)})
    total = prims.convert.run_reference([total], {"dtype": node.dtype})
    strides = [stride * total.itemsize for stride in node.strides]
    return np.ndarray(node.dims, total.dtype, total, 0, strides)
