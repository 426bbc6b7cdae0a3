"""The kernels of `prims/regions.py`: loops over a rectangle's pixels, with channels in lanes.

An item of the sum or the argmax is a grid. A task of the spread owns a band of the images' rows and
visits every grid, so it needs no atomics, and each pixel's terms come in one order.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from _oars.engine.compiler.templates.base import Template, Work
from _oars.engine.compiler.templates.writer import Array, Index, Int, Writer
from _oars.engine.core import dtypes
from _oars.engine.core.lanes import Lanes
from _oars.engine.core.primitive import Spec
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph


class _Span(NamedTuple):
    """A rectangle along one axis. Its weights count from `origin`; the rest is clipped."""

    origin: Int
    start: Int
    stop: Int
    weights: Array | None


def _span(
    edges: Sequence[Array], weights: Array | None, at: tuple[Int, Int], low: Index, high: Index
) -> _Span:
    origin, stop = (each[at].get() for each in edges)
    if weights is not None:
        stop = stop.min(origin + weights.dims[2])
    return _Span(origin, origin.max(low), stop.min(high), weights and weights[at])


@contextmanager
def _weighted_pixels(k: Writer, spans: Sequence[_Span]) -> Iterator[tuple[tuple[Int, ...], Lanes]]:
    """Loops over the pixels that count, and gives each one's index and weight."""
    index, factors = [], []
    with ExitStack() as stack:
        for span in spans:
            assert span.weights is not None
            index.append(stack.enter_context(k.loop(span.start, span.stop)))
            with k.b.lanes(1):
                factors.append(span.weights[index[-1] - span.origin].load())
                counts = k.bits(factors[-1] != 0) > 0
            stack.enter_context(k.when(counts))
        with k.b.lanes(1):
            weight = factors[0] * factors[1]
        yield tuple(index), k.b.splat(weight)


class _Regions(Template):
    spreads = False
    registers = 4  # several vectors at once hide the latency of a sum

    def prepare(self, graph: ArrangedGraph, node: Node, x: Node, *others: Node) -> Node:
        return self.call(graph, Spec(node.dims, node.dtype), graph.row_major(x), *others)

    def work_of(self, node: Node, threads: int) -> Work:
        return Work(node.dims[0], 16 * math.prod(node.dims[1:]))

    def emit(self, k: Writer, variant: None, y: Array, x: Array, *others: Array) -> None:
        *weights, images, top, bottom, left, right = others
        rows, columns = weights or (None, None)
        count, height, width, channels = (y if self.spreads else x).dims
        if self.spreads:
            y.ahead(k.first * width * channels).clear((k.last - k.first) * width * channels)
        with k.loop(0, top.dims[0]) if self.spreads else k.items() as grid:
            image = images[grid].get()
            low, high = image * 0, image.is_within(count).choose(height, 0)
            if self.spreads:
                low, high = low.max(k.first - image * height), high.min(k.last - image * height)
            with k.loop(0, top.dims[1]) as i, ExitStack() as stack:
                down = _span((top, bottom), rows, (grid, i), low, high)
                if self.spreads:
                    stack.enter_context(k.when(down.start < down.stop))
                j = stack.enter_context(k.loop(0, left.dims[1]))
                spans = down, _span((left, right), columns, (grid, j), 0, width)
                pixels, cell = (
                    (y[image], x[grid, i, j]) if self.spreads else (x[image], y[grid, i, j])
                )
                for channel in k.vectors(channels, k.width(x.dtype, self.registers)):
                    self._visit(k, pixels.ahead(channel), cell.ahead(channel), spans)

    def emit_element(
        self, k: Writer, _: None, item: Int, y: Array, x: Array, *others: Array
    ) -> None:
        """For a GPU, where an item is one element of a sum or an argmax."""
        *weights, images, top, bottom, left, right = others
        rows, columns = weights or (None, None)
        item, channel = divmod(item, y.dims[3])
        item, j = divmod(item, y.dims[2])
        grid, i = divmod(item, y.dims[1])
        image = images[grid].get()
        height = image.is_within(x.dims[0]).choose(x.dims[1], 0)
        down = _span((top, bottom), rows, (grid, i), 0, height)
        spans = down, _span((left, right), columns, (grid, j), 0, x.dims[2])
        self._visit(k, x[image].ahead(channel * x.strides[3]), y[grid, i, j, channel], spans)

    def _visit(self, k: Writer, pixels: Array, cell: Array, spans: Sequence[_Span]) -> None:
        raise NotImplementedError


class Sum(_Regions):
    def _visit(self, k: Writer, pixels: Array, cell: Array, spans: Sequence[_Span]) -> None:
        total = k.variable(0, cell.dtype)
        with _weighted_pixels(k, spans) as (pixel, weight):
            total.set(k.b.multiply_add(pixels[pixel].load(), weight, total.get()))
        cell.store(total.get())


class Spread(_Regions):
    spreads = True

    def work_of(self, node: Node, threads: int) -> Work:
        rows = node.dims[0] * node.dims[1]
        cost = (node.size + 16 * node.inputs[0].size) // rows
        return Work(rows, cost, grain=-(-rows // (2 * threads)))

    def _visit(self, k: Writer, pixels: Array, cell: Array, spans: Sequence[_Span]) -> None:
        values = cell.load()
        with _weighted_pixels(k, spans) as (pixel, weight):
            pixels[pixel].store(k.b.multiply_add(values, weight, pixels[pixel].load()))


class Argmax(_Regions):
    registers = 1

    def _visit(self, k: Writer, pixels: Array, cell: Array, spans: Sequence[_Span]) -> None:
        b, (down, across) = k.b, spans
        best, where = k.variable(-math.inf, pixels.dtype), k.variable(-1, dtypes.int64)
        with k.loop(down.start, down.stop) as y, k.loop(across.start, across.stop) as x:
            values = pixels[y, x].load()
            wins, here = values > best.get(), k.spread(y * pixels.dims[1] + x)
            best.set(b.select(wins, values, best.get()))
            where.set(b.select(wins | (where.get() < 0), here, where.get()))
        cell.store(where.get())


SUM, SPREAD, ARGMAX = Sum("region_sum"), Spread("region_spread"), Argmax("region_argmax")
