"""A kernel bound to sizes, ready to launch."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from _oars.engine.compiler import schedule
from _oars.engine.compiler.body import Body, Operand, Reduce, Role
from _oars.engine.compiler.elements import total_type
from _oars.engine.compiler.llvm import LOCK, Code, compile_together
from _oars.engine.compiler.loops import kernel_ir, loop_table
from _oars.engine.compiler.partials import partials_ir
from _oars.engine.compiler.target import Target, host
from _oars.engine.core.caching import cached_property
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import Shape
from _oars.engine.core.threads import thread_count
from _oars.engine.devices.cpu.memory import allocator, extent
from _oars.engine.devices.cpu.threads import launcher
from _oars.engine.graph.graph import Node

_FINISHED = 4096  # columns of partial results, for each task
_COMPILING_THREADS = 8  # that one thread can keep supplied with source


@functools.lru_cache(maxsize=4096)
def compiled_loops(body: Body, chosen: schedule.Schedule, target: Target) -> Code:
    return Code(kernel_ir(body, chosen, target), "kernel")


Layout = tuple[Shape, DType, Shape]  # sizes, dtype and strides
# What a call does: it allocates results by node id; then it calls each native function with the
# arguments beside it, or what those give if they are callable, and with the buffers of these ids.
Spelling = tuple[list[tuple[int, Callable[[], np.ndarray]]], list[tuple[Any, ...]], list[int]]


class Kernel:
    """Called with a plan's buffers by node id, it adds its results, and says if it gave up.

    Until it is loaded, its sizes may be Symbols. A result with a negative id is for itself alone.
    """

    def __init__(self, buffers: list[int], results: dict[int, Layout]) -> None:
        self.buffers, self.results = buffers, list(results)
        self.layouts = list(results.values())
        self.extents = [extent(*each) for each in self.layouts]
        self.tables: list[list[Any]] = []  # of each launch: its code's address, its tasks, the rest
        self.temporaries = [id for id in results if id < 0]

    def codes(self) -> list[Code]:
        """For each of its tables, what that launches."""
        raise NotImplementedError

    def link(self) -> None:
        """Compile its code, and put the addresses in its tables."""
        self._codes = self.codes()
        for code, table in zip(self._codes, self.tables, strict=True):
            table[0] = code.address

    def load(self) -> None:
        self.link()
        self._make_jobs()

    def _make_jobs(self) -> None:
        self.jobs, self._launch = [np.array(each, np.int64) for each in self.tables], launcher()

    @property
    def sizes(self) -> tuple[Any, ...]:
        return self.layouts, self.extents, self.tables

    def with_sizes(self, sizes: tuple[Any, ...]) -> Self:
        """Of one that is linked, a loaded copy with other `sizes`."""
        twin = object.__new__(type(self))
        twin.__dict__ = vars(self).copy()
        twin.layouts, twin.extents, twin.tables = sizes
        twin._make_jobs()
        return twin

    def on_buffers_of(self, other: Self) -> Self:
        """The same kernel, for the buffers of another that has the same Body."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), buffers=other.buffers, results=other.results)
        return twin

    @cached_property
    def allocators(self) -> list[Callable[[], np.ndarray]]:
        return [allocator(*each) for each in self.layouts]

    def spelled_out(self) -> Spelling:
        launches = [(self._launch, job) for job in self.jobs]
        return list(zip(self.results, self.allocators)), launches, self.buffers

    def __call__(self, buffers: list[Any]) -> bool:
        for id, allocate in zip(self.results, self.allocators):
            if buffers[id] is None:  # unless it is to overwrite an input
                buffers[id] = allocate()
        arrays, gave_up = [buffers[id] for id in self.buffers], False
        for job in self.jobs:
            gave_up |= self._launch(job, *arrays)
        for id in self.temporaries:
            buffers[id] = None
        return gave_up


def layout_of(node: Node) -> Layout:
    return node.dims, node.dtype, node.strides


@functools.cache
def _compiled_partials(*variant: Any) -> Code:
    return Code(partials_ir(*variant), "kernel")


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

        addresses = [n for n, each in enumerate(operands) if each.role in (Role.LOAD, Role.STORE)]
        buffers = [nodes[operands[n].node].root.id for n in addresses]
        results, shared, finishing = dict[int, Layout](), list[Node](), []
        blocks = [count for count, loop in zip(counts, loops) if loop.reduced]
        self._partials: list[tuple[Any, DType, DType]] = []
        stores = sorted((m.store, m.instruction) for m in body.members if m.store is not None)
        for operand, number in stores:
            node, instruction = nodes[operands[operand].node], body.instructions[number]
            results[node.id] = layout_of(node)
            if self.schedule.split and isinstance(instruction, Reduce):
                # Each task leaves a row, which is laid out as the result is.
                rows, at, dtype = (
                    math.prod(blocks),
                    addresses.index(operand),
                    total_type(instruction),
                )
                buffers[at], size = ~len(shared), node.size * (1 + dtype.is_complex)
                results[buffers[at]] = (rows, node.size), dtype, (node.size, 1)
                tasks = [0, -(-size // _FINISHED), _FINISHED, size, at, len(buffers)]
                finishing.append([*tasks, 0, rows, size, size, 1, 0, size, 1])
                self._partials.append((node.primitive, dtype, node.dtype))
                buffers.append(node.id)
                shared.append(node)
        for n in reversed(range(len(blocks))):
            table += [math.prod(blocks[n + 1 :]) * node.size for node in shared]
        super().__init__(buffers, results)
        self.tables += [0, math.prod(counts), *table], *finishing

    def sources(self, target: Target) -> list[str]:
        return [kernel_ir(self.body, self.schedule, target)]

    def codes(self) -> list[Code]:
        finishing = [_compiled_partials(*each, host()) for each in self._partials]
        return [compiled_loops(self.body, self.schedule, host()), *finishing]


def load_all(calls: Sequence[Any]) -> None:
    """The calls of a plan, some of which are Kernels. A cold start compiles on every core."""
    with LOCK:
        if len(calls) > 1:
            codes = (code for call in calls if isinstance(call, Kernel) for code in call.codes())
            compile_together(codes, min(thread_count(), _COMPILING_THREADS))
        for call in calls:
            call.load()
