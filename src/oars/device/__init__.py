"""Choosing a device. oars runs on the CPU."""

from oars.engine.core.places import Place, PlaceLike, as_place


def set_device(device: PlaceLike) -> Place:
    """Choose where new tensors go."""
    return as_place(device)


def get_device() -> str:
    return "cpu"


def is_compiled_with_cuda() -> bool:
    return False


is_compiled_with_rocm = is_compiled_with_xpu = is_compiled_with_cuda
