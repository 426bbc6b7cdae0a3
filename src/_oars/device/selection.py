"""Choosing a device: the CPU, an NVIDIA GPU, or one that a package has registered."""

import importlib.util
from collections.abc import Iterator

from _oars.device import cuda
from _oars.engine.core import places
from _oars.engine.core.devices import Devices
from _oars.engine.core.overrides import Override, restoring
from _oars.engine.core.places import Device, Place, PlaceLike, as_place

device = Device


def set_device(device: PlaceLike) -> Place:
    """Choose where new tensors go, in every thread. Until then, it is the CPU."""
    place = as_place(device)
    Devices.default = place.device
    return place


def set_default_device(device: PlaceLike | None) -> None:
    set_device("cpu" if device is None else device)


@restoring
def device_guard(device: PlaceLike) -> Iterator[None]:
    """`set_device` for a while."""
    with Override(Devices, default=as_place(device).device):
        yield


def get_device() -> str:
    return get_default_place().name


def get_default_device() -> Device:
    return Device(get_default_place())


def get_default_place() -> Place:
    return as_place(None)


def synchronize(device: PlaceLike | None = None) -> None:
    """Wait for a device's work. On the CPU, each op has finished when it returns."""
    if chosen := as_place(device).device:
        chosen.synchronize()


def device_count(dev_type: str | None = None) -> int:
    """How many accelerators there are, of one kind or else of the first that has any."""
    kinds = [dev_type.replace("cuda", "gpu")] if dev_type else get_all_device_type()
    return places.device_count(kinds[0]) if kinds else 0


def get_all_custom_device_type() -> list[str]:
    return [kind for kind in places.plug_ins() if places.device_count(kind)]


def get_all_device_type() -> list[str]:
    """The kinds of accelerator; the CPU is not listed."""
    return ["gpu"] * is_compiled_with_cuda() + get_all_custom_device_type()


def _names(kinds: list[str]) -> list[str]:
    return [f"{kind}:{n}" for kind in kinds for n in range(places.device_count(kind))]


def get_available_device() -> list[str]:
    return _names(get_all_device_type())


def get_available_custom_device() -> list[str]:
    return _names(get_all_custom_device_type())


def is_available() -> bool:
    return bool(get_all_device_type())


def get_cudnn_version() -> None:
    return None


def is_compiled_with_cuda() -> bool:
    """Whether a GPU can be used."""
    return cuda.device_count() > 0


def is_compiled_with_rocm() -> bool:
    return False


is_compiled_with_xpu = is_compiled_with_ipu = is_compiled_with_rocm
is_compiled_with_cinn = is_compiled_with_rocm


def is_compiled_with_distribute() -> bool:
    """Whether mpi4py is installed."""
    return importlib.util.find_spec("mpi4py") is not None


def is_compiled_with_custom_device(device_type: str) -> bool:
    return device_type in get_all_custom_device_type()
