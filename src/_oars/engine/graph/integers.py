"""Follows sizes through small tensors of integers, so that one which comes out is still a size."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.dim import Dim, is_known
from _oars.engine.graph.graph import Graph, Node

_SMALL = 64  # elements; enough for any shape or list of axes
_MOVES = (prims.reshape, prims.window, prims.row, prims.detach, prims.concatenate, prims.place)
_ON_INTEGERS = {
    prims.add: operator.add,
    prims.subtract: operator.sub,
    prims.multiply: operator.mul,
    prims.floor_divide: operator.floordiv,
}


def is_small(spec: Any) -> bool:
    return is_known(*spec.dims) and math.prod(spec.dims) <= _SMALL


def is_plain(param: Any) -> bool:
    if isinstance(param, tuple):
        return all(map(is_plain, param))
    return not isinstance(param, Dim | Graph)


def followed(node: Node, elements_of: Callable[[Node], np.ndarray]) -> np.ndarray | None:
    """The node's elements as an array of objects, from those of its inputs; or else None."""
    if not (node.dtype.is_integer and is_small(node)):
        return None
    primitive, found = node.primitive, np.empty(node.dims, object)
    if primitive is None:
        return None if node.value is None else node.value.astype(object)
    are_wide = all(x.dtype.is_integer and x.dtype.itemsize >= 4 for x in (node, *node.inputs))
    if not (are_wide and all(map(is_small, node.inputs))):
        return None
    if primitive is prims.unknown_number:
        value = node.params["value"]
        if not (value.whole if isinstance(value, Dim) else isinstance(value, int)):
            return None
        found[()] = value
    elif primitive in (prims.convert, prims.copy):
        found = elements_of(node.inputs[0])
    elif primitive in _ON_INTEGERS:
        pairs = np.broadcast(*map(elements_of, node.inputs))
        for at, pair in zip(np.ndindex(found.shape), pairs):
            found[at] = _ON_INTEGERS[primitive](*pair)
    elif primitive in _MOVES and is_plain(tuple(node.params.values())):
        found = primitive.reference(*map(elements_of, node.inputs), **node.params)
    else:
        return None
    return found
