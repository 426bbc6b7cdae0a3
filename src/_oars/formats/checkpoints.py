"""`save` and `load`."""

from __future__ import annotations

import functools
import io
import os
from contextlib import AbstractContextManager, nullcontext
from typing import Any, BinaryIO, TypeAlias

from _oars.engine.core.tensor import Tensor
from _oars.formats import records
from _oars.formats.dataclass_records import Dataclasses, Untrusted
from _oars.formats.pickles import restored, write_pickle
from _oars.formats.safe_tensors import is_safetensors, read_safetensors, write_safetensors
from _oars.formats.tags import tagged
from _oars.formats.unpickling import PlainUnpickler, TrustingUnpickler
from _oars.methods.memory import DenseTensor
from _oars.utils.background_writes import clear_async_save_task_queue, write_later
from _oars.utils.docstrings import arguments_of
from _oars.utils.files import before_reading, replacing

Location: TypeAlias = str | os.PathLike[str] | io.BytesIO

_SAVE_OPTIONS = ("use_binary_format", "safetensors", "pickle_protocol")
_LOAD_OPTIONS = ("return_numpy", "keep_name_table", "safetensors", "trusted")
_PROGRAM = b'{"base_code"'
_FOLDER_OPTIONS = ("model_filename", "params_filename")  # they say nothing about a single file


class HoldsProgram(ValueError):
    """The file is a model's JSON, and no checkpoint."""


def _check(caller: str, path: Any, configs: dict[str, Any], options: tuple[str, ...]) -> None:
    if unknown := sorted(configs.keys() - options):
        raise ValueError(f"{caller}: unknown option {unknown[0]}; choose from {', '.join(options)}")
    if not isinstance(path, str | os.PathLike | io.BytesIO):
        raise ValueError(f"{caller}: expected a path or a BytesIO, got {type(path).__name__}")
    if isinstance(path, str) and not os.path.basename(path):
        raise ValueError(f"{caller}: the path must end in a file name, got {path!r}")


def writing(path: Location, configs: dict[str, Any]) -> AbstractContextManager[BinaryIO]:
    _check("save", path, configs, _SAVE_OPTIONS)
    return nullcontext(path) if isinstance(path, io.BytesIO) else replacing(path)


def save(obj: Any, path: Location, protocol: int = 4, **configs: Any) -> None:
    """Store anything but a Program.

    Args:
        obj: What to store.
        path: A file, which stays whole until the new one is, or a BytesIO.
        protocol: That of `pickle`, from 2 to 4.
    """
    protocol = configs.get("pickle_protocol") or protocol
    if protocol not in (2, 3, 4):
        raise ValueError(f"save: protocol must be 2, 3 or 4, got {protocol!r}")
    obj = obj._tensor if isinstance(obj, DenseTensor) else obj
    with writing(path, configs) as file:
        if configs.get("use_binary_format"):
            if not isinstance(obj, Tensor):
                kind = type(obj).__name__
                raise NotImplementedError(f"save: the binary format holds one Tensor, got {kind}")
            records.write_record(file, obj.numpy().view(obj.dtype.numpy))
        elif configs.get("safetensors"):
            write_safetensors(file, obj)
        else:
            write_pickle(file, obj, protocol)


def _peek(file: BinaryIO, size: int) -> bytes:
    head = file.read(size)
    file.seek(-len(head), os.SEEK_CUR)
    return head


def _read(file: BinaryIO, trusted: bool, dataclasses: Dataclasses) -> Any:
    head = _peek(file, len(records.HEADER))
    if head == records.HEADER:
        array = records.read_record(file)
        if not isinstance(file, io.BytesIO) and file.read(1):
            raise ValueError("it holds several tensors whose names are in a model's program")
        return tagged(array)
    if is_safetensors(head):
        return read_safetensors(file)
    return (TrustingUnpickler(file) if trusted else PlainUnpickler(file, dataclasses)).load()


def load(path: Location, **configs: Any) -> Any:
    """What `save` stored, whatever its format."""
    _check("load", path, configs, _LOAD_OPTIONS + _FOLDER_OPTIONS)
    label = "the buffer" if isinstance(path, io.BytesIO) else os.fspath(path)
    if not isinstance(path, io.BytesIO):
        before_reading(path)
        if not os.path.isfile(path):
            raise ValueError(f"load: there is no file at {label}")
    with nullcontext(path) if isinstance(path, io.BytesIO) else open(path, "rb") as file:
        if _peek(file, len(_PROGRAM)) == _PROGRAM:
            raise HoldsProgram(f"load: {label} holds a Program, and no weights")
        try:
            dataclasses = Dataclasses()
            read = functools.partial(_read, file, bool(configs.get("trusted")), dataclasses)
            as_arrays, with_names = configs.get("return_numpy"), configs.get("keep_name_table")
            result = restored(read, bool(as_arrays), bool(with_names))
            dataclasses.finish()
            return result
        except Untrusted as refusal:
            raise ValueError(
                f"load: {label} holds {refusal}, which is not plain data and could run code; "
                "if you trust the file, pass trusted=True"
            ) from None
        except Exception as error:  # damaged bytes can make an unpickler raise anything
            problem = f"is cut off, damaged or no checkpoint: {error!r:.200}"
            if isinstance(error, ImportError | AttributeError) and configs.get("trusted"):
                problem = f"needs something that is missing: {error}"
            elif isinstance(error, MemoryError):
                problem = "is damaged, or needs more memory than there is"
            raise ValueError(f"load: {label} {problem}") from error


@arguments_of(save)
def async_save(
    obj: Any, path: Location, protocol: int = 4, sync_other_task: bool = False, **configs: Any
) -> None:
    """`save`, but the disk is written in the background, from a copy that is taken now.

    With `sync_other_task`, it first waits for the earlier ones.
    """
    _check("async_save", path, configs, _SAVE_OPTIONS)
    if sync_other_task:
        clear_async_save_task_queue()
    if isinstance(path, io.BytesIO):
        return save(obj, path, protocol, **configs)
    save(obj, snapshot := io.BytesIO(), protocol, **configs)
    write_later(os.path.abspath(path), snapshot.getbuffer())
