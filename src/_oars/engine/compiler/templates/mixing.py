"""Weighted sums of a few elements along one axis, as in resizing, pooling and grid sampling.

A tensor is [batch, lines, size, inner], and indices and weights are [batch, count, taps]. An index
that is out of range stands for no element. Lanes lie along `inner`; where that is 1, scalar code
walks several lines at once, which share the loads of indices and weights.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from _oars.engine.compiler.elements import folded_sum
from _oars.engine.compiler.templates.base import (
    Template,
    Work,
    around,
    dense,
    memory_order,
    reshaped,
)
from _oars.engine.compiler.templates.writer import LINES, Array, Int, Writer
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape, replaced
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph, row_major

_COLUMNS = 256  # of `inner`, that one item of a transposed sum takes


def _order(x: Node, indices: Node) -> Shape:
    order = memory_order(x)
    return order if len(indices.dims) == 2 or order[0] == 0 else row_major(len(order))


def _tensor(
    graph: ArrangedGraph, x: Node, axis: int, indices: Node, order: Shape
) -> tuple[Node, Callable[[Node, int], Node]]:
    batch, size = math.prod(indices.dims[:-2]), x.dims[axis]
    x, outer, inner, restored = around(graph, x, axis, order)
    return dense(graph, x, batch, outer // batch, size, inner), restored


def _table(graph: ArrangedGraph, x: Node) -> Node:
    return reshaped(graph, x, math.prod(x.dims[:-2]), *x.dims[-2:])


@contextmanager
def _taps(k: Writer, indices: Array, size: Int) -> Iterator[tuple[Int, Int]]:
    with k.loop(0, indices.dims[0]) as tap:
        index = indices[tap].get()
        with k.when(index.is_within(size)):
            yield tap, index


def _line_groups(k: Writer, x: Array) -> Iterator[tuple[Int, list[Int]]]:
    """An item is up to LINES lines of one batch."""
    with k.items() as item:
        batch, group = divmod(item, x.dims[1].rounded_up(LINES) // LINES)
        for lines in k.lines(group * LINES, (group * LINES + LINES).min(x.dims[1])):
            yield batch, lines


def _by_lines(x: Node, indices: Node) -> Work:
    return Work(x.dims[0] * -(-x.dims[1] // LINES), 4 * LINES * math.prod(indices.dims[1:]), False)


class _Mixing(Template):
    def prepare(
        self, graph: ArrangedGraph, node: Node, x: Node, indices: Node, *weights: Node
    ) -> Node:  # type: ignore[override]
        axis = node.params["options"].axis
        size = node.dims[axis]
        x, restored = _tensor(graph, x, axis, indices, _order(x, indices))
        spec, tables = Spec(replaced(x.dims, 2, size), node.dtype), (indices, *weights)
        return restored(self.call(graph, spec, x, *(_table(graph, each) for each in tables)), size)


class Mix(_Mixing):
    def work(self, node: Node, threads: int) -> Work:  # type: ignore[override]
        x, indices = node.inputs[:2]
        if x.dims[3] == 1:
            return _by_lines(x, indices)
        return Work(math.prod(node.dims[:3]), (indices.dims[2] + 1) * (x.dims[3] + 8), True)

    def emit(
        self, k: Writer, is_wide: bool, y: Array, x: Array, indices: Array, *weights: Array
    ) -> None:  # type: ignore[override]
        count = y.dims[2]
        if not is_wide:
            for batch, lines in _line_groups(k, x):
                with k.loop(0, count) as n:
                    tables = [each[batch, n] for each in (indices, *weights)]
                    self._fold(
                        k,
                        [y[batch, i].ahead(n) for i in lines],
                        [x[batch, i] for i in lines],
                        *tables,
                    )
            return
        with k.items() as item:
            rest, n = divmod(item, count)
            batch, line = divmod(rest, y.dims[1])
            for j in k.vectors(y.dims[3], k.width(x.dtype, 4)):
                tables = [each[batch, n] for each in (indices, *weights)]
                self._fold(k, [y[batch, line, n].ahead(j)], [x[batch, line].ahead(j)], *tables)

    def _fold(self, k: Writer, results: list[Array], lines: list[Array], *tables: Array) -> None:
        indices, weights = tables
        totals = [k.variable(-0.0, weights.dtype) for _ in lines]
        with _taps(k, indices, lines[0].dims[0]) as (tap, index):
            weight = weights[tap].splat()
            for total, line in zip(totals, lines):
                total.set(k.b.multiply_add(line[index].load(), weight, total.get()))
        for result, total in zip(results, totals):
            result.store(total.get() + 0.0)


class Peaks(Mix):
    """The index of the first greatest element, or of the first NaN; -1 if there is none."""

    def _fold(self, k: Writer, results: list[Array], lines: list[Array], *tables: Array) -> None:
        peaks = [(k.variable(0, lines[0].dtype), k.variable(-1, dtypes.int64)) for _ in lines]
        with _taps(k, tables[0], lines[0].dims[0]) as (_, index):
            for (peak, where), line in zip(peaks, lines):
                value, best = line[index].load(), peak.get()
                wins = (where.get() < 0) | (~(value <= best) & (best == best))
                peak.set(k.b.select(wins, value, best))
                where.set(k.b.select(wins, k.spread(index), where.get()))
        for result, (_, where) in zip(results, peaks):
            result.store(where.get())


class Unmix(_Mixing):
    """The transpose. An item owns its part of the result, so it needs no atomics."""

    def work(self, node: Node, threads: int) -> Work:  # type: ignore[override]
        (x, indices, _), (batch, lines, _, inner) = node.inputs, node.dims
        if inner == 1:
            return _by_lines(x, indices)
        blocks = -(-inner // _COLUMNS)
        return Work(
            batch * lines * blocks, math.prod(indices.dims[1:]) * (inner // blocks + 8), True
        )

    def emit(
        self, k: Writer, is_wide: bool, y: Array, x: Array, indices: Array, weights: Array
    ) -> None:  # type: ignore[override]
        (_, _, size, inner), count = y.dims, x.dims[2]
        if not is_wide:
            for batch, lines in _line_groups(k, x):
                y[batch, lines[0]].clear(size * len(lines))
                with k.loop(0, count) as n:
                    values = [x[batch, line].ahead(n).load() for line in lines]
                    with _taps(k, indices[batch, n], size) as (tap, index):
                        weight = weights[batch, n, tap].load()
                        places = [y[batch, line].ahead(index) for line in lines]
                        # Loads first: one after a store a page's multiple away would wait for it.
                        for place, value, old in zip(places, values, [*map(Array.load, places)]):
                            place.store(k.b.multiply_add(value, weight, old))
            return
        with k.items() as item:
            rest, block = divmod(item, inner.rounded_up(_COLUMNS) // _COLUMNS)
            at, start = divmod(rest, y.dims[1]), block * _COLUMNS
            to, source, columns = (
                y[at].ahead(start),
                x[at].ahead(start),
                (inner - start).min(_COLUMNS),
            )
            with k.loop(0, size) as n:
                to[n].clear(columns)
            with k.loop(0, count) as n, _taps(k, indices[at[0], n], size) as (tap, index):
                for j in k.vectors(columns, k.width(y.dtype)):
                    place, weight = to[index].ahead(j), weights[at[0], n, tap].splat()
                    place.store(k.b.multiply_add(source[n].ahead(j).load(), weight, place.load()))


class MixWeights(Template):
    """The gradient of the weights: for each tap, the product of the two tensors' elements there."""

    def prepare(self, graph: ArrangedGraph, node: Node, x: Node, indices: Node, g: Node) -> Node:  # type: ignore[override]
        axis, order = node.params["options"].axis, _order(x, indices)
        (x, _), (g, _) = (_tensor(graph, each, axis, indices, order) for each in (x, g))
        indices = _table(graph, indices)
        return reshaped(
            graph, self.call(graph, Spec(indices.dims, x.dtype), x, indices, g), *node.dims
        )

    def work(self, node: Node, threads: int) -> Work:  # type: ignore[override]
        (batch, count, taps), (_, lines, _, inner) = node.dims, node.inputs[0].dims
        return Work(
            batch * -(-count // _COLUMNS), _COLUMNS * taps * lines * (inner + 3), inner != 1
        )

    def emit(self, k: Writer, is_wide: Any, y: Array, x: Array, indices: Array, g: Array) -> None:  # type: ignore[override]
        (_, count, taps), (_, height, size, inner) = y.dims, x.dims
        with k.items() as item:
            batch, block = divmod(item, count.rounded_up(_COLUMNS) // _COLUMNS)
            first = block * _COLUMNS
            last = (first + _COLUMNS).min(count)
            y[batch, first].clear((last - first) * taps)
            for lines in k.lines(height * 0, height):
                with k.loop(first, last) as n, _taps(k, indices[batch, n], size) as (tap, index):
                    pairs = [(x[batch, line, index], g[batch, line, n]) for line in lines]
                    place = y[batch, n, tap]
                    if not is_wide:
                        place.store(sum((a.load() * b.load() for a, b in pairs), place.load()))
                        continue
                    with k.b.lanes(width := k.width(x.dtype)):
                        total = k.variable(0, x.dtype)
                    for j in k.vectors(inner, width):
                        for a, b in pairs:
                            total.set(
                                k.b.multiply_add(a.ahead(j).load(), b.ahead(j).load(), total.get())
                            )
                    place.store(place.load() + folded_sum(k.b, total.get(), width))


Mix("mix")
Peaks("peaks")
Unmix("unmix")
MixWeights("mix_weights")
