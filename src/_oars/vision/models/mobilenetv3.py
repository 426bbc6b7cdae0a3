"""MobileNetV3 (Howard et al., 2019)."""

from __future__ import annotations

import functools
from typing import Any, NamedTuple

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor
from _oars.vision.models.parts import Classifier, MakeLayer, conv_unit, rounded_channels
from _oars.vision.models.pretrained import with_weights

__all__ = ["MobileNetV3Large", "MobileNetV3Small", "mobilenet_v3_large", "mobilenet_v3_small"]


class _Row(NamedTuple):
    """Of the paper's tables 1 and 2."""

    kernel: int
    expanded: int
    outputs: int
    excites: bool
    activation: MakeLayer
    stride: int = 1


_LARGE = [
    _Row(3, 16, 16, False, nn.ReLU),
    _Row(3, 64, 24, False, nn.ReLU, stride=2),
    _Row(3, 72, 24, False, nn.ReLU),
    _Row(5, 72, 40, True, nn.ReLU, stride=2),
    *[_Row(5, 120, 40, True, nn.ReLU)] * 2,
    _Row(3, 240, 80, False, nn.Hardswish, stride=2),
    _Row(3, 200, 80, False, nn.Hardswish),
    *[_Row(3, 184, 80, False, nn.Hardswish)] * 2,
    _Row(3, 480, 112, True, nn.Hardswish),
    _Row(3, 672, 112, True, nn.Hardswish),
    _Row(5, 672, 160, True, nn.Hardswish, stride=2),
    *[_Row(5, 960, 160, True, nn.Hardswish)] * 2,
]
_SMALL = [
    _Row(3, 16, 16, True, nn.ReLU, stride=2),
    _Row(3, 72, 24, False, nn.ReLU, stride=2),
    _Row(3, 88, 24, False, nn.ReLU),
    _Row(5, 96, 40, True, nn.Hardswish, stride=2),
    *[_Row(5, 240, 40, True, nn.Hardswish)] * 2,
    _Row(5, 120, 48, True, nn.Hardswish),
    _Row(5, 144, 48, True, nn.Hardswish),
    _Row(5, 288, 96, True, nn.Hardswish, stride=2),
    *[_Row(5, 576, 96, True, nn.Hardswish)] * 2,
]
_norm = functools.partial(nn.BatchNorm2D, momentum=0.99, epsilon=0.001)


class SqueezeExcitation(nn.Layer):
    """Scales each channel by a gate that sees the means of them all."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        squeezed = rounded_channels(channels // 4)
        self.avgpool = nn.AdaptiveAvgPool2D(1)
        self.fc1, self.fc2 = nn.Conv2D(channels, squeezed, 1), nn.Conv2D(squeezed, channels, 1)
        self.activation, self.scale_activation = nn.ReLU(), nn.Hardsigmoid()

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale_activation(self.fc2(self.activation(self.fc1(self.avgpool(x)))))


class InvertedResidual(nn.Layer):
    """As MobileNetV2's, with a gate in some. Its sublayers run in the order they were added."""

    def __init__(self, inputs: int, row: _Row, scale: float) -> None:
        super().__init__()
        wide, self.outputs = (rounded_channels(n * scale) for n in (row.expanded, row.outputs))
        self.use_res_connect = row.stride == 1 and inputs == self.outputs
        if wide != inputs:
            self.expand_conv = conv_unit(inputs, wide, 1, _norm, row.activation)
        self.bottleneck_conv = conv_unit(
            wide, wide, row.kernel, _norm, row.activation, row.stride, groups=wide
        )
        if row.excites:
            self.mid_se = SqueezeExcitation(wide)
        self.linear_conv = conv_unit(wide, self.outputs, 1, _norm, None)

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for layer in self.children():
            y = layer(y)
        return x + y if self.use_res_connect else y


class MobileNetV3(Classifier):
    _rows: list[_Row]
    _hidden: int

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.scale, self.last_channel = scale, rounded_channels(self._hidden * scale)
        width = rounded_channels(16 * scale)
        self.conv = conv_unit(3, width, 3, _norm, nn.Hardswish, stride=2)
        blocks = []
        for row in self._rows:
            blocks.append(InvertedResidual(width, row, scale))
            width = blocks[-1].outputs
        self.blocks = nn.Sequential(*blocks)
        self.lastconv_out_channels = 6 * width
        self.lastconv = conv_unit(width, 6 * width, 1, _norm, nn.Hardswish)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            hidden = nn.Linear(6 * width, self.last_channel), nn.Hardswish(), nn.Dropout(0.2)
            self.classifier = nn.Sequential(*hidden, nn.Linear(self.last_channel, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        return self._classified(self.lastconv(self.blocks(self.conv(x))), "avgpool", "classifier")


class MobileNetV3Small(MobileNetV3):
    """The form with 11 blocks. `scale` multiplies the numbers of channels."""

    _rows, _hidden = _SMALL, 1024


class MobileNetV3Large(MobileNetV3):
    """The form with 15 blocks."""

    _rows, _hidden = _LARGE, 1280


def mobilenet_v3_small(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV3:
    """A new `MobileNetV3Small`, which takes the keywords."""
    return with_weights(MobileNetV3Small(scale, **kwargs), pretrained, "mobilenet_v3_small", scale)


def mobilenet_v3_large(pretrained: bool = False, scale: float = 1.0, **kwargs: Any) -> MobileNetV3:
    """A new `MobileNetV3Large`, which takes the keywords."""
    return with_weights(MobileNetV3Large(scale, **kwargs), pretrained, "mobilenet_v3_large", scale)
