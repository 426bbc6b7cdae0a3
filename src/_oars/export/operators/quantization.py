"""The operators of quantised models, computed in floating point as Paddle's CPU kernels do.

A value is quantised to a whole number of steps, where `scale` is the value of the highest step.
The products are taken in Paddle's order, since the last bit can decide a rounding.
"""

import math
from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine import prims
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import ignore, operator, row
from _oars.ops.nn.spatial import along
from _oars.ops.vision.boxes import round_half_away

_TIES_TO_EVEN, _TIES_AWAY = 0, 1

# The running statistics, which only training reads.
ignore(
    """fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max
    fake_quantize_range_abs_max moving_average_abs_max_scale quantize_linear dequantize_linear""",
    "moving_rate window_size InAccum InState Iter input1 input2 input3 input4",
)
ignore("quantize_linear dequantize_linear", "qmin")  # Paddle takes -qmax - 1


def _highest(bit_length: int) -> int:
    return 2 ** (bit_length - 1) - 1


def _shaped(scale: Tensor, x: Tensor, axis: int = -1) -> Tensor:
    """One scale for each index along `axis`, or the first for all if `axis` is negative."""
    return scale.flatten()[0] if axis < 0 else along(scale.flatten(), axis, x.ndim)


def _quantized(x: Tensor, scale: Tensor, highest: int, round_type: int) -> Tensor:
    if round_type not in (_TIES_TO_EVEN, _TIES_AWAY):
        raise ValueError(f"round_type must be 0 or 1, got {round_type}")
    gain = highest * (1 / ops.where(scale <= 1e-30, scale + 1e-6, scale))
    if round_type == _TIES_TO_EVEN:
        return prims.round_even(gain * x).clip(-highest - 1, highest)
    return round_half_away(gain * ops.minimum(ops.maximum(x, -scale), scale))


def _simulated(x: Tensor, scale: Tensor, bit_length: int, round_type: int) -> Tensor:
    """Quantised and back. The gradient passes straight through, so the model can be trained on."""
    highest, fixed, scale = _highest(bit_length), x.detach(), scale.detach()
    y = _quantized(fixed, scale, highest, round_type) * scale / highest
    return y if x.stop_gradient else y + (x - fixed)


def _largest(x: Tensor, axis: int = -1) -> Tensor:
    others = [each for each in range(x.ndim) if each != axis]
    return (abs(x).max(others) if others else abs(x)).reshape([-1])


_MEASURED = "x ; bit_length round_type > Out OutScale"
_BY_CHANNEL = "x ; bit_length round_type quant_axis > Out OutScale"


@operator("fake_quantize_abs_max", _MEASURED)
def quantize(
    x: Tensor, bit_length: int = 8, round_type: int = _TIES_AWAY, quant_axis: int = -1
) -> tuple[Tensor, Tensor]:
    scale = _largest(x, quant_axis)
    return _quantized(x, _shaped(scale, x, quant_axis), _highest(bit_length), round_type), scale


@operator("fake_quantize_dequantize_abs_max", _MEASURED)
def simulate(
    x: Tensor, bit_length: int = 8, round_type: int = _TIES_AWAY, quant_axis: int = -1
) -> tuple[Tensor, Tensor]:
    scale = _largest(x, quant_axis)
    return _simulated(x, _shaped(scale, x, quant_axis), bit_length, round_type), scale


@operator("fake_channel_wise_quantize_abs_max", _BY_CHANNEL)
def quantize_channels(x: Tensor, quant_axis: int = 0, **options: int) -> tuple[Tensor, Tensor]:
    return quantize(x, quant_axis=quant_axis, **options)


@operator("fake_channel_wise_quantize_dequantize_abs_max", _BY_CHANNEL)
def simulate_channels(x: Tensor, quant_axis: int = 0, **options: int) -> tuple[Tensor, Tensor]:
    return simulate(x, quant_axis=quant_axis, **options)


_STORED = "x scale=InScale ; bit_length round_type"


@operator("fake_quantize_moving_average_abs_max fake_quantize_range_abs_max", _STORED)
def quantize_as_trained(
    x: Tensor, scale: Tensor, bit_length: int = 8, round_type: int = _TIES_AWAY
) -> Tensor:
    return _quantized(x, _shaped(scale, x), _highest(bit_length), round_type)


@operator("fake_quantize_dequantize_moving_average_abs_max", _STORED)
def simulate_as_trained(
    x: Tensor, scale: Tensor, bit_length: int = 8, round_type: int = _TIES_AWAY
) -> Tensor:
    return _simulated(x, _shaped(scale, x), bit_length, round_type)


row("moving_average_abs_max_scale", ops.clone)  # it measures only in training


@operator("fake_dequantize_max_abs dequantize_abs_max", "x scale ; max_range")
def dequantize(x: Tensor, scale: Tensor, max_range: float) -> Tensor:
    return x.astype(scale.dtype) * _shaped(scale, x) / max_range


@operator(
    "fake_channel_wise_dequantize_max_abs", "x *scales ; quant_bits quant_axis x_num_col_dims"
)
def dequantize_channels(
    x: Tensor,
    scales: list[Tensor],
    quant_bits: Sequence[int] = (8,),
    quant_axis: int = 0,
    x_num_col_dims: int = 1,
) -> Tensor:
    """With two scales `x` is a product, of a weight quantised by channel and an activation."""
    first, *others = scales
    y = x.astype(first.dtype) * _shaped(first, x, x_num_col_dims if others else quant_axis)
    for scale in others:
        y = y * _shaped(scale, x)
    return y / math.prod(_highest(quant_bits[n]) for n in range(len(scales)))


@operator("dequantize_log", "x table=Dict")
def dequantize_log(x: Tensor, table: Tensor) -> Tensor:
    index = x.astype("int64")
    magnitude = prims.gather(table.flatten(), index % 128)
    return ops.where(index < 0, -magnitude, magnitude)


# Paddle writes a zero point, which is 0, and none of its kernels reads it.
_LINEAR = "x scale zero_point=ZeroPoint ; quant_axis bit_length qmax round_type only_observer > Y"


@operator("quantize_linear", _LINEAR)
def quantize_linear(
    x: Tensor,
    scale: Tensor,
    zero_point: Any = None,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmax: int | None = None,
    round_type: int = _TIES_TO_EVEN,
    only_observer: bool = False,
) -> Tensor:
    if only_observer:
        return x
    return _quantized(x, _shaped(scale, x, quant_axis), _limit(bit_length, qmax), round_type)


@operator("dequantize_linear", _LINEAR)
def dequantize_linear(
    x: Tensor,
    scale: Tensor,
    quant_axis: int = 0,
    bit_length: int = 8,
    qmax: int | None = None,
    only_observer: bool = False,
    **unused: Any,
) -> Tensor:
    if only_observer:
        return x
    return x.astype(scale.dtype) * _shaped(scale, x, quant_axis) / _limit(bit_length, qmax)


def _limit(bit_length: int, qmax: int | None) -> int:
    if qmax in (448, 57344):
        raise ValueError(
            f"qmax is {qmax}, which stands for float8: oars quantises to integers only"
        )
    return _highest(bit_length) if qmax is None else qmax
