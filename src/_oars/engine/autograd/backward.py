"""The backward pass."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from operator import attrgetter
from typing import Any
from weakref import WeakMethod

from _oars.engine import prims
from _oars.engine.autograd.pieces import SLICES, Pieces, Rows, Slice, summed
from _oars.engine.autograd.rules import pull_back_eagerly
from _oars.engine.autograd.sparse import RowGradient
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import local, sizes_are_known, switched
from _oars.engine.core.devices import Devices, device_among
from _oars.engine.core.dtypes import DType, float32
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.nan_check import GRADIENT, check_finite
from _oars.engine.core.primitive import Application
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tape import Leaf, Parts, TapeNode
from _oars.engine.core.tensor import Tensor
from _oars.utils.flags import Flags

Seeds = Sequence[tuple[Tensor, Tensor]]

# Methods to call after `backward`, with the ids of the tensors whose `.grad` it changed.
LISTENERS: list[WeakMethod] = []
_changed: ContextVar[set[int] | None] = ContextVar("changed", default=None)


def backward(seeds: Seeds, retain_graph: bool, create_graph: bool = False) -> None:
    """Add to `.grad` of the leaves, and of the tensors that retain theirs."""
    if local.context.interpreter is not None:
        raise Untraceable("backward() changes .grad outside the function")
    changed = _changed.get()
    if changed is not None or not LISTENERS:  # a pass within another leaves the telling to that
        return _add_up(seeds, retain_graph, create_graph, changed)
    try:
        _changed.set(changed := set())
        _add_up(seeds, retain_graph, create_graph, changed)
    finally:
        _changed.set(None)
    for listener in [each() for each in LISTENERS.copy()]:
        if listener is not None:
            listener(changed)


def grad_dtype(x: Tensor) -> DType:
    """Its own, unless `amp.decorate` has given a half-precision tensor a master gradient."""
    return float32 if x.dtype.is_half and getattr(x, "_has_master_grad", False) else x.dtype


def _add_up(seeds: Seeds, retain_graph: bool, create_graph: bool, changed: set[int] | None) -> None:
    with _walking(seeds, create_graph):
        nodes = _ancestors(seeds, ())
        # Nothing is stored until the whole pass has succeeded.
        found = list(_propagate(seeds, nodes, None, (), retain_graph))
        taken, hooks = {id(seed) for _, seed in seeds}, list[Any]()
        for node, grad in found:
            tensor = node.keeper() if node.keeper else None
            if tensor is None or tensor.dims != node.dims:
                continue
            # A tensor that was frozen after the forward pass still gets that pass's gradient.
            if tensor._node is None and tensor._paused is not node:
                continue
            if changed is not None:
                changed.add(id(tensor))
            hooks += tensor._backward_hooks
            if type(grad) is Pieces:
                if tensor._grad is None:
                    tensor._grad = RowGradient(tensor)
                if type(tensor._grad) is RowGradient:
                    tensor._grad.accumulate([each.private() for each in grad.rows])
                    continue
                grad = grad.whole()
            elif type(tensor._grad) is RowGradient:  # it is dense from now on
                tensor._grad = tensor._grad.alias()
            grad = prims.beside(grad, tensor) if Devices.in_use else grad
            if tensor.dtype.is_half:
                grad = prims.cast(grad, grad_dtype(tensor))
                if tensor._grad is not None:
                    tensor._grad = prims.cast(tensor._grad, grad.dtype)
            if tensor._grad is None or node.inputs:  # only leaves add up over passes
                tensor._grad = _owned(grad, taken)
            elif create_graph or tensor._grad._node is not None:
                tensor._grad = prims.add(tensor._grad, grad)
            else:
                overwrite(tensor._grad, prims.add(tensor._grad, grad))
        for hook in hooks:
            hook()


def gradients(
    seeds: Seeds,
    inputs: Sequence[Tensor],
    retain_graph: bool,
    create_graph: bool,
    blocked: Sequence[Tensor] = (),
    allow_unused: bool = True,
) -> list[Tensor | None]:
    """The gradient of each input, or None where the seeds do not depend on it."""
    if local.context.interpreter is not None:
        local.context.interpreter.before_gradients()
    histories = [x.history for x in inputs]
    targets = {node for node in histories if node is not None}
    with _walking(seeds, create_graph):
        nodes = _ancestors(seeds, {x.history for x in blocked})
        useful = set(targets)
        for node in reversed(nodes):
            if not useful.isdisjoint(node.inputs):
                useful.add(node)
        useful.intersection_update(nodes)
        for position, history in enumerate(histories):
            if history not in useful and not allow_unused:
                why = "has stop_gradient=True" if history is None else "does not reach the outputs"
                raise ValueError(f"grad: input {position} {why}; allow_unused=True gives it None")
        found: dict[TapeNode | None, Tensor] = dict(
            _propagate(seeds, nodes, useful, targets, retain_graph)
        )
        taken = {id(seed) for _, seed in seeds}
        for node in targets & useful - found.keys():  # a rule found its gradient to be nothing
            found[node] = prims.filled(node, 0)
        if Devices.in_use and local.context.interpreter is None:
            found |= {n: prims.beside(found[n], x) for n, x in zip(histories, inputs) if n in found}
        return [_owned(found[node], taken) if node in found else None for node in histories]


def _walking(seeds: Seeds, create_graph: bool) -> AbstractContextManager[None]:
    switches: dict[str, Any] = {"is_checked": True} if Flags.check_nan_inf else {}
    if Devices.in_use and local.context.interpreter is None:
        switches |= {"device": device_among([output for output, _ in seeds]), "is_placed": True}
    return switched(grad_enabled=create_graph, autocast=None, **switches)


def _ancestors(seeds: Seeds, blocked: Collection[TapeNode | None]) -> list[TapeNode]:
    """Every node that the seeds' gradients can reach, latest first."""
    seen: set[TapeNode | None] = {None, *blocked}
    found, pending = [], [output.history for output, _ in seeds]
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            found.append(node)
            pending += node.inputs  # type: ignore[union-attr]
    return sorted(found, key=attrgetter("order"), reverse=True)  # type: ignore[arg-type]


def _propagate(
    seeds: Seeds,
    nodes: list[TapeNode],
    useful: set[TapeNode] | None,
    targets: Collection[TapeNode],
    retain_graph: bool,
) -> Iterator[tuple[TapeNode, Any]]:
    """Yield the gradients of the targets or, with no `useful` set, of the nodes with a keeper."""
    pending: dict[TapeNode | None, Any] = {}
    for output, seed in seeds:
        node = output.history
        pending[node] = prims.add(pending[node], seed) if node in pending else seed
    for node in nodes:
        grad = pending.pop(node, None)
        if grad is None:
            continue
        if type(grad) is Pieces and not _stays_in_pieces(node, grad, useful):
            grad = grad.whole()
        if node.hooks:
            grad = _hooked(node, grad)
        if node.keeper if useful is None else node in targets:
            yield node, grad
        wanted = node.inputs
        if useful is not None and not useful.issuperset(wanted):
            wanted = [each if each in useful else None for each in wanted]
        if not any(wanted):
            continue
        if type(node) is not Application:
            grads: Sequence[Any] = node.pull_back(grad, wanted)
        else:
            grads = _pulled_back(node, grad, wanted)
        if Flags.check_nan_inf and local.context.interpreter is None:
            name = getattr(node, "name", None) or getattr(node, "primitive", "a step")
            check_finite(f"{GRADIENT}{name}", grads)
        if not retain_graph:
            node.release()
        for source, grad in zip(wanted, grads):
            if source is None or grad is None:
                continue
            earlier = pending.get(source)
            if earlier is None:
                pending[source] = grad
            elif type(earlier) is Parts:
                for position, part in grad.items():
                    earlier[position] = earlier[position] + part if position in earlier else part
            else:
                pending[source] = summed(earlier, grad)


def _pulled_back(node: Application, grad: Any, wanted: Sequence[Any]) -> Sequence[Any]:
    primitive, like = node.primitive, wanted[0]
    if primitive in SLICES and sizes_are_known():
        return (Pieces(like, Slice(grad, primitive, node.values)),)
    if primitive is prims.gather and sizes_are_known():
        return (Pieces(like, Rows(grad, node.arguments(grad)["indices"])),)
    if type(grad) is Pieces:  # of `by_rows`
        return (Pieces(like, *(each._replace(is_sparse=True) for each in grad.rows)),)
    if primitive is prims.add and _all_of_shape(wanted, node.dims):
        return grad, grad
    return pull_back_eagerly(primitive, node.arguments(grad), wanted)


def _stays_in_pieces(node: TapeNode, grad: Pieces, useful: set[TapeNode] | None) -> bool:
    """Whether it is on its way to a table's other lookups, or to be a row-sparse `.grad`."""
    if type(node) is Application and node.primitive is prims.by_rows:
        return grad.total is None and not grad.slices
    if useful is not None or node.hooks or local.context.grad_enabled or Devices.in_use:
        return False
    return grad.is_sparse and type(node) is Leaf


def _all_of_shape(pair: Sequence[TapeNode | None], dims: Shape) -> bool:
    x, y = pair
    return (x is None or x.dims == dims) and (y is None or y.dims == dims)


def _hooked(node: TapeNode, grad: Tensor) -> Tensor:
    grad = prims.copy(grad)  # a hook may keep or change what it is given
    for hook in list(node.hooks.values()) if node.hooks else ():
        result = hook(grad)
        if result is not None:
            if not isinstance(result, Tensor) or (result.dims, result.dtype) != (
                grad.dims,
                grad.dtype,
            ):
                raise ValueError(
                    f"backward: a hook must return None or a {grad.dtype.label} tensor of shape "
                    f"{list(grad.dims)}, got {result!r}"
                )
            grad = result.alias(result.history)
    return grad


def _owned(grad: Tensor, taken: set[int]) -> Tensor:
    """`grad` if nothing else can see its memory, else a copy."""
    if grad._storage is not None or id(grad) in taken:
        return prims.copy(grad)
    taken.add(id(grad))
    return grad
