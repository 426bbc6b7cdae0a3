"""MobileNet (Howard et al., 2017)."""

from __future__ import annotations

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor
from _oars.vision.layers import ConvNormActivation
from _oars.vision.models.parts import Classifier
from _oars.vision.models.pretrained import scaled_variant

# The paper's table 1: each block's output channels and stride.
_BLOCKS = {
    "conv2_1": (64, 1),
    "conv2_2": (128, 2),
    "conv3_1": (128, 1),
    "conv3_2": (256, 2),
    "conv4_1": (256, 1),
    "conv4_2": (512, 2),
    **{f"conv5_{n}": (512, 1) for n in range(1, 6)},
    "conv5_6": (1024, 2),
    "conv6": (1024, 1),
}


class DepthwiseSeparable(nn.Sequential):
    """Convolves each channel by itself, and then mixes the channels."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self._depthwise_conv = ConvNormActivation(inputs, inputs, 3, stride, groups=inputs)
        self._pointwise_conv = ConvNormActivation(inputs, outputs, 1)


class MobileNetV1(Classifier):
    """13 depthwise separable convolutions. `scale` multiplies the numbers of channels."""

    def __init__(self, scale: float = 1.0, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self.scale, width = scale, int(32 * scale)
        self.conv1 = ConvNormActivation(3, width, 3, stride=2)
        self.dwsl = []
        for name, (channels, stride) in _BLOCKS.items():
            inputs, width = width, int(channels * scale)
            self.dwsl.append(self.add_sublayer(name, DepthwiseSeparable(inputs, width, stride)))
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.fc = nn.Linear(width, num_classes)

    def forward(self, x: Tensor) -> Tensor:
        x = self.conv1(x)
        for block in self.dwsl:
            x = block(x)
        return self._classified(x, "pool2d_avg", "fc")


mobilenet_v1 = scaled_variant("mobilenet_v1", MobileNetV1, "mobilenetv1_")
