"""A loop along sequences whose length is unknown until a Program or an exported model runs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import local
from _oars.engine.core.dim import is_known
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.primitive import Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime import control
from _oars.engine.runtime.program import Mode, Value, current_exporter, is_recording
from _oars.ops import concat, full
from _oars.ops.nn.recurrence import unrolled
from _oars.programs.blocks import Block, RecordedBlock, append_call
from _oars.programs.control_flow import while_loop

Step = Callable[..., Sequence[Tensor]]


def scan(step: Step, start: list[Tensor], sequences: list[Tensor], reverse: bool) -> list[Tensor]:
    """`step` takes the states and a slice of each sequence, and gives the new states and then its
    outputs. Returns the last states, and then the outputs stacked."""
    length = sequences[0].dims[0]
    if is_recording():
        return _recorded(step, start, sequences, reverse)
    if not is_known(length):
        return _as_while_loop(step, start, sequences, reverse)
    if length == 0:
        raise ValueError("RNN: a cell of your own needs one step or more, but the input has none")
    if local.context.interpreter is not None and length > 1 and not current_exporter():
        with contextlib.suppress(Untraceable):
            return control.scan(step, start, sequences, reverse)
    return unrolled(step, start, sequences, reverse)


def _recorded(step: Step, start: list[Tensor], sequences: list[Tensor], reverse: bool) -> Any:
    def value(like: Spec | Tensor, stop_gradient: bool) -> Value:
        return Value(Mode.main.variable(like.dims, like.dtype), stop_gradient)

    slices = [value(Spec(x.dims[1:], x.dtype), x.stop_gradient) for x in sequences]
    block = RecordedBlock(step, [*(value(x, not x.dtype.is_inexact) for x in start), *slices])
    stacks = [
        value(Spec((sequences[0].dims[0], *x.dims), x.dtype), x.stop_gradient)
        for x in block.values[len(start) :]
    ]
    pairs = [*zip(start, block.values), *zip(stacks, stacks)]
    return append_call(along, (start, sequences, reverse, block, block.free), [block], pairs)


def along(
    start: list[Tensor],
    sequences: list[Tensor],
    reverse: bool,
    block: Block,
    free: Sequence[Tensor],
    *_: Tensor,
) -> list[Tensor]:
    results = scan(lambda *given: block(free, given), start, sequences, reverse)
    return [prims.copy(each) for each in results]


def _as_while_loop(
    step: Step, start: list[Tensor], sequences: list[Tensor], reverse: bool
) -> list[Tensor]:
    """Paddle's files have no scan. The first turn comes before the loop, to begin the stacks."""
    length, count = full([], sequences[0].dims[0], dtypes.int64), len(start)

    def turn(done: Tensor, states: Sequence[Tensor]) -> list[Tensor]:
        index = length - 1 - done if reverse else done
        results = step(*states, *(x[index] for x in sequences))
        return [done + 1, *results[:count], *(x.unsqueeze(0) for x in results[count:])]

    def body(done: Tensor, *carried: Tensor) -> list[Tensor]:
        results = turn(done, carried[:count])
        pairs = zip(carried[count:], results[1 + count :])
        return results[: 1 + count] + [concat(pair[:: -1 if reverse else 1]) for pair in pairs]

    first = turn(full([], 0, dtypes.int64), start)
    return while_loop(lambda done, *_: done < length, body, first)[1:]
