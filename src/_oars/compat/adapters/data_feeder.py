"""The name of a dtype, as Paddle's internals ask for it."""

from _oars.engine.core.dtypes import DTypeLike, as_dtype, bfloat16


def convert_dtype(dtype: DTypeLike) -> str:
    """NumPy's name for the dtype, which for bfloat16 is that of its bits."""
    dtype = as_dtype(dtype)
    return "uint16" if dtype is bfloat16 else dtype.label
