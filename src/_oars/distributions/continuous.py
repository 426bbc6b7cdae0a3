"""Distributions over the real numbers."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.distributions.base import Distribution, real_parameters
from _oars.engine.core.tensor import Tensor

_LOG_ROOT_TAU = math.log(math.tau) / 2


class Normal(Distribution):
    """The Gaussian with mean `loc` and standard deviation `scale`.

    >>> round(oars.distribution.Normal(0, 2).probs(oars.zeros([])).item(), 4)
    0.1995
    """

    def __init__(self, loc: Any, scale: Any, name: str | None = None) -> None:
        (self.loc, self.scale), batch_shape = real_parameters("Normal", loc, scale)
        self.name, self.dtype = name or "Normal", self.loc.dtype.label
        super().__init__(batch_shape)

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return ops.square(self.scale)

    def sample(self, shape: Sequence[int] = (), seed: int = 0) -> Tensor:
        """As in Paddle, gradients pass. A `seed` other than 0 gives the same draw on every call."""
        dims = self._extend_shape(shape)
        if seed:
            noise = ops.erfinv(ops.uniform(dims, "float64", -1, 1, seed)) * math.sqrt(2)
        else:
            noise = ops.randn(dims, self.dtype)
        return self.loc + self.scale * noise.astype(self.dtype)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self.sample(shape)

    def entropy(self) -> Tensor:
        return ops.zeros_like(self.loc) + ops.log(self.scale) + (_LOG_ROOT_TAU + 0.5)

    def log_prob(self, value: Tensor) -> Tensor:
        score = (value.astype(self.dtype) - self.loc) / self.scale
        return ops.square(score) * -0.5 - ops.log(self.scale) - _LOG_ROOT_TAU

    def kl_divergence(self, other: Normal) -> Tensor:
        """The expectation, under this distribution, of its log density less that of `other`."""
        if not isinstance(other, Normal):
            raise TypeError(f"kl_divergence: expected a Normal, got {type(other).__name__}")
        spread = self.variance + ops.square(self.loc - other.loc)
        return ops.log(other.scale / self.scale) + (spread / other.variance - 1) / 2


class Uniform(Distribution):
    """An even density between `low` and `high`. As in Paddle, it is 0 at both ends.

    >>> oars.distribution.Uniform(0, 4).probs(oars.to_tensor([1.0, 5.0])).tolist()
    [0.25, 0.0]
    """

    def __init__(self, low: Any, high: Any, name: str | None = None) -> None:
        (self.low, self.high), batch_shape = real_parameters("Uniform", low, high)
        self.name, self.dtype = name or "Uniform", self.low.dtype.label
        super().__init__(batch_shape)

    def sample(self, shape: Sequence[int] = (), seed: int = 0) -> Tensor:
        """As in Paddle, gradients pass. A `seed` other than 0 gives the same draw on every call."""
        unit = ops.uniform(self._extend_shape(shape), self.dtype, seed=seed)
        return self.low + (self.high - self.low) * unit

    def entropy(self) -> Tensor:
        return ops.log(self.high - self.low)

    def log_prob(self, value: Tensor) -> Tensor:
        return ops.log(self._holds(value)) - self.entropy()

    def prob(self, value: Tensor) -> Tensor:
        return self._holds(value) / (self.high - self.low)

    def _holds(self, value: Tensor) -> Tensor:
        value = value.astype(self.dtype)
        return ((value > self.low) & (value < self.high)).astype(self.dtype)
