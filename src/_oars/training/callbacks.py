"""Callbacks, and those that steer training: checkpoints, learning rates and stopping."""

from __future__ import annotations

import math
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from _oars.optimizers.schedules import base as schedules


class Callback:
    """Subclass it and override any hook. `logs` has the loss, each metric, "step" and "batch_size".

    `model` is the Model, and `params` has its "epochs", "steps", "verbose" and "metrics".
    """

    def __init__(self) -> None:
        self.model: Any = None
        self.params: dict[str, Any] = {}

    def set_params(self, params: dict[str, Any]) -> None:
        self.params = params

    def set_model(self, model: Any) -> None:
        self.model = model

    def on_train_begin(self, logs: Any = None) -> None:
        """Before training."""

    def on_train_end(self, logs: Any = None) -> None:
        """After training, with the last batch's logs."""

    def on_train_batch_begin(self, step: int, logs: Any = None) -> None:
        """Before each batch."""

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        """After each batch."""

    def on_eval_begin(self, logs: Any = None) -> None:
        """Before an evaluation."""

    def on_eval_end(self, logs: Any = None) -> None:
        """After an evaluation, with the last batch's logs."""

    def on_eval_batch_begin(self, step: int, logs: Any = None) -> None:
        """Before each batch."""

    def on_eval_batch_end(self, step: int, logs: Any = None) -> None:
        """After each batch."""

    def on_predict_begin(self, logs: Any = None) -> None:
        """Before predicting."""

    def on_predict_end(self, logs: Any = None) -> None:
        """After predicting, with the last batch's logs."""

    def on_predict_batch_begin(self, step: int, logs: Any = None) -> None:
        """Before each batch."""

    def on_predict_batch_end(self, step: int, logs: Any = None) -> None:
        """After each batch."""

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        """Before each pass over the training data."""

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        """After each pass, and before its evaluation."""


class ModelCheckpoint(Callback):
    """Saves to `save_dir`/<epoch> every `save_freq` epochs, and to `save_dir`/final at the end."""

    def __init__(self, save_freq: int = 1, save_dir: str | None = None) -> None:
        super().__init__()
        self.save_freq, self.save_dir = save_freq, save_dir

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.save_dir and epoch % self.save_freq == 0:
            self.model.save(Path(self.save_dir, str(epoch)))

    def on_train_end(self, logs: Any = None) -> None:
        if self.save_dir:
            self.model.save(Path(self.save_dir, "final"))


class LRScheduler(Callback):
    """Steps the optimizer's learning-rate schedule, if it has one.

    That is after each batch with `by_step`, or else after each epoch with `by_epoch`.
    """

    def __init__(self, by_step: bool = True, by_epoch: bool = False) -> None:
        super().__init__()
        if by_step and by_epoch:
            raise ValueError("LRScheduler: choose by_step or by_epoch, not both")
        self.by_step, self.by_epoch = by_step, by_epoch

    def _step(self) -> None:
        if isinstance(schedule := self.model._optimizer._learning_rate, schedules.LRScheduler):
            schedule.step()

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        if self.by_step:
            self._step()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        if self.by_epoch:
            self._step()


class _Monitor(Callback):
    """Follows one value over evaluations.

    Args:
        monitor: Its name in the logs: "loss", or a metric's.
        mode: Whether "min" or "max" is better. With "auto", a name with "acc", "auc", "precision"
            or "recall" in it is to rise, and any other to fall.
        min_delta: By how much a value must beat the best to count as better.
        verbose: Whether to print when it acts.
    """

    def __init__(
        self, monitor: str, mode: str, patience: int, verbose: int, min_delta: float
    ) -> None:
        super().__init__()
        if mode not in ("auto", "min", "max"):
            warnings.warn(f"{type(self).__name__}: mode {mode!r} is taken as 'auto'", stacklevel=3)
            mode = "auto"
        self.monitor, self.mode, self.patience = monitor, mode, patience
        self.verbose, self.min_delta = verbose, abs(min_delta)
        is_score = any(word in monitor for word in ("acc", "auc", "precision", "recall"))
        self._sign = 1 if mode == "max" or (mode == "auto" and is_score) else -1
        self._worst = -self._sign * math.inf

    def _read(self, logs: Any) -> float | None:
        if self.monitor not in (logs or {}):
            found = f"the logs have {list(logs or {})}, and no {self.monitor!r}"
            warnings.warn(f"{type(self).__name__}: {found}", stacklevel=2)
            return None
        return float(np.ravel(logs[self.monitor])[0])

    def _beats(self, value: float, best: float) -> bool:
        return self._sign * (value - best) > self.min_delta


class EarlyStopping(_Monitor):
    """Stops training once `patience` evaluations in a row have not beaten the best.

    Args:
        baseline: What counts as the best before the first evaluation.
        save_best_model: Whether to keep the best so far as best_model, in the `save_dir` of `fit`.
    """

    def __init__(
        self,
        monitor: str = "loss",
        mode: str = "auto",
        patience: int = 0,
        verbose: int = 1,
        min_delta: float = 0,
        baseline: float | None = None,
        save_best_model: bool = True,
    ) -> None:
        super().__init__(monitor, mode, patience, verbose, min_delta)
        self.baseline, self.save_best_model = baseline, save_best_model
        self.save_dir: str | None = None
        self._reset()

    def _reset(self) -> None:
        self.wait_epoch = self.stopped_epoch = 0
        self.best_value = self._worst if self.baseline is None else self.baseline

    def on_train_begin(self, logs: Any = None) -> None:
        self._reset()

    def on_eval_end(self, logs: Any = None) -> None:
        if (value := self._read(logs)) is None:
            return
        self.stopped_epoch += 1
        if self._beats(value, self.best_value):
            self.best_value, self.wait_epoch = value, 0
            if self.save_best_model and self.save_dir:
                self.model.save(Path(self.save_dir, "best_model"))
            return
        self.wait_epoch += 1
        if self.wait_epoch >= self.patience:
            self.model.stop_training = True
            if self.verbose:
                print(f"Stopping early: the best {self.monitor} is still {self.best_value:.4g}")


class ReduceLROnPlateau(_Monitor):
    """Multiplies the learning rate by `factor` after `patience` evaluations without a new best.

    It then rests for `cooldown` evaluations, and never goes below `min_lr`.
    """

    def __init__(
        self,
        monitor: str = "loss",
        factor: float = 0.1,
        patience: int = 10,
        verbose: int = 1,
        mode: str = "auto",
        min_delta: float = 0.0001,
        cooldown: int = 0,
        min_lr: float = 0,
    ) -> None:
        super().__init__(monitor, mode, patience, verbose, min_delta)
        if not 0 <= factor < 1:
            raise ValueError(f"ReduceLROnPlateau: factor must be from 0 to below 1, got {factor}")
        self.factor, self.cooldown, self.min_lr = factor, cooldown, min_lr
        self._reset()

    def _reset(self) -> None:
        self.best, self.wait, self.cooldown_counter = self._worst, 0, 0

    def in_cooldown(self) -> bool:
        return self.cooldown_counter > 0

    def on_train_begin(self, logs: Any = None) -> None:
        self._reset()

    def on_eval_end(self, logs: Any = None) -> None:
        optimizer = self.model._optimizer
        if optimizer is None or isinstance(optimizer._learning_rate, schedules.LRScheduler):
            warnings.warn(
                "ReduceLROnPlateau: it needs an optimizer with a fixed rate", stacklevel=2
            )
            return
        if (value := self._read(logs)) is None:
            return
        self.cooldown_counter = max(self.cooldown_counter - 1, 0)
        if self._beats(value, self.best):
            self.best, self.wait = value, 0
        elif not self.in_cooldown():
            self.wait += 1
            if self.wait >= self.patience and optimizer.get_lr() > self.min_lr:
                optimizer.set_lr(float(max(optimizer.get_lr() * self.factor, self.min_lr)))
                self.cooldown_counter, self.wait = self.cooldown, 0
                if self.verbose:
                    print(f"No better {self.monitor}: the rate is now {optimizer.get_lr():.4g}")
