"""Folding a batch norm into the layer before it, so that the weight is quantized as it is used."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import Any

from _oars import layers, ops
from _oars.layers.base import Layer
from _oars.ops.nn.spatial import along

# The axis of the weight that has the norm's channels.
_AXES = {(layers.Conv2D, layers.BatchNorm2D): 0, (layers.Linear, layers.BatchNorm1D): 1}


def _folded(layer: Any, norm: Any) -> Layer:
    if (axis := _AXES.get((type(layer), type(norm)))) is None:
        found = f"{type(layer).__name__} and {type(norm).__name__}"
        raise TypeError(f"fuse_layers: only a Conv2D or a Linear takes in its norm, got {found}")
    if layer.training or norm.training:
        raise NotImplementedError("fuse_layers: the layers must be in eval mode")
    layer, gain = copy.deepcopy(layer), (norm._variance + norm._epsilon).rsqrt()
    gain = gain if norm.weight is None else gain * norm.weight
    if layer.bias is None:
        layer.bias = layer.create_parameter(gain.dims, dtype=layer.weight.dtype, is_bias=True)
        layer.bias.set_value(ops.zeros_like(layer.bias))  # whatever the global initializer
    bias = (layer.bias - norm._mean) * gain
    layer.bias.set_value(bias if norm.bias is None else bias + norm.bias)
    layer.weight.set_value(layer.weight * along(gain, axis, layer.weight.ndim))
    return layer


def fuse_layers(
    model: Layer, layers_to_fuse: Sequence[Sequence[str]], inplace: bool = False
) -> Layer:
    """A copy of `model` or, if `inplace`, itself, in which some batch norms are identities.

    Args:
        layers_to_fuse: Pairs of dotted paths: a `Conv2D` or `Linear`, and the norm of its output.
    """
    model = model if inplace else copy.deepcopy(model)
    for first, second in layers_to_fuse:
        model.set_sublayer(first, _folded(model.get_sublayer(first), model.get_sublayer(second)))
        model.set_sublayer(second, layers.Identity().eval())
    return model
