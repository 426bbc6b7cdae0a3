"""A few elements along one axis for each result, as in resizing, pooling and grid sampling.

A tensor is [batch, lines, size, inner], and indices and weights are [batch, count, taps]. An index
that is out of range stands for no element. Lanes lie along `inner`; where that is 1, a strip of
lines is transposed into scratch memory, and lanes lie across those.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from _oars.engine.compiler.schedule import BLOCK
from _oars.engine.compiler.templates.base import (
    Template,
    Work,
    around,
    dense,
    memory_order,
    reshaped,
)
from _oars.engine.compiler.templates.writer import Array, Int, Writer
from _oars.engine.core.lanes import I32
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import Shape, replaced
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph, row_major
from _oars.engine.prims import extremes

_COLUMNS = 256  # of `inner`, that one item takes
_RESULTS = 64  # along the axis, that one item takes if it need not own the whole axis


def _tensor(
    graph: ArrangedGraph, x: Node, axis: int, batch: int, order: Shape
) -> tuple[Node, Callable[[Node, int], Node]]:
    size = x.dims[axis]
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


class _AlongAxis(Template):
    spreads = False  # from each element to several results

    def prepare(self, graph: ArrangedGraph, node: Node, x: Node, *tables: Node) -> Any:
        (axis, size), order = node.params["options"], memory_order(x)
        if len(tables[0].dims) > 2 and order[0] != 0:
            order = row_major(len(order))
        x, restored = _tensor(graph, x, axis, math.prod(tables[0].dims[:-2]), order)
        results: Any = node.specs or [node]
        specs = [Spec(replaced(x.dims, 2, size), each.dtype) for each in results]
        inputs = x, *(_table(graph, each) for each in tables)
        if not node.specs:
            return restored(self.call(graph, specs[0], *inputs), size)
        return [restored(each, size) for each in self.call(graph, specs, *inputs)]

    def work_of(self, node: Node, threads: int) -> Work:
        (batch, lines, size, inner), (_, count, taps) = node.inputs[0].dims, node.inputs[1].dims
        if inner == 1:
            return Work(batch * -(-lines // BLOCK), BLOCK * (size + count * (taps + 1)), False)
        blocks = -(-inner // _COLUMNS)
        parts = 1 if self.spreads else -(-count // _RESULTS)
        cost = count * (taps + 1) * (inner // blocks + 8) // parts
        return Work(batch * lines * blocks * parts, cost, True)

    def emit(self, k: Writer, is_wide: bool, *arrays: Array) -> None:
        count = [len(each.dims) for each in arrays].index(3) - 1
        results, x, tables = arrays[:count], arrays[count], arrays[count + 1 :]
        (_, height, size, inner), steps = x.dims, tables[0].dims[1]
        if not is_wide:
            source = k.scratch(x.dtype, size, BLOCK)
            strips = [k.scratch(y.dtype, y.dims[2], BLOCK) for y in results]
            source.clear(size * BLOCK)
            with k.items() as item:
                batch, strip = divmod(item, height.rounded_up(BLOCK) // BLOCK)
                line, own = strip * BLOCK, [each[batch] for each in tables]
                lines = (height - line).min(BLOCK)
                k.transpose(source, x[batch].ahead(line * size), lines, size)
                if self.spreads:
                    strips[0].clear(results[0].dims[2] * BLOCK)
                with k.loop(0, steps) as n, k.b.lanes(BLOCK):
                    self._step(k, strips, source, n, [each[n] for each in own])
                for y, each in zip(results, strips):
                    k.transpose(y[batch].ahead(line * y.dims[2]), each, y.dims[2], lines)
            return
        part = steps if self.spreads else _RESULTS
        with k.items() as item:
            rest, first = divmod(item, steps.rounded_up(part) // part)
            rest, block = divmod(rest, inner.rounded_up(_COLUMNS) // _COLUMNS)
            at, start = divmod(rest, height), block * _COLUMNS
            columns = (inner - start).min(_COLUMNS)
            if self.spreads:
                with k.loop(0, results[0].dims[2]) as n:
                    results[0][(*at, n)].ahead(start).clear(columns)
            with k.loop(first * part, (first * part + part).min(steps)) as n:
                for j in k.vectors(columns, k.width(x.dtype)):
                    to, line = [y[at].ahead(start + j) for y in results], x[at].ahead(start + j)
                    self._step(k, to, line, n, [each[at[0], n] for each in tables])

    def _step(
        self, k: Writer, results: Sequence[Array], x: Array, n: Int, rows: Sequence[Array]
    ) -> None:
        """One vector's work for row `n` of the tables. The arrays start at the axis."""
        raise NotImplementedError


class Mix(_AlongAxis):
    def _step(
        self, k: Writer, results: Sequence[Array], x: Array, n: Int, rows: Sequence[Array]
    ) -> None:
        total, (indices, weights) = k.variable(0, x.dtype), rows
        with _taps(k, indices, x.dims[0]) as (tap, index):
            total.set(k.b.multiply_add(x[index].load(), weights[tap].splat(), total.get()))
        results[0][n].store(total.get())


class Unmix(_AlongAxis):
    """The transpose. An item owns its part of the result, so it needs no atomics."""

    spreads = True

    def _step(
        self, k: Writer, results: Sequence[Array], x: Array, n: Int, rows: Sequence[Array]
    ) -> None:
        (y,), value, (indices, weights) = results, x[n].load(), rows
        with _taps(k, indices, y.dims[0]) as (tap, index):
            y[index].store(k.b.multiply_add(value, weights[tap].splat(), y[index].load()))


class Peaks(_AlongAxis):
    """The first greatest element or the first NaN, and its index, which is -1 if there is none."""

    def _step(
        self, k: Writer, results: Sequence[Array], x: Array, n: Int, rows: Sequence[Array]
    ) -> None:
        b = k.b
        peak, where = k.variable(extremes(x.dtype)[0], x.dtype), k.variable(-1, results[1].dtype)
        with _taps(k, rows[0], x.dims[0]) as (_, index):
            value, best = x[index].load(), peak.get()
            wins = (where.get() < 0) | (~(value <= best) & (best == best))
            peak.set(b.select(wins, value, best))
            where.set(b.select(wins, k.spread(index).to(I32), where.get()))
        for y, found in zip(results, (peak, where)):
            y[n].store(found.get())


class Unpeak(Template):
    """Adds each gradient to the element at its index. An item is a line."""

    def prepare(self, graph: ArrangedGraph, node: Node, g: Node, where: Node) -> Node:
        (axis, size), order = node.params["options"], memory_order(where)
        (g, restored), (where, _) = (_tensor(graph, each, axis, 1, order) for each in (g, where))
        return restored(self.call(graph, Spec(replaced(g.dims, 2, size), g.dtype), g, where), size)

    def work_of(self, node: Node, threads: int) -> Work:
        _, lines, size, inner = node.dims
        return Work(lines, (size + 4 * node.inputs[0].dims[2]) * inner)

    def emit(self, k: Writer, variant: None, y: Array, g: Array, where: Array) -> None:
        _, _, size, inner = y.dims
        with k.items() as line:
            y[0, line].clear(size * inner)
            with k.loop(0, g.dims[2]) as n, k.loop(0, inner) as j:
                index = k.scalar(where[0, line, n, j].load())
                with k.when(index.is_within(size)):
                    place = y[0, line, index, j]
                    place.store(place.load() + g[0, line, n, j].load())


class MixWeights(Template):
    """The gradient of the weights: for each tap, the product of the two tensors' elements there."""

    def prepare(self, graph: ArrangedGraph, node: Node, x: Node, indices: Node, g: Node) -> Node:
        axis, batch = node.params["options"].axis, math.prod(indices.dims[:-2])
        own = range(len(indices.dims) - 2)
        order = (*own, axis, *(n for n in range(len(own), len(x.dims)) if n != axis))
        (x, _), (g, _) = (_tensor(graph, each, axis, batch, order) for each in (x, g))
        indices = _table(graph, indices)
        return reshaped(
            graph, self.call(graph, Spec(indices.dims, x.dtype), x, indices, g), *node.dims
        )

    def work_of(self, node: Node, threads: int) -> Work:
        batch, count, taps = node.dims
        return Work(batch * count, taps * (node.inputs[0].dims[3] + 16))

    def emit(self, k: Writer, variant: None, y: Array, x: Array, indices: Array, g: Array) -> None:
        (_, count, taps), (_, _, size, inner), width = y.dims, x.dims, k.width(x.dtype)
        y.ahead(k.first * taps).clear((k.last - k.first) * taps)
        with k.items() as item:
            batch, n = divmod(item, count)
            with _taps(k, indices[batch, n], size) as (tap, index):
                with k.b.lanes(width):
                    total = k.variable(0, x.dtype)
                for j in k.vectors(inner, width):
                    one, other = x[batch, 0, index].ahead(j), g[batch, 0, n].ahead(j)
                    total.set(k.b.multiply_add(one.load(), other.load(), total.get()))
                with k.b.lanes(width):
                    whole = k.across(total.get(), operator.add)
                y[batch, n, tap].store(whole)


Mix("mix")
Unmix("unmix")
MixWeights("mix_weights")
Peaks("peaks")
Unpeak("unpeak")
