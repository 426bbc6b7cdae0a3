"""What a kernel computes for one element: its Body, which knows nothing of sizes or strides."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from _oars.engine import prims
from _oars.engine.compiler.fusion import Fusion, Group, is_product, is_reduction
from _oars.engine.compiler.indexing import (
    FIXED,
    Index,
    affine,
    input_index,
    loop_sizes,
    may_stray,
    moved,
    moved_axes,
    plain_index,
)
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.lanes import Builder, Lanes
from _oars.engine.core.primitive import Reduction
from _oars.engine.graph.graph import Node

INT32_LIMIT = 1 << 30  # positions on shorter axes are compared in narrow lanes


class Role(enum.Enum):
    """What a kernel's operand is. Each is linear in the loop counters."""

    LOAD = enum.auto()  # an address
    STORE = enum.auto()
    POSITION = enum.auto()  # on an axis
    SIZE = enum.auto()  # of an axis
    STRIDE = enum.auto()


class Operand(NamedTuple):
    role: Role
    node: int = -1
    at: Index = ()
    axis: int = -1

    def bind(self, nodes: Sequence[Node], loops: int) -> tuple[int, list[int]]:
        """The value where all counters are 0 (bytes, for an address), and each loop's stride."""
        node, offset, strides = nodes[self.node], 0, [0] * loops
        if self.role in (Role.SIZE, Role.STRIDE):
            return (node.dims if self.role is Role.SIZE else node.strides)[self.axis], strides
        for term, stride in zip(self.at, (1,) if self.role is Role.POSITION else node.strides):
            start, step = affine(term, nodes) if term.moves else (0, 1)
            offset += start * stride
            if term.loop is not None:
                strides[term.loop] += step * stride
        if self.role is Role.POSITION:
            return offset, strides
        return node.offset + offset * node.dtype.itemsize, strides


class Read(NamedTuple):
    """An operand's value or, for an address, what lies there."""

    dtype: DType
    operand: int
    guard: int | None = None  # the instruction that says which lanes may be loaded
    displacement: int | None = None  # the instruction whose value is added to the address

    @property
    def sources(self) -> tuple[int, ...]:
        return tuple(each for each in (self.guard, self.displacement) if each is not None)


class Apply(NamedTuple):
    dtype: DType
    lower: Callable[..., Any]
    sources: tuple[int, ...]
    params: tuple[tuple[str, Any], ...] = ()
    cost: int = 1


class Reduce(NamedTuple):
    dtype: DType
    primitive: Reduction
    sources: tuple[int, ...]
    serial: int  # keeps equal reductions apart, or each would add to the other's total


Instruction = Read | Apply | Reduce


class Member(NamedTuple):
    """An instruction that is computed once: in pass `stage` over the row, or once before it."""

    instruction: int
    stage: int
    per_row: bool
    store: int | None  # an operand


class Body:
    """Equal Bodies share their machine code."""

    def __init__(
        self,
        instructions: Sequence[Instruction],
        members: Sequence[Member],
        operands: Sequence[tuple[Role, DType]],
    ) -> None:
        self.instructions, self.members, self.operands = instructions, members, operands
        self._key = (*instructions, *members, *operands)
        self._hash = hash(self._key)
        self.cost = sum(getattr(each, "cost", 1) for each in instructions)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Body) and self._key == other._key

    def is_reduction(self, member: Member) -> bool:
        return isinstance(self.instructions[member.instruction], Reduce)


def _within(b: Builder, position: Lanes, size: Lanes) -> Lanes:
    return (position >= 0) & (position < size)


def _itself(b: Builder, x: Any, serial: int) -> Any:
    return x


def _both(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    return x & y


def _plus(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    return x + y


def _times(b: Builder, x: Lanes, y: Lanes) -> Lanes:
    return x * y


def takes_all_in_order(picks: Node, size: int) -> bool:
    source = picks.inputs[0] if picks.primitive is prims.reshape else picks
    return source.primitive is prims.iota and source.size == size == max(picks.dims, default=1)


class BodyWriter:
    """Turns a Group into a Body, and the list of operands to bind for it."""

    def __init__(self, fusion: Fusion, group: Group, nodes: Sequence[Node]) -> None:
        self._fusion, self._nodes = fusion, nodes
        self._instructions: dict[Instruction, int] = {}
        self._operands: dict[tuple[Operand, DType], int] = {}
        self._values: dict[tuple[Node, Index], int] = {}
        self._members: set[int] = set()
        self.fused: dict[Node, None] = {}
        members = [self._member(group, node, index) for node, index in group.members.items()]
        self.operands = [operand for operand, _ in self._operands]
        roles = [(operand.role, dtype) for operand, dtype in self._operands]
        self.body = Body(list(self._instructions), members, roles)

    def _member(self, group: Group, node: Node, index: Index) -> Member:
        if is_reduction(node):
            assert isinstance(node.primitive, Reduction)
            source = node.inputs[0]
            value = self._value(source, plain_index(source.dims, range(len(source.dims))))
            number = self._emit(Reduce(node.dtype, node.primitive, (value,), len(self.fused)))
            self.fused[node] = None
        else:
            number = self._compute(node, index)
        if number in self._members:  # as when a place covers all: each member needs its own
            number = self._emit(
                Apply(node.dtype, _itself, (number,), (("serial", len(self.fused)),))
            )
        self._members.add(number)
        self._values[node, index] = number
        store = None
        if node in self._fusion.stored:
            store = self._operand(Operand(Role.STORE, node.id, index), node.dtype)
        per_row = not is_reduction(node) and loop_sizes(node.dims) != group.sizes
        return Member(number, group.stages[node], per_row, store)

    def _emit(self, instruction: Instruction) -> int:
        return self._instructions.setdefault(instruction, len(self._instructions))

    def _operand(self, operand: Operand, dtype: DType) -> int:
        return self._operands.setdefault((operand, dtype), len(self._operands))

    def _read(self, operand: Operand, dtype: DType, *sources: int | None) -> int:
        return self._emit(Read(dtype, self._operand(operand, dtype), *sources))

    def _value(self, node: Node, index: Index) -> int:
        if (node, index) not in self._values:
            make = self._load if self._fusion.is_loaded(node) else self._compute
            self._values[node, index] = make(node, index)
        return self._values[node, index]

    def _load(self, node: Node, index: Index, displacement: int | None = None) -> int:
        strays = [axis for axis, term in enumerate(index) if may_stray(term, self._nodes)]
        guard = self._inside(node, index, strays)
        return self._read(Operand(Role.LOAD, node.id, index), node.dtype, guard, displacement)

    def _inside(self, node: Node, index: Index, axes: Sequence[int]) -> int | None:
        """Whether `index` lies within the node along all of `axes`."""
        inside = None
        for axis in axes:
            dtype = self._narrowest_position(index[axis].moves, node.dims[axis])
            position = self._read(Operand(Role.POSITION, at=(index[axis],)), dtype)
            size = self._read(Operand(Role.SIZE, node.id, axis=axis), dtype)
            test = self._emit(Apply(dtypes.bool, _within, (position, size)))
            inside = (
                test if inside is None else self._emit(Apply(dtypes.bool, _both, (inside, test)))
            )
        return inside

    def _narrowest_position(self, moves: Sequence[tuple[int, int]], size: int) -> DType:
        movers = [(self._nodes[id], axis) for id, axis in moves]
        reach = size + sum(node.inputs[0].dims[axis] for node, axis in movers)
        scaled = any(abs(node.params.get("steps", {axis: 1})[axis]) > 1 for node, axis in movers)
        return dtypes.int64 if scaled or reach >= INT32_LIMIT else dtypes.int32

    def _compute(self, node: Node, index: Index) -> int:
        primitive = node.primitive
        assert primitive is not None
        lower = primitive.lowering(node.inputs)
        if lower is None:  # a view, which only moves the index
            return self._value(node.inputs[0], input_index(node, 0, index))
        self.fused[node] = None
        if is_product(node):  # the first member of its group, and so the first operand
            wide = dtypes.float32 if node.dtype.is_half else node.dtype
            total = self._read(Operand(Role.LOAD), wide)
            return self._emit(Apply(node.dtype, lower, (total,), (("dtype", node.dtype),)))
        if primitive is prims.iota:
            return self._read(Operand(Role.POSITION, at=index), dtypes.int64)
        if primitive is prims.gather:
            return self._gather(node, index, lower)
        sources = [self._value(x, input_index(node, n, index)) for n, x in enumerate(node.inputs)]
        params = tuple(node.params.items())
        if primitive is prims.place:
            inside = self._inside(node.inputs[1], moved(node, index), moved_axes(node))
            if inside is None:
                return sources[1]
            sources, params = [inside, sources[1], sources[0]], ()
        return self._emit(Apply(node.dtype, lower, tuple(sources), params, primitive.cost))

    def _gather(self, node: Node, index: Index, check: Callable[..., Any]) -> int:
        table, total, int64 = node.inputs[0], None, dtypes.int64
        at = list(input_index(node, 0, index))
        for axis, picks in enumerate(node.inputs[1:]):
            where = input_index(node, axis + 1, index)
            if takes_all_in_order(picks, table.dims[axis]):  # a loop can walk that axis
                at[axis] = next((term for term in where if term != FIXED), FIXED)
                continue
            picked = self._value(picks, where)
            size = self._read(Operand(Role.SIZE, table.id, axis=axis), int64)
            stride = self._read(Operand(Role.STRIDE, table.id, axis=axis), int64)
            checked = self._emit(Apply(int64, check, (picked, size), cost=6))
            step = self._emit(Apply(int64, _times, (checked, stride)))
            total = step if total is None else self._emit(Apply(int64, _plus, (total, step)))
        return self._load(table, tuple(at), total)
