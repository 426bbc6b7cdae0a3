"""The uniform distribution, and those that are drawn by shifting and scaling a quantile."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from _oars import ops
from _oars.distributions.arguments import (
    Real,
    broadcast,
    common_dims,
    expect,
    in_dtype,
    real_parameters,
    typed_parameters,
)
from _oars.distributions.base import Distribution
from _oars.distributions.special import open_unit
from _oars.engine.core.tensor import Tensor


class Uniform(Distribution):
    """An even density between `low` and `high`. As in Paddle, it is 0 at both ends.

    >>> oars.distribution.Uniform(0, 4).probs(oars.to_tensor([1.0, 5.0])).tolist()
    [0.25, 0.0]
    """

    def __init__(self, low: Real, high: Real, name: str | None = None) -> None:
        self.low, self.high = typed_parameters("Uniform", low, high)
        self.name, self.dtype = name or "Uniform", self.low.dtype.label
        super().__init__(common_dims("Uniform", self.low.dims, self.high.dims))

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        return ops.square(self.high - self.low) / 12

    def sample(self, shape: Sequence[int] = (), seed: int = 0) -> Tensor:
        """As in Paddle, gradients pass. A `seed` other than 0 gives the same draw on every call."""
        unit = ops.uniform(self._extend_shape(shape), self.dtype, seed=seed)
        return self.low + (self.high - self.low) * unit

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return Uniform.sample(self, shape)

    def entropy(self) -> Tensor:
        return ops.log(self.high - self.low)

    def log_prob(self, value: Tensor) -> Tensor:
        return ops.log(self._holds(value)) - ops.log(self.high - self.low)

    def prob(self, value: Tensor) -> Tensor:
        return self._holds(value) / (self.high - self.low)

    def kl_divergence(self, other: Uniform) -> Tensor:
        other = expect(other, Uniform)
        sticks_out = (self.low < other.low) | (self.high > other.high)
        return ops.masked_fill(other.entropy() - self.entropy(), sticks_out, math.inf)

    def _holds(self, value: Tensor) -> Tensor:
        value = in_dtype(value, self.low.dtype)
        return ((value > self.low) & (value < self.high)).astype(self.dtype)


class _LocationScale(Distribution):
    """`loc + scale * z`, for a z whose quantile function is known."""

    def __init__(self, loc: Real, scale: Real) -> None:
        caller = type(self).__name__
        self.loc, self.scale = broadcast(caller, *real_parameters(caller, loc, scale))
        super().__init__(self.loc.dims)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self._at_quantile(open_unit(self._extend_shape(shape)))

    def _standard_quantile(self, share: Tensor) -> Tensor:
        raise NotImplementedError

    def _at_quantile(self, share: Tensor) -> Tensor:
        return self.loc + self.scale * in_dtype(self._standard_quantile(share), self.loc.dtype)

    def _score(self, value: Tensor | float) -> Tensor:
        return (in_dtype(value, self.loc.dtype) - self.loc) / self.scale


class Cauchy(_LocationScale):
    """The Cauchy distribution with median `loc`, and quartiles `scale` away. It has no moments.

    >>> oars.distribution.Cauchy(1.0, 2.0).cdf(oars.to_tensor([-1.0, 1.0])).tolist()
    [0.25, 0.5]
    """

    def __init__(self, loc: Real, scale: Real, name: str | None = None) -> None:
        super().__init__(loc, scale)
        self.name, self.dtype = name or "Cauchy", self.loc.dtype

    @property
    def mean(self) -> Tensor:
        raise ValueError("Cauchy: the distribution has no mean")

    @property
    def variance(self) -> Tensor:
        raise ValueError("Cauchy: the distribution has no variance")

    @property
    def stddev(self) -> Tensor:
        raise ValueError("Cauchy: the distribution has no standard deviation")

    def sample(self, shape: Sequence[int] = (), name: str | None = None) -> Tensor:
        return super().sample(shape)

    def rsample(self, shape: Sequence[int] = (), name: str | None = None) -> Tensor:
        return super().rsample(shape)

    def entropy(self) -> Tensor:
        return ops.log(self.scale) + math.log(4 * math.pi)

    def log_prob(self, value: Tensor) -> Tensor:
        score = self._score(expect(value, Tensor, "value"))
        radius = ops.hypot(score, ops.ones([], self.dtype))  # its square may overflow
        return -2 * ops.log(radius) - ops.log(self.scale) - math.log(math.pi)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw below `value`."""
        score = self._score(expect(value, Tensor, "value"))
        return ops.atan2(ops.ones_like(score), -score) / math.pi

    def kl_divergence(self, other: Cauchy) -> Tensor:
        other = expect(other, Cauchy)
        gap = ops.hypot(self.scale - other.scale, self.loc - other.loc)
        return ops.log1p((gap / self.scale) * (gap / other.scale) / 4)

    def _standard_quantile(self, share: Tensor) -> Tensor:
        return ops.tan((share - 0.5) * math.pi)


class Laplace(_LocationScale):
    """A density that falls on both sides of `loc`, by a factor of e for each `scale`.

    >>> oars.distribution.Laplace(1.0, 0.5).log_prob(3.0).item()
    -4.0
    """

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return 2 * ops.square(self.scale)

    @property
    def stddev(self) -> Tensor:
        return math.sqrt(2) * self.scale

    def entropy(self) -> Tensor:
        return ops.log(2 * self.scale) + 1

    def log_prob(self, value: Tensor | float) -> Tensor:
        return -abs(self._score(value)) - ops.log(2 * self.scale)

    def cdf(self, value: Tensor | float) -> Tensor:
        """The probability of a draw below `value`."""
        score = self._score(value)
        tail = ops.exp(ops.where(score < 0, score, -score)) / 2  # abs has no slope at 0
        return ops.where(score < 0, tail, 1 - tail)

    def icdf(self, value: Tensor | float) -> Tensor:
        """The point below which a draw falls with probability `value`."""
        return self._at_quantile(in_dtype(value, self.loc.dtype))

    def kl_divergence(self, other: Laplace) -> Tensor:
        other = expect(other, Laplace)
        gap, ratio = abs(self.loc - other.loc), self.scale / other.scale
        return ratio * ops.exp(-gap / self.scale) + gap / other.scale - ops.log(ratio) - 1

    def _standard_quantile(self, share: Tensor) -> Tensor:
        is_low = share < 0.5
        score = ops.log(2 * ops.where(is_low, share, 1 - share))
        return ops.where(is_low, score, -score)


class Gumbel(_LocationScale):
    """The limit of a maximum of many draws, with mode `loc`, and a width of `scale`.

    >>> oars.distribution.Gumbel(2.0, 1.0).log_prob(oars.to_tensor(2.0)).item()
    -1.0
    """

    transforms = ()  # as in Paddle, they are not listed

    @property
    def base_dist(self) -> Uniform:
        """The distribution of the quantiles that draws are made from."""
        return Uniform(ops.zeros_like(self.loc), ops.ones_like(self.loc))

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale * np.euler_gamma

    @property
    def variance(self) -> Tensor:
        return ops.square(self.stddev)

    @property
    def stddev(self) -> Tensor:
        return self.scale * (math.pi / math.sqrt(6))

    def entropy(self) -> Tensor:
        return ops.log(self.scale) + (1 + np.euler_gamma)

    def log_prob(self, value: Tensor) -> Tensor:
        score = self._score(value)
        return -score - ops.exp(-score) - ops.log(self.scale)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw below `value`."""
        return ops.exp(-ops.exp(-self._score(value)))

    def _standard_quantile(self, share: Tensor) -> Tensor:
        return -ops.log(-ops.log(share))
