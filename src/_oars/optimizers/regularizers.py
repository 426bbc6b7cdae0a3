"""Penalties on a parameter's size, whose gradients an optimizer adds to the loss's."""

from __future__ import annotations

from _oars.engine.core.tensor import Tensor

__all__ = ["L1Decay", "L2Decay"]


class WeightDecayRegularizer:
    """The penalty `coeff * sum(|w| ** degree) / degree`."""

    degree: int

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)

    @staticmethod
    def slope(weight: Tensor) -> Tensor:
        """The penalty's gradient, for a coefficient of 1."""
        raise NotImplementedError("a regularizer must define slope(weight)")

    def __call__(self, param: Tensor, grad: Tensor | None = None, block: object = None) -> Tensor:
        return self.slope(param) * self._coeff

    def __str__(self) -> str:
        return f"{type(self).__name__}, coeff={self._coeff:f}"


class L1Decay(WeightDecayRegularizer):
    """Adds `coeff` times the sign of a weight to its gradient, which pulls small weights to 0.

    >>> oars.regularizer.L1Decay(0.5)(oars.to_tensor([-3.0, 4.0])).tolist()
    [-0.5, 0.5]
    """

    degree = 1

    @staticmethod
    def slope(weight: Tensor) -> Tensor:
        return weight.sign()


class L2Decay(WeightDecayRegularizer):
    """Adds `coeff` times a weight to its gradient.

    >>> oars.regularizer.L2Decay(0.5)(oars.to_tensor([-3.0, 4.0])).tolist()
    [-1.5, 2.0]
    """

    degree = 2

    @staticmethod
    def slope(weight: Tensor) -> Tensor:
        return weight
