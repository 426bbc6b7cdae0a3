"""Tests of whether values lie in a set."""

from __future__ import annotations

from _oars.engine.core.tensor import Tensor


class Constraint:
    """A set of values. Calling it gives a mask of those that belong."""

    def __call__(self, value: Tensor) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} does not define __call__")

    def check(self, value: Tensor) -> Tensor:
        """The same as calling it on `value`."""
        return self(value)


class Real(Constraint):
    """Anything but NaN."""

    def __call__(self, value: Tensor) -> Tensor:
        return value == value


class Range(Constraint):
    """From `lower` to `upper`, with both ends."""

    def __init__(self, lower: Tensor | float, upper: Tensor | float) -> None:
        self._lower, self._upper = lower, upper

    def __call__(self, value: Tensor) -> Tensor:
        return (value >= self._lower) & (value <= self._upper)


class Positive(Constraint):
    """From 0 on, which as in Paddle belongs."""

    def __call__(self, value: Tensor) -> Tensor:
        return value >= 0


class Simplex(Constraint):
    """Vectors along the last axis that have no negative element, and sum to within 1e-6 of 1."""

    def __call__(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & (abs(value.sum(-1) - 1) < 1e-6)


real, positive, simplex = Real(), Positive(), Simplex()
