"""Seeding, saving and restoring the generator that every random op draws from."""

from __future__ import annotations

from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core.places import PlaceLike, as_place, device_count
from _oars.engine.runtime.ops import register


@register()
def seed(seed: int) -> prims.Generator:
    """Start the random numbers afresh from `seed`, and return the generator.

    >>> _ = oars.seed(7)
    >>> first = oars.rand([3])
    >>> _ = oars.seed(7)
    >>> oars.rand([3]).tolist() == first.tolist()
    True
    """
    return prims.default_generator.manual_seed(int(seed))


@register()
def manual_seed(seed: int) -> prims.Generator:
    """The same as `seed`."""
    return prims.default_generator.manual_seed(int(seed))


def initial_seed() -> int:
    """The seed from which the random numbers last started.

    >>> _ = oars.seed(7)
    >>> oars.random.initial_seed()
    7
    """
    return prims.default_generator.initial_seed()


@register()
class Generator:
    """Gives a device's one generator, as in Paddle: seeding it seeds every random op.

    >>> oars.Generator().manual_seed(3) is oars.seed(3)
    True
    """

    def __new__(cls, device: PlaceLike | None = None) -> prims.Generator:  # type: ignore[misc]
        as_place(device)
        return prims.default_generator


@register()
def get_rng_state(device: PlaceLike | None = None) -> list[prims.GeneratorState]:
    """A list with the generator's state, for `set_rng_state`.

    Args:
        device: All devices share the one generator, so this only has to exist.

    >>> state, first = oars.get_rng_state(), oars.rand([3])
    >>> oars.set_rng_state(state)
    >>> oars.rand([3]).tolist() == first.tolist()
    True
    """
    as_place(device)
    return [prims.default_generator.get_state()]


@register()
def set_rng_state(
    state_list: Sequence[prims.GeneratorState], device: PlaceLike | None = None
) -> None:
    """Go back to where `get_rng_state` gave `state_list`.

    Args:
        device: All devices share the one generator, so this only has to exist.
    """
    as_place(device)
    if len(state_list) != 1:
        raise ValueError(f"set_rng_state: the CPU has one generator, got {len(state_list)} states")
    prims.default_generator.set_state(state_list[0])


@register()
def get_cuda_rng_state() -> list[prims.GeneratorState]:
    """A state for each GPU. All devices share the one generator."""
    return [prims.default_generator.get_state()] * device_count("gpu")


@register()
def set_cuda_rng_state(state_list: Sequence[prims.GeneratorState]) -> None:
    """Go back to where `get_cuda_rng_state` gave `state_list`.

    With no GPU, the states are passed over, as in Paddle.
    """
    if state_list and device_count("gpu"):
        prims.default_generator.set_state(state_list[0])
