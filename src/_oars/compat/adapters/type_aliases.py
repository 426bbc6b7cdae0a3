"""The aliases of `paddle._typing`, with which libraries annotate their own functions."""

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, TypeVar

import numpy as np

from _oars.engine.core.tensor import Tensor

T = TypeVar("T")

Numeric: TypeAlias = int | float | complex | np.number | Tensor
NumericSequence: TypeAlias = Sequence[Numeric]
TensorLike: TypeAlias = np.ndarray | Numeric
TensorOrTensors: TypeAlias = Tensor | Sequence[Tensor]
TensorIndex: TypeAlias = Any
ParamAttrLike: TypeAlias = Any
NestedSequence: TypeAlias = T | Sequence["NestedSequence[T]"]
NestedNumericSequence: TypeAlias = NestedSequence[Numeric]
NestedStructure: TypeAlias = T | Sequence["NestedStructure[T]"] | dict[str, "NestedStructure[T]"]
Sizes: TypeAlias = int | Sequence[int]
DataLayout1D: TypeAlias = Literal["NCL", "NLC"]
DataLayout2D: TypeAlias = Literal["NCHW", "NHWC"]
DataLayout3D: TypeAlias = Literal["NCDHW", "NDHWC"]
DataLayoutND: TypeAlias = Literal["NC", DataLayout1D, DataLayout2D, DataLayout3D]
DataLayoutImage: TypeAlias = Literal["HWC", "CHW"]
