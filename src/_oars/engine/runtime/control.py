"""The primitives `cond` and `while`, and the tracing of Python functions to those and `scan`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import local, switched
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.graph import Graph, pick
from _oars.engine.graph.reversal import with_carries
from _oars.engine.graph.subgraphs import Mask, Subgraph, input_like, trace_subgraphs
from _oars.engine.runtime.scan import apply_scan, scan_primitive
from _oars.engine.runtime.subplans import Control, device_of, subplan

Orders = tuple[tuple[Mask, Mask], ...]  # for each derivative, the wanted inputs and seeded outputs


def _present(things: Sequence[Any]) -> Mask:
    return tuple(each is not None for each in things)


def _spread(grads: Sequence[Tensor], wanted: Sequence[Any]) -> list[Tensor | None]:
    remaining = iter(grads)
    return [None if like is None else next(remaining) for like in wanted]


def _choose(predicate: Any, *arrays: Any, branches: tuple[Subgraph, Subgraph]) -> list[Any]:
    return subplan(branches[not np.asarray(predicate).item()], [predicate])(arrays)


def _cond_gradient(
    g: Sequence[Tensor | None],
    predicate: Tensor,
    operands: Sequence[Tensor],
    wanted: Sequence[Any],
    branches: Sequence[Subgraph],
) -> list[Tensor | None]:
    backwards = tuple(each.pulled_back(_present(wanted[1:]), _present(g)) for each in branches)
    seeds = [each for each in g if each is not None]
    return _spread(cond_primitive(predicate, *operands, *seeds, branches=backwards), wanted)


cond_primitive = Control(  # the results of the first branch if `predicate`, else of the second
    "cond",
    "predicate *operands",
    _cond_gradient,
    rule=lambda *_, branches: list(branches[0].specs),
    reference=_choose,
    succeeds=lambda branches: all(each.cannot_fail for each in branches),
)


def _loop(*arrays: Any, test: Subgraph, body: Subgraph) -> list[Any]:
    carries, device = len(body.specs), device_of(arrays)
    state, invariants = list(arrays[:carries]), arrays[carries:]
    holds, count = subplan(test, arrays), 0
    while np.asarray(holds([*state, *invariants])[0]).item():
        if not count:  # a body that never runs must not raise
            step = subplan(body, arrays, len(invariants))
            folded = step.folded(arrays)
        state, count = step([*state, *invariants], folded), count + 1
    turns = np.array(count, np.int64)
    state = state if count else [each.copy() for each in state]
    return [*state, device.upload(turns) if device else turns]


def _while_gradient(
    g: Sequence[Tensor | None],
    operands: Sequence[Tensor],
    out: Sequence[Tensor],
    wanted: Sequence[Any],
    body: Subgraph,
) -> list[Tensor | None]:
    return _repeat_gradient(g[:-1], out[-1], operands, [None, *wanted], body, ())[1:]


while_primitive = Control(  # the carries, which are the first operands, and the count of turns
    "while",
    "*operands",
    _while_gradient,
    rule=lambda *_, test, body: [*body.specs, Spec((), dtypes.int64)],
    reference=_loop,
)


def _repeated(body: Subgraph, count: int, orders: Orders) -> Subgraph:
    graph, carries = Graph(), len(body.specs)
    inputs = [input_like(graph, node) for node in body.graph.inputs]
    graph.outputs = inputs[:carries]
    if count:
        params = {"carries": carries, "sequences": 0, "length": count, "reverse": False}
        results = graph.call(scan_primitive, inputs, params | {"body": body})
        graph.outputs = [graph.call(pick, [results], {"position": n}) for n in range(carries)]
    subgraph = Subgraph(graph)
    with switched(recording=False):
        for wanted, seeded in orders:
            subgraph = subgraph.pulled_back(wanted, seeded)
    return subgraph


def _repeat(count: Any, *arrays: Any, body: Subgraph, orders: Orders) -> list[Any]:
    key = np.asarray(count).item(), orders
    return subplan(body.derived(("repeated", *key), lambda: _repeated(body, *key)), arrays)(arrays)


def _repeat_gradient(
    g: Sequence[Tensor | None],
    count: Tensor,
    operands: Sequence[Tensor],
    wanted: Sequence[Any],
    body: Subgraph,
    orders: Orders,
) -> list[Tensor | None]:
    orders = (*orders, (_present(wanted[1:]), _present(g)))
    seeds = [each for each in g if each is not None]
    return _spread(_repeat_primitive(count, *operands, *seeds, body=body, orders=orders), wanted)


# A derivative of `count` turns of a body. Only running tells the count, and so the shape of what a
# backward pass keeps. That is why the scans which do the work are made when it runs.
_repeat_primitive = Control(
    "repeat",
    "count *operands",
    _repeat_gradient,
    rule=lambda count, *operands, body, orders: [
        Spec(x.dims, x.dtype) for x, is_wanted in zip(operands, orders[-1][0]) if is_wanted
    ],
    reference=_repeat,
)


def _require_alike(ours: Sequence[Spec | Tensor], theirs: Sequence[Spec]) -> None:
    if [(x.dims, x.dtype) for x in ours] != [(x.dims, x.dtype) for x in theirs]:
        raise Untraceable("a result's shape depends on the branch that runs, or changes in a loop")


def _require_pure(subgraphs: Sequence[Subgraph]) -> None:
    if not all(each.is_pure for each in subgraphs):
        raise Untraceable("a branch or loop draws random numbers")


def _needs(operands: Sequence[Tensor]) -> Mask:
    return tuple(local.context.grad_enabled and x.history is not None for x in operands)


def cond(
    predicate: Tensor,
    if_true: Callable[[], Sequence[Tensor]],
    if_false: Callable[[], Sequence[Tensor]],
) -> list[Tensor]:
    """Traces both functions. `predicate` is a bool with one element."""
    branches, operands = trace_subgraphs([if_true, if_false], [])
    _require_alike(branches[0].specs, branches[1].specs)
    _require_pure(branches)
    if not branches[0].specs:
        return []
    results = cond_primitive(predicate, *operands, branches=tuple(branches))
    flowing = map(any, zip(*[each.flowing(_needs(operands)) for each in branches]))
    return [x if flows else prims.detach(x) for x, flows in zip(results, flowing)]


def while_loop(
    test: Callable[..., Tensor], body: Callable[..., Sequence[Tensor]], start: Sequence[Tensor]
) -> list[Tensor]:
    """Traces both functions. `test` gives a bool with one element."""
    subgraphs, invariants = trace_subgraphs([lambda *state: [test(*state)], body], start)
    _require_alike(start, subgraphs[1].specs)
    _require_pure(subgraphs)
    results = while_primitive(*start, *invariants, test=subgraphs[0], body=subgraphs[1])
    flowing = with_carries(subgraphs[1], _needs([*start, *invariants]), len(start))
    # The tape saves the results, and the caller may write to those that it gets.
    return [prims.copy(x if flows else prims.detach(x)) for x, flows in zip(results[:-1], flowing)]


def scan(
    step: Callable[..., Sequence[Tensor]],
    start: Sequence[Tensor],
    sequences: Sequence[Tensor],
    reverse: bool = False,
) -> list[Tensor]:
    """Traces `step`, which takes the carries and a slice of each sequence."""
    if any(x.dims[0] != sequences[0].dims[0] for x in sequences):
        raise Untraceable("a loop's sequences differ in length")
    slices = [Spec(x.dims[1:], x.dtype) for x in sequences]
    (body,), invariants = trace_subgraphs([step], [*start, *slices])
    _require_alike(start, body.specs[: len(start)])
    _require_pure([body])
    return apply_scan(body, start, sequences, invariants, reverse)
