"""Paddle's binary tensor record: a fixed header, a small protobuf description, and the elements."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from _oars.engine.core import dtypes
from _oars.formats.reading import read_array

HEADER = bytes(16)  # two version numbers and a count of LoD levels, all zero
DTYPE_CODES = {
    0: dtypes.bool,
    1: dtypes.int16,
    2: dtypes.int32,
    3: dtypes.int64,
    4: dtypes.float16,
    5: dtypes.float32,
    6: dtypes.float64,
    20: dtypes.uint8,
    21: dtypes.int8,
    22: dtypes.bfloat16,
    23: dtypes.complex64,
    24: dtypes.complex128,
    32: dtypes.float8_e4m3fn,
    33: dtypes.float8_e5m2,
    36: dtypes.uint16,
    37: dtypes.uint32,
    38: dtypes.uint64,
}
_CODES = {dtype.numpy: code for code, dtype in DTYPE_CODES.items()}
_LONGEST_DESCRIPTION = 1024  # bytes; enough for the most axes that NumPy allows
_DTYPE_TAG, _SIZE_TAG = 0x08, 0x10


def _encoded(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _encoded(number >> 7)


def _decoded(data: bytes) -> Iterator[int]:
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield number
            number = shift = 0


def _exactly(file: BinaryIO, count: int) -> bytes:
    if len(data := file.read(count)) < count:
        raise EOFError(f"a tensor record lacks {count - len(data)} bytes")
    return data


def write_record(file: BinaryIO, array: np.ndarray) -> None:
    numbers = [_DTYPE_TAG, _CODES[array.dtype]]
    numbers += [each for size in array.shape for each in (_SIZE_TAG, size)]
    description = b"".join(map(_encoded, numbers))
    file.write(HEADER + struct.pack("<I", len(description)) + description)
    file.write(array.tobytes())


def read_record(file: BinaryIO) -> np.ndarray:
    if _exactly(file, len(HEADER)) != HEADER:
        raise ValueError("a tensor record has LoD levels or an unknown version")
    (length,) = struct.unpack("<I", _exactly(file, 4))
    if not 2 <= length <= _LONGEST_DESCRIPTION:
        raise ValueError(f"a tensor record claims a description of {length} bytes")
    code, *shape = list(_decoded(_exactly(file, length)))[1::2]
    if code not in DTYPE_CODES:
        raise ValueError(f"a tensor record has the unsupported dtype code {code}")
    return read_array(file, shape, DTYPE_CODES[code].numpy)
