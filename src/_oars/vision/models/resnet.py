"""Residual networks (He et al., 2015), with their wide and ResNeXt forms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor
from _oars.vision.models.parts import Classifier
from _oars.vision.models.pretrained import variant

_BLOCKS = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}


class _Block(nn.Layer):
    """Convolutions, each with its norm, and a shortcut around them all."""

    expansion: int
    _relu_after: int  # its place among the sublayers, as in Paddle

    def __init__(
        self,
        inplanes: int,
        planes: int,
        stride: int = 1,
        downsample: nn.Layer | None = None,
        groups: int = 1,
        base_width: int = 64,
        dilation: int = 1,
        norm_layer: Callable[[int], nn.Layer] | None = None,
    ) -> None:
        super().__init__()
        steps = self._steps(planes, stride, groups, base_width, dilation)
        for number, (channels, kernel, options) in enumerate(steps, 1):
            conv = nn.Conv2D(inplanes, channels, kernel, bias=False, **options)
            self.add_sublayer(f"conv{number}", conv)
            self.add_sublayer(f"bn{number}", (norm_layer or nn.BatchNorm2D)(channels))
            if number == self._relu_after:
                self.relu = nn.ReLU()
            inplanes = channels
        self.downsample, self.stride = downsample, stride

    @staticmethod
    def _steps(planes: int, stride: int, groups: int, width: int, dilation: int) -> list[Any]:
        """For each convolution: its output channels, its kernel size, and other arguments."""
        raise NotImplementedError

    def _residual(self, x: Tensor) -> Tensor:
        return self.bn2(self.conv2(self.relu(self.bn1(self.conv1(x)))))

    def forward(self, x: Tensor) -> Tensor:
        return self.relu(self._residual(x) + (x if self.downsample is None else self.downsample(x)))


class BasicBlock(_Block):
    """Two 3 x 3 convolutions."""

    expansion, _relu_after = 1, 1

    @staticmethod
    def _steps(planes: int, stride: int, groups: int, width: int, dilation: int) -> list[Any]:
        if dilation > 1:
            raise NotImplementedError(f"BasicBlock: dilation must be 1, got {dilation}")
        return [(planes, 3, {"stride": stride, "padding": 1}), (planes, 3, {"padding": 1})]


class BottleneckBlock(_Block):
    """A 3 x 3 convolution on few channels, between two of 1 x 1."""

    expansion, _relu_after = 4, 3

    @staticmethod
    def _steps(planes: int, stride: int, groups: int, width: int, dilation: int) -> list[Any]:
        neck = planes * width // 64 * groups
        options = {"stride": stride, "padding": dilation, "dilation": dilation, "groups": groups}
        return [(neck, 1, {}), (neck, 3, options), (planes * BottleneckBlock.expansion, 1, {})]

    def _residual(self, x: Tensor) -> Tensor:
        return self.bn3(self.conv3(self.relu(super()._residual(x))))


class ResNet(Classifier):
    """Four stages of residual blocks, each of which halves the size and doubles the channels.

    Args:
        block: `BasicBlock`, `BottleneckBlock`, or a class like them.
        depth: 18, 34, 50, 101 or 152, which sets how many blocks each stage has.
        width, groups: A bottleneck of the first stage has `groups` groups of `width` channels.
    """

    def __init__(
        self,
        block: type[_Block],
        depth: int = 50,
        width: int = 64,
        num_classes: int = 1000,
        with_pool: bool = True,
        groups: int = 1,
    ) -> None:
        super().__init__(num_classes, with_pool)
        if depth not in _BLOCKS:
            raise KeyError(f"ResNet: depth must be one of {list(_BLOCKS)}, got {depth}")
        self.groups, self.base_width, self.inplanes = groups, width, 64
        self._norm_layer: Callable[[int], nn.Layer] = nn.BatchNorm2D
        self.dilation = 1
        self.conv1 = nn.Conv2D(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2D(64)
        self.relu = nn.ReLU()
        self.maxpool = nn.MaxPool2D(3, stride=2, padding=1)
        for stage, count in enumerate(_BLOCKS[depth]):
            blocks = self._make_layer(block, 64 << stage, count, 2 if stage else 1)
            self.add_sublayer(f"layer{stage + 1}", blocks)
        if with_pool:
            self.avgpool = nn.AdaptiveAvgPool2D((1, 1))
        if num_classes > 0:
            self.fc = nn.Linear(self.inplanes, num_classes)

    def _make_layer(
        self, block: type[_Block], planes: int, blocks: int, stride: int = 1, dilate: bool = False
    ) -> nn.Sequential:
        """A stage, under Paddle's name since subclasses call it.

        With `dilate` it keeps the size, and the first block of each later stage dilates instead.
        """
        inputs, self.inplanes = self.inplanes, planes * block.expansion
        dilation, norm, shortcut = self.dilation, self._norm_layer, None
        if dilate:
            self.dilation, stride = dilation * stride, 1
        if stride != 1 or inputs != self.inplanes:
            projection = nn.Conv2D(inputs, self.inplanes, 1, stride, bias=False)
            shortcut = nn.Sequential(projection, norm(self.inplanes))
        first = block(
            inputs, planes, stride, shortcut, self.groups, self.base_width, dilation, norm
        )
        alike: Any = {"groups": self.groups, "base_width": self.base_width, "norm_layer": norm}
        return nn.Sequential(
            first, *(block(self.inplanes, planes, **alike) for _ in range(1, blocks))
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))
        return self._classified(
            self.layer4(self.layer3(self.layer2(self.layer1(x)))), "avgpool", "fc"
        )


def _variant(name: str, block: type[_Block], depth: int, **fixed: Any) -> Callable[..., ResNet]:
    return variant(name, ResNet, block=block, depth=depth, **fixed)


resnet18 = _variant("resnet18", BasicBlock, 18)
resnet34 = _variant("resnet34", BasicBlock, 34)
resnet50 = _variant("resnet50", BottleneckBlock, 50)
resnet101 = _variant("resnet101", BottleneckBlock, 101)
resnet152 = _variant("resnet152", BottleneckBlock, 152)
resnext50_32x4d = _variant("resnext50_32x4d", BottleneckBlock, 50, groups=32, width=4)
resnext50_64x4d = _variant("resnext50_64x4d", BottleneckBlock, 50, groups=64, width=4)
resnext101_32x4d = _variant("resnext101_32x4d", BottleneckBlock, 101, groups=32, width=4)
resnext101_64x4d = _variant("resnext101_64x4d", BottleneckBlock, 101, groups=64, width=4)
resnext152_32x4d = _variant("resnext152_32x4d", BottleneckBlock, 152, groups=32, width=4)
resnext152_64x4d = _variant("resnext152_64x4d", BottleneckBlock, 152, groups=64, width=4)
wide_resnet50_2 = _variant("wide_resnet50_2", BottleneckBlock, 50, width=128)
wide_resnet101_2 = _variant("wide_resnet101_2", BottleneckBlock, 101, width=128)
