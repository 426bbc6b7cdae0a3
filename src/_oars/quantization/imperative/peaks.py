"""Layers that quantize by the largest magnitude, or only measure it."""

from __future__ import annotations

from typing import Any

from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.ops.nn.fake_quantization import fake_quantize, highest_level, peaks
from _oars.quantization.statistics import MovingPeak, agreed, keep, named_constant
from _oars.utils.docstrings import arguments_of


class FakeQuantAbsMax(Layer):
    """Rounds its input to levels, of which the highest is that input's largest magnitude.

    Args:
        name: What the names of its parameters start with.
        quant_bits: The bits of a level, with its sign.
        dtype: That of the scale.
        quant_on_weight: Whether to keep the last scale of training, as the parameter `_scale`.
        reduce_type: "max" takes the largest magnitude over all ranks.
    """

    _quant_axis = -1

    def __init__(
        self,
        name: str | None = None,
        quant_bits: int = 8,
        dtype: DTypeLike = "float32",
        quant_on_weight: bool = False,
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        self._name, self._quant_bits, self._reduce_type = name, quant_bits, reduce_type
        self._scale = self._new_scale(1, 0.001, dtype) if quant_on_weight else None

    def _new_scale(self, size: Any, value: float, dtype: DTypeLike) -> Any:
        return named_constant(self, f"{self._name or 'quant_dequant'}.scale", [size], value, dtype)

    def forward(self, input: Tensor) -> Tensor:
        scale = agreed(peaks(input, self._quant_axis), self._reduce_type)
        if self.training and self._scale is not None:
            keep(self._scale, scale)
        return fake_quantize(input, scale, highest_level(self._quant_bits), self._quant_axis)


class FakeQuantChannelWiseAbsMax(FakeQuantAbsMax):
    """Rounds each channel of a weight to levels of its own, up to its largest magnitude.

    Args:
        channel_num: The weight's size along `quant_axis`, the axis of its channels.
        quant_on_weight: Must be True, as in Paddle.
    """

    def __init__(
        self,
        name: str | None = None,
        channel_num: int | None = None,
        quant_bits: int = 8,
        quant_axis: int = 0,
        dtype: DTypeLike = "float32",
        quant_on_weight: bool = False,
        reduce_type: str | None = None,
    ) -> None:
        if not quant_on_weight or channel_num is None:
            raise AssertionError(
                "FakeQuantChannelWiseAbsMax: only for weights, with quant_on_weight and channel_num"
            )
        super().__init__(name, quant_bits, dtype, False, reduce_type)
        self._quant_axis, self._scale = quant_axis, self._new_scale(channel_num, 0, dtype)


@arguments_of(FakeQuantAbsMax)
class FakeQuantMovingAverageAbsMax(MovingPeak):
    """Rounds its input to levels whose scale follows the largest magnitudes seen in training.

    Args:
        moving_rate: What each earlier batch's weight in the scale is multiplied by, at each step.
    """

    def __init__(
        self,
        name: str | None = None,
        moving_rate: float = 0.9,
        quant_bits: int = 8,
        dtype: DTypeLike = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        self._quant_bits = quant_bits
        self._start(name or "quant_dequant", moving_rate, dtype, reduce_type)

    def forward(self, input: Tensor) -> Tensor:
        return fake_quantize(input, self._measured(input), highest_level(self._quant_bits))


@arguments_of(FakeQuantMovingAverageAbsMax)
class MovingAverageAbsMaxScale(MovingPeak):
    """Passes its input on, and in training keeps a moving mean of its largest magnitude."""

    def __init__(
        self,
        name: str | None = None,
        moving_rate: float = 0.9,
        dtype: DTypeLike = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        self._start(name or "outscale", moving_rate, dtype, reduce_type, scale=0, weight=0)

    def forward(self, input: Tensor) -> Tensor:
        self._measured(input)
        return input


@arguments_of(MovingAverageAbsMaxScale)
class MAOutputScaleLayer(Layer):
    """Calls `layer`, and measures its output with a `MovingAverageAbsMaxScale`, if it is one
    tensor."""

    def __init__(
        self,
        layer: Any = None,
        moving_rate: float = 0.9,
        name: str | None = None,
        dtype: DTypeLike = "float32",
        reduce_type: str | None = None,
    ) -> None:
        super().__init__()
        self._layer, name = layer, name or layer.full_name()
        self._ma_output_scale = MovingAverageAbsMaxScale(name, moving_rate, dtype, reduce_type)

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        out = self._layer(*inputs, **kwargs)
        return self._ma_output_scale(out) if isinstance(out, Tensor) else out


@arguments_of(FakeQuantMovingAverageAbsMax)
class FakeQuantMAOutputScaleLayer(Layer):
    """Calls `layer`, and rounds its output to `activation_bits`, if it is one tensor. It has no
    weight for `weight_bits` to apply to."""

    def __init__(
        self,
        layer: Layer,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        name: str | None = None,
        reduce_type: str | None = None,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__()
        self._layer = layer
        self._fake_quant_output = FakeQuantMovingAverageAbsMax(
            name or layer.full_name(), moving_rate, activation_bits, self._dtype, reduce_type
        )

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        out = self._layer(*inputs, **kwargs)
        return self._fake_quant_output(out) if isinstance(out, Tensor) else out
