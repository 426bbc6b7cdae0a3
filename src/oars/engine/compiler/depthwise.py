"""Emits depthwise convolution, in which nothing is summed across channels.

Rows are pixels and columns are channels, which lie side by side in both operands. For each strip of
pixels, a table says where each tap reads: in the input or, where it falls on padding, in a row of
zeros. So the inner loop is the same everywhere, and the input needs no padded copy.
"""

from contextlib import ExitStack
from typing import NamedTuple

from oars.engine.compiler import memory
from oars.engine.compiler.blocks import AXES, MARGIN, MOST_CHUNK, Block
from oars.engine.compiler.ir import Scalar
from oars.engine.compiler.matmul import Tile
from oars.engine.compiler.schedule import BLOCK
from oars.engine.compiler.target import Target
from oars.engine.compiler.vectors import Variable
from oars.engine.core.dtypes import DType
from oars.engine.core.lanes import I64, U64, Lanes
from oars.engine.vector_math.conversion import lane_type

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
        # For each tap, an address for each pixel, and then that of its weights.
        self.addresses = f.value(f"alloca [{BLOCK} x i64], i64 {self.taps}, align 64")
        self.left, self.right = (
            f.value(f"ptrtoint ptr {f.element(self.element, each, self.column)} to i64")
            for each in (self.left, self.right)
        )
        zeros = f.slot("i8", MOST_COLUMN_BYTES)
        with f.loop(0, self.columns, self.width) as j, b.lanes(self.width):
            memory.store_row(b, f.element(self.scalar, zeros, j), b.constant(0, self.type))
        self.zeros = f.value(f"ptrtoint ptr {zeros} to i64")

        self.offsets, *self.positions = (f.slot("i64", MOST_CHUNK + MARGIN) for _ in range(AXES))
        tables: dict[str, list[Scalar]] = {self.offsets: [*self.row_strides]}
        for axis, (table, sweep) in enumerate(zip(self.positions, self.sweeps), 1):
            tables[table] = [sweep.step if n == axis else 0 for n in range(AXES)]
        with f.loop(0, self.rows, t.chunk) as first:
            row, rows = f.integer("add", self.row, first), self.extent(first, t.chunk, self.rows)
            self.tabulate(self.row_sizes, row, rows, {**tables})
            with f.loop(0, rows, self.tile.rows) as i:
                self._find_addresses(i)
                self._strip(self.at(self.totals, i, t.block_columns, self.scalar))
            self.finish(self.totals, row, rows)
        b.finish()

    def _find_addresses(self, i: str) -> None:
        """A lane for each pixel of the strip."""
        f, b, size = self.function, self.b, self.type.itemsize
        with b.lanes(BLOCK), ExitStack() as loops:
            offsets, *positions = (
                memory.load_row(b, f.element("i64", table, i), I64)
                for table in (self.offsets, *self.positions)
            )
            address = offsets * size + b.spread(self.left)
            weights, number, inside = self.right, "0", None
            for position, sweep in zip(positions, self.sweeps):
                tap = loops.enter_context(f.loop(0, sweep.taps))
                shift = f.integer("add", sweep.first, f.integer("mul", tap, sweep.move))
                fits = (position + b.spread(shift)).view(U64) < b.spread(sweep.size).view(U64)
                inside = fits if inside is None else inside & fits
                address += b.spread(f.dot([shift], [f.integer("mul", sweep.left_stride, size)]))
                weights = f.dot([weights, tap], [1, f.integer("mul", sweep.right_stride, size)])
                number = f.dot([number, tap], [sweep.taps, 1])
            assert inside is not None
            entry = f.element(f"[{BLOCK} x i64]", self.addresses, number)
            memory.store_row(b, entry, b.select(inside, address, b.spread(self.zeros)))
            f.store("i64", weights, f.element("i64", entry, self.tile.rows))

    def _strip(self, to: str) -> None:
        f, b, width = self.function, self.b, self.tile.columns
        left = f.integer("urem", self.columns, width)
        whole = f.integer("sub", self.columns, left)
        with b.lanes(width):
            with f.loop(0, whole, width) as j:
                self._tile(j, to, None)
            with f.when(f.integer("icmp ne", left, 0)):
                self._tile(whole, to, b.first_lanes(left))

    def _tile(self, column: str, to: str, mask: Lanes | None) -> None:
        f, b = self.function, self.b
        totals = [Variable(b, b.constant(0, self.type)) for _ in range(self.tile.rows)]
        with f.loop(0, self.taps) as tap:
            entry = f.element(f"[{BLOCK} x i64]", self.addresses, tap)

            def load(n: int) -> Lanes:
                row = f.load("ptr", f.element("ptr", entry, n))
                return memory.load_row(b, f.element(self.scalar, row, column), self.type, mask)

            weights = load(len(totals))
            for n, total in enumerate(totals):
                total.set(b.multiply_add(load(n), weights, total.get()))
        for n, total in enumerate(totals):
            row = self.at(to, n, self.blocking.block_columns, self.scalar)
            memory.store_row(b, f.element(self.scalar, row, column), total.get())
