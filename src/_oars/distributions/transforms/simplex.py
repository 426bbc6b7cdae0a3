"""Transforms from vectors to shares that sum to 1."""

from __future__ import annotations

from collections.abc import Sequence

from _oars import ops
from _oars.distributions import constraints, variables
from _oars.distributions.special import log_sigmoid
from _oars.distributions.transforms.base import Transform, Type
from _oars.engine.core.tensor import Tensor
from _oars.ops.reductions.softmax import softmax

_VECTORS = variables.Independent(variables.real, 1)
_SHARES = variables.Variable(event_rank=1, constraint=constraints.simplex)


def _of_vectors(shape: Sequence[int], caller: str) -> Sequence[int]:
    if not shape:
        raise ValueError(f"{caller}: the shape must have an axis for the vectors")
    return shape


class SoftmaxTransform(Transform):
    """The softmax of the last axis. It is many to one, and `inverse` gives the logarithms."""

    _type, _domain, _codomain = Type.OTHER, _VECTORS, _SHARES

    def _forward(self, x: Tensor) -> Tensor:
        return softmax(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.log(y)

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return _of_vectors(shape, "SoftmaxTransform")

    _inverse_shape = _forward_shape


def _even_odds(x: Tensor) -> Tensor:
    """The logarithm of how many shares follow each element's."""
    return ops.log(ops.ones([x.dims[-1]], x.dtype).cumsum(0).flip([0]))


def _log_breaks(x: Tensor) -> tuple[Tensor, Tensor]:
    """At each break, the logarithms of the fraction taken and of the length that is left."""
    odds = x - _even_odds(x)
    return log_sigmoid(odds), log_sigmoid(-odds).cumsum(-1)


class StickBreakingTransform(Transform):
    """A bijection from n numbers to n + 1 shares. Each breaks a part from what is left of a stick.

    >>> StickBreakingTransform().forward(oars.zeros([3])).round(4).tolist()
    [0.25, 0.25, 0.25, 0.25]
    """

    _type, _domain, _codomain = Type.BIJECTION, _VECTORS, _SHARES

    def _forward(self, x: Tensor) -> Tensor:
        (taken, left), whole = _log_breaks(x), ops.zeros([*x.dims[:-1], 1], x.dtype)
        return ops.exp(ops.concat([taken, whole], -1) + ops.concat([whole, left], -1))

    def _inverse(self, y: Tensor) -> Tensor:
        left = y[..., 1:].flip([-1]).cumsum(-1).flip([-1])  # 1 less the earlier shares would cancel
        return ops.log(y[..., :-1]) - ops.log(left) + _even_odds(left)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        taken, left = _log_breaks(x)
        return (taken + left).sum(-1)

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        *batch, size = _of_vectors(shape, "StickBreakingTransform")
        return (*batch, size + 1)

    def _inverse_shape(self, shape: Sequence[int]) -> Sequence[int]:
        *batch, size = _of_vectors(shape, "StickBreakingTransform")
        return (*batch, size - 1)
