"""Transforms that act on each element by itself."""

from __future__ import annotations

import math
from collections.abc import Sequence

from _oars import ops
from _oars.distributions import constraints, variables
from _oars.distributions.arguments import expect
from _oars.distributions.special import log_sigmoid, xlogy
from _oars.distributions.transforms.base import Transform, Type
from _oars.engine.core.tensor import Tensor


class AbsTransform(Transform):
    """`abs(x)`. It is two to one, so `inverse` and its log determinant each give a pair.

    >>> [x.item() for x in AbsTransform().inverse(oars.to_tensor(2.0))]
    [-2.0, 2.0]
    """

    _type, _codomain = Type.SURJECTION, variables.positive

    def _forward(self, x: Tensor) -> Tensor:
        return abs(x)

    def _inverse(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return -y, y

    def _inverse_log_det_jacobian(self, y: Tensor) -> tuple[Tensor, Tensor]:
        return ops.zeros([], y.dtype), ops.zeros([], y.dtype)


class AffineTransform(Transform):
    """`loc + scale * x`, for tensors `loc` and `scale`. The log determinant has `scale`'s shape.

    >>> AffineTransform(oars.to_tensor(1.0), oars.to_tensor(2.0))(oars.to_tensor(3.0)).item()
    7.0
    """

    _type = Type.BIJECTION

    def __init__(self, loc: Tensor, scale: Tensor) -> None:
        self._loc = expect(loc, Tensor, "AffineTransform: loc")
        self._scale = expect(scale, Tensor, "AffineTransform: scale")

    @property
    def loc(self) -> Tensor:
        return self._loc

    @property
    def scale(self) -> Tensor:
        return self._scale

    def _forward(self, x: Tensor) -> Tensor:
        return self._loc + self._scale * x

    def _inverse(self, y: Tensor) -> Tensor:
        return (y - self._loc) / self._scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return ops.log(abs(self._scale))

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return tuple(ops.broadcast_shapes(shape, self._loc.shape, self._scale.shape))

    _inverse_shape = _forward_shape


class ExpTransform(Transform):
    """`exp(x)`, onto the positive numbers."""

    _type, _codomain = Type.BIJECTION, variables.positive

    def _forward(self, x: Tensor) -> Tensor:
        return ops.exp(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.log(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return x


class PowerTransform(Transform):
    """`x` to the tensor `power`, which can be undone for positive `x`."""

    _type, _codomain = Type.BIJECTION, variables.positive

    def __init__(self, power: Tensor) -> None:
        self._power = expect(power, Tensor, "PowerTransform: power")

    @property
    def power(self) -> Tensor:
        return self._power

    def _forward(self, x: Tensor) -> Tensor:
        return x**self._power

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self._power)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return ops.log(abs(self._power)) + xlogy(self._power - 1, abs(x))

    def _forward_shape(self, shape: Sequence[int]) -> Sequence[int]:
        return tuple(ops.broadcast_shapes(shape, self._power.shape))

    _inverse_shape = _forward_shape


class SigmoidTransform(Transform):
    """`1 / (1 + exp(-x))`, onto the numbers between 0 and 1."""

    _codomain = variables.Variable(constraint=constraints.Range(0.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return x.sigmoid()

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.logit(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return log_sigmoid(x) + log_sigmoid(-x)


class TanhTransform(Transform):
    """`tanh(x)`, onto the numbers between -1 and 1."""

    _type = Type.BIJECTION
    _codomain = variables.Variable(constraint=constraints.Range(-1.0, 1.0))

    def _forward(self, x: Tensor) -> Tensor:
        return ops.tanh(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.atanh(y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return 2 * (math.log(2) - ops.logaddexp(x, -x))  # 1 - tanh(x)^2 underflows
