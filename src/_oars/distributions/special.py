"""Pieces of formulas that several distributions share, in forms that hold at the extremes."""

from __future__ import annotations

import math
from collections.abc import Sequence

from _oars import ops
from _oars.engine.core.tensor import Tensor

LOG_TAU = math.log(math.tau)
ASYMPTOTIC = 1e4  # from here on, three terms of Stirling's series give double precision


def xlogy(x: Tensor, y: Tensor) -> Tensor:
    """`x * log(y)`, which is 0 where both are."""
    return x * ops.log(ops.masked_fill(y, (x == 0) & (y == 0), 1))


def xlog1py(x: Tensor, y: Tensor) -> Tensor:
    """`x * log(1 + y)`, which is 0 where `x` and `1 + y` are."""
    return x * ops.log1p(ops.masked_fill(y, (x == 0) & (y == -1), 0))


def log_sigmoid(x: Tensor) -> Tensor:
    return -ops.logaddexp(-x, ops.zeros([], x.dtype))


def log_pochhammer(x: Tensor, step: Tensor) -> Tensor:
    """`lgamma(x + step) - lgamma(x)`, without their cancellation where `x` is large."""
    is_large = x > ASYMPTOTIC
    small, large = ops.masked_fill(x, is_large, 1), ops.masked_fill(x, ~is_large, ASYMPTOTIC)
    end, ratio = large + step, step / large
    stirling = (large - 0.5) * ops.log1p(ratio) + step * (ops.log(end) - 1) - ratio / end / 12
    return ops.where(is_large, stirling, ops.lgamma(small + step) - ops.lgamma(small))


def log_beta(a: Tensor, b: Tensor) -> Tensor:
    smaller, larger = ops.where(a < b, a, b), ops.where(a < b, b, a)
    return ops.lgamma(smaller) - log_pochhammer(larger, smaller)


def expectation(weights: Tensor, values: Tensor, axis: int, keepdim: bool = False) -> Tensor:
    """A weighted sum, in which a value of no weight may be infinite or NaN."""
    return (weights * ops.masked_fill(values, weights == 0, 0)).sum(axis, keepdim=keepdim)


def sum_last(x: Tensor, count: int) -> Tensor:
    return x.sum(list(range(-count, 0))) if count > 0 else x


def open_unit(dims: Sequence[int]) -> Tensor:
    """Uniform on (0, 1). Double precision lets a quantile function reach far into the tails."""
    return ops.uniform(dims, "float64", 2.0**-54, 1)


def above_zero(x: Tensor) -> Tensor:
    """A draw that underflowed becomes the least normal number, so its logarithm is finite."""
    return x.clip(min=ops.finfo(x.dtype).tiny)
