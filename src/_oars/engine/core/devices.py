"""The Device protocol, and arrays in a device's memory."""

from __future__ import annotations

import abc
import functools
import math
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from _oars.engine.core.shapes import Shape, dense_strides, is_dense

if TYPE_CHECKING:
    from _oars.engine.core.primitive import Primitive

_SMALL = 64  # bytes; constants up to this size are uploaded only once


class Devices:
    """Process-wide. Until a device is opened, ops spend no time on asking where tensors are."""

    in_use = False
    default: ClassVar[Device | None] = None


class Device(abc.ABC):
    """One accelerator. A subclass needs only memory: what it does not compute, the host does.

    A package registers the subclass in the entry-point group `oars.devices`, under its `kind`.
    """

    generates_code = False
    forms: Container[Primitive | None] = ()  # that its plans compute, though they have no lowering

    def __init__(self, kind: str, index: int) -> None:
        self.kind, self.index = kind, index

    @classmethod
    @abc.abstractmethod
    def count(cls) -> int:
        """How many of this kind there are."""

    @classmethod
    def why_unusable(cls, index: int) -> str | None:
        return None

    @abc.abstractmethod
    def allocate(self, size: int) -> Any:
        """Any object that stands for so many bytes, which are free again when it is dropped."""

    @abc.abstractmethod
    def write(self, memory: Any, start: int, data: np.ndarray) -> None:
        """Copy a vector of uint8 from the host."""

    @abc.abstractmethod
    def read(self, memory: Any, start: int, size: int) -> np.ndarray:
        """A new vector of uint8 on the host, once all earlier work has finished."""

    def compute(
        self, primitive: Primitive, arrays: Sequence[DeviceArray], params: dict[str, Any]
    ) -> Any:
        """A new row-major DeviceArray, or a tuple of them; or None, to leave it to the host."""
        return None

    def copy(self, target: DeviceArray, source: DeviceArray) -> None:
        """Both have one shape and dtype, and any strides. They may overlap."""
        start, size = target.span
        data, elements = self.read(target.memory, start, size), np.asarray(source)
        target.over(data, start)[...] = elements
        self.write(target.memory, start, data)

    def synchronize(self) -> None:  # noqa: B027
        """Wait for all work that has been asked for."""

    def address(self, array: DeviceArray) -> int:
        """What `data_ptr` gives."""
        return id(array.memory) + array.offset

    def empty(self, dims: Shape, dtype: np.dtype, strides: Shape | None = None) -> DeviceArray:
        """`strides` count elements."""
        steps = tuple(by * dtype.itemsize for by in strides or dense_strides(dims))
        array = DeviceArray(self, None, 0, dims, steps, dtype)
        start, size = array.span
        array.memory, array.offset = self.allocate(size), -start
        return array

    def upload(self, host: np.ndarray) -> DeviceArray:
        """A copy with the same strides."""
        strides = tuple(by // host.itemsize for by in host.strides)
        array = self.empty(host.shape, host.dtype, strides)
        data = np.empty(array.span[1], np.uint8)
        array.over(data, 0)[...] = host
        self.write(array.memory, 0, data)
        return array

    def fetched(self, array: np.ndarray | DeviceArray) -> DeviceArray:
        """The array, or a copy of it here that is only to be read."""
        if isinstance(array, DeviceArray) and array.device is self:
            return array
        host = np.asarray(array)
        if host.nbytes > _SMALL:
            return self.upload(host)
        return _constant(self, host.tobytes(), host.dtype, host.shape, host.strides)

    def apply(self, primitive: Primitive, arrays: Sequence[Any], params: dict[str, Any]) -> Any:
        if primitive.holds_graphs:
            fetched: list[Any] = list(map(self.fetched, arrays))
            return primitive.run_reference(fetched, params)
        result = self.compute(primitive, list(map(self.fetched, arrays)), params)
        if result is None:
            result = primitive.run_reference(list(map(np.asarray, arrays)), params)
            return tuple(map(self.upload, result)) if type(result) is tuple else self.upload(result)
        return result


@functools.lru_cache(maxsize=1024)
def _constant(device: Device, data: bytes, dtype: np.dtype, dims: Shape, strides: Shape) -> Any:
    array = device.empty(dims, dtype, tuple(by // dtype.itemsize for by in strides))
    device.copy(array, device.upload(np.frombuffer(data, dtype).reshape(dims)))
    return array


class DeviceArray:
    """As much of a NumPy array as a Tensor needs. `offset` and `strides` count bytes."""

    __slots__ = ("__weakref__", "device", "dtype", "memory", "offset", "shape", "strides")

    def __init__(
        self,
        device: Device,
        memory: Any,
        offset: int,
        shape: Shape,
        strides: Shape,
        dtype: np.dtype,
    ) -> None:
        self.device, self.memory, self.offset = device, memory, offset
        self.shape, self.strides, self.dtype = shape, strides, dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_row_major(self) -> bool:
        return is_dense(self.shape, tuple(by // self.dtype.itemsize for by in self.strides))

    @property
    def span(self) -> tuple[int, int]:
        """Where in its memory the lowest element starts, and the bytes from there to the end."""
        if 0 in self.shape:
            return 0, 0
        reaches = [(count - 1) * by for count, by in zip(self.shape, self.strides)]
        low = sum(reach for reach in reaches if reach < 0)
        return self.offset + low, sum(map(abs, reaches)) + self.dtype.itemsize

    def viewed(self, dims: Shape, dtype: np.dtype, strides: Shape, offset: int) -> DeviceArray:
        """The same memory from `offset` bytes further on. These `strides` count elements."""
        steps = tuple(by * dtype.itemsize for by in strides)
        return DeviceArray(self.device, self.memory, self.offset + offset, dims, steps, dtype)

    def over(self, data: np.ndarray, start: int) -> np.ndarray:
        """This layout over a host's copy of the memory from `start` on."""
        if 0 in self.shape:
            return np.empty(self.shape, self.dtype)
        return np.ndarray(self.shape, self.dtype, data, self.offset - start, self.strides)

    def copy(self) -> DeviceArray:
        twin = self.device.empty(self.shape, self.dtype)
        self.device.copy(twin, self)
        return twin

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        start, size = self.span
        return np.asarray(self.over(self.device.read(self.memory, start, size), start), dtype)


REAL = (np.ndarray, DeviceArray)  # the arrays that have elements, unlike an interpreter's


def device_among(tensors: Sequence[Any]) -> Device | None:
    return next((x.array.device for x in tensors if type(x.array) is DeviceArray), None)
