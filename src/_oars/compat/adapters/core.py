"""Aliases for names of Paddle's C++ module."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType as DataType
from _oars.engine.core.places import (
    Place,
)
from _oars.engine.core.tensor import EagerTensor as Tensor
from _oars.engine.core.tensor import from_array
from _oars.methods.memory import VarType

eager = SimpleNamespace(Tensor=Tensor)

# Paddle has an old and a new enumeration of dtypes. Here both are the one class of dtypes.
VarDesc = SimpleNamespace(VarType=DataType)
for _dtype in dtypes.ALL | dtypes.STORAGE:
    setattr(DataType, _dtype.name, _dtype)
    setattr(DataType, _dtype.name.replace("BFLOAT", "BF").replace("FLOAT", "FP"), _dtype)
DataType.DENSE_TENSOR = DataType.LOD_TENSOR = VarType.DENSE_TENSOR  # type: ignore[attr-defined]


def frombuffer(buffer: Any, dtype: dtypes.DTypeLike, count: int = -1, offset: int = 0) -> Any:
    """A vector with a copy of `count` elements of `buffer`, from the byte at `offset` on."""
    return from_array(np.frombuffer(buffer, dtypes.as_dtype(dtype).numpy, count, offset).copy())


def is_float16_supported(place: Place) -> bool:
    """Ops take both half types on every place."""
    return True


is_bfloat16_supported = is_float16_supported


def set_prim_eager_enabled(enabled: bool) -> None:
    """Paddle's switch for higher derivatives through primitives. oars always has those."""


_set_prim_all_enabled = _set_prim_backward_enabled = set_prim_eager_enabled
