"""Paddle's checks on an op's arguments. As there, they apply only while a Program is built."""

from collections.abc import Collection
from typing import Any

from _oars.engine.core.dtypes import DTypeLike, as_dtype, bfloat16
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import is_recording


def convert_dtype(dtype: DTypeLike) -> str:
    """NumPy's name for the dtype, which for bfloat16 is that of its bits."""
    dtype = as_dtype(dtype)
    return "uint16" if dtype is bfloat16 else dtype.label


def check_type(
    input: Any, input_name: str, expected_type: Any, op_name: str, extra_message: str = ""
) -> None:
    if is_recording() and not isinstance(input, expected_type):
        found = f"must be {expected_type}, got {type(input).__name__}"
        raise TypeError(f"{op_name}: {input_name} {found}. {extra_message}".rstrip())


def check_dtype(
    input_dtype: DTypeLike,
    input_name: str,
    expected_dtype: Collection[str],
    op_name: str,
    extra_message: str = "",
) -> None:
    if is_recording() and convert_dtype(input_dtype) not in expected_dtype:
        found = f"has dtype {convert_dtype(input_dtype)}, but must be one of {expected_dtype}"
        raise TypeError(f"{op_name}: {input_name} {found}. {extra_message}".rstrip())


def check_variable_and_dtype(
    input: Any,
    input_name: str,
    expected_dtype: Collection[str],
    op_name: str,
    extra_message: str = "",
) -> None:
    if is_recording():
        check_type(input, input_name, Tensor, op_name, extra_message)
        check_dtype(input.dtype, input_name, expected_dtype, op_name, extra_message)
