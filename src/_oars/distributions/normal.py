"""The normal distribution, real or complex, and the log-normal."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars import ops
from _oars.distributions.arguments import (
    Real,
    common_dims,
    expanded,
    expect,
    in_dtype,
    typed_parameters,
)
from _oars.distributions.base import Distribution
from _oars.distributions.special import LOG_TAU
from _oars.distributions.transforms.base import TransformedDistribution
from _oars.distributions.transforms.elementwise import ExpTransform
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor


def _is_complex(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_is_complex, value))
    return value.dtype.is_complex if isinstance(value, Tensor) else np.iscomplexobj(value)


class Normal(Distribution):
    """The Gaussian with mean `loc` and standard deviation `scale`.

    With a complex `loc`, the real and imaginary parts are independent and share the variance.

    >>> round(oars.distribution.Normal(0, 2).probs(oars.zeros([])).item(), 4)
    0.1995
    """

    def __init__(self, loc: Real | complex, scale: Real, name: str | None = None) -> None:
        self._complex_gaussian = _is_complex(loc)
        if not self._complex_gaussian:
            self.loc, self.scale = typed_parameters("Normal", loc, scale)
        else:
            dtype = None if isinstance(loc, np.ndarray) else dtypes.complex64
            self.loc = loc if isinstance(loc, Tensor) else ops.to_tensor(loc, dtype)
            _, self.scale = typed_parameters("Normal", self.loc.real(), scale)
        self.name, self.dtype = name or "Normal", self.loc.dtype.label
        super().__init__(common_dims("Normal", self.loc.dims, self.scale.dims))

    @property
    def mean(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return ops.square(self.scale)

    def sample(self, shape: Sequence[int] = (), seed: int = 0) -> Tensor:
        """As in Paddle, gradients pass. A `seed` other than 0 gives the same draw on every call."""
        dims = self._extend_shape(shape)
        if not seed:
            noise = ops.randn(dims, self.loc.dtype)
        else:
            parts = ops.erfinv(ops.uniform([*dims, 2], "float64", -1, 1, seed))
            noise = parts.as_complex() if self._complex_gaussian else parts[..., 0] * math.sqrt(2)
        return self.loc + self.scale * in_dtype(noise, self.loc.dtype)

    def rsample(self, shape: Sequence[int] = ()) -> Tensor:
        return Normal.sample(self, shape)

    def entropy(self) -> Tensor:
        height = self._log_width() + self._half_rank
        return expanded(height, self._batch_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        score = (in_dtype(value, self.loc.dtype) - self.loc) / self.scale
        return self._square(score) * -self._half_rank - self._log_width()

    def kl_divergence(self, other: Normal) -> Tensor:
        other = expect(other, Normal)
        if self._complex_gaussian != other._complex_gaussian:
            raise ValueError("both must be real, or both complex")
        ratio, gap = self.scale / other.scale, (self.loc - other.loc) / other.scale
        spread = (ratio - 1) * (ratio + 1) - 2 * ops.log(ratio)
        return (self._square(gap) + spread) * self._half_rank

    @property
    def _half_rank(self) -> float:
        """Half the count of real numbers in a draw."""
        return 1.0 if self._complex_gaussian else 0.5

    def _square(self, x: Tensor) -> Tensor:
        return x * x.conj() if self._complex_gaussian else ops.square(x)

    def _log_width(self) -> Tensor:
        """Minus the log density at the mean."""
        log_scale = ops.log(self.scale)
        return (
            2 * log_scale + math.log(math.pi) if self._complex_gaussian else log_scale + LOG_TAU / 2
        )


class LogNormal(TransformedDistribution):
    """The exponential of a normal draw, whose mean is `loc` and standard deviation `scale`.

    >>> oars.distribution.LogNormal(-2.0, 2.0).mean.item()
    1.0
    """

    def __init__(self, loc: Real, scale: Real) -> None:
        self.loc, self.scale = typed_parameters("LogNormal", loc, scale)
        super().__init__(Normal(self.loc, self.scale), [ExpTransform()])

    @property
    def mean(self) -> Tensor:
        return ops.exp(self.loc + self._base.variance / 2)

    @property
    def variance(self) -> Tensor:
        spread = self._base.variance
        return ops.exp(2 * (self.loc + spread)) * -ops.expm1(-spread)

    def entropy(self) -> Tensor:
        return self._base.entropy() + self.loc

    def log_prob(self, value: Tensor) -> Tensor:
        inside = super().log_prob(ops.masked_fill(value, value <= 0, 1))
        return ops.masked_fill(inside, value <= 0, -math.inf)

    def kl_divergence(self, other: LogNormal) -> Tensor:
        return self._base.kl_divergence(expect(other, LogNormal)._base)
