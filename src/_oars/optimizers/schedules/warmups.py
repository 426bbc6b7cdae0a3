"""Rates that start low and rise."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from _oars.optimizers.schedules.base import LRScheduler


class LinearWarmup(LRScheduler):
    """Rises from `start_lr` to `end_lr` in `warmup_steps`, and then follows `learning_rate`, a
    number or a schedule.

    >>> round(oars.optimizer.lr.LinearWarmup(1.0, 4, 0.0, 1.0, last_epoch=0)(), 6)
    0.25
    """

    def __init__(
        self,
        learning_rate: float | LRScheduler,
        warmup_steps: int,
        start_lr: float,
        end_lr: float,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(
            isinstance(learning_rate, float | int | LRScheduler),
            "learning_rate must be a number or an LRScheduler",
            learning_rate,
            TypeError,
        )
        self._require(
            start_lr < end_lr, "start_lr must be below end_lr", (start_lr, end_lr), AssertionError
        )
        self.warmup_steps = self._count("warmup_steps", warmup_steps, AssertionError)
        self.learning_rate, self.start_lr, self.end_lr = learning_rate, start_lr, end_lr
        super().__init__(start_lr, last_epoch, verbose)

    def get_lr(self) -> float:
        if self.last_epoch < self.warmup_steps:
            return (
                self.start_lr + (self.end_lr - self.start_lr) * self.last_epoch / self.warmup_steps
            )
        if not isinstance(self.learning_rate, LRScheduler):
            return self.learning_rate
        self.learning_rate.step(self.last_epoch - self.warmup_steps)
        return self.learning_rate()

    def state_dict(self) -> dict[str, Any]:
        state = super().state_dict()
        if isinstance(self.learning_rate, LRScheduler):
            state["LinearWarmup_LR"] = self.learning_rate.state_dict()
        return state

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        if isinstance(self.learning_rate, LRScheduler):
            self.learning_rate.set_state_dict(state_dict.get("LinearWarmup_LR", {}))
        super().set_state_dict(state_dict)


class LinearLR(LRScheduler):
    """Multiplies the rate by a factor that goes from `start_factor` to `end_factor` in
    `total_steps`, and stays.

    >>> round(oars.optimizer.lr.LinearLR(1.0, 4, start_factor=0.5, last_epoch=1)(), 6)
    0.75
    """

    def __init__(
        self,
        learning_rate: float,
        total_steps: int,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self._require(0 < start_factor <= 1, "start_factor must be in (0, 1]", start_factor)
        self._require(0 <= end_factor <= 1, "end_factor must be in [0, 1]", end_factor)
        self._require(total_steps > 0, "total_steps must be positive", total_steps)
        self.total_steps, self.start_factor, self.end_factor = total_steps, start_factor, end_factor
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        done = min(self.last_epoch / self.total_steps, 1)
        return self.base_lr * (self.start_factor + (self.end_factor - self.start_factor) * done)


class NoamDecay(LRScheduler):
    """The Transformer's: rises in a line for `warmup_steps`, and then falls as `epoch ** -0.5`.

    Args:
        d_model: The model's features, by whose root the rate is divided.
        learning_rate: A factor for the whole schedule.

    >>> round(oars.optimizer.lr.NoamDecay(16, 4, last_epoch=3)(), 6)
    0.125
    """

    def __init__(
        self,
        d_model: int,
        warmup_steps: int,
        learning_rate: float = 1.0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        sizes = d_model, warmup_steps
        self._require(min(sizes) > 0, "d_model and warmup_steps must be positive", sizes)
        self.d_model, self.warmup_steps = sizes
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        rising, falling = self.last_epoch * self.warmup_steps**-1.5, (self.last_epoch or 1) ** -0.5
        return self.base_lr * self.d_model**-0.5 * min(rising, falling)
