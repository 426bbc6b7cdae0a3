"""Gamma draws with a gradient for their concentration, by implicit reparameterisation.

A draw x moves with the concentration a so that its quantile P(a, x) stays (Figurnov, Mohamed and
Mnih, 2018). Draws are kept as logarithms, since most underflow where a is small.
"""

from __future__ import annotations

import math

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.prims.families import elementwise
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_shape, drop_axes
from _oars.ops.random.tensors import fresh_keys, unit_uniform
from _oars.ops.shaping.broadcast import broadcast

_TERMS, _NODES = 16, 32
_DECAY = 30.0  # the integrand is dropped once it has fallen by this many powers of e


def _in_front(values: np.ndarray, of: Tensor) -> Tensor:
    """Constants along a new first axis."""
    return from_array(values.reshape(-1, *[1] * of.ndim))


def _total(terms: Tensor) -> Tensor:
    return drop_axes(prims.reduce_sum(terms, axes=(0,)), (0,))


def _slope_by_series(a: Tensor, log_x: Tensor) -> Tensor:
    """For x up to 1, from P(a, x) = x^a / gamma(a) * sum((-x)^k / k! / (a + k))."""
    k = _in_front(np.arange(_TERMS, dtype=float), a)
    signed = _in_front(np.array([(-1) ** n / math.factorial(n) for n in range(_TERMS)]), a)
    shares = (prims.digamma(a + 1) - log_x - k / (a + k) / a) / (a + k)
    return prims.exp(prims.exp(log_x)) * _total(signed * prims.exp(k * log_x) * shares)


def _slope_by_quadrature(a: Tensor, log_x: Tensor) -> Tensor:
    """For x from 1, as the integral of (log(t) - digamma(a)) p(t) / (x p(x)) over the nearer tail.

    With t = x e^s, the integrand is smooth and keeps its sign, whatever the size of a.
    """
    x = prims.exp(log_x)
    gap = abs(x - a)
    # Bounds on how far s must go, from e^s >= 1 + s + s^2 / 2 and e^-s >= 1 - s + s^2 / (2 + s).
    above = 2 * _DECAY / (gap + prims.sqrt(gap * gap + 2 * _DECAY * x))
    above = prims.log1p((_DECAY + a * above) / x)
    linear = 2 * gap - _DECAY
    below = -4 * _DECAY / (linear + prims.sqrt(linear * linear + 8 * _DECAY * a))
    half_span = prims.detach(prims.where(x < a, below, above)) / 2
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    s = _in_front(nodes + 1, a) * half_span
    heights = (log_x - prims.digamma(a) + s) * prims.exp(a * s - x * prims.expm1(s))
    return _total(heights * _in_front(weights, a)) * half_span


def _slope(a: Tensor, log_x: Tensor) -> Tensor:
    """The derivative of a draw's logarithm for its concentration. Both have one shape."""
    is_small = log_x < 0
    series = _slope_by_series(a, prims.select(is_small, log_x, 0))
    quadrature = _slope_by_quadrature(
        prims.select(is_small, 1, a), prims.select(is_small, 0, log_x)
    )
    return prims.where(is_small, series, quadrature)


_reparameterised = elementwise(  # log_x, as a function of the concentration that it was drawn with
    "reparameterised_log_gamma",
    "a log_x",
    lambda a, log_x: log_x.copy(),
    [lambda g, a, out: g * _slope(a, out), None],
    lower=lambda b, a, log_x: log_x,
    cost=0,
)


@op(public=False)
def log_standard_gamma(concentration: Tensor, shape: IntsLike) -> Tensor:
    """The logarithms, in float64, of gamma draws of rate 1. `concentration` broadcasts to `shape`.

    >>> bool((log_standard_gamma(oars.to_tensor(1e-9), [3]) < -1e3).all())
    True
    """
    a = prims.cast(concentration, dtypes.float64)
    a = prims.ensure(a, ~(a < 0), rule="a concentration must not be negative", error=ValueError)
    a = broadcast(a, as_shape(shape))
    # A draw for a is one for a + 1, times the a-th root of a uniform number.
    fixed, unit = prims.detach(a), unit_uniform(fresh_keys(a.dims), dtypes.float64)
    log_x = (
        prims.log(prims.standard_gamma(prims.next_key(), fixed + 1)) + prims.log1p(-unit) / fixed
    )
    return _reparameterised(a, log_x) if a.history else log_x
