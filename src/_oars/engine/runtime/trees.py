"""Arguments and results as nested lists, tuples, dicts and slices."""

from collections.abc import Callable
from typing import Any

import numpy as np

_SEQUENCES = (tuple, list)
_CONTAINERS = (*_SEQUENCES, dict, slice)
_EXACT = frozenset({int, bool, str, type(None)})


def map_leaves(function: Callable[[Any], Any], tree: Any) -> Any:
    """A copy of `tree` with `function` applied to everything that is not a container."""
    if not isinstance(tree, _CONTAINERS):
        return function(tree)
    if isinstance(tree, _SEQUENCES):
        items = [map_leaves(function, item) for item in tree]
        return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)
    if isinstance(tree, dict):
        mapped = tree.copy()
        mapped.update({key: map_leaves(function, item) for key, item in tree.items()})
        return mapped
    return slice(*map_leaves(function, (tree.start, tree.stop, tree.step)))


def leaves(tree: Any) -> list[Any]:
    found: list[Any] = []
    map_leaves(found.append, tree)
    return found


def with_leaves(tree: Any, kind: type, replacements: Any) -> Any:
    """`tree` with each leaf of type `kind` replaced by the next of `replacements`."""
    remaining = iter(replacements)
    return map_leaves(lambda leaf: next(remaining) if isinstance(leaf, kind) else leaf, tree)


def outline(
    tree: Any, kind: type, found: list[Any], other: Callable[[Any], Any] = lambda x: x
) -> Any:
    """A hashable description of `tree`, but for its leaves of type `kind`, which go to `found`.

    Values that compare equal but act differently (1, 1.0 and True; 0.0 and -0.0) are kept apart.
    `other` describes the leaves that are neither floats nor arrays.
    """
    if isinstance(tree, kind):
        found.append(tree)
        return kind
    if type(tree) in _EXACT:
        return type(tree), other(tree)
    if isinstance(tree, _SEQUENCES):
        return (type(tree), *[outline(item, kind, found, other) for item in tree])
    if isinstance(tree, dict):
        return (
            type(tree),
            *[(key, outline(item, kind, found, other)) for key, item in tree.items()],
        )
    if isinstance(tree, slice):
        return slice, outline((tree.start, tree.stop, tree.step), kind, found, other)
    if isinstance(tree, np.ndarray | np.generic):
        return type(tree), tree.dtype, tree.shape, tree.tobytes()
    return type(tree), (repr(tree) if isinstance(tree, float | complex) else other(tree))
