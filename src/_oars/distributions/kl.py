"""The Kullback-Leibler divergence, looked up by the classes of its two distributions."""

from __future__ import annotations

import itertools
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from _oars.distributions.base import Distribution, ExponentialFamily
from _oars.distributions.bernoulli import Bernoulli, ContinuousBernoulli
from _oars.distributions.categorical import Categorical
from _oars.distributions.continuous import Cauchy, Laplace, Uniform
from _oars.distributions.counts import Binomial, Geometric, Poisson
from _oars.distributions.dirichlet import Beta, Dirichlet
from _oars.distributions.gamma import Exponential, Gamma
from _oars.distributions.multivariate import MultivariateNormal
from _oars.distributions.normal import LogNormal, Normal
from _oars.engine.core.tensor import Tensor

Rule = Callable[[Any, Any], Tensor]
R = TypeVar("R", bound=Rule)

RULES: dict[tuple[type, type], Rule] = {}


def register_kl(cls_p: type[Distribution], cls_q: type[Distribution]) -> Callable[[R], R]:
    """A decorator that makes a function the divergence of a `cls_p` from a `cls_q`.

    It also serves their subclasses, unless those have a rule of their own.
    """
    if not all(isinstance(x, type) and issubclass(x, Distribution) for x in (cls_p, cls_q)):
        raise TypeError(
            f"register_kl: expected subclasses of Distribution, got {cls_p} and {cls_q}"
        )

    def register(rule: R) -> R:
        RULES[cls_p, cls_q] = rule
        return rule

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The expectation under `p` of its log density less that of `q`, for each member of the batch.

    >>> from oars.distribution import Normal
    >>> kl_divergence(Normal(0, 1), Normal(2, 1)).item()
    2.0
    """
    return rule_for(type(p), type(q))(p, q)


def rule_for(cls_p: type, cls_q: type) -> Rule:
    """The rule for the nearest base of `cls_p`, and then for the nearest of `cls_q`."""
    names = f"{cls_p.__name__} from {cls_q.__name__}"
    found = [pair for pair in itertools.product(cls_p.__mro__, cls_q.__mro__) if pair in RULES]
    if not found:
        raise NotImplementedError(f"kl_divergence: no rule for {names}; add one with register_kl")
    rival = min(found, key=lambda pair: cls_q.__mro__.index(pair[1]))
    if RULES[rival] is not RULES[found[0]]:
        advice = f"register_kl({found[0][0].__name__}, {rival[1].__name__})"
        message = f"kl_divergence: two rules fit {names} equally well; settle it with {advice}"
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return RULES[found[0]]


@register_kl(ExponentialFamily, ExponentialFamily)
def bregman_divergence(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    """How far the log normalizer at `q` lies above its tangent at `p`."""
    if type(p) is not type(q):
        names = f"{type(p).__name__} from {type(q).__name__}"
        raise NotImplementedError(f"kl_divergence: no rule for {names}; add one with register_kl")
    point = q._natural_parameters
    return q._log_normalizer(*point) - p._tangent_at(point)


def _by_method(p: Distribution, q: Distribution) -> Tensor:
    return p.kl_divergence(q)


# A subclass of these may override the method.
for kind in (
    *(Bernoulli, Binomial, Categorical, Geometric, Poisson),
    *(
        Cauchy,
        ContinuousBernoulli,
        Exponential,
        Gamma,
        Laplace,
        MultivariateNormal,
        Normal,
        Uniform,
    ),
):
    RULES[kind, kind] = _by_method
# Paddle asks no method of these, so a subclass's method may call `kl_divergence` itself.
RULES |= {(each, each): each.kl_divergence for each in (Beta, Dirichlet, LogNormal)}
