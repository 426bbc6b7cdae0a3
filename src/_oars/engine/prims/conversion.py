"""Constants, casts and copies."""

from typing import Any

import ml_dtypes
import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import Dim
from _oars.engine.core.dtypes import DType
from _oars.engine.core.primitive import Kind, Primitive, Spec, always
from _oars.engine.core.symbols import Symbol
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.prims.families import elementwise
from _oars.engine.vector_math import conversion


def constant(value: Any, dtype: DType) -> Tensor:
    """A zero-dim tensor. As in a cast, integers wrap and floats overflow to infinity."""
    kind = type(value)
    if (kind is int or kind is float) and -6e4 < value < 6e4 and _takes_quietly(dtype, kind):
        return from_array(np.array(value, dtype.numpy))
    if kind is Symbol or isinstance(value, Dim):
        return unknown_number(value=value, dtype=dtype)
    return from_array(unknown_number.run_reference([], {"value": value, "dtype": dtype}))


def _number(value: Any, dtype: DType) -> np.ndarray:
    if isinstance(value, int) and not dtypes.holds(dtypes.int64, value):
        if dtype is dtypes.uint64 and dtypes.holds(dtype, value):
            return np.array(value, np.uint64)
        if dtype.category < dtypes.FLOATING:
            raise ValueError(f"the integer {value} does not fit in int64")
        value = float(value)
    return _convert_array(np.array(value), dtype)


def _takes_quietly(dtype: DType, kind: type) -> bool:
    return dtype.is_inexact or (kind is int and dtype.itemsize >= 4 and dtype.is_integer)


unknown_number = Primitive(  # a constant whose value is known only when sizes are
    "unknown_number",
    "",
    rule=lambda value, dtype: Spec((), dtype),
    reference=_number,
    succeeds=always,
)


def filled(like: Any, value: Any) -> Tensor:
    """`value` in the shape and dtype of a tensor or Spec, as a view of a single element."""
    return prims.broadcast(constant(value, like.dtype), dims=like.dims)


def _convert_array(x: np.ndarray, dtype: DType) -> np.ndarray:
    if x.dtype == dtype.numpy:
        return x.copy()
    if x.dtype.kind == "c" and not dtype.is_complex:
        x = x != 0 if dtype is dtypes.bool else x.real
    if dtypes.bfloat16.numpy in (x.dtype, dtype.numpy):
        x = x.astype(np.float32)
    if dtype.is_storage:
        x = _ready_to_store(x, dtype)
    return x.astype(dtype.numpy)


def _ready_to_store(x: np.ndarray, dtype: DType) -> np.ndarray:
    """float8 saturates. A negative float wraps as its integer would, on every processor."""
    if dtype in dtypes.FLOAT8S:
        largest = float(ml_dtypes.finfo(dtype.numpy).max)
        return np.clip(x.astype(np.float64), -largest, largest)
    if x.dtype.kind in "biu":
        return x
    x = x.astype(np.float64)
    return np.where(x >= 2.0**63, x.astype(np.uint64), x.astype(np.int64).astype(np.uint64))


def _convert_gradient(g: Tensor, like: Spec) -> Tensor:
    rounded = like.dtype.category >= dtypes.FLOATING > g.dtype.category
    return filled(like, 0) if rounded else cast(g, like.dtype)


convert = Primitive(
    "convert",
    "x",
    Kind.ELEMENTWISE,
    rule=lambda x, dtype: Spec(x.dims, dtype),
    reference=_convert_array,
    gradients=[_convert_gradient],
    lower=conversion.cast,
    lower_complex=conversion.cast,
    exact=True,
)

convert_storage = Primitive(  # to or from a dtype that is for storage
    "convert_storage",
    "x",
    rule=convert.rule,
    reference=_convert_array,
    gradients=[_convert_gradient],
    any_dtype=True,
)


def cast(x: Tensor, dtype: DType) -> Tensor:
    """`x` itself if it has this dtype already."""
    if x.dtype is dtype:
        return x
    if x.dtype.is_storage or dtype.is_storage:
        return convert_storage(x, dtype=dtype)
    return x != 0 if dtype is dtypes.bool else convert(x, dtype=dtype)


copy = elementwise(
    "copy",
    "x",
    lambda x: x.copy(),
    [lambda g: g],
    lower=lambda b, x: x,
    lower_complex=lambda b, x: x,
    cost=0,
    any_dtype=True,
)

graft: Primitive = (
    elementwise(  # the value of x with the history of y: what a write under no_grad leaves
        "graft",
        "x y",
        lambda x, y: x.copy(),
        [None, lambda g: g],
        lower=lambda b, x, y: x,
        lower_complex=lambda b, x, y: x,
        cost=0,
        any_dtype=True,
    )
)
