"""Large eager work: traced once for each signature, and then run as a plan."""

import functools
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any

from _oars.engine.core.context import COMPILE_FROM, local
from _oars.engine.core.devices import Device
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.symbols import is_symbolic
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.graph import Graph
from _oars.engine.graph.tracing import trace
from _oars.engine.runtime.bound_graph import BoundGraph, SymbolicGraph
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.compiled_graph import CompiledGraph
from _oars.engine.runtime.generic import Generalised, sizes_of, stand_ins_for


def signature(x: Tensor) -> Hashable:
    array = x.array
    return array.shape, array.strides, x.dtype


def _is_weight(x: Tensor) -> bool:
    return getattr(x, "persistable", False)


def is_frozen(x: Tensor) -> bool:
    """Whether it is a layer's parameter or statistic that is not being trained just now."""
    return _is_weight(x) and not (local.context.grad_enabled and x.history)


def _compiles_for(device: Device, primitive: Primitive, inputs: Sequence[Tensor]) -> bool:
    """On a GPU, work of any size is compiled."""
    is_on = device.generates_code and local.context.compile_from != COMPILE_FROM["0"]
    return is_on and (primitive in device.forms or bool(primitive.lowering(inputs)))


class EagerCompiler:
    def __init__(self) -> None:
        self.primitives: BoundedCache[CompiledGraph] = BoundedCache(2048, on_trial=256)
        self.functions: BoundedCache[CompiledGraph] = BoundedCache(2048, on_trial=256)
        self._graphs: BoundedCache[Generalised[CompiledGraph]] = BoundedCache(1024, on_trial=256)

    def compute(
        self,
        primitive: Primitive,
        inputs: Sequence[Tensor],
        params: dict,
        device: Device | None = None,
    ) -> Any:
        if device is not None and not _compiles_for(device, primitive, inputs):
            return device.apply(primitive, [x.array for x in inputs], params)

        def alone(likes: Sequence[Tensor]) -> Graph:
            graph = Graph()
            nodes = [graph.input(x.dims, x.dtype, x.element_strides) for x in likes]
            graph.outputs = [graph.call(primitive, nodes, params)]
            return graph

        call = primitive, *params.items()
        function = self.primitives.get(
            (call, *map(signature, inputs)), lambda: self._compiled(call, alone, inputs)
        )
        plan = function.plan if device is None else function.on(device).plan
        return plan.run([x.array for x in inputs])[0]

    def fuse(
        self, key: Hashable, function: Callable[..., Sequence[Tensor]], inputs: Sequence[Tensor]
    ) -> list[Tensor]:
        needs = local.context.grad_enabled and tuple(x.history is None for x in inputs)
        # Packing a matrix for the next call would double a large model's memory, for little gain.
        kernels = tuple(n for n, x in enumerate(inputs) if x.array.ndim > 2 and is_frozen(x))
        call = key, needs, kernels
        return self.functions.get(
            (call, *map(signature, inputs)),
            lambda: self._compiled(call, functools.partial(trace, function), inputs, kernels),
        )(inputs)

    def _compiled(
        self,
        call: Hashable,
        graph_for: Callable[[Sequence[Tensor]], Graph],
        inputs: Sequence[Tensor],
        frozen: Collection[int] = (),
    ) -> CompiledGraph:
        """For these sizes, from the Graph for all sizes if there is one. A weight's are fixed."""

        def make(sizes: Sequence[Any]) -> CompiledGraph:
            kind = SymbolicGraph if is_symbolic(sizes) else CompiledGraph
            return kind(graph_for(stand_ins_for(inputs, iter(sizes))), frozen)

        kinds = [signature(x) if _is_weight(x) else (x.ndim, x.dtype) for x in inputs]
        graphs = self._graphs.get((call, *kinds), Generalised)
        made, binding = graphs.get(sizes_of(inputs), make)
        return BoundGraph(made, binding) if binding and isinstance(made, SymbolicGraph) else made
