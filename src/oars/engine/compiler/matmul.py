"""Emits the matrix product: a register tile over packed panels, and then an epilogue.

A task owns a block of the result. For each slab of the shared axis, it packs its columns of the
right matrix into panels, which stay in the second-level cache, and runs each strip of rows of the
left matrix along them. A finished strip, still in cache, goes to the *epilogue*: an ordinary
elementwise kernel, which stores it or whatever is computed from it. So this code never writes
outside its own stack, and ragged edges need no masks in the inner loop.
"""

import itertools
from typing import NamedTuple

from oars.engine.compiler import memory
from oars.engine.compiler.ir import Function, Scalar
from oars.engine.compiler.loops import SIGNATURE
from oars.engine.compiler.memory import Address
from oars.engine.compiler.schedule import BLOCK, Pattern
from oars.engine.compiler.target import Target
from oars.engine.compiler.vectors import Variable, VectorBuilder, scalar_type
from oars.engine.core.dtypes import DType
from oars.engine.core.lanes import Lanes
from oars.engine.vector_math.conversion import lane_type

STRIP = 6  # rows of a tile
SLAB = 384  # the most of the shared axis that is packed at once
PANEL_BYTES = 192 << 10  # all of a task's panels
TOTAL_BYTES = 512 << 10  # a task's running totals, when there are several slabs
UNROLL = 4


class Variant(NamedTuple):
    """What the machine code depends on. A matrix is UNIT if its rows are contiguous."""

    dtype: DType
    left: Pattern
    right: Pattern
    batch_rank: int


class Table(NamedTuple):
    """Run-time arguments. Each batch loop's size and two strides follow, then the epilogue's."""

    epilogue: Scalar
    epilogue_buffers: Scalar  # how many; the first is the product
    rows: Scalar
    columns: Scalar
    depth: Scalar
    block_rows: Scalar
    block_columns: Scalar
    slab: Scalar
    left_offset: Scalar
    left_row_stride: Scalar
    left_depth_stride: Scalar
    right_offset: Scalar
    right_depth_stride: Scalar
    right_column_stride: Scalar


def tile_vectors(target: Target) -> int:
    """As many as leave registers for one row of the panel and one element of the strip."""
    return (target.registers - 1) // (STRIP + 1)


def tile_columns(dtype: DType, target: Target) -> int:
    return tile_vectors(target) * target.vector_bytes // lane_type(dtype).itemsize


def matmul_ir(variant: Variant, target: Target) -> str:
    return str(_Product(variant, target).function)


class _Product:
    def __init__(self, variant: Variant, target: Target) -> None:
        self.variant = variant
        self.function = f = Function(target, SIGNATURE)
        self.b = VectorBuilder(f)
        self.type = lane_type(variant.dtype)
        self.scalar, self.element = scalar_type(self.type), memory.element_type(variant.dtype)
        self.width = target.vector_bytes // self.type.itemsize
        self.columns = tile_columns(variant.dtype, target)
        self.panels = f.slot("i8", PANEL_BYTES)
        self.totals = f.slot("i8", TOTAL_BYTES)
        self.packed_strip = f.slot(self.scalar, BLOCK * (SLAB + self.width))

        fields = (f.load("i64", f.element("i64", "%table", n)) for n in itertools.count())
        self.table = t = Table(*itertools.islice(fields, len(Table._fields)))
        rest, column = self._next_block("%task", t.columns, t.block_columns)
        self.batch, row = self._next_block(rest, t.rows, t.block_rows)
        left, right = (
            f.element("i8", f.load("ptr", f.element("ptr", "%buffers", n)), offset)
            for n, offset in enumerate((t.left_offset, t.right_offset))
        )
        rest = self.batch
        for _ in range(variant.batch_rank):  # innermost first
            size, left_stride, right_stride = itertools.islice(fields, 3)
            index, rest = f.integer("urem", rest, size), f.integer("udiv", rest, size)
            left, right = self._at(left, index, left_stride), self._at(right, index, right_stride)
        self.buffers = f.value(f"alloca ptr, i64 {t.epilogue_buffers}")
        with f.loop(1, t.epilogue_buffers) as n:
            pointer = f.load("ptr", f.element("ptr", "%buffers", f.integer("add", n, 2)))
            f.store("ptr", pointer, f.element("ptr", self.buffers, n))
        self._block(left, self._at(right, column, t.right_column_stride), row, column)
        self.b.finish()

    def _next_block(self, task: Scalar, size: Scalar, block: Scalar) -> tuple[str, str]:
        """What is left of the task's number, and where its block starts on one axis."""
        f = self.function
        count = f.ceil_divide(size, block)
        return f.integer("udiv", task, count), f.integer(
            "mul", f.integer("urem", task, count), block
        )

    def _at(self, pointer: str, index: Scalar, stride: Scalar, element: str | None = None) -> str:
        f = self.function
        return f.element(element or self.element, pointer, f.integer("mul", index, stride))

    def _extent(self, start: Scalar, most: Scalar, size: Scalar) -> str:
        return self.function.integer("smin", most, self.function.integer("sub", size, start))

    def _block(self, left: str, right: str, first_row: str, column: str) -> None:
        f, t = self.function, self.table
        rows = self._extent(first_row, t.block_rows, t.rows)
        columns = self._extent(column, t.block_columns, t.columns)
        # With one slab, every strip can use the same room.
        pitch = f.value(
            f"select i1 {f.integer('icmp sgt', t.depth, t.slab)}, i64 {t.block_columns}, i64 0"
        )
        with f.loop(0, t.depth, t.slab) as k:
            depth = self._extent(k, t.slab, t.depth)
            self._pack_panels(self._at(right, k, t.right_depth_stride), depth, columns)
            with f.loop(0, rows, STRIP) as i:
                row, count = f.integer("add", first_row, i), self._extent(i, STRIP, rows)
                corner = self._at(self._at(left, row, t.left_row_stride), k, t.left_depth_stride)
                starts, step = self._strip(corner, f.integer("sub", t.rows, row), depth)
                totals = self._at(self.totals, i, pitch, self.scalar)
                for height in range(2, STRIP + 1, 2):
                    fits = f.integer("icmp eq", f.ceil_divide(count, 2), height // 2)
                    with f.when(fits), f.loop(0, columns, self.columns) as j:
                        panel = self._at(self.panels, j, depth, self.scalar)
                        to = f.element(self.scalar, totals, j)
                        self._tile(
                            starts[:height], step, panel, depth, to, f.integer("icmp ne", k, 0)
                        )
                with f.when(f.integer("icmp eq", f.integer("add", k, depth), t.depth)):
                    self._finish_strip(totals, row, column)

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

    def _pack_panels(self, right: str, depth: str, columns: str) -> None:
        """Each panel holds a tile's columns for one k after another, padded with zeros."""
        f, t, pattern = self.function, self.table, self.variant.right
        squares = (
            pattern is Pattern.TRANSPOSED
            and not self.variant.dtype.is_half
            and not self.columns % BLOCK
        )

        def place(k: Scalar, j: Scalar) -> str:
            within = f.integer("urem", j, self.columns)
            panel = self._at(self.panels, f.integer("sub", j, within), depth, self.scalar)
            return f.element(self.scalar, self._at(panel, k, self.columns, self.scalar), within)

        def source(k: Scalar, j: Scalar) -> str:
            return self._at(self._at(right, k, t.right_depth_stride), j, t.right_column_stride)

        done: Scalar = 0
        if squares:
            whole = f.integer("sub", columns, f.integer("urem", columns, self.columns))
            done = f.value(f"select i1 {f.integer('icmp sge', depth, BLOCK)}, i64 {whole}, i64 0")
            with f.loop(0, done, BLOCK) as j, f.loop(0, depth, BLOCK) as start:
                k = f.integer("smin", start, f.integer("sub", depth, BLOCK))
                size, stride = self.type.itemsize, t.right_column_stride
                memory.transpose_block(
                    self.b, size, source(k, j), stride, place(k, j), self.columns
                )
        with (
            f.loop(0, depth) as k,
            f.loop(done, columns, self.columns) as j,
            self.b.lanes(self.columns),
        ):
            if pattern is Pattern.UNIT:
                memory.prefetch(self.b, source(f.integer("add", k, 8), j))
            count = f.integer("sub", columns, j)
            self._copy(source(k, j), pattern, t.right_column_stride, count, place(k, j))

    def _strip(self, corner: str, rows_left: str, depth: str) -> tuple[list[str], int]:
        """Where each of the strip's rows starts, and the distance from one k to the next."""
        f, t, variant = self.function, self.table, self.variant
        count = f.integer("smin", rows_left, STRIP)
        last = f.integer("sub", count, 1)  # a row past the end repeats this one
        rows = [f.integer("smin", n, last) for n in range(STRIP)]
        if variant.left is Pattern.UNIT and not variant.dtype.is_half:
            return [self._at(corner, row, t.left_row_stride) for row in rows], 1
        if variant.left is Pattern.TRANSPOSED:
            with f.loop(0, depth) as k, self.b.lanes(BLOCK):
                source = self._at(corner, k, t.left_depth_stride)
                memory.prefetch(self.b, f.element(self.element, source, 3 * STRIP))
                self._copy(
                    source,
                    Pattern.UNIT,
                    1,
                    f.integer("smin", rows_left, BLOCK),
                    self._at(self.packed_strip, k, BLOCK, self.scalar),
                )
            return [f.element(self.scalar, self.packed_strip, n) for n in range(STRIP)], BLOCK
        pitch = SLAB + self.width
        with f.loop(0, count) as n, f.loop(0, depth, self.width) as k, self.b.lanes(self.width):
            source = self._at(self._at(corner, n, t.left_row_stride), k, t.left_depth_stride)
            to = f.element(self.scalar, self._at(self.packed_strip, n, pitch, self.scalar), k)
            self._copy(source, variant.left, t.left_depth_stride, f.integer("sub", depth, k), to)
        return [self._at(self.packed_strip, row, pitch, self.scalar) for row in rows], 1

    def _tile(
        self, starts: list[str], step: int, panel: str, depth: str, to: str, adds: str
    ) -> None:
        """Sum a tile of the product in registers, and store it at `to`, or add it there."""
        f, b = self.function, self.b
        offsets = range(0, self.columns, self.width)
        with b.lanes(self.width):
            totals = [[Variable(b, b.constant(0, self.type)) for _ in offsets] for _ in starts]

            def one_step(k: Scalar) -> None:
                row = self._at(panel, k, self.columns, self.scalar)
                right = [
                    memory.load_row(b, f.element(self.scalar, row, n), self.type) for n in offsets
                ]
                for start, sums in zip(starts, totals):
                    left = b.spread(
                        f.load(self.scalar, self._at(start, k, step, self.scalar)), self.type
                    )
                    for total, vector in zip(sums, right):
                        total.set(b.multiply_add(left, vector, total.get()))

            whole = f.integer("and", depth, -UNROLL)
            with f.loop(0, whole, UNROLL) as k:
                for n in range(UNROLL):
                    one_step(f.integer("add nsw", k, n))
            with f.loop(whole, depth) as k:
                one_step(k)
            places = [
                (
                    total,
                    f.element(
                        self.scalar, self._at(to, n, self.table.block_columns, self.scalar), offset
                    ),
                )
                for n, sums in enumerate(totals)
                for total, offset in zip(sums, offsets)
            ]
            with f.when(adds):
                for total, place in places:
                    total.set(total.get() + memory.load_row(b, place, self.type))
            for total, place in places:
                memory.store_row(b, place, total.get())

    def _finish_strip(self, totals: str, row: str, column: str) -> None:
        """Run the epilogue's task for this strip, with the product's origin placed to suit."""
        f, t = self.function, self.table
        behind = f.integer("add", f.integer("mul", row, t.block_columns), column)
        f.store("ptr", f.element(self.scalar, totals, f.integer("sub", 0, behind)), self.buffers)
        task = f.integer("mul", self.batch, f.ceil_divide(t.rows, STRIP))
        task = f.integer("add", task, f.integer("udiv", row, STRIP))
        task = f.integer("mul", task, f.ceil_divide(t.columns, t.block_columns))
        task = f.integer("add", task, f.integer("udiv", column, t.block_columns))
        table = f.element("i64", "%table", len(Table._fields) + 3 * self.variant.batch_rank)
        epilogue = f.value(f"inttoptr i64 {t.epilogue} to ptr")
        status = f.value(f"call i32 {epilogue}(ptr {table}, ptr {self.buffers}, i64 {task})")
        with f.when(f.value(f"icmp ne i32 {status}, 0"), rarely=True):
            f.store("i1", 1, self.b.gave_up)
