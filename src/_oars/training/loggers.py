"""Callbacks that report progress: on the terminal, to VisualDL, or to Weights & Biases."""

from __future__ import annotations

import importlib
import sys
from typing import Any

import numpy as np

from _oars.training.callbacks import Callback
from _oars.utils import environment


def _readings(logs: Any, names: list[str]) -> dict[str, np.ndarray]:
    return {name: np.ravel(logs[name]) for name in names if name in (logs or {})}


class ProgBarLogger(Callback):
    """Shows the logs every `log_freq` steps: on a bar if `verbose` is 1, and in lines if 2."""

    def __init__(self, log_freq: int = 1, verbose: int = 2) -> None:
        super().__init__()
        if log_freq < 1:
            raise ValueError(f"ProgBarLogger: log_freq must be at least 1, got {log_freq}")
        self.log_freq, self.verbose = log_freq, verbose

    def _open(self, title: str, steps: int | None) -> None:
        from tqdm import tqdm

        self._title, self._steps, self._done = title, steps, 0
        self._bar = tqdm(desc=title, total=steps, file=sys.stdout, disable=self.verbose != 1)

    def _show(self, logs: Any) -> None:
        values = [
            f"{name}: {' '.join(f'{each:.4f}' for each in reading)}"
            for name, reading in _readings(logs, self.params["metrics"]).items()
        ]
        if self.verbose == 1:
            self._bar.set_postfix_str(" - ".join(values), refresh=False)
        elif self.verbose:
            print(self._title, f"step {self._done}/{self._steps or '?'}", *values, sep=" - ")

    def _advance(self, step: int, logs: Any = None) -> None:
        self._done += 1
        if self._done % self.log_freq == 0:
            self._show(logs)
        self._bar.update()

    def _close(self, logs: Any = None) -> None:
        if self._done % self.log_freq:
            self._show(logs)
        self._bar.close()

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self._open(f"Epoch {epoch + 1}/{self.params['epochs']}", self.params["steps"])

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._close(logs)

    def on_eval_begin(self, logs: Any = None) -> None:
        self._open("Eval", logs["steps"])

    def on_predict_begin(self, logs: Any = None) -> None:
        self._open("Predict", logs["steps"])

    on_train_batch_end = on_eval_batch_end = on_predict_batch_end = _advance
    on_eval_end = on_predict_end = _close


class _Recorder(Callback):
    """Sends numbers to a service: training's by step, and evaluation's by epoch."""

    epoch = train_step = 0
    _training = False

    def _send(self, scalars: dict[str, float], mode: str, step: int) -> None:
        raise NotImplementedError

    def _finish(self) -> None:
        raise NotImplementedError

    def _record(self, logs: Any, mode: str, step: int) -> None:
        if environment.rank():  # the first rank speaks for the job
            return
        readings = _readings(logs, self.params["metrics"]).items()
        self._send({f"{mode}/{name}": float(each[0]) for name, each in readings}, mode, step)

    def on_train_begin(self, logs: Any = None) -> None:
        self.train_step, self._training = 0, True

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epoch = epoch

    def on_train_batch_end(self, step: int, logs: Any = None) -> None:
        self.train_step += 1
        self._record(logs, "train", self.train_step)

    def on_eval_end(self, logs: Any = None) -> None:
        self._record(logs, "eval", self.epoch)
        if not self._training:
            self._finish()

    def on_train_end(self, logs: Any = None) -> None:
        self._training = False
        self._finish()


class VisualDL(_Recorder):
    """Writes the loss and metrics to `log_dir`. It needs the visualdl package."""

    def __init__(self, log_dir: str) -> None:
        super().__init__()
        self.log_dir = log_dir
        self.writer: Any = None

    def _send(self, scalars: dict[str, float], mode: str, step: int) -> None:
        if self.writer is None:
            self.writer = importlib.import_module("visualdl").LogWriter(self.log_dir)
        for tag, value in scalars.items():
            self.writer.add_scalar(tag=tag, step=step, value=value)

    def _finish(self) -> None:
        if self.writer is not None:
            self.writer.close()
            self.writer = None


class WandbCallback(_Recorder):
    """Logs the loss and metrics to the current wandb run, or to a new one. It needs that package.

    Args:
        project, entity: The new run's project, and the user or team that owns it.
        name, job_type: Its label, and its kind.
        dir: The folder for its local files.
        mode: "online", "offline" or "disabled".
        **kwargs: Other arguments of `wandb.init`.
    """

    def __init__(
        self,
        project: str | None = None,
        entity: str | None = None,
        name: str | None = None,
        dir: str | None = None,
        mode: str | None = None,
        job_type: str | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        wandb = importlib.import_module("wandb")
        self.run = wandb.run or wandb.init(
            project=project,
            entity=entity,
            name=name,
            dir=dir,
            mode=mode,
            job_type=job_type,
            **kwargs,
        )

    def _send(self, scalars: dict[str, float], mode: str, step: int) -> None:
        self.run.log({**scalars, f"{mode}/step": step, "epoch": self.epoch})

    def _finish(self) -> None:
        """The run stays open, for whatever else the program logs."""
