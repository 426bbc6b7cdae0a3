"""Putting other layers in the place of a model's own."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, ClassVar

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer


def replace_sublayers(model: Layer, replacement: Callable[[Any], Layer | None]) -> None:
    """Where `replacement` gives None for a layer, its sublayers are tried in turn."""
    for name, layer in list(model.named_children()):
        if (other := replacement(layer)) is None:
            replace_sublayers(layer, replacement)
        else:
            model.add_sublayer(name, other)


class Reweighted(Layer):
    """Takes over the weight and bias of a layer of some `_kind`, and computes as that one does."""

    _kind: ClassVar[type[Layer]]

    def _take_over(self, layer: Any) -> None:
        self.weight, self.bias = layer.weight, layer.bias
        # No sublayer, since the state dict must not list it.
        settings = vars(self)["_settings"] = copy.copy(layer)
        settings._parameters = {}

    def _compute(self, weight: Tensor, *inputs: Any) -> Tensor:
        layer = copy.copy(self._settings)
        vars(layer).update(weight=weight, bias=self.bias)
        return self._kind.forward(layer, *inputs)
