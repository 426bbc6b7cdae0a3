"""Emits the loops of an elementwise or reduction kernel.

A kernel is `i32 kernel(ptr table, ptr buffers, i64 task, ptr scratch)`, and returns 1 if it gave
up. A task is a box of the loops' space. Within it, each *row* (all that one result of a reduction
folds) is passed over once per stage. Vectors lie either along the row, or across neighbouring
rows.
"""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from _oars.engine.compiler import memory
from _oars.engine.compiler.body import Apply, Body, Member, Read, Reduce, Role
from _oars.engine.compiler.elements import Evaluator, combined, folded, needed, splat, total_type
from _oars.engine.compiler.ir import Function, Scalar
from _oars.engine.compiler.memory import Value, joined, parts
from _oars.engine.compiler.schedule import (
    BLOCK,
    COLUMN_TILE,
    PACKED_ROWS,
    Pattern,
    Schedule,
    packed_columns,
)
from _oars.engine.compiler.target import Target
from _oars.engine.compiler.vectors import VectorBuilder
from _oars.engine.core.dtypes import DType
from _oars.engine.vector_math.conversion import cast, lane_type

SIGNATURE = (
    "i32 @kernel(ptr noalias %table, ptr noalias %buffers, i64 %task,"
    " ptr noalias align 64 %scratch)"
)
Cursor = Sequence[str]
ROWS_AT_ONCE = 4
ROWS_AHEAD = 8  # that are fetched, where the processor could not tell or would be late
CHEAP = 16  # instructions; a costlier Body hides its trips to the totals anyway


def loop_table(
    sizes: Sequence[int], tiles: Sequence[int], operands: Sequence[tuple[int, Sequence[int]]]
) -> list[int]:
    """A kernel's run-time arguments: each operand has an offset, and a stride for each loop."""
    return [*sizes, *tiles, *(n for offset, strides in operands for n in (offset, *strides))]


def lane_count(body: Body, target: Target) -> int:
    """Two registers of the type that most work is in, which the processor can overlap."""
    work: Counter[int] = Counter()
    for each in body.instructions:
        work[max(lane_type(each.dtype).itemsize, 4)] += each.cost if isinstance(each, Apply) else 1
    return 2 * target.vector_bytes // work.most_common(1)[0][0]


def kernel_ir(body: Body, schedule: Schedule, target: Target) -> str:
    return str(_Loops(body, schedule, target).function)


class _Store:
    """Whole vectors of one dtype, kept between loops."""

    def __init__(self, b: VectorBuilder, dtype: DType, reserve: Callable[[str], str]) -> None:
        self._b, self._type = b, lane_type(dtype)
        self._vector = b.vector_type(self._type)
        self._pointers = [reserve(self._vector) for _ in range(2 if dtype.is_complex else 1)]

    def get(self, at: Scalar = 0) -> Value:
        places = [self._b.function.element(self._vector, each, at) for each in self._pointers]
        loads = [f"load {self._vector}, ptr {place}, align 1" for place in places]
        return joined(*(self._b.emit(self._type, load) for load in loads))

    def set(self, value: Value, at: Scalar = 0) -> None:
        for pointer, part in zip(self._pointers, parts(value)):
            place = self._b.function.element(self._vector, pointer, at)
            self._b.function.do(f"store {self._vector} {part.name}, ptr {place}, align 1")


class _Loops:
    def __init__(self, body: Body, schedule: Schedule, target: Target) -> None:
        self.body, self.schedule = body, schedule
        self.function = f = Function(target, SIGNATURE)
        self.b = VectorBuilder(f)
        self.width = lane_count(body, target)
        self.along_row = schedule.reduced[-1]
        self.rank = len(schedule.reduced)
        self.stages = 1 + max(m.stage + body.is_reduction(m) for m in body.members)
        self.heap: list[str] = []
        self.rows_left: str | None = None  # in the last loop but one, this row among them
        cursor = self._find_box()
        self._reserve_stores()
        self.busiest_stage = self._busiest_stage()
        kept = [n for n in range(self.rank - 1) if not schedule.reduced[n]]
        if Pattern.TRANSPOSED in schedule.patterns:
            self._nest(kept[:-1], cursor, self._packed_tile)
        else:
            self._nest(kept, cursor, self._rows)
        for pointer in self.heap:
            f.call("void", "free", ("ptr", pointer))
        self.b.finish()

    def _find_box(self) -> Cursor:
        """Read the table, and move every operand to the corner of this task's box."""
        f, body, schedule = self.function, self.body, self.schedule
        table: Iterator[str] = (
            f.load("i64", f.element("i64", "%table", n)) for n in itertools.count()
        )
        sizes, tiles = ([next(table) for _ in range(self.rank)] for _ in range(2))
        buffers = (f.load("ptr", f.element("ptr", "%buffers", n)) for n in itertools.count())
        cursor: Cursor = []
        self.strides: list[list[Scalar]] = [[] for _ in sizes]
        for (role, _), pattern in zip(body.operands, schedule.patterns):
            start = next(table)
            is_address = role in (Role.LOAD, Role.STORE)
            cursor = [*cursor, f.element("i8", next(buffers), start) if is_address else start]
            for strides in self.strides:
                strides.append(next(table))
            if pattern.value <= Pattern.EVERY_OTHER.value:
                self.strides[-1][-1] = pattern.value
        # Partial results move with the block, rather than with the element.
        blocked = {m.store: m for m in body.members if schedule.split and body.is_reduction(m)}
        operands = list(body.operands)
        for operand, member in blocked.items():
            if operand is not None:
                operands[operand] = Role.STORE, total_type(self._reduce(member))
        body = Body(body.instructions, body.members, operands)
        patterns = [Pattern.UNIT if p is Pattern.TRANSPOSED else p for p in schedule.patterns]
        self.evaluator = Evaluator(self.b, body, patterns, self.strides[-1])
        self.extents = [""] * self.rank
        if schedule.boxed:
            return self._given_box(cursor)
        rest = "%task"
        for n in reversed(range(self.rank)):
            count = f.ceil_divide(sizes[n], tiles[n])
            tile, rest = (f.integer("urem", rest, count), f.integer("udiv", rest, count))
            start = f.integer("mul", tile, tiles[n])
            self.extents[n] = f.integer("smin", tiles[n], f.integer("sub", sizes[n], start))
            cursor = self.evaluator.advance(cursor, self.strides[n], start)
            if blocked and schedule.reduced[n]:
                steps = [next(table) if each in blocked else 0 for each in range(len(operands))]
                cursor = self.evaluator.advance(cursor, steps, tile)
        return cursor

    def _given_box(self, cursor: Cursor) -> Cursor:
        """The first operand is a product's chunk, which starts at the corner already."""
        f, moved = self.function, cursor
        box = f.value("inttoptr i64 %task to ptr")
        for n in range(self.rank):
            start, self.extents[n] = (
                f.load("i64", f.element("i64", box, 2 * n + k)) for k in (0, 1)
            )
            moved = self.evaluator.advance(moved, self.strides[n], start)
        return [cursor[0], *moved[1:]]

    def _reduce(self, member: Member) -> Reduce:
        instruction = self.body.instructions[member.instruction]
        assert isinstance(instruction, Reduce)
        return instruction

    def _reserve_stores(self) -> None:
        """Room for running totals, per-row values, and the rows that a later stage reads."""
        f, b, body = self.function, self.b, self.body
        count = 1 if self.along_row else COLUMN_TILE // self.width
        self.totals: dict[int, _Store] = {}
        self.per_row: dict[int, _Store] = {}
        self.earlier: dict[int, tuple[int, _Store]] = {}
        self.step = f.slot("i64")
        for member in body.members:
            number, dtype = member.instruction, body.instructions[member.instruction].dtype
            if body.is_reduction(member):
                with b.lanes(self.width):
                    wide = total_type(self._reduce(member))
                    self.totals[number] = _Store(b, wide, lambda type: f.slot(type, count))
            if member.per_row or body.is_reduction(member):
                with b.lanes(1 if self.along_row else self.width):
                    self.per_row[number] = _Store(b, dtype, lambda type: f.slot(type, count))
        for stage in range(1, self.stages):
            before = {m.instruction: m.stage for m in self._full_members(range(stage))}
            roots = self._roots(self._in_stage(stage))
            for number in needed(body, roots, [*before, *self.per_row]):
                if number in before and number not in self.earlier and number not in self.per_row:
                    with b.lanes(self.width):
                        store = _Store(b, body.instructions[number].dtype, self._allocate_row)
                    self.earlier[number] = before[number], store

    def _busiest_stage(self) -> int | None:
        """Of several passes over a row, the one with the most arithmetic to hide loads behind."""
        costs = {}
        for stage in filter(self._in_stage, range(self.stages)):
            given = [*self.per_row, *(n for n, (made, _) in self.earlier.items() if made < stage)]
            numbers = set(needed(self.body, self._roots(self._in_stage(stage)), given)) - set(given)
            costs[stage] = sum(getattr(self.body.instructions[n], "cost", 1) for n in numbers)
        return max(costs, key=costs.__getitem__) if len(costs) > 1 else None

    def _allocate_row(self, vector: str) -> str:
        f = self.function
        steps = f.ceil_divide(self.extents[-1], self.width)
        for n in range(self.rank - 1):
            if self.schedule.reduced[n]:
                steps = f.integer("mul", steps, self.extents[n])
        size = f.value(f"ptrtoint ptr {f.element(vector, 'null', steps)} to i64")
        pointer = f.call("ptr", "malloc", ("i64", f.integer("add", size, 64)))
        with f.when(f.value(f"icmp eq ptr {pointer}, null"), rarely=True):
            f.do("ret i32 1")
            f.start(f.name("unreached"))
        self.heap.append(pointer)
        return f.call(
            "ptr", "llvm.ptrmask.p0.i64", ("ptr", f.element("i8", pointer, 63)), ("i64", -64)
        )

    def _full_members(self, stages: Sequence[int]) -> list[Member]:
        members = (m for m in self.body.members if m.stage in stages and not m.per_row)
        return [member for member in members if not self.body.is_reduction(member)]

    def _in_stage(self, stage: int) -> list[Member]:
        return [m for m in self.body.members if m.stage == stage and not m.per_row]

    def _roots(self, members: Sequence[Member]) -> list[int]:
        is_reduction = self.body.is_reduction
        return [self._reduce(m).sources[0] if is_reduction(m) else m.instruction for m in members]

    def _nest(self, loops: Sequence[int], cursor: Cursor, inner: Callable[[Cursor], None]) -> None:
        if not loops:
            inner(cursor)
            return
        with self.function.loop(0, self.extents[loops[0]]) as counter:
            moved = self.evaluator.advance(cursor, self.strides[loops[0]], counter)
            if loops[0] == self.rank - 2:
                self.rows_left = self.function.integer("sub", self.extents[loops[0]], counter)
            self._nest(loops[1:], moved, inner)

    def _vectors(self, cursor: Cursor, inner: Callable[[Cursor, str], None]) -> None:
        """The innermost loop, and its masked tail. `inner` also gets the vector's number."""
        f, b, extent = self.function, self.b, self.extents[-1]
        whole = f.integer("udiv", extent, self.width)
        left = f.integer("urem", extent, self.width)
        if self.schedule.boxed:
            # A masked store is slow on some processors, and an epilogue may repeat its work.
            is_long = f.integer("icmp ne", whole, 0)
            whole = f.value(f"select i1 {is_long}, i64 {f.ceil_divide(extent, self.width)}, i64 0")
            left = f.value(f"select i1 {is_long}, i64 0, i64 {left}")

        def step(number: str, count: str | None) -> None:
            with b.lanes(self.width, count):
                start = f.integer("mul", number, self.width)
                if self.schedule.boxed and count is None:
                    start = f.integer("smin", start, f.integer("sub", extent, self.width))
                inner(self.evaluator.advance(cursor, self.evaluator.strides, start), number)

        with f.loop(0, whole) as counter:
            step(counter, None)
        with f.when(f.integer("icmp ne", left, 0)):
            step(whole, left)

    def _rows(self, cursor: Cursor) -> None:
        reduced = [n for n in range(self.rank - 1) if self.schedule.reduced[n]]
        for stage in range(self.stages):
            if self.totals and self.along_row:
                self._between_stages(stage, cursor, 0)
            elif self.totals:
                self._vectors(cursor, partial(self._between_stages, stage))
            self.function.store("i64", 0, self.step)
            if not self._in_stage(stage):
                continue
            if reduced and not self.along_row and self.body.cost <= CHEAP and not self.earlier:
                self._nest(reduced[:-1], cursor, partial(self._passes, stage))
            else:
                self._nest(reduced, cursor, partial(self._pass, stage))

    def _between_stages(self, stage: int, cursor: Cursor, at: Scalar) -> None:
        """Finish the last stage's reductions, compute per-row values, and start new totals."""
        b, body = self.b, self.body
        for member in body.members:
            number = member.instruction
            if body.is_reduction(member) and member.stage == stage:
                reduce = self._reduce(member)
                wide = total_type(reduce)
                with b.lanes(self.width):
                    start = b.constant(reduce.primitive.identity(wide), lane_type(wide))
                    self.totals[number].set(joined(*[start] * (1 + wide.is_complex)), at)
                continue
            if body.is_reduction(member) and member.stage == stage - 1:
                value = self._finished(self._reduce(member), self.totals[number].get(at))
            elif member.per_row and member.stage == stage:
                given = self.per_row.keys() - {number}
                numbers = needed(body, [number], given)
                values = {each: self.per_row[each].get(at) for each in numbers if each in given}
                self.evaluator.run(numbers, values, cursor)
                value = values[number]
            else:
                continue
            if not self.schedule.split:
                self.per_row[number].set(value, at)
            if member.store is not None:
                self.evaluator.store(member.store, value, cursor)

    def _finished(self, reduce: Reduce, total: Value) -> Value:
        b = self.b
        total = folded(b, reduce, total, self.width) if self.along_row else total
        if self.schedule.split:
            return total
        return memory.rounded(b, cast(b, total, reduce.dtype), reduce.dtype)

    def _passes(self, stage: int, cursor: Cursor) -> None:
        """The last two loops of a cheap column reduction, where rows share trips to the totals."""
        f, extent, strides = self.function, self.extents[-2], self.strides[-2]
        whole = f.integer("and", extent, -ROWS_AT_ONCE)
        for start, stop, rows in ((0, whole, ROWS_AT_ONCE), (whole, extent, 1)):
            with f.loop(start, stop, rows) as row:
                self._pass(stage, self.evaluator.advance(cursor, strides, row), rows)

    def _pass(self, stage: int, cursor: Cursor, rows: int = 1) -> None:
        """One run of the innermost loop. What is equal in all lanes is computed before it."""
        f, b, evaluator, members = self.function, self.b, self.evaluator, self._in_stage(stage)
        earlier = {number: store for number, (made, store) in self.earlier.items() if made < stage}
        given = dict.fromkeys(earlier, False) | dict.fromkeys(self.per_row, self.along_row)
        numbers = needed(self.body, self._roots(members), given)
        uniform = evaluator.uniform(numbers, given)

        def lower(cursor: Cursor, row: int) -> Cursor:
            return evaluator.advance(cursor, self.strides[-2], row) if row else cursor

        hoisted = []
        for row in range(rows):
            values = {each: self.per_row[each].get() for each in sorted(uniform) if each in given}
            evaluator.run(sorted(uniform), values, lower(cursor, row))
            with b.lanes(self.width):
                hoisted.append({number: splat(b, value) for number, value in values.items()})

        # A plain sum of rows keeps ahead by itself, and is slowed by the extra instructions.
        is_product = sum(role is Role.LOAD for role, _ in self.body.operands) > 1
        coming = self._coming_rows(cursor, uniform) if not self.totals else []

        def vector(cursor: Cursor, number: str, values: dict[int, Value]) -> None:
            at, step = 0 if self.along_row else number, f.load("i64", self.step)
            f.store("i64", f.integer("add", step, 1), self.step)
            if Pattern.TRANSPOSED in self.schedule.patterns:
                self._prefetch(cursor, self.rank - 2, 2)
            elif self.along_row and self.rank == 2 and stage == self.busiest_stage:
                self._prefetch(cursor, 0, 1)
            elif rows > 1 and is_product:
                self._prefetch(cursor, self.rank - 2, ROWS_AHEAD)
            for read, displacement in coming:
                self._fetch(
                    f.element(memory.element_type(read.dtype), cursor[read.operand], displacement),
                    read.dtype,
                )
            for each in (each for each in numbers if each in given and each not in values):
                values[each] = (
                    earlier[each].get(step) if each in earlier else self.per_row[each].get(at)
                )
            evaluator.run(numbers, values, cursor, uniform)
            for member, root in zip(members, self._roots(members)):
                if self.body.is_reduction(member):
                    self._accumulate(member, values[root], at)
                    continue
                if root in self.earlier and root not in earlier:
                    self.earlier[root][1].set(values[root], step)
                if member.store is not None:
                    evaluator.store(member.store, values[root], cursor)

        def vectors(cursor: Cursor, number: str) -> None:
            for row, values in enumerate(hoisted):
                vector(lower(cursor, row), number, dict(values))

        self._vectors(cursor, vectors)

    def _prefetch(self, cursor: Cursor, loop: int, distance: int) -> None:
        """Ask for a later row, where the processor's own prefetcher would be late or idle."""
        later = self.evaluator.advance(cursor, self.strides[loop], distance)
        for pointer, (role, dtype), pattern in zip(
            later, self.body.operands, self.schedule.patterns
        ):
            if pattern is Pattern.UNIT and role in (Role.LOAD, Role.STORE):
                self._fetch(pointer, dtype)

    def _fetch(self, pointer: str, dtype: DType) -> None:
        for offset in range(0, self.width * dtype.itemsize, 64):
            memory.prefetch(self.b, self.function.element("i8", pointer, offset))

    def _coming_rows(self, cursor: Cursor, uniform: set[int]) -> list[tuple[Read, str]]:
        """Each gather of whole rows, with the displacement of one that it is soon to read."""
        f, found = self.function, list[tuple[Read, str]]()
        if self.rows_left is None:
            return found
        for read in self.body.instructions:
            if not isinstance(read, Read) or read.displacement is None:
                continue
            if (
                read.displacement in uniform
                and self.schedule.patterns[read.operand] is Pattern.UNIT
            ):
                distance = f.integer("smin", f.integer("sub", self.rows_left, 1), ROWS_AHEAD)
                values: dict[int, Any] = {}
                later = self.evaluator.advance(cursor, self.strides[-2], distance)
                self.evaluator.run(needed(self.body, [read.displacement], ()), values, later)
                found.append((read, self.b.first(values[read.displacement])))
        return found

    def _accumulate(self, member: Member, value: Value, at: Scalar) -> None:
        b, reduce, totals = self.b, self._reduce(member), self.totals[member.instruction]
        old = totals.get(at)
        new = combined(b, reduce, old, cast(b, value, total_type(reduce)))
        if (active := b.active) is not None:
            new = joined(*(b.select(active, *pair) for pair in zip(parts(new), parts(old))))
        totals.set(new, at)

    def _packed_tile(self, cursor: Cursor) -> None:
        """Copy each transposed operand's tile to scratch, in order, and run on that copy."""
        f, patterns, cursor = self.function, self.schedule.patterns, list(cursor)
        # A last block that would overrun starts early instead, perhaps before the tile: a margin.
        pitch = packed_columns(self.body, patterns) + 2 * BLOCK
        for operand in (n for n, pattern in enumerate(patterns) if pattern is Pattern.TRANSPOSED):
            dtype, stride = self.body.operands[operand][1], self.strides[-1][operand]
            element = memory.element_type(dtype)
            room = f.slot(element, (PACKED_ROWS + BLOCK) * pitch + BLOCK)
            tile = f.element(element, room, BLOCK * pitch + BLOCK)
            with f.loop(0, self.extents[-1], BLOCK) as j, f.loop(0, self.extents[-2], BLOCK) as i:
                row = f.integer("smin", i, f.integer("sub", self.extents[-2], BLOCK))
                column = f.integer("smin", j, f.integer("sub", self.extents[-1], BLOCK))
                there = f.integer("add", f.integer("mul", column, stride), row)
                here = f.integer("add", f.integer("mul", row, pitch), column)
                source, to = (
                    f.element(element, cursor[operand], there),
                    f.element(element, tile, here),
                )
                memory.transpose_block(self.b, dtype.itemsize, source, stride, to, pitch)
            cursor[operand], self.strides[-2][operand], self.strides[-1][operand] = tile, pitch, 1
        self._nest([self.rank - 2], cursor, self._rows)
