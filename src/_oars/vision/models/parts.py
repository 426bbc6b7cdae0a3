"""What the models share."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor

MakeLayer: TypeAlias = Callable[..., nn.Layer]


class Classifier(nn.Layer):
    """Without classes it gives features, and without `with_pool` they are still a map."""

    def __init__(self, num_classes: int, with_pool: bool) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool

    def _classified(self, features: Tensor, pool: str, head: str) -> Tensor:
        """`pool` and `head` name sublayers, which exist only if they are used."""
        if self.with_pool:
            features = getattr(self, pool)(features)
        return getattr(self, head)(features.flatten(1)) if self.num_classes > 0 else features


def rounded_channels(count: float) -> int:
    """The nearest multiple of 8, or the next if that would lose more than a tenth."""
    nearest = max(int(count + 4) // 8 * 8, 8)
    return nearest + 8 if nearest < 0.9 * count else nearest


def conv_unit(
    inputs: int,
    outputs: int,
    kernel: int,
    norm: MakeLayer,
    activation: MakeLayer | None,
    stride: int = 1,
    groups: int = 1,
) -> nn.Sequential:
    """A convolution that keeps the size at stride 1, its norm, and any activation."""
    conv = nn.Conv2D(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(conv, norm(outputs), *([activation()] if activation else []))
