"""What a lowering is written with: vectors of lanes, and a Builder that emits code for them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np

LaneType: TypeAlias = np.dtype[Any]
BOOL, I32, I64, U32, U64, F32, F64 = map(np.dtype, ("?", "i4", "i8", "u4", "u8", "f4", "f8"))

Values = TypeVar("Values", "Lanes", "tuple[Lanes, ...]")


class Builder(Protocol):
    """Emits operations on vectors of one width, which a lowering never needs to know."""

    def constant(self, value: float, type: LaneType) -> Lanes: ...

    def binary(self, operator: str, x: Lanes, y: Lanes) -> Lanes:
        """Python's `operator`. Integer `/` and `%` truncate, and must not be given a 0 divisor."""

    def select(self, condition: Lanes, x: Lanes | float, y: Lanes | float) -> Lanes: ...

    def convert(self, x: Lanes, type: LaneType) -> Lanes:
        """By value. A float must be in the range of an integer type."""

    def reinterpret(self, x: Lanes, type: LaneType) -> Lanes: ...

    def call(self, function: str, *operands: Lanes) -> Lanes:
        """A function of C's math.h: an instruction where there is one, else a call per lane."""

    def multiply_add(self, x: Lanes, y: Lanes | float, z: Lanes | float) -> Lanes:
        """`x * y + z`, rounded once or twice, whichever is faster. `call("fma")` rounds once."""

    def rarely(self, condition: Lanes, special: Callable[[], Values], usual: Values) -> Values:
        """`select(condition, special(), usual)`, skipping `special` when no lane needs it."""

    def repeat(self, step: Callable[..., tuple[Lanes, ...]], *state: Lanes) -> tuple[Lanes, ...]:
        """Replace `state` by `step(*state)`, until its first item is zero in every lane."""

    def give_up_if(self, condition: Lanes) -> None:
        """If `condition` holds in a lane in use, the references redo the work, or raise."""


def _operator(symbol: str, reflected: bool = False) -> Callable[[Lanes, Lanes | float], Lanes]:
    def method(self: Lanes, other: Lanes | float) -> Lanes:
        other = self.like(other)
        return self.builder.binary(symbol, *((other, self) if reflected else (self, other)))

    return method


class Lanes:
    """A vector in generated code. Operators emit instructions; a Python number is a constant."""

    __slots__ = ("builder", "name", "type")

    def __init__(self, builder: Builder, type: LaneType, name: str) -> None:
        self.builder = builder
        self.type = type
        self.name = name

    def like(self, value: Lanes | float) -> Lanes:
        return value if isinstance(value, Lanes) else self.builder.constant(value, self.type)

    @property
    def is_float(self) -> bool:
        return self.type.kind == "f"

    def to(self, type: LaneType) -> Lanes:
        return self.builder.convert(self, type)

    def view(self, type: LaneType) -> Lanes:
        return self.builder.reinterpret(self, type)

    @property
    def bits(self) -> Lanes:
        """A float's representation, as an unsigned integer."""
        return self.view(U32 if self.type == F32 else U64)

    __add__, __radd__ = _operator("+"), _operator("+", True)
    __sub__, __rsub__ = _operator("-"), _operator("-", True)
    __mul__, __rmul__ = _operator("*"), _operator("*", True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", True)
    __mod__ = _operator("%")
    __and__, __or__, __xor__ = _operator("&"), _operator("|"), _operator("^")
    __lshift__, __rshift__ = _operator("<<"), _operator(">>")
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _operator("=="), _operator("!=")  # type: ignore[assignment]

    def __neg__(self) -> Lanes:
        return self.builder.call("neg", self) if self.is_float else 0 - self

    def __invert__(self) -> Lanes:
        return self ^ -1

    def __abs__(self) -> Lanes:
        if self.is_float:
            return self.builder.call("fabs", self)
        return self.builder.select(self < 0, -self, self)

    def __bool__(self) -> bool:
        raise TypeError("a lowering cannot branch on lanes; use select")
