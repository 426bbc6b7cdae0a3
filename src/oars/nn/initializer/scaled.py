"""Initializers that keep the variance of a signal steady from layer to layer."""

from __future__ import annotations

import math
from dataclasses import dataclass

from oars.engine.core.dtypes import DType
from oars.engine.core.shapes import Shape
from oars.engine.core.tensor import Tensor
from oars.nn.initializer.base import Initializer
from oars.tensor.random import gaussian, uniform


def fans(dims: Shape) -> tuple[int, int]:
    """Inputs and outputs per unit. Paddle's matrices are [in, out], its filters [out, in, ...]."""
    if len(dims) <= 2:
        return (dims[0], dims[-1]) if dims else (1, 1)
    field = math.prod(dims[2:])
    return dims[1] * field, dims[0] * field


@dataclass(eq=False)
class _Xavier(Initializer):
    fan_in: float | None = None
    fan_out: float | None = None
    gain: float = 1.0
    name: str | None = None

    def deviation(self, dims: Shape) -> float:
        fan_in, fan_out = fans(dims)
        return self.gain * math.sqrt(2 / ((self.fan_in or fan_in) + (self.fan_out or fan_out) or 1))


class XavierNormal(_Xavier):
    """Glorot and Bengio's, with a variance of 2 / (fan_in + fan_out)."""

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        return gaussian(dims, dtype) * self.deviation(dims)


class XavierUniform(_Xavier):
    """The same variance, from a uniform distribution."""

    def values(self, dims: Shape, dtype: DType) -> Tensor:
        limit = math.sqrt(3) * self.deviation(dims)
        return uniform(dims, dtype, -limit, limit)
