"""Initializers whose values do not depend on the shape."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.dtypes import DType, float64
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.layers.initializers.base import Initializer
from _oars.ops.creation.conversion import to_tensor
from _oars.ops.creation.filled import full
from _oars.ops.random.tensors import gaussian, uniform

_ALMOST_ONE = math.nextafter(1, 0)


@dataclass(eq=False)
class Constant(Initializer):
    """Fills a parameter with one `value`."""

    value: float = 0.0

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        return full(dims, self.value, dtype)


@dataclass(eq=False)
class Assign(Initializer):
    """Copies `value`, an array, list or tensor. As in Paddle, its shape overrides any other."""

    value: Any
    name: str | None = None

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        return to_tensor(self.value, dtype)

    def forward(self, param: Tensor, block: Any = None) -> None:
        value = self.values(param.dims, param.dtype)
        if value.dims == param.dims:
            overwrite(param, value)
        else:
            param.data = value


@dataclass(eq=False)
class Normal(Initializer):
    """Draws from a normal distribution with this `mean` and the standard deviation `std`."""

    mean: float = 0.0
    std: float = 1.0
    name: str | None = None

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        return gaussian(dims, dtype) * self.std + self.mean


@dataclass(eq=False)
class Uniform(Initializer):
    """Draws uniformly from `low` to `high`."""

    low: float = -1.0
    high: float = 1.0
    name: str | None = None

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        return uniform(dims, dtype, self.low, self.high)


@dataclass(eq=False)
class TruncatedNormal(Initializer):
    """Draws from a normal distribution that is cut off at two bounds.

    Args:
        mean, std: The mean and the standard deviation before the cut.
        a, b: The least and the greatest value. They are not multiples of `std`.
    """

    mean: float = 0.0
    std: float = 1.0
    a: float = -2.0
    b: float = 2.0
    name: str | None = None

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        if self.a > self.b or self.std < 0:
            raise ValueError(f"TruncatedNormal: expected a <= b and std >= 0, got {self}")
        scale = self.std * math.sqrt(2)
        low, high = (math.erf((end - self.mean) / (scale or 1)) for end in (self.a, self.b))
        drawn = uniform(dims, float64, 0, 1) * (high - low) + low
        return (drawn.clip(-_ALMOST_ONE, _ALMOST_ONE).erfinv() * scale + self.mean).clip(
            self.a, self.b
        )
