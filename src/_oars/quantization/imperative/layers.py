"""Products and convolutions whose operands are quantized."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from _oars import ops
from _oars.distributed.fleet.tensor_parallel import ColumnParallelLinear, RowParallelLinear
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.layers.conv import Conv2D, Conv2DTranspose
from _oars.layers.linear import Linear
from _oars.quantization.imperative.lsq import FakeQuantActLSQPlus, FakeQuantWeightLSQPlus
from _oars.quantization.imperative.peaks import (
    FakeQuantAbsMax,
    FakeQuantChannelWiseAbsMax,
    FakeQuantMovingAverageAbsMax,
)
from _oars.quantization.layers import applied
from _oars.quantization.replacing import Reweighted
from _oars.utils.docstrings import arguments_of

Maker = Callable[[], Layer] | None


def _get_fake_quant_type(
    quant_type: str,
    quant_bits: int = 8,
    moving_rate: float = 0.9,
    quant_on_weight: bool = False,
    channel_num: int | None = None,
    quant_axis: int = 0,
    quant_linear: bool = False,
    all_positive: bool = False,
    symmetric: bool = True,
    **shared: Any,
) -> Layer:
    shared["quant_bits"] = quant_bits
    match quant_type:
        case "abs_max":
            return FakeQuantAbsMax(quant_on_weight=quant_on_weight, **shared)
        case "moving_average_abs_max":
            return FakeQuantMovingAverageAbsMax(moving_rate=moving_rate, **shared)
        case "channel_wise_abs_max":
            shared |= {"channel_num": channel_num, "quant_axis": quant_axis}
            return FakeQuantChannelWiseAbsMax(quant_on_weight=quant_on_weight, **shared)
        case "lsq_weight":
            return FakeQuantWeightLSQPlus(all_positive=all_positive, **shared)
        case "channel_wise_lsq_weight":
            shared |= {"channel_num": channel_num, "quant_linear": quant_linear}
            return FakeQuantWeightLSQPlus(all_positive=all_positive, per_channel=True, **shared)
        case "lsq_act":
            return FakeQuantActLSQPlus(all_positive=all_positive, symmetric=symmetric, **shared)
    raise KeyError(f"there is no type of quantization called {quant_type!r}")


def _made(maker: Maker) -> Any:
    return None if maker is None else maker()


class Quantized(Reweighted):
    """Quantizes the input and the weight.

    Args:
        layer: The one to replace, whose parameters it takes over.
        weight_bits, activation_bits: The bits of a level, with its sign.
        moving_rate: What each earlier batch's weight in a moving scale is multiplied by.
        weight_quantize_type: "abs_max", "channel_wise_abs_max", "lsq_weight" or
            "channel_wise_lsq_weight".
        activation_quantize_type: "abs_max", "moving_average_abs_max" or "lsq_act".
        weight_pre_layer, act_pre_layer: Makes a layer that comes before the quantization.
        weight_quant_layer, act_quant_layer: Makes a layer that quantizes in place of that type.
    """

    _channel_axis: ClassVar[int]  # of the outputs, in the weight

    def __init__(
        self,
        layer: Layer,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "abs_max",
        weight_pre_layer: Maker = None,
        act_pre_layer: Maker = None,
        weight_quant_layer: Maker = None,
        act_quant_layer: Maker = None,
    ) -> None:
        super().__init__()
        self._take_over(layer)
        is_summed = isinstance(layer, RowParallelLinear) and layer.is_mp  # so ranks share scales
        shared: dict[str, Any] = {"moving_rate": moving_rate, "dtype": self._dtype}
        shared["reduce_type"] = "max" if is_summed else None
        self._fake_quant_weight = _made(weight_quant_layer) or _get_fake_quant_type(
            weight_quantize_type,
            weight_bits,
            name=self.weight.name,
            quant_on_weight=True,
            channel_num=self.weight.dims[self._channel_axis],
            quant_axis=self._channel_axis,
            quant_linear=self.weight.ndim == 2,
            **shared,
        )
        self._fake_quant_input = _made(act_quant_layer) or _get_fake_quant_type(
            activation_quantize_type, activation_bits, name=layer.full_name(), **shared
        )
        self._act_preprocess = _made(act_pre_layer)
        self._weight_preprocess = _made(weight_pre_layer)

    def _operands(self, input: Tensor) -> tuple[Tensor, Tensor]:
        x = self._fake_quant_input(applied(self._act_preprocess, input))
        return self._fake_quant_weight(applied(self._weight_preprocess, self.weight)), x

    def forward(self, input: Tensor) -> Tensor:
        return self._compute(*self._operands(input))


class QuantizedConv2D(Quantized):
    """A `Conv2D` whose input and weight are rounded to levels."""

    _kind, _channel_axis = Conv2D, 0


class QuantizedConv2DTranspose(Quantized):
    """A `Conv2DTranspose` whose input and weight are rounded to levels."""

    _kind, _channel_axis = Conv2DTranspose, 1

    def forward(self, input: Tensor, output_size: Any = None) -> Tensor:
        return self._compute(*self._operands(input), output_size)


class QuantizedLinear(Quantized):
    """A `Linear` whose input and weight are rounded to levels."""

    _kind, _channel_axis = Linear, 1


class QuantizedColumnParallelLinear(Quantized):
    """A `ColumnParallelLinear` whose input and weight are rounded to levels."""

    _kind, _channel_axis = ColumnParallelLinear, 1


class QuantizedRowParallelLinear(Quantized):
    """A `RowParallelLinear` whose input and weight are rounded to levels."""

    _kind, _channel_axis = RowParallelLinear, 1


@arguments_of(Quantized)
class QuantizedMatmul(Layer):
    """`matmul` of two activations that are rounded to levels.

    Args:
        layer, weight_bits, weight_quantize_type, weight_pre_layer, weight_quant_layer: Not read,
            since there is no weight.
    """

    def __init__(
        self,
        layer: Layer | None = None,
        weight_bits: int = 8,
        activation_bits: int = 8,
        moving_rate: float = 0.9,
        weight_quantize_type: str = "abs_max",
        activation_quantize_type: str = "abs_max",
        weight_pre_layer: Maker = None,
        act_pre_layer: Maker = None,
        weight_quant_layer: Maker = None,
        act_quant_layer: Maker = None,
    ) -> None:
        super().__init__()
        self._fake_quant_x, self._fake_quant_y = (
            _made(act_quant_layer)
            or _get_fake_quant_type(activation_quantize_type, activation_bits, moving_rate)
            for _ in "xy"
        )
        self._act_preprocess_x, self._act_preprocess_y = _made(act_pre_layer), _made(act_pre_layer)

    def forward(
        self,
        x: Tensor,
        y: Tensor,
        transpose_x: bool = False,
        transpose_y: bool = False,
        name: str | None = None,
    ) -> Tensor:
        x = self._fake_quant_x(applied(self._act_preprocess_x, x))
        y = self._fake_quant_y(applied(self._act_preprocess_y, y))
        return ops.matmul(x, y, transpose_x, transpose_y)


# By the class that each replaces.
REPLACEMENTS: dict[type, type[Quantized]] = {
    each._kind: each for each in Quantized.__subclasses__()
}


def replacement_for(layer: Layer) -> type[Quantized]:
    return next(other for kind, other in REPLACEMENTS.items() if isinstance(layer, kind))
