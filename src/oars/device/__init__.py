"""Choosing a device. oars runs on the CPU, and answers as a CPU build of Paddle does."""

from collections.abc import Iterator
from contextlib import contextmanager

from oars.device import cuda
from oars.engine.core.places import (
    CPU,
    Device,
    IPUPlace,
    Place,
    PlaceLike,
    XPUPlace,
    as_place,
)

device = Device


def set_device(device: PlaceLike) -> Place:
    """Choose where new tensors go."""
    return as_place(device)


def set_default_device(device: PlaceLike | None) -> None:
    as_place(device)


@contextmanager
def device_guard(device: PlaceLike) -> Iterator[None]:
    """`set_device` for a while."""
    as_place(device)
    yield


def get_device() -> str:
    return "cpu"


def get_default_device() -> Device:
    return Device(CPU)


def get_default_place() -> Place:
    return CPU


def synchronize(device: PlaceLike | None = None) -> None:
    """Wait for a device's work. On the CPU, each op has finished when it returns."""
    as_place(device)


def device_count(dev_type: str | None = None) -> int:
    """How many accelerators there are."""
    return 0


def get_all_device_type() -> list[str]:
    """The kinds of accelerator; the CPU is not listed."""
    return []


get_all_custom_device_type = get_all_device_type
get_available_device = get_available_custom_device = get_all_device_type


def get_cudnn_version() -> None:
    return None


def is_compiled_with_cuda() -> bool:
    return False


is_compiled_with_rocm = is_compiled_with_xpu = is_compiled_with_ipu = is_compiled_with_cuda
is_compiled_with_cinn = is_compiled_with_distribute = is_available = is_compiled_with_cuda


def is_compiled_with_custom_device(device_type: str) -> bool:
    return False
