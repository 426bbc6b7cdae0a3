"""A Predictor's named inputs and outputs."""

from __future__ import annotations

import enum
from collections.abc import Sequence

import numpy as np

from _oars.engine.core import dtypes, tensor
from _oars.engine.core.dim import is_known
from _oars.engine.runtime.program import Variable
from _oars.ops.creation.conversion import as_array


class DataType(enum.Enum):
    FLOAT32 = 0
    INT64 = 1
    INT32 = 2
    UINT8 = 3
    INT8 = 4
    FLOAT16 = 5
    BOOL = 6
    FLOAT64 = 7
    BFLOAT16 = 8


def get_num_bytes_of_data_type(dtype: DataType) -> int:
    return dtypes.as_dtype(dtype.name.lower()).itemsize


class Tensor:
    """A handle. It stays valid from run to run, and may be taken before the first."""

    def __init__(self, declared: Variable) -> None:
        self._declared = declared
        self._dims = [size if is_known(size) else -1 for size in declared.shape]
        self.value: tensor.Tensor | None = None

    def name(self) -> str:
        return self._declared.name

    def reshape(self, shape: Sequence[int]) -> None:
        """There is no need to call it, since `copy_from_cpu` takes its array's shape."""
        self._dims = list(shape)

    def shape(self) -> list[int]:
        return self._dims.copy() if self.value is None else list(self.value.dims)

    def type(self) -> DataType:
        return DataType[dtypes.BY_NUMPY[self._declared.dtype].label.upper()]

    def copy_from_cpu(self, data: np.ndarray) -> None:
        if not isinstance(data, np.ndarray):
            raise TypeError(f"copy_from_cpu: expected a NumPy array, got {type(data).__name__}")
        array = as_array(data)
        self.value = tensor.wrap(array, dtypes.BY_NUMPY[array.dtype])

    def share_external_data(self, data: tensor.Tensor) -> None:
        if not isinstance(data, tensor.Tensor):
            raise TypeError(f"share_external_data: expected a Tensor, got {type(data).__name__}")
        self.value = data.alias()

    def copy_to_cpu(self) -> np.ndarray:
        if self.value is None:
            raise RuntimeError(f"copy_to_cpu: {self.name()!r} has no value before a run")
        return self.value.numpy()

    def lod(self) -> list[list[int]]:
        return []
