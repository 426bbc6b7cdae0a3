"""Aliases for names of Paddle's C++ module."""

from oars.device import is_compiled_with_cuda, is_compiled_with_rocm, is_compiled_with_xpu
from oars.engine.core.dtypes import DType as DataType
from oars.engine.core.places import CPUPlace, CUDAPlace, Place

__all__ = [
    "CPUPlace",
    "CUDAPlace",
    "DataType",
    "Place",
    "is_compiled_with_cuda",
    "is_compiled_with_rocm",
    "is_compiled_with_xpu",
]
