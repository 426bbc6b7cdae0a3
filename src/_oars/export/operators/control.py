"""The branches and loops of a loaded model, as they run."""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

from _oars.engine.core.context import local, sizes_are_known
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime import control
from _oars.export.operators.table import operator
from _oars.ops.nn.recurrence import unrolled
from _oars.programs.blocks import Block
from _oars.programs.control_flow import cond, while_loop

_UNROLLED = 16  # turns, of a loop that is no primitive; more would take longer to plan than to run


def branch(condition: Tensor, blocks: Sequence[Block], free: Sequence[Any]) -> list[Tensor]:
    return cond(condition, lambda: blocks[0](free[0]), lambda: blocks[1](free[1]))


def loop(state: list[Tensor], blocks: Sequence[Block], free: Sequence[Any]) -> list[Tensor]:
    """The first of the values that it carries is the condition."""
    is_planned, turns = (
        local.context.interpreter is not None and sizes_are_known(),
        itertools.count(),
    )

    def step(*now: Tensor) -> list[Tensor]:
        if is_planned and next(turns) > _UNROLLED:
            raise Untraceable("a loop turns too often to be unrolled")
        return blocks[0](free[0], now)

    return while_loop(lambda *now: now[0], step, state)


def recurrent(given: Sequence[Any], blocks: Sequence[Block], free: Sequence[Any]) -> list[Tensor]:
    """`given` has the states, the sequences, and whether to go backwards."""
    states, sequences, reverse = given

    def step(*now: Tensor) -> list[Tensor]:
        return blocks[0](free[0], now)

    if local.context.interpreter is not None and sizes_are_known():
        with contextlib.suppress(Untraceable):
            return control.scan(step, states, sequences, reverse)[len(states) :]
    return unrolled(step, states, sequences, reverse)[len(states) :]


@operator("/select_input /select_input[]", "*x mask")
def select_input(x: list[Tensor], mask: Tensor) -> Tensor:
    def chosen(number: int) -> Tensor:
        if number == len(x) - 1:
            return x[number]
        return cond(mask == number, lambda: x[number], lambda: chosen(number + 1))

    return chosen(0)
