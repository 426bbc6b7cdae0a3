"""Layers as functions, for Programs: each makes its parameters as it is called."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from _oars.engine.core.dim import is_known
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.ops import nn as F


def fc(
    x: Tensor | Sequence[Tensor],
    size: int,
    num_flatten_dims: int = 1,
    weight_attr: Any = None,
    bias_attr: Any = None,
    activation: str | None = None,
    name: str | None = None,
) -> Tensor:
    """A new linear layer over all but the first `num_flatten_dims` axes. Several inputs are summed.

    >>> oars.static.nn.fc(oars.ones([2, 3, 4]), 5, activation="tanh").shape
    paddle.Size([2, 5])
    """
    if activation is not None and not hasattr(F, activation):
        raise ValueError(f"fc: nn.functional has no activation {activation!r}")
    inputs = [x] if isinstance(x, Tensor) else list(x)
    attrs = weight_attr if isinstance(weight_attr, list) else [weight_attr] * len(inputs)
    layer, products = Layer(name or "fc", inputs[0].dtype), []
    for each, attr in zip(inputs, attrs, strict=True):
        features = each.dims[num_flatten_dims:]
        if not (num_flatten_dims and features and is_known(*features)):
            raise ValueError(
                f"fc: {list(each.shape)} needs known sizes after the first {num_flatten_dims}"
            )
        weight = layer.create_parameter([math.prod(features), size], attr)
        products.append(each.flatten(num_flatten_dims) @ weight)
    bias = layer.create_parameter([size], bias_attr, is_bias=True)
    result = sum(products[1:] if bias is None else [*products[1:], bias], products[0])
    return result if activation is None else getattr(F, activation)(result)
