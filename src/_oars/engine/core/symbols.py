"""Numbers that code computes with once, for all the values that lead it the same way.

A Symbol has an example value, and acts as that. But arithmetic on it is recorded in its Scope, and
so is the outcome of each comparison, as a condition. Anything else that is asked of it records the
condition that it keeps its value. So whatever was made from Symbols holds for any numbers that meet
the conditions, once the Symbols in it are replaced by what they then come to.
"""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

_serials = itertools.count()
_USES = 10  # of a substitution, which together cost about what compiling it does


def _text(operand: Any) -> str | None:
    if type(operand) is Symbol:
        return operand.name
    if isinstance(operand, np.integer | np.float64):
        operand = operand.item()
    if type(operand) in (int, bool, float):
        return f"({operand!r})" if operand == operand else "nan"
    return None


def example_of(operand: Any) -> Any:
    return operand.value if type(operand) is Symbol else operand


def _arithmetic(sign: str, function: Any, neutral: int | None = None) -> tuple[Any, Any]:
    """The method for an operator, and its reflection."""

    def method(self: Symbol, other: Any, reflected: bool = False) -> Any:
        kind, answers = type(other), self.scope.answers
        if kind is not int and (kind is not Symbol or other.scope is not self.scope):
            return computed(self, other, reflected)
        key = self.name, sign, other if kind is int else other.name, reflected
        if key not in answers:
            answers[key] = computed(self, other, reflected)
        return answers[key]

    def computed(self: Symbol, other: Any, reflected: bool) -> Any:
        if (text := self.scope.text_of(other)) is None:
            return NotImplemented
        are_ints = type(other) is int and type(self.value) is int
        if are_ints and other == neutral and (not reflected or sign in "+*"):
            return self
        if reflected:
            value = function(example_of(other), self.value)
            return self.scope.derived(f"{text} {sign} {self.name}", value)
        return self.scope.derived(
            f"{self.name} {sign} {text}", function(self.value, example_of(other))
        )

    return method, lambda self, other: method(self, other, True)


def _comparison(sign: str, function: Any) -> Any:
    def method(self: Symbol, other: Any) -> Any:
        kind, answers = type(other), self.scope.answers
        if kind is not int and (kind is not Symbol or other.scope is not self.scope):
            return compared(self, other)
        key = self.name, sign, other if kind is int else other.name
        if key not in answers:
            answers[key] = compared(self, other)
        return answers[key]

    def compared(self: Symbol, other: Any) -> Any:
        if (text := self.scope.text_of(other)) is None:
            return NotImplemented
        outcome = bool(function(self.value, example_of(other)))
        self.scope.assume(f"{'' if outcome else 'not '}{self.name} {sign} {text}")
        return outcome

    return method


class Symbol:
    __slots__ = ("name", "scope", "value")

    def __init__(self, scope: Scope, name: str, value: Any) -> None:
        self.scope, self.name, self.value = scope, name, value

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` leads code the way that the plain number would."""
        return type(self.value)

    __add__, __radd__ = _arithmetic("+", operator.add, 0)
    __sub__, __rsub__ = _arithmetic("-", operator.sub, 0)
    __mul__, __rmul__ = _arithmetic("*", operator.mul, 1)
    __floordiv__, __rfloordiv__ = _arithmetic("//", operator.floordiv, 1)
    __truediv__, __rtruediv__ = _arithmetic("/", operator.truediv)
    __mod__, __rmod__ = _arithmetic("%", operator.mod)
    __eq__, __ne__ = _comparison("==", operator.eq), _comparison("!=", operator.ne)
    __lt__, __le__ = _comparison("<", operator.lt), _comparison("<=", operator.le)
    __gt__, __ge__ = _comparison(">", operator.gt), _comparison(">=", operator.ge)
    _power, __rpow__ = _arithmetic("**", operator.pow)

    def __pow__(self, other: Any) -> Any:
        return self._power(other) if self > 0 else self.pinned() ** other  # or it may turn complex

    def __neg__(self) -> Any:
        return self.scope.derived(f"-{self.name}", -self.value)

    def __abs__(self) -> Any:
        return self.scope.derived(f"abs({self.name})", abs(self.value))

    def _whole(self, function: Callable[[Any], int]) -> Any:
        if type(self.value) is int:
            return self
        return self.scope.derived(f"{function.__name__}({self.name})", function(self.value))

    def __floor__(self) -> Any:
        return self._whole(math.floor)

    def __ceil__(self) -> Any:
        return self._whole(math.ceil)

    def __round__(self, digits: int | None = None) -> Any:
        return self._whole(round) if digits is None else round(self.pinned(), digits)

    def __bool__(self) -> bool:
        return self != 0

    def __hash__(self) -> int:
        """Equal Symbols meet in a dict. A cache must not answer for one from another Scope, so a
        plain number does not meet one either: pin a Symbol that is to be looked up among those."""
        return hash((self.value, self.scope.serial))

    def pinned(self) -> Any:
        """The value, on the condition that it never changes."""
        self.scope.assume(f"{self.name} == {_text(self.value)}")
        return self.value

    def __index__(self) -> int:
        return operator.index(self.pinned())

    def __int__(self) -> int:
        return int(self.pinned())

    def __float__(self) -> float:
        return float(self.pinned())

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.pinned(), dtype)

    def __getattr__(self, name: str) -> Any:
        getattr(self.value, name)  # a name that numbers lack tells nothing of this one
        return getattr(self.pinned(), name)

    def __repr__(self) -> str:
        return repr(self.value)


def unbranched(function: Callable[..., Any], *numbers: Any) -> Any:
    """`function(*numbers)`, which gives a number, or always equally many.

    For Symbols, the call itself is recorded. So a heuristic's comparisons add no conditions.
    """
    if Symbol not in map(type, numbers):
        return function(*numbers)
    scope = next(each.scope for each in numbers if type(each) is Symbol)
    arguments = ", ".join(str(scope.text_of(each)) for each in numbers)
    result = scope.derived(
        f"{scope.named(function)}({arguments})", function(*map(example_of, numbers))
    )
    if not isinstance(result.value, tuple | list):
        return result
    return [scope.derived(f"{result.name}[{n}]", each) for n, each in enumerate(result.value)]


class Holder:
    """An object with Symbols inside it, which may stand in a tree of sizes."""

    symbols: Sequence[str]  # their names

    def bound(self, values: dict[str, Any]) -> Holder:
        """The same, with what the Symbols come to."""
        raise NotImplementedError


def symbols_in(tree: Any) -> Iterator[str]:
    if type(tree) is Symbol:
        yield tree.name
    elif isinstance(tree, Holder):
        yield from tree.symbols
    elif type(tree) is dict or isinstance(tree, tuple | list):
        for item in tree.values() if type(tree) is dict else tree:
            if type(item) is not int:
                yield from symbols_in(item)


def is_symbolic(tree: Any) -> bool:
    return any(symbols_in(tree))


class Scope:
    """Symbols and conditions, as the lines of a Python function of the numbers."""

    def __init__(self) -> None:
        self.serial = next(_serials)
        self._lines: dict[str, Symbol | None] = {}  # an expression, or with None a condition
        self._names = itertools.count()
        self.answers: dict[tuple[Any, ...], Any] = {}  # a compiler asks the same things many times
        self._functions: dict[str, Callable[..., Any]] = {}
        self._evaluator: tuple[int, Any] = (-1, None)

    def __len__(self) -> int:
        return len(self._lines)

    def text_of(self, operand: Any) -> str | None:
        is_foreign = type(operand) is Symbol and operand.scope is not self
        return _text(operand.pinned() if is_foreign else operand)

    def derived(self, expression: str, value: Any) -> Any:
        symbol = self._lines.get(expression)
        if symbol is None:
            made = Symbol(self, f"v{next(self._names)}", value)
            symbol = self._lines.setdefault(expression, made)
        return symbol

    def named(self, function: Callable[..., Any]) -> str:
        self._functions[name := f"f{id(function)}"] = function
        return name

    def assume(self, condition: str) -> None:
        self._lines[condition] = None

    def symbols(self, numbers: Sequence[Any], varying: Sequence[int]) -> list[Any]:
        """`numbers`, with Symbols at those positions. Equal numbers are taken to stay equal."""
        result, seen = list(numbers), dict[tuple[type, Any], Symbol]()
        for position in varying:
            number, given = numbers[position], f"numbers[{position}]"
            if number in (0, 1) or number != number:  # code treats these apart in any case
                self.assume(f"{given} == {_text(number)}")
            elif (same := seen.get((type(number), number))) is not None:
                self.assume(f"{given} == {same.name}")
                result[position] = same
            else:
                result[position] = seen[type(number), number] = self.derived(given, number)
        return result

    def examples(self) -> dict[str, Any]:
        """What `evaluate` gives for the numbers that the Symbols were made from."""
        lines = list(self._lines.values())
        return {each.name: each.value for each in lines if each is not None} | {"lines": len(lines)}

    def evaluate(self, numbers: Sequence[Any]) -> dict[str, Any] | None:
        """Each Symbol's value by name, and the count of `lines`; or None if a condition fails."""
        if self._evaluator[0] != len(self._lines):
            lines = [
                f"if not ({text}): return None" if symbol is None else f"{symbol.name} = {text}"
                for text, symbol in list(self._lines.items())
            ]
            body = [*lines, f"lines = {len(lines)}", "return locals()"]
            function = _function("numbers", body, self._functions)
            self._evaluator = len(lines), function
        try:
            return self._evaluator[1](numbers)
        except (ArithmeticError, ValueError):  # the floor of NaN raises the latter
            return None


def _function(parameter: str, lines: Sequence[str], names: dict[str, Any]) -> Any:
    namespace = names | {name: getattr(math, name) for name in ("inf", "nan", "floor", "ceil")}
    exec("\n    ".join([f"def function({parameter}):", *lines]), namespace)
    return namespace.pop("function")


class _Writer:
    """Writes a tree as lines of Python, in which equal parts are built once."""

    def __init__(self) -> None:
        self.lines: dict[str, str] = {}  # each expression's variable
        self.names: dict[str, Any] = {"new": tuple.__new__}
        self._numbers: dict[int, str] = {}

    def _held(self, thing: Any) -> str:
        name = self._numbers.setdefault(id(thing), f"k{len(self._numbers)}")
        self.names[name] = thing
        return name

    def written(self, part: Any) -> str:
        held, written = self._held, self.written
        if type(part) is int:
            return repr(part)
        if not is_symbolic(part):
            return held(part)
        if type(part) is Symbol:
            text = f"values[{part.name!r}]"
        elif isinstance(part, Holder):
            text = f"{held(part)}.bound(values)"
        elif type(part) is dict:
            text = "{" + ", ".join(f"{held(k)}: {written(v)}" for k, v in part.items()) + "}"
        else:
            items = "".join(f"{written(item)}, " for item in part)
            text = f"[{items}]" if type(part) is list else f"({items})"
            text = f"new({held(type(part))}, {text})" if hasattr(part, "_fields") else text
        return self.lines.setdefault(text, f"t{len(self.lines)}")


def _substituted(part: Any, values: dict[str, Any]) -> Any:
    kind = type(part)
    if kind is Symbol:
        return values[part.name]
    if kind is dict:
        return {key: _substituted(item, values) for key, item in part.items()}
    if isinstance(part, tuple | list):
        items = [item if type(item) is int else _substituted(item, values) for item in part]
        if all(map(operator.is_, items, part)):
            return part
        return (
            items
            if kind is list
            else tuple.__new__(kind if hasattr(part, "_fields") else tuple, items)
        )
    return part.bound(values) if isinstance(part, Holder) and part.symbols else part


class substitution:
    """A function from the Symbols' values to `tree` with those in it, compiled if much used."""

    def __init__(self, tree: Any) -> None:
        self._tree, self._uses = tree, 0
        self._compiled: Callable[[dict[str, Any]], Any] | None = None

    def __call__(self, values: dict[str, Any]) -> Any:
        if self._compiled is None:
            self._uses += 1
            if self._uses < _USES:
                return _substituted(self._tree, values)
            writer = _Writer()
            result = writer.written(self._tree)
            lines = [f"{name} = {text}" for text, name in writer.lines.items()]
            self._compiled = _function("values", [*lines, f"return {result}"], writer.names)
        return self._compiled(values)


class Binding:
    """Numbers that have met a Scope's conditions."""

    __slots__ = ("_numbers", "_scope", "values")

    def __init__(self, scope: Scope, numbers: Sequence[Any], values: dict[str, Any]) -> None:
        self._scope, self._numbers, self.values = scope, numbers, values

    def still_holds(self) -> bool:
        """Whatever is made from the Symbols later may add conditions, and more `values`."""
        if len(self._scope) != self.values["lines"]:
            if (values := self._scope.evaluate(self._numbers)) is None:
                return False
            self.values = values
        return True
