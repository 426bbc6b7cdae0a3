"""A Plan runs a Graph on arrays: a list of kernels and library calls.

Its Structure (what is fused with what) is worked out once for all Graphs that differ in sizes
only. Binding the sizes to it is cheap.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from _oars.engine import prims
from _oars.engine.compiler.body import INT32_LIMIT, Body, BodyWriter, Operand, takes_all_in_order
from _oars.engine.compiler.fusion import (
    STORE_LIMIT,
    Fusion,
    is_product,
    is_reduction,
    is_transparent,
    rows_stay_in_cache,
)
from _oars.engine.compiler.indexing import loop_sizes, moved_axes, view_axes
from _oars.engine.compiler.llvm import LOCK
from _oars.engine.compiler.matmul import tile_for
from _oars.engine.compiler.target import Target, host
from _oars.engine.compiler.templates import Template, prepared
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Kind
from _oars.engine.core.shapes import Shape
from _oars.engine.devices.cpu.kernels import LoopKernel, load_all
from _oars.engine.devices.cpu.products import ProductKernel
from _oars.engine.devices.cpu.templates import TemplateKernel, result_ids
from _oars.engine.graph.folding import fold
from _oars.engine.graph.graph import Graph, Node, evaluate, pick
from _oars.engine.graph.layouts import ArrangedGraph
from _oars.engine.graph.passes import simplify
from _oars.engine.graph.products import Tiles, plain_product
from _oars.engine.prims.contraction import Contraction
from _oars.engine.runtime.batches import Batch, batches_of, launch_count
from _oars.engine.runtime.bounded import BoundedCache
from _oars.utils.interrupts import uninterrupted


@dataclass(frozen=True)
class Step:
    """A Group, with nodes named by id. One without a `body` calls its node's reference."""

    first: int  # its first member, whose shape gives the loops
    body: Body | None
    operands: Sequence[Operand]
    reduced: tuple[int, ...]
    fused: Sequence[int]
    reads: Sequence[int]
    writes: Sequence[int]
    frees: list[int]  # the buffers that no later step reads
    reason: str


Parts = list[tuple[Callable[[list[Any]], bool], Step | Batch]]


def structure_of(graph: Graph) -> list[Step]:
    fusion, steps = Fusion(graph), []
    for group in fusion.groups:
        first = next(iter(group.members))
        if first.primitive is pick and isinstance(first.inputs[0].primitive, Template):
            continue  # the kernel writes it
        writes = [node.id for node in group.members if node in fusion.stored]
        writer = BodyWriter(fusion, group, graph.nodes) if group.lowered else None
        steps.append(
            Step(
                first.id,
                writer.body if writer else None,
                writer.operands if writer else (),
                group.reduced,
                [node.id for node in (writer.fused if writer else [first])],
                sorted(node.id for node in group.reads),
                result_ids(first) if isinstance(first.primitive, Template) else writes,
                [],
                group.reason,
            )
        )
    needed = {node.root.id for node in graph.outputs}
    for step in reversed(steps):
        step.frees.extend(id for id in step.reads if id not in needed)
        step.frees.extend(id for id in step.writes if id not in needed)
        needed.update(step.reads)
    return steps


_OPAQUE = (Kind.LIBRARY, Kind.EFFECT, Kind.CONTRACTION)


def fingerprint(graph: Graph) -> Hashable:
    """All that a Structure's rightness depends on: never a size, but which loops are equal."""
    classes: dict[Shape, int] = {}
    shapes: dict[Shape, tuple[int, ...]] = {}
    described: list[Any] = [node.id for node in graph.outputs]
    for node in graph.nodes:
        primitive = node.primitive
        detail: tuple
        dims = shapes.get(node.dims)
        if dims is None:
            loops = classes.setdefault(loop_sizes(node.dims), len(classes))
            dims = shapes[node.dims] = (loops, *(min(size, 2) for size in node.dims))
        if primitive is None or primitive.kind in _OPAQUE:
            detail = ()
        elif primitive.kind is Kind.ELEMENTWISE:
            detail = tuple(node.params.items())
        elif is_reduction(node):
            detail = node.params["axes"], rows_stay_in_cache(node)
        elif primitive is prims.gather:
            detail = tuple(map(takes_all_in_order, node.inputs[1:], node.inputs[0].dims))
        else:
            steps = [abs(step) > 1 for step in node.params.get("steps", ())]
            axes = tuple(view_axes(node) or ()) if is_transparent(node) else None
            detail = axes, moved_axes(node), *steps
        described.append((primitive, node.dtype, detail, dims, *[x.id for x in node.inputs]))
    longest = max((size for dims in classes for size in dims), default=0)
    are_large = [math.prod(dims) > STORE_LIMIT for dims in classes]
    return (*described, *are_large, longest * len(graph.nodes) >= INT32_LIMIT and tuple(classes))


_structures: BoundedCache[list[Step]] = BoundedCache(1024)


def array_of(node: Node, buffers: list[Any]) -> np.ndarray:
    """The node's buffer, or its view of one."""
    views = []
    while node.root is not node:
        views.append(node)
        node = node.inputs[0]
    array = buffers[node.id]
    for view in reversed(views):
        array = view.primitive.reference(array, **view.params)  # type: ignore[union-attr]
    return array


class LibraryCall:
    def __init__(self, node: Node) -> None:
        self.node = node

    def sources(self, target: Target) -> list[str]:
        return []

    def load(self) -> None:
        pass

    def __call__(self, buffers: list[Any]) -> bool:
        node = self.node
        assert node.primitive is not None
        arrays = [array_of(source, buffers) for source in node.inputs]
        buffers[node.id] = node.primitive.run_reference(arrays, node.params)
        return False


def _panel_width(columns: int, dtype: DType) -> int:
    return tile_for(columns, dtype, host()).columns


def loops_of(first: Node) -> Shape:
    """The sizes of the loops of the step that `first` begins."""
    return loop_sizes((first.inputs[0] if is_reduction(first) else first).dims)


def bind_step(step: Step, nodes: Sequence[Node]) -> Any:
    first = nodes[step.first]
    if step.body is None:
        return (TemplateKernel if isinstance(first.primitive, Template) else LibraryCall)(first)
    if is_product(first):
        return ProductKernel(step.body, step.operands, nodes, first)
    return LoopKernel(step.body, step.operands, nodes, loops_of(first), step.reduced)


class Plan:
    """Outputs that are views in the Graph are views in the result, perhaps of an input."""

    # While a profiler is on, each step runs through this.
    timer: ClassVar[Callable[[Plan, Step, Callable[[], bool]], bool] | None] = None

    def __init__(self, graph: Graph, frozen: Collection[int] = ()) -> None:
        """What depends only on the `frozen` inputs is `folded`: left for the caller to supply."""
        if not isinstance(graph, ArrangedGraph):
            graph = simplify(graph, Tiles(_panel_width, host().multiplies_pairs), frozen, prepared)
        self.graph, self.folded = graph, fold(graph)
        self.steps, self.outputs = self._structure(), graph.outputs
        self.calls = [self._bind(step) for step in self.steps]
        # The last places are for kernels' own temporaries, which count from the end.
        spare = max((len(step.writes) for step in self.steps if step.reduced), default=0)
        self.constants: list[Any] = [node.value for node in graph.nodes] + [None] * spare
        self.parts: Parts | None = None

    def _structure(self) -> list[Step]:
        return _structures.get(fingerprint(self.graph), lambda: structure_of(self.graph))

    def _bind(self, step: Step) -> Any:
        return bind_step(step, self.graph.nodes)

    _array_of = staticmethod(array_of)

    def load(self) -> Parts:
        if self.parts is not None:
            return self.parts
        with uninterrupted(), LOCK:  # llvmlite can be left with a lock held, or free a thing twice
            if self.parts is None:
                load_all(self.calls)
                steps, calls = self.steps, self.calls
                parts = batches_of(steps, calls, range(len(steps)), [*map(launch_count, calls)])
                self.parts = [
                    (calls[part], steps[part])
                    if isinstance(part, int)
                    else (part.bind(calls), part)
                    for part in parts
                ]
            return self.parts

    def run(
        self,
        arrays: Sequence[np.ndarray],
        direct: Mapping[int, int] | None = None,
        folded: Sequence[np.ndarray] = (),
    ) -> list[np.ndarray]:
        """`arrays` must have the shapes, dtypes and strides of the Graph's inputs.

        `direct` comes from `direct_writes`: those outputs are computed in those inputs' memory.
        """
        parts: Any = self.parts or self.load()
        buffers: list[Any] = self.constants.copy()
        buffers[: len(arrays)] = arrays  # simplify puts the inputs first
        for id, array in zip(self.folded.results, folded, strict=True) if self.folded else ():
            buffers[id] = array
        for position, input_id in direct.items() if direct else ():
            buffers[self.outputs[position].id] = arrays[input_id]
        timer = Plan.timer
        self._execute(zip(self.calls, self.steps) if direct or timer else parts, buffers, timer)
        outputs = self.outputs
        return [
            self._array_of(node, buffers) if node._root else buffers[node.id] for node in outputs
        ]

    def _execute(self, parts: Iterable[Any], buffers: list[Any], timer: Any = None) -> None:
        for run, step in parts:
            if run(buffers) if timer is None else timer(self, step, partial(run, buffers)):
                self._redo(step, buffers)
            for id in step.frees:
                buffers[id] = None

    def wait(self) -> None:
        """Until the steps so far have finished, as on the CPU they always have."""

    def fused_names(self, step: Step) -> list[str]:
        return [str(self.graph.nodes[id].primitive) for id in sorted(step.fused)]

    def bytes_moved(self, step: Step) -> int:
        """Each buffer that the step reads or writes, counted once and whole."""
        return sum(self.graph.nodes[id].bytes for id in (*step.reads, *step.writes))

    def flops(self, step: Step) -> int:
        """The multiplications and additions of the step's product, if it has one."""
        first = self.graph.nodes[step.first]
        primitive = plain_product(first)
        if not isinstance(primitive, Contraction):
            return 0
        return 2 * primitive.products(*first.inputs[:2], **first.params)

    def _redo(self, step: Step | Batch, buffers: list[Any]) -> None:
        """A kernel met input that it leaves to the references, which may raise."""
        if isinstance(step, Batch):  # its inputs are all still there
            part = slice(step.start, step.stop)
            return self._execute(zip(self.calls[part], self.steps[part]), buffers)
        nodes = self.graph.nodes
        results = evaluate(
            [nodes[id] for id in step.writes], {nodes[id]: buffers[id] for id in step.reads}
        )
        for id, result in zip(step.writes, results):
            np.copyto(buffers[id], result)
