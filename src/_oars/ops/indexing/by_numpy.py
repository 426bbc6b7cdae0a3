"""Subscripts of ints and slices, by NumPy's own indexing, where its rules are the same.

A loop's index differs at each turn, so dispatch would meet a new key every time.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from _oars.engine.autograd.writes import write_plainly
from _oars.engine.core import dtypes
from _oars.engine.core.context import local, switched
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.core.views import Link, Origin, ViewStep, unrolled
from _oars.ops.indexing.selection import select

_BOUNDS = frozenset({int, np.int32, np.int64, type(None)})
_SINGLE = frozenset({int, np.int32, np.int64, type(...)})
# The Python numbers that each dtype takes as they are.
_TAKEN = dict.fromkeys((dtypes.float32, dtypes.float64), (int, float)) | {
    dtypes.int32: (int,),
    dtypes.int64: (int,),
    dtypes.bool: (bool,),
}


def _part(array: np.ndarray, index: Any) -> np.ndarray | None:
    """None for any other kind of index, and for a wrong one."""
    items = index if type(index) is tuple else (index,)
    for item in items:
        if type(item) is slice:
            start, stop, step = type(item.start), type(item.stop), type(item.step)
            if not (start in _BOUNDS and stop in _BOUNDS and step in _BOUNDS):
                return None
        elif type(item) not in _SINGLE:
            return None
    try:
        return array[items if ... in items else (*items, ...)]
    except (IndexError, ValueError, OverflowError):
        return None


class _LazyPath(ViewStep):
    """Only a write that has a gradient reads a view's path, so it is worked out on first use."""

    __slots__ = ("_given",)

    def __init__(self, before: ViewStep | None, dims: Shape, index: Any) -> None:
        self._given = before, dims, index

    def __getattr__(self, name: str) -> Any:
        path, dims, index = self._given
        with switched(interpreter=None):
            view = select(wrap(np.broadcast_to(False, dims), dtypes.bool), index).view
        assert view._link is not None
        *earlier, last = unrolled(view._link.path)
        for step in earlier:
            path = ViewStep(path, step.primitive, step.params)
        ViewStep.__init__(self, path, last.primitive, last.params)
        return object.__getattribute__(self, name)


def viewed(x: Tensor, index: Any) -> Tensor | None:
    """`x[index]`, unless that has to go on the tape."""
    context, link = local.context, x._link
    has_history = (x._node if link is None else x.history) is not None
    if (has_history and context.grad_enabled) or (part := _part(x.array, index)) is None:
        return None
    context.ran_eagerly = True
    view = wrap(part, x.dtype)
    view._storage = x._storage or x.storage
    if not has_history:
        if link is None:
            link = x._link = Link(Origin(x), None)
        view._link = Link(link.origin, _LazyPath(link.path, x.array.shape, index))
    return view


def written(x: Tensor, index: Any, value: Any) -> bool:
    """Whether `x[index] = value` is done, as it is for a value that needs no cast."""
    if (part := _part(x.array, index)) is None:
        return False
    if isinstance(value, Tensor):
        if value.dtype is not x.dtype or value.array.shape not in (part.shape, ()):
            return False
        value = value.array
    elif type(value) not in _TAKEN.get(x.dtype, ()) or abs(value) > 1 << 24:
        return False
    write_plainly(x, part, value)
    return True
