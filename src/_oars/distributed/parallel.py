"""Data parallelism: each rank has the whole model, and its own part of each batch."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterator
from typing import Any

from _oars.communication.collectives import broadcast
from _oars.communication.groups import Group, whole_job
from _oars.distributed.buckets import average_gradients
from _oars.engine.autograd.backward import LISTENERS
from _oars.engine.core.context import local
from _oars.engine.core.overrides import restoring
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer


def share_first(
    caller: str, tensors: list[Tensor], group: Group, source: int | None = None
) -> None:
    """Give the group the tensors of its first rank, or of `source`."""
    if group.channel is not None:
        group.channel.meet(f"{caller}(of {len(tensors)} tensors)")
        for tensor in tensors:
            broadcast(tensor, group.ranks[0] if source is None else source, group)


def sync_params_buffers(
    model: Layer,
    comm_group: Group | None = None,
    src_rank: int = 0,
    is_model_parallel: bool = False,
    fuse_params: bool = True,
) -> None:
    """Give `comm_group` the parameters and buffers that `model` has in `src_rank`.

    Those marked `no_sync` stay as they are or, if `is_model_parallel`, those that are split.
    """
    mark, name = "is_distributed" if is_model_parallel else "no_sync", "sync_params_buffers"
    tensors = [x for x in model.parameters() + model.buffers() if not getattr(x, mark, False)]
    share_first(name, tensors, comm_group or whole_job(name), src_rank)


class LayerWrapper(Layer):
    """It has the state dict of `layers`, so that a checkpoint opens with or without it."""

    def __init__(self, layers: Layer, kind: str, dtype: str | None = None) -> None:
        super().__init__(f"{layers.full_name()}_{kind}", dtype)
        self._layers, self.training = layers, layers.training

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self._layers(*inputs, **kwargs)

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        return self._layers.state_dict(*args, **kwargs)

    def set_state_dict(self, *args: Any, **kwargs: Any) -> tuple[list[str], list[str]]:
        return self._layers.set_state_dict(*args, **kwargs)

    set_dict = load_dict = set_state_dict


class DataParallel(LayerWrapper):
    """Gives `layers` the first rank's weights and buffers. From then on, a backward pass that
    reaches its parameters ends by averaging their gradients over the group.

    The state dict is that of `layers`, so a checkpoint opens with or without this wrapper.

    Args:
        strategy, last_comm_buffer_size: These change nothing.
        comm_buffer_size: How many MiB of small gradients go in one message.
        find_unused_parameters: They are always found. A gradient that only some ranks have counts
            as zeros in the others.
        group: The ranks that train together; by default, all.

    >>> list(oars.DataParallel(oars.nn.Linear(2, 2)).state_dict())
    ['weight', 'bias']
    """

    def __init__(
        self,
        layers: Layer,
        strategy: Any = None,
        comm_buffer_size: int = 25,
        last_comm_buffer_size: float = 1,
        find_unused_parameters: bool = False,
        group: Group | None = None,
    ) -> None:
        if not isinstance(layers, Layer):
            raise TypeError(f"DataParallel: expected a Layer, got {type(layers).__name__}")
        super().__init__(layers, "data_parallel")
        self.group, self.find_unused_parameters = group, find_unused_parameters
        self._averager = Averager(layers, group, int(comm_buffer_size * 2**20))
        members = group or whole_job("DataParallel")
        share_first("DataParallel", layers.parameters() + layers.buffers(), members)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if local.context.interpreter is None and local.context.grad_enabled:
            self._averager.skips_next = not self._averager.is_on
        return self._layers(*inputs, **kwargs)

    @restoring
    def no_sync(self) -> Iterator[None]:
        """Gradients add up on each rank, until the first backward pass after this block."""
        before, self._averager.is_on = self._averager.is_on, False
        try:
            yield
        finally:
            self._averager.is_on = before

    def scale_loss(self, loss: Tensor) -> Tensor:
        """The loss itself, since gradients are averaged."""
        return loss

    def apply_collective_grads(self) -> None:
        """Nothing, since `backward` has done it."""


class Averager:
    """Listens to backward passes. It is in no cycle, so that all ranks drop it at the same time."""

    def __init__(self, layers: Layer, group: Group | None, bucket_bytes: int) -> None:
        self.layers, self.group, self.bucket_bytes = layers, group, bucket_bytes
        self.is_on, self.skips_next = True, False
        LISTENERS.append(weakref.WeakMethod(self.after_backward, LISTENERS.remove))

    def __reduce__(self) -> tuple:
        return Averager, (self.layers, self.group, self.bucket_bytes)

    def after_backward(self, changed: Collection[int]) -> None:
        parameters = [each for each in self.layers.parameters() if not each.stop_gradient]
        if not any(id(each) in changed for each in parameters):
            return
        skips, self.skips_next = self.skips_next or not self.is_on, False
        if not skips and (channel := (self.group or whole_job("DataParallel")).channel):
            average_gradients(parameters, channel, self.bucket_bytes)
