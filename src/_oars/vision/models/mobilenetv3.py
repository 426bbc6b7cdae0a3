"""MobileNetV3 (Howard et al., 2019)."""

from __future__ import annotations

import functools
from collections.abc import Sequence

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor
from _oars.vision.layers import ConvNormActivation
from _oars.vision.models.parts import Classifier, MakeLayer, rounded_channels
from _oars.vision.models.pretrained import scaled_variant

# The paper's tables 1 and 2: kernel, expanded and output channels, gate, activation and stride.
_LARGE = [
    (3, 16, 16, False, "relu", 1),
    (3, 64, 24, False, "relu", 2),
    (3, 72, 24, False, "relu", 1),
    (5, 72, 40, True, "relu", 2),
    *[(5, 120, 40, True, "relu", 1)] * 2,
    (3, 240, 80, False, "hardswish", 2),
    (3, 200, 80, False, "hardswish", 1),
    *[(3, 184, 80, False, "hardswish", 1)] * 2,
    (3, 480, 112, True, "hardswish", 1),
    (3, 672, 112, True, "hardswish", 1),
    (5, 672, 160, True, "hardswish", 2),
    *[(5, 960, 160, True, "hardswish", 1)] * 2,
]
_SMALL = [
    (3, 16, 16, True, "relu", 2),
    (3, 72, 24, False, "relu", 2),
    (3, 88, 24, False, "relu", 1),
    (5, 96, 40, True, "hardswish", 2),
    *[(5, 240, 40, True, "hardswish", 1)] * 2,
    (5, 120, 48, True, "hardswish", 1),
    (5, 144, 48, True, "hardswish", 1),
    (5, 288, 96, True, "hardswish", 2),
    *[(5, 576, 96, True, "hardswish", 1)] * 2,
]
_norm = functools.partial(nn.BatchNorm2D, momentum=0.99, epsilon=0.001)
_ACTIVATIONS = {"relu": nn.ReLU, "hardswish": nn.Hardswish, None: None}


class SqueezeExcitation(nn.Layer):
    """Scales each channel by a gate that sees the means of them all."""

    def __init__(
        self,
        input_channels: int,
        squeeze_channels: int,
        activation: MakeLayer = nn.ReLU,
        scale_activation: MakeLayer = nn.Sigmoid,
    ) -> None:
        super().__init__()
        self.avgpool = nn.AdaptiveAvgPool2D(1)
        self.fc1 = nn.Conv2D(input_channels, squeeze_channels, 1)
        self.fc2 = nn.Conv2D(squeeze_channels, input_channels, 1)
        self.activation, self.scale_activation = activation(), scale_activation()

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale_activation(self.fc2(self.activation(self.fc1(self.avgpool(x)))))


class InvertedResidualConfig:
    """A row of the paper's tables, with its channels multiplied by `scale`."""

    def __init__(
        self,
        in_channels: int,
        kernel: int,
        expanded_channels: int,
        out_channels: int,
        use_se: bool,
        activation: str | None,
        stride: int,
        scale: float = 1.0,
    ) -> None:
        self.in_channels, self.expanded_channels, self.out_channels = (
            rounded_channels(n * scale) for n in (in_channels, expanded_channels, out_channels)
        )
        self.kernel, self.use_se, self.stride = kernel, use_se, stride
        self.activation_layer = _ACTIVATIONS[activation]


class InvertedResidual(nn.Layer):
    """As MobileNetV2's, with a gate in some. Its sublayers run in the order they were added."""

    def __init__(
        self,
        in_channels: int,
        expanded_channels: int,
        out_channels: int,
        filter_size: int,
        stride: int,
        use_se: bool,
        activation_layer: MakeLayer | None,
        norm_layer: MakeLayer,
    ) -> None:
        super().__init__()
        wide = expanded_channels
        unit = functools.partial(
            ConvNormActivation, norm_layer=norm_layer, activation_layer=activation_layer
        )
        self.use_res_connect = stride == 1 and in_channels == out_channels
        self.use_se, self.expand = use_se, wide != in_channels
        if self.expand:
            self.expand_conv = unit(in_channels, wide, 1)
        self.bottleneck_conv = unit(wide, wide, filter_size, stride, groups=wide)
        if use_se:
            squeezed = rounded_channels(wide // 4)
            self.mid_se = SqueezeExcitation(wide, squeezed, scale_activation=nn.Hardsigmoid)
        self.linear_conv = unit(wide, out_channels, 1, activation_layer=None)

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for layer in self.children():
            y = layer(y)
        return x + y if self.use_res_connect else y


class MobileNetV3(Classifier):
    """A block for each row of `config`, and a head with `last_channel` hidden features."""

    def __init__(
        self,
        config: Sequence[InvertedResidualConfig],
        last_channel: int,
        scale: float = 1.0,
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__(num_classes, with_pool)
        self.config, self.last_channel, self.scale = config, last_channel, scale
        self.firstconv_in_channels = first = config[0].in_channels
        self.lastconv_in_channels = last = config[-1].in_channels
        self.lastconv_out_channels = 6 * last
        unit = functools.partial(
            ConvNormActivation, norm_layer=_norm, activation_layer=nn.Hardswish
        )
        self.conv = unit(3, first, 3, stride=2)
        self.blocks = nn.Sequential(*map(_block, config))
        self.lastconv = unit(last, 6 * last, 1)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            hidden = nn.Linear(6 * last, last_channel), nn.Hardswish(), nn.Dropout(0.2)
            self.classifier = nn.Sequential(*hidden, nn.Linear(last_channel, num_classes))

    def forward(self, x: Tensor) -> Tensor:
        return self._classified(self.lastconv(self.blocks(self.conv(x))), "avgpool", "classifier")


def _block(row: InvertedResidualConfig) -> InvertedResidual:
    channels = row.in_channels, row.expanded_channels, row.out_channels
    return InvertedResidual(
        *channels, row.kernel, row.stride, row.use_se, row.activation_layer, _norm
    )


class _Published(MobileNetV3):
    _rows: Sequence[tuple[int, int, int, bool, str, int]]
    _hidden: int

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        inputs = [16, *(row[2] for row in self._rows)]
        config = [InvertedResidualConfig(n, *row, scale) for n, row in zip(inputs, self._rows)]
        hidden = rounded_channels(self._hidden * scale)
        super().__init__(config, hidden, scale, num_classes, with_pool)


class MobileNetV3Small(_Published):
    """11 inverted residual blocks, most with gates. `scale` multiplies the numbers of channels."""

    _rows, _hidden = _SMALL, 1024


class MobileNetV3Large(_Published):
    """15 inverted residual blocks, some with gates. `scale` multiplies the numbers of channels."""

    _rows, _hidden = _LARGE, 1280


mobilenet_v3_small = scaled_variant("mobilenet_v3_small", MobileNetV3Small, "mobilenet_v3_small_x")
mobilenet_v3_large = scaled_variant("mobilenet_v3_large", MobileNetV3Large, "mobilenet_v3_large_x")
