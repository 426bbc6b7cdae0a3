"""Tensors from parts of a file, which is how safetensors reads."""

import io
import os
import threading
import weakref

import numpy as np

from _oars.engine.core.dtypes import DTypeLike, as_dtype
from _oars.engine.core.tensor import Tensor, from_array


class MmapStorage:
    """The first `nbytes` of the file `filename`. Only the parts that are asked for are read."""

    def __init__(self, filename: str | os.PathLike[str], nbytes: int) -> None:
        if not 0 < nbytes <= (size := os.path.getsize(filename)):
            raise ValueError(f"MmapStorage: cannot map {nbytes} bytes of {filename}'s {size}")
        self._file, self._size = io.FileIO(filename), nbytes
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def _read_at(self, start: int, buffer: memoryview) -> int:
        if hasattr(os, "preadv"):  # forked processes would share the file's position
            return os.preadv(self._file.fileno(), [buffer], start)
        with self._lock:
            self._file.seek(start)
            return self._file.readinto(buffer)

    def get_slice(
        self, dtype: DTypeLike | None = "uint8", start: int = 0, stop: int = -1, step: int = 1
    ) -> Tensor:
        """A vector of `stop - start` elements from the byte at `start`, or of all if `stop` is -1.

        It is a copy, so the file may be written over while the tensor lives.
        """
        if start < 0 or stop < -1 or step < 1:
            raise ValueError(f"get_slice: cannot read from {start} to {stop} in steps of {step}")
        element = as_dtype(dtype).numpy
        count = max(self._size - start, 0) // element.itemsize
        array = np.empty(count if stop == -1 else min(count, max(stop - start, 0)), element)
        done = 0
        while done < array.nbytes:
            if not (more := self._read_at(start + done, array.view(np.uint8)[done:].data)):
                raise ValueError(f"get_slice: {self._file.name} was cut short after it was opened")
            done += more
        return from_array(np.ascontiguousarray(array[::step]))
