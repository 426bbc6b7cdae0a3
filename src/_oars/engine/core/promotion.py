"""Which dtype two operands meet in. The rules are Paddle's, stricter than NumPy's."""

from _oars.engine.core import dtypes
from _oars.engine.core.dim import Dim
from _oars.engine.core.dtypes import DType


def join(a: DType, b: DType) -> DType:
    """The narrowest dtype that both convert to."""
    if a is b:
        return a
    if a.is_storage or b.is_storage:
        raise TypeError(f"dtypes {a.label} and {b.label} do not promote; cast one with astype")
    low, high = sorted((a, b), key=lambda dtype: (dtype.category, dtype.itemsize))
    if high.is_complex:
        return dtypes.complex128 if low.real is dtypes.float64 else high
    if low.category == high.category and low.itemsize == high.itemsize:
        return dtypes.int16 if high.is_integer else dtypes.float32
    return high


def promote(a: DType, a_rank: int, b: DType, b_rank: int) -> DType:
    """The dtype for two tensors. Within a category, a zero-dim tensor yields to the other."""
    if a_rank and b_rank:
        floats = a.is_floating_point and b.is_floating_point
        if not (a is b or floats or a.is_complex or b.is_complex):
            raise TypeError(
                f"dtypes {a.label} and {b.label} do not promote (only float with float, and "
                "complex with anything); cast one with astype"
            )
    elif (a_rank or b_rank) and a.category == b.category and not (a.is_storage or b.is_storage):
        return a if a_rank else b
    return join(a, b)


def promote_scalar(dtype: DType, value: complex) -> DType:
    """The dtype for a tensor and a Python number, which only ever raises the category."""
    if isinstance(value, complex):
        return dtype.complex
    if isinstance(value, float) or (isinstance(value, Dim) and not value.whole):
        return dtype if dtype.category >= dtypes.FLOATING else dtypes.float32
    return dtypes.int64 if dtype is dtypes.bool and not isinstance(value, bool) else dtype
