"""Tensors from parts of a file, which is how safetensors reads."""

import os

import numpy as np

from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.tensor import Tensor, from_array


class MmapStorage:
    """The first `nbytes` of a file, of which only the parts that are asked for are read."""

    def __init__(self, filename: str | os.PathLike[str], nbytes: int) -> None:
        if not 0 < nbytes <= (size := os.path.getsize(filename)):
            raise ValueError(f"MmapStorage: cannot map {nbytes} bytes of {filename}'s {size}")
        self._bytes = np.memmap(filename, np.uint8, "r", shape=nbytes)

    def get_slice(
        self, dtype: DTypeLike | None = "uint8", start: int = 0, stop: int = -1, step: int = 1
    ) -> Tensor:
        """A vector of `stop - start` elements from the byte at `start`, or of all if `stop` is -1.

        It is a copy, so the file may be written over while the tensor lives.
        """
        if start < 0 or stop < -1 or step < 1:
            raise ValueError(f"get_slice: cannot read from {start} to {stop} in steps of {step}")
        element, rest = as_dtype(dtype).numpy, self._bytes[start:]
        count = rest.size // element.itemsize
        count = count if stop == -1 else min(count, max(stop - start, 0))
        return from_array(np.frombuffer(rest, element, count)[::step].copy())
