"""The layers that `QAT` and `PTQ` put into a model."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.layers.conv import Conv2D
from _oars.layers.linear import Linear
from _oars.quantization.base import QuanterFactory, instance
from _oars.quantization.converted import ConvertibleQuantedLayer
from _oars.quantization.replacing import Reweighted


def applied(layer: Layer | None, x: Tensor) -> Tensor:
    return x if layer is None else layer(x)


class _Quanted(ConvertibleQuantedLayer, Reweighted):
    """Quantizes the input and the weight.

    Args:
        layer: The one to replace, whose parameters it takes over.
        q_config: Has the factories of the quanters, as `activation` and `weight`.
    """

    def __init__(self, layer: Layer, q_config: Any) -> None:
        super().__init__()
        self._take_over(layer)
        self.weight_quanter = instance(q_config.weight, layer)
        self.activation_quanter = instance(q_config.activation, layer)

    def forward(self, input: Tensor) -> Tensor:
        x = applied(self.activation_quanter, input)
        return self._compute(applied(self.weight_quanter, self.weight), x)

    def weights_to_quanters(self) -> list[tuple[str, str]]:
        return [("weight", "weight_quanter")]

    def activation_quanters(self) -> list[str]:
        return ["activation_quanter"]


class QuantedLinear(_Quanted):
    """A `Linear` whose input and weight pass through quanters."""

    _kind = Linear


class QuantedConv2D(_Quanted):
    """A `Conv2D` whose input and weight pass through quanters."""

    _kind = Conv2D


class Stub(Layer):
    """Marks a tensor to be quantized, such as a function's input. Until then it passes it on.

    Args:
        observer: The factory of its quanter; by default, the config's for activations.
    """

    def __init__(self, observer: QuanterFactory | None = None) -> None:
        super().__init__()
        self._observer = observer

    def forward(self, input: Tensor) -> Tensor:
        return input


class QuanterStub(Layer):
    """Stands for the Stub `layer`, with its quanter or else that of `q_config`."""

    def __init__(self, layer: Stub, q_config: Any) -> None:
        super().__init__()
        self._observer = instance(layer._observer or q_config.activation, layer)

    def forward(self, input: Tensor) -> Tensor:
        return applied(self._observer, input)


class ObserveWrapper(Layer):
    """Calls the layer `observed`, with `observer` on its first input or, without `observe_input`,
    on its output."""

    def __init__(self, observer: Layer, observed: Layer, observe_input: bool = True) -> None:
        super().__init__()
        self._observer, self._observed, self._observe_input = observer, observed, observe_input

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if self._observe_input:
            return self._observed(self._observer(inputs[0]), *inputs[1:], **kwargs)
        return self._observer(self._observed(*inputs, **kwargs))
