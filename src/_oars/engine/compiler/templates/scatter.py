"""Scatters. A task owns a band of the result's rows, and looks through all the updates for those
that fall in it. So there are no atomics, and each element meets its updates in their own order.

The arrays are [groups, rows, width], [groups, updates, width], and cells of [groups, updates].
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.compiler.body import takes_all_in_order
from _oars.engine.compiler.templates.base import Template, Work, dense, is_real, number, reshaped
from _oars.engine.compiler.templates.writer import Array, Int, Writer
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.core.symbols import unbranched
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph
from _oars.engine.prims.families import elementwise

_WIDE = 8  # elements of a row from which lanes lie along it
_AHEAD, _COLUMNS = 6, 256  # rows, and elements of each, whose updates are fetched beforehand
_FEW = 16  # times as many rows as updates
_BAND = 1 << 14  # elements that are worth a task


def _checked_array(size: np.ndarray, index: np.ndarray) -> np.ndarray:
    prims.check_indices((int(size),), [index])
    return np.where(index < 0, index + size, index)


_checked = elementwise(
    "checked_index",
    "size index",
    _checked_array,
    lower=lambda b, size, index: prims.checked_index(b, index, size),
    cost=4,
)


def _leading_groups(dims: Shape, picked: Shape, indices: tuple[Node, ...]) -> int:
    """How many of the first indices just run along their own axes."""
    for axis, index in enumerate(indices[:-1]):
        is_own = len(index.dims) == len(picked) > axis and index.dims[axis] == picked[axis]
        if not (is_own and picked[axis] == dims[axis] and takes_all_in_order(index, dims[axis])):
            return axis
    return len(indices) - 1


def _band_rows(groups: int, rows: int, width: int, threads: int) -> int:
    """Each band repeats the search, which for narrow rows is all the work."""
    wanted = min(threads * (4 if width >= _WIDE else 1) // groups, rows * width // _BAND)
    return -(-rows // max(wanted, 1))


class Scatter(Template):
    """With no `combine` the last update stays. Otherwise totals are kept in double precision."""

    def __init__(self, matches: str, combine: Callable[..., Any] | None = None) -> None:
        super().__init__(matches)
        self._combine = combine

    def prepare(
        self, graph: ArrangedGraph, node: Node, x: Node, updates: Node, *indices: Node
    ) -> Any:
        if not indices or (self._combine and not is_real(x.dtype)):
            return None
        dims, rank = x.dims, len(indices)
        picked = updates.dims[: len(updates.dims) - len(dims) + rank]
        own, cells = _leading_groups(dims, picked, indices), None
        for size, index in zip(dims[own:], indices[own:]):
            index = graph.call(_checked, [limit := number(graph, size), index], {})
            if cells is not None:
                index = graph.call(
                    prims.add, [graph.call(prims.multiply, [cells, limit], {}), index], {}
                )
            cells = index
        assert cells is not None
        groups, count, width = (
            math.prod(dims[:own]),
            math.prod(picked[own:]),
            math.prod(dims[rank:]),
        )
        if cells.dims != picked:
            cells = graph.call(prims.broadcast, [cells], {"dims": picked})
        spec, is_filled = (
            Spec((groups, math.prod(dims[own:rank]), width), x.dtype),
            not any(x.strides),
        )
        inputs = (
            (reshaped if is_filled else dense)(graph, x, *spec.dims),
            dense(graph, updates, groups, count, width),
            reshaped(graph, cells, groups, count),
        )
        return reshaped(graph, self.call(graph, spec, *inputs, is_filled=is_filled), *dims)

    def work_of(self, node: Node, threads: int) -> Work:
        (groups, rows, width), count = node.dims, node.inputs[1].dims[1]
        band = unbranched(_band_rows, groups, rows, width, threads)
        bands = -(-rows // band)
        variant = node.params["is_filled"], width >= _WIDE, width == 1
        return Work(
            groups * bands, 4 * count + 2 * (band + count // bands) * width, variant, [band]
        )

    def emit(
        self, k: Writer, variant: Any, y: Array, x: Array, updates: Array, cells: Array
    ) -> None:
        is_filled, is_wide, is_single = variant
        band = k.numbers[0]
        width: Any = 1 if is_single else y.dims[2]
        if self._combine is None:
            with _bands(k, y) as (group, first, count):
                to = y[group, first]
                if is_filled:
                    with k.loop(0, count * width) as n:
                        to.ahead(n).copy(x)
                else:
                    to.copy(x[group, first], count * width)
                with _hits(k, cells[group], first, count) as (n, row):
                    to.ahead(row * width).copy(updates[group].ahead(n * width), width)
            return
        wide = y.dtype.wide
        lanes = k.width(wide, 4)

        def start(place: Array) -> Any:
            return x.splat(wide) if is_filled else place.load(wide)

        if not is_wide:
            totals = k.scratch(wide, band * width)
            with _bands(k, y) as (group, first, count):
                old, new, own = x[group, first], y[group, first], (k, cells[group], first, count)
                are_few = cells.dims[1] * _FEW < count  # and only those that they hit are widened
                with k.when(are_few):
                    for j in k.vectors(count * width, lanes):
                        new.ahead(j).store(x.splat() if is_filled else old.ahead(j).load())
                    with _hits(*own) as (_, row), k.loop(row * width, (row + 1) * width) as j:
                        totals[j].store(new.ahead(j).load())
                with k.when(~are_few):
                    for j in k.vectors(count * width, lanes):
                        totals[j].store(start(old.ahead(j)))
                with _hits(*own) as (n, row), k.loop(0, width) as j:
                    total, update = totals[row * width + j], updates[group].ahead(n * width + j)
                    total.store(self._combine(k.b, total.load(), update.load(wide)))
                with k.when(are_few), _hits(*own) as (_, row):  # noqa: SIM117
                    with k.loop(row * width, (row + 1) * width) as j:
                        new.ahead(j).store(totals[j].load())
                with k.when(~are_few):
                    for j in k.vectors(count * width, lanes):
                        new.ahead(j).store(totals[j].load())
            return
        # Each row has a list of its updates, so that it is read and written once.
        heads, links = k.scratch(dtypes.int64, band), k.scratch(dtypes.int64, cells.dims[1])
        totals = k.scratch(wide, width)
        with _bands(k, y) as (group, first, count):
            heads.clear(count, byte=-1)
            with _hits(k, cells[group], first, count, backwards=True) as (n, row):
                links[n].copy(heads[row])
                heads[row].set(n)
            with k.loop(0, count) as row:
                old, new, head = x[group, first + row], y[group, first + row], heads[row].get()
                coming = updates[group, heads[(row + _AHEAD).min(count - 1)].get().max(0)]
                with k.loop(0, width.min(_COLUMNS), 64 // y.dtype.itemsize) as j:
                    k.prefetch(coming.ahead(j))
                with k.when(head < 0):
                    for j in k.vectors(width, lanes):
                        new.ahead(j).store(x.splat() if is_filled else old.ahead(j).load())
                with k.when(head >= 0):
                    for j in k.vectors(width, lanes):
                        totals[j].store(start(old.ahead(j)))
                    link = k.counter(head)
                    with k.as_long_as(lambda: link.get() >= 0):
                        for j in k.vectors(width, lanes):
                            update = updates[group, link.get()].ahead(j).load(wide)
                            totals[j].store(self._combine(k.b, totals[j].load(), update))
                        link.set(links[link.get()].get())
                    for j in k.vectors(width, lanes):
                        new.ahead(j).store(totals[j].load())


@contextmanager
def _bands(k: Writer, y: Array) -> Iterator[tuple[Int, Int, Int]]:
    """Each one's group, its first row, and its count of rows."""
    rows, band = y.dims[1], k.numbers[0]
    with k.items() as item:
        group, number = divmod(item, rows.rounded_up(band) // band)
        yield group, number * band, (rows - number * band).min(band)


@contextmanager
def _hits(
    k: Writer, cells: Array, first: Int, count: Int, backwards: bool = False
) -> Iterator[tuple[Int, Int]]:
    """Each update that falls in the band, with its row there."""
    with k.loop(0, cells.dims[0]) as n:
        n = cells.dims[0] - 1 - n if backwards else n
        row = cells[n].get() - first
        with k.when(row.is_within(count)):
            yield n, row


Scatter("scatter")
Scatter("scatter_add", prims.add.lower)
Scatter("scatter_product", prims.multiply.lower)
Scatter("scatter_max", prims.lower_maximum)
Scatter("scatter_min", prims.lower_minimum)
