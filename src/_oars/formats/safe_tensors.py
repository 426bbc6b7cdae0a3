"""The safetensors format: a flat dict of arrays under a JSON header."""

import json
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.formats.reading import bytes_left, read_array
from _oars.formats.tags import tagged

_DTYPES: dict[str, Any] = {"BOOL": np.bool_, "BF16": dtypes.bfloat16.numpy, "C64": np.complex64}
_DTYPES |= {f"{kind.upper()}{8 * size}": f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)}
_DTYPES |= {f"F{8 * size}": f"f{size}" for size in (2, 4, 8)}
_DTYPES |= {"F8_E4M3": dtypes.float8_e4m3fn.numpy, "F8_E5M2": dtypes.float8_e5m2.numpy}
_LONGEST_HEADER = 100_000_000  # bytes, by the format's own rule
_MOST_AXES = 64


def is_safetensors(head: bytes) -> bool:
    """A file starts with the header's length in 8 bytes, and then the header."""
    return head[4:9] == b"\0\0\0\0{"


def write_safetensors(file: BinaryIO, state: Any) -> None:
    import safetensors.numpy

    if not isinstance(state, Mapping):
        raise ValueError(f"save: safetensors holds a dict of tensors, got {type(state).__name__}")
    arrays = {}
    for key, value in state.items():
        if not isinstance(key, str) or not isinstance(value, Tensor | np.ndarray):
            found = f"a {type(value).__name__} under {key!r}"
            raise ValueError(f"save: safetensors holds only tensors under strings, got {found}")
        array = value.numpy().view(value.dtype.numpy) if isinstance(value, Tensor) else value
        arrays[key] = np.asarray(array, order="C")
    file.write(safetensors.numpy.save(arrays))


def read_safetensors(file: BinaryIO) -> dict[str, np.ndarray]:
    """The library would hold all of the file, and a copy."""
    length = int.from_bytes(file.read(8), "little")
    if length > min(_LONGEST_HEADER, bytes_left(file)):
        raise ValueError(f"it claims a header of {length} bytes")
    entries = json.loads(file.read(length))
    entries.pop("__metadata__", None)
    arrays, position = {}, 0
    for key, entry in sorted(entries.items(), key=lambda item: item[1]["data_offsets"]):
        if entry["dtype"] not in _DTYPES:
            raise ValueError(f"{key} has the unsupported dtype {entry['dtype']}")
        shape = entry["shape"]
        if len(shape) > _MOST_AXES or not all(type(size) is int for size in shape):
            raise ValueError(f"{key} has no valid shape")
        arrays[key] = array = read_array(file, shape, np.dtype(_DTYPES[entry["dtype"]]))
        if entry["data_offsets"] != [position, position := position + array.nbytes]:
            raise ValueError(f"{key} does not lie where its size and the others' put it")
    if file.read(1):
        raise ValueError("it goes on after its last tensor")
    return {key: tagged(arrays[key]) for key in sorted(arrays)}
