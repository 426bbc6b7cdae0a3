"""The Device for an NVIDIA GPU."""

import functools
import importlib
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.compiler.llvm import ptx
from _oars.engine.compiler.target import for_gpu
from _oars.engine.core.devices import Device, DeviceArray
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.shapes import dense_strides
from _oars.engine.devices.cuda import cublas, cudnn
from _oars.engine.devices.cuda.forms import FORMS
from _oars.engine.devices.cuda.launches import Launches
from _oars.engine.devices.cuda.library import call_library
from _oars.engine.devices.cuda.templates import KERNELS

_ALIGNMENT = 16
_USER_DEFINED = 2  # as `numpy.dtype.isbuiltin` has it
_OLDEST, _OLDEST_WITH_BFLOAT16 = 70, 80  # compute capabilities
_FORKED = (
    "a GPU cannot be used in a process that was forked after CUDA started, such as a DataLoader's "
    "worker; keep its tensors on the CPU"
)


class _Memory:
    """A vector of bytes on the GPU, counted for as long as it is held."""

    __slots__ = ("address", "bytes", "device", "is_reusable")

    def __init__(self, device: "CudaDevice", held: Any, is_reusable: bool = False) -> None:
        self.device, self.bytes, self.address = device, held, held.data.ptr
        self.is_reusable = is_reusable  # nothing else holds it
        device.allocated += held.size
        device.most_allocated = max(device.most_allocated, device.allocated)

    def __del__(self) -> None:
        self.device.release(self)


@functools.cache
def _cards() -> tuple[int, list[int]]:
    """The process that started CUDA, and each card's compute capability."""
    cuda = importlib.import_module("cupy").cuda
    count = cuda.runtime.getDeviceCount() if cuda.is_available() else 0
    return os.getpid(), [int(cuda.Device(n).compute_capability) for n in range(count)]


class CudaDevice(Device):
    """All work goes to CuPy's current stream, in order, so memory can be reused without waiting."""

    generates_code = True
    forms = frozenset({*FORMS, prims.place_spaced})

    @classmethod
    def count(cls) -> int:
        """Cards keep CUDA's numbers, so one that is too old counts, if another can be used."""
        capabilities = _cards()[1]
        return len(capabilities) if max(capabilities, default=0) >= _OLDEST else 0

    @classmethod
    def why_unusable(cls, index: int) -> str | None:
        found = _cards()[1][index]
        return None if found >= _OLDEST else f"its compute capability, {found / 10}, is below 7.0"

    def __init__(self, kind: str, index: int) -> None:
        super().__init__(kind, index)
        self.cupy = cupy = importlib.import_module("cupy")
        self.allocated = self.most_allocated = self.most_reserved = 0
        self.target = for_gpu(capability := _cards()[1][index])
        self.multiplies_bfloat16 = capability >= _OLDEST_WITH_BFLOAT16
        self._process = _cards()[0]
        self._lock, self._plans = threading.RLock(), 0
        self.load = functools.lru_cache(maxsize=4096)(self._load)
        with self.current():
            self._launches = Launches(cupy)
            # Kernels can write to pinned host memory, so reading this flag takes no copy.
            self._flag = np.frombuffer(cupy.cuda.alloc_pinned_memory(4), np.int32, 1)
        self._flag[0], self.flag_address = 0, self._flag.ctypes.data

    @contextmanager
    def current(self) -> Iterator[None]:
        """Around every call of CUDA."""
        if os.getpid() != self._process:
            raise RuntimeError(_FORKED)
        with self._lock, self.cupy.cuda.Device(self.index):
            yield

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around a plan. Its launches wait until the end, or until their results are needed."""
        with self.current():
            self._plans += 1
            try:
                yield
            finally:
                self._plans -= 1
                if not self._plans:
                    self._launches.flush()

    @contextmanager
    def in_turn(self) -> Iterator[None]:
        """Around work that a library launches itself."""
        with self.current():
            self._launches.flush()
            yield

    @property
    def stream(self) -> Any:
        return self.cupy.cuda.get_current_stream()

    @functools.cached_property
    def cudnn(self) -> cudnn.Cudnn | None:
        with self.current():
            return cudnn.library() and cudnn.Cudnn(self)

    def _load(self, source: str) -> Any:
        module = self.cupy.cuda.Module()
        module.load(ptx(source, self.target))
        return module.get_function("kernel")

    def launch(self, function: Any, blocks: tuple[int, int], table: bytes) -> None:
        self._launches.pending.append((function, blocks, table))

    def gave_up(self) -> bool:
        """This waits for the GPU, so only a kernel that can give up asks."""
        with self.in_turn():
            self.stream.synchronize()
            found, self._flag[0] = bool(self._flag[0]), 0
        return found

    def release(self, memory: _Memory) -> None:
        """Any thread may call this. A forked child must free nothing, since that calls CUDA."""
        self.allocated -= memory.bytes.size
        if self._launches.pending or os.getpid() != self._process:
            self._launches.keep(memory.bytes, memory.is_reusable)

    def reserved(self) -> int:
        with self.current():
            return self.cupy.get_default_memory_pool().total_bytes()

    def free_idle_memory(self) -> None:
        with self.in_turn():
            self.most_reserved = max(self.most_reserved, self.reserved())
            self.cupy.get_default_memory_pool().free_all_blocks()

    def allocate(self, size: int) -> _Memory:
        with self.current():
            held = self._launches.reusable(size)
            try:
                held = self.cupy.empty(size, np.uint8) if held is None else held
            except MemoryError:
                self._launches.flush()  # which gives up the memory that was kept for them
                held = self.cupy.empty(size, np.uint8)
            return _Memory(self, held, is_reusable=True)

    def address(self, array: DeviceArray) -> int:
        return array.memory.address + array.offset

    def aligned(self, array: DeviceArray) -> DeviceArray:
        """With the same strides, and starting where the widest access can."""
        if self.address(array) % _ALIGNMENT == 0 or not array.size:
            return array
        (start, size), shift = array.span, (array.span[0] - array.offset) % _ALIGNMENT
        memory = self.allocate(size + shift)
        with self.in_turn():
            self.cupy.copyto(memory.bytes[shift:], array.memory.bytes[start : start + size])
        offset = array.offset - start + shift
        return DeviceArray(self, memory, offset, array.shape, array.strides, array.dtype)

    def row_major(self, array: DeviceArray) -> DeviceArray:
        return array if array.is_row_major else array.copy()

    def result_of(
        self, primitive: Primitive, arrays: Sequence[DeviceArray], params: dict[str, Any]
    ) -> DeviceArray:
        """Room for it."""
        spec = primitive.rule(*(Spec(x.shape, BY_NUMPY[x.dtype]) for x in arrays), **params)
        return self.empty(spec.dims, spec.dtype.numpy)

    def write(self, memory: _Memory, start: int, data: np.ndarray) -> None:
        with self.in_turn():
            memory.bytes[start : start + data.size].set(data)

    def read(self, memory: _Memory, start: int, size: int) -> np.ndarray:
        with self.in_turn():
            return memory.bytes[start : start + size].get()

    def typed(self, array: DeviceArray) -> Any:
        """A CuPy array on the same memory. A dtype that NumPy lacks shows as its bits."""
        pointer = array.memory.bytes.data + array.offset
        return self.cupy.ndarray(array.shape, _known(array.dtype), pointer, array.strides)

    def to_dlpack(self, array: DeviceArray, **options: Any) -> Any:
        array.memory.is_reusable = False
        with self.in_turn():
            return self.typed(array).__dlpack__(**options)

    def from_dlpack(self, producer: Any, dtype: np.dtype | None) -> DeviceArray:
        """With a `dtype`, the producer's elements are its bits."""
        with self.current():
            theirs = self.cupy.from_dlpack(producer)
            array = DeviceArray(self, None, 0, theirs.shape, theirs.strides, dtype or theirs.dtype)
            start, size = array.span
            held = self.cupy.ndarray((size,), np.uint8, theirs.data + start, (1,))
        array.memory, array.offset = _Memory(self, held), -start
        return array

    def copy(self, target: DeviceArray, source: DeviceArray) -> None:
        with self.in_turn():
            if target.size:
                elements = self.typed(source)
                elements = elements.copy() if source.memory is target.memory else elements
                self.cupy.copyto(self.typed(target), elements)

    def compute(
        self, primitive: Primitive, arrays: Sequence[DeviceArray], params: dict[str, Any]
    ) -> Any:
        """Empty work is left to the references."""
        if not all(each.size for each in arrays):
            return None
        with self.running():
            if primitive in KERNELS:
                return KERNELS[primitive](self, *arrays, **params)
            if primitive is prims.matmul:
                return cublas.matmul(self, *arrays)
            if primitive in cudnn.DIRECTIONS:
                return self.cudnn and self.cudnn.convolve(primitive, *arrays, **params)
            with self.in_turn():
                return call_library(self, primitive, arrays, params)

    def adopted(self, result: Any, dtype: np.dtype) -> DeviceArray:
        """A library's result, which nothing else holds."""
        dense = result.astype(_known(dtype), order="C", copy=False)
        memory = _Memory(self, dense.reshape(-1).view(np.uint8))
        array = DeviceArray(self, memory, 0, (), (), dtype)
        array = array.viewed(dense.shape, dtype, dense_strides(dense.shape), 0)
        return array if memory.address % _ALIGNMENT == 0 else array.copy()

    def synchronize(self) -> None:
        with self.in_turn():
            self.cupy.cuda.Device(self.index).synchronize()


def _known(dtype: np.dtype) -> np.dtype:
    return dtype if dtype.isbuiltin != _USER_DEFINED else np.dtype(f"u{dtype.itemsize}")
