"""What `fleet.distributed_model` makes of a model that is more than data-parallel."""

from __future__ import annotations

from typing import Any

import numpy as np

from _oars.communication.collectives import broadcast_object_list
from _oars.communication.topology import HybridCommunicateGroup
from _oars.distributed.fleet.strategy import DistributedStrategy
from _oars.distributed.parallel import sync_params_buffers
from _oars.engine import prims
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.runtime.trees import leaves
from _oars.layers.base import Layer


def _broadcaster(axis: str) -> Any:
    def broadcast_parameters(model: Layer, hcg: Any, fuse_params: bool = True) -> None:
        """Give `model` the state of the first rank along this axis of `hcg`."""
        group = hcg.group_along(axis)
        sync_params_buffers(model, group, group.ranks[0], is_model_parallel=axis == "model")

    return broadcast_parameters


_BROADCASTERS = tuple(map(_broadcaster, ["model", "sharding", "data"]))
broadcast_mp_parameters, broadcast_sharding_parameters, broadcast_dp_parameters = _BROADCASTERS


def broadcast_input_data(hcg: Any, *inputs: Any, **kwargs: Any) -> tuple[tuple, dict[str, Any]]:
    """Give the tensors among the arguments, in place, the first tensor-parallel rank's values."""
    group = hcg.get_model_parallel_group()
    tensors = [x for x in leaves((inputs, kwargs)) if isinstance(x, Tensor)]
    arrays = [np.asarray(x.array) for x in tensors]
    broadcast_object_list(firsts := arrays.copy(), group.ranks[0], group)
    if len(firsts) != len(tensors):
        counts = f"{len(firsts)} tensors, and rank {hcg.global_rank} has {len(tensors)}"
        raise ValueError(f"TensorParallel: the inputs of rank {group.ranks[0]} have {counts}")
    for x, own, first in zip(tensors, arrays, firsts):
        if group.rank and not np.array_equal(own, first):
            x.data = prims.beside(wrap(first, BY_NUMPY[first.dtype]), x)
    return inputs, kwargs


class MetaParallelBase(Layer):
    """Gives `layers` the same weights in all the ranks that should have them.

    The paths in its state dict start with "_layers.". The gradients are the optimizer's business.

    Args:
        hcg: The `HybridCommunicateGroup`.
        strategy: The `DistributedStrategy`, or None for the default one.
    """

    def __init__(
        self,
        layers: Layer,
        hcg: HybridCommunicateGroup,
        strategy: DistributedStrategy | None = None,
    ) -> None:
        super().__init__(f"{layers.full_name()}_meta_parallel_base")
        self._layers, self._hcg, self._strategy = layers, hcg, strategy or DistributedStrategy()
        for broadcast_parameters in _BROADCASTERS:
            broadcast_parameters(layers, hcg)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self._layers(*inputs, **kwargs)


class ShardingParallel(MetaParallelBase):
    """A model whose optimizer's state is shared out among ranks."""


class TensorParallel(MetaParallelBase):
    """A model with split layers. All ranks of a group compute on the inputs of the first, unless
    the strategy's `mp_configs` turn off `need_broadcast_data`."""

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self._strategy.hybrid_configs["mp_configs"].need_broadcast_data:
            broadcast_input_data(self._hcg, *inputs, **kwargs)
        return self._layers(*inputs, **kwargs)
