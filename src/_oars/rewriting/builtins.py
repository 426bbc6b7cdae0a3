"""Python's own functions and comparisons, on numbers and lengths that only running can tell."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterable
from types import BuiltinFunctionType
from typing import Any

from _oars import ops
from _oars.engine.core.dim import Dim, is_known, largest, smallest
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import map_leaves
from _oars.rewriting import iteration, lists
from _oars.rewriting.assertions import require
from _oars.rewriting.control import and_, choose, comprehension, fold, truth
from _oars.rewriting.numbers import NUMBERS, is_unknown, kind_of, negated, number_of, tensor_of
from _oars.rewriting.session import Unusable

Function = Callable[..., Any]


def as_bool(condition: Any) -> Any:
    return number_of(condition) if isinstance(condition, Tensor) else condition


def _has_sizes(value: Any) -> bool:
    if not isinstance(value, list | tuple):
        return isinstance(value, Dim)
    return any(map(_has_sizes, value))


def _decided(join: Function, conditions: Iterable[Any], start: bool) -> Any:
    """`all` or `any`, which stop at the first condition that is known to decide."""
    result: Any = start
    for condition in map(truth, conditions):
        if condition is not start and not isinstance(condition, Tensor):
            return condition
        if condition is not start:
            result = condition if result is start else join(result, condition)
    return as_bool(result)


def _all(conditions: Any, /) -> Any:
    if iteration.is_uncounted(conditions):
        return as_bool(fold(ops.logical_and, comprehension(conditions, _truths), tensor_of(True)))
    return _decided(ops.logical_and, conditions, True)


def _any(conditions: Any, /) -> Any:
    if iteration.is_uncounted(conditions):
        return as_bool(fold(ops.logical_or, comprehension(conditions, _truths), tensor_of(False)))
    return _decided(ops.logical_or, conditions, False)


def _truths(values: Iterable[Any]) -> list[Tensor]:
    return [tensor_of(truth(each), bool) for each in values]


def _equal(a: Any, b: Any) -> Any:
    if not (isinstance(a, list | tuple) and isinstance(b, list | tuple)):
        return a == b
    if lists.is_growing(a) or lists.is_growing(b):
        return lists.length([*a, *b]) == 0 if not (a and b) else a == b
    if not (_has_sizes(a) or _has_sizes(b)):
        return a == b
    # The empty ones tell whether the two types can be equal at all.
    return len(a) == len(b) and type(a)() == type(b)() and _all(map(_equal, a, b))


def _unequal(a: Any, b: Any) -> Any:
    are_sequences = isinstance(a, list | tuple) and isinstance(b, list | tuple)
    if are_sequences and any(_has_sizes(x) or lists.is_growing(x) for x in (a, b)):
        return as_bool(negated(truth(_equal(a, b))))
    return a != b


def _within(item: Any, items: Any) -> Any:
    is_collection = isinstance(items, list | tuple | set | frozenset | dict | range)
    if is_collection and (_has_sizes(item) or _has_sizes(items)):
        return _any(_equal(item, each) for each in items)
    if isinstance(items, list | tuple | range) and is_unknown(item):
        return _any(each is item or item == each for each in items)
    found = item in items
    if found and isinstance(items, dict) and isinstance(items[item], Unusable):
        items[item].refuse()
    return found


_COMPARISONS: dict[str, Function] = {
    "Eq": _equal,
    "NotEq": _unequal,
    "Lt": operator.lt,
    "LtE": operator.le,
    "Gt": operator.gt,
    "GtE": operator.ge,
    "Is": operator.is_,
    "IsNot": operator.is_not,
    "In": _within,
    "NotIn": lambda item, items: as_bool(negated(truth(_within(item, items)))),
}


def compare(kinds: tuple[str, ...], left: Any, right: Any, *later: Function) -> Any:
    """A chain of comparisons. The `later` operands are computed only if they are needed."""
    result = _COMPARISONS[kinds[0]](left, right)
    if not later:
        return result
    return and_(result, lambda: compare(kinds[1:], right, later[0](), *later[1:]))


def _length(value: Any, /) -> Any:
    if isinstance(value, Tensor | iteration.Items) and iteration.is_uncounted(value):
        return iteration.items_of(value).count
    return lists.length(value) if lists.is_growing(value) else len(lists.check_keys(value))


def _extreme(plain: Function, of_sizes: Function, beats: Function) -> Function:
    def better(best: Any, other: Any) -> Any:
        if isinstance(best, NUMBERS) and isinstance(other, NUMBERS):
            return of_sizes(best, other)
        return choose(truth(beats(other, best)), lambda: other, lambda: best)

    def extreme(*args: Any, **kwargs: Any) -> Any:
        if kwargs or not args:
            return plain(*map(lists.counted, args), **kwargs)
        if len(args) == 1 and iteration.is_uncounted(args[0]):
            items = iteration.items_of(args[0])
            require(items.count > 0, ValueError(f"{plain.__name__}: the sequence is empty"))
            return fold(better, items, items.item(0))
        values = list(args[0]) if len(args) == 1 else args
        return functools.reduce(better, values) if any(map(is_unknown, values)) else plain(values)

    return extreme


def _sum(values: Any, /, start: Any = 0) -> Any:
    is_plain = not iteration.is_uncounted(values)
    return sum(values, start) if is_plain else fold(operator.add, values, start)


def _listed(kind: type) -> Function:
    def listed(*args: Any) -> Any:
        is_lazy = len(args) == 1 and iteration.is_uncounted(args[0])
        is_lazy = is_lazy and not lists.is_growing(args[0])
        return kind(comprehension(args[0], list)) if is_lazy else kind(*map(lists.check_keys, args))

    return listed


def _numeric(plain: Function, traced: Function) -> Function:
    def function(*args: Any, **kwargs: Any) -> Any:
        is_traced = len(args) == 1 and not kwargs and is_unknown(args[0])
        return traced(args[0]) if is_traced else plain(*args, **kwargs)

    return function


def _real(op: Function, kind: type) -> Function:
    return lambda number: number_of(op(tensor_of(number, float)), kind)


def _bool(value: Any = False, /) -> Any:
    return as_bool(truth(value))


def _isinstance(value: Any, kinds: Any, /) -> bool:
    is_like = isinstance(value, Dim) and isinstance(kind_of(value)(), kinds)
    return is_like or isinstance(value, kinds)


def _type(*args: Any, **kwargs: Any) -> Any:
    return kind_of(args[0]) if len(args) == 1 and not is_known(*args) else type(*args, **kwargs)


def _hasattr(owner: Any, name: str, /) -> bool:
    if isinstance(value := getattr(owner, name, _hasattr), Unusable):
        value.refuse()
    return value is not _hasattr


def _print(*values: Any, **options: Any) -> None:
    """It prints while the function is traced, so it can show only the type of what is unknown."""

    def described(x: Any) -> Any:
        is_hidden = isinstance(x, Tensor) and is_unknown(x)
        return f"Tensor(shape={list(x.dims)}, dtype={x.dtype.label})" if is_hidden else x

    print(*map_leaves(described, values), **options)


def _item(x: Tensor, *index: Any) -> Any:
    return number_of(x.flatten()[index] if len(index) == 1 else x[index] if index else x)


def _tolist(x: Tensor) -> Any:
    return comprehension(x, lambda rows: list(map(_tolist, rows))) if x.ndim else number_of(x)


TENSOR_METHODS: dict[str, Function] = {"item": _item, "tolist": _tolist}
_ROUNDINGS: dict[Any, Any] = {
    math.floor: ops.floor,
    math.ceil: ops.ceil,
    math.trunc: ops.trunc,
    round: ops.round,
}
_REAL = {math.sqrt: ops.sqrt, math.exp: ops.exp, math.log: ops.log, math.log2: ops.log2}
REPLACEMENTS: dict[type | BuiltinFunctionType | Function, Function] = {
    **{plain: _numeric(plain, _real(op, int)) for plain, op in _ROUNDINGS.items()},
    **{plain: _numeric(plain, _real(op, float)) for plain, op in _REAL.items()},
    **{kind: _numeric(kind, functools.partial(number_of, kind=kind)) for kind in (int, float)},
    **{kind: _listed(kind) for kind in (list, tuple)},
    all: _all,
    any: _any,
    bool: _bool,
    enumerate: iteration.enumerate_,
    hasattr: _hasattr,
    isinstance: _isinstance,
    len: _length,
    max: _extreme(max, largest, operator.gt),
    min: _extreme(min, smallest, operator.lt),
    print: _print,
    range: iteration.range_,
    reversed: iteration.reversed_,
    sum: _sum,
    type: _type,
    zip: iteration.zip_,
}
