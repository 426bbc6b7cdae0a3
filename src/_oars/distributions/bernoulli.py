"""A biased coin, and its counterpart on the whole unit interval."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from _oars import ops
from _oars.distributions.arguments import (
    Real,
    expect,
    in_double,
    in_dtype,
    real_parameters,
    rounded,
)
from _oars.distributions.base import Distribution, ExponentialFamily
from _oars.distributions.special import open_unit
from _oars.engine.core.tensor import Tensor

Formula = Callable[[Tensor], Tensor]


def _inside_unit(probs: Tensor) -> Tensor:
    """Models rely on this bound of Paddle's, which keeps a saturated sigmoid's loss finite."""
    eps = ops.finfo(probs.dtype).eps
    return probs.clip(eps, 1 - eps)


class Bernoulli(ExponentialFamily):
    """1 with probability `probs`, and otherwise 0.

    As in Paddle, `probs` is held the dtype's epsilon away from 0 and 1, except in `sample`.

    >>> oars.distribution.Bernoulli(oars.to_tensor([0.0, 1.0])).sample().tolist()
    [0.0, 1.0]
    """

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, probs: Real, name: str | None = None) -> None:
        (given,) = real_parameters("Bernoulli", probs)
        self.probs, self._chance = _inside_unit(given), given.detach().astype("float64")
        self.logits = self._probs_to_logits(self.probs, is_binary=True)
        self.name, self.dtype = name or "Bernoulli", given.dtype.label
        super().__init__(given.dims)

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, shape: Sequence[int] = ()) -> Tensor:
        return (open_unit(self._extend_shape(shape)) < self._chance).astype(self.dtype)

    def rsample(self, shape: Sequence[int] = (), temperature: float = 1.0) -> Tensor:
        """The logits of relaxed draws. Their sigmoid nears `sample` as `temperature` falls to 0."""
        noise = ops.logit(open_unit(self._extend_shape(shape)))
        return (self.logits + noise.astype(self.dtype)) / temperature

    def entropy(self) -> Tensor:
        return -Bernoulli.log_prob(self, self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        """For a `value` between 0 and 1, minus the cross entropy."""
        value = in_dtype(value, self.probs.dtype)
        return value * ops.log(self.probs) + (1 - value) * ops.log1p(-self.probs)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw of at most `value`."""
        value = in_dtype(value, self.probs.dtype)
        return ops.masked_fill(ops.masked_fill(1 - self.probs, value >= 1, 1), value < 0, 0)

    def kl_divergence(self, other: Bernoulli) -> Tensor:
        given = self.probs, expect(other, Bernoulli).probs
        p, q = in_double(*given)
        return rounded(p * ops.log(p / q) + (1 - p) * (ops.log1p(-p) - ops.log1p(-q)), *given)


def _near_zero(t: Tensor, limit: float, series: Formula, exact: Formula) -> Tensor:
    """`series` within `limit` of 0, where `exact` is 0 / 0 or cancels."""
    is_near = abs(t) < limit
    return ops.where(is_near, series(t), exact(ops.masked_fill(t, is_near, 1)))


def _log_area(t: Tensor) -> Tensor:
    """Of `exp(t x)` over [0, 1]. Its first two derivatives are the mean and the variance."""
    return _near_zero(
        t,
        0.03,
        lambda t: t / 2 + t * t * (1 / 24 - t * t * (1 / 2880 - t * t / 181440)),
        lambda t: ops.log(ops.expm1(t) / t),
    )


def _mean(t: Tensor) -> Tensor:
    return _near_zero(
        t,
        0.03,
        lambda t: 0.5 + t * (1 / 12 - t * t * (1 / 720 - t * t / 30240)),
        lambda t: -1 / ops.expm1(-t) - 1 / t,
    )


class ContinuousBernoulli(Distribution):
    """A density on [0, 1], in proportion to `probs^x (1 - probs)^(1 - x)`.

    Args:
        probs: The tilt, from 0 to 1, where 0.5 is uniform. A number becomes a batch of one. It is
            held the dtype's epsilon away from both ends.
        lims: The range of `probs` in which Paddle approximates. Results here are accurate on both
            sides of it, so it changes none.

    >>> oars.distribution.ContinuousBernoulli(0.5).mean.tolist()
    [0.5]
    """

    probs: Tensor  # type: ignore[assignment]

    def __init__(self, probs: Real, lims: tuple[float, float] = (0.499, 0.501)) -> None:
        listed = [probs] if isinstance(probs, int | float) else probs
        given, self.lims = real_parameters("ContinuousBernoulli", listed, lims)
        self.probs, self.dtype = _inside_unit(given), given.dtype
        super().__init__(given.dims)

    @property
    def mean(self) -> Tensor:
        return rounded(_mean(self._tilt()), self.probs)

    @property
    def variance(self) -> Tensor:
        spread = _near_zero(
            self._tilt(),
            0.03,
            lambda t: 1 / 12 - t * t * (1 / 240 - t * t / 6048),
            lambda t: 1 / (t * t) - 0.25 / ops.square(ops.sinh(t / 2)),
        )
        return rounded(spread, self.probs)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return self.icdf(open_unit(self._extend_shape(shape)))

    def entropy(self) -> Tensor:
        t = self._tilt()
        return rounded(_log_area(t) - t * _mean(t), self.probs)

    def log_prob(self, value: Tensor) -> Tensor:
        t, (x,) = self._tilt(), in_double(value)
        return rounded(t * x - _log_area(t), self.probs)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a draw below `value`."""
        x = in_double(value)[0].clip(0, 1)
        share = _near_zero(
            self._tilt(),
            1e-6,
            lambda t: x - t * x * (1 - x) / 2,
            lambda t: ops.expm1(t * x) / ops.expm1(t),
        )
        return rounded(share, self.probs)

    def icdf(self, value: Tensor) -> Tensor:
        """The point below which a draw falls with probability `value`."""
        (u,) = in_double(value)
        point = _near_zero(
            self._tilt(),
            1e-6,
            lambda t: u + t * u * (1 - u) / 2,
            lambda t: ops.log1p(u * ops.expm1(t)) / t,
        )
        return rounded(point, self.probs)

    def kl_divergence(self, other: ContinuousBernoulli) -> Tensor:
        t, s = self._tilt(), expect(other, ContinuousBernoulli)._tilt()
        return rounded((t - s) * _mean(t) - _log_area(t) + _log_area(s), self.probs, other.probs)

    def _tilt(self) -> Tensor:
        """The slope of the log density, in double precision."""
        return ops.logit(in_double(self.probs)[0])
