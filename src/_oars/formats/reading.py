"""Reads elements from a file straight into the array that will hold them.

No tensor lies on a map of the file: it would change with the file, and a read of it after the
file was cut short would kill the process.
"""

import io
import math
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np


def bytes_left(file: BinaryIO) -> int:
    start = file.tell()
    end = file.seek(0, io.SEEK_END)
    return end - file.seek(start)


def read_array(file: BinaryIO, shape: Sequence[int], dtype: np.dtype) -> np.ndarray:
    """Nothing is allocated for a size that the file only claims."""
    size = math.prod(shape) * dtype.itemsize
    if (lacking := size - bytes_left(file)) <= 0:
        array = np.empty(shape, dtype)
        lacking = size - file.readinto(array.reshape(-1).view(np.uint8))  # type: ignore[attr-defined]
    if lacking:
        raise EOFError(f"a tensor lacks {lacking} bytes")
    return array
