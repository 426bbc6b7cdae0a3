"""Progressions that include their end. `arange` and `linspace` are in creation.py."""

from __future__ import annotations

import math

from oars.engine import prims
from oars.engine.core import dtypes
from oars.engine.core.dim import is_known, unknown
from oars.engine.core.dtypes import DTypeLike, as_dtype
from oars.engine.core.places import PlaceLike
from oars.engine.core.tensor import Tensor
from oars.engine.runtime.ops import op
from oars.tensor.arguments import IntLike, as_number, as_scalar
from oars.tensor.creation import linspace, placed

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
    """As `arange`, but with `end` included, and in the default float type unless told otherwise.

    >>> oars.range(1, 5, 2).tolist()
    [1.0, 3.0, 5.0]
    """
    given = (0, start, step) if end is None else (start, end, step)
    first, last, stride = numbers = [as_number(each) for each in given]
    whole = not any(isinstance(each, float) for each in numbers)
    if not is_known(*numbers):
        count = unknown()
    elif stride == 0 or not all(map(math.isfinite, numbers)) or (last - first) * stride < 0:
        raise RuntimeError(f"steps of {stride} do not lead from {first} to {last}")
    else:
        count = 1 + ((last - first) // stride if whole else int((last - first) / stride + _SLACK))
    steps = prims.cast(prims.iota(size=count), dtypes.int64 if whole else dtypes.float64)
    return placed(prims.cast(steps * stride + first, as_dtype(dtype)), device, requires_grad)


@op()
def logspace(
    start: float | Tensor,
    stop: float | Tensor,
    num: IntLike,
    base: float | Tensor = 10.0,
    dtype: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`base` raised to each value of `linspace(start, stop, num)`.

    >>> oars.logspace(0, 2, 3).tolist()
    [1.0, 10.0, 100.0]
    """
    exponents = linspace(start, stop, num, dtypes.float64)
    powers = prims.detach(as_scalar(base, dtypes.float64, "base")) ** exponents
    return prims.cast(powers, as_dtype(dtype))
