"""From LLVM text to code in this process. llvmlite is slow to import, so that waits until now."""

import ctypes
import functools
import itertools
import os
import queue
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from _oars.engine.compiler import cache
from _oars.engine.compiler.target import Target, host
from _oars.engine.core.caching import cached_property

_PASSES = ("sroa", "instruction_combine", "simplify_cfg")
_library_numbers = itertools.count()

# Held while making Code, so that two threads never each make what should exist once.
LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )


def _machine(target: Target) -> Any:
    """A new one each time, since two threads cannot share one."""
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    triple, reloc, model = target.triple, "pic", "small"
    if target.is_windows:
        # There llvmlite has only LLVM's older linker, which is reliable for ELF alone, and may put
        # a kernel's constants any distance from its code. The calling convention stays Windows'.
        triple, reloc, model = f"{triple}-elf", "static", "large"
    return llvm.Target.from_triple(triple).create_target_machine(
        target.cpu, target.features, opt=2, reloc=reloc, codemodel=model
    )


@contextmanager
def _optimised(source: str, target: Target) -> Iterator[tuple[Any, Any]]:
    """The module, and a machine to emit it.

    A CPU's kernel is one function with explicit vectors. LLVM's whole pipeline would double the
    time to compile it, and gain nothing that can be measured.
    """
    import llvmlite.binding as llvm

    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = options.loop_interleaving = False
    with (
        _machine(target) as machine,
        llvm.create_context() as context,
        llvm.parse_assembly(source, context) as module,
    ):
        module.triple, module.data_layout = machine.triple, str(machine.target_data)
        module.verify()
        with llvm.create_pass_builder(machine, options) as builder:
            if target.is_gpu or source.count("\ndefine ") > 1:
                passes = builder.getModulePassManager()
            else:
                passes = llvm.create_new_module_pass_manager()
                for name in _PASSES:
                    getattr(passes, f"add_{name}_pass")()
            passes.run(module, builder)
            # `close` would leak 60 KiB or more: another base class hides this method.
            llvm.newpassmanagers.NewPassManager._dispose(passes)
            passes.detach()
        yield module, machine


def assembly(source: str, target: Target) -> str:
    with LOCK, _optimised(source, target) as (module, machine):
        return machine.emit_assembly(module)


def _object_code(source: str, target: Target) -> bytes:
    """As `emit_object` gives it, but without llvmlite's one lock, so that threads emit at once."""
    from llvmlite.binding import ffi

    with _optimised(source, target) as (module, machine), ffi.OutputString() as error:
        buffer = ffi.lib.LLVMPY_TargetMachineEmitToMemory._cfn(machine, module, 1, error)
        if not buffer:
            raise RuntimeError(str(error))
    code = ctypes.string_at(
        ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer)
    )
    ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)
    return code


def _cache_key(source: str, target: Target) -> str:
    import llvmlite

    return f"{llvmlite.__version__} {target} {_PASSES}\n{source}"


def ptx(source: str, target: Target) -> bytes:
    """A GPU's driver makes the machine code, and has a cache of its own for that."""
    text = cache.read(key := _cache_key(source, target))
    if text is None:
        cache.write(key, text := assembly(source, target).encode())
    return text


@functools.cache
def _engine() -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.create_lljit_compiler(use_jit_link=not host().is_windows)


@functools.cache
def _runtime_symbols() -> dict[str, int]:
    """What Windows' compilers link into each program, and so no library of a process exports."""
    if sys.platform != "win32":
        return {}
    probe = ctypes.cast(ctypes.WinDLL("ntdll")["__chkstk"], ctypes.c_void_p).value or 0
    return {"__chkstk": probe, "_fltused": probe}  # the second is a mark that nothing reads


class Code:
    """Functions in executable memory, for as long as this object lives.

    They are compiled when an address is first asked for, under the LOCK.
    """

    def __init__(self, source: str, *names: str, imports: Mapping[str, int] | None = None) -> None:
        self._source, self._names, self._imports = source, names, imports or {}
        self.object_code = cache.read(_cache_key(source, host()))

    def compile(self) -> None:
        if self.object_code is None:
            self.object_code = _object_code(self._source, host())
            cache.write(_cache_key(self._source, host()), self.object_code)

    @cached_property
    def addresses(self) -> list[int]:
        import llvmlite.binding as llvm

        self.compile()
        builder = llvm.JITLibraryBuilder().add_object_img(self.object_code).add_current_process()
        for symbol, address in {**_runtime_symbols(), **self._imports}.items():
            builder.import_symbol(symbol, address)
        for name in self._names:
            builder.export_symbol(name)
        self._library = builder.link(_engine(), f"oars{next(_library_numbers)}")
        self._source, self.object_code = "", b""
        return [self._library[name] for name in self._names]

    @property
    def address(self) -> int:
        return self.addresses[0]


def compile_together(codes: Iterable[Code], threads: int) -> None:
    """Other threads compile while this one writes the `codes`, and then it joins in."""
    waiting: queue.SimpleQueue[Code | None] = queue.SimpleQueue()
    helpers: list[threading.Thread] = []
    seen: set[Code] = set()

    def work() -> None:
        while (code := waiting.get()) is not None:
            with suppress(Exception):  # whoever asks for its address will meet that again
                code.compile()

    try:
        for code in codes:
            if code.object_code is None and code not in seen:
                seen.add(code)
                waiting.put(code)
                if len(helpers) < min(threads, len(seen)) - 1:
                    _engine()  # LLVM is imported on this thread
                    with suppress(RuntimeError):  # none can start while Python exits
                        (helper := threading.Thread(target=work, daemon=True)).start()
                        helpers.append(helper)
    finally:
        for _ in range(threads):
            waiting.put(None)
    work()
    for helper in helpers:
        helper.join()
