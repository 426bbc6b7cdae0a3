"""What `fleet.distributed_optimizer` makes, for a model that is more than data-parallel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from _oars.communication.collectives import all_reduce, broadcast
from _oars.communication.reductions import ReduceOp
from _oars.communication.topology import HybridCommunicateGroup, ParallelMode
from _oars.distributed.fleet.allreduce import (
    fused_allreduce_gradients,
    fused_allreduce_gradients_with_group,
    obtain_optimizer_parameters_list,
)
from _oars.distributed.fleet.strategy import DistributedStrategy
from _oars.distributed.sharded.optimizer import ShardedOptimizer
from _oars.distributed.stepping import OptimizerWrapper, clipped_step, gradient_of
from _oars.engine.core.tensor import Tensor


class DygraphShardingOptimizer(ShardedOptimizer):
    """`optimizer`, with its state shared out along the sharding axis of `hcg`."""

    def __init__(self, optimizer: Any, hcg: HybridCommunicateGroup) -> None:
        super().__init__(optimizer, hcg.get_sharding_parallel_group())
        self._hcg = hcg

    def reduce_gradients(self, parameter_list: Sequence[Tensor], hcg: Any) -> None:
        """Average the gradients along that axis, which must be done before a step."""
        fused_allreduce_gradients_with_group(parameter_list, self._group)

    def filter_parameters(self, parameter_list: Sequence[Tensor], hcg: Any) -> list[Tensor]:
        """Those that this rank updates."""
        return self._own(parameter_list)


class HybridParallelOptimizer(OptimizerWrapper):
    """`optimizer`, whose step first averages the gradients over the ranks of `hcg` that have other
    data, and clips by the whole model's norm. `strategy` is the `DistributedStrategy`."""

    _sep_enable = False

    def __init__(
        self, optimizer: Any, hcg: HybridCommunicateGroup, strategy: DistributedStrategy
    ) -> None:
        self._sharding_enable = hcg.get_sharding_parallel_world_size() > 1
        is_averaged = hcg.get_parallel_mode() is ParallelMode.DATA_PARALLEL  # by the model
        self._dp_enable = hcg.get_data_parallel_world_size() > 1 and not is_averaged
        self._hcg, self._strategy = hcg, strategy
        is_sharded = self._sharding_enable
        super().__init__(DygraphShardingOptimizer(optimizer, hcg) if is_sharded else optimizer)

    def step(self) -> None:
        parameters = obtain_optimizer_parameters_list(self)
        self._hybrid_sync_grad(parameters)
        self._step(parameters)

    # Trainers call these two halves of a step themselves.

    def _hybrid_sync_grad(self, parameter_list: Sequence[Tensor]) -> None:
        if self._sharding_enable:
            self._inner_opt.reduce_gradients(parameter_list, self._hcg)
            parameter_list = self._inner_opt.filter_parameters(parameter_list, self._hcg)
        if self._dp_enable:
            fused_allreduce_gradients(parameter_list, self._hcg)

    def _step(self, parameters_list: Sequence[Tensor]) -> None:
        self._keep_replicas_equal(parameters_list)
        if self._sharding_enable:
            self._inner_opt.step()
        else:
            clipped_step(self._inner_opt, self._inner_opt.step)

    def _keep_replicas_equal(self, parameters: Sequence[Tensor]) -> None:
        """Weights that are not split drift apart if, say, their ranks draw different dropout.
        Equal gradients keep them equal, and their optimizer's state with them."""
        group = self._hcg.get_model_parallel_group()
        configs, words = self._strategy.hybrid_configs["mp_configs"], self._strategy.sync_param_name
        if not (group.channel and (configs.sync_param or configs.sync_grad or configs.sync_moment)):
            return
        for x in parameters:
            is_named = not getattr(x, "is_distributed", False) and any(w in x.name for w in words)
            if not is_named or (grad := gradient_of(x)) is None:
                continue
            if configs.sync_mode == "broadcast":
                broadcast(grad, group.ranks[0], group)
            else:
                all_reduce(grad, ReduceOp.AVG, group)
