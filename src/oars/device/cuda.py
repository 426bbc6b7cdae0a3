"""Questions about GPUs, of which there are none. Those about a particular one raise."""

from typing import Any, NoReturn


def device_count() -> int:
    return 0


def empty_cache() -> None:
    """Free the GPUs' idle memory, so nothing."""


def synchronize(device: Any = None) -> NoReturn:
    raise RuntimeError("cuda.synchronize: there is no GPU; device.synchronize works on the CPU")


def get_device_properties(device: Any = None) -> NoReturn:
    raise ValueError("there is no GPU to ask about: oars runs on 'cpu'")


get_device_name = get_device_capability = get_device_properties
memory_allocated = max_memory_allocated = reset_max_memory_allocated = get_device_properties
memory_reserved = max_memory_reserved = reset_max_memory_reserved = get_device_properties
