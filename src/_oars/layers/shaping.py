"""Layers that leave the values as they are."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.applying import Applying
from _oars.layers.base import Layer
from _oars.ops.arguments import IntsLike
from _oars.ops.shaping.reshape import flatten, unflatten

__all__ = ["Flatten", "Identity", "Unflatten"]


class Identity(Layer):
    """Returns its input. It takes any arguments, so that it can stand in for any layer."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Flatten(Applying):
    """Merges its input's axes from `start_axis` to `stop_axis`; by default all but the batch."""

    _shown = ""

    def __init__(self, start_axis: int = 1, stop_axis: int = -1) -> None:
        super().__init__(flatten, start_axis=start_axis, stop_axis=stop_axis)

    def forward(self, input: Tensor) -> Tensor:
        return flatten(input, self.start_axis, self.stop_axis)


class Unflatten(Applying):
    """Splits `axis` of its input into axes of the sizes in `shape`, of which one may be -1."""

    def __init__(self, axis: int, shape: IntsLike, name: str | None = None) -> None:
        super().__init__(unflatten, axis=axis, shape=shape, name=name)

    def forward(self, input: Tensor) -> Tensor:
        return unflatten(input, self.axis, self.shape)
