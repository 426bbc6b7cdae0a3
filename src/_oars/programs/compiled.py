"""Paddle's way of asking for a Program to be optimised. An Executor compiles every Program."""

from __future__ import annotations

import enum
from typing import Any

from _oars.engine.runtime.program import Program
from _oars.programs.state import check_program


class BuildStrategy:
    """Attributes that choose among Paddle's graph passes, such as `fuse_bn_act_ops`.

    oars fuses ops and reuses memory by itself, so they can be set and read and change no result.
    The one that would is `sync_batch_norm`, for which there is `nn.SyncBatchNorm`.
    """

    class ReduceStrategy(enum.Enum):
        AllReduce = 0
        Reduce = 1

    reduce_strategy = ReduceStrategy.AllReduce
    enable_inplace = fuse_all_reduce_ops = fuse_bn_add_act_ops = fuse_broadcast_ops = True
    build_cinn_pass = enable_addto = enable_auto_fusion = sequential_run = sync_batch_norm = False
    fuse_adamw = fuse_all_optimizer_ops = fuse_bn_act_ops = fuse_elewise_add_act_ops = False
    fuse_gemm_epilogue = fuse_relu_depthwise_conv = fused_attention = fused_feedforward = False
    memory_optimize: bool | None = None
    debug_graphviz_path = ""
    num_trainers, trainer_id = 1, 0


class CompiledProgram:
    """What `Executor.run` takes in place of the Program `program_or_graph`, with the same results.

    Of its `build_strategy`, see `BuildStrategy`.
    """

    def __init__(self, program_or_graph: Program, build_strategy: Any = None) -> None:
        check_program(program_or_graph, "CompiledProgram")
        self._program, self._build_strategy = program_or_graph, build_strategy
