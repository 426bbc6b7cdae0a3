"""Descent along the gradient, or along an average of gradients."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.ops import arange, where, zeros, zeros_like
from _oars.optimizers.base import Clip, Decay, Group, Optimizer, Parameters, Rate
from _oars.optimizers.regularizers import L2Decay
from _oars.optimizers.update import Settings, State


class SGD(Optimizer):
    """Subtracts the rate times the gradient.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.SGD(0.1, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.2
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._multi_precision = multi_precision

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        return weight - s.rate * grad, {}

    def _skips_rows(self, regularizer: Any) -> bool:
        return regularizer is None and self._rule is SGD._rule


class Momentum(Optimizer):
    """Moves with a velocity, which keeps `momentum` of itself and gains the gradient each step.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.Momentum(0.1, use_nesterov=True, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.38
    """

    _settings = ("momentum", "rescale_grad")
    _switches = ("use_nesterov",)
    _velocity_acc_str = "velocity"

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        momentum: float = 0.9,
        parameters: Parameters = None,
        use_nesterov: bool = False,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
        use_multi_tensor: bool = False,
        name: str | None = None,
    ) -> None:
        self._check_settings(math.inf, momentum=momentum)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._momentum, self._use_nesterov, self._rescale_grad = (
            momentum,
            use_nesterov,
            rescale_grad,
        )
        self._multi_precision = multi_precision
        # What a subclass passes to `_C_ops.momentum_`.
        decay = self.regularization
        self._regularization_method, self._regularization_coeff = (
            ("l2_decay", decay._coeff) if isinstance(decay, L2Decay) else ("", 0.0)
        )

    def _is_in_rule(self, regularizer: Any) -> bool:
        return isinstance(regularizer, L2Decay)

    def _set_group_decay(self, group: Group) -> None:
        if "weight_decay" in group and group["weight_decay"] is None:
            group["weight_decay"] = 0.0  # in Paddle's Momentum alone, None turns the decay off
        super()._set_group_decay(group)

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        return {"velocity": zeros_like(weight)}

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        velocity = s.momentum * state["velocity"] + grad
        direction = grad + s.momentum * velocity if s.use_nesterov else velocity
        return weight - s.rate * direction, {"velocity": velocity}


class ASGD(Optimizer):
    """Stochastic average gradient: descends along the mean of the last `batch_num` gradients.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.ASGD(0.1, batch_num=4, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.2
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        batch_num: int = 1,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        if batch_num is None or batch_num < 1:
            raise ValueError(f"ASGD: batch_num must be at least 1, got {batch_num}")
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._n, self._multi_precision = batch_num, multi_precision

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        recent = zeros([self._n, *weight.dims], weight.dtype)
        return {"d": zeros_like(weight), "y": recent, "m": zeros([], "int64")}

    def _saved_shapes(self, weight: Shape) -> Mapping[str, Shape]:
        return {"m": (1,)}

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        recent, steps = state["y"], state["m"]
        size = recent.dims[0]
        oldest = (arange(size) == steps % size).reshape([size] + [1] * weight.ndim)
        total = state["d"] - where(oldest, recent, 0.0).sum(0) + grad
        count = (steps + 1).clip(max=size).astype(weight.dtype)
        changed = {"d": total, "y": where(oldest, grad, recent), "m": steps + 1}
        return weight - s.rate / count * total, changed
