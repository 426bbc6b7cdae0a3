"""Where a tensor's memory is."""

from __future__ import annotations

from typing import TypeAlias


class Place:
    """A device. This build has the CPU alone."""

    def is_cpu_place(self) -> bool:
        return True

    def is_gpu_place(self) -> bool:
        return False

    is_cuda_pinned_place = is_xpu_place = is_custom_place = is_gpu_place

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Place)

    _equals = __eq__

    def __hash__(self) -> int:
        return hash("cpu")

    def __repr__(self) -> str:
        return "Place(cpu)"


class CPUPlace(Place):
    """The host's memory."""


class CUDAPlace(Place):
    """A GPU. Making one raises, as it does in a CPU build of Paddle."""

    def __init__(self, index: int = 0) -> None:
        as_place(f"gpu:{index}")


class XPUPlace(Place):
    """An accelerator that this build lacks. The class serves `isinstance`; making one raises."""

    def __init__(self, *args: object) -> None:
        raise ValueError(f"{type(self).__name__} is not available: oars runs on 'cpu'")


class IPUPlace(Place):
    """As `XPUPlace`."""

    __init__ = XPUPlace.__init__


class CustomPlace(Place):
    """As `XPUPlace`."""

    __init__ = XPUPlace.__init__


class CUDAPinnedPlace(Place):
    """Host memory that is locked for a GPU. Making one raises."""

    def __init__(self) -> None:
        raise RuntimeError("pinned memory needs a GPU, and oars runs on 'cpu'")


class XPUPinnedPlace(Place):
    """As `CUDAPinnedPlace`."""

    __init__ = CUDAPinnedPlace.__init__


class Device(str):
    """A device's name, such as "cpu" or "cuda:1". It may name one that is not there."""

    type: str
    index: int | None  # type: ignore[assignment]

    def __new__(cls, type: Place | str | int, index: int | None = None) -> Device:
        if not isinstance(type, Place | str | int):
            raise TypeError(f"device: expected a name, a number or a Place, got {type!r}")
        name = "cpu" if isinstance(type, Place) else type
        kind, _, number = (f"cuda:{name}" if isinstance(name, int) else name).lower().partition(":")
        if kind not in ("cpu", "cuda", "gpu", "xpu") or not (number or "0").isdecimal():
            raise ValueError(f"device: expected cpu, cuda, gpu or xpu and a number, got {type!r}")
        index = None if kind == "cpu" else int(number) if number else index
        device = super().__new__(cls, kind if index is None else f"{kind}:{index}")
        device.type, device.index = kind, index
        return device


PlaceLike: TypeAlias = Place | str
CPU = CPUPlace()


def as_place(place: PlaceLike | None) -> Place:
    if place is None or isinstance(place, Place) or str(place).lower() in ("cpu", "cpu:0"):
        return CPU
    raise ValueError(f"device {place!r} is not available: oars runs on 'cpu'")
