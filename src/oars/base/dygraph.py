"""Eager mode under its old name."""

from contextlib import AbstractContextManager

from oars.autograd import grad, no_grad
from oars.engine.core.places import PlaceLike, as_place
from oars.static.building import in_dynamic_mode as enabled
from oars.static.building import mode_guard


def guard(place: PlaceLike | None = None) -> AbstractContextManager[None]:
    """Eager mode for a while, from either mode."""
    as_place(place)
    return mode_guard(static=False)
