"""PyTorch's ways to write a call, which Paddle takes beside its own, and earlier Paddles' orders.

A function declares them, and is called as if the program had written Paddle's way.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Order:
    """Another order of the positional arguments, from the `position` at which it differs.

    A call is in this order if its argument there is a `kind`. So `Order(1, int, "axis index")`
    reads `f(x, 0, i)` as `f(x, axis=0, index=i)`.
    """

    def __init__(self, position: int, kind: Any, names: str) -> None:
        self.position, self.kind, self.names = position, kind, names.split()

    def is_of(self, args: Sequence[Any]) -> bool:
        return len(args) > self.position and isinstance(args[self.position], self.kind)


@dataclass(frozen=True)
class Spellings:
    keywords: Mapping[str, str]  # each alias, and the parameter that it means
    order: Order | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)  # PyTorch's, for a call with an alias

    def respell(self, name: str, args: tuple, kwargs: dict[str, Any]) -> tuple:
        """Change `kwargs` to Paddle's, and return the arguments that stay positional."""
        if (order := self.order) and order.is_of(args):
            args, moved = args[: order.position], args[order.position :]
            if len(moved) > len(order.names):
                raise TypeError(f"{name}: too many arguments after {', '.join(order.names)}")
            for keyword, value in zip(order.names, moved):
                if keyword in kwargs:
                    raise TypeError(f"{name}: got {keyword} by position and by keyword")
                kwargs[keyword] = value
        aliases = self.keywords.keys() & kwargs.keys()
        for alias in aliases:
            if self.keywords[alias] in kwargs:
                raise ValueError(f"{name}: got both {self.keywords[alias]} and its alias {alias}")
            kwargs[self.keywords[alias]] = kwargs.pop(alias)
        if aliases:
            kwargs.update({**self.defaults, **kwargs})
        return args


def spelled(
    order: Order | None = None, defaults: Mapping[str, Any] | None = None, **keywords: str
) -> Callable[[F], F]:
    """Declare the Spellings of a function or method that is no op, as `spelled(eps="epsilon")`."""
    spellings = Spellings(keywords, order, defaults or {})

    def declare(function: F) -> F:
        @functools.wraps(function)
        def respelled(*args: Any, **kwargs: Any) -> Any:
            if kwargs or order:
                args = spellings.respell(function.__qualname__, args, kwargs)
            return function(*args, **kwargs)

        return respelled  # type: ignore[return-value]

    return declare
