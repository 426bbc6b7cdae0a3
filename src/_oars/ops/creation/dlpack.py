"""Sharing memory with other libraries, through DLPack."""

from __future__ import annotations

import ctypes
from types import SimpleNamespace
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.devices import DeviceArray
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.numpy_versions import DLPACK_VERSION, dlpack_capsule
from _oars.engine.core.places import CUDAPlace, PlaceLike, as_place
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.runtime.ops import register
from _oars.ops.arguments import host_memory, real_memory

# From dlpack.h: kinds of device, type codes, and where the code lies in each kind of capsule.
_CPU, _CUDA, _OTHER_DEVICE, _UNSIGNED = 1, 2, 12, 1
_CODES = {dtypes.bfloat16: 4, dtypes.float8_e4m3fn: 10, dtypes.float8_e5m2: 12}  # NumPy lacks them
_BY_CODE = {code: dtype for dtype, code in _CODES.items()}
_CODE_OFFSETS = {b"dltensor": 20, b"dltensor_versioned": 52}


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)


_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _type_code(capsule: Any) -> ctypes.c_uint8:
    """The capsule's own field. NumPy does the exchange, and sees `_CODES` as unsigned bits."""
    name = _capsule_name(capsule)
    if name not in _CODE_OFFSETS:
        raise ValueError("from_dlpack: the capsule holds no tensor, or has been used already")
    return ctypes.c_uint8.from_address(_capsule_pointer(capsule, name) + _CODE_OFFSETS[name])


def _device_in(capsule: Any) -> tuple[int, int]:
    """Its two fields, and then the rank, lie before the type's code."""
    kind, index = (ctypes.c_int32 * 2).from_address(ctypes.addressof(_type_code(capsule)) - 12)
    return kind, index


def device_of(x: Tensor) -> tuple[int, int]:
    place = x.place
    kind = _CPU if place.is_cpu_place() else _CUDA if place.is_gpu_place() else _OTHER_DEVICE
    return kind, place.get_device_id()


def capsule_of(x: Tensor, copy: bool | None = None, **options: Any) -> Any:
    if options.get("dl_device") == (_CPU, 0) and copy is not False:
        x = x.cpu()
    gpu: Any = x.place.device if x.place.is_gpu_place() else None
    array = (real_memory if gpu else host_memory)(x, "DLPack")
    if copy is None and any(stride < 0 for stride in array.strides):
        array = array.copy()  # PyTorch aborts on negative strides
    x.storage.expose()
    if gpu:
        capsule = gpu.to_dlpack(array.copy() if copy else array, **options)
    else:
        known = array.view(f"u{array.itemsize}") if x.dtype in _CODES else array
        capsule = dlpack_capsule(known, copy=copy, **options)
    if x.dtype in _CODES:
        _type_code(capsule).value = _CODES[x.dtype]
    return capsule


def _tensor_in(capsule: Any) -> Tensor:
    code, device = _type_code(capsule), _device_in(capsule)
    is_versioned = _capsule_name(capsule) != b"dltensor"
    if dtype := _BY_CODE.get(code.value):
        code.value = _UNSIGNED
    protocol = {"__dlpack__": lambda self, **_: capsule, "__dlpack_device__": lambda self: device}
    producer = type("Producer", (), protocol)()
    if device[0] == _CUDA:
        gpu: Any = CUDAPlace(device[1]).device
        return sharing(gpu.from_dlpack(producer, dtype and dtype.numpy), "from_dlpack")
    array = np.from_dlpack(producer)
    if not is_versioned:  # it has no read-only flag, and NumPy assumes the worst
        interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
        array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
    return sharing(array.view(dtype.numpy) if dtype else array, "from_dlpack")


def sharing(array: np.ndarray | DeviceArray, caller: str) -> Tensor:
    """A tensor on memory that something else owns."""
    not_while_tracing(f"it shares memory through {caller}")
    if array.dtype not in dtypes.BY_NUMPY:
        raise TypeError(f"{caller}: dtype {array.dtype} is not supported")
    if isinstance(array, np.ndarray):
        if not array.flags.aligned or any(stride % array.itemsize for stride in array.strides):
            raise ValueError(f"{caller}: the elements are not aligned, so they must be copied")
        array = np.asarray(array)
    shared = wrap(array, dtypes.BY_NUMPY[array.dtype])
    shared.storage.expose()
    return shared


@register()
def to_dlpack(x: Tensor) -> Any:
    """A DLPack capsule of the memory of `x`, for one use.

    >>> oars.from_dlpack(oars.to_dlpack(oars.arange(2))).tolist()
    [0, 1]
    """
    if not isinstance(x, Tensor):
        raise TypeError(f"to_dlpack: x must be a Tensor, got {type(x).__name__}")
    return capsule_of(x)


@register()
def from_dlpack(
    dlpack: Any, *, device: PlaceLike | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor on the memory of another library's array.

    Args:
        dlpack: A capsule, or an array that has `__dlpack__`.
        device: Where the result is to be; by default, where the memory is.
        copy: True gives it memory of its own.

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
            capsule = dlpack.__dlpack__(max_version=DLPACK_VERSION)
        except TypeError:  # as the protocol says, for producers older than its version 1
            capsule = dlpack.__dlpack__()
        shared = _tensor_in(capsule)
    elif type(dlpack).__name__ == "PyCapsule":
        shared = _tensor_in(dlpack)
    else:
        found = type(dlpack).__name__
        raise TypeError(f"from_dlpack: expected a capsule or a __dlpack__ method, got {found}")
    shared = shared if place is None else shared.to(place)
    return shared.clone() if copy else shared
