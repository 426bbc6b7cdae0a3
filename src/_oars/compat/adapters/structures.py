"""Paddle's helpers for nested lists, tuples and dicts."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """The first `structure`, with `func` of the leaves that all of them have at each place.

    >>> oars.utils.map_structure(max, {"a": [1, 4]}, {"a": [3, 2]})
    {'a': [3, 4]}
    """
    first = structure[0]
    if not is_sequence(first):
        return func(*structure)
    keys = sorted(first) if isinstance(first, dict) else range(len(first))
    items = {key: map_structure(func, *(each[key] for each in structure)) for key in keys}
    if isinstance(first, dict):
        return type(first)((key, items[key]) for key in first)
    return first._make(items.values()) if hasattr(first, "_make") else type(first)(items.values())


def is_sequence(seq: Any) -> bool:
    """Whether `seq` is a structure, and no leaf."""
    return isinstance(seq, dict | list | tuple)


def flatten(nest: Any) -> list[Any]:
    """The leaves of `nest`, in order. Those of a dict come in the sorted order of its keys.

    >>> oars.utils.flatten({"b": [1, (2,)], "a": 3})
    [3, 1, 2]
    """
    found: list[Any] = []
    map_structure(found.append, nest)
    return found


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """The inverse of `flatten`: `structure` with the items of `flat_sequence` as its leaves."""
    if (count := len(flatten(structure))) != len(flat_sequence):
        raise ValueError(f"pack_sequence_as: expected {count} items, got {len(flat_sequence)}")
    items = iter(flat_sequence)
    return map_structure(lambda _: next(items), structure)


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raise unless `nest1` and `nest2` differ only in their leaves.

    With `check_types`, a list does not pass for a tuple.
    """

    def outline(nest: Any, with_types: bool) -> Any:
        if not is_sequence(nest):
            return None
        items = nest.items() if isinstance(nest, dict) else enumerate(nest)
        return with_types and type(nest), {key: outline(x, with_types) for key, x in items}

    for error, with_types in (ValueError, False), (TypeError, check_types):
        if outline(nest1, with_types) != outline(nest2, with_types):
            raise error(f"assert_same_structure: {nest1!r:.80} differs from {nest2!r:.80}")


def to_sequence(nest: Any) -> Any:
    """`nest`, in a list if it is a leaf."""
    return nest if is_sequence(nest) else [nest]


def convert_to_list(value: Any, n: int, name: str, dtype: type = int) -> list[Any]:
    """`n` items, from as many or from one `value` of type `dtype`. `name` is for errors."""
    items = list(value) if isinstance(value, Iterable) else [value] * n
    if len(items) != n or not isinstance(value, (Iterable, dtype)):
        raise ValueError(f"{name} must be one {dtype.__name__} or {n} of them, got {value!r}")
    return items
