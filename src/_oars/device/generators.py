"""The random state of a device. All devices share one generator."""

from _oars.device.selection import DeviceLike
from _oars.engine import prims
from _oars.engine.core.places import as_place


def get_rng_state(device: DeviceLike = None) -> prims.GeneratorState:
    """The state of the generator of a `device`, for `set_rng_state`."""
    as_place(device)
    return prims.default_generator.get_state()


def set_rng_state(new_state: prims.GeneratorState, device: DeviceLike = None) -> None:
    """Put the generator of a `device` in a `new_state`, which `get_rng_state` gave."""
    as_place(device)
    prims.default_generator.set_state(new_state)
