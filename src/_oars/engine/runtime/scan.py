"""`scan`: a loop over the first axis of some tensors, whose body is a Subgraph.

Its operands are carries, sequences and invariants. The body takes the carries, a slice of each
sequence and the invariants. It gives the new carries, and then values that are stacked.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.context import local
from _oars.engine.core.devices import DeviceArray
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import dense_strides
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.graph import Node
from _oars.engine.graph.reversal import (
    Hoisted,
    Reversal,
    untransposed,
    with_carries,
    with_residuals,
)
from _oars.engine.graph.subgraphs import Subgraph
from _oars.engine.runtime.subplans import Control, device_of, subplan

_CALL = 512  # elements that take NumPy as long as a call does


def _specs(*_: Spec, body: Subgraph, carries: int, length: int, **__: Any) -> list[Spec]:
    stacks = [Spec((length, *dims), dtype) for dims, dtype in body.specs[carries:]]
    return body.specs[:carries] + stacks


def _slice(array: Any, index: int) -> Any:
    if type(array) is not DeviceArray:
        return array[index, ...]
    dims = array.shape[1:]
    return array.viewed(dims, array.dtype, dense_strides(dims), index * array.strides[0])


def _run(
    *arrays: Any, body: Subgraph, carries: int, sequences: int, length: int, reverse: bool
) -> list[Any]:
    first, device = carries + sequences, device_of(arrays)
    work = body.derived("work", lambda: sum(max(node.size, _CALL) for node in body.graph.nodes))
    is_small = length * work < local.context.compile_from
    step = subplan(body, arrays, len(arrays) - first, is_small)
    folded = step.folded(arrays)
    if step.sweep and (results := step.sweep(arrays, folded, carries, first, length, reverse)):
        return results
    empty: Any = device.empty if device else np.empty
    copy: Any = device.copy if device else np.copyto
    stacks = [empty((length, *dims), dtype.numpy) for dims, dtype in body.specs[carries:]]
    state = list(arrays[:carries])
    for turn in range(length)[:: -1 if reverse else 1]:
        slices = [_slice(each, turn) for each in arrays[carries:first]]
        results = step([*state, *slices, *arrays[first:]], folded)
        state = results[:carries]
        for stack, result in zip(stacks, results[carries:]):
            copy(_slice(stack, turn), result)
    return [*state, *stacks]


def _before_each_turn(start: Tensor, after: Tensor, reverse: bool) -> Tensor:
    start = prims.reshape(start, dims=(1, *start.dims))
    others = prims.narrow(after, 0, int(reverse), after.dims[0] - 1)
    return prims.concatenate(*((others, start) if reverse else (start, others)), axis=0)


def _total(term: Hoisted, stacks: dict[Node, Tensor]) -> Tensor:
    def rows(factor: Node, is_turned: bool) -> Tensor:
        """All the turns' matrices, one below the other."""
        stack = stacks[untransposed(factor)]
        if (factor.primitive is prims.transpose and factor.params["perm"] == (1, 0)) != is_turned:
            stack = prims.swap_last(stack)
        return prims.reshape(stack, dims=(stack.dims[0] * stack.dims[1], stack.dims[2]))

    core, views = term
    if core.primitive is prims.matmul:
        left, right = rows(core.inputs[0], True), rows(core.inputs[1], False)
        if views and views[0].params.get("perm") == (1, 0):  # so that the result is row-major
            left, right, views = right, left, views[1:]
        total = prims.matmul(prims.swap_last(left), right)
    else:
        axes = (0, *(axis + 1 for axis in core.params["axes"]))
        total = prims.reshape(prims.reduce_sum(stacks[core.inputs[0]], axes=axes), dims=core.dims)
    for view in views:
        total = view.primitive(total, **view.params)  # type: ignore[misc]
    return total


def _gradient(
    g: Sequence[Tensor | None],
    operands: Sequence[Tensor],
    out: Sequence[Tensor],
    wanted: Sequence[Any],
    body: Subgraph,
    carries: int,
    sequences: int,
    length: int,
    reverse: bool,
) -> list[Tensor | None]:
    """A scan in the other direction. Then each weight's gradient is one product for all turns."""
    key = tuple(x is not None for x in wanted), tuple(x is not None for x in g), carries, sequences
    back = body.derived(("reversal", *key), lambda: Reversal(body, *key))
    graph, first = body.graph, carries + sequences
    if back.forward:
        counts = {"carries": carries, "sequences": sequences, "length": length}
        out = scan_primitive(*operands, body=back.forward, reverse=reverse, **counts)
    stacks = dict(zip(graph.outputs[carries:] + back.missing, out[carries:]))

    def every_turn(node: Node) -> Tensor:
        if node in stacks:
            return stacks[node]
        if (n := graph.inputs.index(node)) >= carries:
            return operands[n]
        return _before_each_turn(operands[n], stacks[graph.outputs[n]], reverse)

    starts = [prims.filled(operands[n], 0) if g[n] is None else g[n] for n in back.live]
    starts += [prims.filled(operands[n], 0) for n in back.sums]
    given: list[Any] = [*map(every_turn, back.kept), *(g[n] for n in back.seeded)]
    results: Sequence[Tensor] = ()
    if back.body.specs:
        counts = {"carries": len(starts), "sequences": len(given), "length": length}
        inputs: list[Any] = [*starts, *given, *operands[first:]]
        results = scan_primitive(*inputs, body=back.body, reverse=not reverse, **counts)
    stacks = dict(zip([*back.given, *back.stacked], [*given, *results[len(starts) :]]))
    grads = {n: x for n, x in zip(back.live + back.sums, results) if n in back.reached}
    grads |= {n: stacks[node] for n, node in back.sequence_grads.items()}
    for n, terms in back.hoisted.items():
        parts = [_total(term, stacks) for term in terms] + ([grads[n]] if n in grads else [])
        grads[n] = functools.reduce(prims.add, parts)
    return [None if like is None else grads.get(n) for n, like in enumerate(wanted)]


scan_primitive = Control(  # of one turn or more
    "scan",
    "*operands",
    _gradient,
    rule=_specs,
    reference=_run,
    succeeds=lambda body: body.cannot_fail,
)


def apply_scan(
    body: Subgraph,
    start: Sequence[Tensor],
    sequences: Sequence[Tensor],
    invariants: Sequence[Tensor],
    reverse: bool = False,
) -> list[Tensor]:
    """The last carries, and then the stacks. The sequences have one length, which is not 0."""
    operands, counts = [*start, *sequences, *invariants], (len(start), len(sequences))
    is_taping = local.context.grad_enabled
    needs = with_carries(body, tuple(is_taping and bool(x.history) for x in operands), len(start))
    flowing = body.flowing(needs)
    results = scan_primitive(
        *operands,
        body=with_residuals(body, needs, *counts) if any(flowing) else body,
        carries=len(start),
        sequences=len(sequences),
        length=sequences[0].dims[0],
        reverse=reverse,
    )
    if not any(x.history for x in results):
        return list(results)
    # The tape saves the results, and the caller may write to those that it gets.
    return [prims.copy(x if flows else prims.detach(x)) for x, flows in zip(results, flowing)]
