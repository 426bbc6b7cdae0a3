"""The operators of quantised models, computed in floating point as Paddle's CPU kernels do."""

import math
from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine import prims
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import ignore, operator, row
from _oars.ops.nn import fake_quantization as fake
from _oars.ops.nn.fake_quantization import TIES_AWAY, TIES_TO_EVEN, highest_level, peaks, shaped

# The running statistics, which only training reads.
ignore(
    """fake_quantize_moving_average_abs_max fake_quantize_dequantize_moving_average_abs_max
    fake_quantize_range_abs_max moving_average_abs_max_scale quantize_linear dequantize_linear""",
    "moving_rate window_size InAccum InState Iter input1 input2 input3 input4",
)
ignore("quantize_linear dequantize_linear", "qmin")  # Paddle takes -qmax - 1

_MEASURED = "x ; bit_length round_type > Out OutScale"
_BY_CHANNEL = "x ; bit_length round_type quant_axis > Out OutScale"


@operator("fake_quantize_abs_max", _MEASURED)
def quantize(
    x: Tensor, bit_length: int = 8, round_type: int = TIES_AWAY, quant_axis: int = -1
) -> tuple[Tensor, Tensor]:
    scale = peaks(x, quant_axis)
    return fake.quantize_linear(x, scale, highest_level(bit_length), quant_axis, round_type), scale


@operator("fake_quantize_dequantize_abs_max", _MEASURED)
def simulate(
    x: Tensor, bit_length: int = 8, round_type: int = TIES_AWAY, quant_axis: int = -1
) -> tuple[Tensor, Tensor]:
    scale = peaks(x, quant_axis)
    return fake.fake_quantize(x, scale, highest_level(bit_length), quant_axis, round_type), scale


@operator("fake_channel_wise_quantize_abs_max", _BY_CHANNEL)
def quantize_channels(x: Tensor, quant_axis: int = 0, **options: int) -> tuple[Tensor, Tensor]:
    return quantize(x, quant_axis=quant_axis, **options)


@operator("fake_channel_wise_quantize_dequantize_abs_max", _BY_CHANNEL)
def simulate_channels(x: Tensor, quant_axis: int = 0, **options: int) -> tuple[Tensor, Tensor]:
    return simulate(x, quant_axis=quant_axis, **options)


_STORED = "x scale=InScale ; bit_length round_type"


@operator("fake_quantize_moving_average_abs_max fake_quantize_range_abs_max", _STORED)
def quantize_as_trained(
    x: Tensor, scale: Tensor, bit_length: int = 8, round_type: int = TIES_AWAY
) -> Tensor:
    return fake.quantize_linear(x, scale, highest_level(bit_length), round_type=round_type)


@operator("fake_quantize_dequantize_moving_average_abs_max", _STORED)
def simulate_as_trained(
    x: Tensor, scale: Tensor, bit_length: int = 8, round_type: int = TIES_AWAY
) -> Tensor:
    return fake.fake_quantize(x, scale, highest_level(bit_length), round_type=round_type)


row("moving_average_abs_max_scale", ops.clone)  # it measures only in training


@operator("fake_dequantize_max_abs dequantize_abs_max", "x scale ; max_range")
def dequantize(x: Tensor, scale: Tensor, max_range: float) -> Tensor:
    return fake.dequantize_linear(x, scale, max_range)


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
    y = x.astype(first.dtype) * shaped(first, x, x_num_col_dims if others else quant_axis)
    for scale in others:
        y = y * shaped(scale, x)
    return y / math.prod(highest_level(quant_bits[n]) for n in range(len(scales)))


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
    round_type: int = TIES_TO_EVEN,
    only_observer: bool = False,
) -> Tensor:
    if only_observer:
        return x
    return fake.quantize_linear(x, scale, _limit(bit_length, qmax), quant_axis, round_type)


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
    return fake.dequantize_linear(x, scale, _limit(bit_length, qmax), quant_axis)


def _limit(bit_length: int, qmax: int | None) -> int:
    if qmax in (448, 57344):
        raise ValueError(
            f"qmax is {qmax}, which stands for float8: oars quantises to integers only"
        )
    return highest_level(bit_length) if qmax is None else qmax
