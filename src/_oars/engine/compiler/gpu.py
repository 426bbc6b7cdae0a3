"""Emits an elementwise or reduction kernel for an NVIDIA GPU, from the same Body as the CPU's.

A kernel takes one table by value: the address of a flag to set if it gives up, each operand's
start, each result's distance from part to part if it is split, and then its Launch's table.

Every thread of a block reaches every shuffle and barrier: one past the last item repeats that
item, and stores nothing. A later pass over a row recomputes what it needs, from the cache.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from _oars.engine.compiler import memory
from _oars.engine.compiler.body import Body, Member, Reduce, Role
from _oars.engine.compiler.elements import Evaluator, combined, folded, needed, splat, total_type
from _oars.engine.compiler.grid import WARP, WARPS, Grid
from _oars.engine.compiler.ir import Function, Scalar
from _oars.engine.compiler.memory import Value, joined, parts
from _oars.engine.compiler.target import Target
from _oars.engine.compiler.vectors import Variable, VectorBuilder, scalar_type
from _oars.engine.core.lanes import BOOL, I32, U32, U64, Lanes
from _oars.engine.vector_math.conversion import cast, lane_type

Cursor = Sequence[str]
_ON_THE_HOST = ("sin", "cos", "atan2", "log10")  # a GPU has no C library; these are seldom needed


class Emitted(NamedTuple):
    source: str
    may_give_up: bool


class _GpuBuilder(VectorBuilder):
    may_give_up = False

    def call(self, function: str, *operands: Lanes) -> Lanes:
        if function not in _ON_THE_HOST:
            return super().call(function, *operands)
        self.give_up_if(self.constant(1, BOOL))
        return operands[0]

    def binary(self, operator: str, x: Lanes, y: Lanes) -> Lanes:
        if operator == "%" and x.is_float:  # the GPU's is not exact
            self.give_up_if(self.constant(1, BOOL))
            return x
        return super().binary(operator, x, y)

    def give_up_if(self, condition: Lanes) -> None:
        self.may_give_up = True
        super().give_up_if(condition)


def table_length(body: Body, grid: Grid) -> int:
    loops, results = grid.kept + grid.reduced, sum(map(body.is_reduction, body.members))
    return 4 + loops + len(body.operands) * (2 + loops) + results * grid.split


def signature(fields: int) -> str:
    return f"ptx_kernel void @kernel(ptr byval([{fields} x i64]) align 8 %table)"


def global_pointer(f: Function, address: str) -> str:
    pointer = f.value(f"inttoptr i64 {address} to ptr addrspace(1)")
    return f.value(f"addrspacecast ptr addrspace(1) {pointer} to ptr")


def register(f: Function, name: str) -> str:
    number = f.call("i32", f"llvm.nvvm.read.ptx.sreg.{name}")
    return f.value(f"zext i32 {number} to i64")


@functools.lru_cache(maxsize=4096)
def gpu_ir(body: Body, grid: Grid, target: Target) -> Emitted:
    kernel = _Kernel(body, grid, target)
    return Emitted(str(kernel.function), kernel.b.may_give_up)


class _Kernel:
    def __init__(self, body: Body, grid: Grid, target: Target) -> None:
        self.body, self.grid = body, grid
        self.function = f = Function(target, signature(table_length(body, grid)))
        self.b = _GpuBuilder(f)
        self._fields = (f.load("i64", f.element("i64", "%table", n)) for n in itertools.count())
        self.row_width = 1 if grid.along_row else grid.width
        self.rows: dict[int, Value] = {}  # what is computed once for each row
        flag, cursor = global_pointer(f, next(self._fields)), self._read_table()
        self._find_team()
        cursor = self._moved(cursor, self.item, range(grid.kept))
        totals: dict[int, list[Variable]] = {}
        for stage in range(1 + max(m.stage + body.is_reduction(m) for m in body.members)):
            self._between_stages(stage, totals, cursor)
            totals = self._pass(stage, cursor)
        if self.b.may_give_up:
            with f.when(f.load("i1", self.b.gave_up), rarely=True):
                f.store("i32", 1, flag)
        f.do("ret void")

    def _read(self, count: int) -> list[str]:
        return list(itertools.islice(self._fields, count))

    def _read_table(self) -> Cursor:
        f, body, grid, operands = self.function, self.body, self.grid, list(self.body.operands)
        starts = zip(operands, self._read(len(operands)))
        cursor = [
            global_pointer(f, x) if role in (Role.LOAD, Role.STORE) else x
            for (role, _), x in starts
        ]
        self.part = register(f, "ctaid.y")
        for member in filter(body.is_reduction, body.members if grid.split else ()):
            assert member.store is not None
            operands[member.store] = Role.STORE, total_type(self._reduce(member))
            distance = f.integer("mul", self.part, next(self._fields))
            cursor[member.store] = f.element("i8", cursor[member.store], distance)
        self.items, self.steps, self.elements = self._read(3)
        self.sizes = self._read(grid.kept + grid.reduced)
        lanes, *self.strides = zip(*[self._read(1 + len(self.sizes)) for _ in operands])
        wide = Body(body.instructions, body.members, operands)
        self.evaluator = Evaluator(self.b, wide, grid.patterns, lanes)
        return cursor

    def _find_team(self) -> None:
        """Which item this thread works on, and which `worker` of its team it is."""
        f, grid, thread = self.function, self.grid, register(self.function, "tid.x")
        self.thread, self.lane = thread, f.integer("urem", thread, WARP)
        warp = f.integer("udiv", thread, WARP)
        places = {(0, 0): (thread, "0"), (1, 0): (warp, self.lane), (0, 1): (self.lane, warp)}
        own, self.worker = places.get((grid.lanes_share, grid.warps_share), ("0", thread))
        item = f.dot([register(f, "ctaid.x"), own], [WARP * WARPS // grid.team, 1])
        self.is_live = f.integer("icmp slt", item, self.items)
        self.item = f.integer("smin", item, f.integer("sub", self.items, 1))

    def _moved(self, cursor: Cursor, number: Scalar, loops: range) -> Cursor:
        """To the `number`th place within these loops."""
        f = self.function
        for n in reversed(loops):
            index = number if n == loops[0] else f.integer("urem", number, self.sizes[n])
            number = f.integer("udiv", number, self.sizes[n])
            cursor = self.evaluator.advance(cursor, self.strides[n], index)
        return cursor

    def _reduce(self, member: Member) -> Reduce:
        instruction = self.body.instructions[member.instruction]
        assert isinstance(instruction, Reduce)
        return instruction

    def _pass(self, stage: int, cursor: Cursor) -> dict[int, list[Variable]]:
        """The worker's share of the row. Returns its running totals."""
        f, b, grid, totals = self.function, self.b, self.grid, {}
        members = [m for m in self.body.members if m.stage == stage and not m.per_row]
        with b.lanes(grid.width):
            for member in filter(self.body.is_reduction, members):
                wide = total_type(reduce := self._reduce(member))
                start = b.constant(reduce.primitive.identity(wide), lane_type(wide))
                totals[member.instruction] = [
                    Variable(b, start) for _ in range(1 + wide.is_complex)
                ]
        if members and grid.reduced:
            first = f.dot([self.part, self.worker], [grid.team, 1])
            stride = f.integer("mul", register(f, "nctaid.y"), grid.team)
            loops = range(grid.kept, grid.kept + grid.reduced)
            with f.when(self.is_live), f.loop(first, self.steps, stride) as step:
                self._vector(members, totals, self._moved(cursor, step, loops))
        elif members:
            left = f.integer("sub", self.elements, f.integer("mul", self.item, grid.width))
            is_whole = f.integer("icmp sge", left, grid.width) if grid.ragged else "true"
            with f.when(f.all([self.is_live, is_whole])):
                self._vector(members, totals, cursor)
            if grid.ragged:
                with f.when(f.all([self.is_live, f.integer("icmp slt", left, grid.width)])):
                    self._vector(members, totals, cursor, left)
        return totals

    def _vector(
        self,
        members: Sequence[Member],
        totals: dict[int, list[Variable]],
        cursor: Cursor,
        count: str | None = None,
    ) -> None:
        b, body = self.b, self.body
        roots = [
            self._reduce(m).sources[0] if body.is_reduction(m) else m.instruction for m in members
        ]
        with b.lanes(self.grid.width, count):
            values = {n: splat(b, x) if self.grid.along_row else x for n, x in self.rows.items()}
            self.evaluator.run(needed(body, roots, values), values, cursor)
            for member, root in zip(members, roots):
                if body.is_reduction(member):
                    reduce, total = self._reduce(member), totals[member.instruction]
                    value = cast(b, values[root], total_type(reduce))
                    new = combined(b, reduce, joined(*(each.get() for each in total)), value)
                    for variable, part in zip(total, parts(new)):
                        variable.set(part)
                elif member.store is not None:
                    self.evaluator.store(member.store, values[root], cursor)

    def _between_stages(
        self, stage: int, totals: dict[int, list[Variable]], cursor: Cursor
    ) -> None:
        """Finish the last pass's reductions, and compute what follows from them for each row."""
        f, b, body = self.function, self.b, self.body
        with b.lanes(self.row_width):
            for member in body.members:
                number = member.instruction
                if number in totals:
                    total = joined(*(each.get() for each in totals[number]))
                    self.rows[number] = self._finished(self._reduce(member), total)
                elif member.per_row and member.stage == stage:
                    values = self.rows.copy()
                    self.evaluator.run(needed(body, [number], values), values, cursor)
                    self.rows[number] = values[number]
                else:
                    continue
                if member.store is not None:
                    with f.when(f.all([self.is_live, f.integer("icmp eq", self.worker, 0)])):
                        self.evaluator.store(member.store, self.rows[number], cursor)

    def _finished(self, reduce: Reduce, total: Value) -> Value:
        """The whole team's total, in each of its threads."""
        b, grid = self.b, self.grid
        total = folded(b, reduce, total, grid.width) if grid.along_row else total
        for distance in (16, 8, 4, 2, 1) if grid.lanes_share else ():
            others = joined(*(self._from_lane(part, distance) for part in parts(total)))
            total = combined(b, reduce, total, others)
        if grid.warps_share:
            by_warp = zip(*map(self._from_each_warp, parts(total)))
            total = functools.reduce(
                functools.partial(combined, b, reduce), itertools.starmap(joined, by_warp)
            )
        return (
            total if grid.split else memory.rounded(b, cast(b, total, reduce.dtype), reduce.dtype)
        )

    def _from_lane(self, x: Lanes, distance: int) -> Lanes:
        """The value in the lane whose number differs from this one's by that bit."""
        f, b = self.function, self.b
        if x.type.itemsize == 8:
            low, high = (self._from_lane((x.view(U64) >> n).to(U32), distance) for n in (0, 32))
            return (low.to(U64) | high.to(U64) << 32).view(x.type)
        words, result = x.view(I32) if x.is_float else x.to(I32), b.constant(0, I32)
        for n in range(b.width):
            word = f.value(f"extractelement {b.typed(words)}, i64 {n}")
            arguments = [("i32", each) for each in (-1, word, distance, WARP - 1)]
            word = f.call("i32", "llvm.nvvm.shfl.sync.bfly.i32", *arguments)
            result = b.emit(I32, f"insertelement {b.typed(result)}, i32 {word}, i64 {n}")
        return result.view(x.type) if x.is_float else result.to(x.type)

    def _from_each_warp(self, x: Lanes) -> list[Lanes]:
        """The values of the threads in this one's lane, through shared memory."""
        f, b = self.function, self.b
        stored = x.to(memory.U8) if x.type == BOOL else x
        room = f.shared(f"[{WARP * WARPS * b.width} x {scalar_type(stored.type)}]")

        def slot(thread: Scalar) -> str:
            return f.element(scalar_type(stored.type), room, f.integer("mul", thread, b.width))

        memory.store_row(b, slot(self.thread), stored)
        f.call("void", "llvm.nvvm.barrier0")
        threads = (f.integer("add", self.lane, warp * WARP) for warp in range(WARPS))
        values = [memory.load_row(b, slot(thread), stored.type).to(x.type) for thread in threads]
        f.call("void", "llvm.nvvm.barrier0")
        return values
