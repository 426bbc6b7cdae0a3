"""Emits a Body's instructions for one vector of elements."""

from collections.abc import Iterable, Sequence

from _oars.engine.compiler import memory
from _oars.engine.compiler.body import Apply, Body, Read, Reduce, Role
from _oars.engine.compiler.ir import Scalar
from _oars.engine.compiler.memory import Address, Value, joined, parts
from _oars.engine.compiler.schedule import Pattern
from _oars.engine.compiler.vectors import VectorBuilder
from _oars.engine.core.dtypes import DType
from _oars.engine.core.lanes import Lanes


def needed(body: Body, roots: Iterable[int], given: Iterable[int]) -> list[int]:
    """The instructions behind `roots`, in order, down to and including those `given`."""
    found, ends, pending = set(), set(given), list(roots)
    while pending:
        number = pending.pop()
        if number not in found:
            found.add(number)
            if number not in ends:
                pending += body.instructions[number].sources
    return sorted(found)


def splat(b: VectorBuilder, value: Value) -> Value:
    return joined(*map(b.splat, parts(value)))


def total_type(reduce: Reduce) -> DType:
    """What a reduction accumulates in."""
    return reduce.dtype.wide if reduce.primitive.widens else reduce.dtype


def combined(b: VectorBuilder, reduce: Reduce, total: Value, value: Value) -> Value:
    lower = reduce.primitive.lower_complex if reduce.dtype.is_complex else reduce.primitive.lower
    assert lower is not None
    return lower(b, total, value)


def folded(b: VectorBuilder, reduce: Reduce, total: Value, width: int) -> Value:
    """The lanes of a running total, combined into one."""
    while width > 1:
        halves = range(width // 2), range(width // 2, width)
        pair = [joined(*(b.shuffle(width, h, part) for part in parts(total))) for h in halves]
        width //= 2
        with b.lanes(width):
            total = combined(b, reduce, *pair)
    return total


class Evaluator:
    """`cursor` has each operand's pointer (or value) at the first lane, and `strides` its step."""

    def __init__(
        self, b: VectorBuilder, body: Body, patterns: Sequence[Pattern], strides: Sequence[Scalar]
    ) -> None:
        self.b, self.body, self.patterns, self.strides = b, body, patterns, strides

    def uniform(self, numbers: Sequence[int], given: dict[int, bool]) -> set[int]:
        """Those that are equal in all lanes. `given` says so for the ones computed elsewhere."""
        found: set[int] = set()
        for number in numbers:
            instruction = self.body.instructions[number]
            if number in given:
                same = given[number]
            else:
                same = found.issuperset(instruction.sources)
                if isinstance(instruction, Read):
                    same = same and self.patterns[instruction.operand] is Pattern.UNIFORM
            if same:
                found.add(number)
        return found

    def run(
        self,
        numbers: Iterable[int],
        values: dict[int, Value],
        cursor: Sequence[str],
        uniform: Iterable[int] = (),
    ) -> None:
        """Add to `values` each of `numbers` that it lacks."""
        for number in numbers:
            instruction = self.body.instructions[number]
            if number in values:
                continue
            if isinstance(instruction, Read):
                values[number] = self._read(instruction, values, cursor, uniform)
                continue
            assert isinstance(instruction, Apply)
            operands = [values[source] for source in instruction.sources]
            result = instruction.lower(self.b, *operands, **dict(instruction.params))
            if not any(result is operand for operand in operands) or instruction.params:
                result = memory.rounded(self.b, result, instruction.dtype, not instruction.params)
            values[number] = result

    def _read(
        self, read: Read, values: dict[int, Value], cursor: Sequence[str], uniform: Iterable[int]
    ) -> Value:
        b, operand = self.b, read.operand
        address = self.address(operand, cursor)
        if self.body.operands[operand][0] is not Role.LOAD:
            type = read.dtype.numpy
            step = 1 if address.pattern is Pattern.UNIT else b.spread(address.stride).to(type)
            return b.spread(address.pointer).to(type) + b.lane_numbers(type) * step
        mask = b.active
        if read.guard is not None:
            guard = values[read.guard]
            assert isinstance(guard, Lanes)
            mask = guard if mask is None else guard & mask
        if read.displacement is not None:
            displacement = values[read.displacement]
            assert isinstance(displacement, Lanes)
            if b.width == 1 or read.displacement in uniform:
                element = memory.element_type(read.dtype)
                pointer = b.function.element(element, address.pointer, b.first(displacement))
                address = address._replace(pointer=pointer)
            else:
                address = address._replace(displacement=displacement)
        return memory.load(b, address, read.dtype, mask)

    def address(self, operand: int, cursor: Sequence[str]) -> Address:
        return Address(cursor[operand], self.patterns[operand], self.strides[operand])

    def store(self, operand: int, value: Value, cursor: Sequence[str]) -> None:
        memory.store(self.b, self.address(operand, cursor), self.body.operands[operand][1], value)

    def advance(self, cursor: Sequence[str], strides: Sequence[Scalar], count: Scalar) -> list[str]:
        function, moved = self.b.function, []
        for (role, dtype), start, stride in zip(self.body.operands, cursor, strides):
            distance = function.integer("mul", stride, count)
            if role in (Role.LOAD, Role.STORE):
                moved.append(function.element(memory.element_type(dtype), start, distance))
            else:
                moved.append(function.integer("add", start, distance))
        return moved
