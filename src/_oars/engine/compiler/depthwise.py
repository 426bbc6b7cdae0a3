"""Emits depthwise convolution, in which nothing is summed across channels.

Rows are pixels and columns are channels, which lie side by side in both operands. For each strip of
pixels, a table says where each tap reads: in the input or, where it falls on padding, in a row of
zeros. So the inner loop is the same everywhere, and the input needs no padded copy.
"""

import itertools
from contextlib import ExitStack
from typing import NamedTuple

from _oars.engine.compiler import memory
from _oars.engine.compiler.blocks import AXES, MARGIN, MOST_CHUNK, Block
from _oars.engine.compiler.ir import Scalar
from _oars.engine.compiler.matmul import Tile
from _oars.engine.compiler.schedule import BLOCK
from _oars.engine.compiler.target import Target
from _oars.engine.compiler.vectors import Variable
from _oars.engine.core.dtypes import DType
from _oars.engine.core.lanes import I64, U64, Lanes
from _oars.engine.vector_math.conversion import lane_type

SPATIAL = AXES - 1
MOST_COLUMN_BYTES = 4096  # of a task, and so of the row of zeros


class Sweep(NamedTuple):
    """Along one spatial axis, a tap reads the input at `first + pixel * step + tap * move`."""

    size: Scalar  # of the input
    first: Scalar
    step: Scalar
    taps: Scalar
    move: Scalar
    left_stride: Scalar
    right_stride: Scalar  # from one tap to the next


def depthwise_tile(dtype: DType, target: Target) -> Tile:
    return Tile(6, 2 * target.vector_bytes // lane_type(dtype).itemsize)


def depthwise_ir(dtype: DType, target: Target) -> str:
    return str(_Depthwise(dtype, target).function)


class _Depthwise(Block):
    def __init__(self, dtype: DType, target: Target) -> None:
        super().__init__(dtype, target)
        f, b, t = self.function, self.b, self.blocking
        self.tile = depthwise_tile(dtype, target)
        self.sweeps = [Sweep(*self.read(len(Sweep._fields))) for _ in range(SPATIAL)]
        self.taps = f.integer("mul", self.sweeps[0].taps, self.sweeps[1].taps)
        self.taps = f.integer("mul", self.taps, self.sweeps[2].taps)
        # For each tap: how many bytes from the strip's corner each pixel reads, then the weights'.
        self.distances = f.value(f"alloca [{BLOCK} x i64], i64 {self.taps}, align 64")
        self.left = f.element(self.element, self.left, self.column)
        self.right = f.element(self.element, self.right, self.column)
        self.zeros = f.slot("i8", MOST_COLUMN_BYTES)
        with f.loop(0, self.columns, self.width) as j, b.lanes(self.width):
            zero = b.constant(0, self.type)
            # Volatile, since LLVM cannot tell that a distance from the input may lead here.
            f.do(f"store volatile {b.typed(zero)}, ptr {f.element(self.scalar, self.zeros, j)}")

        self.offsets, *self.positions = (f.slot("i64", MOST_CHUNK + MARGIN) for _ in range(AXES))
        tables: dict[str, list[Scalar]] = {self.offsets: [*self.row_strides]}
        for axis, (table, sweep) in enumerate(zip(self.positions, self.sweeps), 1):
            tables[table] = [sweep.step if n == axis else 0 for n in range(AXES)]
        was_plain = f.slot("i1")
        f.store("i1", 0, was_plain)
        with f.loop(0, self.rows, t.chunk) as first:
            row, rows = f.integer("add", self.row, first), self.extent(first, t.chunk, self.rows)
            self.tabulate(self.row_sizes, row, rows, {**tables})
            with f.loop(0, rows, self.tile.rows) as i:
                offset = f.load("i64", f.element("i64", self.offsets, i))
                corner, is_plain = f.element(self.element, self.left, offset), self._is_plain(i)
                with f.when(f.value(f"icmp eq i1 0, {f.all([is_plain, f.load('i1', was_plain)])}")):
                    self._find_distances(i, offset, corner)
                f.store("i1", is_plain, was_plain)
                self._strip(corner, self.at(self.totals, i, t.block_columns, self.scalar))
            self.finish(self.totals, row, rows)
        b.finish()

    def _is_plain(self, i: str) -> str:
        """Whether the strip lies along one line, clear of the padding. All such share one table."""
        f, last, tests = self.function, self.tile.rows - 1, []
        for table, sweep in zip(self.positions, self.sweeps):
            ends = [f.load("i64", f.element("i64", table, i))]
            if sweep is self.sweeps[-1]:
                ends.append(f.load("i64", f.element("i64", table, f.integer("add", i, last))))
                tests.append(f.integer("icmp eq", f.dot([ends[0], sweep.step], [1, last]), ends[1]))
            for end, tap in itertools.product(ends, ("0", f.integer("sub", sweep.taps, 1))):
                position = f.dot([end, sweep.first, tap], [1, 1, sweep.move])
                tests.append(f.integer("icmp ult", position, sweep.size))
        return f.all(tests)

    def _find_distances(self, i: str, offset: str, corner: str) -> None:
        """A lane for each pixel of the strip."""
        f, b, size = self.function, self.b, self.type.itemsize
        to_zeros = f.integer(
            "sub", *(f.value(f"ptrtoint ptr {p} to i64") for p in (self.zeros, corner))
        )
        with b.lanes(BLOCK), ExitStack() as loops:
            offsets, *positions = (
                memory.load_row(b, f.element("i64", table, i), I64)
                for table in (self.offsets, *self.positions)
            )
            distance, weights, number, inside = (offsets - b.spread(offset)) * size, "0", "0", None
            for position, sweep in zip(positions, self.sweeps):
                tap = loops.enter_context(f.loop(0, sweep.taps))
                shift = f.dot([sweep.first, tap], [1, sweep.move])
                fits = (position + b.spread(shift)).view(U64) < b.spread(sweep.size).view(U64)
                inside = fits if inside is None else inside & fits
                distance += b.spread(f.dot([shift], [f.integer("mul", sweep.left_stride, size)]))
                weights = f.dot([weights, tap], [1, f.integer("mul", sweep.right_stride, size)])
                number = f.dot([number, tap], [sweep.taps, 1])
            assert inside is not None
            entry = f.element(f"[{BLOCK} x i64]", self.distances, number)
            memory.store_row(b, entry, b.select(inside, distance, b.spread(to_zeros)))
            f.store("i64", weights, f.element("i64", entry, self.tile.rows))

    def _strip(self, corner: str, to: str) -> None:
        f, b, width = self.function, self.b, self.tile.columns
        left = f.integer("urem", self.columns, width)
        whole = f.integer("sub", self.columns, left)
        with b.lanes(width):
            with f.loop(0, whole, width) as j:
                self._tile(corner, j, to, None)
            with f.when(f.integer("icmp ne", left, 0)):
                self._tile(corner, whole, to, b.first_lanes(left))

    def _tile(self, corner: str, column: str, to: str, mask: Lanes | None) -> None:
        f, b = self.function, self.b
        totals = [Variable(b, b.constant(0, self.type)) for _ in range(self.tile.rows)]
        x, w = (f.element(self.scalar, each, column) for each in (corner, self.right))
        with f.loop(0, self.taps) as tap:
            entry = f.element(f"[{BLOCK} x i64]", self.distances, tap)

            def load(start: str, n: int) -> Lanes:
                distance = f.load("i64", f.element("i64", entry, n))
                return memory.load_row(b, f.element("i8", start, distance), self.type, mask)

            weights = load(w, len(totals))
            for n, total in enumerate(totals):
                total.set(b.multiply_add(load(x, n), weights, total.get()))
        for n, total in enumerate(totals):
            row = self.at(to, n, self.blocking.block_columns, self.scalar)
            memory.store_row(b, f.element(self.scalar, row, column), total.get())
