"""Paddle's global flags. Most tune parts that oars does not have, and are merely remembered."""

from collections.abc import Sequence
from typing import Any

# Another value would change what a program computes or raises, so it is refused.
_FIXED: dict[str, Any] = {
    "FLAGS_check_nan_inf": False,
    "FLAGS_set_to_1d": False,
    "FLAGS_use_stride_kernel": True,
}
_flags: dict[str, Any] = _FIXED | {
    f"FLAGS_{name}": default
    for name, default in {
        "allocator_strategy": "auto_growth",
        "benchmark": False,
        "call_stack_level": 1,
        "check_nan_inf_level": 0,
        "conv_workspace_size_limit": 512,
        "cpu_deterministic": False,
        "cudnn_batchnorm_spatial_persistent": False,
        "cudnn_deterministic": False,
        "cudnn_exhaustive_search": False,
        "eager_delete_scope": True,
        "eager_delete_tensor_gb": 0.0,
        "einsum_opt": False,
        "embedding_deterministic": 0,
        "enable_pir_api": True,
        "enable_pir_in_executor": False,
        "fast_eager_deletion_mode": True,
        "fraction_of_cpu_memory_to_use": 1.0,
        "fraction_of_gpu_memory_to_use": 0.92,
        "init_allocated_mem": False,
        "max_inplace_grad_add": 0,
        "memory_fraction_of_eager_deletion": 1.0,
        "paddle_num_threads": 1,
        "sort_sum_gradient": False,
        "use_accuracy_compatible_kernel": False,
        "use_autotune": False,
        "use_cinn": False,
        "use_mkldnn": False,
        "use_onednn": False,
        "use_shm_cache": False,
        "use_system_allocator": False,
    }.items()
}


def _known(name: str, caller: str) -> str:
    if name not in _flags:
        raise ValueError(f"{caller}: oars has no flag {name!r}; see docs/compatibility.md")
    return name


def set_flags(flags: dict[str, Any]) -> None:
    """Set all of `flags` or, if one of them cannot be honoured, none.

    >>> oars.set_flags({"FLAGS_eager_delete_tensor_gb": 0.0})
    """
    if not isinstance(flags, dict):
        raise TypeError(f"set_flags: expected a dict, got {type(flags).__name__}")
    for name, value in flags.items():
        if isinstance(value, str) != isinstance(_flags[_known(name, "set_flags")], str):
            raise TypeError(f"set_flags: {name} takes values like {_flags[name]!r}, got {value!r}")
        if _FIXED.get(name, value) != value:
            raise ValueError(f"set_flags: oars supports only {name}={_FIXED[name]}")
    _flags.update({name: type(_flags[name])(value) for name, value in flags.items()})


def get_flags(flags: str | Sequence[str]) -> dict[str, Any]:
    """The values of one flag or of several, by name.

    >>> oars.get_flags("FLAGS_check_nan_inf")
    {'FLAGS_check_nan_inf': False}
    """
    if not isinstance(flags, str | list | tuple):
        raise TypeError(f"get_flags: expected a name or a list of them, got {type(flags).__name__}")
    names = [flags] if isinstance(flags, str) else flags
    return {name: _flags[_known(name, "get_flags")] for name in names}


def disable_signal_handler() -> None:
    """Leave signals to the program. They always are, since oars installs no handler."""
