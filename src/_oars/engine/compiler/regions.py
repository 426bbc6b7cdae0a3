"""Emits the kernels of `prims/regions.py`: loops over a rectangle's pixels, with channels in lanes.

A task of the sum or the argmax takes some of the grids. A task of the spread owns a band of the
images' rows and visits every grid, so it needs no atomics, and each pixel's terms come in one order
for any number of threads.

The table holds the Sizes, and then each input's offset in bytes and its strides in elements.
"""

import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from _oars.engine import prims
from _oars.engine.compiler import memory
from _oars.engine.compiler.ir import Function, Scalar
from _oars.engine.compiler.loops import SIGNATURE
from _oars.engine.compiler.target import Target
from _oars.engine.compiler.vectors import Variable, VectorBuilder, scalar_type
from _oars.engine.core.dtypes import DType
from _oars.engine.core.lanes import Lanes
from _oars.engine.core.primitive import Primitive


class Sizes(NamedTuple):
    share: Scalar  # a task's grids, or its rows of pixels
    images: Scalar
    height: Scalar
    width: Scalar
    channels: Scalar
    grids: Scalar
    rows: Scalar
    columns: Scalar
    row_weights: Scalar
    column_weights: Scalar


class _Input(NamedTuple):
    type: str
    pointer: str
    strides: list[str]


class _Span(NamedTuple):
    """A rectangle along one axis. Its weights count from `origin`; the rest is clipped."""

    origin: str
    start: str
    stop: str


def regions_ir(primitive: Primitive, dtype: DType, target: Target) -> str:
    return str(_Regions(primitive, dtype, target).f)


class _Regions:
    def __init__(self, primitive: Primitive, dtype: DType, target: Target) -> None:
        self.f = f = Function(target, SIGNATURE)
        self.b, self.type, self.scalar = VectorBuilder(f), dtype.numpy, scalar_type(dtype.numpy)
        self._fields = (f.load("i64", f.element("i64", "%table", n)) for n in itertools.count())
        self._buffers = (f.load("ptr", f.element("ptr", "%buffers", n)) for n in itertools.count())
        self.sizes = s = Sizes(*itertools.islice(self._fields, len(Sizes._fields)))
        finds, spreads = primitive is prims.region_argmax, primitive is prims.region_spread
        self.x = self._input(self.scalar, 4)
        self.weights = [] if finds else [self._input(self.scalar, 3) for _ in range(2)]
        images, *self.edges = (self._input("i64", rank) for rank in (1, 2, 2, 2, 2))
        self.result = self._input("i64" if finds else self.scalar, 4)

        first = f.integer("mul", "%task", s.share)
        total = f.integer("mul", s.images, s.height) if spreads else s.grids
        last = f.integer("smin", f.integer("add", first, s.share), total)
        if spreads:
            self._clear_rows(first, last)
        body = self._argmax if finds else self._spread if spreads else self._sum
        # Several vectors at once hide the latency of a sum.
        width = (1 if finds else 4) * target.vector_bytes // dtype.itemsize
        tail = f.integer("urem", s.channels, width)
        whole = f.integer("sub", s.channels, tail)
        with f.loop(*((0, s.grids) if spreads else (first, last))) as grid:
            self.image = self._load(images, grid)
            exists = f.integer("icmp ult", self.image, s.images)
            low, high = "0", f.value(f"select i1 {exists}, i64 {s.height}, i64 0")
            if spreads:
                above = f.integer("mul", self.image, s.height)
                low = f.integer("smax", low, f.integer("sub", first, above))
                high = f.integer("smin", high, f.integer("sub", last, above))
            with f.loop(0, s.rows) as i, ExitStack() as stack:
                down = self._span(0, grid, i, low, high)
                if spreads:
                    stack.enter_context(f.when(f.integer("icmp slt", down.start, down.stop)))
                j = stack.enter_context(f.loop(0, s.columns))
                self.rectangle, self.spans = (
                    (grid, i, j),
                    (down, self._span(1, grid, j, 0, s.width)),
                )
                with f.loop(0, whole, width) as channel, self.b.lanes(width):
                    body(channel)
                with f.when(f.integer("icmp ne", tail, 0)), self.b.lanes(width, tail):
                    body(whole)
        self.b.finish()

    def _input(self, type: str, rank: int) -> _Input:
        offset, *strides = itertools.islice(self._fields, 1 + rank)
        return _Input(type, self.f.element("i8", next(self._buffers), offset), strides)

    def _at(self, input: _Input, *index: Scalar) -> str:
        return self.f.element(input.type, input.pointer, self.f.dot(index, input.strides))

    def _load(self, input: _Input, *index: Scalar) -> str:
        return self.f.load(input.type, self._at(input, *index))

    def _channels(self, pointer: str) -> Lanes:
        return memory.load_row(self.b, pointer, self.type, self.b.active)

    def _clear_rows(self, first: str, last: str) -> None:
        f, pitch = self.f, self.result.strides[1]
        size = f.dot([f.integer("sub", last, first)], [f.integer("mul", pitch, self.type.itemsize)])
        start = self._at(self.result, 0, first, 0, 0)
        f.call("void", "llvm.memset.p0.i64", ("ptr", start), ("i8", 0), ("i64", size), ("i1", 0))

    def _span(self, axis: int, grid: str, line: str, low: Scalar, high: Scalar) -> _Span:
        f = self.f
        origin, stop = (self._load(each, grid, line) for each in self.edges[2 * axis :][:2])
        if self.weights:
            count = self.sizes.column_weights if axis else self.sizes.row_weights
            stop = f.integer("smin", stop, f.integer("add", origin, count))
        return _Span(origin, f.integer("smax", origin, low), f.integer("smin", stop, high))

    @contextmanager
    def _weighted_pixels(self) -> Iterator[tuple[list[str], Lanes]]:
        """Loops over the pixels that count, and gives each one's index and weight."""
        f, (grid, *lines), index, factors = self.f, self.rectangle, [self.image], []
        with ExitStack() as stack:
            for span, weights, line in zip(self.spans, self.weights, lines):
                index.append(stack.enter_context(f.loop(span.start, span.stop)))
                factors.append(
                    self._load(weights, grid, line, f.integer("sub", index[-1], span.origin))
                )
                stack.enter_context(f.when(f.value(f"fcmp une {self.scalar} {factors[-1]}, 0.0")))
            weight = f.value(f"fmul {self.scalar} {factors[0]}, {factors[1]}")
            yield index, self.b.spread(weight, self.type)

    def _sum(self, channel: str) -> None:
        b = self.b
        total = Variable(b, b.constant(0, self.type))
        with self._weighted_pixels() as (pixel, weight):
            values = self._channels(self._at(self.x, *pixel, channel))
            total.set(b.multiply_add(values, weight, total.get()))
        memory.store_row(b, self._at(self.result, *self.rectangle, channel), total.get())

    def _spread(self, channel: str) -> None:
        values = self._channels(self._at(self.x, *self.rectangle, channel))
        with self._weighted_pixels() as (pixel, weight):
            to = self._at(self.result, *pixel, channel)
            memory.store_row(self.b, to, self.b.multiply_add(values, weight, self._channels(to)))

    def _argmax(self, channel: str) -> None:
        f, b, (down, across) = self.f, self.b, self.spans
        best, where = Variable(b, b.constant(-math.inf, self.type)), Variable(b, b.spread(-1))
        with f.loop(down.start, down.stop) as y, f.loop(across.start, across.stop) as x:
            values = self._channels(self._at(self.x, self.image, y, x, channel))
            wins, here = values > best.get(), b.spread(f.dot([y, x], [self.sizes.width, 1]))
            best.set(b.select(wins, values, best.get()))
            where.set(b.select(wins | (where.get() < 0), here, where.get()))
        memory.store_row(b, self._at(self.result, *self.rectangle, channel), where.get())
