"""Functions in the shape of layers, so that quantization finds them among a model's sublayers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from _oars import ops
from _oars.layers.base import Layer


class FloatFunctionalLayer(Layer):
    """A layer without parameters, whose call is that of one function."""

    def __init__(self) -> None:
        super().__init__()


def _layer_for(function: Callable[..., Any]) -> type:
    name = function.__name__
    doc = f"A layer whose call is `paddle.{name}`, with that function's arguments."
    members = {"forward": staticmethod(function), "__doc__": doc, "__module__": __name__}
    return type(name, (FloatFunctionalLayer,), members)


add = _layer_for(ops.add)
subtract = _layer_for(ops.subtract)
multiply = _layer_for(ops.multiply)
divide = _layer_for(ops.divide)
matmul = _layer_for(ops.matmul)
reshape = _layer_for(ops.reshape)
transpose = _layer_for(ops.transpose)
concat = _layer_for(ops.concat)
flatten = _layer_for(ops.flatten)
