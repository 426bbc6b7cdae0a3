"""Inception-v3 (Szegedy et al., 2015), without its auxiliary head."""

from __future__ import annotations

from typing import Any

from _oars import layers as nn
from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.vision.layers import ConvNormActivation
from _oars.vision.models.parts import Classifier, dropout, uniform
from _oars.vision.models.pretrained import variant

_ROW, _COLUMN = (1, 7), (7, 1)
_HALVING = 3, 2, 0  # kernel, stride and padding


class InceptionStem(nn.Layer):
    def __init__(self) -> None:
        super().__init__()
        self.conv_1a_3x3 = ConvNormActivation(3, 32, *_HALVING)
        self.conv_2a_3x3 = ConvNormActivation(32, 32, 3, padding=0)
        self.conv_2b_3x3 = ConvNormActivation(32, 64, 3)
        self.max_pool = nn.MaxPool2D(*_HALVING)
        self.conv_3b_1x1 = ConvNormActivation(64, 80, 1)
        self.conv_4a_3x3 = ConvNormActivation(80, 192, 3, padding=0)

    def forward(self, x: Tensor) -> Tensor:
        x = self.max_pool(self.conv_2b_3x3(self.conv_2a_3x3(self.conv_1a_3x3(x))))
        return self.max_pool(self.conv_4a_3x3(self.conv_3b_1x1(x)))


class _Inception(nn.Layer):
    """Branches side by side, whose results are joined along the channels."""

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self._inputs = inputs
        # By name: the sublayers that a branch runs in turn, and those that then share its result.
        self._branches: list[tuple[list[str], list[str]]] = []

    def _convolve(self, name: str, *steps: tuple[Any, ...], forks: bool = False) -> None:
        """A step is a convolution's output channels and window. A fork is 1 x 3 beside 3 x 1."""
        names = [f"{name}_{n + 1}" for n in range(len(steps))] if forks or steps[1:] else [name]
        width = self._inputs
        for each, step in zip(names, steps):
            self.add_sublayer(each, ConvNormActivation(width, *step))
            width = step[0]
        prongs = [f"{name}_{len(steps) + 1}{letter}" for letter in "ab"] if forks else []
        for each, kernel in zip(prongs, [(1, 3), (3, 1)]):
            self.add_sublayer(each, ConvNormActivation(width, width, kernel))
        self._branches.append((names, prongs))

    def _average(self, outputs: int) -> None:
        self.branch_pool = nn.AvgPool2D(3, 1, padding=1, exclusive=False)
        self.branch_pool_conv = ConvNormActivation(self._inputs, outputs, 1)
        self._branches.append((["branch_pool", "branch_pool_conv"], []))

    def _halve(self) -> None:
        self.add_sublayer("branch_pool", nn.MaxPool2D(*_HALVING))
        self._branches.append((["branch_pool"], []))

    def forward(self, x: Tensor) -> Tensor:
        results = []
        for names, prongs in self._branches:
            y = x
            for name in names:
                y = getattr(self, name)(y)
            results += [getattr(self, name)(y) for name in prongs] or [y]
        return ops.concat(results, 1)


class InceptionA(_Inception):
    def __init__(self, num_channels: int, pool_features: int) -> None:
        super().__init__(num_channels)
        self._convolve("branch1x1", (64, 1))
        self._convolve("branch5x5", (48, 1), (64, 5))
        self._convolve("branch3x3dbl", (64, 1), (96, 3), (96, 3))
        self._average(pool_features)


class InceptionB(_Inception):
    def __init__(self, num_channels: int) -> None:
        super().__init__(num_channels)
        self._convolve("branch3x3", (384, *_HALVING))
        self._convolve("branch3x3dbl", (64, 1), (96, 3), (96, *_HALVING))
        self._halve()


class InceptionC(_Inception):
    def __init__(self, num_channels: int, channels_7x7: int) -> None:
        super().__init__(num_channels)
        narrow, row, column = ((channels_7x7, kernel) for kernel in (1, _ROW, _COLUMN))
        self._convolve("branch1x1", (192, 1))
        self._convolve("branch7x7", narrow, row, (192, _COLUMN))
        self._convolve("branch7x7dbl", narrow, column, row, column, (192, _ROW))
        self._average(192)


class InceptionD(_Inception):
    def __init__(self, num_channels: int) -> None:
        super().__init__(num_channels)
        self._convolve("branch3x3", (192, 1), (320, *_HALVING))
        self._convolve("branch7x7x3", (192, 1), (192, _ROW), (192, _COLUMN), (192, *_HALVING))
        self._halve()


class InceptionE(_Inception):
    def __init__(self, num_channels: int) -> None:
        super().__init__(num_channels)
        self._convolve("branch1x1", (320, 1))
        self._convolve("branch3x3", (384, 1), forks=True)
        self._convolve("branch3x3dbl", (448, 1), (384, 3), forks=True)
        self._average(192)


class InceptionV3(Classifier):
    """Eleven Inception modules with factored convolutions, for images of 75 x 75 or more.

    The published weights are for 299 x 299.
    """

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        # The input channels of each kind of module and, for two kinds, a width within it.
        self.layers_config: dict[str, list[Any]] = {
            "inception_a": [[192, 256, 288], [32, 64, 64]],
            "inception_b": [288],
            "inception_c": [[768] * 4, [128, 160, 160, 192]],
            "inception_d": [768],
            "inception_e": [1280, 2048],
        }
        a, b, c, d, e = self.layers_config.values()
        self.inception_stem = InceptionStem()
        self.inception_block_list = nn.LayerList(
            [
                *map(InceptionA, *a),
                *map(InceptionB, b),
                *map(InceptionC, *c),
                *map(InceptionD, d),
                *map(InceptionE, e),
            ]
        )
        if with_pool:
            self.avg_pool = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.dropout, self.fc = dropout(0.2), nn.Linear(2048, num_classes, uniform(2048))

    def forward(self, x: Tensor) -> Tensor:
        x = self.inception_stem(x)
        for block in self.inception_block_list:
            x = block(x)
        if self.with_pool:
            x = self.avg_pool(x)
        return self.fc(self.dropout(x.reshape([-1, 2048]))) if self.num_classes > 0 else x


inception_v3 = variant("inception_v3", InceptionV3)
