"""The Tensor: an array, its dtype, and its place on the tape."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from _oars.engine.core.context import local
from _oars.engine.core.dtypes import BY_NUMPY, DType
from _oars.engine.core.methods import TensorMethods
from _oars.engine.core.shapes import Shape
from _oars.engine.core.storage import Storage
from _oars.engine.core.tape import Leaf, TapeNode

if TYPE_CHECKING:
    from _oars.engine.core.views import Link


class Tensor(TensorMethods):
    """An n-dimensional array that can record how it was computed.

    `array` is a NumPy array, or an interpreter's stand-in while a function is traced. Ops read
    `dims`, the shape as a tuple in which unknown sizes are `Dim`s; `shape` is for users.

    Args:
        value: A tensor, whose memory is shared; an array, which is copied; or a list, for float32.
        place: Where it is put; by default, on the current device.
        persistable: Whether it counts among the state of a Program that uses it.
        stop_gradient: Whether it is to receive no gradient.
        zero_copy: Changes nothing, since an array is always copied.
    """

    __slots__ = (
        *("__dict__", "__weakref__", "_link", "_node", "_signatures", "_storage", "array", "dtype"),
        *("_recording", "_signature", "_slot"),  # for as long as it is pending
    )
    array: Any
    dtype: DType
    _node: TapeNode | None  # None if no gradient flows here; stale if `_link` says so
    _link: Link | None  # to the tensors whose history a write to this one changes
    _storage: Storage | None  # made when first shared
    _signatures: Any  # what dispatch knows of `array`; whoever replaces that sets this to None
    _grad: Tensor | None = None
    _grad_is_zero = False  # a `_grad` of None stands for zeros that nobody has looked at yet
    _paused: TapeNode | None = None  # the history to resume when stop_gradient is cleared
    _backward_hooks: tuple[Callable[[], Any], ...] = ()  # called once `_grad` has been added to
    _is_deferred = False  # whether `array` is yet to be made; see runtime/deferred.py

    __array_priority__ = 100  # makes `ndarray * tensor` ask the tensor
    __hash__ = object.__hash__

    @property
    def dims(self) -> Shape:
        return self.array.shape

    @property
    def ndim(self) -> int:
        return len(self.array.shape)

    @property
    def element_strides(self) -> Shape:
        return tuple(stride // self.dtype.itemsize for stride in self.array.strides)

    @property
    def is_row_major(self) -> bool:
        """Whether the elements lie side by side in row-major order, as every new result's do."""
        array = self.array
        return array.flags.c_contiguous if type(array) is np.ndarray else array.is_row_major

    @property
    def storage(self) -> Storage:
        if self._storage is None:
            self._storage = Storage(self.array)
        return self._storage

    @property
    def history(self) -> TapeNode | None:
        """The tape node that this tensor's gradient goes to."""
        link = self._link
        if link is not None and link.epoch != link.origin.epoch:
            link.renew(self)
        return self._node

    @property
    def stop_gradient(self) -> bool:
        return self.history is None

    @stop_gradient.setter
    def stop_gradient(self, stop: bool) -> None:
        if bool(stop) == self.stop_gradient:
            return
        if stop:
            self._paused, self._node = self._node, None
        else:
            self._node, self._paused = self._paused or Leaf(self), None
        self._link = None

    def alias(self, node: TapeNode | None = None) -> Tensor:
        """Another tensor on the same memory, with `node` as its history."""
        other = _new(EagerTensor)
        other.array, other.dtype, other._node = self.array, self.dtype, node
        other._storage, other._link, other._signatures = self._storage or self.storage, None, None
        return other

    def become(self, other: Tensor) -> None:
        """Take over the memory and history of `other`."""
        node = other.history  # which brings its link up to date
        shared = other.storage, other._link and other._link.copy()
        self.set_history(node)  # the last call, so that Ctrl-C finds all changed or none
        self.array, self.dtype, self._signatures = other.array, other.dtype, None
        self._storage, self._link = shared

    def set_history(self, node: TapeNode | None) -> None:
        """For the engine: make `node` the step on the tape that this tensor comes from."""
        old = self._node
        if old and node and old.inputs and old.keeper and old.keeper() is self:
            old.keeper, node.keeper = None, old.keeper  # retain_grads follows the tensor
        self._node = node


if TYPE_CHECKING:
    EagerTensor = Tensor  # so that what an op returns fits a user's annotation
else:

    class EagerTensor(Tensor):
        """What users know as Tensor. As in Paddle, a static Value is no instance of it."""

        __slots__ = ()


EagerTensor.__module__, EagerTensor.__name__, EagerTensor.__qualname__ = "oars", "Tensor", "Tensor"
_new = object.__new__


def wrap(array: Any, dtype: DType) -> Tensor:
    """A tensor around an array that nothing else holds. Tensor(...) is Paddle's constructor."""
    tensor = _new(EagerTensor)
    tensor.array = array
    tensor.dtype = dtype
    tensor._node = tensor._link = tensor._storage = tensor._signatures = None
    return tensor


def from_array(array: np.ndarray) -> Tensor:
    """Bring data from Python into a computation, which takes the array over."""
    context = local.context
    context.ran_eagerly, interpreter = True, context.interpreter
    held = array if interpreter is None else interpreter.constant(array)
    return wrap(held, BY_NUMPY[array.dtype])
