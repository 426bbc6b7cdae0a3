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

    Args:
        use_nesterov: Whether to move by the gradient plus `momentum` times the new velocity.
        rescale_grad: What each gradient is first multiplied by.
        use_multi_tensor: Changes nothing, since a step is one call in any case.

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


class LarsMomentumOptimizer(Optimizer):
    """Momentum in which each parameter's rate follows its norm over its gradient's (LARS).

    Args:
        momentum: The share of the velocity that a step keeps.
        lars_coeff: What that ratio of norms is multiplied by.
        lars_weight_decay: The multiple of the weight that is added to the gradient. Where it is 0,
            the rate is left as it is.
        parameter_list, regularization: What other optimizers call `parameters` and `weight_decay`.
        exclude_from_weight_decay: A parameter whose name contains one of these has no such decay.
        epsilon: Added to the ratio's divisor.
        rescale_grad: What each gradient is first multiplied by.
    """

    _settings = ("momentum", "lars_coeff", "epsilon", "rescale_grad")

    def __init__(
        self,
        learning_rate: Rate,
        momentum: float,
        lars_coeff: float = 0.001,
        lars_weight_decay: float = 0.0005,
        parameter_list: Parameters = None,
        regularization: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
        exclude_from_weight_decay: list[str] | None = None,
        epsilon: float = 0,
        multi_precision: bool = False,
        rescale_grad: float = 1.0,
    ) -> None:
        super().__init__(learning_rate, parameter_list, regularization, grad_clip, name)
        self._momentum, self._lars_coeff, self._epsilon = momentum, lars_coeff, epsilon
        self._lars_weight_decay, self._excluded = lars_weight_decay, exclude_from_weight_decay or []
        self._multi_precision, self._rescale_grad = multi_precision, rescale_grad

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        return {"velocity": zeros_like(weight)}

    def _rate_and_decay(self, parameter: Tensor, group: Group, rate: float) -> tuple[float, float]:
        is_excluded = any(part in parameter.name for part in self._excluded)
        return rate, 0.0 if is_excluded else self._lars_weight_decay

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        size, slope = (each.square().sum().sqrt() for each in (weight, grad))
        trust = s.lars_coeff * size / (slope + s.decay * size + s.epsilon)
        rate = s.rate * where((s.decay > 0) & (size > 0) & (slope > 0), trust, 1.0)
        velocity = s.momentum * state["velocity"] + rate * (grad + s.decay * weight)
        return weight - velocity, {"velocity": velocity}
