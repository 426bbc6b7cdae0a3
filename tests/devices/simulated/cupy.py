"""As much of CuPy 14 as oars uses, over NumPy. With this folder on the path, there is one "GPU".

It shows that oars's own kernels and bookkeeping are right, and nothing about a driver or hardware.
Kernels are loaded as LLVM text instead of PTX. Each block of the pool ends at a guard page.
"""

import ctypes
import mmap
import weakref
from collections import defaultdict
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
from gpu_on_cpu import THREADS, Kernel
from libraries_on_cpu import cublas, events

from _oars.engine.devices.cuda import cudnn, device

device.ptx = lambda source, target: source.encode()
cudnn.library = lambda: None


class Pointer:
    def __init__(self, owner, ptr):
        self.owner, self.ptr = owner, ptr

    def __add__(self, offset):
        return Pointer(self.owner, self.ptr + offset)


class ndarray(np.ndarray):
    def __new__(cls, shape, dtype, memptr, strides):
        layout = {"shape": shape, "strides": strides, "typestr": np.dtype(dtype).str, "version": 3}
        held = SimpleNamespace(__array_interface__=layout | {"data": (memptr.ptr, False)})
        held.owner = memptr.owner
        return np.asarray(held).view(cls)

    @property
    def data(self):
        return Pointer(self, self.ctypes.data)

    def get(self):
        events["reads"] += 1
        return np.array(self)

    def set(self, host):
        assert type(host) is np.ndarray and (host.shape, host.dtype) == (self.shape, self.dtype)
        self[...] = host


class Pool:
    def __init__(self):
        self.idle, self.total = defaultdict(list), 0

    def take(self, size):
        rounded, page = size + -size % 16, mmap.PAGESIZE
        if not self.idle[rounded]:
            room = rounded + -rounded % page
            pages = np.frombuffer(mmap.mmap(-1, room + page), np.uint8)
            assert not ctypes.CDLL(None).mprotect(
                ctypes.c_void_p(pages.ctypes.data + room), page, 0
            )
            pages[:room] = 0xFF
            self.idle[rounded].append(pages[room - rounded : room])
            self.total += rounded
        block = self.idle[rounded].pop()
        lease = Pointer(block, block.ctypes.data)
        weakref.finalize(lease, lambda: self.idle[rounded].append(block))
        return ndarray((size,), np.uint8, Pointer(lease, lease.ptr), (1,))

    def total_bytes(self):
        return self.total

    def free_bytes(self):
        return sum(size * len(blocks) for size, blocks in list(self.idle.items()))

    def free_all_blocks(self):
        self.total -= self.free_bytes()
        self.idle.clear()


_pool = Pool()


def get_default_memory_pool():
    return _pool


def empty(size, dtype):
    assert dtype is np.uint8
    return _pool.take(size)


class Device(nullcontext):
    compute_capability = "90"

    def synchronize(self):
        events["waits"] += 1


class Stream:
    ptr, synchronize = 0, Device.synchronize

    def __init__(self, non_blocking=False):
        self.captured = None

    def begin_capture(self):
        self.captured = []

    def end_capture(self):
        captured, self.captured = self.captured, None

        def launch():
            events["graphs"] += 1
            for kernel, blocks, table in captured:
                kernel.launch(blocks, table)

        return SimpleNamespace(launch=launch)


class Module:
    def load(self, text):
        self.kernel = Kernel(text.decode())

    def get_function(self, name):
        def call(grid, block, args, stream=None):
            (table,) = args
            assert name == "kernel" and block == (THREADS,) and table.size == 1
            events["launches"] += 1
            if stream is None:
                self.kernel.launch(grid, table.tobytes())
            else:
                stream.captured.append((self.kernel, grid, table.tobytes()))

        return call


_PROPERTIES = {
    "name": b"simulated",
    "major": 9,
    "minor": 0,
    "totalGlobalMem": 1 << 30,
    "multiProcessorCount": 1,
}
cuda = SimpleNamespace(
    is_available=lambda: True,
    runtime=SimpleNamespace(getDeviceCount=lambda: 1, getDeviceProperties=lambda n: _PROPERTIES),
    Device=Device,
    Stream=Stream,
    Module=Module,
    alloc_pinned_memory=bytearray,
    cublas=cublas,
    get_current_stream=Stream,
)


def _on_device(result):
    if isinstance(result, tuple):
        return tuple(map(_on_device, result))
    return result if result is None else np.asarray(result).view(ndarray)


def _routines(module, names):
    def routine(name):
        def call(*args, **kwargs):
            assert not any(type(each) is np.ndarray for each in args), "CuPy takes no host array"
            events[name] += 1
            with np.errstate(all="ignore"):
                stable = {"kind": "stable"} if name == "argsort" else {}
                return _on_device(getattr(module, name)(*args, **kwargs, **stable))

        return call

    return SimpleNamespace(**{name: routine(name) for name in names.split()})


fft = _routines(np.fft, "fftn ifftn rfftn irfftn")
linalg = _routines(np.linalg, "cholesky eigvalsh slogdet solve svd")
_NAMES = "argsort argwhere broadcast_to concatenate copyto cumprod cumsum flip isfinite sort"
globals().update(vars(_routines(np, _NAMES)))
