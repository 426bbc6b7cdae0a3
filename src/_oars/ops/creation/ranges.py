"""Progressions: by a step, or by a count."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import Dim, is_known, is_whole, largest, unknown
from _oars.engine.core.dtypes import DType, DTypeLike, as_dtype
from _oars.engine.core.places import PlaceLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntLike, as_int, as_number, as_scalar, truncated
from _oars.ops.creation.filled import placed
from _oars.utils.docstrings import arguments_of

_SLACK = 1e-9  # of a step, so that 0.3 / 0.1, which is just under 3, still reaches its end


@op()
def range(
    start: float | Tensor = 0,
    end: float | Tensor | None = None,
    step: float | Tensor = 1,
    dtype: DTypeLike | None = None,
    *,
    device: PlaceLike | None = None,
    requires_grad: bool = False,
    name: str | None = None,
) -> Tensor:
    """From `start` up to and including `end`, by `step`. With one argument, from 0 up to that.

    Args:
        dtype: The result's; None means the default float type.

    >>> oars.range(1, 5, 2).tolist()
    [1.0, 3.0, 5.0]
    """
    given = (0, start, step) if end is None else (start, end, step)
    first, last, stride = numbers = [as_number(each) for each in given]
    whole, dtype = not any(isinstance(each, float) for each in numbers), as_dtype(dtype)
    if not is_known(*numbers):
        count = unknown()
    elif stride == 0 or not all(map(math.isfinite, numbers)) or (last - first) * stride < 0:
        raise RuntimeError(f"steps of {stride} do not lead from {first} to {last}")
    elif whole:
        count = 1 + (last - first) // stride
    else:
        exact, rounded = (last - first) / stride, _steps(first, last, stride, dtype)
        count = 1 + int(max(exact + _SLACK, rounded))
    steps = prims.cast(prims.iota(size=count), dtypes.int64 if whole else dtypes.float64)
    return placed(prims.cast(steps * stride + first, dtype), device, requires_grad)


@arguments_of(range)
@op()
def logspace(
    start: float | Tensor,
    stop: float | Tensor,
    num: IntLike,
    base: float | Tensor = 10.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`base` raised to each of `num` evenly spaced exponents, from `start` to `stop`.

    >>> oars.logspace(0, 2, 3).tolist()
    [1.0, 10.0, 100.0]
    """
    exponents = linspace(start, stop, num, dtypes.float64)
    powers = prims.detach(as_scalar(base, dtypes.float64, "base")) ** exponents
    return prims.cast(powers, as_dtype(dtype))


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
    """From `start` up to but not including `end`, by `step`. With one argument, from 0 up to that.

    Args:
        dtype: By default int64 if all three are integers, and else the default float type. For an
            integer dtype they are truncated first.

    >>> oars.arange(1, 8, 3).tolist()
    [1, 4, 7]
    """
    given = (0, start, step) if end is None else (start, end, step)
    numbers, whole = [as_number(each) for each in given], not any(map(_is_float, given))
    dtype = as_dtype(dtype, dtypes.int64 if whole else None)
    if is_known(*numbers):
        # An int is left alone, since it may be a symbolic size.
        if not all(isinstance(each, int) or math.isfinite(each) for each in numbers):
            raise ValueError(f"start, end and step must be finite, got {numbers}")
        if dtype.is_integer:
            numbers, whole = [x if isinstance(x, int) else int(x) for x in numbers], True
    first, last, stride = numbers
    if stride == 0:
        raise ValueError(f"step must not be 0 as {dtype.label}, got {step}")
    if not is_known(*numbers) and not (whole and is_known(stride)):
        count = unknown()
    elif whole:
        count = largest(-((first - last) // stride), 0)
    else:
        count = max(math.ceil(_steps(first, last, stride, dtype)), 0)
    values = prims.cast(prims.iota(size=count), dtypes.int64 if whole else dtypes.float64)
    if isinstance(first, Dim) or (first, stride) != (0, 1):
        values = values * stride + first
    return placed(prims.cast(values, dtype), device, requires_grad, pin_memory)


def _steps(first: float, last: float, stride: float, dtype: DType) -> float:
    """Where `last` lies on a step, rounding decides if it is reached: as in Paddle, `dtype`'s."""
    steps = (last - first) / stride
    if dtype is dtypes.float32:
        with np.errstate(all="ignore"):
            rounded = float((np.float32(last) - np.float32(first)) / np.float32(stride))
        if abs(rounded - steps) < 0.01:  # else float32 is too coarse to count with
            steps = rounded
    return steps


def _is_float(value: Any) -> bool:
    return value.dtype.is_inexact if isinstance(value, Tensor) else not is_whole(as_number(value))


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
    """`num` evenly spaced values from `start` to `stop`, with both ends exact.

    Args:
        dtype: None means the default float type. For an integer dtype the ends are truncated first.

    >>> oars.linspace(0, 1, 3).tolist()
    [0.0, 0.5, 1.0]
    """
    dtype, count = as_dtype(dtype), as_int(truncated(num), "num")
    if count < 0:
        raise ValueError(f"num must not be negative, got {count}")
    wide = dtypes.complex128 if dtype.is_complex else dtypes.float64
    ends = (as_scalar(each, dtypes.int64 if dtype.is_integer else wide) for each in (start, stop))
    first, last = (prims.detach(prims.cast(end, wide)) for end in ends)
    steps = prims.cast(prims.iota(size=count), dtypes.float64)
    values = prims.select(steps == count - 1, last, first + steps * ((last - first) / (count - 1)))
    return placed(prims.cast(prims.select(steps == 0, first, values), dtype), device, requires_grad)
