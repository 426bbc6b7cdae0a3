"""Recurrent layers as Paddle's `rnn` operator."""

from collections.abc import Sequence
from types import SimpleNamespace as Arguments
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.dim import unknown
from _oars.engine.core.primitive import Spec
from _oars.export import primitives
from _oars.export.emitter import Emitter, Term
from _oars.export.primitives import narrowed
from _oars.export.writers.table import require, writes
from _oars.ops.nn.recurrence import is_standard, recurrence, two_way_recurrence


def _rnn(
    e: Emitter, a: Arguments, x: Term, states: Sequence[Any], weights: Sequence[Any]
) -> tuple[Term, list[list[Term]]]:
    """`states` and `weights` have an entry for each direction, as have the last states."""
    require(all(is_standard(x, *cell) for cell in zip(states, weights)))
    count, (_, features), (_, width) = len(states), weights[0][0].dims, weights[0][1].dims
    require(all((cell[0].dims[1], cell[1].dims[1]) == (features, width) for cell in weights))
    stack = Spec((count, *states[0][0].dims), x.dtype)
    starts = [e.op("stack", [list(each)], stack, axis=0) for each in zip(*states)]
    flat = [each for part in (slice(2), slice(2, 4)) for cell in weights for each in cell[part]]
    lengths = a.lengths and e.cast(a.lengths, dtypes.int64)
    scratch, opaque = e.constant(np.zeros(1, np.uint8)), Spec((unknown(),), dtypes.uint8)
    y, _, ends, _ = e.several(
        "rnn",
        [x, starts, flat, lengths, scratch],
        [Spec((*x.dims[:2], count * width), x.dtype), opaque, [stack] * len(starts), opaque],
        **{"dropout_prob": 0.0, "is_bidirec": count == 2, "input_size": features},
        **{"hidden_size": width, "num_layers": 1, "mode": a.mode, "seed": 0, "is_test": True},
    )
    return y, [
        [e.reshape(narrowed(e, end, 0, n, 1), stack.dims[1:]) for end in ends] for n in range(count)
    ]


@writes(recurrence)
def _recurrence(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    """Paddle's operator goes backwards only as the second of two directions."""
    if a.reverse and a.lengths is not None:
        y, ends = _rnn(e, a, a.x, [a.states] * 2, [a.weights] * 2)
        return [narrowed(e, y, 2, like[0].dims[2], like[0].dims[2]), *ends[1]]
    x = primitives.reversed_along(e, a.x, 0) if a.reverse else a.x
    y, ends = _rnn(e, a, x, [a.states], [a.weights])
    return [primitives.reversed_along(e, y, 0) if a.reverse else y, *ends[0]]


@writes(two_way_recurrence)
def _two_way_recurrence(e: Emitter, like: list[Spec], a: Arguments) -> list[Term]:
    y, ends = _rnn(e, a, a.x, a.states, a.weights)
    return [y, *ends[0], *ends[1]]
