"""What fleet is asked to do, and the refusal of all but data parallelism."""

from typing import Any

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
_DEGREES = {"dp_degree": -1} | {
    f"{kind}_degree": 1 for kind in ("mp", "pp", "sharding", "sep", "ep", "cp", "moe_sharding")
}


class DistributedStrategy:
    """Switches, as attributes. Giving one of the `*_configs` a dict updates it."""

    hybrid_configs: dict[str, Any]
    gradient_scale_configs: dict[str, Any]
    sync_batch_norm: bool
    fuse_grad_size_in_MB: int

    def __init__(self) -> None:
        configs: dict[str, dict] = {f"{name}_configs": {} for name in (*_UNSUPPORTED, "a_sync")}
        configs["hybrid_configs"] = _DEGREES.copy()
        configs["gradient_scale_configs"] = {"scale_strategy": "avg"}
        vars(self).update(dict.fromkeys(_UNSUPPORTED, False), **_TUNING, **configs)
        vars(self)["sync_batch_norm"] = False

    def __setattr__(self, name: str, value: Any) -> None:
        if name not in vars(self):
            raise TypeError(f"DistributedStrategy: oars has no strategy {name!r}")
        vars(self)[name] = vars(self)[name] | value if name.endswith("_configs") else value

    def _check(self, ranks: int) -> None:
        asked = [name for name in _UNSUPPORTED if getattr(self, name)]
        degrees = {k: v for k, v in self.hybrid_configs.items() if k.endswith("_degree")}
        data_degree = degrees.pop("dp_degree")
        asked += [f"{name}={degree}" for name, degree in degrees.items() if degree not in (-1, 1)]
        if (scaling := self.gradient_scale_configs["scale_strategy"]) != "avg":
            asked.append(f"scale_strategy={scaling!r}")
        if asked:
            raise NotImplementedError(
                f"fleet: oars has plain data parallelism only, not {', '.join(asked)}"
            )
        if data_degree not in (-1, ranks):
            raise ValueError(f"fleet: dp_degree is {data_degree}, but there are {ranks} ranks")
