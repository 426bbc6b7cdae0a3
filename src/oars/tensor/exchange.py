"""Tensors that leave oars and come back: through DLPack, pickle and the copy module."""

from __future__ import annotations

import copy as copying
import ctypes
import itertools
from types import SimpleNamespace
from typing import Any

import numpy as np

from oars.engine.core import dtypes
from oars.engine.core.devices import Devices
from oars.engine.core.places import PlaceLike, as_place
from oars.engine.core.tensor import Tensor, wrap
from oars.engine.runtime.ops import members, register
from oars.tensor.conversion import as_array
from oars.tensor.memory import host_memory, not_while_tracing, real_memory

# From dlpack.h: a device, two type codes, and where the code lies in each kind of capsule.
_CPU, _UNSIGNED, _BFLOAT = (1, 0), 1, 4
_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_copy_numbers = itertools.count()


def _type_code(capsule: Any) -> ctypes.c_uint8:
    """The capsule's own field. NumPy does the exchange, and sees bfloat16 as unsigned bits."""
    name = _capsule_name(capsule)
    if name not in _CODE_OFFSETS:
        raise ValueError("from_dlpack: the capsule holds no tensor, or has been used already")
    return ctypes.c_uint8.from_address(_capsule_pointer(capsule, name) + _CODE_OFFSETS[name])


def _capsule(x: Tensor, copy: bool | None = None, **options: Any) -> Any:
    array = host_memory(x, "DLPack")
    if copy is None and any(stride < 0 for stride in array.strides):
        array = array.copy()  # PyTorch aborts on negative strides
    x.storage.is_exposed = True
    is_bfloat = x.dtype is dtypes.bfloat16
    capsule = (array.view(np.uint16) if is_bfloat else array).__dlpack__(copy=copy, **options)
    if is_bfloat:
        _type_code(capsule).value = _BFLOAT
    return capsule


def _array_in(capsule: Any) -> np.ndarray:
    code, is_versioned = _type_code(capsule), _capsule_name(capsule) != b"dltensor"
    is_bfloat = code.value == _BFLOAT
    if is_bfloat:
        code.value = _UNSIGNED
    producer: Any = SimpleNamespace(__dlpack__=lambda **_: capsule)
    array = np.from_dlpack(producer)
    if not is_versioned:  # it has no read-only flag, and NumPy assumes the worst
        interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
        array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
    return array.view(dtypes.bfloat16.numpy) if is_bfloat else array


def sharing(array: np.ndarray, caller: str) -> Tensor:
    """A tensor on memory that something else owns."""
    not_while_tracing(f"it shares memory through {caller}")
    if array.dtype not in dtypes.BY_NUMPY:
        raise TypeError(f"{caller}: dtype {array.dtype} is not supported")
    if not array.flags.aligned or any(stride % array.itemsize for stride in array.strides):
        raise ValueError(f"{caller}: the elements are not aligned, so they must be copied")
    shared = wrap(np.asarray(array), dtypes.BY_NUMPY[array.dtype])
    shared.storage.is_exposed = True
    return shared


@register()
def to_dlpack(x: Tensor) -> Any:
    """A DLPack capsule of the tensor's memory, for one use.

    >>> oars.from_dlpack(oars.to_dlpack(oars.arange(2))).tolist()
    [0, 1]
    """
    if not isinstance(x, Tensor):
        raise TypeError(f"to_dlpack: x must be a Tensor, got {type(x).__name__}")
    return _capsule(x)


@register()
def from_dlpack(
    dlpack: Any, *, device: PlaceLike | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor on the memory of a capsule, or of an array of any library that has `__dlpack__`.

    >>> array = np.zeros(2)
    >>> oars.from_dlpack(array)[0] = 1
    >>> array.tolist()
    [1.0, 0.0]
    """
    place = None if device is None else as_place(device)
    if isinstance(dlpack, Tensor):  # so that each sees the other's writes counted
        shared = dlpack.detach()
    elif isinstance(dlpack, np.ndarray):
        shared = sharing(dlpack.copy() if copy else dlpack, "from_dlpack")
    elif hasattr(dlpack, "__dlpack__"):
        try:
            capsule = dlpack.__dlpack__(max_version=(1, 0))
        except TypeError:  # as the protocol says, for producers older than its version 1
            capsule = dlpack.__dlpack__()
        shared = sharing(_array_in(capsule), "from_dlpack")
    elif type(dlpack).__name__ == "PyCapsule":
        shared = sharing(_array_in(dlpack), "from_dlpack")
    else:
        found = type(dlpack).__name__
        raise TypeError(f"from_dlpack: expected a capsule or a __dlpack__ method, got {found}")
    shared = shared if place is None else shared.to(place)
    return shared.clone() if copy else shared


def restore(kind: type[Tensor], elements: np.ndarray, stop_gradient: bool) -> Tensor:
    """Stored pickles call this by its module and name, so neither may change."""
    tensor = object.__new__(kind)
    array, device = as_array(elements), Devices.default
    tensor.array = array if device is None else device.upload(array)
    tensor.dtype = dtypes.BY_NUMPY[tensor.array.dtype]
    tensor._node = tensor._link = tensor._storage = None
    Tensor.stop_gradient.fset(tensor, stop_gradient)  # type: ignore[attr-defined]
    return tensor


@members
class Exchange(Tensor):
    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """A capsule of this memory. A reversed view is copied, unless `copy` is False."""
        if not self.stop_gradient:
            raise BufferError("__dlpack__: the tensor has stop_gradient=False; detach it first")
        return _capsule(self, copy, stream=stream, max_version=max_version, dl_device=dl_device)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        """The elements, class, attributes and stop_gradient; neither history nor gradient."""
        real_memory(self, "pickle or copy")
        state = {key: value for key, value in vars(self).items() if key not in ("_grad", "_paused")}
        return restore, (type(self), self.numpy(), self.stop_gradient), state

    def __deepcopy__(self, memo: dict[int, Any]) -> Tensor:
        _, arguments, state = self.__reduce_ex__(None)
        twin = memo[id(self)] = restore(*arguments)
        if twin.place != self.place:
            twin.array = self.array.copy()
        vars(twin).update(copying.deepcopy(state, memo))
        if "name" in state:  # optimizers keep their state by name
            twin.name = f"{self.name}_deepcopy_{next(_copy_numbers)}"
        return twin
