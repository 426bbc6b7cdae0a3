"""AlexNet (Krizhevsky et al., 2012), in its later form for one device."""

from __future__ import annotations

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor
from _oars.ops.nn import relu
from _oars.vision.models.parts import dropout, uniform
from _oars.vision.models.pretrained import variant


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1, padding: int = 1) -> nn.Conv2D:
    fill = uniform(inputs * kernel**2)
    return nn.Conv2D(inputs, outputs, kernel, stride, padding, weight_attr=fill, bias_attr=fill)


class ConvPoolLayer(nn.Layer):
    def __init__(self, conv: nn.Conv2D) -> None:
        super().__init__()
        self.relu, self._conv, self._pool = nn.ReLU(), conv, nn.MaxPool2D(3, 2)

    def forward(self, inputs: Tensor) -> Tensor:
        return self._pool(self.relu(self._conv(inputs)))


class AlexNet(nn.Layer):
    """Five convolutions and three linear layers, from `[N, 3, 224, 224]` to `[N, num_classes]`.

    If `num_classes` is not positive, it gives the map of features, and takes other sizes too.
    """

    def __init__(self, num_classes: int = 1000) -> None:
        super().__init__()
        self.num_classes = num_classes
        self._conv1 = ConvPoolLayer(_conv(3, 64, 11, stride=4, padding=2))
        self._conv2 = ConvPoolLayer(_conv(64, 192, 5, padding=2))
        self._conv3, self._conv4 = _conv(192, 384, 3), _conv(384, 256, 3)
        self._conv5 = ConvPoolLayer(_conv(256, 256, 3))
        if num_classes > 0:
            fill = uniform(features := 256 * 6 * 6)
            self._drop1, self._fc6 = dropout(0.5), nn.Linear(features, 4096, fill, fill)
            self._drop2, self._fc7 = dropout(0.5), nn.Linear(4096, 4096, fill, fill)
            self._fc8 = nn.Linear(4096, num_classes, fill, fill)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._conv2(self._conv1(inputs))
        x = self._conv5(relu(self._conv4(relu(self._conv3(x)))))
        if self.num_classes <= 0:
            return x
        x = relu(self._fc6(self._drop1(x.flatten(1))))
        return self._fc8(relu(self._fc7(self._drop2(x))))


alexnet = variant("alexnet", AlexNet)
