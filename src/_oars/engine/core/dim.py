"""Sizes that are unknown while a Program is built."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable
from typing import Any

from _oars.engine.core.context import local


def _recorded(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Dim, *others: Any) -> Any:
        if not all(isinstance(other, int | float | Dim) for other in others):
            return NotImplemented
        return Dim(function, (*others, self) if reflected else (self, *others))

    return method


def _compared(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Dim, other: Any) -> Any:
        if not isinstance(other, int | float | Dim):
            return NotImplemented
        return function(0, 0) if other is self else Condition(function, (self, other))

    return method


class Dim:
    """An unknown size: `function(*operands)`, to be evaluated when the Program runs."""

    __slots__ = ("function", "operands")

    def __init__(self, function: Callable[..., Any] | None = None, operands: tuple = ()) -> None:
        self.function = function
        self.operands = operands

    __add__, __radd__ = _recorded(operator.add), _recorded(operator.add, True)
    __sub__, __rsub__ = _recorded(operator.sub), _recorded(operator.sub, True)
    __mul__, __rmul__ = _recorded(operator.mul), _recorded(operator.mul, True)
    __mod__, __rmod__ = _recorded(operator.mod), _recorded(operator.mod, True)
    __pow__, __rpow__ = _recorded(operator.pow), _recorded(operator.pow, True)
    __truediv__, __rtruediv__ = _recorded(operator.truediv), _recorded(operator.truediv, True)
    __floordiv__, __rfloordiv__ = _recorded(operator.floordiv), _recorded(operator.floordiv, True)
    __neg__, __abs__ = _recorded(operator.neg), _recorded(operator.abs)
    __eq__, __ne__ = _compared(operator.eq), _compared(operator.ne)
    __lt__, __le__ = _compared(operator.lt), _compared(operator.le)
    __gt__, __ge__ = _compared(operator.gt), _compared(operator.ge)
    __hash__ = object.__hash__

    def __index__(self) -> int:
        if (interpreter := local.context.interpreter) is not None:
            interpreter.doubt(sys._getframe(1))
        raise TypeError("this size is unknown until the Program runs, so it is no Python number")

    def __bool__(self) -> bool:
        if (interpreter := local.context.interpreter) is not None:
            interpreter.doubt(sys._getframe(1))
        return bool(self.__index__())

    def __repr__(self) -> str:
        return "-1"


class Condition(Dim):
    """A comparison with an unknown size.

    While an op infers shapes it is false, whichever way it was asked: it is not known to hold.
    So `if a != b: raise` waits until the op is replayed with real sizes.
    """

    __slots__ = ()

    def __bool__(self) -> bool:
        interpreter = local.context.interpreter
        if interpreter is None or interpreter.knows_sizes:
            return super().__bool__()
        interpreter.doubt(sys._getframe(1))
        return False


def unknown() -> Any:
    """A size that only running can tell. Typed as Any, since it stands wherever an int does."""
    return Dim()


def placeholder(value: Any) -> Any:
    """Marks an op's result as one of the right shape only, made while a size is unknown."""
    interpreter = local.context.interpreter
    return value if interpreter is None else interpreter.placeholder(value)


def is_known(*sizes: Any) -> bool:
    return not any(isinstance(size, Dim) for size in sizes)


def smallest(*sizes: int) -> int:
    return min(sizes) if is_known(*sizes) else Dim(min, sizes)  # type: ignore[return-value]


def largest(*sizes: int) -> int:
    return max(sizes) if is_known(*sizes) else Dim(max, sizes)  # type: ignore[return-value]
