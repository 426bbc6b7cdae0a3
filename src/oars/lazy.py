"""Top-level names whose modules load on first use, as subpackages do, to keep the import quick."""

import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# name: the module that has it
HOMES = {
    "autocast": "oars.amp",
    "is_autocast_enabled": "oars.amp",
    "get_autocast_dtype": "oars.amp",
    "get_autocast_cpu_dtype": "oars.amp",
    "get_autocast_gpu_dtype": "oars.amp",
    "DataParallel": "oars.distributed.parallel",
    "Model": "oars.hapi",
    "flops": "oars.hapi",
    "summary": "oars.hapi",
    "save": "oars.formats.checkpoints",
    "load": "oars.formats.checkpoints",
    "async_save": "oars.formats.checkpoints",
    "clear_async_save_task_queue": "oars.formats.checkpoints",
    "LazyGuard": "oars.nn.parameter",
    "ParamAttr": "oars.nn.parameter",
    "adaptive_avg_pool1d": "oars.nn.functional",
    "conv1d": "oars.nn.functional",
    "conv2d": "oars.nn.functional",
    "conv3d": "oars.nn.functional",
    "create_parameter": "oars.nn.parameter",
    "group_norm": "oars.nn.functional",
    "layer_norm": "oars.nn.functional",
}


def names_from(**homes: str) -> Any:
    """A module's `__getattr__`, which fetches each of these names from its home."""

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(name)
        return getattr(importlib.import_module(homes[name]), name)

    return find


__getattr__ = names_from(**HOMES)


def add_paddle_modules(package: ModuleType, source: ModuleType, names: str) -> None:
    """Submodules that Paddle has and oars files differently. Each gives all that `source` has."""
    public = {k: v for k, v in vars(source).items() if callable(v) and not k.startswith("_")}
    for name in names.split():
        module = importlib.util.module_from_spec(ModuleSpec(f"{package.__name__}.{name}", None))
        vars(module).update(public)
        sys.modules[module.__name__] = module
        setattr(package, name, module)
