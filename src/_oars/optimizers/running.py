"""Chooses how a step runs: by native calls, as one plan, or op by op."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.autograd.sparse import RowGradient
from _oars.engine.autograd.writes import scatter_into
from _oars.engine.core.context import COMPILE_FROM, local, switched
from _oars.engine.core.storage import unversioned
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.runtime.bounded import BoundedCache
from _oars.engine.runtime.capture import Captured
from _oars.engine.runtime.eager import signature
from _oars.engine.runtime.program import Mode
from _oars.optimizers.update import Recipe, apply_rule

_traces: BoundedCache[Captured] = BoundedCache(256)


def update(recipe: Recipe, tensors: Sequence[Tensor], by_rows: Sequence[int] = ()) -> None:
    """Take the step. `tensors` are the vector of numbers, and then those that `apply_rule` lists.

    The members `by_rows` have RowGradients, and change in those rows alone.
    """
    with switched(grad_enabled=False, recording=False):
        vector, *tensors = tensors
        parts = _cut_to_rows(recipe, tensors, by_rows) if by_rows else []
        unshared = [x for x in tensors[: len(recipe.members)] if x._storage is None]
        _run(recipe, vector, tensors, by_rows)
        with unversioned([whole for whole, _, _ in parts]):
            for whole, part, rows in parts:
                scatter_into(whole, part, [rows])
    for grad in unshared:  # still nobody's but the parameter's, so `clear_grad` may just drop it
        grad._storage = grad._link = None


def _positions(recipe: Recipe) -> Iterator[range]:
    """Those of each member's parameter and accumulators."""
    start = len(recipe.members)
    for member in recipe.members:
        yield range(start, start := start + 1 + len(member.accumulators))


def _cut_to_rows(recipe: Recipe, tensors: list[Any], members: Sequence[int]) -> list[Any]:
    """Put copies of the rows in the place of each table. Returns the tables, copies and rows."""
    parts, positions = [], list(_positions(recipe))
    for n in members:
        grad: RowGradient = tensors[n]
        rows, tensors[n] = grad.selected()
        for at in positions[n]:
            if (whole := tensors[at]).dims == grad.dims:
                tensors[at] = prims.gather(whole, rows)
                parts.append((whole, tensors[at], rows))
    return parts


def _apart(
    recipe: Recipe, vector: Tensor, tensors: list[Tensor], members: Sequence[int]
) -> Iterator[tuple[Recipe, Tensor, list[Tensor]]]:
    """A call for each of `members`, whose sizes change at every step, and one for the others."""
    count, first, positions = len(recipe.members), len(recipe.settings), list(_positions(recipe))
    own = vector.array[first : first + 3 * count].reshape(count, 3)
    others = [n for n in range(count) if n not in members]
    for chosen in filter(None, [others, *([n] for n in members)]):
        numbers = [vector.array[:first], own[chosen].ravel(), vector.array[first + 3 * count :]]
        taken = [*chosen, *(at for n in chosen for at in positions[n])]
        some = recipe._replace(members=tuple(recipe.members[n] for n in chosen))
        yield some, from_array(np.concatenate(numbers)), [tensors[at] for at in taken]


def _run(recipe: Recipe, vector: Tensor, tensors: list[Tensor], by_rows: Sequence[int]) -> None:
    context = local.context
    compiles = context.interpreter is None and context.compile_from != COMPILE_FROM["0"]
    # A plan takes its inputs to be apart, so tensors that share memory go one by one.
    compiles = compiles and len({x._storage or x for x in tensors}) == len(tensors)
    if compiles and not context.device:
        from _oars.optimizers.stepping import take_steps  # loads the compiler

        calls = _apart(recipe, vector, tensors, by_rows) if by_rows else [(recipe, vector, tensors)]
        if take_steps(list(calls)):
            return
    tensors = [vector, *tensors]
    with unversioned(tensors):
        if not compiles:
            return apply_rule(recipe, *tensors)
        key = recipe, Mode.static, *map(signature, tensors)
        _traces.get(key, lambda: Captured(lambda *xs: apply_rule(recipe, *xs), tensors))(tensors)
