"""The Builder that lowerings are given: vector arithmetic as LLVM text."""

import struct
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from _oars.engine.compiler.ir import Function, Scalar
from _oars.engine.core.lanes import BOOL, F32, I32, I64, Lanes, LaneType, Values

# For floats, signed integers, unsigned integers and booleans.
_INSTRUCTIONS = {
    "+": ("fadd", "add", "add", "or"),
    "-": ("fsub", "sub", "sub", "xor"),
    "*": ("fmul", "mul", "mul", "and"),
    "/": ("fdiv", "sdiv", "udiv", None),
    "%": ("frem", "srem", "urem", None),
    "&": (None, "and", "and", "and"),
    "|": (None, "or", "or", "or"),
    "^": (None, "xor", "xor", "xor"),
    "<<": (None, "shl", "shl", None),
    ">>": (None, "ashr", "lshr", None),
    "==": ("fcmp oeq", "icmp eq", "icmp eq", "icmp eq"),
    "!=": ("fcmp une", "icmp ne", "icmp ne", "icmp ne"),
    "<": ("fcmp olt", "icmp slt", "icmp ult", "icmp ult"),
    "<=": ("fcmp ole", "icmp sle", "icmp ule", "icmp ule"),
    ">": ("fcmp ogt", "icmp sgt", "icmp ugt", "icmp ugt"),
    ">=": ("fcmp oge", "icmp sge", "icmp uge", "icmp uge"),
}


def scalar_type(type: LaneType) -> str:
    if type.kind == "f":
        return {2: "half", 4: "float", 8: "double"}[type.itemsize]
    return "i1" if type == BOOL else f"i{8 * type.itemsize}"


class VectorBuilder:
    """`width` lanes at a time, of which those in `active` (all, if None) hold real elements."""

    def __init__(self, function: Function) -> None:
        self.function = function
        self.width = 1
        self.count: str | None = None
        self.active: Lanes | None = None
        self.gave_up = function.slot("i1")
        function.store("i1", 0, self.gave_up)

    @contextmanager
    def lanes(self, width: int, count: str | None = None) -> Iterator[None]:
        """With a `count`, only so many lanes, from the first on, are active."""
        before = self.width, self.count, self.active
        self.width, self.count = width, count
        self.active = None if count is None else self.first_lanes(count)
        yield
        self.width, self.count, self.active = before

    def vector_type(self, type: LaneType) -> str:
        return f"<{self.width} x {scalar_type(type)}>"

    def mangled(self, type: LaneType) -> str:
        """The type's name within an intrinsic's."""
        element = f"f{8 * type.itemsize}" if type.kind == "f" else scalar_type(type)
        return f"v{self.width}{element}"

    def typed(self, x: Lanes) -> str:
        return f"{self.vector_type(x.type)} {x.name}"

    def emit(self, type: LaneType, expression: str) -> Lanes:
        return Lanes(self, type, self.function.value(expression))

    def constant(self, value: float, type: LaneType) -> Lanes:
        if type.kind == "f":
            rounded = float(np.float32(value)) if type == F32 else value
            text = "0x" + struct.pack(">d", rounded).hex()
        else:
            text = str(int(value) % (2 if type == BOOL else 1 << 8 * type.itemsize))
        return Lanes(self, type, f"splat ({scalar_type(type)} {text})")

    def lane_numbers(self, type: LaneType) -> Lanes:
        numbers = ", ".join(f"{scalar_type(type)} {lane}" for lane in range(self.width))
        return Lanes(self, type, f"<{numbers}>")

    def first_lanes(self, count: Scalar) -> Lanes:
        return self.lane_numbers(I32) < self.spread(count).to(I32)

    def spread(self, scalar: Scalar, type: LaneType = I64) -> Lanes:
        """A scalar register, in every lane."""
        element = scalar_type(type)
        one = f"insertelement <1 x {element}> poison, {element} {scalar}, i64 0"
        return self.splat(self.emit(type, one))

    def splat(self, x: Lanes) -> Lanes:
        """A one-lane vector, in every lane."""
        return self.shuffle(1, [0] * self.width, x)

    def first(self, x: Lanes) -> str:
        return self.function.value(f"extractelement {self.typed(x)}, i64 0")

    def shuffle(self, width: int, picks: Iterable[int], x: Lanes, y: Lanes | None = None) -> Lanes:
        """The lanes `picks` of x followed by y, which have `width` lanes each."""
        type, mask = f"<{width} x {scalar_type(x.type)}>", [f"i32 {pick}" for pick in picks]
        operands = f"{type} {x.name}, {type} {'poison' if y is None else y.name}"
        return self.emit(
            x.type, f"shufflevector {operands}, <{len(mask)} x i32> <{', '.join(mask)}>"
        )

    def binary(self, operator: str, x: Lanes, y: Lanes) -> Lanes:
        instruction = _INSTRUCTIONS[operator]["fiub".index(x.type.kind)]
        assert instruction and x.type == y.type, f"{x.type} {operator} {y.type}"
        type = BOOL if "cmp" in instruction else x.type
        return self.emit(type, f"{instruction} {self.typed(x)}, {y.name}")

    def select(self, condition: Lanes, x: Lanes | float, y: Lanes | float) -> Lanes:
        model = x if isinstance(x, Lanes) else y
        assert isinstance(model, Lanes)
        choices = f"{self.typed(model.like(x))}, {self.typed(model.like(y))}"
        return self.emit(model.type, f"select {self.typed(condition)}, {choices}")

    def convert(self, x: Lanes, type: LaneType) -> Lanes:
        if scalar_type(x.type) == scalar_type(type):
            return Lanes(self, type, x.name)
        grows, signed = x.type == BOOL or type.itemsize > x.type.itemsize, x.type.kind == "i"
        if x.is_float and type.kind == "f":
            instruction = "fpext" if grows else "fptrunc"
        elif x.is_float:
            instruction = "fptosi"
        elif type.kind == "f":
            instruction = "sitofp" if signed else "uitofp"
        else:
            instruction = ("sext" if signed else "zext") if grows else "trunc"
        return self.emit(type, f"{instruction} {self.typed(x)} to {self.vector_type(type)}")

    def reinterpret(self, x: Lanes, type: LaneType) -> Lanes:
        return self.emit(type, f"bitcast {self.typed(x)} to {self.vector_type(type)}")

    def call(self, function: str, *operands: Lanes) -> Lanes:
        type = operands[0].type
        if function == "neg":
            return self.emit(type, f"fneg {self.typed(operands[0])}")
        vector = self.vector_type(type)
        arguments = [(vector, each.name) for each in operands]
        intrinsic = f"llvm.{function}.{self.mangled(type)}"
        return Lanes(self, type, self.function.call(vector, intrinsic, *arguments))

    def multiply_add(self, x: Lanes, y: Lanes | float, z: Lanes | float) -> Lanes:
        return self.call("fmuladd", x, x.like(y), x.like(z))

    def multiply_pairs(self, x: Lanes, y: Lanes, total: Lanes) -> Lanes:
        """Each lane of `x` and `y` holds two bfloat16s, and both products are added to `total`.

        The instruction takes subnormals for zeros.
        """
        if "+avx512bf16" not in self.function.target.features.split(","):
            total = self.multiply_add(
                (x.bits >> 16 << 16).view(F32), (y.bits >> 16 << 16).view(F32), total
            )
            return self.multiply_add((x.bits << 16).view(F32), (y.bits << 16).view(F32), total)
        f, floats, halves = self.function, self.vector_type(F32), f"<{2 * self.width} x bfloat>"
        factors = [(halves, f.value(f"bitcast {self.typed(z)} to {halves}")) for z in (y, x)]
        intrinsic = f"llvm.x86.avx512bf16.dpbf16ps.{32 * self.width}"
        return Lanes(self, F32, f.call(floats, intrinsic, (floats, total.name), *factors))

    def settle(self, *values: Lanes) -> None:
        """Have these computed before any later load. It takes no instruction.

        Left to itself, LLVM may move the loads of a register tile up until the registers spill.
        """
        if kind := self.function.target.register_class:
            operands = ", ".join(map(self.typed, values))
            constraints = ",".join([kind] * len(values) + ["~{memory}"])
            self.function.do(f'call void asm sideeffect "", "{constraints}"({operands})')

    def any(self, condition: Lanes) -> str:
        """Whether the condition holds in an active lane, as an i1 register."""
        if self.active is not None:
            condition = condition & self.active
        argument = self.vector_type(BOOL), condition.name
        return self.function.call("i1", f"llvm.vector.reduce.or.{self.mangled(BOOL)}", argument)

    def rarely(self, condition: Lanes, special: Callable[[], Values], usual: Values) -> Values:
        if isinstance(usual, Lanes):
            return self.rarely(condition, lambda: (special(),), (usual,))[0]
        variables = [Variable(self, each) for each in usual]
        with self.function.when(self.any(condition), rarely=True):
            for variable, value, otherwise in zip(variables, special(), usual):
                variable.set(self.select(condition, value, otherwise))
        return tuple(variable.get() for variable in variables)

    def repeat(self, step: Callable[..., tuple[Lanes, ...]], *state: Lanes) -> tuple[Lanes, ...]:
        function, variables = self.function, [Variable(self, each) for each in state]
        test, body, done = function.name("test"), function.name("body"), function.name("done")
        function.jump(test)
        function.start(test)
        state = tuple(variable.get() for variable in variables)
        function.branch(self.any(state[0] != 0), body, done)
        function.start(body)
        for variable, value in zip(variables, step(*state)):
            variable.set(value)
        function.jump(test)
        function.start(done)
        return state

    def give_up_if(self, condition: Lanes) -> None:
        with self.function.when(self.any(condition), rarely=True):
            self.function.store("i1", 1, self.gave_up)

    def finish(self) -> None:
        """Return 1 from the function if any lowering gave up, else 0."""
        flag = self.function.load("i1", self.gave_up)
        self.function.do(f"ret i32 {self.function.value(f'zext i1 {flag} to i32')}")


class Variable:
    """A vector that can be assigned again."""

    def __init__(self, builder: VectorBuilder, value: Lanes) -> None:
        self._builder, self._type = builder, value.type
        self._vector = builder.vector_type(value.type)
        self._slot = builder.function.slot(self._vector)
        self.set(value)

    def set(self, value: Lanes) -> None:
        self._builder.function.store(self._vector, value.name, self._slot)

    def get(self) -> Lanes:
        return Lanes(
            self._builder, self._type, self._builder.function.load(self._vector, self._slot)
        )
