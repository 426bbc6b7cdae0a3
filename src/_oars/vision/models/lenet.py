"""LeNet (LeCun et al., 1998)."""

from __future__ import annotations

from _oars import layers as nn
from _oars.engine.core.tensor import Tensor


class LeNet(nn.Layer):
    """Two convolutions and three linear layers, from `[N, 1, 28, 28]` to `[N, num_classes]`.

    If `num_classes` is not positive, it gives the map of features, `[N, 16, 5, 5]`.

    >>> LeNet()(oars.zeros([2, 1, 28, 28])).shape
    paddle.Size([2, 10])
    """

    def __init__(self, num_classes: int = 10) -> None:
        super().__init__()
        self.num_classes = num_classes
        convs = nn.Conv2D(1, 6, 3, padding=1), nn.Conv2D(6, 16, 5)
        self.features = nn.Sequential(
            *(each for conv in convs for each in (conv, nn.ReLU(), nn.MaxPool2D(2, 2)))
        )
        if num_classes > 0:
            self.fc = nn.Sequential(*map(nn.Linear, (400, 120, 84), (120, 84, num_classes)))

    def forward(self, inputs: Tensor) -> Tensor:
        features = self.features(inputs)
        return self.fc(features.flatten(1)) if self.num_classes > 0 else features
