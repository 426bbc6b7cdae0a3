"""Layers that Paddle runs as one kernel. Here fusion is the compiler's job."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.ops import matmul


def fused_matmul_bias(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    transpose_x: bool = False,
    transpose_y: bool = False,
    name: str | None = None,
) -> Tensor:
    """`matmul`, plus `bias`.

    >>> fused_matmul_bias(oars.ones([2, 1]), oars.ones([2, 1]), oars.ones([1]), True).item()
    3.0
    """
    product = matmul(x, y, transpose_x, transpose_y)
    return product if bias is None else product + bias


def fused_linear(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    transpose_weight: bool = False,
    name: str | None = None,
) -> Tensor:
    """`linear`, whose weight may be given as [out_features, in_features]."""
    return fused_matmul_bias(x, weight, bias, transpose_y=transpose_weight)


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
