"""The gamma distribution, its special cases, and Student's t, which is drawn with it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from _oars import ops
from _oars.distributions.arguments import (
    Real,
    broadcast,
    checked,
    common_dims,
    expect,
    in_double,
    in_dtype,
    real_parameters,
    rounded,
)
from _oars.distributions.base import Distribution, ExponentialFamily
from _oars.distributions.random_gamma import log_standard_gamma
from _oars.distributions.special import (
    ASYMPTOTIC,
    LOG_TAU,
    above_zero,
    log_pochhammer,
    open_unit,
    xlogy,
)
from _oars.engine.core.tensor import Tensor


class Exponential(ExponentialFamily):
    """The wait for an event that happens `rate` times in a unit of time, on average.

    >>> oars.distribution.Exponential(1.0).log_prob(oars.to_tensor([2.0, -2.0])).tolist()
    [-2.0, -inf]
    """

    def __init__(self, rate: Real) -> None:
        (self.rate,) = real_parameters("Exponential", rate)
        self.dtype = self.rate.dtype.label
        super().__init__(self.rate.dims)

    @property
    def mean(self) -> Tensor:
        return 1 / self.rate

    @property
    def variance(self) -> Tensor:
        return ops.square(self.mean)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return rounded(-ops.log(open_unit(self._extend_shape(shape))), self.rate) / self.rate

    def entropy(self) -> Tensor:
        return 1 - ops.log(self.rate)

    def log_prob(self, value: Tensor | float) -> Tensor:
        events = self.rate * value
        return ops.masked_fill(ops.log(self.rate) - events, events < 0, -math.inf)

    def cdf(self, value: Tensor | float) -> Tensor:
        """The probability of a draw below `value`."""
        events = self.rate * value
        return -ops.expm1(-ops.masked_fill(events, events < 0, 0))

    def icdf(self, value: Tensor) -> Tensor:
        """The point below which a draw falls with probability `value`."""
        return -ops.log1p(-value) / self.rate

    def kl_divergence(self, other: Exponential) -> Tensor:
        ratio = expect(other, Exponential).rate / self.rate
        return (ratio - 1) - ops.log(ratio)

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return (-self.rate,)

    def _log_normalizer(self, x: Tensor) -> Tensor:
        return -ops.log(-x)


class Gamma(ExponentialFamily):
    """A density on the positive numbers, in proportion to `x^(concentration - 1) exp(-rate x)`.

    Args:
        concentration: The shape parameter, which is positive.
        rate: The inverse of the scale, which is positive.

    >>> oars.distribution.Gamma(3.0, 2.0).mean.item()
    1.5
    """

    def __init__(self, concentration: Real, rate: Real) -> None:
        self.concentration, self.rate = real_parameters("Gamma", concentration, rate)
        self.dtype = self.rate.dtype.label
        super().__init__(common_dims("Gamma", self.concentration.dims, self.rate.dims))

    @property
    def mean(self) -> Tensor:
        return self.concentration / self.rate

    @property
    def variance(self) -> Tensor:
        return self.mean / self.rate

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        (rate,) = in_double(self.rate)
        logarithms = log_standard_gamma(self.concentration, self._extend_shape(shape))
        return above_zero(rounded(ops.exp(logarithms - ops.log(rate)), self.rate))

    def entropy(self) -> Tensor:
        a, rate = in_double(self.concentration, self.rate)
        large = a.clip(min=ASYMPTOTIC)
        series = (ops.log(large) + LOG_TAU + 1) / 2 - (1 / 3 + 1 / 12 / large) / large
        exact = a + ops.lgamma(a) + (1 - a) * ops.digamma(a)
        return rounded(ops.where(a > ASYMPTOTIC, series, exact) - ops.log(rate), self.rate)

    def log_prob(self, value: Tensor) -> Tensor:
        x, a, rate = in_double(value, self.concentration, self.rate)
        outside = (x < 0) | (x == math.inf)
        x = ops.masked_fill(x, outside, 1)
        inside = xlogy(a - 1, x) - rate * x + (a * ops.log(rate) - ops.lgamma(a))
        return rounded(ops.masked_fill(inside, outside, -math.inf), value, self.rate)

    def kl_divergence(self, other: Gamma) -> Tensor:
        other = expect(other, Gamma)
        a, b, rate, other_rate = in_double(
            self.concentration, other.concentration, self.rate, other.rate
        )
        shapes = (a - b) * ops.digamma(a) - ops.lgamma(a) + ops.lgamma(b)
        ratio = other_rate / rate
        return rounded(shapes + a * (ratio - 1) - b * ops.log(ratio), self.rate, other.rate)

    @property
    def _natural_parameters(self) -> tuple[Tensor, ...]:
        return tuple(broadcast("Gamma", self.concentration - 1, -self.rate))

    def _log_normalizer(self, x: Tensor, y: Tensor) -> Tensor:
        return ops.lgamma(x + 1) - (x + 1) * ops.log(-y)


class Chi2(Gamma):
    """The sum of the squares of `df` standard normal draws. `df` is any positive number.

    >>> oars.distribution.Chi2(3.0).variance.item()
    6.0
    """

    def __init__(self, df: Real) -> None:
        (self.df,) = real_parameters("Chi2", df)
        half = checked("Chi2", self.df, self.df > 0, "df must be positive") / 2
        super().__init__(half, ops.full_like(half, 0.5))


class StudentT(Distribution):
    """Student's t: a bell with heavy tails, which nears the normal as `df` grows.

    Args:
        df: The degrees of freedom, any positive number. The mean exists above 1, and the variance
            is finite above 2.
        loc: The median.
        scale: The width, which is not negative.

    >>> oars.distribution.StudentT(4.0, 0.0, 3.0).variance.item()
    18.0
    """

    def __init__(self, df: Real, loc: Real, scale: Real, name: str | None = None) -> None:
        df, self.loc, scale = broadcast("StudentT", *real_parameters("StudentT", df, loc, scale))
        self.df = checked("StudentT", df, df >= 0, "df must not be negative")
        self.scale = checked("StudentT", scale, scale >= 0, "scale must not be negative")
        self.name = name or "StudentT"
        super().__init__(self.loc.dims)

    @property
    def mean(self) -> Tensor:
        return ops.masked_fill(self.loc, self.df <= 1, math.nan)

    @property
    def variance(self) -> Tensor:
        finite = ops.square(self.scale) * (1 + 2 / ops.masked_fill(self.df - 2, self.df <= 2, 1))
        unbounded = ops.masked_fill(finite, self.df <= 2, math.inf)
        return ops.masked_fill(unbounded, self.df <= 1, math.nan)

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        """As in Paddle, gradients pass."""
        return StudentT.rsample(self, shape)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        dims, half = self._extend_shape(shape), self._half_df()
        stretch = ops.exp((ops.log(half) - log_standard_gamma(half, dims)) / 2)
        return self.loc + self.scale * ops.randn(dims, self.loc.dtype) * rounded(stretch, self.loc)

    def entropy(self) -> Tensor:
        half = self._half_df()
        large = half.clip(min=ASYMPTOTIC)
        series = 0.5 + (3 / 8 + 1 / 16 / large) / large
        exact = (half + 0.5) * (ops.digamma(half + 0.5) - ops.digamma(half))
        return rounded(ops.where(half > ASYMPTOTIC, series, exact) + self._log_width(), self.loc)

    def log_prob(self, value: Tensor) -> Tensor:
        x, loc, scale = in_double(in_dtype(value, self.loc.dtype), self.loc, self.scale)
        half = self._half_df()
        fall = (half + 0.5) * ops.log1p(ops.square((x - loc) / scale) / (2 * half))
        return rounded(-fall - self._log_width(), self.loc)

    def _half_df(self) -> Tensor:
        """In double precision, and finite: beyond this bound the distribution is normal."""
        return in_double(self.df)[0].clip(max=1e30) / 2

    def _log_width(self) -> Tensor:
        """Minus the log density at the median."""
        half, (scale, step) = self._half_df(), in_double(self.scale, 0.5)
        return ops.log(scale) + (ops.log(half) + LOG_TAU) / 2 - log_pochhammer(half, step)
