"""Distributions over counts."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from _oars import ops
from _oars.distributions.arguments import (
    Real,
    broadcast,
    expanded,
    expect,
    in_double,
    real_parameters,
    rounded,
)
from _oars.distributions.base import Distribution
from _oars.distributions.special import (
    LOG_TAU,
    expectation,
    log_pochhammer,
    open_unit,
    xlog1py,
    xlogy,
)
from _oars.engine.core.tensor import Tensor

_WINDOW = 64
_NEARLY_NORMAL = 1e5  # a variance beyond which two terms of a series give the entropy


def _window(mean: Tensor, variance: Tensor, last: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Counts along a new first axis, over which to sum an expectation, and the step between them.

    A bell is so smooth that a count at every half of a standard deviation gives its sum to double
    precision. So the work does not grow with the parameters, and no shape depends on data.
    """
    step = ops.floor(ops.sqrt(variance.detach()) / 2).clip(min=1)
    first = ops.floor(mean.detach()) - step * (_WINDOW // 2)
    if last is not None:
        first = ops.minimum(first, last.detach() - step * (_WINDOW - 1))
    places = ops.arange(_WINDOW, dtype="float64").reshape([-1, *[1] * mean.ndim])
    return first.clip(min=0) + places * step, step


def _entropy(log_masses: Tensor, step: Tensor, variance: Tensor, skew: Tensor | float) -> Tensor:
    """From the masses in a window. `skew` is the third cumulant over the second."""
    is_wide, wide = variance > _NEARLY_NORMAL, variance.clip(min=_NEARLY_NORMAL)
    series = (ops.log(wide) + LOG_TAU + 1) / 2 - skew * skew / (12 * wide)
    log_masses = ops.masked_fill(log_masses, is_wide, 0)  # they may have lost all their digits
    return ops.where(is_wide, series, -step * expectation(ops.exp(log_masses), log_masses, 0))


def _poisson_log_mass(k: Tensor, rate: Tensor) -> Tensor:
    count = ops.masked_fill(k, k < 0, 0)
    return ops.masked_fill(xlogy(count, rate) - rate - ops.lgamma(count + 1), k < 0, -math.inf)


def _binomial_log_mass(k: Tensor, n: Tensor, p: Tensor) -> Tensor:
    outside = (k < 0) | (k > n)
    k = ops.masked_fill(k, outside, 0)
    fewer = ops.minimum(k, n - k)
    ways = log_pochhammer(n - fewer + 1, fewer) - ops.lgamma(fewer + 1)
    return ops.masked_fill(ways + xlogy(k, p) + xlog1py(n - k, -p), outside, -math.inf)


class Poisson(Distribution):
    """The count of independent events, of which `rate` are expected.

    As in Paddle, a number for `rate` becomes a batch of one.

    >>> oars.distribution.Poisson(2.0).log_prob(oars.to_tensor([0.0, -1.0])).tolist()
    [-2.0, -inf]
    """

    def __init__(self, rate: Real) -> None:
        (self.rate,) = real_parameters("Poisson", [rate] if isinstance(rate, int | float) else rate)
        self.dtype = self.rate.dtype.label
        super().__init__(self.rate.dims)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def variance(self) -> Tensor:
        return self.rate

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        return ops.poisson(self.rate.detach().expand(self._extend_shape(shape)))

    def entropy(self) -> Tensor:
        (rate,) = in_double(self.rate)
        counts, step = _window(rate, rate)
        return rounded(_entropy(_poisson_log_mass(counts, rate), step, rate, 1), self.rate)

    def log_prob(self, value: Tensor) -> Tensor:
        return rounded(_poisson_log_mass(*in_double(value, self.rate)), self.rate)

    def kl_divergence(self, other: Poisson) -> Tensor:
        given = self.rate, expect(other, Poisson).rate
        a, b = in_double(*given)
        return rounded(xlogy(a, a) - xlogy(a, b) + (b - a), *given)


class Binomial(Distribution):
    """The count of successes in `total_count` trials, each of which has probability `probs`.

    >>> oars.distribution.Binomial(2, 0.5).prob(oars.to_tensor([0, 1, 3])).tolist()
    [0.25, 0.5, 0.0]
    """

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, total_count: Real, probs: Real) -> None:
        given = real_parameters("Binomial", probs, total_count)
        self.probs, self.total_count = broadcast("Binomial", *given)
        self.dtype = self.probs.dtype
        (trials,) = in_double(total_count)  # float32 may round it
        self._trials = expanded(trials, self.probs.dims)
        super().__init__(self.probs.dims)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.total_count * self.probs * (1 - self.probs)

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        trials = self._trials.detach().expand(self._extend_shape(shape))
        return ops.binomial(trials, self.probs).astype(self.dtype)

    def entropy(self) -> Tensor:
        n, p = in_double(self._trials, self.probs)
        counts, step = _window(n * p, variance := n * p * (1 - p), n)
        return rounded(
            _entropy(_binomial_log_mass(counts, n, p), step, variance, 1 - 2 * p), self.probs
        )

    def log_prob(self, value: Tensor) -> Tensor:
        return rounded(_binomial_log_mass(*in_double(value, self._trials, self.probs)), self.probs)

    def kl_divergence(self, other: Binomial) -> Tensor:
        other = expect(other, Binomial)
        given = in_double(self._trials, self.probs, other._trials, other.probs)
        n, p, m, q = ops.broadcast_tensors(given)
        counts, step = _window(n * p, n * p * (1 - p), n)
        own = _binomial_log_mass(counts, n, p)
        summed = step * expectation(ops.exp(own), own - _binomial_log_mass(counts, m, q), 0)
        return rounded(
            ops.masked_fill(summed, (n > m) & (p > 0), math.inf), self.probs, other.probs
        )


class Multinomial(Distribution):
    """How often each category comes up in `total_count` independent choices.

    Args:
        total_count: The number of choices, an int from 1.
        probs: The categories' weights along the last axis, which need not sum to 1.

    >>> oars.distribution.Multinomial(5, oars.to_tensor([0.0, 2.0, 0.0])).sample().tolist()
    [0.0, 5.0, 0.0]
    """

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, total_count: int, probs: Real) -> None:
        if not isinstance(total_count, int | np.integer) or total_count < 1:
            raise ValueError(f"Multinomial: total_count must be an int from 1, got {total_count!r}")
        (weights,) = real_parameters("Multinomial", probs)
        if not weights.ndim:
            raise ValueError("Multinomial: probs must have an axis for the categories")
        self.total_count, self.probs = int(total_count), weights / weights.sum(-1, keepdim=True)
        super().__init__(weights.dims[:-1], weights.dims[-1:])

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.total_count * self.probs * (1 - self.probs)

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        """The count is split among halves of the categories, so its size costs no time."""
        *front, size = self._extend_shape(shape)
        depth = (int(size) - 1).bit_length()
        padding = ops.zeros([*self._batch_shape, 2**depth - size], "float64")
        masses = ops.concat([*in_double(self.probs.detach()), padding], -1)
        counts = ops.full([*front, 1], self.total_count, "int64")
        for level in range(depth):
            halves = masses.reshape(
                [*self._batch_shape, 2**level, 2, 2 ** (depth - level - 1)]
            ).sum(-1)
            whole = halves.sum(-1)
            first = ops.binomial(counts, halves[..., 0] / ops.masked_fill(whole, whole == 0, 1))
            counts = ops.stack([first, counts - first], -1).flatten(-2)
        return counts[..., :size].astype(self.probs.dtype)

    def entropy(self) -> Tensor:
        """The masses are those of independent Poisson counts, given that they sum to the total."""
        n, p = in_double(self.total_count, self.probs)
        mean = n * (p := p / p.sum(-1, keepdim=True))
        counts, _ = _window(mean, mean * (1 - p), n)
        masses = ops.exp(_binomial_log_mass(counts, n, p))
        each = expectation(masses / masses.sum(0), _poisson_log_mass(counts, mean), 0)
        return rounded(_poisson_log_mass(n, n) - each.sum(-1), self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        k, p = in_double(value, self.probs)
        each = xlogy(k, p / p.sum(-1, keepdim=True)) - ops.lgamma(k + 1)
        return rounded(ops.lgamma(k.sum(-1) + 1) + each.sum(-1), value, self.probs)


def _whole(k: Tensor | int) -> Tensor | int:
    if not isinstance(k, Tensor | int | np.integer):
        raise TypeError(f"k must be an int or a Tensor, got {type(k).__name__}")
    return k


class Geometric(Distribution):
    """The count of failures before the first success, where a trial has probability `probs`.

    >>> oars.distribution.Geometric(0.25).mean.item()
    3.0
    """

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, probs: Real) -> None:
        (self.probs,) = real_parameters("Geometric", probs)
        super().__init__(self.probs.dims)

    @property
    def mean(self) -> Tensor:
        return (1 - self.probs) / self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    @property
    def stddev(self) -> Tensor:
        return ops.sqrt(1 - self.probs) / self.probs

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        """Draws are whole numbers, so their gradient is 0."""
        (p,) = in_double(self.probs)
        waits = ops.log(open_unit(self._extend_shape(shape))) / ops.log1p(-p)
        return rounded(ops.floor(waits), self.probs)

    def entropy(self) -> Tensor:
        return -ops.log(self.probs) - xlog1py(self.mean, -self.probs)

    def log_prob(self, value: Tensor | int) -> Tensor:
        k, p = in_double(value, self.probs)
        inside = xlog1py(k, -p) + ops.log(p)
        return rounded(ops.masked_fill(inside, k < 0, -math.inf), value, self.probs)

    def log_pmf(self, k: Tensor | int) -> Tensor:
        """The logarithm of the probability of `k` failures."""
        return self.log_prob(_whole(k))

    def pmf(self, k: Tensor | int) -> Tensor:
        """The probability of `k` failures."""
        return ops.exp(self.log_prob(_whole(k)))

    def cdf(self, k: Tensor | int) -> Tensor:
        """The probability of at most `k` failures."""
        most, p = in_double(_whole(k), self.probs)
        return rounded(-ops.expm1(xlog1py((ops.floor(most) + 1).clip(min=0), -p)), k, self.probs)

    def kl_divergence(self, other: Geometric) -> Tensor:
        given = self.probs, expect(other, Geometric).probs
        p, q = in_double(*given)
        failures = (1 - p) / p
        return rounded(ops.log(p / q) + xlog1py(failures, -p) - xlog1py(failures, -q), *given)
