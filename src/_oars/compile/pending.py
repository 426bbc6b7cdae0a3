"""Tensors whose work has been recorded, but not yet done.

Whatever touches the memory or the history of one first has it computed, after which it is an
ordinary tensor of its own class. So no other code needs to know that they exist.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from _oars.engine.core.places import place_of
from _oars.engine.core.shapes import Shape, is_dense
from _oars.engine.core.tensor import EagerTensor, Tensor
from _oars.engine.runtime.signatures import CONSTANT, Signature
from _oars.methods.attributes import Size, element_count

_SLOTS = {
    name: vars(Tensor)[name] for name in ("array", "_node", "_link", "_storage", "_signatures")
}
_SET_ARRAY, _SET_NODE, _SET_LINK, _SET_STORAGE, _SET_SIGNATURES = (
    slot.__set__ for slot in _SLOTS.values()
)


def _settle(x: Any) -> None:
    if (recording := x._recording) is not None:
        recording.recorder.flush("a tensor's value or history is needed")
    if is_pending(x):
        try:
            _SLOTS["array"].__get__(x)
        except AttributeError:
            raise RuntimeError("to_static: an error kept this tensor from being computed") from None
        release(x)


def _settled(slot: Any) -> property:
    def get(x: Tensor) -> Any:
        _settle(x)
        return slot.__get__(x)

    def put(x: Tensor, value: Any) -> None:
        _settle(x)
        slot.__set__(x, value)

    return property(get, put)


def _known(name: str, answer: Callable[[Any], Any]) -> property:
    """A member that the signature can answer."""

    def get(x: Any) -> Any:
        try:
            return answer(x)
        except AttributeError:
            if is_pending(x):
                _settle(x)  # for its error
            return getattr(x, name)  # another thread has just had it computed

    return property(get)


def _dims(x: Any) -> Shape:
    tracker, dims = x._recording.tracker, x._signature.dims
    return dims if tracker is None else tracker.dims(x._slot, dims)


def _strides(x: Any) -> Shape:
    if (tracker := x._recording.tracker) is not None:
        tracker.saw_strides = True
    return x._signature.strides


class _Members:
    """What a pending tensor has in place of the members of its own class."""

    array, _node, _link, _storage, _signatures = map(_settled, _SLOTS.values())
    dims = _known("dims", _dims)
    ndim = _known("ndim", lambda x: len(x._signature.dims))
    shape = _known("shape", lambda x: Size(_dims(x)))
    size = _known("size", lambda x: element_count(math.prod(_dims(x)), _dims(x)))
    element_strides = _known("element_strides", _strides)
    is_row_major = _known("is_row_major", lambda x: is_dense(_dims(x), _strides(x)))

    def _set_stop_gradient(self: Any, stop: bool) -> None:
        if bool(stop) != self.stop_gradient:
            _settle(self)
            self.stop_gradient = stop

    stop_gradient = _known("stop_gradient", lambda x: x._signature.history == CONSTANT)
    stop_gradient = stop_gradient.setter(_set_stop_gradient)

    @property
    def place(self: Any) -> Any:
        recording = self._recording
        return self.place if recording is None else place_of(recording.modes[1])


@functools.cache
def pending_class(kind: type[Tensor]) -> type:
    members = {name: each for name, each in vars(_Members).items() if type(each) is property}
    namespace = {"__slots__": (), "__module__": kind.__module__, "_ordinary": kind}
    return type(kind.__name__, (kind,), members | namespace)


PendingTensor: Any = pending_class(EagerTensor)


def is_pending(x: Tensor) -> bool:
    return hasattr(x, "_ordinary")


def new(recording: Any, slot: int, signature: Signature) -> Tensor:
    x = object.__new__(PendingTensor)
    x._recording, x._slot, x._signature, x.dtype = recording, slot, signature, signature.dtype
    return x


def hold(x: Any, recording: Any, slot: int, signature: Signature) -> None:
    """Make a tensor wait for a write to it that has been recorded."""
    x._recording, x._slot, x._signature = recording, slot, signature
    if not is_pending(x):
        x.__class__ = pending_class(x.__class__)


def release(x: Any) -> None:
    x.__class__ = getattr(x, "_ordinary", type(x))  # it may have been released already
    x._recording = x._signature = None


def fill(x: Tensor, value: Tensor) -> None:
    """Give a pending tensor the memory and the history of its computed value."""
    _SET_NODE(x, value.history)
    _SET_LINK(x, value._link and value._link.copy())
    _SET_STORAGE(x, value._storage)
    _SET_ARRAY(x, value.array)
    _SET_SIGNATURES(x, None)
    release(x)
