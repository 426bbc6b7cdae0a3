"""Model: a network with its loss, optimizer and metrics, and the loops over data."""

from __future__ import annotations

import inspect
import itertools
import math
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any

import numpy as np

from _oars import ops
from _oars.amp.decorate import decorate
from _oars.communication.groups import init_parallel_env, is_initialized
from _oars.data.batch_sampler import DistributedBatchSampler
from _oars.data.dataset import Dataset, IterableDataset
from _oars.data.loader import DataLoader
from _oars.distributed.parallel import DataParallel
from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.trees import leaves
from _oars.export import saving
from _oars.formats import checkpoints
from _oars.layers.base import Layer
from _oars.layers.parameter import Parameter
from _oars.programs.input_spec import InputSpec
from _oars.training.callbacks import Callback, EarlyStopping, LRScheduler, ModelCheckpoint
from _oars.training.loggers import ProgBarLogger
from _oars.training.metrics import Metric, as_array
from _oars.training.precision import Precision
from _oars.training.summary import summary
from _oars.utils import environment
from _oars.utils.docstrings import arguments_of
from _oars.utils.files import together
from _oars.utils.interrupts import uninterrupted

Logs = dict[str, Any]


def _listed(values: Any) -> list[Any]:
    return list(values) if isinstance(values, list | tuple) else [] if values is None else [values]


def _tensors(values: Any) -> list[Tensor]:
    return [each if isinstance(each, Tensor) else ops.to_tensor(each) for each in _listed(values)]


def _batches(data: Any, batch_size: int, num_workers: int, **order: Any) -> Iterable[Any]:
    if isinstance(data, Dataset):
        return DataLoader(data, batch_size=batch_size, num_workers=num_workers, **order)
    return data


def _length(batches: Iterable[Any], limit: int | None = None) -> int | None:
    """A loader over a stream has a `__len__` that raises."""
    try:
        length = len(batches) if isinstance(batches, Sized) else None
    except (TypeError, ValueError, RuntimeError):
        length = None
    return min((each for each in (length, limit) if each is not None), default=None)


def _marking_last(items: Iterable[Any]) -> Iterator[tuple[Any, bool]]:
    end = object()
    for item, following in itertools.pairwise(itertools.chain(items, [end])):
        yield item, following is end


def _check_positive(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise ValueError(f"{name} must be at least 1, got {count}")


class Model:
    """Trains, evaluates and runs `network`.

    A batch is the network's inputs followed by the labels.

    Args:
        inputs: An InputSpec for each input. Without them, there is one for each parameter of
            `forward`.
        labels: An InputSpec for each label, which is needed only for a `forward(*inputs)`.

    >>> model = oars.Model(oars.nn.Linear(1, 1))
    >>> model.prepare(oars.optimizer.SGD(0.25, parameters=model.parameters()), oars.nn.MSELoss())
    >>> model.fit([(oars.ones([1, 1]), oars.full([1, 1], 3.0))], verbose=0)
    >>> round(model.predict_batch(oars.ones([1, 1]))[0].item(), 4)
    3.0
    """

    def __init__(self, network: Layer, inputs: Any = None, labels: Any = None) -> None:
        self.network, self.mode, self.stop_training = network, "train", False
        self._inputs, self._labels = _listed(inputs), _listed(labels)
        if strangers := [x for x in self._inputs + self._labels if not isinstance(x, InputSpec)]:
            raise TypeError(f"Model: inputs and labels must be InputSpecs, got {strangers[0]!r}")
        self._seen_inputs: list[InputSpec] = []
        if environment.JOB_FOLDER in os.environ or environment.is_one_of_many():
            init_parallel_env()
        is_plain = not isinstance(network, DataParallel)
        self._parallel = DataParallel(network) if is_initialized() and is_plain else None
        self.prepare()

    def prepare(
        self,
        optimizer: Any = None,
        loss: Callable[..., Any] | None = None,
        metrics: Any = None,
        amp_configs: str | dict[str, Any] | None = None,
    ) -> None:
        """`loss` and each metric's `compute` get the network's outputs, and then the labels.

        `amp_configs` trains in float16. It is a level, "O1" or "O2", or a dict of "level", the
        custom lists of `amp.auto_cast` and the settings of `amp.GradScaler`.
        """
        if loss is not None and not callable(loss):
            raise TypeError(f"prepare: loss must be callable, got {type(loss).__name__}")
        if strangers := [each for each in _listed(metrics) if not isinstance(each, Metric)]:
            raise TypeError(f"prepare: metrics must be Metrics, got {strangers[0]!r}")
        self._precision = Precision(amp_configs)
        decorate(self.network, optimizer, self._precision.level)
        self._optimizer, self._loss, self._metrics = optimizer, loss, _listed(metrics)

    def parameters(self, *args: Any, **kwargs: Any) -> list[Parameter]:
        return self.network.parameters(*args, **kwargs)

    def summary(self, input_size: Any = None, dtype: Any = None) -> dict[str, int]:
        """`oars.summary` of the network, by default for the Model's `inputs`."""
        return summary(self.network, input_size or self._inputs or self._seen_inputs or None, dtype)

    def _forward(self, mode: str, inputs: Any) -> list[Tensor]:
        self.mode, inputs = mode, _tensors(inputs)
        self.network.train() if mode == "train" else self.network.eval()
        self._seen_inputs = [InputSpec([None, *x.dims[1:]][: x.ndim], x.dtype) for x in inputs]
        with self._precision.casting(mode == "train"):
            outputs = _listed(self.network(*inputs))
        return [self._precision.widened(each, mode == "train") for each in outputs]

    def _report(self, losses: list[Tensor], outputs_and_labels: list[Tensor]) -> Any:
        measured = [
            metric.update(*map(as_array, _listed(metric.compute(*outputs_and_labels))))
            for metric in self._metrics
        ]
        values = [as_array(loss) for loss in losses]
        return (values, measured) if values and measured else values or measured

    def train_batch(self, inputs: Any, labels: Any = None, update: bool = True) -> Any:
        """Returns the losses, paired with any metrics. Without `update`, gradients add up."""
        if self._optimizer is None or self._loss is None:
            raise RuntimeError("train_batch: call prepare with an optimizer and a loss first")
        with switched(recording=False):
            results = self._forward("train", inputs) + _tensors(labels)
            losses = _listed(self._loss(*results))
            scaler = self._precision.scaler
            scaler.scale(sum(losses[1:], losses[0])).backward()
            if update:
                with uninterrupted():
                    scaler.step(self._optimizer)
                    scaler.update()
                    self._optimizer.clear_grad()
                    self.network.clear_gradients()
            return self._report(losses, results)

    def eval_batch(self, inputs: Any, labels: Any = None) -> Any:
        """Returns the losses, the metrics, or a pair of both."""
        with switched(recording=False, grad_enabled=False):
            results = self._forward("eval", inputs) + _tensors(labels)
            return self._report(
                [] if self._loss is None else _listed(self._loss(*results)), results
            )

    def predict_batch(self, inputs: Any) -> list[np.ndarray]:
        """The network's outputs for `inputs`, in eval mode."""
        with switched(recording=False, grad_enabled=False):
            return [each.numpy() for each in self._forward("test", inputs)]

    def fit(
        self,
        train_data: Any = None,
        eval_data: Any = None,
        batch_size: int | list[int] = 1,
        epochs: int = 1,
        eval_freq: int = 1,
        log_freq: int = 10,
        save_dir: str | None = None,
        save_freq: int = 1,
        verbose: int = 2,
        drop_last: bool = False,
        shuffle: bool = True,
        num_workers: int = 0,
        callbacks: Any = None,
        accumulate_grad_batches: int = 1,
        num_iters: int | None = None,
    ) -> None:
        """Train the network.

        Args:
            train_data, eval_data: A Dataset, or an iterable of batches such as a DataLoader.
            batch_size: For a Dataset. In `fit` it may be a pair, the second for evaluation.
            epochs: How many passes to make.
            eval_freq, save_freq: Every how many epochs to evaluate, and to save.
            log_freq: Every how many batches to report.
            save_dir: The folder for checkpoints; None for none.
            verbose: 0 for silence, 1 for a bar, or 2 for lines.
            drop_last, shuffle, num_workers: As for a DataLoader over a Dataset.
            callbacks: A Callback, or a list of them.
            accumulate_grad_batches: How many batches' gradients are summed for each step.
            num_iters: How many batches to train on in all, in place of `epochs`.
        """
        if train_data is None:
            raise ValueError("fit: train_data is required")
        _check_positive(
            eval_freq=eval_freq,
            save_freq=save_freq,
            accumulate_grad_batches=accumulate_grad_batches,
            num_iters=num_iters,
        )
        size, eval_size = batch_size if isinstance(batch_size, list | tuple) else [batch_size] * 2
        shuffle = shuffle and not isinstance(train_data, IterableDataset)
        batches = _batches(train_data, size, num_workers, shuffle=shuffle, drop_last=drop_last)
        if (
            is_initialized()
            and getattr(batches, "batch_sampler", None)
            and batches is not train_data
        ):
            share = DistributedBatchSampler(train_data, size, shuffle=shuffle, drop_last=drop_last)
            batches = DataLoader(train_data, batch_sampler=share, num_workers=num_workers)
        if num_iters and (steps := _length(batches)):
            epochs = math.ceil(num_iters / steps)
        hooks = self._hooks(
            callbacks,
            log_freq,
            verbose,
            epochs,
            _length(batches, num_iters),
            ModelCheckpoint(save_freq, save_dir),
            LRScheduler(),
        )
        for stopper in (each for each in hooks if isinstance(each, EarlyStopping)):
            stopper.save_dir = save_dir or stopper.save_dir
            if eval_data is None:
                warnings.warn("fit: EarlyStopping does nothing without eval_data", stacklevel=2)
        self.stop_training, logs = False, {}
        _call(hooks, "train_begin", None)
        for epoch in range(epochs):
            _call(hooks, "epoch_begin", epoch, None)
            logs = self._run(
                "train", itertools.islice(batches, num_iters), hooks, accumulate_grad_batches
            )[0]
            _call(hooks, "epoch_end", epoch, logs)
            if eval_data is not None and epoch % eval_freq == 0:
                self._run_whole("eval", _batches(eval_data, eval_size, num_workers), hooks)
            if num_iters:
                num_iters -= logs.get("step", -1) + 1
            if self.stop_training or num_iters == 0:
                break
        _call(hooks, "train_end", logs)

    @arguments_of(fit)
    def evaluate(
        self,
        eval_data: Any,
        batch_size: int = 1,
        log_freq: int = 10,
        verbose: int = 2,
        num_workers: int = 0,
        callbacks: Any = None,
        num_iters: int | None = None,
    ) -> Logs:
        """Each metric, by name, over `eval_data` or its first `num_iters` batches.

        As in Paddle, "loss" is the last batch's.
        """
        _check_positive(num_iters=num_iters)
        batches, hooks = (
            _batches(eval_data, batch_size, num_workers),
            self._hooks(callbacks, log_freq, verbose),
        )
        logs = self._run_whole("eval", batches, hooks, num_iters)[0]
        if not logs:
            raise ValueError("evaluate: eval_data has no batches")
        return {name: logs[name] for name in self._metrics_name()}

    @arguments_of(fit)
    def predict(
        self,
        test_data: Any,
        batch_size: int = 1,
        num_workers: int = 0,
        stack_outputs: bool = False,
        verbose: int = 1,
        callbacks: Any = None,
    ) -> list[Any]:
        """Each output on `test_data`: a tuple of its batches, or with `stack_outputs` one array."""
        batches, hooks = (
            _batches(test_data, batch_size, num_workers),
            self._hooks(callbacks, 2, verbose),
        )
        outputs = list(zip(*self._run_whole("predict", batches, hooks)[1]))
        return (
            [np.concatenate([np.atleast_1d(x) for x in each]) for each in outputs]
            if stack_outputs
            else outputs
        )

    def _metrics_name(self) -> list[str]:
        names = [name for metric in self._metrics for name in _listed(metric.name())]
        return names if self._loss is None else ["loss", *names]

    def _hooks(
        self,
        callbacks: Any,
        log_freq: int,
        verbose: int,
        epochs: int | None = None,
        steps: int | None = None,
        *defaults: Callback,
    ) -> list[Callback]:
        """The user's callbacks, and the default one of each kind that is not among them."""
        hooks = _listed(callbacks)
        if verbose and not any(isinstance(each, ProgBarLogger) for each in hooks):
            hooks.insert(0, ProgBarLogger(log_freq, verbose))
        hooks += [new for new in defaults if not any(isinstance(old, type(new)) for old in hooks)]
        params = {"batch_size": None, "epochs": epochs, "steps": steps, "verbose": verbose}
        for hook in hooks:
            hook.set_model(self)
            hook.set_params(params | {"metrics": self._metrics_name()})
        return hooks

    def _input_count(self, mode: str) -> int:
        """Where a batch splits. For a `forward(*inputs)`, only the last item is a label."""
        if self._inputs:
            return len(self._inputs)
        kinds = [each.kind for each in inspect.signature(self.network.forward).parameters.values()]
        if inspect.Parameter.VAR_POSITIONAL in kinds:
            return sys.maxsize if mode == "predict" else -max(len(self._labels), 1)
        return sum(kind < inspect.Parameter.VAR_POSITIONAL for kind in kinds)

    def _run_whole(
        self, mode: str, batches: Iterable[Any], hooks: list[Callback], limit: int | None = None
    ) -> tuple[Logs, list[Any]]:
        _call(
            hooks,
            f"{mode}_begin",
            {"steps": _length(batches, limit), "metrics": self._metrics_name()},
        )
        logs, outputs = self._run(mode, itertools.islice(batches, limit), hooks)
        _call(hooks, f"{mode}_end", logs)
        return logs, outputs

    def _run(
        self, mode: str, batches: Iterable[Any], hooks: list[Callback], accumulate: int = 1
    ) -> tuple[Logs, list[Any]]:
        """One pass. Returns the last logs, and for "predict" each batch's outputs."""
        with switched(recording=False):
            logs: Logs = {}
            outputs, split = [], self._input_count(mode)
            for metric in self._metrics:
                metric.reset()
            for step, (batch, is_last) in enumerate(_marking_last(batches)):
                items = _tensors(list(leaves(batch)))
                _call(hooks, f"{mode}_batch_begin", step, logs)
                if mode == "predict":
                    outputs.append(self.predict_batch(items[:split]))
                elif mode == "eval":
                    logs |= self._readings(self.eval_batch(items[:split], items[split:]))
                else:
                    update = is_last or (step + 1) % accumulate == 0
                    logs |= self._readings(self.train_batch(items[:split], items[split:], update))
                logs |= {"step": step, "batch_size": math.prod(items[0].dims[:1])}
                _call(hooks, f"{mode}_batch_end", step, logs)
            for metric in self._metrics:
                metric.reset()
            return logs, outputs

    def _readings(self, report: Any) -> Logs:
        values = [value for metric in self._metrics for value in _listed(metric.accumulate())]
        if self._loss is not None:
            values.insert(
                0, [float(loss.mean()) for loss in (report[0] if self._metrics else report)]
            )
        return dict(zip(self._metrics_name(), values, strict=True))

    def save(self, path: str | os.PathLike[str], training: bool = True) -> None:
        """Write `path`.pdparams and the optimizer's `path`.pdopt, or else a model for inference."""
        path = os.fspath(path)
        if is_initialized() and environment.rank():  # the first rank has the same weights
            return
        if not training:
            if not (specs := self._inputs or self._seen_inputs):
                raise RuntimeError("save: give the Model its inputs, or run a batch, first")
            with self._precision.casting(training=False):
                saving.save(self.network, path, input_spec=specs)
            return
        with together():
            checkpoints.save(self.network.state_dict(), f"{path}.pdparams")
            if self._optimizer is not None and (state := self._optimizer.state_dict()):
                checkpoints.save(state, f"{path}.pdopt")
            if state := self._precision.scaler.state_dict():
                checkpoints.save(state, f"{path}.pdscaler")

    def load(
        self,
        path: str | os.PathLike[str],
        skip_mismatch: bool = False,
        reset_optimizer: bool = False,
    ) -> None:
        """Read what `save` wrote. A misfit refuses the whole file, unless `skip_mismatch`."""
        with switched(recording=False):
            path = re.sub(r"\.pd(params|opt|model)$", "", os.fspath(path))
            state = checkpoints.load(f"{path}.pdparams")
            misfits = [
                key
                for key, tensor in self.network.state_dict().items()
                if key not in state or tuple(state[key].shape) != tensor.dims
            ]
            if misfits and not skip_mismatch:
                raise ValueError(
                    f"load: {path}.pdparams lacks, or has another shape for, {misfits}"
                )
            resumes = self._optimizer is not None and not (reset_optimizer or misfits)
            if resumes and os.path.exists(f"{path}.pdopt"):
                self._optimizer.set_state_dict(checkpoints.load(f"{path}.pdopt"))
            if resumes and os.path.exists(f"{path}.pdscaler"):
                self._precision.scaler.load_state_dict(checkpoints.load(f"{path}.pdscaler"))
            self.network.set_state_dict(state)


def _call(hooks: list[Callback], event: str, *args: Any) -> None:
    for hook in hooks:
        getattr(hook, f"on_{event}")(*args)
