"""Learns what a call would do, by making it on stand-ins."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from _oars.compile.calls import CallNode, replay
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.caching import cached_property
from _oars.engine.core.context import switched
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Kind
from _oars.engine.core.symbols import Binding, substitution
from _oars.engine.core.tensor import Tensor
from _oars.engine.core.views import unrolled
from _oars.engine.graph.binding import NodeBinder
from _oars.engine.graph.graph import Node, ancestors, evaluate
from _oars.engine.graph.tracing import Memory, Tracer
from _oars.engine.runtime.keys import Slot, with_tensors
from _oars.engine.runtime.signatures import CONSTANT, LEAF, Signature, history_of, signature_of
from _oars.engine.runtime.trees import leaves, map_leaves

_LARGEST = 1 << 32  # elements; an op on more may well run out of memory, and must say so at once
_CHECK_LIMIT = 1 << 17  # elements that a check may compute, before the op is as quick by itself
_SMALL = 1 << 15  # elements of a tensor that are cheap to copy for a write to a part of it


class Check(NamedTuple):
    """Tells from the elements of some arguments that no primitive of a call will raise."""

    nodes: list[Node]
    sources: list[Node]  # the Graph's inputs that it reads, whose ids number the arguments

    def passes(self, arrays: Sequence[Any]) -> bool:
        values = {node: np.asarray(array) for node, array in zip(self.sources, arrays)}
        try:
            return all(_succeeds(node, values) for node in self.nodes)
        except Exception:  # of an earlier primitive, which the op itself will raise again
            return False


def _operands(node: Node) -> list[Node]:
    """The inputs whose elements decide whether the node's primitive raises."""
    assert node.primitive is not None and node.primitive.succeeds is not None
    return leaves([node.inputs[index] for _, index in node.primitive.succeeds.reads])


def _succeeds(node: Node, values: dict[Node, Any]) -> bool:
    rule: Any = node.primitive and node.primitive.succeeds
    evaluate(_operands(node), values)
    given = {name: map_leaves(values.get, node.inputs[index]) for name, index in rule.reads}
    given |= node.params | {"specs": node.inputs}
    return bool(rule.function(*[given[name] for name in rule.names]))


@dataclass(eq=False)
class Inferred:
    """What a call does, perhaps for symbolic sizes. Its tensors are numbered as in a Form."""

    results: Any
    signatures: list[Signature]  # of each, after the call
    memories: list[int]  # for each new tensor, the first that has the same memory
    written: dict[int, bool]  # the arguments that it changes, and whether whole
    keys: int
    check: Check | None

    @cached_property
    def _substitution(self) -> tuple[Callable[..., Any], NodeBinder | None]:
        return substitution(self.signatures), self.check and NodeBinder(ancestors(self.check.nodes))

    def bind(self, binding: Binding | None) -> tuple[list[Signature], Check | None]:
        if binding is None:
            return self.signatures, self.check
        (signatures, binder), check = self._substitution, self.check
        if check and binder:
            copied = binder(binding.values).get
            check = Check(*(list(map(copied, nodes, nodes)) for nodes in check))
        return signatures(binding.values), check


class Earlier(NamedTuple):
    """The recording that comes before a call, and the `slots` of that call's tensors in it."""

    inputs: Sequence[Signature]
    calls: Sequence[CallNode]
    numbers: Sequence[Any]
    slots: Sequence[int]


class _Probe(Tracer):
    def __init__(self) -> None:
        super().__init__()
        self.written: dict[Memory, bool] = {}
        self.keys: list[Node] = []

    def stand_in(self, signature: Signature) -> Tensor:
        dims, strides, dtype, history, _ = signature
        return self.declare(dims, dtype, strides, history != CONSTANT, history == LEAF)

    def draw(self) -> Iterator[Tensor]:
        while True:
            self.keys.append(self.graph.input((), dtypes.int64, ()))
            yield self.tensor(self.keys[-1])

    def write(self, target: Tensor, value: Tensor) -> None:
        array = self.array_of(target)
        is_whole = all(step.primitive is prims.detach for step in unrolled(array.path))
        node = self.read(value)
        part = node.inputs[1] if node.primitive in (prims.scatter, prims.scatter_add) else array
        if array.memory.node.size > max(8 * part.size, _SMALL):
            raise Untraceable("it writes to a small part of a large tensor")
        self.written[array.memory] = self.written.get(array.memory, True) and is_whole
        super().write(target, value)


def infer(
    function: Callable[..., Any],
    arguments: Any,
    signatures: Sequence[Signature],
    checks_data: bool,
    earlier: Earlier | None = None,
) -> Inferred:
    """`arguments` has a Slot for each of `signatures`. Raises if the call cannot be put off.

    A call that takes gradients needs the `earlier` ones too.
    """
    probe = _Probe()
    with switched(interpreter=probe, recording=False, keys=probe.draw()):
        if earlier:
            tensors = _replayed(probe, earlier)
        else:
            tensors = [probe.stand_in(each) for each in signatures]
        first_node, first_key, probe.written = len(probe.graph.nodes), len(probe.keys), {}
        arrays = [x.array for x in tensors]
        args, kwargs = with_tensors(arguments, tensors)
        results = function(*args, **kwargs)
    if any(x.array is not array for x, array in zip(tensors, arrays)):
        raise Untraceable("it changes a tensor's shape or dtype in place")
    count, numbers = len(tensors), {id(x): Slot(n) for n, x in enumerate(tensors)}

    def numbered(leaf: Any) -> Any:
        if leaf is not None and id(leaf) not in numbers:
            _require_plain(leaf, probe)
            numbers[id(leaf)] = Slot(len(tensors))
            tensors.append(leaf)
        return leaf if leaf is None else numbers[id(leaf)]

    results = map_leaves(numbered, results)
    owners = {x.array.memory: n for n, x in reversed(list(enumerate(tensors)))}
    after = [signature_of(x) for x in tensors]
    written = {
        owners[m]: whole for m, whole in probe.written.items() if owners.get(m, count) < count
    }
    if any(after[n].history != signatures[n].history for n in range(count) if n not in written):
        raise Untraceable("it sets stop_gradient")
    memories = [owners[x.array.memory] for x in tensors[count:]]
    nodes = probe.graph.nodes[first_node:] if checks_data else []
    check = _check_for(probe, nodes, None if earlier else count)
    return Inferred(results, after, memories, written, len(probe.keys) - first_key, check)


def _replayed(probe: _Probe, earlier: Earlier) -> list[Tensor]:
    tensors = {~n: probe.stand_in(each) for n, each in enumerate(earlier.inputs)}
    with switched(grad_enabled=False):
        replay(earlier.calls, iter(earlier.numbers), tensors)
    return [tensors[slot] for slot in earlier.slots]


def _require_plain(result: Any, probe: _Probe) -> None:
    if not isinstance(result, Tensor):
        raise Untraceable(f"it returns a {type(result).__name__}")
    if history_of(result) == LEAF or vars(result):
        raise Untraceable("it makes a leaf, or a tensor with attributes")
    if probe.array_of(result).size > _LARGEST:
        raise Untraceable("its result is very large")


def _check_for(probe: _Probe, nodes: Sequence[Node], arguments: int | None) -> Check | None:
    """An error must come at its own line. So whether a call will raise is settled beforehand."""
    checked, sources, work = [], dict[Node, None](), 0
    for node in nodes:
        if (primitive := node.primitive) is None:
            continue
        if primitive.succeeds is None:
            if primitive.kind in (Kind.LIBRARY, Kind.EFFECT):
                raise Untraceable(f"{primitive.name} may fail on its data")
            continue
        if primitive is prims.gather and not any(each.dims for each in node.inputs[1:]):
            raise Untraceable("a tensor that stands for one index gives a view, by its value")
        needed = ancestors(_operands(node))
        inputs = [each for each in needed if each.primitive is None and each.value is None]
        if not inputs:
            if not Check([node], []).passes(()):
                raise Untraceable(f"{primitive.name} fails")
        elif arguments is not None:  # a gradient reads the indices that its forward pass checked
            work += sum(each.size for each in needed)
            if work > _CHECK_LIMIT or any(each in probe.keys for each in inputs):
                raise Untraceable(f"{primitive.name} may fail on its data")
            checked.append(node)
            sources |= dict.fromkeys(inputs)
    return Check(checked, list(sources)) if checked else None
