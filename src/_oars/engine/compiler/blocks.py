"""What the kernels of products share: a block of the result, and its way to the epilogue.

The result is a batch of matrices, whose rows may run over several axes, as pixels do. A task sums
a block of one matrix in its own scratch. Each finished *chunk* of rows, still in cache, goes to the
*epilogue*: an ordinary elementwise kernel, which stores it or whatever is computed from it. So a
product never writes outside that block, and ragged edges need no masks in its inner loop.
"""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from _oars.engine.compiler import memory
from _oars.engine.compiler.ir import Function, Scalar
from _oars.engine.compiler.loops import SIGNATURE
from _oars.engine.compiler.schedule import BLOCK
from _oars.engine.compiler.target import Target
from _oars.engine.compiler.vectors import VectorBuilder, scalar_type
from _oars.engine.core.dtypes import DType
from _oars.engine.vector_math.conversion import lane_type

AXES = 4  # that rows may run over, and the shared axis too: enough for a batch of volumes
MOST_CHUNK = 192  # rows
TOTAL_BYTES = 512 << 10  # a task's running totals
TURNED_BYTES = 128 << 10  # a chunk's transpose
MARGIN = 2 * BLOCK  # rows or elements that may be touched past the last


class Blocking(NamedTuple):
    """The head of the table. Then come the sizes and left strides of the rows' axes."""

    epilogue: Scalar
    epilogue_buffers: Scalar  # how many; the first is the chunk
    epilogue_table: Scalar  # where it starts within this one
    epilogue_rank: Scalar
    turned: Scalar  # whether the epilogue wants the chunk transposed
    rows: Scalar
    columns: Scalar
    block_rows: Scalar
    block_columns: Scalar
    chunk: Scalar
    left_offset: Scalar
    right_offset: Scalar


def turned_pitch(chunk: int) -> int:
    return chunk + BLOCK


class Block:
    """Emits the start of a task: `left` and `right` point at the operands' first elements."""

    def __init__(self, dtype: DType, target: Target) -> None:
        self.function = f = Function(target, SIGNATURE)
        self.b = VectorBuilder(f)
        self.type = lane_type(dtype)
        self.scalar, self.element = scalar_type(self.type), memory.element_type(dtype)
        self.width = target.vector_bytes // self.type.itemsize
        self.totals, self._turned = f.slot("i8", TOTAL_BYTES), f.slot("i8", TURNED_BYTES)
        self._fields: Iterator[str] = (
            f.load("i64", f.element("i64", "%table", n)) for n in itertools.count()
        )
        self.blocking = t = Blocking(*self.read(len(Blocking._fields)))
        self.row_sizes, self.row_strides = self.read(AXES), self.read(AXES)
        rest, self.column = self._next_block("%task", t.columns, t.block_columns)
        self.batch, self.row = self._next_block(rest, t.rows, t.block_rows)
        self.rows = self.extent(self.row, t.block_rows, t.rows)
        self.columns = self.extent(self.column, t.block_columns, t.columns)
        self.left, self.right = (
            f.element("i8", f.load("ptr", f.element("ptr", "%buffers", n)), offset)
            for n, offset in enumerate((t.left_offset, t.right_offset))
        )
        self._box = f.value(f"alloca [2 x i64], i64 {t.epilogue_rank}")
        self._buffers = f.value(f"alloca ptr, i64 {t.epilogue_buffers}")
        with f.loop(1, t.epilogue_buffers) as n:
            pointer = f.load("ptr", f.element("ptr", "%buffers", f.integer("add", n, 1)))
            f.store("ptr", pointer, f.element("ptr", self._buffers, n))

    def read(self, count: int) -> list[str]:
        """The table's next entries."""
        return list(itertools.islice(self._fields, count))

    def at(self, pointer: str, index: Scalar, stride: Scalar, element: str | None = None) -> str:
        f = self.function
        return f.element(element or self.element, pointer, f.integer("mul", index, stride))

    def extent(self, start: Scalar, most: Scalar, size: Scalar) -> str:
        return self.function.integer("smin", most, self.function.integer("sub", size, start))

    def _next_block(self, task: Scalar, size: Scalar, block: Scalar) -> tuple[str, str]:
        """What is left of the task's number, and where its block starts on one axis."""
        f = self.function
        count = f.ceil_divide(size, block)
        start = f.integer("mul", f.integer("urem", task, count), block)
        return f.integer("udiv", task, count), start

    def tabulate(
        self, sizes: Sequence[str], start: Scalar, count: str, tables: dict[str, Sequence[Scalar]]
    ) -> None:
        """Count through axes of `sizes`, and fill each table with the offsets under its strides.

        Entries just past `count` repeat the last, so a tile may overhang and still read real data.
        """
        f = self.function
        digits = [f.slot("i64") for _ in sizes]
        for size, digit in zip(reversed(sizes), reversed(digits)):
            f.store("i64", f.integer("urem", start, size), digit)
            start = f.integer("udiv", start, size)
        with f.strides_through(count) as (done, advance):
            at = [f.load("i64", digit) for digit in digits]
            run = f.integer(
                "smin", f.integer("sub", count, done), f.integer("sub", sizes[-1], at[-1])
            )
            firsts = {table: f.dot(at, strides) for table, strides in tables.items()}
            with f.loop(0, run) as n:
                for table, strides in tables.items():
                    offset = f.integer("add", firsts[table], f.integer("mul", n, strides[-1]))
                    f.store("i64", offset, f.element("i64", table, f.integer("add", done, n)))
            with ExitStack() as carries:
                for axis in reversed(range(len(sizes) - 1)):
                    f.store("i64", 0, digits[axis + 1])
                    f.store("i64", following := f.integer("add", at[axis], 1), digits[axis])
                    carries.enter_context(f.when(f.integer("icmp eq", following, sizes[axis])))
            advance(run)
        for table in tables:
            end = f.element("i64", table, count)
            with self.b.lanes(MARGIN):
                last = self.b.spread(f.load("i64", f.element("i64", end, -1)))
                memory.store_row(self.b, end, last)

    def finish(self, totals: str, row: str, count: str) -> None:
        """Run the epilogue on `count` rows, in as many runs as its own loops break them into."""
        f, t = self.function, self.blocking
        turned = f.integer("icmp ne", t.turned, 0)
        with f.when(turned):
            self._turn(totals, count)
        totals = f.value(f"select i1 {turned}, ptr {self._turned}, ptr {totals}")
        pitch = f.value(f"select i1 {turned}, i64 1, i64 {t.block_columns}")
        sizes = f.element("i64", "%table", t.epilogue_table)  # its table starts with them
        outer = f.integer("sub", t.epilogue_rank, 2)
        run_loop = f.integer("add", outer, t.turned)
        self._bound(
            f.integer("add", outer, f.integer("sub", 1, t.turned)), self.column, self.columns
        )
        run_size, rest = f.load("i64", f.element("i64", sizes, run_loop)), f.slot("i64")
        first = f.integer("add", f.integer("mul", self.batch, t.rows), row)
        with f.strides_through(count) as (done, advance):
            index = f.integer("add", first, done)
            start = f.integer("urem", index, run_size)
            run = self.extent(start, f.integer("sub", count, done), run_size)
            self._bound(run_loop, start, run)
            f.store("i64", f.integer("udiv", index, run_size), rest)
            with f.loop(0, outer) as n:
                loop = f.integer("sub", f.integer("sub", outer, 1), n)
                size, index = f.load("i64", f.element("i64", sizes, loop)), f.load("i64", rest)
                self._bound(loop, f.integer("urem", index, size), 1)
                f.store("i64", f.integer("udiv", index, size), rest)
            f.store("ptr", self.at(totals, done, pitch, self.scalar), self._buffers)
            epilogue = f.value(f"inttoptr i64 {t.epilogue} to ptr")
            box = f.value(f"ptrtoint ptr {self._box} to i64")
            arguments = f"ptr {sizes}, ptr {self._buffers}, i64 {box}, ptr {f.callee_scratch()}"
            status = f.value(f"call i32 {epilogue}({arguments})")
            with f.when(f.value(f"icmp ne i32 {status}, 0"), rarely=True):
                f.store("i1", 1, self.b.gave_up)
            advance(run)

    def _bound(self, loop: Scalar, start: Scalar, extent: Scalar) -> None:
        f = self.function
        pair = f.element("[2 x i64]", self._box, loop)
        f.store("i64", start, pair)
        f.store("i64", extent, f.element("i64", pair, 1))

    def _turn(self, totals: str, count: str) -> None:
        f, t, scalar = self.function, self.blocking, self.scalar
        pitch = f.integer("add", t.chunk, turned_pitch(0))
        with f.loop(0, self.columns, BLOCK) as j, f.loop(0, count, BLOCK) as i:
            source = f.element(scalar, self.at(totals, i, t.block_columns, scalar), j)
            to = f.element(scalar, self.at(self._turned, j, pitch, scalar), i)
            size = self.type.itemsize
            memory.transpose_block(self.b, size, source, t.block_columns, to, pitch, False)
