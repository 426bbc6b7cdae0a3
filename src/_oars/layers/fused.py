"""Layers that Paddle runs as one kernel. Here fusion is the compiler's job."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.layers.initializers import Constant
from _oars.ops.nn.fused.epilogues import fused_dropout_add, fused_linear
from _oars.ops.nn.fused.norms import fused_bias_dropout_residual_layer_norm


def norm_parameters(layer: Layer, size: int, scale_attr: Any, bias_attr: Any) -> tuple[Any, Any]:
    scale = layer.create_parameter([size], scale_attr, default_initializer=Constant(1.0))
    return scale, layer.create_parameter([size], bias_attr, is_bias=True)


class FusedLinear(Layer):
    """A linear map from `in_features` to `out_features`. Its weight is [inputs, outputs], or with
    `transpose_weight` the reverse.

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


class FusedDropoutAdd(Layer):
    """`dropout(x) + y`, with dropout's chance `p` and its `mode`.

    >>> oars.incubate.nn.FusedDropoutAdd(1.0)(oars.ones([1]), oars.ones([1])).item()
    1.0
    """

    def __init__(
        self, p: float = 0.5, mode: str = "upscale_in_train", name: str | None = None
    ) -> None:
        super().__init__()
        self.p, self.mode, self.name = p, mode, name

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        return fused_dropout_add(x, y, self.p, self.training, self.mode)

    def extra_repr(self) -> str:
        return f"p={self.p}, mode={self.mode}"


class FusedBiasDropoutResidualLayerNorm(Layer):
    """A call with `x` and `residual` gives `layer_norm(residual + dropout(x + bias))`, over a last
    axis of `embed_dim`.

    Args:
        dropout_rate: The chance that an element is dropped, in training.
        weight_attr: A `ParamAttr` for the norm's scale.
        bias_attr: One for both biases.
        epsilon: Added to the variance.
    """

    def __init__(
        self,
        embed_dim: int,
        dropout_rate: float = 0.5,
        weight_attr: Any = None,
        bias_attr: Any = None,
        epsilon: float = 1e-05,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.embed_dim, self.dropout_rate = embed_dim, dropout_rate
        self._epsilon, self.name = epsilon, name
        self.linear_bias = self.create_parameter([embed_dim], bias_attr, is_bias=True)
        self.ln_scale, self.ln_bias = norm_parameters(self, embed_dim, weight_attr, bias_attr)

    def forward(self, x: Tensor, residual: Tensor) -> Tensor:
        parameters = self.linear_bias, self.ln_scale, self.ln_bias
        return fused_bias_dropout_residual_layer_norm(
            x, residual, *parameters, self.dropout_rate, self._epsilon, self.training
        )
