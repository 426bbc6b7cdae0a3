"""What `for` can go through without knowing how many items there are."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NoReturn

from _oars.engine.core.dim import is_known, largest, smallest
from _oars.engine.core.errors import Untraceable
from _oars.engine.core.tensor import Tensor
from _oars.rewriting import lists
from _oars.rewriting.assertions import require
from _oars.rewriting.numbers import is_unknown, kind_of, number_of


class Items:
    """`item(n)` for each n below `count`."""

    def __init__(self, count: Any, item: Callable[[Any], Any]) -> None:
        self.count, self.item = count, item

    def __iter__(self, *_: Any) -> NoReturn:
        raise Untraceable("it needs all at once items whose count only running can tell")

    __len__ = __getitem__ = __contains__ = __iter__


def is_uncounted(value: Any) -> bool:
    if isinstance(value, Tensor):
        return not is_known(*value.dims[:1])
    return isinstance(value, Items) or lists.is_growing(value)


def items_of(value: Any) -> Items:
    if isinstance(value, Items):
        return value
    if isinstance(value, Tensor):
        return Items(value.dims[0], value.__getitem__)
    if isinstance(value, range):
        return Items(len(value), lambda n: value.start + n * value.step)
    if not isinstance(value, list | tuple):
        raise Untraceable(f"it goes through a {type(value).__name__} for an unknown count of items")
    return Items(lists.length(value), lists.packed(value).item)


def range_(*bounds: Any) -> Any:
    if not any(map(is_unknown, bounds)):
        return range(*bounds)
    numbers = list(map(number_of, bounds))
    if any(kind_of(each) is float for each in numbers):
        raise TypeError("range: its arguments must be integers")
    start, stop, step = (0, *numbers, 1) if len(numbers) == 1 else (*numbers, 1)[:3]
    require(step != 0, ValueError("range: the step must not be zero"))
    count = stop - start if is_known(step) and step == 1 else -((start - stop) // step)
    return Items(largest(count, 0), lambda n: start + n * step)


def enumerate_(iterable: Any, start: Any = 0) -> Any:
    if not is_uncounted(iterable):
        return enumerate(iterable, start)
    items, first = items_of(iterable), number_of(start)
    return Items(items.count, lambda n: (first + n, items.item(n)))


def zip_(*iterables: Any, strict: bool = False) -> Any:
    if not any(map(is_uncounted, iterables)):
        return zip(*iterables, strict=strict)
    parts = list(map(items_of, iterables))
    for each in parts[1:] if strict else ():
        require(each.count == parts[0].count, ValueError("zip: the lengths differ"))
    count = functools.reduce(smallest, [each.count for each in parts])
    return Items(count, lambda n: tuple(each.item(n) for each in parts))


def reversed_(sequence: Any) -> Any:
    if not is_uncounted(sequence):
        return reversed(sequence)
    items = items_of(sequence)
    return Items(items.count, lambda n: items.item(items.count - 1 - n))
