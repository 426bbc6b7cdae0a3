"""What layers that only remember a function's arguments have in common."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.utils.spellings import spelled


def listed(usual: Mapping[str, Any] | None = None, /, **settings: Any) -> str:
    """Settings as `repr` shows them. A missing name, and any at its `usual` value, is left out."""
    omitted = {"name": None, **(usual or {})}.items()
    return ", ".join(
        f"{key}={value}"
        for key, value in settings.items()
        if isinstance(value, Tensor) or (key, value) not in omitted
    )


class Applying(Layer):
    """Calls `function` with `options`. Each is kept as an attribute, which may be changed later.

    They are given under Paddle's attribute names: `_axis` is the function's `axis`.
    """

    _shown: ClassVar[str | None] = None  # the options that `repr` lists, if not all
    _usual: ClassVar[Mapping[str, Any]] = {}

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
        keys = self._keywords if self._shown is None else self._shown.split()
        shown = {key: getattr(self, self._keywords.get(key, key)) for key in keys}
        return listed(self._usual, **shown)


class ApplyingToInput(Applying):
    """For a layer that takes its argument under PyTorch's name, `input`, too."""

    @spelled(input="x")
    def forward(self, x: Tensor) -> Any:
        return self._function(x, **self._options())


class ApplyingInTraining(Applying):
    """For a function that also takes `training`."""

    def forward(self, input: Tensor) -> Tensor:
        return self._function(input, training=self.training, **self._options())
