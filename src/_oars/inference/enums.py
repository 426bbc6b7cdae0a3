"""The enumerations of `paddle.inference`."""

import enum

from _oars.engine.core import dtypes


class _Numbered(enum.Enum):
    """Not an IntEnum, whose member 0 would be false."""

    def __index__(self) -> int:
        return self.value


class PrecisionType(_Numbered):
    """The precision that a model is asked to run in."""

    Float32 = 0
    Int8 = 1
    Half = 2
    Bfloat16 = 3


class PlaceType(_Numbered):
    """The kinds of device."""

    UNK = -1
    CPU = 0
    GPU = 1
    XPU = 2
    CUSTOM = 4


class DataType(_Numbered):
    """The dtypes of a Predictor's inputs and outputs."""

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
    """The size of one element of `dtype`."""
    return dtypes.as_dtype(dtype.name.lower()).itemsize
