"""SqueezeNet (Iandola et al., 2016)."""

from __future__ import annotations

from _oars import layers as nn
from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.ops.nn import relu
from _oars.vision.models.parts import Classifier, dropout, wrapped_conv
from _oars.vision.models.pretrained import variant

_POOLED_AFTER = {"1.0": (3, 7), "1.1": (2, 4)}  # these fire modules


class MakeFire(nn.Layer):
    """A fire module: squeezes the channels, and expands them by 1 x 1 and 3 x 3 side by side."""

    def __init__(self, inputs: int, squeezed: int) -> None:
        super().__init__()
        self._conv = wrapped_conv(inputs, squeezed, 1)
        self._conv_path1 = wrapped_conv(squeezed, 4 * squeezed, 1)
        self._conv_path2 = wrapped_conv(squeezed, 4 * squeezed, 3)

    def forward(self, inputs: Tensor) -> Tensor:
        x = relu(self._conv(inputs))
        return relu(ops.concat([self._conv_path1(x), self._conv_path2(x)], 1))


class SqueezeNet(Classifier):
    """Eight fire modules, and a convolution for a head, so that it takes images of any size.

    Args:
        version: "1.0", or "1.1", which pools earlier and so computes less.
        with_pool: Whether the result is averaged over the image, or stays a map.
    """

    def __init__(self, version: str, num_classes: int = 1000, with_pool: bool = True) -> None:
        super().__init__(num_classes, with_pool)
        if version not in _POOLED_AFTER:  # Paddle asserts
            raise AssertionError(f"SqueezeNet: version must be '1.0' or '1.1', got {version!r}")
        self.version = version
        width, kernel, padding = (96, 7, 0) if version == "1.0" else (64, 3, 1)
        self._conv = nn.Conv2D(3, width, kernel, 2, padding)
        self._pool = nn.MaxPool2D(3, 2)
        for n, squeezed in enumerate((16, 16, 32, 32, 48, 48, 64, 64), 1):
            self.add_sublayer(f"_conv{n}", MakeFire(width, squeezed))
            width = 8 * squeezed
        self._drop = dropout(0.5)
        self._conv9 = nn.Conv2D(width, max(num_classes, 0), 1)
        self._avg_pool = nn.AdaptiveAvgPool2D(1)

    def forward(self, inputs: Tensor) -> Tensor:
        x = self._pool(relu(self._conv(inputs)))
        for n in range(1, 9):
            x = getattr(self, f"_conv{n}")(x)
            if n in _POOLED_AFTER[self.version]:
                x = self._pool(x)
        if self.num_classes > 0:
            x = self._conv9(self._drop(x))
        return self._avg_pool(relu(x)).flatten(1) if self.with_pool else x


squeezenet1_0 = variant("squeezenet1_0", SqueezeNet, version="1.0")
squeezenet1_1 = variant("squeezenet1_1", SqueezeNet, version="1.1")
