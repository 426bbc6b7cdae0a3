"""Distributions over shares of a whole: the Dirichlet, and the beta for two shares."""

from __future__ import annotations

import math
from collections.abc import Sequence

from _oars import ops
from _oars.distributions.arguments import (
    Real,
    broadcast,
    expect,
    in_double,
    real_parameters,
    rounded,
)
from _oars.distributions.base import ExponentialFamily
from _oars.distributions.random_gamma import log_standard_gamma
from _oars.distributions.special import above_zero, log_beta, xlog1py, xlogy
from _oars.engine.core.dim import surely
from _oars.engine.core.tensor import Tensor
from _oars.ops.reductions.softmax import softmax


def _mean_logarithms(a: Tensor) -> Tensor:
    return ops.digamma(a) - ops.digamma(a.sum(-1, keepdim=True))


class Dirichlet(ExponentialFamily):
    """Vectors of positive shares that sum to 1.

    Args:
        concentration: Positive weights, with a last axis for the shares. The mean is in proportion
            to them, and draws lie closer to it as they grow.

    >>> oars.distribution.Dirichlet(oars.to_tensor([1.0, 3.0])).mean.tolist()
    [0.25, 0.75]
    """

    def __init__(self, concentration: Real) -> None:
        (self.concentration,) = real_parameters("Dirichlet", concentration)
        dims = self.concentration.dims
        if not dims or surely(math.prod(dims) == 0):
            raise ValueError(
                f"Dirichlet: concentration must have an axis and elements, got shape {list(dims)}"
            )
        super().__init__(dims[:-1], dims[-1:])

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.concentration.sum(-1, keepdim=True)

    @property
    def variance(self) -> Tensor:
        (a,) = in_double(self.concentration)
        total = a.sum(-1, keepdim=True)
        return rounded(a / total * ((total - a) / total) / (total + 1), self.concentration)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        logarithms = log_standard_gamma(self.concentration, self._extend_shape(shape))
        return above_zero(rounded(softmax(logarithms), self.concentration))

    def entropy(self) -> Tensor:
        (a,) = in_double(self.concentration)
        exact = self._log_normalizer(a) - ((a - 1) * _mean_logarithms(a)).sum(-1)
        return rounded(exact, self.concentration)

    def log_prob(self, value: Tensor) -> Tensor:
        x, a = in_double(value, self.concentration)
        return rounded(xlogy(a - 1, x).sum(-1) - self._log_normalizer(a), value, self.concentration)

    def kl_divergence(self, other: Dirichlet) -> Tensor:
        given = self.concentration, expect(other, Dirichlet).concentration
        a, b = in_double(*given)
        normalizers = self._log_normalizer(b) - self._log_normalizer(a)
        return rounded(normalizers + ((a - b) * _mean_logarithms(a)).sum(-1), *given)

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return (self.concentration,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return ops.lgamma(x).sum(-1) - ops.lgamma(x.sum(-1))


class Beta(ExponentialFamily):
    """A density on [0, 1], in proportion to `x^(alpha - 1) (1 - x)^(beta - 1)`.

    Args:
        alpha, beta: Positive weights, which pull the draws towards 1 and towards 0.

    >>> oars.distribution.Beta(1.0, 3.0).mean.item()
    0.25
    """

    def __init__(self, alpha: Real, beta: Real) -> None:
        self.alpha, self.beta = broadcast("Beta", *real_parameters("Beta", alpha, beta))
        super().__init__(self.alpha.dims)

    @property
    def mean(self) -> Tensor:
        return self.alpha / (self.alpha + self.beta)

    @property
    def variance(self) -> Tensor:
        total = self.alpha + self.beta
        return self.mean * (self.beta / total) / (total + 1)

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        """Draws with no gradient. As in Paddle, a last axis of size 1 is dropped."""
        drawn = super().sample(shape)
        return drawn.squeeze(-1) if drawn.ndim and surely(drawn.dims[-1] == 1) else drawn

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        dims = self._extend_shape(shape)
        odds = log_standard_gamma(self.alpha, dims) - log_standard_gamma(self.beta, dims)
        drawn = above_zero(rounded(odds.sigmoid(), self.alpha))
        return drawn.clip(max=1 - ops.finfo(drawn.dtype).eps / 2)

    def entropy(self) -> Tensor:
        return self._as_dirichlet().entropy()

    def log_prob(self, value: Tensor) -> Tensor:
        x, a, b = in_double(value, self.alpha, self.beta)
        outside = (x < 0) | (x > 1)
        x = ops.masked_fill(x, outside, 0.5)
        inside = xlogy(a - 1, x) + xlog1py(b - 1, -x) - log_beta(a, b)
        return rounded(ops.masked_fill(inside, outside, -math.inf), value, self.alpha)

    def kl_divergence(self, other: Beta) -> Tensor:
        return self._as_dirichlet().kl_divergence(expect(other, Beta)._as_dirichlet())

    def _as_dirichlet(self) -> Dirichlet:
        return Dirichlet(ops.stack([self.alpha, self.beta], -1))

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return self.alpha, self.beta

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        return log_beta(x, y)
