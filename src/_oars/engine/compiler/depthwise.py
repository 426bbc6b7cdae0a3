"""Emits depthwise convolution, in which nothing is summed across channels.

Rows are pixels and columns are channels, which lie side by side in both operands. For each strip of
pixels along a line, a table says where its taps read: in the input or, where they fall on padding,
in a row of zeros. So the inner loop is the same everywhere, and the input needs no padded copy.

Neighbouring pixels share their inputs. So a whole line of a small kernel is taken at once, and each
input is loaded once for all the taps that read it. A task goes down its lines in *bands*, which are
narrow enough for the lines that a window spans to stay in cache.
"""

import itertools
from contextlib import ExitStack
from typing import NamedTuple

from _oars.engine.compiler import memory
from _oars.engine.compiler.blocks import AXES, Block
from _oars.engine.compiler.ir import Scalar
from _oars.engine.compiler.matmul import CACHE_LINE, Tile
from _oars.engine.compiler.schedule import BLOCK
from _oars.engine.compiler.target import Target
from _oars.engine.compiler.vectors import Variable
from _oars.engine.core.dtypes import DType
from _oars.engine.core.lanes import I64, U64, Lanes
from _oars.engine.graph.products import MOST_TAPS
from _oars.engine.vector_math.conversion import lane_type

SPATIAL = AXES - 1
MOST_COLUMN_BYTES = 4096  # of a task, and so of the row of zeros
BAND_BYTES = 128 << 10
_MOST_AT_ONCE = 7  # taps, whose weights stay in registers beside the totals


class Sweep(NamedTuple):
    """Along one spatial axis, a tap reads the input at `first + pixel * step + tap * move`."""

    size: Scalar  # of the input
    first: Scalar
    step: Scalar
    taps: Scalar
    move: Scalar
    left_stride: Scalar
    right_stride: Scalar  # from one tap to the next


class Variant(NamedTuple):
    """Along the last axis, so many `taps` are taken at once: neighbours, which run backwards if it
    is negative. Their pixels are `step` apart. One at a time, any step and any move will do."""

    dtype: DType
    taps: int = 1
    step: int = 1


def variant_for(dtype: DType, last: Sweep) -> Variant:
    step, taps, move = last[2:5]
    slides = move in (1, -1) and step in (1, 2) and taps in range(2, _MOST_AT_ONCE + 1)
    return Variant(dtype, int(taps) * int(move), int(step)) if slides else Variant(dtype)


def depthwise_tile(variant: Variant, target: Target) -> Tile:
    width = target.vector_bytes // lane_type(variant.dtype).itemsize
    return Tile(6, 2 * width) if variant.taps == 1 else Tile(BLOCK, width)


def depthwise_ir(variant: Variant, target: Target) -> str:
    return str(_Depthwise(variant, target).function)


class _Depthwise(Block):
    def __init__(self, variant: Variant, target: Target) -> None:
        super().__init__(variant.dtype, target)
        f, b = self.function, self.b
        self.variant, self.tile = variant, depthwise_tile(variant, target)
        self.sweeps = [Sweep(*self.read(len(Sweep._fields))) for _ in range(SPATIAL)]
        (band,) = self.read(1)
        self.moves = range(0, variant.taps, 1 if variant.taps > 0 else -1)
        self.reach = (self.tile.rows - 1) * variant.step + len(self.moves)  # of a strip's inputs
        self.groups = [sweep.taps for sweep in self.sweeps]
        self.groups[-1] = f.integer("udiv", self.groups[-1], len(self.moves))
        self.count = f.dot([f.integer("mul", *self.groups[:2])], self.groups[2:])
        # For each group of taps: how many bytes from the strip's corner its inputs lie, and then
        # its weights from theirs.
        self.lanes = (self.reach // BLOCK + 1) * BLOCK
        self.entry = f"[{self.lanes} x i64]"
        self.distances = f.slot(self.entry, MOST_TAPS)
        self.left = f.element(self.element, self.left, self.column)
        self.right = f.element(self.element, self.right, self.column)
        self.zeros = f.slot("i8", MOST_COLUMN_BYTES)
        with f.loop(0, self.columns, self.width) as j, b.lanes(self.width):
            zero = b.constant(0, self.type)
            # Volatile, since LLVM cannot tell that a distance from the input may lead here.
            f.do(f"store volatile {b.typed(zero)}, ptr {f.element(self.scalar, self.zeros, j)}")

        self.was_plain = f.slot("i1")
        self.waiting = f.slot("i64")  # rows that the epilogue has yet to take
        f.store("i1", 0, self.was_plain)
        f.store("i64", 0, self.waiting)
        length, end = self.row_sizes[-1], f.integer("add", self.row, self.rows)
        lines = f.integer("udiv", self.row, length), f.ceil_divide(end, length)
        with f.loop(0, length, band) as x, f.loop(*lines) as line:
            start = f.integer("mul", line, length)
            first = f.integer("smax", f.integer("add", start, x), self.row)
            last = f.integer("smin", f.dot([start, x, self.extent(x, band, length)], [1] * 3), end)
            goes_on = f.all([f.integer("icmp sge", band, length), f.integer("icmp ne", last, end)])
            self._segment(line, start, first, last, goes_on)
        b.finish()

    def _segment(self, line: str, start: str, first: str, last: str, goes_on: str) -> None:
        """The rows from `first` to `last`, of a line that begins at row `start`."""
        f, t, outer = self.function, self.blocking, list[str]()
        for size in self.row_sizes[-2::-1]:
            outer.insert(0, f.integer("urem", line, size))
            line = f.integer("udiv", line, size)
        with f.loop(first, last, self.tile.rows) as row:
            at = [*outer, f.integer("sub", row, start)]
            corner = f.element(self.element, self.left, f.dot(at, self.row_strides))
            is_plain = self._is_plain(at[1:])
            with f.when(
                f.value(f"icmp eq i1 0, {f.all([is_plain, f.load('i1', self.was_plain)])}")
            ):
                self._find_distances(at[1:], corner)
            f.store("i1", is_plain, self.was_plain)
            before = f.load("i64", self.waiting)
            self._strip(corner, self.at(self.totals, before, t.block_columns, self.scalar))
            rows = self.extent(row, self.tile.rows, last)
            f.store("i64", ready := f.integer("add", before, rows), self.waiting)
            follows = f.integer("icmp slt", f.integer("add", row, rows), last)
            has_room = f.integer("icmp sge", f.integer("sub", t.chunk, ready), self.tile.rows)
            waits = f.all([has_room, f.value(f"or i1 {follows}, {goes_on}")])
            with f.when(f.value(f"icmp eq i1 0, {waits}")):
                self.finish(self.totals, f.integer("sub", row, before), ready)
                f.store("i64", 0, self.waiting)

    def _is_plain(self, at: list[str]) -> str:
        """Whether the strip is clear of the padding. All such share one table."""
        f, tests = self.function, []
        for pixel, sweep in zip(at, self.sweeps):
            ends = [0, self.tile.rows - 1] if sweep is self.sweeps[-1] else [0]
            for end, tap in itertools.product(ends, ("0", f.integer("sub", sweep.taps, 1))):
                position = f.dot(
                    [pixel, end, sweep.first, tap], [sweep.step, sweep.step, 1, sweep.move]
                )
                tests.append(f.integer("icmp ult", position, sweep.size))
        return f.all(tests)

    def _find_distances(self, at: list[str], corner: str) -> None:
        """A lane for each input of the strip."""
        f, b, size = self.function, self.b, self.type.itemsize
        to_zeros = f.integer(
            "sub", *(f.value(f"ptrtoint ptr {p} to i64") for p in (self.zeros, corner))
        )
        with b.lanes(self.lanes), ExitStack() as loops:
            distance, weights, number, inside = b.constant(0, I64), "0", "0", None
            for pixel, sweep, groups in zip(at, self.sweeps, self.groups):
                tap = loops.enter_context(f.loop(0, groups))
                shift = b.spread(f.dot([sweep.first, tap], [1, sweep.move]))
                if sweep is self.sweeps[-1]:
                    apart = b.spread(sweep.step) if self.variant.taps == 1 else 1
                    shift += b.lane_numbers(I64) * apart + min(self.moves)
                position = shift + b.spread(f.integer("mul", pixel, sweep.step))
                fits = position.view(U64) < b.spread(sweep.size).view(U64)
                inside = fits if inside is None else inside & fits
                distance += shift * b.spread(f.integer("mul", sweep.left_stride, size))
                weights = f.dot([weights, tap], [1, f.integer("mul", sweep.right_stride, size)])
                number = f.dot([number, tap], [groups, 1])
            assert inside is not None
            entry = f.element(self.entry, self.distances, number)
            memory.store_row(b, entry, b.select(inside, distance, b.spread(to_zeros)))
            f.store("i64", weights, f.element("i64", entry, self.reach))

    def _strip(self, corner: str, to: str) -> None:
        f, b, width = self.function, self.b, self.tile.columns
        left = f.integer("urem", self.columns, width)
        whole = f.integer("sub", self.columns, left)
        with b.lanes(width):
            with f.loop(0, whole, width) as j:
                self._prefetch(corner, j)
                self._tile(corner, j, to, None)
            with f.when(f.integer("icmp ne", left, 0)):
                self._tile(corner, whole, to, b.first_lanes(left))

    def _prefetch(self, corner: str, column: str) -> None:
        """The next strip's last line, which no earlier strip has read: a part for each tile."""
        f, last, pixels = self.function, self.sweeps[-1], self.tile.rows
        reaches = [
            f.dot([each.first, each.taps, each.move], [1, each.move, -1]) for each in self.sweeps
        ]
        line = f.element(
            self.element, corner, f.dot(reaches, [each.left_stride for each in self.sweeps])
        )
        ahead = f.dot(
            [last.left_stride, column],
            [f.integer("mul", last.step, pixels), pixels * self.variant.step],
        )
        size = pixels * self.variant.step * self.tile.columns * self.type.itemsize
        for offset in range(0, size, CACHE_LINE):
            memory.prefetch(
                self.b, f.element("i8", f.element(self.element, line, ahead), offset), level=2
            )

    def _tile(self, corner: str, column: str, to: str, mask: Lanes | None) -> None:
        f, b, moves = self.function, self.b, self.moves
        totals = [Variable(b, b.constant(0, self.type)) for _ in range(self.tile.rows)]
        x, w = (f.element(self.scalar, each, column) for each in (corner, self.right))
        with f.loop(0, self.count) as group:
            entry = f.element(self.entry, self.distances, group)

            def moved(start: str, n: int) -> str:
                return f.element("i8", start, f.load("i64", f.element("i64", entry, n)))

            first, apart = moved(w, self.reach), self.sweeps[-1].right_stride
            weights = {
                move - min(moves): memory.load_row(b, self.at(first, n, apart), self.type, mask)
                for n, move in enumerate(moves)
            }
            for n in range(self.reach):
                value = memory.load_row(b, moved(x, n), self.type, mask)
                for pixel, total in enumerate(totals):
                    if (tap := n - pixel * self.variant.step) in weights:
                        total.set(b.multiply_add(value, weights[tap], total.get()))
        for n, total in enumerate(totals):
            row = self.at(to, n, self.blocking.block_columns, self.scalar)
            memory.store_row(b, f.element(self.scalar, row, column), total.get())
