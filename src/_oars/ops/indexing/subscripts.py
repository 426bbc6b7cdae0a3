"""`x[index]` and `x[index] = value`.

The rules are NumPy's, except that, as in Paddle, single integers take effect first. So they never
move the axes of index tensors: `x[0, :, picks]` is `x[0][:, picks]`.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from _oars.engine import prims
from _oars.engine.autograd.writes import (
    check_writable,
    is_plain,
    overwrite,
    scatter_into,
    write_plainly,
)
from _oars.engine.core import dtypes
from _oars.engine.core.context import RECORDING, local, sizes_are_known
from _oars.engine.core.devices import Devices
from _oars.engine.core.dim import Dim, is_known, largest, smallest, surely, unknown
from _oars.engine.core.errors import name_op
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import broadcast_shapes, differ
from _oars.engine.core.symbols import Symbol, is_symbolic
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.mutation import assign_to, is_donated
from _oars.engine.runtime.ops import op, register
from _oars.engine.runtime.program import Mode, current_exporter, deferrable, is_recording
from _oars.ops.arguments import as_int
from _oars.ops.creation.conversion import as_tensor
from _oars.ops.shaping.broadcast import broadcast

_BOUNDS = frozenset({int, type(None)})
# The Python numbers that each dtype takes as they are.
_TAKEN = dict.fromkeys((dtypes.float32, dtypes.float64), (int, float)) | {
    dtypes.int32: (int,),
    dtypes.int64: (int,),
    dtypes.bool: (bool,),
}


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


def is_plain_mask(x: Tensor, mask: Tensor) -> bool:
    """Whether `compress` will do. Exports and devices have only `nonzero`."""
    is_plain = mask.dtype is dtypes.bool and sizes_are_known() and not Devices.in_use
    return is_plain and x.dims[: mask.ndim] == mask.dims


def masked(x: Tensor, mask: Tensor) -> Tensor:
    # The program may write to its mask before the backward pass.
    return prims.compress(x, mask if x.stop_gradient else prims.copy(mask))


@op(public=False)
def getitem(x: Tensor, index: Any) -> Tensor:
    """`x[index]`.

    >>> oars.arange(6).reshape([2, 3])[::-1, [0, 2]].tolist()
    [[3, 5], [0, 2]]
    """
    if isinstance(index, Tensor) and is_plain_mask(x, index):
        return masked(x, index)
    selection = select(x, index)
    if not selection.picks:
        return selection.view
    picked = prims.gather(selection.view, *selection.picks)
    return prims.copy(prims.transpose(picked, perm=selection.order)) if selection.at else picked


@register(method=True, public=False)
def __getitem__(x: Tensor, index: Any) -> Tensor:
    """Ints, slices, None and Ellipsis give a view; integer tensors and masks give a copy.

    >>> oars.arange(6).reshape([2, 3])[1].tolist()
    [3, 4, 5]
    """
    # A loop over rows would give dispatch a new key at each turn.
    is_row = type(index) is int and not (RECORDING or Mode.static or local.context.interpreter)
    if is_row and type(array := x.array) is np.ndarray and array.ndim and 0 <= index < len(array):
        return prims.row.apply(x, {"index": index})
    return getitem(x, index)


def _fitted(value: Any, like: Any) -> Tensor:
    """`value` in the dtype and shape of `like`. Extra leading axes of size 1 are dropped."""
    value = as_tensor(value, like.dtype)
    extra = value.ndim - len(like.dims)
    if extra > 0 and not differ(value.dims[:extra], (1,) * extra):
        value = prims.reshape(value, dims=value.dims[extra:])
    return broadcast(value, like.dims)


def _write(x: Tensor, index: Any, value: Any, accumulate: bool = False) -> None:
    is_mask = isinstance(index, Tensor) and index.dtype is dtypes.bool
    if is_mask and not accumulate and not differ(index.dims, x.dims):
        value = as_tensor(value, x.dtype)
        if not value.ndim:  # no size depends on the mask, so this can be compiled
            overwrite(x, prims.where(prims.copy(index) if index is x else index, value, x))
            return
    selection = view, picks, _ = select(x, index)
    if not picks:
        updates = _fitted(value, view)
        overwrite(view, prims.add(view, updates) if accumulate else updates)
        return
    dims = broadcast_shapes(*[pick.dims for pick in picks]) + view.dims[len(picks) :]
    updates = _fitted(value, Spec(tuple(dims[axis] for axis in selection.order), x.dtype))
    updates = prims.transpose(updates, perm=prims.inverse_permutation(selection.order))
    scatter_into(view, updates, picks, accumulate)


@op(public=False)
def with_item(x: Tensor, index: Any, value: Any, accumulate: bool = False) -> Tensor:
    """A copy of `x` in which `[index]` has been set to `value`, or has had it added.

    >>> with_item(oars.zeros([3]), 1, 5).tolist()
    [0.0, 5.0, 0.0]
    """
    result = x if is_donated(x) else prims.copy(x)
    _write(result, index, value, accumulate)
    return result


def _written_by_numpy(x: Tensor, index: Any, value: Any) -> bool:
    """For ints and slices, and a value that needs no cast, where its rules are the same."""
    items = index if type(index) is tuple else (index,)
    for item in items:
        if type(item) is slice:
            if not _BOUNDS.issuperset(map(type, (item.start, item.stop, item.step))):
                return False
        elif type(item) is not int and item is not ...:
            return False
    try:
        part = x.array[items if ... in items else (*items, ...)]
    except (IndexError, ValueError):
        return False
    if isinstance(value, Tensor):
        if value.dtype is not x.dtype or value.array.shape not in (part.shape, ()):
            return False
        value = value.array
    elif type(value) not in _TAKEN.get(x.dtype, ()) or abs(value) > 1 << 24:
        return False
    write_plainly(x, part, value)
    return True


@register(method=True, public=False)
@deferrable
def __setitem__(x: Tensor, index: Any, value: Any) -> None:
    """Write `value`, cast and broadcast. Of several writes to one element, the last stays.

    >>> x = oars.zeros([4], "int64")
    >>> x[1::2] = 7
    >>> x.tolist()
    [0, 7, 0, 7]
    """
    if not Mode.static and is_plain(x, value) and _written_by_numpy(x, index, value):
        return
    if is_recording() or current_exporter():
        assign_to(x, with_item(x, index, value))
        return
    try:
        check_writable(x)
        _write(x, index, value)
    except Exception as error:
        name_op(error, "setitem")
        raise


@register(method=True, public=False)
def fill_(x: Tensor, value: complex | Tensor) -> Tensor:
    """Set every element to `value`, and return `x`.

    >>> oars.zeros([2], "int64").fill_(7).tolist()
    [7, 7]
    """
    x[...] = value
    return x


@register(method=True, public=False)
def zero_(x: Tensor) -> Tensor:
    """Set every element to 0, and return `x`.

    >>> oars.ones([2], "int64").zero_().tolist()
    [0, 0]
    """
    return fill_(x, 0)
