"""The fully connected layer."""

from __future__ import annotations

from typing import Any

from oars.engine.core.tensor import Tensor
from oars.nn.functional.linear import linear
from oars.nn.layer.base import Layer

__all__ = ["Linear"]


class Linear(Layer):
    """`x @ weight + bias`. The weight is [in_features, out_features].

    >>> oars.nn.Linear(3, 2)(oars.ones([5, 3])).shape
    paddle.Size([5, 2])
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        weight_attr: Any = None,
        bias_attr: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__()
        self.weight = self.create_parameter([in_features, out_features], weight_attr)
        self.bias = self.create_parameter([out_features], bias_attr, is_bias=True)
        self.name = name

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        (inputs, outputs), dtype = self.weight.dims, self.weight.dtype.label
        return f"in_features={inputs}, out_features={outputs}, dtype={dtype}"
