"""Defers what a library draws for a parameter by itself, within `Layer.apply`.

Its `weight.set_value(normal(shape=weight.shape))` then costs no more than an initializer does.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from _oars.engine.core.context import RECORDING, local, switched
from _oars.engine.core.overrides import restoring
from _oars.engine.core.shapes import Shape
from _oars.engine.core.storage import Storage
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.deferred import from_thunk, thunk_for


class _Deferrer:
    """A Recorder that puts off only the ops that make a tensor of one of some shapes."""

    def __init__(self, shapes: set[Shape]) -> None:
        self._shapes = shapes

    def _is_shape(self, x: Any) -> bool:
        is_sizes = isinstance(x, list | tuple) and all(type(size) is int for size in x)
        return is_sizes and tuple(x) in self._shapes

    def call(self, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
        given = (*args, *kwargs.values())
        with switched(recorder=None):
            makes = any(map(self._is_shape, given)) and not any(
                isinstance(x, Tensor) for x in given
            )
            if makes and (thunk := thunk_for(lambda: function(*args, **kwargs))):
                return from_thunk(thunk)
            return function(*args, **kwargs)

    def flush(self, reason: str) -> None:
        """A deferred tensor reads no other, so nothing is ever due."""

    def before_write(self, storage: Storage) -> None:
        pass


@restoring
def deferring_draws(parameters: Iterable[Tensor]) -> Iterator[None]:
    """Defer new tensors in the shapes of those `parameters` that are deferred still."""
    context = local.context
    if context in RECORDING or not (shapes := {x.dims for x in parameters if x._is_deferred}):
        yield
        return
    try:
        RECORDING[context] = context.recorder = _Deferrer(shapes)
        yield
    finally:
        context.recorder = None
        RECORDING.pop(context, None)
