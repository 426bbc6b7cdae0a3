"""Where a tensor's memory is, and finding the device for a place."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

from _oars.engine.core import devices
from _oars.engine.core.devices import Devices
from _oars.utils import environment

_NO_GPU = (
    "no GPU can be used. It takes an NVIDIA GPU with its driver, and CuPy: "
    "pip install '.[cuda]' in a clone of oars, or pip install 'cupy-cuda12x[ctk]'"
)

# For each kind that oars ships, what gives its class, or None if its library is not installed.
BUILT_IN: dict[str, Callable[[], type[devices.Device] | None]] = {}


@functools.cache
def plug_ins() -> dict[str, type[devices.Device]]:
    from importlib.metadata import entry_points  # slow to import

    return {each.name: each.load() for each in entry_points(group="oars.devices")}


def _device_class(kind: str) -> Any:
    return BUILT_IN[kind]() if kind in BUILT_IN else plug_ins().get(kind)


@functools.cache
def device_count(kind: str) -> int:
    found = _device_class(kind)
    return found.count() if found else 0


def _why_missing(kind: str) -> str:
    if device_count(kind) or kind in plug_ins():
        return f"there are {device_count(kind)}"
    if kind == "gpu":
        return _NO_GPU
    return f"install a package that registers {kind!r} as an entry point of oars.devices"


_open_devices: dict[tuple[str, int], devices.Device] = {}


def _opened(kind: str, index: int) -> devices.Device:
    if not 0 <= index < device_count(kind):
        raise ValueError(f"device '{kind}:{index}' is not available: {_why_missing(kind)}")
    if reason := _device_class(kind).why_unusable(index):
        raise ValueError(f"device '{kind}:{index}' is not available: {reason}")
    if (kind, index) not in _open_devices:
        _open_devices.setdefault((kind, index), _device_class(kind)(kind, index))
    Devices.in_use = True
    return _open_devices[kind, index]


def usable(kind: str) -> list[int]:
    return [n for n in range(device_count(kind)) if not _device_class(kind).why_unusable(n)]


def _own_index(kind: str) -> int:
    """The device of this rank. A machine's ranks share its devices out, unless a flag chooses."""
    indices = usable(kind) or [0]
    return environment.number(
        f"FLAGS_selected_{kind}s", indices[environment.local_rank() % len(indices)]
    )


class Place:
    """The host, or a device. Making one for a device that cannot be used raises."""

    device: devices.Device | None = None

    def is_cpu_place(self) -> bool:
        return self.device is None

    def is_gpu_place(self) -> bool:
        return self.device is not None and self.device.kind == "gpu"

    def is_custom_place(self) -> bool:
        return self.device is not None and self.device.kind != "gpu"

    def is_cuda_pinned_place(self) -> bool:
        return False

    is_ipu_place = is_xpu_place = is_xpu_pinned_place = is_cuda_pinned_place

    def get_device_type(self) -> str:
        return "cpu" if self.device is None else self.device.kind

    def get_device_id(self) -> int:
        return 0 if self.device is None else self.device.index

    custom_device_type, gpu_device_id, custom_device_id = (
        get_device_type,
        get_device_id,
        get_device_id,
    )

    @property
    def name(self) -> str:
        return "cpu" if self.device is None else f"{self.device.kind}:{self.device.index}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place) and other.device is self.device

    _equals = __eq__

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple:
        return as_place, (self.name,)

    def __repr__(self) -> str:
        return f"Place({self.name})"


class CPUPlace(Place):
    """The host's memory."""


class CUDAPlace(Place):
    """The NVIDIA GPU of that `index`."""

    def __init__(self, index: int = 0) -> None:
        self.device = _opened("gpu", index)


class CustomPlace(Place):
    """A device of a `kind` that a package has registered, by its `index`."""

    def __init__(self, kind: str, index: int = 0) -> None:
        self.device = _opened(kind, index)


class XPUPlace(Place):
    """An accelerator that oars lacks. The class serves `isinstance`; any `dev_id` raises."""

    def __init__(self, dev_id: int = 0) -> None:
        raise ValueError(f"{type(self).__name__} is not available: oars has no such device")


class IPUPlace(Place):
    """As `XPUPlace`, for any `dev_id`."""

    __init__ = XPUPlace.__init__


class CUDAPinnedPlace(Place):
    """Host memory that is locked for a GPU. Making one raises."""

    def __init__(self) -> None:
        raise RuntimeError("oars has no pinned memory; use 'cpu'")


class XPUPinnedPlace(Place):
    """As `CUDAPinnedPlace`."""

    __init__ = CUDAPinnedPlace.__init__


class Device(str):
    """A device's name, such as "cpu" or "cuda:1". It may name one that is not there.

    In a `with` block, new tensors go there.

    Args:
        type: A kind of device, a whole name, a place, or the number of a GPU.
        index: Which one of that kind.
    """

    _outer: ClassVar[list[devices.Device | None]] = []

    type: str
    index: int | None  # type: ignore[assignment]

    def __new__(cls, type: Place | str | int, index: int | None = None) -> Device:
        if not isinstance(type, Place | str | int):
            raise TypeError(f"device: expected a name, a number or a Place, got {type!r}")
        name = type.name.replace("gpu", "cuda") if isinstance(type, Place) else type
        kind, _, number = (f"cuda:{name}" if isinstance(name, int) else name).lower().partition(":")
        is_known = kind in ("cpu", "cuda", "gpu", "xpu") or kind in plug_ins()
        if not is_known or not (number or "0").isdecimal():
            raise ValueError(f"device: expected cpu, cuda, gpu or xpu and a number, got {type!r}")
        index = None if kind == "cpu" else int(number) if number else index
        device = super().__new__(cls, kind if index is None else f"{kind}:{index}")
        device.type, device.index = kind, index
        return device

    def __enter__(self) -> Device:
        chosen = as_place(self).device
        self._outer.append(Devices.default)
        Devices.default = chosen
        return self

    def __exit__(self, *error: object) -> None:
        Devices.default = self._outer.pop()


PlaceLike: TypeAlias = Place | str
CPU = CPUPlace()


def place_of(device: devices.Device | None) -> Place:
    if device is None:
        return CPU
    return (
        CUDAPlace(device.index) if device.kind == "gpu" else CustomPlace(device.kind, device.index)
    )


def as_place(place: PlaceLike | int | None) -> Place:
    """None is the place that `set_device` chose, and a number another device of its kind.

    A kind with no number is this rank's own.
    """
    if place is None or isinstance(place, Place):
        return place or place_of(Devices.default)
    if isinstance(place, int):
        kind = Devices.default.kind if Devices.default else "gpu" if device_count("gpu") else "cpu"
        place = f"{kind}:{place}"
    kind, _, number = str(place).lower().partition(":")
    if kind == "cpu" and number in ("", "0"):
        return CPU
    if not (number or "0").isdecimal():
        raise ValueError(f"device {place!r} is not available: expected a kind, and a number")
    kind = "gpu" if kind == "cuda" else kind
    return place_of(_opened(kind, int(number) if number else _own_index(kind)))


def gpu_place(index: int | None = None) -> Place:
    """By default the current GPU or, if the current device is none, this rank's own."""
    if index is not None:
        return CUDAPlace(index)
    return current if (current := as_place(None)).is_gpu_place() else as_place("gpu")
