"""Makes Python functions of launcher.ll: calling through ctypes would cost a hundred times more."""

import ctypes
import functools
import os
import re
import string
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from _oars.engine.compiler.ir import SCRATCH_BYTES
from _oars.engine.compiler.llvm import Code
from _oars.engine.compiler.target import Target, host
from _oars.engine.core.overrides import Override
from _oars.engine.core.threads import thread_count

_SPINS = 1 << 16  # a millisecond or two of waiting for work, before a thread sleeps
_METH_FASTCALL = 0x80
_LINE = 16  # int64s in a Queue, and in each half of a Pool's head


class _MethodDef(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("function", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("doc", ctypes.c_char_p),
    )


def _python_function(name: str, result: Any, *arguments: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *arguments)((name, ctypes.pythonapi))


class _Limit:
    """The most threads that a Python thread's kernels may use, or 0 for all.

    It lies in thread-specific storage, where the launcher reads it without Python.
    """

    def __init__(self) -> None:
        pointer = ctypes.c_void_p
        self.key = _python_function("PyThread_tss_alloc", pointer)()
        if _python_function("PyThread_tss_create", ctypes.c_int, pointer)(self.key):
            raise MemoryError("the process has no thread-specific storage left")
        self._get = _python_function("PyThread_tss_get", ctypes.c_size_t, pointer)
        self._set = _python_function("PyThread_tss_set", ctypes.c_int, pointer, pointer)

    @property
    def threads(self) -> int:
        return self._get(self.key)

    @threads.setter
    def threads(self, count: int) -> None:
        self._set(self.key, count)


_limit = _Limit()


def at_most_threads(count: int) -> Override:
    """For a while, this thread's kernels run on no more threads than that, itself included."""
    return Override(_limit, threads=min(count, thread_count()))


def _data_offset() -> int:
    """Where an ndarray object keeps its data pointer."""
    probe, offset = np.empty(1), object.__basicsize__
    if ctypes.c_void_p.from_address(id(probe) + offset).value != probe.ctypes.data:
        raise RuntimeError("this NumPy lays out its arrays in an unknown way; set OARS_JIT=0")
    return offset


def launcher() -> Callable[..., bool]:
    """`launch(job, *arrays)`, which returns whether the kernel gave up."""
    return _entries()[0]


def batch_launcher() -> Callable[..., bool]:
    """`launch_batch(script, offsets, *arrays)`, which returns whether any kernel gave up."""
    return _entries()[1]


def launcher_ir(target: Target) -> str:
    pause = "@llvm.x86.sse2.pause()" if target.is_x86 else "@llvm.aarch64.hint(i32 1)"
    template = string.Template(Path(__file__).with_name("launcher.ll").read_text("utf-8"))
    return template.substitute(
        DATA_OFFSET=_data_offset(),
        SCRATCH_BYTES=SCRATCH_BYTES + 64,  # with room to align it
        SPINS=_SPINS,
        PAUSE=f"call void {pause}",
        YIELD="SwitchToThread" if target.is_windows else "sched_yield",
    )


@functools.cache
def _entries() -> list[Callable[..., bool]]:
    source = launcher_ir(host())
    imports = {
        name: ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0
        for name in set(re.findall(r"@(Py\w+)", source))
    }
    code = Code(source, "launch", "launch_batch", imports=imports | {"limit_key": _limit.key})

    threads = thread_count()
    memory = np.zeros((3 + threads) * _LINE, np.int64)
    pool = memory[-memory.ctypes.data % 128 // 8 :]
    pool[0] = threads
    if hasattr(os, "register_at_fork"):  # a child has no workers, so it starts its own
        os.register_at_fork(after_in_child=lambda: pool[1:].fill(0))

    definitions = [_MethodDef(b"launch", each, _METH_FASTCALL, None) for each in code.addresses]
    # Workers outlive the interpreter, so what they use is never freed.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((code, pool, definitions)))
    signature = ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    function = _python_function("PyCFunction_NewEx", *signature)
    return [function(ctypes.addressof(each), pool, None) for each in definitions]
