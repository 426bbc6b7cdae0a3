"""The Device for an NVIDIA GPU."""

import functools
import importlib
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from _oars.engine.compiler.llvm import ptx
from _oars.engine.compiler.target import for_gpu
from _oars.engine.core.devices import Device, DeviceArray
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.shapes import dense_strides
from _oars.engine.devices.cuda.launches import Launches
from _oars.engine.devices.cuda.library import call_library

_ALIGNMENT = 16
_OLDEST = 70  # compute capability


class _Memory:
    """Bytes from CuPy's pool, counted for as long as they are held."""

    __slots__ = ("__weakref__", "address", "bytes")

    def __init__(self, device: "CudaDevice", held: Any) -> None:
        self.bytes, self.address = held, held.data.ptr
        device.count_bytes(held.size)
        weakref.finalize(self, device.count_bytes, -held.size).atexit = False


class CudaDevice(Device):
    """All work goes to CuPy's current stream, in order, so memory can be reused without waiting."""

    generates_code = True

    @classmethod
    def count(cls) -> int:
        cuda = importlib.import_module("cupy").cuda
        count = cuda.runtime.getDeviceCount() if cuda.is_available() else 0
        capabilities = [int(cuda.Device(n).compute_capability) for n in range(count)]
        return count if min(capabilities, default=0) >= _OLDEST else 0

    def __init__(self, kind: str, index: int) -> None:
        super().__init__(kind, index)
        self.cupy = cupy = importlib.import_module("cupy")
        self.allocated = self.most_allocated = self.most_reserved = 0
        self.target = for_gpu(int(cupy.cuda.Device(index).compute_capability))
        self._lock, self._plans = threading.RLock(), 0
        self.load = functools.lru_cache(maxsize=4096)(self._load)
        with cupy.cuda.Device(index):
            self._launches, self._flag = Launches(cupy), cupy.zeros(1, np.int32)
        self.flag_address: int = self._flag.data.ptr

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around a plan. Its launches wait until the end, or until something needs their results,
        and meanwhile no other thread may take the memory that they are done with."""
        with self._lock, self.cupy.cuda.Device(self.index):
            self._plans += 1
            try:
                yield
            finally:
                self._plans -= 1
                if not self._plans:
                    self._launches.flush()

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """Around work that CuPy launches itself."""
        with self._lock, self.cupy.cuda.Device(self.index):
            self._launches.flush()
            yield

    def _load(self, source: str) -> Any:
        module = self.cupy.cuda.Module()
        module.load(ptx(source, self.target))
        return module.get_function("kernel")

    def launch(self, function: Any, blocks: tuple[int, int], table: bytes) -> None:
        self._launches.pending.append((function, blocks, table))

    def gave_up(self) -> bool:
        """This waits for the GPU, so only a kernel that can give up asks."""
        with self._in_turn():
            if found := bool(self._flag.get()[0]):
                self._flag.fill(0)
        return found

    def count_bytes(self, change: int) -> None:
        self.allocated += change
        self.most_allocated = max(self.most_allocated, self.allocated)

    def reserved(self) -> int:
        with self.cupy.cuda.Device(self.index):
            return self.cupy.get_default_memory_pool().total_bytes()

    def free_idle_memory(self) -> None:
        with self._in_turn():
            self.most_reserved = max(self.most_reserved, self.reserved())
            self.cupy.get_default_memory_pool().free_all_blocks()

    def allocate(self, size: int) -> _Memory:
        with self._lock, self.cupy.cuda.Device(self.index):
            # Short of memory, the pool frees its idle blocks, which waiting launches still use.
            if self._launches.pending and size > self.cupy.get_default_memory_pool().free_bytes():
                self._launches.flush()
            return _Memory(self, self.cupy.empty(size, np.uint8))

    def address(self, array: DeviceArray) -> int:
        return array.memory.address + array.offset

    def aligned(self, array: DeviceArray) -> DeviceArray:
        """With the same strides, and starting where a kernel's widest access can."""
        if array.offset % _ALIGNMENT == 0 or not array.size:
            return array
        (start, size), shift = array.span, (array.span[0] - array.offset) % _ALIGNMENT
        memory = self.allocate(size + shift)
        with self._in_turn():
            self.cupy.copyto(memory.bytes[shift:], array.memory.bytes[start : start + size])
        offset = array.offset - start + shift
        return DeviceArray(self, memory, offset, array.shape, array.strides, array.dtype)

    def write(self, memory: _Memory, start: int, data: np.ndarray) -> None:
        with self._in_turn():
            memory.bytes[start : start + data.size].set(data)

    def read(self, memory: _Memory, start: int, size: int) -> np.ndarray:
        with self._in_turn():
            return memory.bytes[start : start + size].get()

    def typed(self, array: DeviceArray) -> Any:
        """A CuPy array on the same memory. bfloat16 shows as its bits."""
        dtype = np.uint16 if array.dtype.kind == "V" else array.dtype
        pointer = array.memory.bytes.data + array.offset
        return self.cupy.ndarray(array.shape, dtype, pointer, array.strides)

    def copy(self, target: DeviceArray, source: DeviceArray) -> None:
        with self._in_turn():
            if target.size:
                elements = self.typed(source)
                elements = elements.copy() if source.memory is target.memory else elements
                self.cupy.copyto(self.typed(target), elements)

    def compute(
        self, primitive: Primitive, arrays: Sequence[DeviceArray], params: dict[str, Any]
    ) -> Any:
        with self._in_turn():
            return call_library(self, primitive, arrays, params)

    def adopted(self, result: Any, dtype: np.dtype) -> DeviceArray:
        """A library's result, which nothing else holds."""
        dense = result.astype(dtype, order="C", copy=False)
        memory = _Memory(self, dense.reshape(-1).view(np.uint8))
        array = DeviceArray(self, memory, 0, (), (), dtype)
        array = array.viewed(dense.shape, dtype, dense_strides(dense.shape), 0)
        return array if memory.address % _ALIGNMENT == 0 else array.copy()

    def synchronize(self) -> None:
        with self._in_turn():
            self.cupy.cuda.Device(self.index).synchronize()
