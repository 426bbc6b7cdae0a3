"""The built-in cells' recurrence: one op, so that its length may be unknown until it runs."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import sizes_are_known, switched
from _oars.engine.core.dim import is_known, placeholder, surely
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.subgraphs import Subgraph, trace_subgraphs
from _oars.engine.runtime.ops import op
from _oars.engine.runtime.scan import apply_scan
from _oars.engine.runtime.trees import leaves, with_leaves
from _oars.ops import concat, sigmoid, stack, tanh, where
from _oars.ops.arguments import as_working, require
from _oars.ops.nn import relu
from _oars.ops.nn.linear import linear
from _oars.ops.shaping.broadcast import broadcast


def _gates(x: Tensor, count: int) -> list[Tensor]:
    width = x.dims[-1] // count
    return [x[..., start : start + width] for start in range(0, count * width, width)]


# Each rule takes the input's and the state's parts of the gates, and then the states.
def _lstm(given: Tensor, recalled: Tensor, h: Tensor, c: Tensor) -> Any:
    admit, keep, candidate, emit = _gates(given + recalled, 4)
    c = sigmoid(keep) * c + sigmoid(admit) * tanh(candidate)
    return sigmoid(emit) * tanh(c), c


def _gru(given: Tensor, recalled: Tensor, h: Tensor) -> Tensor:
    (reset, keep, new), (old_reset, old_keep, old) = _gates(given, 3), _gates(recalled, 3)
    candidate = tanh(new + sigmoid(reset + old_reset) * old)
    return candidate + sigmoid(keep + old_keep) * (h - candidate)


_RULES: dict[str, Callable[..., Any]] = {
    "LSTM": _lstm,
    "GRU": _gru,
    "RNN_TANH": lambda given, recalled, h: tanh(given + recalled),
    "RNN_RELU": lambda given, recalled, h: relu(given + recalled),
}


def _step(
    mode: str, states: Sequence[Tensor], slices: Sequence[Tensor], weights: Sequence[Tensor]
) -> Any:
    """The new states, and then the output."""
    (given, *is_live), (from_state, *others) = slices, weights
    recalled = linear(states[0], from_state.T, others.pop() if mode == "GRU" else None)
    new = leaves(_RULES[mode](given, recalled, *states))
    new[0] = linear(new[0], others[0]) if others else new[0]
    if not is_live:
        return *new, new[0]
    return *(where(is_live[0], *pair) for pair in zip(new, states)), where(is_live[0], new[0], 0)


def _specs(tensors: Sequence[Tensor]) -> tuple[Spec, ...]:
    return tuple(Spec(x.dims, x.dtype) for x in tensors)


@functools.lru_cache(maxsize=256)
def _body(mode: str, *parts: tuple[Spec, ...]) -> Subgraph:
    """`_step`, for tensors of these Specs. It is traced once for all lengths."""

    def step(*tensors: Tensor) -> Any:
        return _step(mode, *with_leaves([[0] * len(each) for each in parts], int, tensors))

    with switched(grad_enabled=True):
        return trace_subgraphs([step], [spec for each in parts for spec in each])[0][0]


def unrolled(
    step: Callable[..., Sequence[Tensor]],
    states: Sequence[Tensor],
    sequences: Sequence[Tensor],
    reverse: bool,
) -> list[Tensor]:
    """What a scan gives, by a call of `step` for each turn."""
    steps: list[Any] = list(zip(*map(time_steps, sequences), strict=True))
    for time in range(len(steps))[:: -1 if reverse else 1]:
        results = step(*states, *steps[time])
        states, steps[time] = results[: len(states)], results[len(states) :]
    return [*states, *map(stack, zip(*steps))]


def time_steps(x: Tensor) -> list[Tensor]:
    """The slices along the first axis."""
    return [x[step] for step in range(x.dims[0])]


def _run(
    x: Tensor,
    states: Sequence[Tensor],
    weights: Sequence[Tensor],
    mode: str,
    lengths: Tensor | None,
    reverse: bool,
) -> tuple[Tensor, ...]:
    to_gates, from_state, bias, state_bias, *projection = map(as_working, weights)
    is_merged = mode != "GRU"  # whose candidate keeps the state's part, with its bias, apart
    given = linear(as_working(x), to_gates.T, bias + state_bias if is_merged else bias)
    sequences, states = [given], list(map(as_working, states))
    weights = [from_state, *projection, *([] if is_merged else [state_bias])]
    if lengths is not None:
        times = prims.positions((x.dims[0], 1, 1), 0)
        sequences.append(times < lengths.astype(dtypes.int64).unsqueeze(-1))
    if x.dims[0] == 1 or not sizes_are_known():
        count = len(states)
        results = unrolled(
            lambda *x: _step(mode, x[:count], x[count:], weights), states, sequences, reverse
        )
    else:
        slices = tuple(Spec(each.dims[1:], each.dtype) for each in sequences)
        body = _body(mode, _specs(states), slices, _specs(weights))
        results = apply_scan(body, states, sequences, weights, reverse)
    return tuple(prims.cast(each, x.dtype) for each in (results[-1], *results[:-1]))


def _is_shared(state: Any, x: Any) -> bool:
    """Whether one row of states is to serve a whole batch, as a cell's broadcasting allows."""
    has_batch = (len(state.dims), len(x.dims)) == (2, 3)
    return has_batch and surely(state.dims[0] == 1) and surely(x.dims[1] > 1)


def is_standard(x: Any, states: Sequence[Any], weights: Sequence[Any]) -> bool:
    """Whether Paddle's `rnn` operator computes it. Any other is exported step by step."""
    kinds = {each.dtype for each in (x, *states, *weights)}
    has_shapes = (
        len(weights) == 4 and len(x.dims) == 3 and not any(_is_shared(s, x) for s in states)
    )
    is_full = kinds in ({dtypes.float32}, {dtypes.float64})
    return has_shapes and is_full and is_known(*weights[0].dims, *weights[1].dims)


@op(public=False)
def recurrence(
    x: Tensor,
    states: Sequence[Tensor],
    weights: Sequence[Tensor],
    mode: str,
    lengths: Tensor | None = None,
    reverse: bool = False,
) -> tuple[Tensor, ...]:
    """Run a cell along the first axis of `x`, and return the outputs and then the last states.

    `weights` are the input's and the state's matrices, their biases, and perhaps a projection.
    Past its length, a sequence's states stand still and its outputs are 0.

    >>> one, zero = oars.ones([1, 1]), oars.zeros([1])
    >>> recurrence(oars.ones([3, 1, 1]), [one], [one, one, zero, zero], "RNN_RELU")[1].item()
    4.0
    """
    dtype = require(x, dtypes.FLOATS, "the input").dtype
    states = [broadcast(s, (x.dims[1], s.dims[-1])) if _is_shared(s, x) else s for s in states]
    to_gates, from_state = weights[:2]
    widths = [from_state.dims[1], from_state.dims[0] // 4][: 1 + (mode == "LSTM")]
    expected, found = [(*x.dims[1:-1], width) for width in widths], [s.dims for s in states]
    if x.dims[-1] != to_gates.dims[1]:
        raise ValueError(f"expected {to_gates.dims[1]} input features, got {x.dims[-1]}")
    if len(found) != len(expected) or any(map(differ, found, expected)):
        raise ValueError(f"expected states of shapes {expected}, got {found}")
    if lengths is not None and differ(lengths.dims, x.dims[1:-1]):
        raise ValueError(f"expected a length for each of {x.dims[1]} rows, got {lengths.dims}")
    is_deferred = not is_known(x.dims[0]) or (
        not sizes_are_known() and is_standard(x, states, weights)
    )
    if is_deferred or x.dims[0] == 0:  # no step to take, or none yet, so only shapes matter
        outputs = linear(x, prims.cast(to_gates[: widths[0]].T, dtype))
        for each in (*states, *weights) if is_deferred else ():  # for its stop_gradient
            outputs = outputs + prims.cast(each.sum(), dtype)
        shaped = outputs, *(prims.copy(each) + outputs.sum() for each in states)
        return placeholder(shaped) if is_deferred else shaped
    return _run(x, states, weights, mode, lengths, reverse)


@op(public=False)
def two_way_recurrence(
    x: Tensor,
    states: Sequence[Sequence[Tensor]],
    weights: Sequence[Sequence[Tensor]],
    mode: str,
    lengths: Tensor | None = None,
) -> tuple[Tensor, ...]:
    """A `recurrence` forwards and one backwards: their joined outputs, then the states of each.

    It is one op so that an exported model has one operator for it.

    >>> one, zero = oars.ones([1, 1]), oars.zeros([1])
    >>> states, weights = [[one]] * 2, [[one, one, zero, zero]] * 2
    >>> two_way_recurrence(oars.ones([2, 1, 1]), states, weights, "RNN_RELU")[0].tolist()
    [[[2.0, 3.0]], [[3.0, 2.0]]]
    """
    (forth, *first), (back, *second) = (
        recurrence(x, starts, own, mode, lengths, reverse)
        for starts, own, reverse in zip(states, weights, (False, True), strict=True)
    )
    return concat([forth, back], -1), *first, *second
