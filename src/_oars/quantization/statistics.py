"""Layers that keep the largest magnitude of what passes through them, as a scale."""

from __future__ import annotations

from typing import Any

from _oars.communication.collectives import all_reduce
from _oars.communication.reductions import ReduceOp
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.mutation import assign_to
from _oars.layers.base import Layer
from _oars.layers.initializers import Constant
from _oars.layers.parameter import ParamAttr
from _oars.ops.nn.fake_quantization import peaks
from _oars.utils import unique_name


def named_constant(
    layer: Layer, name: str, shape: Any, value: float, dtype: DTypeLike, trainable: bool = False
) -> Any:
    """Paddle keeps scales as parameters, so checkpoints have them under such names."""
    attr = ParamAttr(unique_name.generate(name), Constant(value), trainable=trainable)
    return layer.create_parameter(shape, attr, dtype)


def agreed(x: Tensor, reduce_type: str | None) -> Tensor:
    """With "max", `x` becomes the largest of all the ranks'."""
    if reduce_type == "max":
        all_reduce(x, ReduceOp.MAX)
    return x


def keep(statistic: Tensor, value: Tensor) -> None:
    assign_to(statistic, value.detach().astype(statistic.dtype))


class MovingPeak(Layer):
    """Its scale is a mean of the peaks seen in training, in which old ones count less."""

    def _start(
        self,
        prefix: str,
        moving_rate: float,
        dtype: DTypeLike,
        reduce_type: str | None = None,
        scale: float = 0.001,
        weight: float = 1.0,
    ) -> None:
        """The mean starts with a peak of 1, of that `weight`. `scale` serves until training."""
        self._moving_rate, self._reduce_type = moving_rate, reduce_type
        self._scale = named_constant(self, f"{prefix}.scale", [1], scale, dtype)
        self._state = named_constant(self, f"{prefix}.state", [1], weight, dtype)
        self._accum = named_constant(self, f"{prefix}.accum", [1], weight, dtype)

    def _measured(self, x: Tensor) -> Tensor:
        if self.training:
            peak = agreed(peaks(x), self._reduce_type).astype(self._accum.dtype)
            keep(self._state, self._state * self._moving_rate + 1)
            keep(self._accum, self._accum * self._moving_rate + peak)
            keep(self._scale, self._accum / self._state)
        return self._scale
