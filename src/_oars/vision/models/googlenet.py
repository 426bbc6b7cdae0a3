"""GoogLeNet, the first Inception network (Szegedy et al., 2014)."""

from __future__ import annotations

import functools

from _oars import layers as nn
from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.ops.nn import relu
from _oars.vision.models.parts import Classifier, dropout, uniform, wrapped_conv
from _oars.vision.models.pretrained import variant

_conv = functools.partial(wrapped_conv, bias=False)


class Inception(nn.Layer):
    """Four branches side by side. The arguments are the columns of the paper's table 1."""

    def __init__(
        self, inputs: int, ones: int, to_3: int, threes: int, to_5: int, fives: int, pooled: int
    ) -> None:
        super().__init__()
        self._conv1 = _conv(inputs, ones, 1)
        self._conv3r, self._conv3 = _conv(inputs, to_3, 1), _conv(to_3, threes, 3)
        self._conv5r, self._conv5 = _conv(inputs, to_5, 1), _conv(to_5, fives, 5)
        self._pool, self._convprj = nn.MaxPool2D(3, 1, padding=1), _conv(inputs, pooled, 1)

    def forward(self, x: Tensor) -> Tensor:
        convolved = self._conv1(x), self._conv3(self._conv3r(x)), self._conv5(self._conv5r(x))
        return relu(ops.concat([*convolved, self._convprj(self._pool(x))], 1))


class GoogLeNet(Classifier):
    """Nine Inception modules. It gives three results: the main head's, and two from halfway.

    The two auxiliary heads need images of about 224 x 224.
    """

    def __init__(self, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        self._conv, self._pool = _conv(3, 64, 7, stride=2), nn.MaxPool2D(3, 2)
        self._conv_1, self._conv_2 = _conv(64, 64, 1), _conv(64, 192, 3)
        self._ince3a = Inception(192, 64, 96, 128, 16, 32, 32)
        self._ince3b = Inception(256, 128, 128, 192, 32, 96, 64)
        self._ince4a = Inception(480, 192, 96, 208, 16, 48, 64)
        self._ince4b = Inception(512, 160, 112, 224, 24, 64, 64)
        self._ince4c = Inception(512, 128, 128, 256, 24, 64, 64)
        self._ince4d = Inception(512, 112, 144, 288, 32, 64, 64)
        self._ince4e = Inception(528, 256, 160, 320, 32, 128, 128)
        self._ince5a = Inception(832, 256, 160, 320, 32, 128, 128)
        self._ince5b = Inception(832, 384, 192, 384, 48, 128, 128)
        if with_pool:
            self._pool_5 = nn.AdaptiveAvgPool2D(1)
            self._pool_o1, self._pool_o2 = nn.AvgPool2D(5, 3), nn.AvgPool2D(5, 3)
        if num_classes > 0:
            head = functools.partial(nn.Linear, 1024, num_classes, uniform(1024 / 3))
            hidden = functools.partial(nn.Linear, 1152, 1024, uniform(2048 / 3))
            self._drop, self._fc_out = dropout(0.4), head()
            self._conv_o1, self._fc_o1 = _conv(512, 128, 1), hidden()
            self._drop_o1, self._out1 = dropout(0.7), head()
            self._conv_o2, self._fc_o2 = _conv(528, 128, 1), hidden()
            self._drop_o2, self._out2 = dropout(0.7), head()

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x = self._pool(self._conv_2(self._conv_1(self._pool(self._conv(inputs)))))
        first = self._ince4a(self._pool(self._ince3b(self._ince3a(x))))
        second = self._ince4d(self._ince4c(self._ince4b(first)))
        x = self._ince5b(self._ince5a(self._pool(self._ince4e(second))))
        if self.with_pool:
            x, first, second = self._pool_5(x), self._pool_o1(first), self._pool_o2(second)
        if self.num_classes > 0:
            x = self._fc_out(self._drop(x).flatten(1))
            first = self._out1(self._drop_o1(relu(self._fc_o1(self._conv_o1(first).flatten(1)))))
            # With no activation, as in Paddle.
            second = self._out2(self._drop_o2(self._fc_o2(self._conv_o2(second).flatten(1))))
        return x, first, second


googlenet = variant("googlenet", GoogLeNet)
