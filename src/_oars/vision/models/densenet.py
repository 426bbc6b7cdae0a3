"""DenseNet (Huang et al., 2017)."""

from __future__ import annotations

from _oars import layers as nn
from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.vision.models import parts
from _oars.vision.models.pretrained import variant

# By depth: the growth rate, and how many layers each dense block has.
_DESIGNS = {
    121: (32, [6, 12, 24, 16]),
    161: (48, [6, 12, 36, 24]),
    169: (32, [6, 12, 32, 32]),
    201: (32, [6, 12, 48, 32]),
    264: (32, [6, 12, 64, 48]),
}


def _preactivated(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        ("_batch_norm", nn.BatchNorm(inputs, act="relu")),
        ("_conv", nn.Conv2D(inputs, outputs, kernel, padding=kernel // 2, bias=False)),
    )


class DenseLayer(nn.Layer):
    """Appends `growth_rate` new channels to its input."""

    def __init__(self, num_channels: int, growth_rate: int, bn_size: int, dropout: float) -> None:
        super().__init__()
        self.dropout = dropout
        self.bn_ac_func1 = _preactivated(num_channels, bn_size * growth_rate, 1)
        self.bn_ac_func2 = _preactivated(bn_size * growth_rate, growth_rate, 3)
        if dropout:
            self.dropout_func = parts.dropout(dropout)

    def forward(self, input: Tensor) -> Tensor:
        new = self.bn_ac_func2(self.bn_ac_func1(input))
        return ops.concat([input, self.dropout_func(new) if self.dropout else new], 1)


class DenseNet(parts.Classifier):
    """Four dense blocks, in which each layer reads the results of all those before it.

    Args:
        layers: The depth: 121, 161, 169, 201 or 264.
        bn_size: How many times as wide as a layer's result its bottleneck is.
        dropout: The probability of dropping each element of a layer's result.
    """

    def __init__(
        self,
        layers: int = 121,
        bn_size: int = 4,
        dropout: float = 0.0,
        num_classes: int = 1000,
        with_pool: bool = True,
    ) -> None:
        super().__init__(num_classes, with_pool)
        if layers not in _DESIGNS:  # Paddle asserts
            raise AssertionError(f"DenseNet: layers must be one of {list(_DESIGNS)}, got {layers}")
        growth, counts = _DESIGNS[layers]
        self.block_config, width = list(counts), 2 * growth
        self.conv1_func = nn.Sequential(
            ("_conv", nn.Conv2D(3, width, 7, stride=2, padding=3, bias=False)),
            ("_batch_norm", nn.BatchNorm(width, act="relu")),
        )
        self.pool2d_max = nn.MaxPool2D(3, 2, padding=1)
        self.dense_block_func_list, self.transition_func_list = [], []
        for stage, count in enumerate(counts, 2):
            self.dense_block_func_list.append(block := nn.Sequential())
            self.add_sublayer(f"db_conv_{stage}", block)
            for n in range(1, count + 1):
                block.add_sublayer(f"conv{stage}_{n}", DenseLayer(width, growth, bn_size, dropout))
                width += growth
            if stage < 5:
                halving = nn.Sequential(
                    ("conv_ac_func", _preactivated(width, width // 2, 1)),
                    ("pool2d_avg", nn.AvgPool2D(2, 2)),
                )
                self.transition_func_list.append(self.add_sublayer(f"tr_conv{stage}_blk", halving))
                width //= 2
        self.batch_norm = nn.BatchNorm(width, act="relu")
        if with_pool:
            self.pool2d_avg = nn.AdaptiveAvgPool2D(1)
        if num_classes > 0:
            self.out = nn.Linear(width, num_classes, parts.uniform(width))

    def forward(self, input: Tensor) -> Tensor:
        x = self.pool2d_max(self.conv1_func(input))
        for block, transition in zip(self.dense_block_func_list, self.transition_func_list):
            x = transition(block(x))
        x = self.batch_norm(self.dense_block_func_list[-1](x))
        return self._classified(x, "pool2d_avg", "out")


densenet121, densenet161, densenet169, densenet201, densenet264 = (
    variant(f"densenet{depth}", DenseNet, layers=depth) for depth in _DESIGNS
)
