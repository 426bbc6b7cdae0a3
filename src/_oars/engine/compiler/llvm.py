"""From LLVM text to code in this process. llvmlite is slow to import, so that waits until now."""

import functools
import itertools
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from _oars.engine.compiler import cache
from _oars.engine.compiler.target import Target, host

_library_numbers = itertools.count()

# Held while making Code, so that two threads never each make what should exist once.
LOCK = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=LOCK.acquire, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )


@functools.cache
def _machine(target: Target) -> Any:
    import llvmlite.binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        target.cpu, target.features, opt=2, reloc="pic", codemodel="small"
    )


@contextmanager
def _optimised(source: str, target: Target) -> Iterator[Any]:
    """LLVM's own vectorisers stay off, since the vectors are explicit already."""
    import llvmlite.binding as llvm

    machine = _machine(target)
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = options.loop_interleaving = False
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple, module.data_layout = target.triple, str(machine.target_data)
        module.verify()
        with llvm.create_pass_builder(machine, options) as builder:
            passes = builder.getModulePassManager()
            passes.run(module, builder)
            # `close` would leak 60 KiB or more: another base class hides this method.
            llvm.newpassmanagers.NewPassManager._dispose(passes)
            passes.detach()
        yield module


def assembly(source: str, target: Target) -> str:
    with LOCK, _optimised(source, target) as module:
        return _machine(target).emit_assembly(module)


def _cache_key(source: str, target: Target) -> str:
    import llvmlite

    return f"{llvmlite.__version__} {target}\n{source}"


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
    return llvm.create_lljit_compiler(use_jit_link=True)


class Code:
    """A function in executable memory, at `address` for as long as this object lives."""

    def __init__(self, source: str, *names: str, imports: Mapping[str, int] | None = None) -> None:
        """With several `names`, `address` is that of the first."""
        import llvmlite.binding as llvm

        target = host()
        key = _cache_key(source, target)
        code = cache.read(key)
        if code is None:
            with _optimised(source, target) as module:
                code = _machine(target).emit_object(module)
            cache.write(key, code)
        builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for symbol, address in (imports or {}).items():
            builder.import_symbol(symbol, address)
        for name in names:
            builder.export_symbol(name)
        self._library = builder.link(_engine(), f"oars{next(_library_numbers)}")
        self.addresses: list[int] = [self._library[name] for name in names]
        self.address = self.addresses[0]
