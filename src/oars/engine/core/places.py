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


PlaceLike: TypeAlias = Place | str
CPU = CPUPlace()


def as_place(place: PlaceLike | None) -> Place:
    if place is None or isinstance(place, Place) or str(place).lower() in ("cpu", "cpu:0"):
        return CPU
    raise ValueError(f"device {place!r} is not available: oars runs on 'cpu'")
