"""`x[index]` and `x[index] = value`."""

from __future__ import annotations

from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.autograd.writes import (
    check_writable,
    is_plain,
    overwrite,
    scatter_into,
)
from _oars.engine.core import dtypes
from _oars.engine.core.context import RECORDING, local, sizes_are_known
from _oars.engine.core.devices import Devices
from _oars.engine.core.errors import name_op
from _oars.engine.core.primitive import Spec
from _oars.engine.core.shapes import broadcast_shapes, differ
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.runtime.mutation import assign_to, is_donated
from _oars.engine.runtime.ops import op, register
from _oars.engine.runtime.program import Mode, current_exporter, deferrable, is_recording
from _oars.ops.creation.conversion import as_tensor
from _oars.ops.indexing import by_numpy
from _oars.ops.indexing.selection import select
from _oars.ops.shaping.broadcast import broadcast

_DATA = frozenset({list, np.ndarray})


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
    if RECORDING or Mode.static or local.context.interpreter or type(x.array) is not np.ndarray:
        return getitem(x, index)
    # In a loop, numbers in the index would give dispatch a new key at each turn.
    if type(index) is int and x.array.ndim and 0 <= index < len(x.array):
        return prims.row.apply(x, {"index": index})
    if (view := by_numpy.viewed(x, index)) is not None:
        return view
    if type(index) in _DATA:
        index = _as_picks(index)
    elif type(index) is tuple and not _DATA.isdisjoint(map(type, index)):
        index = tuple(map(_as_picks, index))
    return getitem(x, index)


def _as_picks(item: Any) -> Any:
    """A list or array of ints, as a tensor."""
    if type(item) is list and set(map(type, item)) == {int}:
        item = np.array(item)
    is_picks = type(item) is np.ndarray and item.ndim and item.dtype.kind == "i"
    return wrap(item.astype(np.int64, "C"), dtypes.int64) if is_picks else item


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


@register(method=True, public=False)
@deferrable
def __setitem__(x: Tensor, index: Any, value: Any) -> None:
    """Write `value`, cast and broadcast. Of several writes to one element, the last stays.

    >>> x = oars.zeros([4], "int64")
    >>> x[1::2] = 7
    >>> x.tolist()
    [0, 7, 0, 7]
    """
    if not Mode.static and is_plain(x, value) and by_numpy.written(x, index, value):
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
