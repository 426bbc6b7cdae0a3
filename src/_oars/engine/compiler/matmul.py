"""Emits the matrix product, which also serves convolution: a register tile over panels.

The left matrix is read where it lies, at `row_offsets[i] + depth_offsets[k]`. With pixels for rows
and a window's elements for depth, that is convolution, and no window is ever copied. With the two
tables exchanged, it is the gradient of the weights.

For each slab of the depth, a task packs its columns of the right matrix into panels, which stay in
the second-level cache, and runs each strip of rows along them. Constant weights come as panels.
"""

import functools
from typing import NamedTuple

from _oars.engine.compiler import memory
from _oars.engine.compiler.blocks import AXES, MARGIN, MOST_CHUNK, Block, Blocking
from _oars.engine.compiler.ir import Scalar
from _oars.engine.compiler.memory import Address
from _oars.engine.compiler.schedule import BLOCK, Pattern
from _oars.engine.compiler.target import Target
from _oars.engine.compiler.vectors import Variable
from _oars.engine.core.dtypes import DType
from _oars.engine.core.lanes import Lanes
from _oars.engine.vector_math.conversion import lane_type

SLAB_BYTES = 1536  # of a row: the most of the depth that is taken at once
PACKED_CHUNK = 48  # rows, if the left matrix is packed: three cache lines of a transposed one
PANEL_BYTES = 192 << 10  # all of a task's panels
UNROLL = 4
CACHE_LINE = 64
SHARES = 4  # strips among which the prefetching of a slab is shared out
_ROW_BYTES = SLAB_BYTES + CACHE_LINE


class Tile(NamedTuple):
    rows: int
    columns: int


@functools.lru_cache(maxsize=1024)
def tile_for(columns: int, dtype: DType, target: Target) -> Tile:
    """The tile that takes the fewest cycles for one row of so many columns."""
    width = target.vector_bytes // lane_type(dtype).itemsize
    usual = (target.registers - 1) // 7  # six rows of totals, a row of the panel, one element

    def tile(vectors: int) -> Tile:
        rows = min((target.registers - 1) // vectors - 1, BLOCK)
        return Tile(rows - rows % 2, vectors * width)

    def cycles(vectors: int) -> float:
        rows, each = tile(vectors)
        slowest = max(rows * vectors, rows + vectors + 1)  # multiply-adds, or loads
        return -(-columns // each) * slowest / rows * (1 if vectors == usual else 1.05)

    return tile(min(range(1, max(usual, 3) + 1), key=cycles))


class Variant(NamedTuple):
    """What the machine code depends on: how each matrix is packed, or None if it is not.

    A matrix is UNIT if its rows are contiguous. A left one that is packed has one axis each way.
    """

    dtype: DType
    left: Pattern | None
    right: Pattern | None
    tile: Tile
    right_step: int  # from one k to the next, in a panel or in a right matrix that is not packed
    streams: bool = False  # the right matrix is panels already, and is fetched ahead
    in_pairs: bool = False  # each element is two bfloat16s


class Table(NamedTuple):
    """Follows the Block's. Then come the depth's sizes and strides, and each batch axis's three."""

    depth: Scalar
    slab: Scalar
    right_column_stride: Scalar
    batch_rank: Scalar


class Tiling(Block):
    """The register tile."""

    left_offsets: str

    def __init__(self, variant: Variant, target: Target) -> None:
        super().__init__(variant.dtype, target)
        self.variant, self.tile = variant, variant.tile

    def multiply(
        self,
        starts: list[str],
        step: int | None,
        panel: str,
        depth: Scalar,
        ahead: str,
        coming: str = "",
    ) -> list[list[Variable]]:
        """Sum a tile of the product in registers. With no `step` along its rows, which begin at
        `starts`, `left_offsets` has their elements, and those of the row `coming` are fetched."""
        f, b, scalar, columns = self.function, self.b, self.scalar, self.tile.columns
        offsets = range(0, columns, self.width)
        multiply_add = b.multiply_pairs if self.variant.in_pairs else b.multiply_add
        with b.lanes(self.width):
            totals = [[Variable(b, b.constant(0, self.type)) for _ in offsets] for _ in starts]

            def one_step(k: Scalar) -> None:
                row = self.at(panel, k, self.variant.right_step, scalar)
                right = [memory.load_row(b, f.element(scalar, row, n), self.type) for n in offsets]
                if step is None:
                    at = f.load("i64", f.element("i64", self.left_offsets, k))
                else:
                    at = f.integer("mul", k, step)
                for start, sums in zip(starts, totals):
                    left = b.spread(f.load(scalar, f.element(scalar, start, at)), self.type)
                    for total, vector in zip(sums, right):
                        total.set(multiply_add(left, vector, total.get()))
                    b.settle(*(total.get() for total in sums))

            whole = f.integer("and", depth, -UNROLL)
            with f.loop(0, whole, UNROLL) as k:
                later = self.at(f.element(scalar, panel, ahead), k, columns // SHARES, scalar)
                span = UNROLL * columns // SHARES * self.type.itemsize
                for n in range(0, span * self.variant.streams, CACHE_LINE):
                    memory.prefetch(b, f.element("i8", later, n), level=2)
                if step is None:
                    at = f.load("i64", f.element("i64", self.left_offsets, k))
                    memory.prefetch(b, f.element(scalar, coming, at), level=2)
                for n in range(UNROLL):
                    one_step(f.integer("add nsw", k, n))
            with f.loop(whole, depth) as k:
                one_step(k)
        return totals

    def keep(self, totals: list[list[Variable]], to: str, pitch: Scalar, adds: str) -> None:
        """Store a tile at `to`, or add it to what earlier slabs left there."""
        f, b = self.function, self.b
        places = [
            (total, f.element(self.scalar, self.at(to, n, pitch, self.scalar), v * self.width))
            for n, sums in enumerate(totals)
            for v, total in enumerate(sums)
        ]
        with b.lanes(self.width):
            with f.when(adds):
                for total, place in places:
                    total.set(total.get() + memory.load_row(b, place, self.type))
            for total, place in places:
                memory.store_row(b, place, total.get())


def matmul_ir(variant: Variant, target: Target) -> str:
    return str(_Product(variant, target).function)


class _Product(Tiling):
    def __init__(self, variant: Variant, target: Target) -> None:
        super().__init__(variant, target)
        f = self.function
        self.panels = f.slot("i8", PANEL_BYTES if variant.right else 0)
        self.strips = f.slot("i8", (PACKED_CHUNK + BLOCK) * _ROW_BYTES if variant.left else 0)
        self.row_offsets = f.slot("i64", MOST_CHUNK + MARGIN)
        self.left_offsets, self.right_offsets = (
            f.slot("i64", SLAB_BYTES // 4 + MARGIN) for _ in range(2)
        )
        self.table = Table(*self.read(len(Table._fields)))
        self.depth_sizes, self.left_strides, self.right_strides = map(self.read, [AXES] * 3)
        self._enter_batch()
        self.right = self.at(self.right, self.column, self.table.right_column_stride)
        # With no depth at all, the result is still to be written.
        with f.loop(0, f.integer("smax", self.table.depth, 1), self.table.slab) as k:
            self._slab(k, self.extent(k, self.table.slab, self.table.depth))
        self.b.finish()

    def _enter_batch(self) -> None:
        f = self.function
        axes = f.element("i64", "%table", len(Blocking._fields) + len(Table._fields) + 5 * AXES)
        rest, left, right = (f.slot("i64") for _ in range(3))
        for slot in (rest, left, right):
            f.store("i64", self.batch if slot is rest else 0, slot)
        with f.loop(0, f.integer("mul", self.table.batch_rank, 3), 3) as at:  # innermost first
            axis, number = f.element("i64", axes, at), f.load("i64", rest)
            size, *strides = (f.load("i64", f.element("i64", axis, n)) for n in range(3))
            f.store("i64", f.integer("udiv", number, size), rest)
            for slot, stride in zip((left, right), strides):
                moved = f.integer("mul", f.integer("urem", number, size), stride)
                f.store("i64", f.integer("add", f.load("i64", slot), moved), slot)
        self.left = f.element(self.element, self.left, f.load("i64", left))
        self.right = f.element(self.element, self.right, f.load("i64", right))

    def _slab(self, k: str, depth: str) -> None:
        f, t, blocking, variant = self.function, self.table, self.blocking, self.variant
        tables = {self.left_offsets: self.left_strides}
        if variant.right:
            tables[self.right_offsets] = self.right_strides
        self.tabulate(self.depth_sizes, k, depth, {**tables})
        if variant.right:
            self._pack_panels(depth)
        is_last = f.integer("icmp sge", f.integer("add", k, t.slab), t.depth)
        # With one slab, every chunk can use the same room.
        several = f.integer("icmp sgt", t.depth, t.slab)
        pitch = f.value(f"select i1 {several}, i64 {blocking.block_columns}, i64 0")
        with f.loop(0, self.rows, blocking.chunk) as first:
            row, rows = (
                f.integer("add", self.row, first),
                self.extent(first, blocking.chunk, self.rows),
            )
            self.tabulate(self.row_sizes, row, rows, {self.row_offsets: self.row_strides})
            if variant.left:
                self._pack_strips(rows, depth)
            totals = self.at(self.totals, first, pitch, self.scalar)
            with f.loop(0, rows, self.tile.rows) as i:
                to = self.at(totals, i, blocking.block_columns, self.scalar)
                ahead = self._ahead(k, depth, is_last, f.integer("add", first, i))
                self._strip_of_tiles(i, f.integer("sub", rows, i), k, depth, to, ahead)
            with f.when(is_last):
                self.finish(totals, row, rows)

    def _ahead(self, k: str, depth: str, is_last: str, row: str) -> str:
        """How far from a panel to prefetch. Each of a block's first strips takes its part of the
        next slab, or of the next block's first, so that weights arrive while these are in use."""
        f, t = self.function, self.table
        next_block = f.dot(
            [self.blocking.block_columns, f.integer("sub", 0, k)],
            [t.right_column_stride, self.tile.columns],
        )
        next_slab = f.integer("mul", depth, self.tile.columns)
        ahead = f.value(f"select i1 {is_last}, i64 {next_block}, i64 {next_slab}")
        strip = f.integer("udiv", row, self.tile.rows)
        part = f.integer("mul", strip, f.integer("udiv", next_slab, SHARES))
        wanted = f.integer("icmp slt", strip, SHARES)
        return f.value(f"select i1 {wanted}, i64 {f.integer('add', ahead, part)}, i64 0")

    def _strip_of_tiles(self, i: str, rows: str, k: str, depth: str, to: str, ahead: str) -> None:
        f, tile = self.function, self.tile
        starts, step = self._strip(i)
        pairs = f.ceil_divide(f.integer("smin", rows, tile.rows), 2)
        panels, spacing = self.panels, depth
        if not self.variant.right:
            panels = self.at(self.right, k, self.variant.right_step)
            spacing = str(self.table.right_column_stride)
        adds = f.integer("icmp ne", k, 0)
        for height in range(2, tile.rows + 1, 2):
            fits = f.integer("icmp eq", pairs, height // 2)
            with f.when(fits), f.loop(0, self.columns, tile.columns) as j:
                panel = self.at(panels, j, spacing, self.scalar)
                corner = f.element(self.scalar, to, j)
                for n in range(height):
                    memory.prefetch(
                        self.b, self.at(corner, n, self.blocking.block_columns, self.scalar)
                    )
                # Each tile fetches one row of the next strip.
                coming = f.integer("urem", f.integer("udiv", j, tile.columns), tile.rows)
                coming = self._row(f.integer("add", f.integer("add", i, tile.rows), coming))
                totals = self.multiply(starts[:height], step, panel, depth, ahead, coming)
                self.keep(totals, corner, self.blocking.block_columns, adds)

    def _copy(self, source: str, pattern: Pattern, stride: Scalar, count: Scalar, to: str) -> None:
        """One vector: up to `count` elements, and zeros after them."""
        f, b = self.function, self.b
        address = Address(
            source, Pattern.UNIT if pattern is Pattern.UNIT else Pattern.STRIDED, stride
        )
        for test in ("icmp sge", "icmp slt"):
            with f.when(f.integer(test, count, b.width)):
                mask = b.first_lanes(count) if test == "icmp slt" else None
                value = memory.load(b, address, self.variant.dtype, mask)
                assert isinstance(value, Lanes)
                memory.store_row(b, to, value)

    def _pack_panels(self, depth: str) -> None:
        """Each panel holds a tile's columns for one k after another, padded with zeros."""
        f, pattern, width = self.function, self.variant.right, self.tile.columns
        assert pattern is not None
        columns, stride = self.columns, self.table.right_column_stride

        def place(k: Scalar, j: Scalar) -> str:
            within = f.integer("urem", j, width)
            panel = self.at(self.panels, f.integer("sub", j, within), depth, self.scalar)
            return f.element(self.scalar, self.at(panel, k, width, self.scalar), within)

        def row(k: Scalar) -> str:
            offset = f.load("i64", f.element("i64", self.right_offsets, k))
            return f.element(self.element, self.right, offset)

        done: Scalar = 0
        if pattern is Pattern.TRANSPOSED and not width % BLOCK:
            half = self.variant.dtype if self.variant.dtype.is_half else None
            whole = f.integer("sub", columns, f.integer("urem", columns, width))
            done = f.value(f"select i1 {f.integer('icmp sge', depth, BLOCK)}, i64 {whole}, i64 0")
            with f.loop(0, done, BLOCK) as j, f.loop(0, depth, BLOCK) as start:
                k = f.integer("smin", start, f.integer("sub", depth, BLOCK))
                source, size = self.at(row(k), j, stride), self.type.itemsize
                memory.transpose_block(self.b, size, source, stride, place(k, j), width, half=half)
        with f.loop(0, depth) as k:
            here, later = row(k), row(f.integer("add", k, BLOCK))
            with f.loop(done, columns, width) as j, self.b.lanes(width):
                if pattern is Pattern.UNIT:
                    memory.prefetch(self.b, f.element(self.element, later, j))
                count = f.integer("sub", columns, j)
                self._copy(self.at(here, j, stride), pattern, stride, count, place(k, j))

    def _row(self, i: Scalar) -> str:
        """Where a row of this chunk starts in the left matrix."""
        f = self.function
        return f.element(
            self.element, self.left, f.load("i64", f.element("i64", self.row_offsets, i))
        )

    def _pack_strips(self, rows: str, depth: str) -> None:
        """Copy a chunk of the left matrix: by strips if it is transposed, else by rows."""
        f, pattern, height = self.function, self.variant.left, self.tile.rows
        assert pattern is not None
        first, stride = f.load("i64", self.left_offsets), self.left_strides[-1]
        if pattern is Pattern.TRANSPOSED:
            corner = f.element(self.element, self._row(0), first)
            with f.loop(0, depth) as k, f.loop(0, rows, height) as i, self.b.lanes(BLOCK):
                source = f.element(self.element, self.at(corner, k, stride), i)
                memory.prefetch(self.b, self.at(source, 2 * BLOCK, stride))
                to = self.at(self._packed(i), k, height, self.scalar)
                self._copy(source, Pattern.UNIT, 1, f.integer("sub", rows, i), to)
            return
        with f.loop(0, rows) as i, f.loop(0, depth, self.width) as k, self.b.lanes(self.width):
            source = self.at(f.element(self.element, self._row(i), first), k, stride)
            to = f.element(self.scalar, self._packed(i), k)
            self._copy(source, pattern, stride, f.integer("sub", depth, k), to)

    def _packed(self, i: Scalar) -> str:
        return self.at(self.strips, i, _ROW_BYTES // self.type.itemsize, self.scalar)

    def _strip(self, i: str) -> tuple[list[str], int | None]:
        """Where each row starts, and the step from one k to the next, or None for the table's."""
        f, pattern, height = self.function, self.variant.left, self.tile.rows
        if pattern is Pattern.TRANSPOSED:
            return [f.element(self.scalar, self._packed(i), n) for n in range(height)], height
        rows = [f.integer("add", i, n) for n in range(height)]
        return ([*map(self._packed, rows)], 1) if pattern else ([*map(self._row, rows)], None)
