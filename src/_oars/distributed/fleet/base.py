"""The object behind fleet's functions."""

from __future__ import annotations

from typing import Any

from _oars.communication import environment
from _oars.communication.collectives import barrier
from _oars.communication.groups import init_parallel_env
from _oars.distributed.fleet.strategy import DistributedStrategy
from _oars.distributed.fleet.topology import HYBRID_GROUP, HybridCommunicateGroup
from _oars.distributed.parallel import DataParallel
from _oars.engine.runtime.program import is_recording
from _oars.layers.base import Layer
from _oars.layers.batch_norm import SyncBatchNorm


class PaddleCloudRoleMaker:
    """Ranks come from the launcher's variables in any case."""

    def __init__(self, is_collective: bool = False, **kwargs: Any) -> None:
        self._is_collective = is_collective


class Fleet:
    _strategy: DistributedStrategy | None = None

    def init(
        self,
        role_maker: Any = None,
        is_collective: bool = False,
        strategy: DistributedStrategy | None = None,
        log_level: int | str = "INFO",
    ) -> Fleet:
        """Join the other ranks. A strategy that is more than data parallelism is refused."""
        if not getattr(role_maker, "_is_collective", is_collective):
            raise NotImplementedError("fleet.init: oars has no parameter server; use is_collective")
        self._adopt(strategy or DistributedStrategy())
        init_parallel_env()
        self._hcg = HYBRID_GROUP  # libraries look for it, to tell whether init has run
        return self

    def _adopt(self, strategy: DistributedStrategy | None) -> DistributedStrategy:
        if (strategy := strategy or self._strategy) is None:
            raise RuntimeError("fleet: call fleet.init first")
        strategy._check(environment.size())
        self._strategy = strategy
        return strategy

    def distributed_model(self, model: Layer) -> Layer:
        """The model under `DataParallel`, or itself in a process on its own."""
        strategy = self._adopt(None)
        if environment.size() == 1:
            return model
        model = SyncBatchNorm.convert_sync_batchnorm(model) if strategy.sync_batch_norm else model
        return DataParallel(model, comm_buffer_size=strategy.fuse_grad_size_in_MB)

    def distributed_optimizer(
        self, optimizer: Any, strategy: DistributedStrategy | None = None
    ) -> Any:
        """The optimizer itself, since `backward` has averaged the gradients before its step."""
        self._adopt(strategy)
        if is_recording() and environment.size() > 1:
            raise NotImplementedError("fleet: static mode cannot be distributed; use to_static")
        return optimizer

    def distributed_scaler(self, scaler: Any) -> Any:
        return scaler

    def get_hybrid_communicate_group(self) -> HybridCommunicateGroup:
        return HYBRID_GROUP

    def worker_index(self) -> int:
        return environment.rank()

    def worker_num(self) -> int:
        return environment.size()

    def is_first_worker(self) -> bool:
        return environment.rank() == 0

    def is_worker(self) -> bool:
        return True

    def is_server(self) -> bool:
        return False

    def barrier_worker(self) -> None:
        barrier()

    rank, nranks, world_size = worker_index, worker_num, worker_num


fleet = Fleet()
