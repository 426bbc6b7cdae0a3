"""What all transforms share, and how they are chained."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import is_recording
from _oars.engine.runtime.trees import leaves

__all__ = ["BaseTransform", "Compose"]


class Compose:
    """Applies `transforms` in order: any functions, each of which takes the last one's result.

    >>> T = oars.vision.transforms
    >>> T.Compose([T.CenterCrop(2), T.ToTensor()])(np.zeros((4, 4, 3))).shape
    paddle.Size([3, 2, 2])
    """

    def __init__(self, transforms: Sequence[Callable[[Any], Any]]) -> None:
        self.transforms = transforms

    def __call__(self, data: Any) -> Any:
        for transform in self.transforms:
            data = transform(data)
        return data

    def __repr__(self) -> str:
        return "\n".join(["Compose(", *(f"    {each}" for each in self.transforms), ")"])


class BaseTransform:
    """The base of transforms. A subclass defines `_apply_image`, or `_apply_<key>` for each key.

    What its `_get_params` returns is in `self.params` during the call.

    Args:
        keys: What each item of a tuple is, if a call is given one; by default, `("image",)`. Items
            beyond the keys pass through.
    """

    def __init__(self, keys: Sequence[str] | None = None) -> None:
        self.keys = ("image",) if keys is None else keys
        if isinstance(self.keys, str) or not isinstance(self.keys, Sequence):
            raise ValueError(f"keys must be a sequence of names, got {keys!r}")
        for key in self.keys:
            if key not in ("image", "boxes", "mask", "coords"):  # these may stay unused
                self._get_apply(key)
        self.params: Any = None

    def _get_params(self, inputs: tuple) -> Any:
        return None

    def _get_apply(self, key: str) -> Callable[[Any], Any]:
        if not hasattr(self, f"_apply_{key}"):
            raise NotImplementedError(f"{type(self).__name__} defines no _apply_{key}")
        return getattr(self, f"_apply_{key}")

    def __call__(self, inputs: Any) -> Any:
        items = inputs if isinstance(inputs, tuple) else (inputs,)
        self.params = self._get_params(items)
        changed = [self._get_apply(key)(item) for key, item in zip(self.keys, items)]
        return changed[0] if len(items) == 1 else (*changed, *items[len(changed) :])


class RandomTransform(BaseTransform):
    """Draws from `random` and `np.random` in Paddle's order, so that their seeds carry over."""

    def __call__(self, inputs: Any) -> Any:
        if is_recording() and any(isinstance(each, Tensor) for each in leaves(inputs)):
            raise NotImplementedError(
                f"{type(self).__name__} would draw only once for a static Program; "
                "apply it in the dataset instead"
            )
        return super().__call__(inputs)


def fraction(value: float, name: str) -> float:
    if not 0 <= value <= 1:
        raise AssertionError(f"{name} must be from 0 to 1, got {value}")
    return value


def interval(
    value: Any, name: str, lowest: float = -np.inf, highest: float = np.inf
) -> tuple[float, float]:
    if np.shape(value) != (2,) or not lowest <= value[0] <= value[1] <= highest:
        raise ValueError(f"{name} must be (low, high) from {lowest} to {highest}, got {value!r}")
    return value[0], value[1]
