"""Reads an index: the view that it takes, and the elements that it then picks.

The rules are NumPy's, except that, as in Paddle, single integers take effect first. So they never
move the axes of index tensors: `x[0, :, picks]` is `x[0][:, picks]`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import local
from _oars.engine.core.dim import Dim, is_known, largest, smallest, surely, unknown
from _oars.engine.core.shapes import differ
from _oars.engine.core.symbols import Symbol, is_symbolic
from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import as_int
from _oars.ops.creation.conversion import as_tensor


class Selection(NamedTuple):
    """An index in two steps: a view, and then a gather by `picks` on its leading axes."""

    view: Tensor
    picks: list[Tensor]
    at: int  # where the picked axes go in the result

    @property
    def order(self) -> tuple[int, ...]:
        """The permutation from the gather's axes to the result's."""
        picked = max(pick.ndim for pick in self.picks)
        rest = range(picked, picked + self.view.ndim - len(self.picks))
        return (*rest[: self.at], *range(picked), *rest[self.at :])


def _item(item: Any) -> Any:
    """None, Ellipsis, a slice, an int, or a tensor of int64 or bool."""
    if (
        item is None
        or item is ...
        or type(item) in (int, slice)
        or type(item) is Symbol
        or isinstance(item, Dim)
    ):
        return item
    if isinstance(item, np.integer):
        return int(item)
    if isinstance(item, list | tuple | range) and not len(item):
        item = np.empty(0, np.int64)
    if isinstance(item, np.ndarray) and item.dtype.kind == "u":
        item = item.astype(np.int64)
    if not isinstance(item, Tensor | list | tuple | range | np.ndarray | bool | np.bool_):
        raise ValueError(f"a {type(item).__name__} cannot be an index")
    tensor = as_tensor(item)
    if tensor.dtype.is_inexact and tensor.dims == (0,):  # what `to_tensor([])` gives
        return prims.cast(tensor, dtypes.int64)
    if tensor.dtype.is_inexact:
        raise ValueError(f"an index tensor must be of integers or bools, got {tensor.dtype.label}")
    if tensor.dtype is dtypes.bool:
        return tensor
    if not tensor.ndim and local.context.interpreter is None:
        return as_int(tensor)
    return prims.cast(tensor, dtypes.int64)


def _width(item: Any) -> int:
    """How many axes an item indexes."""
    if isinstance(item, Tensor) and item.dtype is dtypes.bool:
        return item.ndim
    return int(item is not None and item is not ...)


def _slice(item: slice, size: int) -> tuple[int, int, int]:
    """The start, the number of elements, and the step."""
    if item.start is None and item.stop is None and item.step is None:
        return 0, size, 1
    bounds = [
        n if n is None else as_int(n, "a slice bound") for n in (item.start, item.stop, item.step)
    ]
    if not is_known(size, *bounds) or is_symbolic((size, bounds)):
        return _unknown_slice(size, *bounds)
    chosen = range(size)[slice(*bounds)]
    return (chosen.start if chosen else 0), len(chosen), (chosen.step if len(chosen) > 1 else 1)


def _unknown_slice(size: int, start: Any, stop: Any, step: Any) -> tuple[int, int, int]:
    """The same, as arithmetic that waits for the real sizes."""
    step = 1 if step is None else step
    if not is_known(step) or step == 0:
        return unknown(), unknown(), 1
    first, last = (0, size) if step > 0 else (size - 1, -1)

    def placed(bound: Any, otherwise: int) -> int:
        if bound is None or (surely(bound == 0) and step > 0):
            return otherwise if bound is None else 0
        return smallest(largest(_from_front(bound, size), -(step < 0)), size - (step < 0))

    start, stop = placed(start, first), placed(stop, last)
    span = stop - start if step > 0 else start - stop
    return start, largest(span if abs(step) == 1 else (span - 1) // abs(step) + 1, 0), step


def _from_front(position: Any, size: int) -> int:
    if not is_known(position):
        return position + size * (position < 0)
    return position + size if position < 0 else position


def select(x: Tensor, index: Any) -> Selection:
    items = [_item(item) for item in (index if isinstance(index, tuple) else (index,))]
    spare = x.ndim - sum(map(_width, items))
    gaps = sum(item is ... for item in items)
    if spare < 0:
        raise IndexError(f"the index names {x.ndim - spare} axes, of shape {list(x.dims)}")
    if gaps > 1:
        raise ValueError(f"an index may have one ellipsis, got {gaps}")
    if not gaps:
        items.append(...)
    windows: list[tuple[Any, int, int]] = []
    dims: list[int] = []
    picks: dict[int, Tensor] = {}  # by axis of the view
    for item in items:
        sizes = x.dims[len(windows) :][: spare if item is ... else _width(item)]
        if isinstance(item, int | Dim):
            if item < -sizes[0] or item >= sizes[0]:
                where = f"axis {len(windows)} of shape {list(x.dims)}"
                raise IndexError(f"index {item} is out of range for {where}")
            windows.append((_from_front(item, sizes[0]), 1, 1))
        elif isinstance(item, slice):
            windows.append(_slice(item, sizes[0]))
            dims.append(windows[-1][1])
        else:
            if isinstance(item, Tensor):
                picks.update(enumerate(_picks(item, sizes), len(dims)))
            windows += [(0, size, 1) for size in sizes]
            dims += sizes if sizes or item is ... else [1]
    starts, counts, steps = zip(*windows) if windows else ((), (), ())
    # Through a needless view, the gradient of a few rows would become a whole array.
    is_whole = all(isinstance(item, Tensor) or item is ... for item in items)
    view = x if picks and is_whole else prims.window(x, starts=starts, dims=counts, steps=steps)
    if len(dims) != len(counts) or differ(tuple(dims), counts):
        view = prims.reshape(view, dims=tuple(dims))
    if not picks:
        return Selection(view, [], 0)
    rest = [axis for axis in range(len(dims)) if axis not in picks]
    # The picked axes stay in place if no other axis lies between them, and else come first.
    places = {sum(other < axis for other in rest) for axis, pick in picks.items() if pick.ndim}
    if (perm := (*picks, *rest)) != tuple(range(len(dims))):
        view = prims.transpose(view, perm=perm)
    return Selection(view, [*picks.values()], places.pop() if len(places) == 1 else 0)


def _picks(item: Tensor, sizes: tuple[int, ...]) -> list[Tensor]:
    if item.dtype is not dtypes.bool:
        return [item]
    if differ(item.dims, sizes):
        raise IndexError(
            f"a mask of shape {list(item.dims)} cannot index axes of sizes {list(sizes)}"
        )
    found = prims.nonzero(item if item.ndim else prims.flattened(item))
    rows = [prims.narrow(found, 0, row, 1) for row in range(found.dims[0])]
    return [prims.reshape(row, dims=found.dims[1:]) for row in rows]
