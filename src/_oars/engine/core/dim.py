"""Numbers that are unknown until a Program or an exported model runs, such as a batch's size.

An integer is kept as a polynomial over whatever cannot be simplified, and equal expressions are one
object. With the bounds that each carries, that proves most comparisons. Any other is a Condition.
"""

from __future__ import annotations

import itertools
import math
import operator
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from _oars.engine.core.context import local
from _oars.engine.core.symbols import unbranched

Bounds = tuple[float, float]
Terms = dict[tuple["Dim", ...], int]  # the coefficient of each product; that of () is the constant

ANY: Bounds = (-math.inf, math.inf)
SIZE: Bounds = (0, math.inf)
_INTERNED: weakref.WeakValueDictionary[Any, Dim] = weakref.WeakValueDictionary()
_serials = itertools.count()
_serial = operator.attrgetter("serial")


def _methods(function: Callable[..., Any], simplify: Any = None) -> tuple[Any, Any]:
    """The method for an operator, and its reflection. `simplify` takes integers."""

    def method(a: Any, b: Any) -> Any:
        if not (isinstance(a, int | float | Dim) and isinstance(b, int | float | Dim)):
            return NotImplemented
        if simplify and is_whole(a) and is_whole(b):
            return simplify(a, b)
        is_power = function is operator.pow and is_whole(a) and is_whole(b) and surely(b >= 0)
        return _interned(function, (a, b), whole=is_power)

    return method, lambda self, other: method(other, self)


def _compared(function: Callable[..., bool]) -> Any:
    def method(self: Dim, other: Any) -> Any:
        if not isinstance(other, int | float | Dim):
            return NotImplemented
        left: Any = self
        if self.whole and is_whole(other):  # as an expression with no constant, against a number
            terms = dict(_terms(self - other))
            other = -terms.pop((), 0)
            left = _polynomial(terms)
        outcome = None if isinstance(other, Dim) else _decided(function, bounds(left), other)
        return (
            _interned(function, (left, other), (0, 1), kind=Condition)
            if outcome is None
            else outcome
        )

    return method


def _decided(function: Callable[..., bool], within: Bounds, number: float) -> bool | None:
    """The outcome of a comparison with `number`, if it is the same for all values `within`."""
    low, high = within
    tried = (low, high, number) if low <= number <= high else within
    outcomes = {function(each, number) for each in tried}
    return outcomes.pop() if len(outcomes) == 1 else None


def _add(a: Any, b: Any, sign: int = 1) -> Any:
    terms = dict(_terms(a))
    for factors, count in _terms(b).items():
        terms[factors] = terms.get(factors, 0) + sign * count
    return _polynomial(terms)


def _multiply(a: Any, b: Any) -> Any:
    terms: Terms = {}
    for (ours, m), (theirs, n) in itertools.product(_terms(a).items(), _terms(b).items()):
        factors = tuple(sorted(ours + theirs, key=_serial))
        terms[factors] = terms.get(factors, 0) + m * n
    return _polynomial(terms)


def _split(a: Any, b: Any) -> tuple[Any, Any]:
    """`q` and `r` with `a == q * b + r`, where `q` takes the terms that `b` divides."""
    if a is b or len(_terms(b)) != 1:
        return (1, 0) if a is b else (0, a)
    ((divisors, by),) = _terms(b).items()
    quotient: Terms = {}
    for factors, count in _terms(a).items():
        if Counter(divisors) <= Counter(factors) and not (factors and count % by):
            quotient[tuple((Counter(factors) - Counter(divisors)).elements())] = count // by
    whole = _polynomial(quotient)
    return whole, a - whole * b


def _floor_divide(a: Any, b: Any) -> Any:
    whole, rest = _split(a, b)
    if is_known(rest, b) or surely(rest == 0):
        return whole + (rest and rest // b)
    low, high = bounds(rest)
    if isinstance(b, int) and b > 0:
        within = tuple(end if math.isinf(end) else end // b for end in (low, high))
    else:
        within = (0, high) if low >= 0 and surely(b >= 0) else ANY
    return whole + _interned(operator.floordiv, (rest, b), within)


def _remainder(a: Any, b: Any) -> Any:
    rest = _split(a, b)[1]
    if is_known(rest, b):
        return rest % b
    if surely(rest == 0) or (surely(rest >= 0) and surely(rest < b)):
        return rest
    return _interned(
        operator.mod, (rest, b), (0, max(bounds(b)[1] - 1, 0)) if surely(b >= 0) else ANY
    )


class Dim:
    """An unknown number: `function(*operands)`, or with no function one that only running tells."""

    __slots__ = ("__weakref__", "bounds", "function", "operands", "serial", "terms", "whole")

    def __init__(
        self,
        function: Callable[..., Any] | None = None,
        operands: tuple = (),
        bounds: Bounds = SIZE,
        whole: bool = True,
    ) -> None:
        self.function, self.operands, self.bounds, self.whole = function, operands, bounds, whole
        self.serial = next(_serials)
        self.terms: Terms | None = None  # if it is a sum or a product

    __add__, __radd__ = _methods(operator.add, _add)
    __sub__, __rsub__ = _methods(operator.sub, lambda a, b: _add(a, b, -1))
    __mul__, __rmul__ = _methods(operator.mul, _multiply)
    __mod__, __rmod__ = _methods(operator.mod, _remainder)
    __floordiv__, __rfloordiv__ = _methods(operator.floordiv, _floor_divide)
    __truediv__, __rtruediv__ = _methods(operator.truediv)
    __pow__, __rpow__ = _methods(operator.pow)
    __eq__, __ne__ = _compared(operator.eq), _compared(operator.ne)
    __lt__, __le__ = _compared(operator.lt), _compared(operator.le)
    __gt__, __ge__ = _compared(operator.gt), _compared(operator.ge)
    __hash__ = object.__hash__

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self: Any) -> Any:
        return largest(self, -self)

    def __floor__(self) -> Any:
        return self if self.whole else _interned(math.floor, (self,))

    def __ceil__(self) -> Any:
        return self if self.whole else _interned(math.ceil, (self,))

    def __index__(self) -> int:
        return _asked(self)

    def __bool__(self) -> bool:
        condition = self if type(self) is Condition else self != 0
        return condition if type(condition) is bool else _asked(condition)

    def __repr__(self) -> str:
        return "-1"


class Condition(Dim):
    """A comparison that may go either way. Only the tracer answers one, and it records that."""

    __slots__ = ()
    function: Callable[..., bool]

    def given(self, answers: dict[Condition, bool]) -> bool | None:
        """The outcome that follows from those of other Conditions, if one does."""
        subject, number = self.operands
        if self in answers or not (subject.whole and type(number) is int):
            return answers.get(self)
        facts = [x for x in answers if x.operands[0] is subject and type(x.operands[1]) is int]
        # Each comparison keeps its outcome between the numbers that are compared with.
        marks = [number, *(x.operands[1] for x in facts)]
        outcomes = {
            self.function(value, number)
            for value in {mark + step for mark in marks for step in (-1, 0, 1)}
            if subject.bounds[0] <= value <= subject.bounds[1]
            and all(x.function(value, x.operands[1]) == answers[x] for x in facts)
        }
        return outcomes.pop() if len(outcomes) == 1 else None


_UNKNOWN = frozenset({Dim, Condition})


def _asked(number: Dim) -> Any:
    interpreter = local.context.interpreter
    if interpreter is None:
        raise UnknownSize
    return interpreter.value_of(number, sys._getframe(2))


class UnknownSize(TypeError):
    def __init__(self, message: str = "") -> None:
        super().__init__(
            message or "this size is unknown until the Program runs, so it is no Python number"
        )


UnknownSize.__name__ = "TypeError"  # what a log should show


def _interned(
    function: Any, operands: tuple, within: Any = ANY, whole: bool = True, kind: type[Dim] = Dim
) -> Any:
    if whole and within[0] == within[1]:
        return int(within[0])
    key = (function, *[x.serial if isinstance(x, Dim) else (type(x), x) for x in operands])
    found = _INTERNED.get(key)
    return (
        _INTERNED.setdefault(key, kind(function, operands, within, whole))
        if found is None
        else found
    )


def _terms(number: Any) -> Terms:
    if isinstance(number, Dim):
        return number.terms or {(number,): 1}
    return {(): int(number)} if number else {}


def total(*numbers: Any) -> Any:
    return sum(numbers)


def product(*numbers: Any) -> Any:
    return math.prod(numbers)


def _monomial(factors: tuple[Dim, ...], count: int) -> Any:
    if not factors or (count == 1 and len(factors) == 1):
        return factors[0] if factors else count
    ends: Sequence[float] = (count, count)
    for factor in factors:
        ends = [a * b if a and b else 0 for a in (min(ends), max(ends)) for b in factor.bounds]
    made = _interned(product, factors + (count,) * (count != 1), (min(ends), max(ends)))
    made.terms = {factors: count}
    return made


def _polynomial(terms: Terms) -> Any:
    ordered = sorted(terms, key=lambda factors: list(map(_serial, factors)), reverse=True)
    terms = {factors: terms[factors] for factors in ordered if terms[factors]}
    parts = tuple(itertools.starmap(_monomial, terms.items()))
    if len(parts) < 2:
        return parts[0] if parts else 0
    made = _interned(total, parts, tuple(map(sum, zip(*map(bounds, parts)))))
    made.terms = terms
    return made


def bounds(number: Any) -> Bounds:
    return number.bounds if isinstance(number, Dim) else (number, number)


def is_whole(number: Any) -> bool:
    return number.whole if isinstance(number, Dim) else isinstance(number, int)


def is_known(*sizes: Any) -> bool:
    return _UNKNOWN.isdisjoint(map(type, sizes))


def surely(condition: Any) -> bool:
    """Whether a comparison is proved. For a short cut, where the long way is right in any case."""
    return not isinstance(condition, Dim) and bool(condition)


def divides(factor: Any, number: Any) -> bool:
    """Whether an unknown `factor` is one of the expression `number`."""
    return isinstance(factor, Dim) and surely(number % factor == 0)


def unknown() -> Any:
    """A size that only running can tell. Typed as Any, since it stands wherever an int does."""
    return Dim()


def placeholder(value: Any) -> Any:
    """Marks an op's result as one of the right shape only, made while a size is unknown."""
    interpreter = local.context.interpreter
    return value if interpreter is None else interpreter.guess(value, keeps_sizes=True)


def _extreme(function: Any, choose: Any, beats: Any, numbers: Sequence[Any]) -> Any:
    kept: list[Any] = []
    for number in numbers:
        if not any(surely(beats(each, number)) for each in kept):
            kept = [*(each for each in kept if not surely(beats(number, each))), number]
    if len(kept) == 1:
        return kept[0]
    within = tuple(map(choose, zip(*map(bounds, kept))))
    return _interned(function, tuple(kept), within, all(map(is_whole, kept)))


def _least(*numbers: Any) -> Any:
    return min(numbers)


def _most(*numbers: Any) -> Any:
    return max(numbers)


def smallest(*sizes: int) -> int:
    return (
        unbranched(_least, *sizes)
        if is_known(*sizes)
        else _extreme(smallest, min, operator.le, sizes)
    )


def largest(*sizes: int) -> int:
    return (
        unbranched(_most, *sizes)
        if is_known(*sizes)
        else _extreme(largest, max, operator.ge, sizes)
    )


def broadcast_size(*sizes: Any) -> Any:
    """What sizes come to that are equal or 1. A known one settles it."""
    parts: set[Dim] = set()
    for size in sizes:
        if isinstance(size, Dim):
            parts.update(size.operands if size.function is broadcast_size else [size])
        elif size != 1:
            return size
    if len(parts) < 2:
        return parts.pop() if parts else 1
    return _interned(broadcast_size, tuple(sorted(parts, key=_serial)), SIZE)


def requested(entry: Any) -> Any:
    """The size that a reshape makes of an entry of its shape, where 0 and -1 have meanings."""
    return Dim(requested, (entry,))
