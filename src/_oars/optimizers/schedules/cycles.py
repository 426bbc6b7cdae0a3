"""Rates that fall and rise again."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable

from _oars.optimizers.schedules.base import LRScheduler
from _oars.utils.interrupts import uninterrupted


def _along_cosine(start: float, end: float, done: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * done)) / 2


def _along_line(start: float, end: float, done: float) -> float:
    return start + (end - start) * done


class CosineAnnealingDecay(LRScheduler):
    """Follows a cosine, which reaches `eta_min` at epoch `T_max`.

    >>> round(oars.optimizer.lr.CosineAnnealingDecay(1.0, 4, last_epoch=1)(), 6)
    0.5
    """

    def __init__(
        self,
        learning_rate: float,
        T_max: int,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_max, self.eta_min = self._count("T_max", T_max, AssertionError), float(eta_min)
        super().__init__(learning_rate, last_epoch, verbose)

    def get_lr(self) -> float:
        return _along_cosine(self.base_lr, self.eta_min, self.last_epoch / self.T_max)


class CosineAnnealingWarmRestarts(LRScheduler):
    """Falls along a cosine towards `eta_min` for `T_0` epochs and starts again, each time `T_mult`
    times slower.

    >>> round(oars.optimizer.lr.CosineAnnealingWarmRestarts(1.0, 2, 2, last_epoch=3)(), 6)
    0.5
    """

    def __init__(
        self,
        learning_rate: float,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        self.T_0, self.T_mult = self._count("T_0", T_0), self._count("T_mult", T_mult)
        self.eta_min = eta_min
        super().__init__(learning_rate, last_epoch, verbose)

    def step(self, epoch: float | None = None) -> None:
        """`epoch` may have a fraction, for a rate that changes with every batch."""
        epoch = self.last_epoch + 1 if epoch is None else epoch
        self._require(epoch >= 0, "epoch must not be negative", epoch)
        with uninterrupted():
            self.T_cur, self.T_i = epoch % self.T_0 if self.T_mult == 1 else epoch, self.T_0
            while self.T_cur >= self.T_i:
                self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
            self.last_epoch = math.floor(epoch)
            self._set_rate(self.get_lr())

    def get_lr(self) -> float:
        return _along_cosine(self.base_lr, self.eta_min, self.T_cur / self.T_i)


class OneCycleLR(LRScheduler):
    """Rises to `max_learning_rate` in `phase_pct` of the steps, and falls to `end_learning_rate`.

    With `three_phase` it first comes back to where it started, as fast as it rose.

    Args:
        total_steps: How many steps there are. Going beyond them raises.
        divide_factor: The highest rate over the first.
        anneal_strategy: The curve of each phase: "cos" or "linear".

    >>> round(oars.optimizer.lr.OneCycleLR(1.0, 10, last_epoch=1)(), 6)
    1.0
    """

    def __init__(
        self,
        max_learning_rate: float,
        total_steps: int,
        divide_factor: float = 25.0,
        end_learning_rate: float = 0.0001,
        phase_pct: float = 0.3,
        anneal_strategy: str = "cos",
        three_phase: bool = False,
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        curves = {"cos": _along_cosine, "linear": _along_line}
        self._require(
            anneal_strategy in curves, "anneal_strategy must be cos or linear", anneal_strategy
        )
        self._require(
            end_learning_rate >= 0, "the last rate must not be negative", end_learning_rate
        )
        fits = phase_pct >= 0 and (phase_pct < 0.5 if three_phase else phase_pct <= 1)
        self._require(
            fits, "phase_pct must be in [0, 1], and below 0.5 with three_phase", phase_pct
        )
        self.total_steps, self.anneal_func = (
            self._count("total_steps", total_steps),
            curves[anneal_strategy],
        )
        first, peak = max_learning_rate / divide_factor, phase_pct * total_steps - 1
        self._corners = [
            (0.0, first),
            (peak, max_learning_rate),
            *[(2 * peak, first)] * three_phase,
            (total_steps - 1, end_learning_rate),
        ]
        super().__init__(first, last_epoch, verbose)

    def get_lr(self) -> float:
        epoch = self.last_epoch
        self._require(epoch <= self.total_steps, f"there are only {self.total_steps} steps", epoch)
        for (begin, start), (finish, end) in itertools.pairwise(self._corners):
            if epoch < finish:
                return self.anneal_func(start, end, (epoch - begin) / (finish - begin))
        return self._corners[-1][1]


class CyclicLR(LRScheduler):
    """Zigzags between two rates.

    Args:
        base_learning_rate, max_learning_rate: The lowest rate, and the highest before any scaling.
        step_size_up, step_size_down: The steps of a rise and of a fall, which by default are equal.
        mode: "triangular" keeps the height, "triangular2" halves it after each cycle, and
            "exp_range" multiplies it by `exp_gamma` at each step.
        exp_gamma: See `mode`.
        scale_fn: In the place of `mode`: from a count to a factor for the height.
        scale_mode: What that counts: "cycle", from 1, or "iterations".

    >>> round(oars.optimizer.lr.CyclicLR(0.0, 1.0, 2, mode="triangular2", last_epoch=5)(), 6)
    0.5
    """

    def __init__(
        self,
        base_learning_rate: float,
        max_learning_rate: float,
        step_size_up: int,
        step_size_down: int | None = None,
        mode: str = "triangular",
        exp_gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        last_epoch: int = -1,
        verbose: bool = False,
    ) -> None:
        modes = ("triangular", "triangular2", "exp_range")
        self._require(mode in modes or scale_fn is not None, f"mode must be one of {modes}", mode)
        self._require(
            scale_mode in ("cycle", "iterations"),
            "scale_mode must be cycle or iterations",
            scale_mode,
        )
        self._require(max_learning_rate >= 0, "the rate must not be negative", max_learning_rate)
        self._up = self._count("step_size_up", step_size_up)
        self._down = (
            self._up if step_size_down is None else self._count("step_size_down", step_size_down)
        )
        self.max_lr, self.mode, self.gamma = float(max_learning_rate), mode, exp_gamma
        self.scale_fn, self.scale_mode = scale_fn, scale_mode
        super().__init__(base_learning_rate, last_epoch, verbose)

    def _scale(self, finished_cycles: int) -> float:
        if self.scale_fn is not None:
            return self.scale_fn(
                finished_cycles + 1 if self.scale_mode == "cycle" else self.last_epoch
            )
        if self.mode == "exp_range":
            return self.gamma**self.last_epoch
        return 0.5**finished_cycles if self.mode == "triangular2" else 1.0

    def get_lr(self) -> float:
        cycles, position = divmod(self.last_epoch, self._up + self._down)
        height = min(position / self._up, 1 - (position - self._up) / self._down)
        return _along_line(self.base_lr, self.max_lr, height * self._scale(cycles))
