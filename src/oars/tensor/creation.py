"""New tensors that are filled with a value or a progression."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from oars.engine import prims
from oars.engine.core import dtypes
from oars.engine.core.dim import Dim, is_known, unknown
from oars.engine.core.dtypes import DType, DTypeLike, as_dtype
from oars.engine.core.places import PlaceLike, as_place
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import op
from oars.tensor.arguments import IntLike, IntsLike, as_int, as_number, as_scalar, as_shape
from oars.tensor.conversion import as_leaf


def placed(
    x: Tensor, device: PlaceLike | None, requires_grad: bool, pin_memory: bool = False
) -> Tensor:
    """Apply the keywords that every creation function takes to its new tensor."""
    x = x if device is None else prims.moved(x, as_place(device).device)
    if pin_memory:
        raise RuntimeError("pin_memory: oars has no pinned memory")
    return as_leaf(x) if requires_grad else x


@op()
def full(
    shape: IntsLike,
    fill_value: complex | str | Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`fill_value` everywhere. Without a dtype, any real number gives the default float type.

    >>> oars.full([2], 7).tolist()
    [7.0, 7.0]
    """
    if isinstance(fill_value, str):
        fill_value = int(fill_value) if fill_value.lstrip("+-").isdecimal() else float(fill_value)
    default = {bool: dtypes.bool, complex: dtypes.complex128}.get(type(fill_value))
    value = as_scalar(fill_value, as_dtype(dtype, default), "fill_value")
    value = value if value.stop_gradient else prims.detach(value)
    filled = prims.copy(prims.broadcast(value, dims=as_shape(shape)))
    return placed(filled, device, requires_grad, pin_memory)


@op()
def full_like(
    x: Tensor,
    fill_value: complex | Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`fill_value` in the shape, and by default the dtype, of `x`.

    >>> oars.full_like(oars.to_tensor([1, 2]), 7).tolist()
    [7, 7]
    """
    return placed(full(x.dims, fill_value, dtype or x.dtype), device, requires_grad, pin_memory)


@op(gathers="shape")
def zeros(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Zeros.

    >>> oars.zeros([2], "int32").tolist()
    [0, 0]
    """
    return placed(full(shape, 0, dtype), device, requires_grad, pin_memory)


@op()
def zeros_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`zeros` in the shape, and by default the dtype, of `x`.

    >>> oars.zeros_like(oars.to_tensor([4, 5])).tolist()
    [0, 0]
    """
    return placed(full_like(x, 0, dtype), device, requires_grad, pin_memory)


@op(gathers="shape")
def ones(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Ones.

    >>> oars.ones([2], "int32").tolist()
    [1, 1]
    """
    return placed(full(shape, 1, dtype), device, requires_grad, pin_memory)


@op()
def ones_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`ones` in the shape, and by default the dtype, of `x`.

    >>> oars.ones_like(oars.to_tensor([4, 5])).tolist()
    [1, 1]
    """
    return placed(full_like(x, 1, dtype), device, requires_grad, pin_memory)


@op(gathers="shape")
def empty(
    shape: IntsLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """Elements that are yet to be written (zeros, here).

    >>> oars.empty([2], "int32").shape
    paddle.Size([2])
    """
    return placed(full(shape, 0, dtype), device, requires_grad, pin_memory)


@op()
def empty_like(
    x: Tensor,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """`empty` in the shape, and by default the dtype, of `x`.

    >>> oars.empty_like(oars.to_tensor([4, 5])).shape
    paddle.Size([2])
    """
    return placed(full_like(x, 0, dtype), device, requires_grad, pin_memory)


@op()
def arange(
    start: float | Tensor = 0,
    end: float | Tensor | None = None,
    step: float | Tensor = 1,
    dtype: DTypeLike | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
    name: str | None = None,
) -> Tensor:
    """From `start` up to but not including `end`. With one argument, from 0 up to that.

    For an integer dtype, the three numbers are truncated first.

    >>> oars.arange(1, 8, 3).tolist()
    [1, 4, 7]
    """
    given = (0, start, step) if end is None else (start, end, step)
    numbers, whole = [as_number(each) for each in given], not any(map(_is_float, given))
    dtype = as_dtype(dtype, dtypes.int64 if whole else None)
    if is_known(*numbers):
        if not all(map(math.isfinite, numbers)):
            raise ValueError(f"start, end and step must be finite, got {numbers}")
        if dtype.is_integer:
            numbers, whole = [int(each) for each in numbers], True
    first, last, stride = numbers
    if stride == 0:
        raise ValueError(f"step must not be 0 as {dtype.label}, got {step}")
    if not is_known(*numbers):
        count = unknown()
    else:
        count = max(-((first - last) // stride) if whole else _count(first, last, stride, dtype), 0)
    values = prims.cast(prims.iota(size=count), dtypes.int64 if whole else dtypes.float64)
    if isinstance(first, Dim) or (first, stride) != (0, 1):
        values = values * stride + first
    return placed(prims.cast(values, dtype), device, requires_grad, pin_memory)


def _count(first: float, last: float, stride: float, dtype: DType) -> int:
    """Where `last` lies on a step, rounding decides if it is reached: as in Paddle, `dtype`'s."""
    steps = (last - first) / stride
    if dtype is dtypes.float32:
        with np.errstate(all="ignore"):
            rounded = float((np.float32(last) - np.float32(first)) / np.float32(stride))
        if abs(rounded - steps) < 0.01:  # else float32 is too coarse to count with
            steps = rounded
    return math.ceil(steps)


def _is_float(value: Any) -> bool:
    return (
        value.dtype.is_inexact if isinstance(value, Tensor) else isinstance(as_number(value), float)
    )


@op(spellings={"end": "stop", "steps": "num"})
def linspace(
    start: float | Tensor,
    stop: float | Tensor,
    num: IntLike,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """`num` evenly spaced values, with both ends exact. An integer dtype truncates them first.

    >>> oars.linspace(0, 1, 3).tolist()
    [0.0, 0.5, 1.0]
    """
    dtype, count = as_dtype(dtype), as_int(int(num) if isinstance(num, float) else num, "num")
    if count < 0:
        raise ValueError(f"num must not be negative, got {count}")
    wide = dtypes.complex128 if dtype.is_complex else dtypes.float64
    ends = (as_scalar(each, dtypes.int64 if dtype.is_integer else wide) for each in (start, stop))
    first, last = (prims.detach(prims.cast(end, wide)) for end in ends)
    steps = prims.cast(prims.iota(size=count), dtypes.float64)
    values = prims.select(steps == count - 1, last, first + steps * ((last - first) / (count - 1)))
    return placed(prims.cast(prims.select(steps == 0, first, values), dtype), device, requires_grad)


@op(spellings={"n": "num_rows", "m": "num_columns"})
def eye(
    num_rows: IntLike,
    num_columns: IntLike | None = None,
    dtype: DTypeLike | None = None,
    name: str | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A matrix with ones on its diagonal.

    >>> oars.eye(2, 3, "int32").tolist()
    [[1, 0, 0], [0, 1, 0]]
    """
    dims = as_shape([num_rows, num_rows if num_columns is None else num_columns])
    diagonal = prims.positions(dims, 0) == prims.positions(dims, 1)
    return placed(prims.cast(diagonal, as_dtype(dtype)), device, requires_grad, pin_memory)
