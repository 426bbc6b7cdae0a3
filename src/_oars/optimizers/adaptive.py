"""Optimizers that scale each element's step by the history of its own gradient."""

from __future__ import annotations

import math

from _oars.engine.core.tensor import Tensor
from _oars.ops import full_like, where, zeros_like
from _oars.optimizers.base import Clip, Decay, Group, Optimizer, Parameters, Rate
from _oars.optimizers.update import Settings, State, running_mean


class Adagrad(Optimizer):
    """Divides the gradient by the root of the sum of its squares so far.

    Args:
        epsilon: Added to that root, so that it is never 0.
        initial_accumulator_value: What the sum starts at.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.Adagrad(0.1, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.1
    """

    _settings = ("epsilon",)

    def __init__(
        self,
        learning_rate: Rate,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
        initial_accumulator_value: float = 0.0,
    ) -> None:
        self._check_settings(math.inf, epsilon=epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self.initial_accumulator_value = epsilon, initial_accumulator_value

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        start = group.get("initial_accumulator_value", self.initial_accumulator_value)
        return {"moment": full_like(weight, start)}

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        moment = state["moment"] + grad * grad
        return weight - s.rate * grad / (moment.sqrt() + s.epsilon), {"moment": moment}


class Adadelta(Optimizer):
    """Scales the gradient by the size of recent updates over the size of recent gradients.

    Args:
        epsilon: Added to both mean squares.
        rho: The share of itself that a running mean keeps at each step.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.Adadelta(1.0, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.004
    """

    _settings = ("epsilon", "rho")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        epsilon: float = 1e-6,
        rho: float = 0.95,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        self._check_settings(math.inf, epsilon=epsilon, rho=rho)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._epsilon, self._rho = epsilon, rho

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        return {name: zeros_like(weight) for name in ("_avg_squared_grad", "_avg_squared_update")}

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        grads = running_mean(state["_avg_squared_grad"], grad * grad, s.rho)
        change = ((state["_avg_squared_update"] + s.epsilon) / (grads + s.epsilon)).sqrt() * grad
        changes = running_mean(state["_avg_squared_update"], change * change, s.rho)
        return weight - s.rate * change, {
            "_avg_squared_grad": grads,
            "_avg_squared_update": changes,
        }


class RMSProp(Optimizer):
    """Divides the gradient by its recent root mean square or, if `centered`, standard deviation.

    Args:
        rho: The share of itself that a running mean keeps at each step.
        epsilon: Added under the root.
        momentum: The share of the last move that is made again.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.RMSProp(0.1, rho=0.75, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.2
    """

    _settings = ("rho", "epsilon", "momentum")
    _switches = ("centered",)

    def __init__(
        self,
        learning_rate: Rate,
        rho: float = 0.95,
        epsilon: float = 1e-6,
        momentum: float = 0.0,
        centered: bool = False,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        self._check_settings(math.inf, rho=rho, epsilon=epsilon, momentum=momentum)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._rho, self._epsilon, self._momentum, self._centered = rho, epsilon, momentum, centered

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        return {name: zeros_like(weight) for name in ("momentum", "mean_square", "mean_grad")}

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        spread = running_mean(state["mean_square"], grad * grad, s.rho)
        changed = {"mean_square": spread}
        if s.centered:
            mean = changed["mean_grad"] = running_mean(state["mean_grad"], grad, s.rho)
            spread = (spread - mean * mean).clip(min=0)  # rounding can take it below zero
        move = s.momentum * state["momentum"] + s.rate * grad / (spread + s.epsilon).sqrt()
        return weight - move, changed | {"momentum": move}


class Rprop(Optimizer):
    """Steps by the gradient's sign. An element's step grows while the sign holds, else shrinks.

    Args:
        learning_rate: The first step of each element.
        learning_rate_range: The least and the greatest step.
        etas: What a step is multiplied by when the sign changes, and when it holds.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.Rprop(0.1, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.1
    """

    _settings = ("least", "most", "shrink", "grow")

    def __init__(
        self,
        learning_rate: float = 0.001,
        learning_rate_range: tuple[float, float] = (1e-5, 50),
        parameters: Parameters = None,
        etas: tuple[float, float] = (0.5, 1.2),
        grad_clip: Clip = None,
        multi_precision: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, parameters, None, grad_clip, name)
        (self._least, self._most), (self._shrink, self._grow) = learning_rate_range, etas
        if not 0 < self._least <= self.get_lr() <= self._most:
            raise ValueError(
                f"Rprop: {learning_rate} is not in the positive range {learning_rate_range}"
            )
        if not 0 < self._shrink < 1 < self._grow:
            raise ValueError(f"Rprop: etas must satisfy 0 < first < 1 < second, got {etas}")
        self._multi_precision = multi_precision

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        return {"prevs": zeros_like(weight), "learning_rates": full_like(weight, self.get_lr())}

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        agreement = grad.sign() * state["prevs"].sign()
        factor = where(agreement > 0, s.grow, where(agreement < 0, s.shrink, 1.0))
        rates = (state["learning_rates"] * factor).clip(s.least, s.most)
        grad = where(agreement < 0, 0.0, grad)
        return weight - grad.sign() * rates, {"prevs": grad, "learning_rates": rates}
