"""The element types, and how their many spellings are read."""

from __future__ import annotations

import builtins
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from _oars.engine.core.caching import cached_property
from _oars.engine.core.context import flush_all

BOOLEAN, INTEGER, FLOATING, COMPLEX = range(4)


class DType:
    """An element type. Each exists once, so dtypes are compared by identity.

    A type that `is_storage` can be cast, viewed and moved about, but has no arithmetic, and so
    counts as neither an integer nor a float.

    Args:
        label, value: Its name, and Paddle's number for it.
        category: Boolean, integer, floating or complex, in the order of promotion.
        numpy: NumPy's type for it, if that has another name.
    """

    def __init__(
        self,
        label: str,
        category: int,
        value: int,
        numpy: Any = None,
        is_storage: builtins.bool = False,
    ) -> None:
        self.label = label
        self.name = label.upper()
        self.value = value  # Paddle's number for it
        self.category = category
        self.numpy: np.dtype[Any] = np.dtype(numpy or label)
        self.itemsize: int = self.numpy.itemsize
        self.is_storage = is_storage
        self.is_integer = category == INTEGER and not is_storage
        self.is_floating_point = category == FLOATING and not is_storage
        self.is_complex = category == COMPLEX
        self.is_inexact = category >= FLOATING and not is_storage
        self.is_half = category == FLOATING and self.itemsize == 2
        setattr(DType, self.name, self)  # as the members of Paddle's enumeration

    def __int__(self) -> int:
        return self.value

    @cached_property
    def real(self) -> DType:
        """The type of one component of a complex number; any other type is its own."""
        return {complex64: float32, complex128: float64}.get(self, self)

    @cached_property
    def complex(self) -> DType:
        """The narrowest complex type that keeps this type's floating-point precision."""
        return complex128 if self.real is float64 else complex64

    @cached_property
    def wide(self) -> DType:
        """The double-precision type of this category; an exact type is its own."""
        return complex128 if self.is_complex else float64 if self.is_floating_point else self

    def __repr__(self) -> str:
        return f"paddle.{self.label}"

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name if self is uint16 else self.label,)


DTypeLike: TypeAlias = DType | str | np.dtype[Any] | type

bool = DType("bool", BOOLEAN, 1)
uint8 = DType("uint8", INTEGER, 2)
int8 = DType("int8", INTEGER, 3)
int16 = DType("int16", INTEGER, 5)
int32 = DType("int32", INTEGER, 7)
int64 = DType("int64", INTEGER, 9)
float16 = DType("float16", FLOATING, 15)
bfloat16 = DType("bfloat16", FLOATING, 16, ml_dtypes.bfloat16)
float32 = DType("float32", FLOATING, 10)
float64 = DType("float64", FLOATING, 11)
complex64 = DType("complex64", COMPLEX, 12)
complex128 = DType("complex128", COMPLEX, 13)
uint16 = DType("uint16", INTEGER, 4, is_storage=True)
uint32 = DType("uint32", INTEGER, 6, is_storage=True)
uint64 = DType("uint64", INTEGER, 8, is_storage=True)
float8_e4m3fn = DType("float8_e4m3fn", FLOATING, 17, ml_dtypes.float8_e4m3fn, is_storage=True)
float8_e5m2 = DType("float8_e5m2", FLOATING, 18, ml_dtypes.float8_e5m2, is_storage=True)

INTEGERS = frozenset({uint8, int8, int16, int32, int64})
FLOATS = frozenset({float16, bfloat16, float32, float64})
COMPLEXES = frozenset({complex64, complex128})
INEXACT = FLOATS | COMPLEXES
REALS = INTEGERS | FLOATS | {bool}
NUMBERS = INTEGERS | INEXACT
ALL = NUMBERS | {bool}  # that have arithmetic
FLOAT8S = frozenset({float8_e4m3fn, float8_e5m2})
STORAGE = FLOAT8S | {uint16, uint32, uint64}
# How the types that NumPy lacks are given to it.
BITS: dict[DType, type] = {bfloat16: np.uint16, float8_e4m3fn: np.int8, float8_e5m2: np.int8}

BY_NUMPY: dict[np.dtype[Any], DType] = {dtype.numpy: dtype for dtype in ALL | STORAGE}
# NumPy has no bfloat16, so Paddle lets the string "uint16", and NumPy's uint16, stand for it.
_BY_LABEL = {dtype.label: dtype for dtype in ALL | STORAGE} | {"uint16": bfloat16, "UINT16": uint16}
default_float = float32


def as_dtype(spelling: DTypeLike | None, default: DType | None = None) -> DType:
    """Read a dtype. None means `default`, or else the default floating-point type."""
    if isinstance(spelling, DType):
        return spelling
    if spelling is None:
        return default or default_float
    if isinstance(spelling, str) and spelling in _BY_LABEL:
        return _BY_LABEL[spelling]
    is_label = isinstance(spelling, str) and spelling.lower() in _BY_LABEL  # as `dtype.name` is
    label = str(spelling).lower() if is_label else np.dtype(spelling).name
    if label not in _BY_LABEL:
        raise TypeError(f"dtype {label} is not supported; choose from {describe(ALL | STORAGE)}")
    return _BY_LABEL[label]


as_dtype.__module__ = "oars.engine.core.dtypes"  # the name that pickles hold


def describe(dtypes: frozenset[DType]) -> str:
    ordered = sorted(dtypes, key=lambda dtype: (dtype.category, dtype.itemsize, dtype.label))
    return ", ".join(dtype.label for dtype in ordered)


def get_default_dtype() -> str:
    """The name of the type that Python floats and creation functions give."""
    return default_float.label


def set_default_dtype(d: DTypeLike) -> None:
    """Make `d` the floating-point type that Python floats and creation functions give."""
    global default_float
    dtype = as_dtype(d)
    if not dtype.is_floating_point:
        raise TypeError(f"set_default_dtype: expected one of {describe(FLOATS)}, got {dtype.label}")
    flush_all("the default dtype changes")
    default_float = dtype


def holds(dtype: DType, value: int) -> builtins.bool:
    """Whether an integer type can represent `value`."""
    lowest = 0 if dtype.numpy.kind == "u" else -(1 << (8 * dtype.itemsize - 1))
    return lowest <= value < lowest + (1 << (8 * dtype.itemsize))
