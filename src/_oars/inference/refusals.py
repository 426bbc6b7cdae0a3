"""The methods that exist so that a program can look for them, and that raise when called."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

C = TypeVar("C", bound=type)

REFUSED = {
    "Config": {
        "oars does not run on XPUs": "enable_xpu set_xpu_config set_xpu_device_id xpu_config",
        "oars does not run on IPUs": (
            "enable_ipu load_ipu_config set_ipu_config set_ipu_custom_info"
        ),
        "oars does not run on this accelerator": "enable_dlnne enable_opencl nnadapter",
        "oars does not calibrate models; it runs one that is quantised already": (
            "enable_quantizer quantizer_config"
        ),
        "a Predictor runs in one process": "dist_config set_dist_config",
        "pass the Config itself to create_predictor": "to_native_config",
    },
    "Predictor": {
        "operators are fused, so their values do not exist; export those you need as outputs": (
            "register_input_hook register_output_hook"
        ),
    },
    "Tensor": {
        "oars takes no memory by name; use share_external_data": "share_external_data_by_ptr_name",
    },
}


def _refusing(name: str, reason: str) -> Callable[..., NoReturn]:
    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError(f"{name}: {reason}")

    return refuse


def with_refusals(cls: C) -> C:
    for reason, names in REFUSED[cls.__name__].items():
        for name in names.split():
            setattr(cls, name, _refusing(f"{cls.__name__}.{name}", reason))
    return cls
