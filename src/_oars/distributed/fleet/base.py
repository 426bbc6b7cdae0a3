"""The object behind fleet's functions."""

from __future__ import annotations

import copy
from typing import Any

from _oars.communication.groups import init_parallel_env
from _oars.communication.topology import (
    CommunicateTopology,
    HybridCommunicateGroup,
    ParallelMode,
    hybrid_group,
)
from _oars.distributed.fleet.hybrid_model import ShardingParallel, TensorParallel
from _oars.distributed.fleet.hybrid_optimizer import HybridParallelOptimizer
from _oars.distributed.fleet.log import set_log_level
from _oars.distributed.fleet.pipeline import PipelineLayer
from _oars.distributed.fleet.rng_tracker import model_parallel_random_seed
from _oars.distributed.fleet.roles import PaddleCloudRoleMaker, UtilBase
from _oars.distributed.fleet.schedule import PipelineParallel
from _oars.distributed.fleet.strategy import DistributedStrategy
from _oars.distributed.parallel import DataParallel
from _oars.distributed.stepping import agreeing_scaler
from _oars.engine.runtime.program import is_recording
from _oars.layers.base import Layer
from _oars.layers.batch_norm import SyncBatchNorm
from _oars.utils import environment

util = UtilBase()


class Fleet:
    """Sets up a job's kinds of parallelism, and wraps models and optimizers for them.

    The functions of `paddle.distributed.fleet` are the methods of one such object.
    """

    _user_defined_strategy: DistributedStrategy | None = None

    def init(
        self,
        role_maker: PaddleCloudRoleMaker | None = None,
        is_collective: bool = False,
        strategy: DistributedStrategy | None = None,
        log_level: int | str = "INFO",
    ) -> Fleet:
        """Join the other ranks, and lay them out as `strategy` says; by default as before, or else
        for data parallelism. With an `mp_degree`, it seeds the random streams anew.

        Args:
            role_maker, is_collective: Parameter servers, which these may ask for, are refused.
            log_level: That of fleet's logger.
        """
        set_log_level(log_level)
        (role_maker or PaddleCloudRoleMaker(is_collective))._check()
        strategy = copy.deepcopy(strategy) or self._user_defined_strategy or DistributedStrategy()
        topology = strategy._topology(environment.size())
        init_parallel_env()
        if strategy is not self._user_defined_strategy:
            # Libraries look for `_hcg`, to tell whether init has run.
            self._hcg, self._user_defined_strategy = HybridCommunicateGroup(topology), strategy
            if topology.get_dim("model") > 1:
                seed = strategy.tensor_parallel_configs["tensor_init_seed"]
                model_parallel_random_seed(None if seed == -1 else seed)
        return self

    def _strategy(self, caller: str) -> DistributedStrategy:
        if self._user_defined_strategy is None:
            raise RuntimeError(f"{caller}: call fleet.init first")
        return self._user_defined_strategy

    def distributed_model(self, model: Layer) -> Layer:
        """`model` in the wrapper for the strategy. A process on its own gets it back, unless it is
        a `PipelineLayer`."""
        strategy, hcg = self._strategy("distributed_model"), hybrid_group()
        mode = hcg.get_parallel_mode()
        if isinstance(model, PipelineLayer) or mode is ParallelMode.PIPELINE_PARALLEL:
            return PipelineParallel(model, hcg, strategy)
        if environment.size() == 1:
            return model
        if strategy.sync_batch_norm:
            model = SyncBatchNorm.convert_sync_batchnorm(model)
        if mode is ParallelMode.DATA_PARALLEL:
            return DataParallel(model, comm_buffer_size=strategy.fuse_grad_size_in_MB)
        wrapper = TensorParallel if mode is ParallelMode.TENSOR_PARALLEL else ShardingParallel
        return wrapper(model, hcg, strategy)

    def distributed_optimizer(
        self, optimizer: Any, strategy: DistributedStrategy | None = None
    ) -> Any:
        """`optimizer` in the wrapper for the strategy, which `strategy` may replace but for its
        degrees. Data parallelism needs no wrapper, since `backward` averages the gradients."""
        strategy, hcg = strategy or self._strategy("distributed_optimizer"), hybrid_group()
        strategy._topology(environment.size())  # for its refusals
        self._user_defined_strategy = strategy
        if is_recording() and environment.size() > 1:
            raise NotImplementedError("fleet: static mode cannot be distributed; use to_static")
        if hcg.get_parallel_mode() is ParallelMode.DATA_PARALLEL:
            return optimizer
        return HybridParallelOptimizer(optimizer, hcg, strategy)

    def distributed_scaler(self, scaler: Any) -> Any:
        """`scaler`, which from now on skips a step in all ranks or in none."""
        is_plain = hybrid_group().get_parallel_mode() is ParallelMode.DATA_PARALLEL
        return scaler if is_plain else agreeing_scaler(scaler)

    def get_hybrid_communicate_group(self) -> HybridCommunicateGroup:
        """This rank's groups, for each kind of parallelism."""
        return hybrid_group()

    def get_hybrid_parallel_topology(self) -> CommunicateTopology:
        """The grid of all ranks."""
        return hybrid_group().topology()

    def worker_index(self) -> int:
        """This process's rank."""
        return environment.rank()

    def worker_num(self) -> int:
        """How many ranks there are."""
        return environment.size()

    def local_rank(self) -> int:
        """This process's place among the ranks of its machine."""
        return environment.local_rank()

    def worker_endpoints(self, to_string: bool = False) -> list[str] | str:
        """What PADDLE_TRAINER_ENDPOINTS lists, or with `to_string` that text. MPI needs none."""
        listed = [each for each in environment.ParallelEnv().trainer_endpoints if each]
        return ",".join(listed) if to_string else listed

    def is_first_worker(self) -> bool:
        return environment.rank() == 0

    def is_worker(self) -> bool:
        return True

    def is_server(self) -> bool:
        return False

    def server_num(self) -> int:
        return 0

    def barrier_worker(self) -> None:
        """Wait for all ranks."""
        util.barrier()

    def all_reduce(self, input: Any, mode: str = "sum") -> Any:
        """The "sum", "min" or "max" of the ranks' numbers or arrays."""
        return util.all_reduce(input, mode)

    rank, nranks, world_size = worker_index, worker_num, worker_num


fleet = Fleet()
