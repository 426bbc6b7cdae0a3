"""What a template is written with: integers, arrays and loops that emit their own instructions."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeAlias

from _oars.engine.compiler import memory
from _oars.engine.compiler.ir import Function
from _oars.engine.compiler.loops import SIGNATURE
from _oars.engine.compiler.memory import Address
from _oars.engine.compiler.schedule import BLOCK, Pattern
from _oars.engine.compiler.target import Target
from _oars.engine.compiler.vectors import Variable, VectorBuilder
from _oars.engine.core.dtypes import DType
from _oars.engine.core.lanes import I64, Lanes
from _oars.engine.vector_math.conversion import cast, lane_type

Index: TypeAlias = "Int | int"
LINES = 4  # that scalar code walks at once, so that their sums do not wait for each other


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[[Int, Index], Int]:
    def method(self: Int, other: Index) -> Int:
        operands = (other, self) if reflected else (self, other)
        return Int(self.f, self.f.integer(instruction, *map(str, operands)))

    return method


def _comparison(condition: str) -> Callable[[Int, Index], Flag]:
    return lambda x, y: Flag(x.f, x.f.integer(f"icmp {condition}", str(x), str(y)))


class Flag:
    def __init__(self, f: Function, name: str) -> None:
        self.f, self.name = f, name

    def __and__(self, other: Flag) -> Flag:
        return Flag(self.f, self.f.value(f"and i1 {self.name}, {other.name}"))

    def __or__(self, other: Flag) -> Flag:
        return Flag(self.f, self.f.value(f"or i1 {self.name}, {other.name}"))

    def __invert__(self) -> Flag:
        return Flag(self.f, self.f.value(f"xor i1 {self.name}, true"))

    def choose(self, x: Index, y: Index) -> Int:
        return Int(self.f, self.f.value(f"select i1 {self.name}, i64 {x}, i64 {y}"))


class Int:
    """An int64 in a register. `//` and `%` are for numbers that are not negative."""

    def __init__(self, f: Function, name: str) -> None:
        self.f, self._name = f, name

    def __str__(self) -> str:
        return self._name

    __add__ = __radd__ = _arithmetic("add")
    __mul__ = __rmul__ = _arithmetic("mul")
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", reflected=True)
    __floordiv__, __mod__, __and__ = _arithmetic("udiv"), _arithmetic("urem"), _arithmetic("and")
    min, max = _arithmetic("smin"), _arithmetic("smax")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("slt", "sle", "sgt", "sge"))
    equals = _comparison("eq")
    is_within = _comparison("ult")  # from 0 up to the other

    def __divmod__(self, other: Index) -> tuple[Int, Int]:
        return self // other, self % other

    def rounded_up(self, grain: Index) -> Int:
        return (self + grain - 1) // grain * grain


class Counter:
    """An Int that can be assigned again."""

    def __init__(self, f: Function, value: Index) -> None:
        self._f, self._slot = f, f.slot("i64")
        self.set(value)

    def set(self, value: Index) -> None:
        self._f.store("i64", str(value), self._slot)

    def get(self) -> Int:
        return Int(self._f, self._f.load("i64", self._slot))


class Array:
    """Indexing drops leading axes. Loads and stores take the lanes from the first element on."""

    def __init__(
        self, k: Writer, dtype: DType, pointer: str, dims: Sequence[Any], strides: Sequence[Any]
    ) -> None:
        self._k, self.dtype, self.pointer = k, dtype, pointer
        self.dims, self.strides = dims, strides

    def __getitem__(self, index: Index | tuple[Index, ...]) -> Array:
        index = index if isinstance(index, tuple) else (index,)
        moved = self.ahead(sum(n * stride for n, stride in zip(index, self.strides)))
        moved.dims, moved.strides = self.dims[len(index) :], self.strides[len(index) :]
        return moved

    def ahead(self, elements: Index) -> Array:
        pointer = self._k.f.element(memory.element_type(self.dtype), self.pointer, str(elements))
        return Array(self._k, self.dtype, pointer, self.dims, self.strides)

    @property
    def T(self) -> Array:
        return Array(self._k, self.dtype, self.pointer, self.dims[::-1], self.strides[::-1])

    def load(self, dtype: DType | None = None) -> Any:
        b = self._k.b
        value = memory.load(b, Address(self.pointer, Pattern.UNIT), self.dtype, b.active)
        return value if dtype is None else cast(b, value, dtype)

    def splat(self, dtype: DType | None = None) -> Any:
        """The first element, in every lane."""
        b = self._k.b
        with b.lanes(1):
            value = self.load(dtype)
        return b.splat(value)

    def store(self, value: Lanes | float) -> None:
        b = self._k.b
        if not isinstance(value, Lanes):
            value = b.constant(value, lane_type(self.dtype))
        converted = memory.rounded(b, cast(b, value, self.dtype), self.dtype)
        memory.store(b, Address(self.pointer, Pattern.UNIT), self.dtype, converted)

    def get(self) -> Int:
        """The first element, of int64."""
        return Int(self._k.f, self._k.f.load("i64", self.pointer))

    def set(self, value: Index) -> None:
        self._k.f.store("i64", str(value), self.pointer)

    def clear(self, count: Index, byte: int = 0) -> None:
        size = ("i64", str(count * self.dtype.itemsize))
        arguments = ("ptr", self.pointer), ("i8", byte), size, ("i1", 0)
        self._k.f.call("void", "llvm.memset.p0.i64", *arguments)

    def copy(self, source: Array, count: Index = 1) -> None:
        """The bits of so many elements that lie side by side."""
        size = ("i64", str(count * self.dtype.itemsize))
        arguments = ("ptr", self.pointer), ("ptr", source.pointer), size, ("i1", 0)
        self._k.f.call("void", "llvm.memcpy.p0.p0.i64", *arguments)


class Writer:
    """A kernel's table has the items for each task and their total, then the template's own
    numbers, and then for each array its offset in bytes, its sizes and its strides."""

    def __init__(self, target: Target, numbers: int, signature: str = SIGNATURE) -> None:
        self.f = Function(target, signature)
        self.b, self.target = VectorBuilder(self.f), target
        self._heap: list[str] = []
        share, total, *self.numbers = map(self._field, range(2 + numbers))
        self.first = share * self._task()  # of this task's items
        self.last = (self.first + share).min(total)

    def _task(self) -> Int:
        return Int(self.f, "%task")

    def _pointer(self, buffer: Index, offset: Int) -> str:
        f = self.f
        return f.element(
            "i8", f.load("ptr", f.element("ptr", "%buffers", str(buffer))), str(offset)
        )

    def _field(self, position: Index) -> Int:
        return Int(self.f, self.f.load("i64", self.f.element("i64", "%table", str(position))))

    def array(self, dtype: DType, rank: int, buffer: Index, field: Index) -> Array:
        """`field` counts from the end of the template's numbers."""
        start = field + (2 + len(self.numbers))
        offset, *rest = (self._field(start + n) for n in range(1 + 2 * rank))
        return Array(self, dtype, self._pointer(buffer, offset), rest[:rank], rest[rank:])

    def arrays(self, kinds: Sequence[tuple[DType, int]]) -> list[Array]:
        """The first ones of the table, from their dtypes and ranks."""
        fields = itertools.accumulate((1 + 2 * rank for _, rank in kinds), initial=0)
        return [self.array(*kind, n, field) for n, (kind, field) in enumerate(zip(kinds, fields))]

    def scratch(self, dtype: DType, *dims: Index) -> Array:
        """Room until the task ends. It must be asked for outside of any loop or branch."""
        f, size = self.f, math.prod(dims) * dtype.itemsize + 128
        pointer = f.call("ptr", "malloc", ("i64", str(size)))
        with f.when(f.value(f"icmp eq ptr {pointer}, null"), rarely=True):
            self._free()
            f.do("ret i32 1")
            f.start(f.name("unreached"))
        self._heap.append(pointer)
        pointer = f.element("i8", pointer, 63)
        pointer = f.call("ptr", "llvm.ptrmask.p0.i64", ("ptr", pointer), ("i64", -64))
        strides = [math.prod(dims[axis + 1 :]) for axis in range(len(dims))]
        return Array(self, dtype, pointer, dims, strides)

    def _free(self) -> None:
        for pointer in self._heap:
            self.f.call("void", "free", ("ptr", pointer))

    def finish(self) -> str:
        self._free()
        self.b.finish()
        return str(self.f)

    def width(self, dtype: DType, registers: int = 2) -> int:
        return registers * self.target.vector_bytes // max(lane_type(dtype).itemsize, 4)

    @contextmanager
    def loop(self, start: Index, stop: Index, step: Index = 1) -> Iterator[Int]:
        with self.f.loop(str(start), str(stop), str(step)) as counter:
            yield Int(self.f, counter)

    def items(self) -> Any:
        return self.loop(self.first, self.last)

    def when(self, condition: Flag) -> Any:
        return self.f.when(condition.name)

    @contextmanager
    def as_long_as(self, condition: Callable[[], Flag]) -> Iterator[None]:
        f = self.f
        test, body, done = f.name("test"), f.name("loop"), f.name("done")
        f.jump(test)
        f.start(test)
        f.branch(condition().name, body, done)
        f.start(body)
        yield
        f.jump(test)
        f.start(done)

    def vectors(self, count: Int, width: int) -> Iterator[Int]:
        """Where each vector starts. A `for` over this is emitted twice: whole, and as a tail."""
        left = count % width
        with self.loop(0, count - left, width) as start, self.b.lanes(width):
            yield start
        with self.when(left > 0), self.b.lanes(width, str(left)):
            yield count - left

    def lines(self, start: Int, stop: Int) -> Iterator[list[Int]]:
        """The same for scalar code: LINES numbers at once, and then the rest one by one."""
        whole = stop - (stop - start) % LINES
        for bounds, count in (((start, whole), LINES), ((whole, stop), 1)):
            with self.loop(*bounds, count) as first:
                yield list(itertools.accumulate([1] * (count - 1), Int.__add__, initial=first))

    def transpose(self, to: Array, source: Array, rows: Int, columns: Int) -> None:
        """So many of the source's, whose first stride is from one row to the next."""
        tall, wide = rows - rows % BLOCK, columns - columns % BLOCK
        with self.loop(0, tall, BLOCK) as i, self.loop(0, wide, BLOCK) as j:
            here = source[i].ahead(j).pointer, str(source.strides[0])
            there = to[j].ahead(i).pointer, str(to.strides[0])
            memory.transpose_block(self.b, to.dtype.itemsize, *here, *there, is_far=False)
        with self.loop(0, rows) as i, self.loop((i < tall).choose(wide, 0), columns) as j:
            to[j].ahead(i).copy(source[i].ahead(j))

    def prefetch(self, x: Array) -> None:
        memory.prefetch(self.b, x.pointer)

    def counter(self, value: Index) -> Counter:
        return Counter(self.f, value)

    def variable(self, value: Lanes | float, dtype: DType | None = None) -> Variable:
        if not isinstance(value, Lanes):
            assert dtype is not None
            value = self.b.constant(value, lane_type(dtype))
        return Variable(self.b, value)

    def spread(self, value: Index) -> Lanes:
        return self.b.spread(str(value))

    def scalar(self, value: Lanes) -> Int:
        """Of one lane of integers."""
        return Int(self.f, self.b.first(value.to(I64)))

    def across(self, value: Lanes, combine: Callable[[Lanes, Lanes], Lanes]) -> Lanes:
        """All the lanes, folded by halves into one."""
        b, width = self.b, self.b.width
        while width > 1:
            with b.lanes(half := width // 2):
                value = combine(*(b.shuffle(width, range(n, n + half), value) for n in (0, half)))
            width = half
        return value

    def bits(self, condition: Lanes) -> Int:
        """One for each active lane in which it holds."""
        b = self.b
        condition = condition if b.active is None else condition & b.active
        packed = self.f.value(f"bitcast {b.typed(condition)} to i{b.width}")
        return Int(self.f, self.f.value(f"zext i{b.width} {packed} to i64"))

    def count_bits(self, bits: Int) -> Int:
        return Int(self.f, self.f.call("i64", "llvm.ctpop.i64", ("i64", str(bits))))

    def lowest_bit(self, bits: Int) -> Int:
        return Int(self.f, self.f.call("i64", "llvm.cttz.i64", ("i64", str(bits)), ("i1", 0)))
