"""A rate that responds to how training goes."""

from __future__ import annotations

import numpy as np

from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import as_number
from _oars.optimizers.schedules.base import LRScheduler
from _oars.utils.interrupts import uninterrupted


class ReduceOnPlateau(LRScheduler):
    """Multiplies the rate by `factor` once a metric has not improved for over `patience` epochs.

    Args:
        mode: Whether a better metric is lower, "min", or higher, "max".
        threshold: By how much it must be better than the best so far.
        threshold_mode: "rel" if that is a share of the best, or "abs".
        cooldown: The epochs after a change in which the metric is not looked at.
        min_lr: The lowest rate.
        epsilon: A smaller change than this is not made.

    >>> schedule = oars.optimizer.lr.ReduceOnPlateau(1.0, factor=0.5, patience=1)
    >>> for loss in (3.0, 3.0, 3.0):
    ...     schedule.step(loss)
    >>> schedule()
    0.5
    """

    def __init__(
        self,
        learning_rate: float,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: float = 0,
        epsilon: float = 1e-8,
        verbose: bool = False,
    ) -> None:
        self.mode, self.threshold_mode = mode.lower(), threshold_mode.lower()
        self._require(self.mode in ("min", "max"), "mode must be min or max", mode)
        self._require(
            self.threshold_mode in ("rel", "abs"),
            "threshold_mode must be rel or abs",
            threshold_mode,
        )
        self._require(factor < 1, "factor must be below 1", factor)
        self.factor, self.patience, self.threshold = factor, patience, threshold
        self.cooldown, self.min_lr, self.epsilon = cooldown, min_lr, epsilon
        self.cooldown_counter = self.num_bad_epochs = 0
        self.best: float | None = None
        self._start(learning_rate, 0, verbose)

    def state_keys(self) -> None:
        self.keys = ["cooldown_counter", "best", "num_bad_epochs", "last_epoch", "last_lr"]

    def get_lr(self) -> float:
        return self.last_lr

    def step(self, metrics: float | Tensor | np.ndarray, epoch: int | None = None) -> None:  # type: ignore[override]
        """End an epoch, whose `metrics` is one number, and go on to the next or to `epoch`."""
        metric = as_number(metrics, "ReduceOnPlateau: metrics")
        with uninterrupted():
            self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
            if self.cooldown_counter > 0:
                self.cooldown_counter -= 1
            elif self.best is None or self._is_better(metric, self.best):
                self.best, self.num_bad_epochs = metric, 0
            elif self.num_bad_epochs < self.patience:
                self.num_bad_epochs += 1
            else:
                self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
                reduced = max(self.last_lr * self.factor, self.min_lr)
                if self.last_lr - reduced > self.epsilon:
                    self._set_rate(reduced)

    def _is_better(self, current: float, best: float) -> bool:
        margin = self.threshold * (abs(best) if self.threshold_mode == "rel" else 1)
        return current < best - margin if self.mode == "min" else current > best + margin
