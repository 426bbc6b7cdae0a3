"""Runs a pipeline's stages on micro-batches, each stage in its own rank."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from _oars.communication.calls import Task
from _oars.communication.collectives import broadcast_object_list
from _oars.communication.messages import collect, post
from _oars.communication.topology import HybridCommunicateGroup, ParallelMode
from _oars.distributed.fleet.allreduce import fused_allreduce_gradients_with_group
from _oars.distributed.fleet.hybrid_model import MetaParallelBase
from _oars.distributed.fleet.pipeline import PipelineLayer
from _oars.distributed.fleet.strategy import DistributedStrategy
from _oars.distributed.parallel import Averager
from _oars.distributed.stepping import gradient_of
from _oars.engine import prims
from _oars.engine.autograd.backward import backward
from _oars.engine.core.context import switched
from _oars.engine.core.devices import Devices
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.runtime.trees import leaves, map_leaves
from _oars.layers.base import Layer
from _oars.ops import stack


@dataclass
class _Sent:
    """A tensor on its way to another stage, where it is a leaf on that rank's device."""

    array: np.ndarray
    stop_gradient: bool

    @staticmethod
    def of(x: Any) -> Any:
        return _Sent(np.asarray(x.array), x.stop_gradient) if isinstance(x, Tensor) else x

    @staticmethod
    def arrived(x: Any) -> Any:
        if not isinstance(x, _Sent):
            return x
        tensor = prims.moved(wrap(np.array(x.array), BY_NUMPY[x.array.dtype]), Devices.default)
        tensor.stop_gradient = x.stop_gradient
        return tensor


def _flowing(tree: Any) -> list[Tensor]:
    return [x for x in leaves(tree) if isinstance(x, Tensor) and not x.stop_gradient]


class PipelineParallel(MetaParallelBase):
    """Trains the `PipelineLayer` `layers`, a batch at a time.

    Once the pipeline is full, each stage takes one micro-batch forward and then one backward. So it
    holds the activations of no more micro-batches than there are stages from it on.
    """

    # Trainers reset buffers and a cache of shapes. There are none: each message tells its shapes.
    _dp_comm_overlap = _sharding_comm_overlap = False
    _p2p_helper = SimpleNamespace(clear_meta_cache=lambda: None)

    def __init__(
        self,
        layers: Layer,
        hcg: HybridCommunicateGroup,
        strategy: DistributedStrategy | None = None,
    ) -> None:
        self.pp_group = hcg.get_pipe_parallel_group()
        self.num_stages, self.stage_id = self.pp_group.nranks, self.pp_group.rank
        if not isinstance(layers, PipelineLayer) or layers.get_num_stages() != self.num_stages:
            raise AssertionError(
                f"PipelineParallel: expected a PipelineLayer of {self.num_stages} stages, as "
                "pp_degree says"
            )
        super().__init__(layers, hcg, strategy)
        self.micro_batch_size = self._strategy.pipeline_configs["micro_batch_size"]
        self.accumulate_steps = self._strategy.pipeline_configs["accumulate_steps"]
        self._configs, self._sending = self._strategy.hybrid_configs["pp_configs"], list[Task]()
        if hcg.get_parallel_mode() is ParallelMode.DATA_PARALLEL:  # its optimizer will not average
            self._averager = Averager(layers, None, self._strategy.fuse_grad_size_in_MB << 20)

    def is_pipeline_first_stage(self, ignore_virtual: bool = False) -> bool:
        return self.stage_id == 0

    def is_pipeline_last_stage(self, ignore_virtual: bool = False) -> bool:
        return self.stage_id == self.num_stages - 1

    def _part(self, batch: Any, number: int) -> Any:
        """A tensor has the micro-batches' rows, and a list has an item for each."""
        if isinstance(batch, tuple):
            return tuple(self._part(each, number) for each in batch)
        if isinstance(batch, dict):
            return {key: self._part(each, number) for key, each in batch.items()}
        if batch is None:
            return None
        count, rows = self.accumulate_steps, 1 if isinstance(batch, list) else self.micro_batch_size
        if len(batch) != count * rows:
            raise AssertionError(
                f"PipelineParallel: a batch of {len(batch)} is not {count} micro-batches of "
                f"{rows}; see accumulate_steps and micro_batch_size in pipeline_configs"
            )
        return batch[number] if isinstance(batch, list) else batch[number * rows :][:rows]

    def _micro_batches(self, data: Any) -> Iterator[tuple[Any, Any]]:
        """The inputs and the labels, each in the stage that reads it."""
        is_first, is_last = self.is_pipeline_first_stage(), self.is_pipeline_last_stage()
        for number in range(self.accumulate_steps):
            if not (is_first or is_last):
                yield None, None
            elif isinstance(data, tuple | list):
                inputs, labels = data
                yield self._part(
                    (inputs if is_first else None, labels if is_last else None), number
                )
            else:
                yield next(data)

    def _send(self, tree: Any, step: int) -> None:
        self._sending = [task for task in self._sending if not task.is_completed()]
        self._sending += post(
            self.pp_group.channel, map_leaves(_Sent.of, tree), self.stage_id + step
        )

    def _receive(self, step: int) -> Any:
        return map_leaves(_Sent.arrived, collect(self.pp_group.channel, self.stage_id + step))

    def _forward(self, inputs: Any) -> tuple[Any, Any]:
        inputs = inputs if self.is_pipeline_first_stage() else self._receive(-1)
        outputs = self._layers(inputs)
        if not self.is_pipeline_last_stage():
            self._send(outputs, 1)
        return inputs, outputs

    def _backward(self, inputs: Any, outputs: Any) -> None:
        if self.is_pipeline_last_stage():
            outputs.backward()
        else:
            seeds = zip(_flowing(outputs), self._receive(1))
            backward([(x, grad) for x, grad in seeds if grad is not None], retain_graph=False)
        if not self.is_pipeline_first_stage():
            self._send([x.grad for x in _flowing(inputs)], -1)

    def _losses(self, outputs: Any, labels: Any) -> list[Tensor]:
        if None in (functions := self._layers._loss_fn):
            raise AssertionError("PipelineParallel: the PipelineLayer has no loss_fn")
        return [function(outputs, labels) for function in functions]

    def _finish(self, losses: list[list[Tensor]], is_apart: bool = False) -> Any:
        """Each loss function's mean over the micro-batches, in every stage."""
        while self._sending:
            self._sending.pop().wait()
        with switched(grad_enabled=False, autocast=None):
            tables = [stack(each) for each in zip(*losses)]
            found = [_Sent.of(x / len(x) if is_apart else x.mean(0)) for x in tables]
        broadcast_object_list(found, self.pp_group.ranks[-1], self.pp_group)
        results = list(map(_Sent.arrived, found))
        return results[0] if len(results) == 1 else results

    def _prepare_training(self, data: Any, optimizer: Any, lr_scheduler: Any) -> Any:
        self.optimizer, self.lr_scheduler = optimizer, lr_scheduler
        self._layers.train()
        return data

    def forward_backward_pipeline(
        self,
        data: Any,
        scaler: Any = None,
        return_micro_batch_loss: bool = False,
        loss_fn_idx: int = 0,
    ) -> Any:
        """`train_batch` without the step: it adds to the gradients, and gives the loss."""
        waiting, losses = deque[tuple[Any, Any]](), []
        share = 1 if self._configs.delay_scale_loss else 1 / self.accumulate_steps
        for batch, labels in self._micro_batches(data):
            inputs, outputs = self._forward(batch)
            if self.is_pipeline_last_stage():
                found = self._losses(outputs, labels)
                losses.append([each.detach() for each in found])
                outputs = found[loss_fn_idx] * share
                outputs = scaler.scale(outputs) if scaler else outputs
            waiting.append((inputs, outputs))
            if len(waiting) >= self.num_stages - self.stage_id:
                self._backward(*waiting.popleft())
        while waiting:
            self._backward(*waiting.popleft())
        loss = self._finish(losses, return_micro_batch_loss)
        self._layers.allreduce_shared_weight_gradients()
        if self._configs.dp_comm_overlap or self._configs.sharding_comm_overlap:
            # With these, a trainer counts on the pipeline to have averaged the gradients.
            for group in map(self._hcg.group_along, ["sharding", "data"]):
                fused_allreduce_gradients_with_group(self._layers.parameters(), group)
        return loss

    def train_batch(
        self,
        data: Any,
        optimizer: Any,
        lr_scheduler: Any = None,
        scaler: Any = None,
        loss_fn_idx: int = 0,
        return_micro_batch_loss: bool = False,
    ) -> Any:
        """Take a step of `optimizer` and of `lr_scheduler`, and give every stage the batch's loss.

        Args:
            data: `[inputs, labels]`, of `accumulate_steps` times `micro_batch_size` rows, or an
                iterator of such a pair for each micro-batch. Middle stages may pass None.
            scaler: A `GradScaler` from `fleet.distributed_scaler`.
            loss_fn_idx: Which of several loss functions to descend. All their values are returned.
            return_micro_batch_loss: Whether to give each micro-batch's term of the loss.
        """
        data = self._prepare_training(data, optimizer, lr_scheduler)
        loss = self.forward_backward_pipeline(data, scaler, return_micro_batch_loss, loss_fn_idx)
        with switched(autocast=None):
            for x in self._layers.parameters() if self._configs.delay_scale_loss else ():
                if (grad := gradient_of(x)) is not None:
                    grad.scale_(1 / self.accumulate_steps)
            if scaler:
                scaler.step(optimizer)
                scaler.update()
            else:
                optimizer.step()
        optimizer.clear_grad()
        if lr_scheduler:
            lr_scheduler.step()
        return loss

    def eval_batch(self, data: Any, compute_loss: bool = False, loss_fn_idx: int = 0) -> Any:
        """This stage's outputs for each micro-batch of `data` or, with `compute_loss`, the loss."""
        self._layers.eval()
        with switched(grad_enabled=False):
            pairs = [(self._forward(x)[1], labels) for x, labels in self._micro_batches(data)]
            has_losses = compute_loss and self.is_pipeline_last_stage()
            loss = self._finish([self._losses(*pair) for pair in pairs if has_losses])
        return loss if compute_loss else [outputs for outputs, _ in pairs]
