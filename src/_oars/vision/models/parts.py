"""What the models share."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor
from _oars.layers.initializers import Uniform

MakeLayer: TypeAlias = Callable[..., nn.Layer]


class Classifier(nn.Layer):
    """Features, a pooling and a head.

    Args:
        num_classes: How many logits there are for each image of `[3, height, width]`. If it is
            not positive, the model has no head and gives features.
        with_pool: Whether the last map of features is pooled to a fixed size.
    """

    def __init__(self, num_classes: int, with_pool: bool) -> None:
        super().__init__()
        self.num_classes, self.with_pool = num_classes, with_pool

    def _classified(self, features: Tensor, pool: str, head: str) -> Tensor:
        """`pool` and `head` name sublayers, which exist only if they are used."""
        if self.with_pool:
            features = getattr(self, pool)(features)
        return getattr(self, head)(features.flatten(1)) if self.num_classes > 0 else features


def rounded_channels(v: float, divisor: int = 8, min_value: int | None = None) -> int:
    """The nearest multiple of `divisor`, or the next if that would lose more than a tenth."""
    nearest = max(int(v + divisor / 2) // divisor * divisor, min_value or divisor)
    return nearest + divisor if nearest < 0.9 * v else nearest


def uniform(fan_in: float) -> Uniform:
    """Within `1 / sqrt(fan_in)` of 0."""
    return Uniform(-1 / math.sqrt(fan_in), 1 / math.sqrt(fan_in))


def dropout(p: float) -> nn.Dropout:
    """The older kind, which scales in inference. The published weights were trained with it."""
    return nn.Dropout(p, mode="downscale_in_infer")


def wrapped_conv(
    inputs: int, outputs: int, kernel: int, stride: int = 1, bias: bool = True
) -> nn.Sequential:
    """A convolution that keeps the size at stride 1, under the name that some keys have."""
    conv = nn.Conv2D(inputs, outputs, kernel, stride, kernel // 2, bias=bias)
    return nn.Sequential(("_conv", conv))
