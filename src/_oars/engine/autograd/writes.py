"""In-place writes: the memory changes, and so does the history of every tensor that shows it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.context import RECORDING, local
from _oars.engine.core.devices import DeviceArray, Devices
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.tape import Leaf, TapeNode
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.core.views import ViewStep, view_of, with_view_replaced

FEW = 8  # times the size of some updates that a tensor must be, for a copy of it to be a waste


class _Write(TapeNode):
    """A tensor after a write to all of it or, along `path`, to one of its views."""

    __slots__ = ("path",)

    def __init__(self, base: Tensor, path: ViewStep | None, value: TapeNode | None) -> None:
        replaced = path is None and value is not None
        super().__init__((None if replaced else base.history, value), base.dims, base.dtype)
        self.path = path

    def pull_back(self, grad: Tensor, wanted: Sequence[TapeNode | None]) -> Sequence[Tensor | None]:
        written = view_of(grad, self.path)
        rest = with_view_replaced(grad, self.path, prims.filled(written, 0)) if wanted[0] else None
        return rest, written


def check_writable(target: Tensor) -> None:
    """Refuse a leaf. As in Paddle, a view of one may be written, and the leaf stays a leaf."""
    base = target if target._link is None else target._link.origin.base
    if local.context.grad_enabled and isinstance(base._node, Leaf):
        if isinstance(target.history, Leaf):
            raise ValueError(
                "a leaf with stop_gradient=False cannot be changed in place; use no_grad or a clone"
            )
        not_while_tracing("it writes to a view of a leaf")
        target._link = None


def overwrite(target: Tensor, value: Tensor) -> None:
    """Give `target` the elements of `value`, which has its shape and dtype."""
    context = local.context
    context.ran_eagerly = True
    source = value.history  # read first: `value` may be a view of what is about to change
    if context.interpreter is not None:
        context.interpreter.write(target, value)
        if target._storage is not None:
            target._storage.begin_write()
    elif not (target._is_deferred and target._replace_thunk(value)):  # type: ignore[attr-defined]
        _copy_elements(target, value)
    if context.grad_enabled and (source is not None or target.history is not None):
        _rewrite_history(target, source)


def _copy_elements(target: Tensor, value: Tensor) -> None:
    if type(target.array) is np.ndarray and not target.array.flags.writeable:
        raise ValueError("the tensor's memory is read-only")
    if target._storage is not None or RECORDING:  # a recorder hears of each write
        target.storage.begin_write()
    if type(target.array) is DeviceArray:
        target.array.device.copy(target.array, target.array.device.fetched(value.array))
    else:
        np.copyto(target.array, np.asarray(value.array))


def is_plain(target: Tensor, *others: Any) -> bool:
    """Whether a write takes nothing but `write_plainly`: eager, on the host and off the tape."""
    context = local.context
    if RECORDING or Devices.in_use or context.interpreter or type(target.array) is not np.ndarray:
        return False
    for x in (target, *others) if context.grad_enabled else ():
        if isinstance(x, Tensor):
            if x._node is not None or (x._link is not None and x._link.origin.base._node):
                return False
        elif isinstance(x, list | tuple):
            return False
    return target.array.flags.writeable


def write_plainly(target: Tensor, part: np.ndarray, elements: Any) -> None:
    local.context.ran_eagerly = True
    if target._storage is not None:
        target._storage.begin_write()
    part[...] = elements


def scatter_into(
    target: Tensor, updates: Tensor, picks: Sequence[Tensor], accumulate: bool = False
) -> None:
    """Set `target[picks]` to `updates`, or add them, at a cost that follows their size."""
    primitive, context = prims.scatter_add if accumulate else prims.scatter, local.context
    arrays = [x.array for x in (target, updates, *picks)]
    is_here = context.interpreter is None and all(type(x) is np.ndarray for x in arrays)
    if not (is_here and picks and FEW * arrays[1].size < arrays[0].size):
        return overwrite(target, primitive(target, updates, *picks))
    table, values, *indices = arrays
    if not table.flags.writeable:
        raise ValueError("the tensor's memory is read-only")
    dims = table.shape[: len(indices)]
    rows = prims.flat_indices(dims, indices)
    values = values.reshape(rows.size, *table.shape[len(indices) :])
    if accumulate:
        rows, places = np.unique(rows, return_inverse=True)
        values = primitive.run_reference([table[np.unravel_index(rows, dims)], values, places], {})
    context.ran_eagerly, after = True, wrap(table, target.dtype)
    if context.grad_enabled:
        primitive.record((target, updates, *picks), {}, after)
    if target._storage is not None:
        target._storage.begin_write()
    table[np.unravel_index(rows, dims)] = values
    if after._node is not None:
        _rewrite_history(target, after._node)


def _rewrite_history(target: Tensor, source: TapeNode | None) -> None:
    link = target._link
    if link is not None and link.path is not None:
        link.origin.base._node = _Write(link.origin.base, link.path, source)
        link.origin.epoch += 1
        return
    node = _Write(target, None, source)
    target._node = node
    if link is not None:
        link.origin.base._node = node
        link.epoch = link.origin.epoch = link.origin.epoch + 1
