"""A shorter way to write an `Applying` layer that has many options: as a list of fields."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar, dataclass_transform

from _oars.layers.applying import Applying, ApplyingToInput
from _oars.utils.docstrings import arguments_of
from _oars.utils.spellings import Order, spelled

T = TypeVar("T", bound="type[Settings]")


class Settings(ApplyingToInput):
    """Passes its fields, by name, to the function that it `calls`."""


@dataclass_transform(eq_default=False)
def calls(
    function: Callable[..., Any], other_order: Order | None = None, /, **spellings: str
) -> Callable[[T], T]:
    """Make a constructor from a class's annotations, which `function` explains.

    `spellings` are other names for them.
    """

    def declare(cls: Any) -> Any:
        def start(self: Settings) -> None:
            fields = {each.name: getattr(self, each.name) for each in dataclasses.fields(cls)}
            Applying.__init__(self, function, **fields)

        cls.__post_init__ = start
        cls.__init__ = spelled(other_order, None, **spellings)(
            dataclasses.dataclass(cls, eq=False, repr=False).__init__
        )
        # A default left on the class would hide a tensor, which a Layer keeps among its buffers.
        for name in vars(cls).keys() & cls.__dataclass_fields__.keys():
            delattr(cls, name)
        for spelling, name in spellings.items():
            setattr(cls, spelling, alias(name))
        return arguments_of(getattr(function, "func", function))(cls)

    return declare


def alias(name: str) -> Any:
    """Another name for an attribute."""
    return property(
        lambda self: getattr(self, name), lambda self, value: setattr(self, name, value)
    )
