"""Turning the tape on and off, for this thread."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any

from _oars.engine.core.context import local, switched
from _oars.engine.core.overrides import Reusable
from _oars.utils.spellings import spelled


class _GradMode(Reusable):
    """A context manager that is a decorator too, with or without parentheses."""

    enabled: bool

    @spelled(orig_func="func")
    def __new__(cls, func: Any = None) -> Any:
        mode = super().__new__(cls)
        return mode(func) if callable(func) else mode

    def __init__(self) -> None:
        super().__init__(functools.partial(switched, grad_enabled=self.enabled))

    def __call__(self, function: Callable[..., Any]) -> Any:
        def call(*args: Any, **kwargs: Any) -> Any:
            context = local.context
            before = context.grad_enabled
            try:  # `switched` would cost as much as a small layer
                context.grad_enabled = self.enabled
                return function(*args, **kwargs)
            finally:
                context.grad_enabled = before

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            steps, sent = function(*args, **kwargs), None
            while True:
                try:
                    with switched(grad_enabled=self.enabled):
                        item = steps.send(sent)
                except StopIteration as stop:
                    return stop.value
                sent = yield item

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return functools.wraps(function, updated=())(wrapper)


class no_grad(_GradMode):
    """Nothing is recorded for gradients in this block, or in the function `func` that it wraps.

    >>> x = oars.to_tensor(2.0, stop_gradient=False)
    >>> with oars.no_grad():
    ...     (x * x).stop_gradient
    True
    """

    enabled = False


class enable_grad(_GradMode):
    """Record for gradients again inside `no_grad`: in a block, or in the `func` that it wraps.

    >>> with oars.no_grad(), oars.enable_grad():
    ...     oars.is_grad_enabled()
    True
    """

    enabled = True


class set_grad_enabled(_GradMode):
    """Turn recording for gradients on or off, as `mode` says: for good when called, or for a block
    in a `with`.

    >>> with oars.set_grad_enabled(False):
    ...     oars.is_grad_enabled()
    False
    """

    def __new__(cls, mode: bool) -> Any:
        return super().__new__(cls)

    def __init__(self, mode: bool) -> None:
        self.enabled = bool(mode)
        super().__init__()
        super().__enter__()

    def __enter__(self) -> None:
        if not self.undos:
            super().__enter__()

    def __call__(self, function: Callable[..., Any]) -> Any:
        self.__exit__()
        return super().__call__(function)


def is_grad_enabled() -> bool:
    """Whether this thread records for gradients.

    >>> oars.is_grad_enabled()
    True
    """
    return local.context.grad_enabled
