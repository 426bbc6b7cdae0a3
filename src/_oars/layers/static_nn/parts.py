"""What the layer functions share."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.dim import is_known
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.ops import nn as F
from _oars.utils.docstrings import arguments_of

_OLD_NAMES = {"hard_swish": "hardswish", "hard_sigmoid": "hardsigmoid", "logsigmoid": "log_sigmoid"}


class Maker:
    """Makes one call's parameters, under the user's `name` or a numbered one of its `kind`."""

    def __init__(self, kind: str, name: str | None, dtype: DTypeLike) -> None:
        self._kind, self._layer = kind, Layer(kind, dtype)
        self._layer._full_name = name or self._layer._full_name

    def weight(self, shape: Shape, attr: Any, initializer: Any = None) -> Any:
        return self._layer.create_parameter(self.known(shape), attr, None, False, initializer)

    def bias(self, shape: Shape, attr: Any) -> Any:
        return self._layer.create_parameter(self.known(shape), attr, is_bias=True)

    def known(self, shape: Shape) -> Shape:
        if not is_known(*shape):
            raise ValueError(f"{self._kind}: its parameters need known sizes, got {list(shape)}")
        return shape

    def activated(self, x: Tensor, act: str | None) -> Tensor:
        if act is not None and not hasattr(F, _OLD_NAMES.get(act, act)):
            raise ValueError(f"{self._kind}: nn.functional has no activation {act!r}")
        return x if act is None else getattr(F, _OLD_NAMES.get(act, act))(x)


def _shared() -> None:
    """What these mean in any layer function.

    Args:
        param_attr: A `ParamAttr`, an initializer or a name for the weight.
        act, activation: The name of a function of `nn.functional` to apply last, such as "relu".
        name: The start of the parameters' names.
        epsilon: Added to the variance before its root is taken.
        data_layout: "NCHW" if the channels are the second axis, or "NHWC" if they are the last.
    """


layer_function = arguments_of(_shared)
