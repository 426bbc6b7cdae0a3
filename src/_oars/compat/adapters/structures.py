"""Paddle's helper for nested lists, tuples and dicts."""

from collections.abc import Callable
from typing import Any


def map_structure(func: Callable[..., Any], *structure: Any) -> Any:
    """The first structure, with `func` of the leaves that all of them have at each place.

    >>> oars.utils.map_structure(max, {"a": [1, 4]}, {"a": [3, 2]})
    {'a': [3, 4]}
    """
    first = structure[0]
    if not isinstance(first, dict | list | tuple):
        return func(*structure)
    keys = first if isinstance(first, dict) else range(len(first))
    items = [map_structure(func, *(each[key] for each in structure)) for key in keys]
    if isinstance(first, dict):
        return type(first)(zip(first, items))
    return type(first)(*items) if hasattr(first, "_fields") else type(first)(items)
