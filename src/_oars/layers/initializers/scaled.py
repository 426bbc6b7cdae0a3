"""Initializers that keep the variance of a signal steady from layer to layer."""

from __future__ import annotations

import math
from abc import abstractmethod
from dataclasses import dataclass

from _oars.engine.core.dtypes import DType
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.layers.initializers.base import Initializer, fans
from _oars.ops.random.tensors import gaussian, uniform


class _Scaled(Initializer):
    @abstractmethod
    def deviation(self, dims: Shape) -> float: ...


class _Normal(_Scaled):
    def values(self, dims: Shape, dtype: DType) -> Tensor:
        return gaussian(dims, dtype) * self.deviation(dims)


class _Uniform(_Scaled):
    def values(self, dims: Shape, dtype: DType) -> Tensor:
        limit = math.sqrt(3) * self.deviation(dims)
        return uniform(dims, dtype, -limit, limit)


@dataclass(eq=False)
class _Xavier(_Scaled):
    """Glorot and Bengio's scale.

    Args:
        fan_in, fan_out: A unit's inputs and outputs. By default they come from the shape, which is
            `[in, out]` or `[out, in, *kernel_size]`.
        gain: A factor on the values, such as `calculate_gain` gives.
    """

    fan_in: float | None = None
    fan_out: float | None = None
    gain: float = 1.0
    name: str | None = None

    def deviation(self, dims: Shape) -> float:
        fan_in, fan_out = fans(dims)
        return self.gain * math.sqrt(2 / ((self.fan_in or fan_in) + (self.fan_out or fan_out) or 1))


class XavierNormal(_Xavier, _Normal):
    """Draws from a normal distribution of mean 0 and variance `2 / (fan_in + fan_out)`."""


class XavierUniform(_Xavier, _Uniform):
    """Draws uniformly between plus and minus `sqrt(6 / (fan_in + fan_out))`."""


_GAINS = {"linear": 1, "sigmoid": 1, "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4} | {
    form.format(rank): 1
    for form in ("conv{}d", "conv{}d_transpose", "conv_transpose{}d")
    for rank in (1, 2, 3)
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's deviation that makes up for the activation after it.

    Args:
        nonlinearity: "relu", "leaky_relu", "tanh", "selu", "sigmoid", "linear", or a convolution
            such as "conv2d".
        param: The slope of "leaky_relu"; by default 0.01.

    >>> oars.nn.initializer.calculate_gain("leaky_relu", 1)
    1.0
    """
    if nonlinearity == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    if nonlinearity not in _GAINS:
        known = ", ".join([*_GAINS, "leaky_relu"])
        raise ValueError(f"calculate_gain: expected one of {known}, got {nonlinearity!r}")
    return _GAINS[nonlinearity]


@dataclass(eq=False)
class _Kaiming(_Scaled):
    """He's scale.

    Args:
        fan_in: A unit's inputs. By default the fan comes from the shape, which is `[in, out]` or
            `[out, in, *kernel_size]`.
        negative_slope: The slope of "leaky_relu".
        nonlinearity: The activation that follows, for which `calculate_gain` gives the gain.
        mode: "fan_in" keeps the variance of the forward pass, and "fan_out" that of the backward
            one.
    """

    fan_in: float | None = None
    negative_slope: float = 0.0
    nonlinearity: str = "relu"
    mode: str = "fan_in"

    def __post_init__(self) -> None:
        if self.mode != "fan_in" and (self.mode != "fan_out" or self.fan_in is not None):
            raise ValueError(f"expected mode 'fan_in', or 'fan_out' with no fan_in, got {self}")

    def deviation(self, dims: Shape) -> float:
        fan = self.fan_in or fans(dims)[self.mode == "fan_out"]
        return calculate_gain(self.nonlinearity, self.negative_slope) / math.sqrt(fan or 1)


class KaimingNormal(_Kaiming, _Normal):
    """Draws from a normal distribution of mean 0 and standard deviation `gain / sqrt(fan)`."""


class KaimingUniform(_Kaiming, _Uniform):
    """Draws uniformly between plus and minus `gain * sqrt(3 / fan)`."""
