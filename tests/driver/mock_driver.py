"""Puts a mock of NVIDIA's driver under the real CuPy. It must be imported before CuPy is.

CuPy's compiled modules call the driver through the function pointers in two modules' capsules, and
its Python through their attributes, so both are replaced. The cards' memory is the host's. Our
kernels run on this processor, once each address in their tables has been checked; CuPy's own are
NumPy's here. What a driver would punish is noted in `faults`.
"""

import bisect
import ctypes
import itertools
import mmap
import os
import re
import sys
import threading
from ctypes import c_float, c_int, c_ssize_t, c_uint, py_object
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from cupy_backends.cuda.api import driver, runtime

sys.path.append(str(Path(__file__).parents[1] / "devices/simulated"))  # after the real CuPy
import libraries_on_cpu
from gpu_on_cpu import Kernel
from libraries_on_cpu import at, events, settings

CAPABILITIES = [int(each) for each in os.environ.get("MOCK_CARDS", "90 70").split()]
faults, copied_to_host = [], []
_numbers, _objects, _process, _thread = itertools.count(16), {}, os.getpid(), threading.local()
_starts, _blocks, _captured = [], {}, {}  # no address is ever used again
_CONSTANT = 64  # bytes; oars keeps so small an upload for later tests
_TYPES = {"PyObject *": py_object, "int": c_int, "unsigned int": c_uint, "float": c_float}

_api = ctypes.PyDLL(None)
_api.PyCapsule_GetName.restype = ctypes.c_char_p


def _replaces(module, names):
    def declare(function):
        for name in names.split():
            _replace(module, name, function)

    return declare


def _replace(module, name, function):
    def checked(*arguments):
        if os.getpid() != _process:
            os._exit(70)  # a forked child has called CUDA
        return function(*arguments)

    capsule = module.__pyx_capi__[name]
    text = _api.PyCapsule_GetName(py_object(capsule)).decode()
    result, listed = (each.strip() for each in re.fullmatch(r"(.*?)\((.*)\)", text).groups())
    given = listed.partition("int __pyx_skip_dispatch")[0].removesuffix("void").split(", ")
    types = [_TYPES.get(each, c_ssize_t) for each in given if each]
    callback = ctypes.PYFUNCTYPE(
        py_object if "*" in result else _TYPES.get(result, c_ssize_t), *types
    )(checked)
    _api.Py_IncRef(py_object(callback))  # CuPy's objects call it as they die, even at exit
    _api.PyCapsule_SetPointer(py_object(capsule), ctypes.cast(callback, ctypes.c_void_p))
    setattr(module, name, checked)


def _held(thing):
    _objects[number := next(_numbers)] = thing
    return number


def _card():
    return getattr(_thread, "card", 0)


def _block_at(address):
    return _blocks[_starts[bisect.bisect(_starts, address) - 1]]


def _check(address, what):
    """An address that lies in no block is taken for a number."""
    block = _block_at(address)
    if block.start <= address < block.start + block.size:
        if block.is_freed:
            faults.append(f"{what} on freed memory")
        elif block.card not in (None, _card()):
            faults.append(f"{what} on card {_card()} with memory of card {block.card}")


def _allocate(size, card):
    pages = mmap.mmap(-1, size + 1)
    start = np.frombuffer(pages, np.uint8).ctypes.data
    _blocks[start] = SimpleNamespace(start=start, size=size, card=card, is_freed=False, held=pages)
    bisect.insort(_starts, start)
    return start


@_replaces(runtime, "free freeHost")
def _free(address):
    _blocks[address].is_freed = True


@_replaces(runtime, "memcpy memcpyAsync")
def _copy(to, source, size, kind, stream=0):
    for address in (to, source):
        _check(address, "a copy")
    if kind == runtime.memcpyDeviceToHost:
        copied_to_host.append(size)
    if settings.computes or size <= _CONSTANT:
        ctypes.memmove(to, source, size)


@_replaces(runtime, "deviceGetAttribute")
def _attribute(attribute, card):
    major, minor = divmod(CAPABILITIES[card], 10)
    return {75: major, 76: minor}.get(attribute, 0)


@_replaces(runtime, "deviceSynchronize streamSynchronize")
def _wait(*_):
    events["waits"] += 1


@_replaces(driver, "launchKernel")
def _launch(function, x, y, z, threads, *rest):
    source, (*_, stream, parameters, _) = _objects[function], rest
    size = 8 * int(re.search(r"byval\(\[(\d+)", source)[1])
    launch = (
        function,
        (x, y),
        ctypes.string_at(ctypes.c_void_p.from_address(parameters).value, size),
    )
    _captured[stream].append(launch) if stream in _captured else _run(*launch)


def _run(function, blocks, table):
    events["launches"] += 1
    for word in np.frombuffer(table, np.int64).tolist():
        _check(word, "a launch")
    if settings.computes and not faults:
        if (function, "compiled") not in _objects:
            _objects[function, "compiled"] = Kernel(_objects[function])
        _objects[function, "compiled"].launch(blocks, table)


@_replaces(runtime, "graphLaunch")
def _replay(graph, stream):
    events["graphs"] += 1
    for launch in _objects[graph]:
        _run(*launch)


_PROPERTIES = {"name": b"mock", "totalGlobalMem": 1 << 30, "multiProcessorCount": 1}
_RUNTIME = {
    "getDeviceCount": lambda: len(CAPABILITIES),
    "getDevice": _card,
    "setDevice": lambda card: setattr(_thread, "card", card),
    "getDeviceProperties": lambda n: (
        _PROPERTIES | dict(zip(("major", "minor"), divmod(CAPABILITIES[n], 10)))
    ),
    "driverGetVersion runtimeGetVersion": lambda: 12090,
    "pointerGetAttributes": lambda address: runtime.PointerAttributes(
        _block_at(address).card, address, 0, 2
    ),
    "pointerGetMemoryType": lambda address: runtime.memoryTypeDevice,
    "memGetInfo": lambda: (1 << 29, 1 << 30),
    "malloc": lambda size: _allocate(size, _card()),
    "hostAlloc": lambda size, flags: _allocate(size, None),
    "streamCreate streamCreateWithFlags streamCreateWithPriority": lambda *_: _held(None),
    "eventCreate eventCreateWithFlags": lambda *_: _held(None),
    "streamBeginCapture": lambda stream, *_: _captured.update({stream: []}),
    "streamIsCapturing": lambda stream: stream in _captured,
    "streamEndCapture": lambda stream: _held(_captured.pop(stream)),
    "graphInstantiate": lambda graph: graph,
    "eventQuery streamQuery": lambda _: 0,
    """_ensure_context eventDestroy eventRecord graphDestroy graphExecDestroy streamDestroy
    streamWaitEvent""": lambda *_: None,
}
_DRIVER = {
    "moduleLoadData": lambda text: _held(text.decode()),
    "moduleGetFunction": lambda module, name: module,
    "moduleUnload": lambda module: None,
}
for module, functions in ((runtime, _RUNTIME), (driver, _DRIVER)):
    for names, function in functions.items():
        _replaces(module, names)(function)

import cupy  # noqa: E402

from _oars.engine.devices.cuda import cudnn, device  # noqa: E402


def on_host(x):
    _check(x.data.ptr, "a kernel of CuPy's")
    return at(x.data.ptr, x.dtype, x.shape, [by // x.itemsize for by in x.strides])


def _copyto(target, source):
    events["launches"] += 1
    if settings.computes or target.nbytes <= _CONSTANT:
        on_host(target)[...] = on_host(source)


def _argsort(x, axis):
    events["launches"] += 1
    order = cupy.empty(x.shape, np.int64)
    if settings.computes:
        on_host(order)[...] = on_host(x).argsort(axis, kind="stable")
    return order


device.ptx = lambda source, target: source.encode()
cudnn.library = lambda: None
cupy.copyto, cupy.argsort, cupy.cuda.cublas = _copyto, _argsort, libraries_on_cpu.cublas
