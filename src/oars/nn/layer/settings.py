"""Layers that only hold the settings for a function."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, dataclass_transform

from oars.nn.layer.base import Layer

T = TypeVar("T", bound="type[Settings]")


class Settings(Layer):
    """Passes its fields, by name, to the function that it `calls`."""

    _function: ClassVar[Callable[..., Any]]
    _fields: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        super().__init__()

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self._fields}

    def forward(self, x: Any = None, *, input: Any = None) -> Any:
        return type(self)._function(input if x is None else x, **self._settings())

    def extra_repr(self) -> str:
        given = self._settings().items()
        return ", ".join(f"{name}={value}" for name, value in given if value is not None)


@dataclass_transform(eq_default=False)
def calls(function: Callable[..., Any], **spellings: str) -> Callable[[T], T]:
    """Make a constructor from a class's annotations. `spellings` are other keywords for them."""

    def declare(cls: Any) -> Any:
        construct = dataclasses.dataclass(cls, eq=False, repr=False).__init__

        @functools.wraps(construct)
        def respelled(self: Settings, *args: Any, **kwargs: Any) -> None:
            others = {spellings[key]: kwargs.pop(key) for key in spellings.keys() & kwargs.keys()}
            construct(self, *args, **kwargs, **others)

        cls.__init__, cls._function = respelled, function
        cls._fields = tuple(field.name for field in dataclasses.fields(cls))
        for spelling, name in spellings.items():
            setattr(cls, spelling, alias(name))
        return cls

    return declare


def alias(name: str) -> Any:
    """Another name for an attribute."""
    return property(
        lambda self: getattr(self, name), lambda self, value: setattr(self, name, value)
    )
