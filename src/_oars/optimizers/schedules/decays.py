"""Rates that fall by a formula, by steps, or as a given function says."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Callable, Sequence

from _oars.optimizers.schedules.base import LRScheduler


class _ByGamma(LRScheduler):
    def __init__(
        self, learning_rate: float, gamma: float, last_epoch: int = -1, verbose: bool = False
    ) -> None:
        self.gamma = gamma
        self._check_gamma()
        super().__init__(learning_rate, last_epoch, verbose)

    def _check_gamma(self) -> None:
        pass


class ExponentialDecay(_ByGamma):
    """Multiplies the rate by `gamma`, between 0 and 1, at each epoch.

    >>> round(oars.optimizer.lr.ExponentialDecay(1.0, 0.5, last_epoch=1)(), 6)
    0.25
    """

    def _check_gamma(self) -> None:
        self._require(0 < self.gamma < 1, "gamma must be in (0, 1)", self.gamma, AssertionError)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma**self.last_epoch


class NaturalExpDecay(_ByGamma):
    """Multiplies the rate by `exp(-gamma)` at each epoch. `gamma` must be positive.

    >>> round(oars.optimizer.lr.NaturalExpDecay(1.0, 0.5, last_epoch=1)(), 6)
    0.367879
    """

    def _check_gamma(self) -> None:
        self._require(self.gamma > 0, "gamma must be positive", self.gamma, AssertionError)

    def get_lr(self) -> float:
        return self.base_lr * math.exp(-self.gamma * self.last_epoch)


class InverseTimeDecay(_ByGamma):
    """Divides the first rate by 1 plus `gamma` times the epoch.

    >>> round(oars.optimizer.lr.InverseTimeDecay(1.0, 0.5, last_epoch=1)(), 6)
    0.5
    """

    def get_lr(self) -> float:
        return self.base_lr / (1 + self.gamma * self.last_epoch)


class _BySteps(_ByGamma):
    def _check_gamma(self) -> None:
        self._require(self.gamma < 1, "gamma must be below 1", self.gamma)


class StepDecay(_BySteps):
    """Multiplies the rate by `gamma` every `step_size` epochs.

    >>> round(oars.optimizer.lr.StepDecay(1.0, 3, last_epoch=6)(), 6)
    0.01
    """

    def __init__(
        self,
        learning_rate: float,
        step_size: int,
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.step_size = self._count("step_size", step_size, AssertionError)
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** (self.last_epoch // self.step_size)


class MultiStepDecay(_BySteps):
    """Multiplies the rate by `gamma` at each of the `milestones`.

    >>> round(oars.optimizer.lr.MultiStepDecay(1.0, [2, 9], last_epoch=1)(), 6)
    0.1
    """

    def __init__(
        self,
        learning_rate: float,
        milestones: Sequence[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(
            isinstance(milestones, Sequence), "milestones must be a list", milestones, TypeError
        )
        self._require(
            all(a < b for a, b in itertools.pairwise(milestones)),
            "milestones must increase",
            milestones,
        )
        self.milestones = milestones
        super().__init__(learning_rate, gamma, last_epoch, verbose)

    def get_lr(self) -> float:
        return self.base_lr * self.gamma ** bisect.bisect(self.milestones, self.last_epoch)


class PiecewiseDecay(LRScheduler):
    """Each of the rates `values` holds until its epoch in `boundaries`, and the last one after them
    all.

    >>> round(oars.optimizer.lr.PiecewiseDecay([2, 9], [1.0, 0.5, 0.1], last_epoch=1)(), 6)
    0.5
    """

    def __init__(
        self,
        boundaries: Sequence[int],
        values: Sequence[float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(
            0 < len(boundaries) < len(values),
            "expected boundaries, and more values than boundaries",
            (boundaries, values),
        )
        self.boundaries, self.values = boundaries, values
        super().__init__(last_epoch=last_epoch, verbose=verbose)

    def get_lr(self) -> float:
        ahead = (rate for end, rate in zip(self.boundaries, self.values) if self.last_epoch < end)
        return next(ahead, self.values[-1])


class PolynomialDecay(LRScheduler):
    """Falls to `end_lr` in `decay_steps`. With `cycle`, the span grows whenever it runs out.

    Args:
        power: The rate is above `end_lr` by the share of the span that is left, to this power.

    >>> round(oars.optimizer.lr.PolynomialDecay(1.0, 4, 0.0, power=2, last_epoch=1)(), 6)
    0.25
    """

    def __init__(
        self,
        learning_rate: float,
        decay_steps: int,
        end_lr: float = 0.0001,
        power: float = 1.0,
        cycle: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.decay_steps = self._count("decay_steps", decay_steps, AssertionError)
        self._require(power > 0, "power must be positive", power, AssertionError)
        self.end_lr, self.power, self.cycle = end_lr, power, cycle
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        spans = max(math.ceil(self.last_epoch / self.decay_steps), 1) if self.cycle else 1
        left = max(1 - self.last_epoch / (spans * self.decay_steps), 0.0)
        return self.end_lr + (self.base_lr - self.end_lr) * left**self.power


class _ByFunction(LRScheduler):
    def __init__(
        self,
        learning_rate: float,
        lr_lambda: Callable[[int], float],
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(callable(lr_lambda), "lr_lambda must be a function", lr_lambda, TypeError)
        self.lr_lambda = lr_lambda
        super().__init__(learning_rate, last_epoch, verbose)


class LambdaDecay(_ByFunction):
    """The first rate, times what the function `lr_lambda` gives for the epoch.

    >>> round(oars.optimizer.lr.LambdaDecay(1.0, lambda n: 0.5**n, last_epoch=1)(), 6)
    0.25
    """

    def get_lr(self) -> float:
        return self.base_lr * self.lr_lambda(self.last_epoch)


class MultiplicativeDecay(_ByFunction):
    """At each epoch after the first, multiplies the rate by what the function `lr_lambda` gives for
    it.

    >>> round(oars.optimizer.lr.MultiplicativeDecay(1.0, lambda n: 0.5, last_epoch=1)(), 6)
    0.25
    """

    def get_lr(self) -> float:
        return math.prod(map(self.lr_lambda, range(1, self.last_epoch + 1)), start=self.base_lr)
