"""Eager mode under its old name."""

from collections.abc import Iterator
from contextlib import contextmanager

from oars.autograd import grad, no_grad
from oars.device import device_guard
from oars.engine.core.places import PlaceLike, as_place
from oars.static.building import in_dynamic_mode as enabled
from oars.static.building import mode_guard


@contextmanager
def guard(place: PlaceLike | None = None) -> Iterator[None]:
    """Eager mode for a while, from either mode."""
    with mode_guard(static=False), device_guard(as_place(place)):
        yield
