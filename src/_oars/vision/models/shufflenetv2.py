"""ShuffleNet V2 (Ma et al., 2018)."""

from __future__ import annotations

from _oars import layers as nn
from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.ops.nn import channel_shuffle
from _oars.vision.layers import ConvNormActivation
from _oars.vision.models.parts import Classifier, MakeLayer
from _oars.vision.models.pretrained import variant

# By scale: the channels of the three stages and of the last convolution.
_CHANNELS = {
    0.25: (24, 48, 96, 512),
    0.33: (32, 64, 128, 512),
    0.5: (48, 96, 192, 1024),
    1.0: (116, 232, 464, 1024),
    1.5: (176, 352, 704, 1024),
    2.0: (224, 488, 976, 2048),  # the paper has 244, but Paddle's weights do not
}
_ACTIVATIONS = {"relu": nn.ReLU, "swish": nn.Swish, None: None}


def _pointwise(inputs: int, outputs: int, activation: MakeLayer | None) -> nn.Layer:
    return ConvNormActivation(inputs, outputs, 1, activation_layer=activation)


def _depthwise(channels: int, stride: int) -> nn.Layer:
    return ConvNormActivation(channels, channels, 3, stride, groups=channels, activation_layer=None)


class InvertedResidual(nn.Layer):
    """Convolves half of the channels, and interleaves them with the other half."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        stride: int,
        activation_layer: MakeLayer | None = nn.ReLU,
    ) -> None:
        super().__init__()
        half = out_channels // 2
        self._conv_pw = _pointwise(in_channels // 2, half, activation_layer)
        self._conv_dw = _depthwise(half, stride)
        self._conv_linear = _pointwise(half, half, activation_layer)

    def forward(self, inputs: Tensor) -> Tensor:
        kept, changed = ops.split(inputs, 2, 1)
        changed = self._conv_linear(self._conv_dw(self._conv_pw(changed)))
        return channel_shuffle(ops.concat([kept, changed], 1), 2)


class InvertedResidualDS(nn.Layer):
    """Downsamples all the channels in each of two branches, and interleaves the results."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        stride: int,
        activation_layer: MakeLayer | None = nn.ReLU,
    ) -> None:
        super().__init__()
        half = out_channels // 2
        self._conv_dw_1 = _depthwise(in_channels, stride)
        self._conv_linear_1 = _pointwise(in_channels, half, activation_layer)
        self._conv_pw_2 = _pointwise(in_channels, half, activation_layer)
        self._conv_dw_2 = _depthwise(half, stride)
        self._conv_linear_2 = _pointwise(half, half, activation_layer)

    def forward(self, inputs: Tensor) -> Tensor:
        first = self._conv_linear_1(self._conv_dw_1(inputs))
        second = self._conv_linear_2(self._conv_dw_2(self._conv_pw_2(inputs)))
        return channel_shuffle(ops.concat([first, second], 1), 2)


class ShuffleNetV2(Classifier):
    """16 blocks of cheap convolutions, with a shuffle of the channels after each.

    Args:
        scale: Sets the numbers of channels: 0.25, 0.33, 0.5, 1, 1.5 or 2.
        act: The activation: "relu", "swish" or None.
    """

    def __init__(
        self,
        scale: float = 1.0,
        act: str | None = "relu",
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__(num_classes, with_pool)
        if act not in _ACTIVATIONS:
            raise RuntimeError(f"ShuffleNetV2: act must be in {list(_ACTIVATIONS)}, got {act!r}")
        if scale not in _CHANNELS:
            raise NotImplementedError(
                f"ShuffleNetV2: scale must be in {list(_CHANNELS)}, got {scale}"
            )
        self.scale, activation, width = scale, _ACTIVATIONS[act], 24
        *widths, last = _CHANNELS[scale]
        self._conv1 = ConvNormActivation(3, width, 3, stride=2, activation_layer=activation)
        self._max_pool = nn.MaxPool2D(3, 2, padding=1)
        self._block_list = []
        for stage, count, outputs in zip((2, 3, 4), (4, 8, 4), widths):
            for n in range(1, count + 1):
                kind, stride = (InvertedResidualDS, 2) if n == 1 else (InvertedResidual, 1)
                block, width = kind(width, outputs, stride, activation), outputs
                self._block_list.append(self.add_sublayer(f"{stage}_{n}", block))
        self._last_conv = _pointwise(width, last, activation)
        if with_pool:
            self._pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self._out_c, self._fc = last, nn.Linear(last, num_classes)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._max_pool(self._conv1(inputs))
        for block in self._block_list:
            x = block(x)
        return self._classified(self._last_conv(x), "_pool2d_avg", "_fc")


shufflenet_v2_x0_25 = variant("shufflenet_v2_x0_25", ShuffleNetV2, scale=0.25)
shufflenet_v2_x0_33 = variant("shufflenet_v2_x0_33", ShuffleNetV2, scale=0.33)
shufflenet_v2_x0_5 = variant("shufflenet_v2_x0_5", ShuffleNetV2, scale=0.5)
shufflenet_v2_x1_0 = variant("shufflenet_v2_x1_0", ShuffleNetV2, scale=1.0)
shufflenet_v2_x1_5 = variant("shufflenet_v2_x1_5", ShuffleNetV2, scale=1.5)
shufflenet_v2_x2_0 = variant("shufflenet_v2_x2_0", ShuffleNetV2, scale=2.0)
shufflenet_v2_swish = variant("shufflenet_v2_swish", ShuffleNetV2, scale=1.0, act="swish")
