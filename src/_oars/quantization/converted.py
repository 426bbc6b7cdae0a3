"""What `convert` leaves in a model: layers that quantize and dequantize with fixed scales."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from typing import Any, Self

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.layers.parameter import Parameter
from _oars.ops.nn.fake_quantization import (
    dequantize_linear,
    highest_level,
    quantize_linear,
    shaped,
)
from _oars.quantization.base import BaseQuanter
from _oars.quantization.statistics import named_constant

# By the bits of the exponent and of the mantissa: the dtype, and its largest value.
_FLOAT8 = {(4, 3): ("float8_e4m3fn", 448), (5, 2): ("float8_e5m2", 57344)}


class _FixedScales(Layer):
    """Holds the scales.

    Args:
        scales: The value of the highest level: one, a vector along `quant_axis`, or a matrix with
            a row for each `group_size` rows of the input.
        zero_point: The level that stands for 0. As in Paddle, only a matrix of scales reads it,
            and if it is not 0, each scale is the value of one step.
        bit_length: The bits of a level, or (4, 3) or (5, 2) for the two types of float8.
    """

    def __init__(
        self,
        scales: Any,
        zero_point: Any = None,
        quant_axis: int | None = None,
        bit_length: Any = 8,
        group_size: int = 128,
    ) -> None:
        super().__init__()
        self._scales = self._constant("scale", scales)
        self._zero_point = self._constant("zero_point", 0 if zero_point is None else zero_point)
        self._quant_axis, self._group_size = -1 if quant_axis is None else quant_axis, group_size
        if not isinstance(bit_length, tuple):
            self._float8, self._qmax = "", highest_level(bit_length)
        elif bit_length in _FLOAT8:
            self._float8, self._qmax = _FLOAT8[bit_length]
        else:
            raise NotImplementedError(
                f"{type(self).__name__}: float8 has the bits (4, 3) or (5, 2), got {bit_length}"
            )

    def _constant(self, name: str, data: Any) -> Any:
        values = ops.to_tensor(data, "float32")
        parameter = named_constant(self, f"quant_dequant.{name}", values.dims, 0, "float32")
        parameter.set_value(values)
        return parameter

    def _by_groups(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """For each row of `x`, the scales and the level that has that value."""
        highest = ops.where(self._zero_point.any(), 1.0, float(self._qmax)).astype("float32")
        return self._for_rows(self._scales, x), highest

    def _for_rows(self, values: Tensor, x: Tensor) -> Tensor:
        is_grouped = values.ndim > 1 and values.dims[0] not in (1, x.dims[0])
        return values.repeat_interleave(self._group_size, 0) if is_grouped else values

    @classmethod
    def from_quanter(cls, quanter: BaseQuanter) -> Self:
        """With the scales that `quanter` has reached."""
        if (scales := quanter.scales()) is None:
            kind = type(quanter).__name__
            raise ValueError(f"convert: {kind} has no scales yet; run the model on some data first")
        options = quanter.quant_axis(), quanter.bit_length(), getattr(quanter, "group_size", 128)
        return cls(scales, quanter.zero_points(), *options)


class LinearQuanter(_FixedScales):
    """Gives the levels of its input, in the input's dtype."""

    def forward(self, input: Tensor) -> Tensor:
        x, highest = input.detach().astype("float32"), self._qmax
        if self._float8:
            scaled = x * highest / shaped(self._scales, x, self._quant_axis)
            levels = scaled.clip(-highest, highest).astype(self._float8)
        elif self._scales.ndim > 1:
            scales, top = self._by_groups(x)
            levels = (x / scales * top).round() + self._for_rows(self._zero_point, x)
            levels = levels.clip(-highest - 1, highest)
        else:
            levels = quantize_linear(x, self._scales, highest, self._quant_axis)
        return levels.astype(input.dtype)


class LinearDequanter(_FixedScales):
    """Gives the values that levels stand for, in the levels' dtype."""

    def forward(self, input: Tensor) -> Tensor:
        levels = input.detach().astype("float32")
        if self._scales.ndim > 1 and not self._float8:
            scales, top = self._by_groups(levels)
            values = (levels - self._for_rows(self._zero_point, levels)) / top * scales
        else:
            values = dequantize_linear(levels, self._scales, self._qmax, self._quant_axis)
        return values.astype(input.dtype)


class LinearQuanterDequanter(Layer):
    """Calls `quanter` and then `dequanter`. Either may be None."""

    def __init__(self, quanter: Layer | None, dequanter: Layer | None) -> None:
        super().__init__()
        self._quanter, self._dequanter = quanter, dequanter

    def forward(self, input: Tensor) -> Tensor:
        levels = input if self._quanter is None else self._quanter(input)
        return levels if self._dequanter is None else self._dequanter(levels)

    @classmethod
    def from_quanter(cls, quanter: BaseQuanter) -> Self:
        """With the scales that `quanter` has reached."""
        return cls(LinearQuanter.from_quanter(quanter), LinearDequanter.from_quanter(quanter))


class ConvertibleQuantedLayer(Layer, metaclass=ABCMeta):
    """A layer with quanters, which tells `convert` the names of those attributes."""

    def __init__(self) -> None:
        super().__init__()
        self.converted = False

    @abstractmethod
    def weights_to_quanters(self) -> list[tuple[str, str]]:
        """The name of each weight, with that of its quanter."""

    @abstractmethod
    def activation_quanters(self) -> list[str]:
        """The names of the other quanters."""

    def _convert(self, remain_weight: bool = False) -> None:
        if self.converted:
            raise AssertionError(f"convert: this {type(self).__name__} is converted already")
        weights = {quanter: weight for weight, quanter in self.weights_to_quanters()}
        # All are made first, so that a quanter without scales leaves the layer as it was.
        pairs = {
            name: LinearQuanterDequanter.from_quanter(quanter)
            for name in [*weights, *self.activation_quanters()]
            if (quanter := getattr(self, name, None)) is not None
        }
        for name, pair in pairs.items():
            if name in weights and not remain_weight:
                self._store_levels(weights[name], pair)
            setattr(self, name, pair)
        self.converted = True

    def _store_levels(self, name: str, pair: Any) -> None:
        """In a new parameter, since another layer may share the old one and need its values."""
        weight = getattr(self, name)
        levels = Parameter(pair._quanter(weight), trainable=not weight.stop_gradient)
        levels.name, pair._quanter = weight.name, None
        setattr(self, name, levels)
