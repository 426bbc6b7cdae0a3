"""An ONNX graph while it is built: its values, operators and blocks."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import Shape

if TYPE_CHECKING:
    from _oars.onnx.emitter import Emitter


class Unexportable(Exception):
    """No operator that ONNX Runtime runs says this. The message, if there is one, says why."""


def _arithmetic(name: str) -> tuple[Any, Any]:
    """The method for an operator, and its reflection."""
    return (lambda x, y: x.e.op(name, x, x.like(y))), (lambda x, y: x.e.op(name, x.like(y), x))


@dataclass(eq=False, frozen=True)
class Term:
    """A value of the graph. Its operators are ONNX's, so `/` truncates integers."""

    e: Emitter
    name: str
    dims: Shape
    dtype: DType
    value: np.ndarray | None = None  # of a constant or a weight
    fill: Term | None = None  # the one element that it repeats
    is_iota: bool = False  # its elements are 0, 1, 2 and so on

    @property
    def ndim(self) -> int:
        return len(self.dims)

    def like(self, other: Any) -> Term:
        """A number, known or not, in this dtype. A Term stays as it is."""
        return other if isinstance(other, Term) else self.e.number(other, self.dtype)

    def cast(self, dtype: DType) -> Term:
        if dtype is self.dtype:
            return self
        if self.value is not None and self.ndim < 2:
            with np.errstate(all="ignore"):
                return self.e.constant(self.value.astype(dtype.numpy))
        return self.e.op("Cast", self, dtype=dtype, to=dtype)

    def apply(self, name: str, **attributes: Any) -> Term:
        return self.e.op(name, self, **attributes)

    __add__, __radd__ = _arithmetic("Add")
    __sub__, __rsub__ = _arithmetic("Sub")
    __mul__, __rmul__ = _arithmetic("Mul")
    __truediv__, __rtruediv__ = _arithmetic("Div")
    __and__, __or__, __xor__ = (_arithmetic(name)[0] for name in ("And", "Or", "Xor"))

    def __neg__(self) -> Term:
        return self.apply("Neg")

    def __abs__(self) -> Term:
        return self.apply("Abs")

    def __invert__(self) -> Term:
        return self.apply("Not")

    def _compared(self, name: str, other: Any) -> Term:
        return self.e.op(name, self, self.like(other), dtype=dtypes.bool)

    def equals(self, other: Any) -> Term:
        return self._compared("Equal", other)

    def __lt__(self, other: Any) -> Term:
        return self._compared("Less", other)

    def __gt__(self, other: Any) -> Term:
        return self._compared("Greater", other)

    def __le__(self, other: Any) -> Term:
        if self.e.opset >= 12:
            return self._compared("LessOrEqual", other)
        return (self < other) | self.equals(other)

    def __ge__(self, other: Any) -> Term:
        return self.like(other) <= self

    def is_nan(self) -> Term:
        return ~self.equals(self)

    def choose(self, x: Any, y: Any) -> Term:
        """`x` where this holds, and else `y`. One of them may be a number."""
        known = x if isinstance(x, Term) else y
        return self.e.op("Where", self, known.like(x), known.like(y))

    def at_least(self, other: Any) -> Term:
        if self.dtype.is_inexact:
            return self.e.op("Max", self, self.like(other))
        return (self < other).choose(other, self)  # opset 11's Max takes no integers

    def at_most(self, other: Any) -> Term:
        if self.dtype.is_inexact:
            return self.e.op("Min", self, self.like(other))
        return (self > other).choose(other, self)


@dataclass
class Operator:
    type: str
    inputs: list[Term | None]
    outputs: list[Term]
    attributes: dict[str, Any]
    since: int = (
        0  # the first opset with this meaning, where the operator's schema does not show it
    )
    label: str = ""  # its name, which a runtime's errors show

    @property
    def blocks(self) -> list[Block]:
        return [each for each in self.attributes.values() if isinstance(each, Block)]


@dataclass
class Block:
    """The model's graph, or an arm or a body within it."""

    inputs: list[Term] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    outputs: list[Term] = field(default_factory=list)
    checks: list[Term] = field(default_factory=list)  # each is True, or fails as it is computed

    def walk(self) -> Iterator[Operator]:
        for operator in self.operators:
            yield operator
            for block in operator.blocks:
                yield from block.walk()

    def prune(self, needed: set[str]) -> None:
        """Keep what the outputs need, and add the names that it reads to `needed`."""
        kept = []
        needed.update(each.name for each in self.outputs)
        for operator in reversed(self.operators):
            if any(each.name in needed for each in operator.outputs):
                kept.append(operator)
                needed.update(each.name for each in operator.inputs if each)
                for block in operator.blocks:
                    block.prune(needed)
        self.operators = kept[::-1]
