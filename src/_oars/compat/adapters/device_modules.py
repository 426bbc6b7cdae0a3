"""The module of functions for a kind of device, as programs written for PyTorch ask for it."""

import importlib
from types import ModuleType

from _oars.engine.core.places import PlaceLike, as_place

_BY_NAME = {"cpu": "device.cpu", "cuda": "cuda", "gpu": "cuda"}


def get_device_module(device: PlaceLike | None = None) -> ModuleType:
    """`paddle.cuda` for a GPU, `paddle.device.cpu` for the CPU, and otherwise `paddle.device`.

    Args:
        device: A kind such as "gpu", or a place; by default, the current device.
    """
    is_kind = isinstance(device, str) and device.lower() in _BY_NAME
    kind = str(device).lower() if is_kind else as_place(device).get_device_type()
    return importlib.import_module(f"oars.{_BY_NAME.get(kind, 'device')}")
