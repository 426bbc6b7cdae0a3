"""Choosing a device: the CPU, an NVIDIA GPU, or one that a package has registered."""

import importlib.util
from collections.abc import Iterator
from typing import TypeAlias

from _oars.device import cuda
from _oars.engine.core import places
from _oars.engine.core.devices import Devices
from _oars.engine.core.overrides import Override, restoring
from _oars.engine.core.places import Device, Place, PlaceLike, as_place
from _oars.engine.core.tensor import Tensor

DeviceLike: TypeAlias = PlaceLike | int | None


def set_device(device: PlaceLike | int) -> Place:
    """Choose where new tensors go, in every thread. Until then, it is the CPU.

    Args:
        device: A place, a name such as "cpu" or "gpu:1", or a number among the current kind. "gpu"
            alone is this rank's own: the first of `FLAGS_selected_gpus`, or else by its place among
            the machine's ranks.
    """
    place = as_place(device)
    Devices.default = place.device
    return place


def set_default_device(device: DeviceLike) -> None:
    """As `set_device`, but a `device` of None is the CPU."""
    set_device("cpu" if device is None else device)


@restoring
def device_guard(device: DeviceLike = None) -> Iterator[None]:
    """For a `with` block, choose a `device` as `set_device` does."""
    with Override(Devices, default=as_place(device).device):
        yield


def get_device(input: Tensor | None = None) -> str | int:
    """The current device's name; or, for a tensor `input`, its device's number, -1 for the CPU."""
    return get_default_place().name if input is None else input.get_device()


def current_device() -> int:
    """The number of the current device."""
    return get_default_place().get_device_id()


def get_default_device() -> Device:
    """The current device, by PyTorch's name for it."""
    return Device(get_default_place())


def get_default_place() -> Place:
    return as_place(None)


def synchronize(device: DeviceLike = None) -> None:
    """Wait for the work of a `device`. On the CPU, each op has finished when it returns."""
    if chosen := as_place(device).device:
        chosen.synchronize()


def device_count(dev_type: str | None = None) -> int:
    """How many accelerators there are, of the kind `dev_type` or else of the first with any."""
    kinds = [dev_type.replace("cuda", "gpu")] if dev_type else get_all_device_type()
    return places.device_count(kinds[0]) if kinds else 0


def get_all_custom_device_type() -> list[str]:
    """The kinds of device that packages have registered, and of which there are any."""
    return [kind for kind in places.plug_ins() if places.device_count(kind)]


def get_all_device_type() -> list[str]:
    """The kinds of accelerator; the CPU is not listed."""
    return ["gpu"] * is_compiled_with_cuda() + get_all_custom_device_type()


def _names(kinds: list[str]) -> list[str]:
    return [f"{kind}:{n}" for kind in kinds for n in places.usable(kind)]


def get_available_device() -> list[str]:
    """The names of the accelerators that can be used."""
    return _names(get_all_device_type())


def get_available_custom_device() -> list[str]:
    """The names of the devices that packages have registered."""
    return _names(get_all_custom_device_type())


def is_available() -> bool:
    """Whether any accelerator can be used."""
    return bool(get_all_device_type())


def get_cudnn_version() -> int | None:
    """Such as 91002 for 9.10.2; None without a GPU, or if cuDNN is not installed."""
    cudnn = getattr(places.gpu_place().device, "cudnn", None) if cuda.device_count() else None
    return cudnn and cudnn.version


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether the current device computes in bfloat16. All do, `including_emulation` in float32."""
    device = Devices.default
    return including_emulation or getattr(device, "multiplies_bfloat16", device is None)


def is_compiled_with_cuda() -> bool:
    """Whether a GPU can be used."""
    return cuda.device_count() > 0


def is_compiled_with_rocm() -> bool:
    """False: oars has no ROCm, XPU, IPU or CINN."""
    return False


is_compiled_with_xpu = is_compiled_with_ipu = is_compiled_with_rocm
is_compiled_with_cinn = is_compiled_with_rocm


def is_compiled_with_distribute() -> bool:
    """Whether mpi4py is installed."""
    return importlib.util.find_spec("mpi4py") is not None


def is_compiled_with_custom_device(device_type: str) -> bool:
    """Whether a package has registered a `device_type`, and there is such a device."""
    return device_type in get_all_custom_device_type()
