"""A classifier as the backbone of a detector or a segmenter."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor


class IntermediateLayerGetter(nn.LayerDict):
    """Runs a model's children one after another, and gives a dict of some of their results.

    Args:
        model: One whose children were added in the order in which they run, each once.
        return_layers: By the name of each wanted child, the key for its result. The children after
            the last of these are left out.
    """

    def __init__(self, model: nn.Layer, return_layers: Mapping[str, str]) -> None:
        children = list(model.named_children())
        names = [name for name, _ in children]
        if lacking := [name for name in return_layers if name not in names]:
            raise ValueError(f"IntermediateLayerGetter: {lacking} are not among {names}")
        super().__init__(children[: max(map(names.index, return_layers), default=0) + 1])
        self.return_layers = return_layers

    def forward(self, x: Tensor) -> dict[str, Tensor]:
        results = OrderedDict()
        for name, layer in self.items():
            is_head = any(isinstance(each, nn.Linear) for each in [layer, *layer.sublayers()[:1]])
            x = layer(x.flatten(1) if is_head and x.ndim == 4 else x)
            if name in self.return_layers:
                results[self.return_layers[name]] = x
        return results
