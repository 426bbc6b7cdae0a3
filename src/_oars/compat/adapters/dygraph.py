"""Eager mode under its old name."""

from collections.abc import Iterator

from _oars.device.selection import device_guard
from _oars.engine.core.overrides import restoring
from _oars.engine.core.places import PlaceLike, as_place
from _oars.programs.building import mode_guard


@restoring
def guard(place: PlaceLike | None = None) -> Iterator[None]:
    """Eager mode for a while, from either mode."""
    with mode_guard(static=False), device_guard(as_place(place)):
        yield
