"""Writes an LLVM function as text: blocks, loops and scalar arithmetic."""

import functools
import itertools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from _oars.engine.compiler.target import Target

Scalar = str | int  # an i64 register or constant

# A thread's stack may be as small as 128 KiB, so the launcher lends each thread scratch memory.
SCRATCH_BYTES = 8 << 20
_FRAME_BYTES = SCRATCH_BYTES // 2  # for a kernel, and again for its epilogue
_STACK_SLOT_BYTES = 512
_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "ptr": 64}


def _size_of(type: str) -> int:
    """Of a scalar, or of vectors or arrays of one."""
    *counts, scalar = re.findall(r"\w+", type.replace(" x ", " "))
    return math.prod(map(int, counts)) * -(-(_BITS.get(scalar) or int(scalar[1:])) // 8)


class Function:
    def __init__(self, target: Target, signature: str) -> None:
        self.target = target
        self.block = "entry"
        self._signature = signature
        self._numbers = itertools.count()
        self._slots: list[str] = []
        self._scratch_used = 0
        self._lines: list[str] = []
        self._declarations: dict[str, None] = {}

    def name(self, prefix: str = "%v") -> str:
        return f"{prefix}{next(self._numbers)}"

    def do(self, statement: str) -> None:
        self._lines.append(f"  {statement}")

    def value(self, expression: str) -> str:
        name = self.name()
        self._lines.append(f"  {name} = {expression}")
        return name

    def call(self, result: str, function: str, *arguments: tuple[str, Scalar]) -> str:
        """Each argument is a type and a value."""
        types = ", ".join(type.split(" align ")[0] for type, _ in arguments)
        self._declarations[f"declare {result} @{function}({types})"] = None
        call = f"call {result} @{function}({', '.join(f'{t} {v}' for t, v in arguments)})"
        if result != "void":
            return self.value(call)
        self.do(call)
        return ""

    def slot(self, type: str, count: int = 1) -> str:
        """Room until the function returns: a little on the stack, and more in `%scratch`.

        LLVM keeps a single value in a register instead.
        """
        name, size = self.name(), _size_of(type) * count
        is_small = count == 1 or size <= _STACK_SLOT_BYTES
        if is_small or self.target.is_gpu or self._scratch_used + size > _FRAME_BYTES:
            self._slots.append(f"  {name} = alloca {type}, i64 {count}, align 64")
        else:
            self._slots.append(
                f"  {name} = getelementptr i8, ptr %scratch, i64 {self._scratch_used}"
            )
            self._scratch_used += -(-size // 64) * 64
        return name

    def callee_scratch(self) -> str:
        """The scratch memory for a kernel that this one calls."""
        return self.element("i8", "%scratch", _FRAME_BYTES)

    def shared(self, type: str) -> str:
        """Room that the threads of a GPU's block have in common, one for each type."""
        name = "@shared_" + type.strip("[]").replace(" ", "")
        self._declarations[f"{name} = internal addrspace(3) global {type} undef, align 16"] = None
        return self.value(f"addrspacecast ptr addrspace(3) {name} to ptr")

    def load(self, type: str, pointer: str) -> str:
        return self.value(f"load {type}, ptr {pointer}")

    def store(self, type: str, value: Scalar, pointer: str) -> None:
        self.do(f"store {type} {value}, ptr {pointer}")

    def element(self, type: str, pointer: str, index: Scalar) -> str:
        return self.value(f"getelementptr {type}, ptr {pointer}, i64 {index}")

    def integer(self, operation: str, x: Scalar, y: Scalar) -> str:
        if operation in ("smin", "smax"):
            return self.call("i64", f"llvm.{operation}.i64", ("i64", x), ("i64", y))
        return self.value(f"{operation} i64 {x}, {y}")

    def ceil_divide(self, x: Scalar, y: Scalar) -> str:
        return self.integer("udiv", self.integer("add", x, self.integer("sub", y, 1)), y)

    def dot(self, xs: Sequence[Scalar], ys: Sequence[Scalar]) -> str:
        products = [self.integer("mul", x, y) for x, y in zip(xs, ys, strict=True)]
        return functools.reduce(lambda x, y: self.integer("add", x, y), products)

    def all(self, conditions: Sequence[str]) -> str:
        return functools.reduce(lambda x, y: self.value(f"and i1 {x}, {y}"), conditions)

    def start(self, label: str) -> None:
        self._lines.append(f"{label}:")
        self.block = label

    def jump(self, label: str) -> None:
        self.do(f"br label %{label}")

    def branch(self, condition: str, then: str, otherwise: str) -> None:
        self.do(f"br i1 {condition}, label %{then}, label %{otherwise}")

    @contextmanager
    def when(self, condition: str, rarely: bool = False) -> Iterator[None]:
        then, done = self.name("then"), self.name("done")
        if rarely:
            condition = self.call("i1", "llvm.expect.i1", ("i1", condition), ("i1", 0))
        self.branch(condition, then, done)
        self.start(then)
        yield
        self.jump(done)
        self.start(done)

    @contextmanager
    def loop(self, start: Scalar, stop: Scalar, step: Scalar = 1) -> Iterator[str]:
        """Like `for counter in range(start, stop, step)`."""
        body, latch, done = self.name("loop"), self.name("latch"), self.name("done")
        counter, following, before = self.name(), self.name(), self.block
        self.branch(self.integer("icmp slt", start, stop), body, done)
        self.start(body)
        self.do(f"{counter} = phi i64 [{start}, %{before}], [{following}, %{latch}]")
        yield counter
        self.jump(latch)
        self.start(latch)
        self.do(f"{following} = add nsw i64 {counter}, {step}")
        self.branch(self.integer("icmp slt", following, stop), body, done)
        self.start(done)

    @contextmanager
    def strides_through(self, count: Scalar) -> Iterator[tuple[str, Callable[[Scalar], None]]]:
        """A loop from 0 to `count`, whose body gets the counter and says how far to advance it."""
        test, body, done = self.name("test"), self.name("loop"), self.name("done")
        slot = self.slot("i64")
        self.store("i64", 0, slot)
        self.jump(test)
        self.start(test)
        counter = self.load("i64", slot)
        self.branch(self.integer("icmp slt", counter, count), body, done)
        self.start(body)
        yield counter, lambda step: self.store("i64", self.integer("add", counter, step), slot)
        self.jump(test)
        self.start(done)

    def __str__(self) -> str:
        width = 8 * self.target.vector_bytes
        attributes = f'nounwind "min-legal-vector-width"="{width}" "prefer-vector-width"="{width}"'
        head = f"define {self._signature} {attributes} {{"
        return "\n".join([*self._declarations, head, "entry:", *self._slots, *self._lines, "}\n"])
