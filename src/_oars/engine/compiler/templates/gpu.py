"""Hand-written kernels for a GPU. A thread takes one item, and needs no atomics or barriers."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.compiler.gpu import global_pointer, register, signature
from _oars.engine.compiler.grid import WARP, WARPS
from _oars.engine.compiler.target import Target
from _oars.engine.compiler.templates.writer import Array, Index, Int, Writer
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Primitive


class ThreadWriter(Writer):
    """A task is a thread. The table comes by value, with addresses in the place of offsets."""

    def _task(self) -> Int:
        block, thread = (Int(self.f, register(self.f, name)) for name in ("ctaid.x", "tid.x"))
        return block * (WARP * WARPS) + thread

    def _pointer(self, buffer: Index, offset: Int) -> str:
        return global_pointer(self.f, str(offset))


@functools.lru_cache(maxsize=1024)
def thread_ir(
    emit: Callable[..., None], kinds: Sequence[tuple[DType, int]], variant: Any, target: Target
) -> str:
    """`emit(k, variant, item, *arrays)` writes one item's work, for arrays of these `kinds`."""
    k = ThreadWriter(target, 0, signature(2 + sum(1 + 2 * rank for _, rank in kinds)))
    arrays = k.arrays(kinds)
    with k.items() as item:
        emit(k, variant, item, *arrays)
    k.f.do("ret void")
    return str(k.f)


def scatter_runs(
    k: Writer, how: Primitive, item: Int, y: Array, updates: Array, cells: Array, order: Array
) -> None:
    """`order` sorts the cells. In each run of equal ones, the first item folds all the updates."""
    first, column = divmod(item, y.dims[1])
    last = order.dims[0] - 1

    def cell_at(place: Int) -> Int:
        return cells[order[place.max(0).min(last)].get()].get()

    cell = cell_at(first)
    with k.when((first.equals(0) | ~cell_at(first - 1).equals(cell)) & cell.is_within(y.dims[0])):
        wide, place = y.dtype.wide, k.counter(first)
        total = k.variable(y[cell, column].load(wide))
        with k.as_long_as(lambda: (place.get() <= last) & cell_at(place.get()).equals(cell)):
            update = updates[order[place.get()].get(), column].load(wide)
            total.set(_COMBINATIONS[how](k.b, total.get(), update))
            place.set(place.get() + 1)
        y[cell, column].store(total.get())


_COMBINATIONS: dict[Primitive, Any] = {
    prims.scatter: lambda b, old, new: new,
    prims.scatter_add: prims.add.lower,
    prims.scatter_product: prims.multiply.lower,
    prims.scatter_max: prims.lower_maximum,
    prims.scatter_min: prims.lower_minimum,
}


def lattice_totals(k: Writer, variant: None, sample: Int, totals: Array, edges: Array) -> None:
    moves, steps, _, states = edges.dims
    log_sum: Any = prims.logaddexp.lower
    with k.loop(0, states) as state:
        totals[0, sample, state].store(-math.inf)
    totals[0, sample, 0].store(0)
    with k.loop(0, steps) as step, k.loop(0, states) as state:
        total = k.variable(-math.inf, edges.dtype)
        with k.loop(0, moves.min(state + 1)) as move:
            weight = edges[move, step, sample, state].load()
            total.set(log_sum(k.b, total.get(), totals[step, sample, state - move].load() + weight))
        totals[step + 1, sample, state].store(total.get())


def lattice_flow(k: Writer, backward: bool, sample: Int, flow: Array, edges: Array) -> None:
    """`flow` starts as a copy of the nodes."""
    moves, steps, _, states = edges.dims
    with k.loop(0, steps) as turn, k.loop(0, moves) as move, k.loop(move, states) as state:
        step = steps - 1 - turn if backward else turn
        source, target = flow[step, sample, state - move], flow[step + 1, sample, state]
        giver, taker = (target, source) if backward else (source, target)
        taker.store(taker.load() + giver.load() * edges[move, step, sample, state].load())
