"""Large tensors whose elements are made only when they are first needed.

A deferred tensor has a Thunk in its array's slot, and is of a subclass in which reading `array`
forces that. Then it is an ordinary tensor, so ops neither know of this nor pay for it. If it is
overwritten first, as a parameter is by a checkpoint, the Thunk is never forced.
"""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import COMPILE_FROM, local
from _oars.engine.core.devices import Devices
from _oars.engine.core.places import place_of
from _oars.engine.core.shapes import Shape
from _oars.engine.core.storage import Storage
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.runtime.ownership import is_held_elsewhere, is_private
from _oars.engine.runtime.program import is_recording
from _oars.engine.runtime.thunks import Copy, Thunk, formula_of
from _oars.utils.interrupts import uninterrupted

LARGE = 1 << 16  # elements; fewer are drawn sooner than traced
# The members that need no elements, and the methods that models are initialised with.
_DESCRIPTIONS = "dims ndim shape size numel"
_CHANGES = "__setitem__ clip_ fill_ normal_ scale_ uniform_ zero_"

_ARRAY, _CLASS = vars(Tensor)["array"], vars(object)["__class__"]
LOCK = threading.RLock()  # for changing a tensor's class and slot together; nothing runs under it


def is_worth_deferring(dims: Shape) -> bool:
    return math.prod(dims) >= LARGE and not (Devices.default or local.context.device)


def defer(x: Tensor, thunk: Thunk) -> Tensor:
    """Give a Thunk to `x`, whose memory nothing else shows."""
    with uninterrupted(), LOCK:
        x.dtype, x._link, x._storage, x._signatures = thunk.dtype, None, None, None
        kind: type = x.__class__
        _CLASS.__set__(x, _deferred_class(kind))
        _ARRAY.__set__(x, thunk)
    return x


def slot_of(x: Tensor) -> Any:
    """Its Thunk, which this does not force, or else its array."""
    return _ARRAY.__get__(x)


def thunk_for(function: Callable[..., Any], *operands: Tensor) -> Thunk | None:
    """For `function(*operands)`, if they are deferred and it can wait too."""
    context, thunks = local.context, list(map(_ARRAY.__get__, operands))
    is_traced = context.interpreter is not None or context.keys is not None or is_recording()
    if is_traced or context.compile_from == COMPILE_FROM["0"] or Devices.default or context.device:
        return None
    if not all(isinstance(each, Thunk) for each in thunks):
        return None
    return formula_of(function, *thunks)


def from_thunk(thunk: Thunk) -> Tensor:
    return defer(wrap(None, thunk.dtype), thunk)


def _set_array(x: Tensor, array: Any) -> None:
    with uninterrupted(), LOCK:
        _ARRAY.__set__(x, array)
        _CLASS.__set__(x, x.__class__)


def _get_array(x: Tensor) -> Any:
    while isinstance(thunk := _ARRAY.__get__(x), Thunk):
        array = thunk.compute()
        with LOCK:
            if _ARRAY.__get__(x) is thunk:  # or another thread was quicker
                _set_array(x, array)
    return thunk


def _set_class(x: Tensor, kind: type) -> None:
    _get_array(x)
    _CLASS.__set__(x, kind)


def _hand_over(source: Tensor, target: Tensor) -> bool:
    """Give `target` the memory of `source`, which keeps its elements as a deferred copy."""
    borrower = wrap(source.array, source.dtype)
    defer(source, Copy(borrower))
    if is_held_elsewhere(borrower):  # asked only now, since another thread may be starting an op
        _set_array(source, borrower.array)
        return False
    target._storage = borrower._storage = Storage(borrower.array)
    target._storage.lend(borrower)
    _set_array(target, borrower.array)
    return True


def _replace(x: Tensor, value: Tensor) -> bool:
    """Take the elements of `value`, with no copy if it can be helped. False if `x` has its own."""
    with uninterrupted(), LOCK:
        if not x._is_deferred or slot_of(x).device:
            return False
        if value._is_deferred and slot_of(value).is_fixed:
            defer(x, _ARRAY.__get__(value))
            return True
        if is_private(value) and _hand_over(value, x):
            return True
    copy = np.empty(x.dims, x.dtype.numpy)
    np.copyto(copy, np.asarray(value.array))
    with LOCK:
        if is_deferred := x._is_deferred:
            _set_array(x, copy)
    return is_deferred


def _described(name: str) -> property:
    def get(x: Tensor) -> Any:
        blank = np.broadcast_to(np.zeros((), x.dtype.numpy), _ARRAY.__get__(x).shape)
        return getattr(wrap(blank, x.dtype), name)

    return property(get)


def _changing(name: str) -> Callable[..., Any]:
    def method(x: Tensor, *args: Any, **kwargs: Any) -> Any:
        def changed(stand_in: Tensor) -> Tensor:
            getattr(stand_in, name)(*args, **kwargs)
            return stand_in

        is_taped = local.context.grad_enabled and x.history is not None
        if is_taped or (thunk := thunk_for(changed, x)) is None:
            return getattr(x.__class__, name)(x, *args, **kwargs)
        overwrite(x, from_thunk(thunk))
        return x

    return method


@functools.cache
def _deferred_class(kind: type) -> type:
    members: dict[str, Any] = {
        "__slots__": (),
        "__module__": kind.__module__,
        "__new__": lambda _, *args, **kwargs: kind(*args, **kwargs),  # as `type(x)(...)` calls it
        "__class__": property(lambda _: kind, _set_class),
        "array": property(_get_array, _set_array),
        "place": property(lambda x: place_of(slot_of(x).device)),
        "is_row_major": True,
        "_is_deferred": True,
        "_replace_thunk": _replace,
    }
    members |= {name: _described(name) for name in _DESCRIPTIONS.split()}
    members |= {name: _changing(name) for name in _CHANGES.split()}
    return type(kind.__name__, (kind,), members)
