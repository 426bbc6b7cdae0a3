"""Questions about GPUs."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeAlias, TypeVar

from _oars.engine.core import places
from _oars.engine.core.places import CUDAPlace, PlaceLike, as_place, gpu_place
from _oars.utils.docstrings import completed

F = TypeVar("F", bound=Callable[..., Any])
GpuLike: TypeAlias = PlaceLike | int | None
_DEVICE = {"device": "A GPU's number, name or place; by default, the one in use."}


def _of_a_gpu(function: F) -> F:
    function.__doc__ = completed(function.__doc__, ["device"], _DEVICE)
    return function


def device_count() -> int:
    """How many GPUs there are; 0 if none can be used."""
    return places.device_count("gpu")


def _gpu(device: GpuLike) -> Any:
    place = gpu_place(device) if isinstance(device, int | None) else as_place(device)
    if not isinstance(place, CUDAPlace):
        raise ValueError(f"expected a GPU, got {place}")
    return place.device


@_of_a_gpu
def synchronize(device: GpuLike = None) -> None:
    """Wait for a GPU's work."""
    if not device_count():
        raise RuntimeError("cuda.synchronize: there is no GPU; device.synchronize works on the CPU")
    _gpu(device).synchronize()


def empty_cache() -> None:
    """Give back the memory that waits for reuse."""
    if device_count():
        _gpu(None).free_idle_memory()


@_of_a_gpu
def vmm_compact(device: GpuLike = None) -> int:
    """As `empty_cache`, and gives how many bytes that freed."""
    before = memory_reserved(device)
    _gpu(device).free_idle_memory()
    return before - memory_reserved(device)


def ipc_collect() -> None:
    """Free the memory that other processes have stopped sharing. oars shares none."""


@_of_a_gpu
def get_device_properties(device: GpuLike = None) -> SimpleNamespace:
    """A GPU's `name`, `major`, `minor`, `total_memory` and `multi_processor_count`."""
    with (gpu := _gpu(device)).current():
        found = gpu.cupy.cuda.runtime.getDeviceProperties(gpu.index)
    return SimpleNamespace(
        name=found["name"].decode(),
        major=found["major"],
        minor=found["minor"],
        total_memory=found["totalGlobalMem"],
        multi_processor_count=found["multiProcessorCount"],
    )


@_of_a_gpu
def get_device_name(device: GpuLike = None) -> str:
    """The name of a GPU's model."""
    return get_device_properties(device).name


@_of_a_gpu
def get_device_capability(device: GpuLike = None) -> tuple[int, int]:
    """A GPU's compute capability, such as `(9, 0)`."""
    properties = get_device_properties(device)
    return properties.major, properties.minor


@_of_a_gpu
def mem_get_info(device: GpuLike = None) -> tuple[int, int]:
    """The free and the total bytes of a GPU, as its driver counts them."""
    with (gpu := _gpu(device)).current():
        return gpu.cupy.cuda.runtime.memGetInfo()


@_of_a_gpu
def memory_allocated(device: GpuLike = None) -> int:
    """The bytes that tensors hold."""
    return _gpu(device).allocated


@_of_a_gpu
def max_memory_allocated(device: GpuLike = None) -> int:
    """The most bytes that tensors have held."""
    return _gpu(device).most_allocated


@_of_a_gpu
def reset_max_memory_allocated(device: GpuLike = None) -> None:
    """Start `max_memory_allocated` afresh."""
    _gpu(device).most_allocated = memory_allocated(device)


@_of_a_gpu
def memory_reserved(device: GpuLike = None) -> int:
    """The bytes that the pool has taken from the driver."""
    return _gpu(device).reserved()


@_of_a_gpu
def max_memory_reserved(device: GpuLike = None) -> int:
    """The most bytes that the pool has held."""
    return max(_gpu(device).most_reserved, memory_reserved(device))


@_of_a_gpu
def reset_max_memory_reserved(device: GpuLike = None) -> None:
    """Start `max_memory_reserved` afresh."""
    _gpu(device).most_reserved = 0


@_of_a_gpu
def memory_summary(device: GpuLike = None) -> None:
    """Print the memory that is allocated and reserved, now and at its most."""
    for count in (memory_allocated, max_memory_allocated, memory_reserved, max_memory_reserved):
        print(f"{count.__name__:<22}{count(device) / 2**20:>12,.1f} MiB")


def check_error(res: int) -> None:
    """Raise unless `res`, a status of CUDA's runtime, is that of success."""
    if res:
        raise RuntimeError(f"check_error: CUDA failed with status {int(res)}")
