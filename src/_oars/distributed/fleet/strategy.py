"""What fleet is asked to do, and the refusal of what oars cannot."""

import copy
import math
from types import SimpleNamespace
from typing import Any

from _oars.communication.topology import AXES, CommunicateTopology

_UNSUPPORTED = """adaptive_localsgd amp asp auto auto_search dgc elastic fp16_allreduce
    gradient_merge heter_ccl_mode is_fl_ps_mode lamb lars localsgd pipeline qat recompute semi_auto
    sharding tensor_parallel""".split()  # noqa: SIM905
_TUNING = {  # these change no result
    "a_sync": True,
    "conv_workspace_size_limit": 512,
    "cudnn_batchnorm_spatial_persistent": False,
    "cudnn_exhaustive_search": False,
    "find_unused_parameters": False,
    "fuse_all_reduce_ops": True,
    "fuse_grad_merge": False,
    "fuse_grad_size_in_MB": 32,
    "fuse_grad_size_in_num": 8,
    "hierarchical_allreduce_inter_nranks": 1,
    "last_comm_group_size_MB": 1.0,
    "nccl_comm_num": 1,
    "sync_nccl_allreduce": True,
    "use_hierarchical_allreduce": False,
    "without_graph_optimization": True,
}
_AXIS_OF = dict(zip(["dp", "pp", "sharding", "sep", "cp", "mp"], AXES))
_DEGREES = ("dp", "mp", "pp", "sharding")
_OTHER_DEGREES = ("sep", "ep", "cp", "cp_sharding", "moe_sharding")


def _switches(off: str, **others: Any) -> SimpleNamespace:
    return SimpleNamespace(**dict.fromkeys(off.split(), False), **others)


_DEFAULTS = {
    "sync_batch_norm": False,
    "sync_param_name": ["embedding", "layer_norm", ".b_"],
    "hybrid_parallel_order": list(_AXIS_OF),
    "gradient_scale_configs": {"scale_strategy": "avg"},
    "tensor_parallel_configs": {"tensor_parallel_degree": 1, "tensor_init_seed": -1},
    "pipeline_configs": {"micro_batch_size": 1, "accumulate_steps": 1, "schedule_mode": "1F1B"},
    "hybrid_configs": {
        **{f"{kind}_degree": -1 if kind == "dp" else 1 for kind in _DEGREES + _OTHER_DEGREES},
        "mp_configs": _switches(
            """sync_grad sync_moment mp_async_allreduce mp_skip_c_identity recompute_allgather
            mp_fused_linear_param_grad_add sp_async_reduce_scatter""",
            sync_param=True,
            sync_mode="broadcast",
            need_broadcast_data=True,
        ),
        "pp_configs": _switches(
            "delay_scale_loss dp_comm_overlap sharding_comm_overlap release_gradients use_dualpipev"
        ),
        "sharding_configs": _switches(
            "tensor_fusion comm_overlap split_param release_gradients", accumulate_steps=1
        ),
    },
}


class DistributedStrategy:
    """What `fleet.init` is to set up, as attributes. A dict updates one of the `*_configs`.

    `hybrid_configs` has `dp_degree`, `mp_degree`, `pp_degree` and `sharding_degree`, whose product
    is the number of ranks, and their `order`. By default `dp_degree` is what the others leave.
    `pipeline_configs` has `micro_batch_size` and `accumulate_steps`.
    """

    hybrid_configs: dict[str, Any]
    pipeline_configs: dict[str, Any]
    tensor_parallel_configs: dict[str, Any]
    gradient_scale_configs: dict[str, Any]
    hybrid_parallel_order: list[str]
    sync_param_name: list[str]
    sync_batch_norm: bool
    fuse_grad_size_in_MB: int

    def __init__(self) -> None:
        configs: dict[str, dict] = {f"{name}_configs": {} for name in (*_UNSUPPORTED, "a_sync")}
        vars(self).update(dict.fromkeys(_UNSUPPORTED, False), **_TUNING, **configs)
        vars(self).update(copy.deepcopy(_DEFAULTS))

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self):
            raise TypeError(f"DistributedStrategy: oars has no strategy {name!r}")
        if not name.endswith("_configs"):
            vars(self)[name] = value
            return
        configs = vars(self)[name]
        for key, setting in value.items():
            if key == "order":
                self.hybrid_parallel_order = list(setting)
            elif isinstance(configs.get(key), SimpleNamespace) and isinstance(setting, dict):
                vars(configs[key]).update(setting)
                self.sync_param_name = setting.get("sync_param_name", self.sync_param_name)
            else:
                configs[key] = setting

    def _topology(self, ranks: int) -> CommunicateTopology:
        """The grid that it asks for, unless it asks for more than oars has."""
        given = {k.removesuffix("_degree"): v for k, v in self.hybrid_configs.items()}
        asked = [name for name in _UNSUPPORTED if getattr(self, name)]
        asked += [f"{kind}_degree={given[kind]}" for kind in _OTHER_DEGREES if given[kind] > 1]
        if (scaling := self.gradient_scale_configs["scale_strategy"]) != "avg":
            asked.append(f"scale_strategy={scaling!r}")
        if asked:
            raise NotImplementedError(
                f"fleet: oars does not have {', '.join(asked)}; it has the dp, mp, pp and sharding "
                "degrees of hybrid_configs"
            )
        degrees = {kind: max(given[kind], 1) for kind in _AXIS_OF}
        if given["dp"] < 0:
            degrees["dp"] = max(ranks // math.prod(degrees.values()), 1)
        order = dict.fromkeys([*self.hybrid_parallel_order, *_AXIS_OF])
        kinds = [kind for kind in order if kind in _AXIS_OF]
        return CommunicateTopology([_AXIS_OF[x] for x in kinds], [degrees[x] for x in kinds])
