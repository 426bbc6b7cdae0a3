"""VGG (Simonyan and Zisserman, 2014)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor
from _oars.vision.models.parts import Classifier
from _oars.vision.models.pretrained import named, with_weights

# The columns of the paper's table 1, by how many convolutions each stage has.
_STAGES = {"A": (1, 1, 2, 2, 2), "B": (2, 2, 2, 2, 2), "D": (2, 2, 3, 3, 3), "E": (2, 2, 4, 4, 4)}
cfgs: dict[str, list[Any]] = {
    column: [x for n, width in zip(counts, (64, 128, 256, 512, 512)) for x in [*[width] * n, "M"]]
    for column, counts in _STAGES.items()
}


def make_layers(cfg: Sequence[int | str], batch_norm: bool = False) -> nn.Sequential:
    """A 3 x 3 convolution for each number of channels in `cfg`, and a pooling for each "M"."""
    layers: list[nn.Layer] = []
    width = 3
    for entry in cfg:
        if entry == "M":
            layers.append(nn.MaxPool2D(2, 2))
        else:
            inputs, width = width, int(entry)
            layers.append(nn.Conv2D(inputs, width, 3, padding=1))
            layers += [nn.BatchNorm2D(width), nn.ReLU()] if batch_norm else [nn.ReLU()]
    return nn.Sequential(*layers)


class VGG(Classifier):
    """Three linear layers after `features`, a layer that turns images into 512 channels."""

    def __init__(self, features: nn.Layer, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.features = features
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((7, 7))
        if num_classes > 0:
            hidden = [(nn.Linear(n, 4096), nn.ReLU(), nn.Dropout()) for n in (512 * 7 * 7, 4096)]
            self.classifier = nn.Sequential(*hidden[0], *hidden[1], nn.Linear(4096, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        return self._classified(self.features(x), "avgpool", "classifier")


def _variant(column: str) -> Callable[..., VGG]:
    name = f"vgg{(depth := sum(_STAGES[column]) + 3)}"

    def build(pretrained: bool = False, batch_norm: bool = False, **kwargs: Any) -> VGG:
        model = VGG(make_layers(cfgs[column], batch_norm), **kwargs)
        return with_weights(model, pretrained, f"{name}_bn" if batch_norm else name, name)

    summary = f" of {depth} layers. There are weights only for 16 and 19, with no batch norm"
    return named(build, name, VGG, summary, "batch_norm: Whether one follows each convolution.")


vgg11, vgg13, vgg16, vgg19 = map(_variant, "ABDE")
