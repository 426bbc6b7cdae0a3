"""What layers that only remember a function's arguments have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer


class Applying(Layer):
    """Calls `function` with `options`. Each is kept as an attribute, which may be changed later.

    They are given under Paddle's attribute names: `_axis` is the function's `axis`.
    """

    def __init__(self, function: Callable[..., Tensor], **options: Any) -> None:
        super().__init__()
        self._function = function
        self._keywords = {attribute.lstrip("_"): attribute for attribute in options}
        for attribute, value in options.items():
            setattr(self, attribute, value)

    def _options(self) -> dict[str, Any]:
        """Those that the function needs: a name changes nothing."""
        return {key: getattr(self, each) for key, each in self._keywords.items() if key != "name"}

    def forward(self, x: Tensor) -> Tensor:
        return self._function(x, **self._options())

    def extra_repr(self) -> str:
        shown = ((key, getattr(self, attribute)) for key, attribute in self._keywords.items())
        return ", ".join(f"{key}={value}" for key, value in shown if key != "name" or value)


class ApplyingInTraining(Applying):
    """For a function that also takes `training`."""

    def forward(self, input: Tensor) -> Tensor:
        return self._function(input, training=self.training, **self._options())
