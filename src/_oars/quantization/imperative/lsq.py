"""Quantization whose step is learned: LSQ (Esser et al., 2020) and LSQ+ (Bhalgat et al., 2020)."""

from __future__ import annotations

import math
from typing import Any

from _oars import ops
from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.ops.nn.fake_quantization import straight_through
from _oars.ops.vision.boxes import round_half_away
from _oars.quantization.statistics import agreed, named_constant


class _LearnedStep(Layer):
    """Rounds to multiples of the parameter `s`.

    Args:
        quant_bits: The bits of a level.
        all_positive: Whether levels start at 0, and have no sign.
        batch_init: For how many calls in training the step is also set from the input.
        dtype: That of the step.
        name: What the names of its parameters start with.
        reduce_type: "max" takes the largest step of all ranks.
    """

    def __init__(
        self,
        quant_bits: int,
        all_positive: bool,
        batch_init: int,
        name: str | None,
        reduce_type: str | None,
    ) -> None:
        super().__init__()
        self.bits, self.batch_init, self.init_state = quant_bits, batch_init, 0
        self.name, self.reduce_type = name, reduce_type
        self.Qn = 0 if all_positive else -(2 ** (quant_bits - 1))
        self.Qp = self.Qn + 2**quant_bits - 1
        self.g = 1.0  # what the step's gradient is multiplied by

    def _learned(self, suffix: str, shape: Any, value: float, dtype: DTypeLike) -> Any:
        name = f"{self.name or 'quant_dequant'}.{suffix}"
        return named_constant(self, name, shape, value, dtype, trainable=True)

    def _calibrate(self, x: Tensor, is_first: bool) -> None:
        raise NotImplementedError

    def _prepare(self, x: Tensor) -> None:
        if self.training and self.init_state < max(self.batch_init, 1):
            if not self.init_state:
                self.g = 1 / math.sqrt(math.prod(x.dims) * self.Qp)
            self._calibrate(x.detach(), is_first=not self.init_state)
            self.init_state += 1
        for parameter in self.parameters():
            agreed(parameter, self.reduce_type)

    def _damped(self, parameter: Tensor) -> Tensor:
        return straight_through(parameter, parameter * self.g)

    def _rounded(self, x: Tensor, step: Tensor) -> Tensor:
        step = self._damped(step)
        steps = x / step
        levels = round_half_away(steps.detach()).clip(self.Qn, self.Qp)
        is_inside = (steps >= self.Qn) & (steps <= self.Qp)
        return ops.where(is_inside, straight_through(levels, steps), levels) * step


class FakeQuantActLSQPlus(_LearnedStep):
    """Rounds an activation to levels with a learned step and, unless `symmetric`, offset."""

    def __init__(
        self,
        quant_bits: int,
        all_positive: bool = False,
        symmetric: bool = False,
        batch_init: int = 20,
        dtype: DTypeLike = "float32",
        name: str | None = None,
        reduce_type: str | None = None,
    ) -> None:
        super().__init__(quant_bits, all_positive, batch_init, name, reduce_type)
        self.symmetric, self.s = symmetric, self._learned("scale", [], 1, dtype)
        if not symmetric:
            self.beta = self._learned("beta", [], 0, dtype)

    def _calibrate(self, x: Tensor, is_first: bool) -> None:
        step = (x.max() - x.min()) / (self.Qp - self.Qn)
        self.s.set_value(step if is_first else 0.9 * self.s + 0.1 * step)
        if not self.symmetric:
            offset = x.min() - self.s * self.Qn
            self.beta.set_value(offset if is_first else 0.9 * self.s + 0.1 * offset)  # as Paddle

    def forward(self, activation: Tensor) -> Tensor:
        self._prepare(activation)
        if self.symmetric:
            return self._rounded(activation, self.s)
        offset = self._damped(self.beta)
        return self._rounded(activation - offset, self.s) + offset


class FakeQuantWeightLSQPlus(_LearnedStep):
    """Rounds a weight to levels with a learned step.

    Args:
        per_channel: Whether there are `channel_num` steps. As in Paddle, each serves one of that
            many equal runs of the weight's elements.
        quant_linear: Whether the first steps are measured on columns, and not on rows.
    """

    def __init__(
        self,
        quant_bits: int,
        all_positive: bool = False,
        per_channel: bool = False,
        batch_init: int = 20,
        channel_num: int | None = None,
        quant_linear: bool = False,
        dtype: DTypeLike = "float32",
        name: str | None = None,
        reduce_type: str | None = None,
    ) -> None:
        super().__init__(quant_bits, all_positive, batch_init, name, reduce_type)
        self.per_channel, self.quant_linear = per_channel, quant_linear
        self.s = self._learned("scale", [channel_num or 1], 1, dtype)

    def _calibrate(self, x: Tensor, is_first: bool) -> None:
        axis = int(not self.quant_linear) if self.per_channel else None
        rows = x.reshape([x.dims[0], -1])
        reach = (abs(rows.mean(axis)) + 3 * rows.std(axis)).expand(self.s.dims)
        step, earlier = reach / (self.Qp - self.Qn), reach if self.per_channel else self.s
        self.s.set_value(step if is_first else 0.9 * earlier + 0.1 * step)  # as Paddle

    def forward(self, weight: Tensor) -> Tensor:
        self._prepare(weight)
        runs = weight.reshape([self.s.dims[0], -1])
        return self._rounded(runs, self.s.unsqueeze(1)).reshape(weight.dims)
