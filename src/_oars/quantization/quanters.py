"""The built-in quanters and observers. Each has a factory, which is what a config takes."""

from __future__ import annotations

from typing import Any

from _oars import ops
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.ops.nn.fake_quantization import fake_quantize, highest_level
from _oars.quantization.base import BaseObserver, BaseQuanter, QuanterFactory
from _oars.quantization.statistics import MovingPeak
from _oars.utils.docstrings import arguments_of


class FakeQuanterWithAbsMaxObserver(QuanterFactory):
    """For training: rounds to levels whose scale follows the largest magnitudes seen.

    Args:
        moving_rate: What each earlier batch's weight in the scale is multiplied by, at each step.
        bit_length: The bits of a level, with its sign.
        dtype: That of the scale.
        name: What the names of its parameters start with.
    """

    def __init__(
        self,
        moving_rate: float = 0.9,
        bit_length: int = 8,
        dtype: DTypeLike = "float32",
        name: str | None = None,
    ) -> None:
        super().__init__(name=name, moving_rate=moving_rate, bit_length=bit_length, dtype=dtype)

    def _get_class(self) -> type:
        return FakeQuanterWithAbsMaxObserverLayer


@arguments_of(FakeQuanterWithAbsMaxObserver)
class FakeQuanterWithAbsMaxObserverLayer(BaseQuanter, MovingPeak):
    """What `FakeQuanterWithAbsMaxObserver` makes for a `layer`."""

    def __init__(
        self,
        layer: Layer,
        name: str | None = None,
        moving_rate: float = 0.9,
        bit_length: int = 8,
        dtype: DTypeLike = "float32",
    ) -> None:
        super().__init__()
        self._bit_length = bit_length
        self._start(name or "quant_dequant", moving_rate, dtype)

    def forward(self, input: Tensor) -> Tensor:
        return fake_quantize(input, self._measured(input), highest_level(self._bit_length))

    def scales(self) -> Tensor:
        return self._scale

    def zero_points(self) -> None:
        return None

    def quant_axis(self) -> int:
        return -1

    def bit_length(self) -> int:
        return self._bit_length


class AbsmaxObserver(QuanterFactory):
    """For calibration: takes the largest magnitude ever seen as the scale, of `quant_bits` bits."""

    def __init__(self, quant_bits: int = 8) -> None:
        super().__init__(quant_bits=quant_bits)

    def _get_class(self) -> type:
        return AbsmaxObserverLayer


class _PeakObserver(BaseObserver):
    def __init__(self, quant_bits: Any) -> None:
        super().__init__()
        self._quant_bits = quant_bits
        self._max: Any = None

    def cal_thresholds(self) -> None:
        """The peaks are the scales as they stand."""

    def scales(self) -> Tensor | None:
        return self._max

    def zero_points(self) -> Tensor | None:
        return None if self._max is None else ops.zeros_like(self._max)

    def quant_axis(self) -> int:
        return -1

    def bit_length(self) -> Any:
        return self._quant_bits


class AbsmaxObserverLayer(_PeakObserver):
    """What `AbsmaxObserver` makes for a `layer`, with its `quant_bits`."""

    def __init__(self, layer: Layer, quant_bits: int = 8) -> None:
        super().__init__(quant_bits)

    def forward(self, input: Tensor) -> Tensor:
        peak = abs(input.detach()).max()
        self._max = peak if self._max is None else peak.maximum(self._max.astype(peak.dtype))
        return input


class GroupWiseWeightObserver(QuanterFactory):
    """For a matrix of weights: a scale for each group of rows in each column.

    Args:
        quant_bits: The bits of a level, with its sign.
        group_size: The rows of a group, which must divide those of the weight.
    """

    def __init__(self, quant_bits: int = 8, group_size: int = 128) -> None:
        super().__init__(quant_bits=quant_bits, group_size=group_size)

    def _get_class(self) -> type:
        return GroupWiseWeightObserverLayer


@arguments_of(GroupWiseWeightObserver)
class GroupWiseWeightObserverLayer(_PeakObserver):
    """What `GroupWiseWeightObserver` makes for a `layer`."""

    def __init__(self, layer: Layer, quant_bits: int = 8, group_size: int = 128) -> None:
        super().__init__(quant_bits)
        self._layer, self.group_size = layer, group_size

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.ndim != 2 or inputs.dims[0] % self.group_size:
            raise AssertionError(
                f"GroupWiseWeightObserver: expected a matrix whose rows make groups of "
                f"{self.group_size}, got shape {list(inputs.dims)}"
            )
        groups = inputs.detach().reshape([-1, self.group_size, inputs.dims[1]])
        peaks = abs(groups).max(1).astype("float32")
        self._max = ops.where(peaks == 0, 1e-8, peaks)
        return inputs

    def min_value(self) -> float:
        return 0.0

    def max_value(self) -> Tensor | None:
        return self._max
