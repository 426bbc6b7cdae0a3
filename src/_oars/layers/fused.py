"""Layers that Paddle runs as one kernel. Here fusion is the compiler's job."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.ops.nn.linear import linear


def fused_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    transpose_weight: bool = False,
    name: str | None = None,
) -> Tensor:
    """`linear`, whose weight may be given as [out_features, in_features]."""
    return linear(x, weight.t() if transpose_weight else weight, bias)


class FusedLinear(Layer):
    """`Linear`, whose weight is [out_features, in_features] with `transpose_weight`.

    >>> oars.incubate.nn.FusedLinear(3, 2, transpose_weight=True)(oars.ones([5, 3])).shape
    paddle.Size([5, 2])
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        transpose_weight: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__()
        shape = [out_features, in_features] if transpose_weight else [in_features, out_features]
        self.weight = self.create_parameter(shape, weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)
        self.transpose_weight, self.name = transpose_weight, name

    def forward(self, input: Tensor) -> Tensor:
        return fused_linear(input, self.weight, self.bias, self.transpose_weight)
