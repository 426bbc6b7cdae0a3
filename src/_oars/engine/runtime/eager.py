"""Large eager work: traced once for each signature, and then run as a plan."""

import functools
import math
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, TypeVar

from _oars.engine import prims
from _oars.engine.core.context import COMPILE_FROM, local
from _oars.engine.core.devices import Device
from _oars.engine.core.dtypes import get_default_dtype
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.shapes import Shape, broadcast_shapes
from _oars.engine.core.symbols import is_symbolic
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.graph import Graph
from _oars.engine.graph.tracing import trace
from _oars.engine.runtime.bound_graph import BoundGraph, SymbolicGraph
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.compiled_graph import CompiledGraph
from _oars.engine.runtime.generic import Generalised, sizes_of, stand_ins_for
from _oars.engine.runtime.trees import outline, with_leaves

F = TypeVar("F", bound=Callable[..., Any])

_LONG_FORMULA = 64


def signature(x: Tensor) -> Hashable:
    array = x.array
    return array.shape, array.strides, x.dtype


def _is_weight(x: Tensor) -> bool:
    return getattr(x, "persistable", False)


def is_frozen(x: Tensor) -> bool:
    """Whether it is a layer's parameter or statistic that is not being trained just now."""
    return _is_weight(x) and not (local.context.grad_enabled and x.history)


def _compiles_for(device: Device | None) -> bool:
    """On a GPU, work of any size is compiled."""
    is_off = local.context.compile_from == COMPILE_FROM["0"]
    return device is not None and device.generates_code and not is_off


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
        if device is not None and not (_compiles_for(device) and primitive.lowering(inputs)):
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


def fused(function: F, is_long: bool = False) -> F:
    """Run large calls as one plan. `function` must be pure, and return new tensors.

    If it `is_long`, with dozens of primitives, a plan is faster than they are on small tensors too.
    """
    steps = _LONG_FORMULA if is_long else 1

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        context = local.context
        if context.interpreter is not None or (
            _work(args, kwargs) * steps < context.compile_from
            and not (context.device and _compiles_for(context.device))
        ):
            return function(*args, **kwargs)
        tensors: list[Tensor] = []
        described = (
            outline(args, Tensor, tensors),
            outline(kwargs, Tensor, tensors) if kwargs else (),
        )
        key = function, described, get_default_dtype()

        def traced(*stand_ins: Tensor) -> list[Tensor]:
            positional, named = with_leaves((args, kwargs), Tensor, stand_ins)
            result = function(*positional, **named)
            return [_new(each) for each in (result if isinstance(result, tuple) else [result])]

        try:
            results = context.compiler.fuse(key, traced, tensors)
        except Untraceable:  # it reads a tensor's value, such as an axis
            return function(*args, **kwargs)
        return results[0] if len(results) == 1 else tuple(results)

    return call  # type: ignore[return-value]


def _new(x: Tensor) -> Tensor:
    root = x.array.node.root
    is_new = root.primitive is not None and x.is_row_major and x.array.size == root.size
    return x if is_new else prims.copy(x)


def _work(args: tuple, kwargs: dict[str, Any]) -> int:
    shapes = [x.array.shape for x in (*args, *kwargs.values()) if isinstance(x, Tensor)]
    if len(shapes) < 2 or shapes.count(shapes[0]) == len(shapes):
        return math.prod(shapes[0]) if shapes else -1
    return _broadcast_size(*shapes)


@functools.lru_cache(maxsize=1024)
def _broadcast_size(*shapes: Shape) -> int:
    try:
        return math.prod(broadcast_shapes(*shapes))
    except ValueError:
        return max(map(math.prod, shapes))
