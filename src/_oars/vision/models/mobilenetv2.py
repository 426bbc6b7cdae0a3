"""MobileNetV2 (Sandler et al., 2018)."""

from __future__ import annotations

import functools

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor
from _oars.vision.layers import ConvNormActivation
from _oars.vision.models.parts import Classifier, MakeLayer, rounded_channels
from _oars.vision.models.pretrained import scaled_variant

# The paper's table 2: expansion, channels, blocks, and the first block's stride.
_STAGES = [
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
]
_unit = functools.partial(ConvNormActivation, activation_layer=nn.ReLU6)


class InvertedResidual(nn.Layer):
    """Widens, convolves each channel by itself, and narrows again."""

    def __init__(
        self,
        inp: int,
        oup: int,
        stride: int,
        expand_ratio: float,
        norm_layer: MakeLayer = nn.BatchNorm2D,
    ) -> None:
        super().__init__()
        wide = round(inp * expand_ratio)
        self.stride, self.use_res_connect = stride, stride == 1 and inp == oup
        self.conv = nn.Sequential(
            *([_unit(inp, wide, 1, norm_layer=norm_layer)] if expand_ratio != 1 else []),
            _unit(wide, wide, 3, stride=stride, groups=wide, norm_layer=norm_layer),
            nn.Conv2D(wide, oup, 1, bias=False),
            norm_layer(oup),
        )

    def forward(self, x: Tensor) -> Tensor:
        y = self.conv(x)
        return x + y if self.use_res_connect else y


class MobileNetV2(Classifier):
    """17 inverted residual blocks. `scale` multiplies the numbers of channels."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        width = rounded_channels(32 * scale)
        layers: list[nn.Layer] = [_unit(3, width, 3, stride=2)]
        for expansion, channels, count, first_stride in _STAGES:
            for stride in [first_stride] + [1] * (count - 1):
                inputs, width = width, rounded_channels(channels * scale)
                layers.append(InvertedResidual(inputs, width, stride, expansion))
        self.last_channel = last = rounded_channels(1280 * max(scale, 1))
        self.features = nn.Sequential(*layers, _unit(width, last, 1))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.classifier = nn.Sequential(nn.Dropout(0.2), nn.Linear(last, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        return self._classified(self.features(x), "pool2d_avg", "classifier")


mobilenet_v2 = scaled_variant("mobilenet_v2", MobileNetV2, "mobilenetv2_")
