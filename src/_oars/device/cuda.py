"""Questions about GPUs. `device` is a number, a name or a place; by default, the one in use."""

from types import SimpleNamespace
from typing import Any

from _oars.engine.core import places
from _oars.engine.core.places import CUDAPlace, as_place


def device_count() -> int:
    return places.device_count("gpu")


def _gpu(device: Any) -> Any:
    place = CUDAPlace(device) if isinstance(device, int) else as_place(device)
    if device is not None and not place.is_gpu_place():
        raise ValueError(f"expected a GPU, got {place}")
    return (place if place.is_gpu_place() else CUDAPlace(0)).device


def synchronize(device: Any = None) -> None:
    if not device_count():
        raise RuntimeError("cuda.synchronize: there is no GPU; device.synchronize works on the CPU")
    _gpu(device).synchronize()


def empty_cache() -> None:
    """Give back the memory that waits for reuse."""
    if device_count():
        _gpu(None).free_idle_memory()


def get_device_properties(device: Any = None) -> SimpleNamespace:
    gpu = _gpu(device)
    found = gpu.cupy.cuda.runtime.getDeviceProperties(gpu.index)
    return SimpleNamespace(
        name=found["name"].decode(),
        major=found["major"],
        minor=found["minor"],
        total_memory=found["totalGlobalMem"],
        multi_processor_count=found["multiProcessorCount"],
    )


def get_device_name(device: Any = None) -> str:
    return get_device_properties(device).name


def get_device_capability(device: Any = None) -> tuple[int, int]:
    properties = get_device_properties(device)
    return properties.major, properties.minor


def memory_allocated(device: Any = None) -> int:
    """The bytes that tensors hold."""
    return _gpu(device).allocated


def max_memory_allocated(device: Any = None) -> int:
    return _gpu(device).most_allocated


def reset_max_memory_allocated(device: Any = None) -> None:
    _gpu(device).most_allocated = memory_allocated(device)


def memory_reserved(device: Any = None) -> int:
    """The bytes that the pool has taken from the driver."""
    return _gpu(device).reserved()


def max_memory_reserved(device: Any = None) -> int:
    return max(_gpu(device).most_reserved, memory_reserved(device))


def reset_max_memory_reserved(device: Any = None) -> None:
    _gpu(device).most_reserved = 0
