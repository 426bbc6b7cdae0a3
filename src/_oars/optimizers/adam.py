"""Adam and its kin, which keep running means of the gradient and of its size."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping

import numpy as np

from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.ops import full, maximum, where, zeros_like
from _oars.optimizers.base import Clip, Decay, Group, Optimizer, Parameters, Rate
from _oars.optimizers.update import Settings, State, running_mean
from _oars.sharding.weights import ShardedStateDict, sharded_optimizer_state

_POWERS = ("beta1_pow_acc", "beta2_pow_acc")  # each beta, to the power of the coming step's number


def _moments(grad: Tensor, state: State, s: Settings) -> State:
    return {
        "moment1": running_mean(state["moment1"], grad, s.beta1),
        "moment2": running_mean(state["moment2"], grad * grad, s.beta2),
    }


def _adam_direction(grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
    """The mean over the root mean square, each corrected for having started at zero."""
    changed = _moments(grad, state, s)
    square = changed["moment2"]
    if "moment2_max" in state:
        square = changed["moment2_max"] = maximum(square, state["moment2_max"])
    power1, power2 = (state[name] for name in _POWERS)
    root = (1 - power2).sqrt()
    direction = root / (1 - power1) * changed["moment1"] / (square.sqrt() + s.epsilon * root)
    return direction, changed | dict(zip(_POWERS, (power1 * s.beta1, power2 * s.beta2)))


class _WithBetas(Optimizer):
    """Keeps running means of the gradient and of its square.

    Args:
        beta1, beta2: The shares of themselves that the running means of the gradient and of its
            square keep at each step, from 0 to below 1.
        epsilon: Added to the divisor, so that it is never 0.
        lazy_mode: Whether a sparse gradient moves its own rows alone.
        amsgrad: Whether to divide by the largest root mean square so far.
    """

    _settings: tuple[str, ...] = ("beta1", "beta2", "epsilon")
    _amsgrad = False
    _moment1_acc_str, _moment2_acc_str, _moment2_acc_max_str = "moment1", "moment2", "moment2_max"
    _beta1_pow_acc_str, _beta2_pow_acc_str = _POWERS

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        self._check_settings(1, beta1=beta1, beta2=beta2)
        self._check_settings(math.inf, epsilon=epsilon)
        super().__init__(learning_rate, parameters, weight_decay, grad_clip, name)
        self._beta1, self._beta2, self._epsilon = beta1, beta2, epsilon

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        names = ["moment1", "moment2", *["moment2_max"] * self._amsgrad]
        betas = [float(self._setting(group, name)) for name in ("beta1", "beta2")]
        powers = {name: full([], beta, weight.dtype) for name, beta in zip(_POWERS, betas)}
        return {name: zeros_like(weight) for name in names} | powers

    def _saved_shapes(self, weight: Shape) -> Mapping[str, Shape]:
        return dict.fromkeys(_POWERS, (1,))

    def _get_accumulator(self, name: str, param: Tensor) -> Tensor:
        found = super()._get_accumulator(name, param)
        return found.reshape([1]) if name in _POWERS else found  # a view, in Paddle's shape


class Adam(_WithBetas):
    """Steps by the gradient's running mean over its running root mean square.

    Args:
        use_multi_tensor: Changes nothing, since a step is one call in any case.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.Adam(0.1, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.1
    """

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        use_multi_tensor: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(
            learning_rate, beta1, beta2, epsilon, parameters, weight_decay, grad_clip, name
        )
        self._lazy_mode, self._multi_precision, self._amsgrad = lazy_mode, multi_precision, amsgrad

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        direction, changed = _adam_direction(grad, state, s)
        return weight - s.rate * direction, changed


class AdamW(_WithBetas):
    """Adam, with a decay that shrinks the weight itself instead of adding to its gradient.

    Args:
        weight_decay: Each step takes this times the rate, as a share, off the weight.
        use_lowprecision_moment: Whether a half-precision parameter has its running means in that
            dtype.
        lr_ratio: From a parameter to a factor for its rate.
        apply_decay_param_fun: From a parameter's name to whether it decays. By default all do.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.AdamW(0.1, lr_ratio=lambda parameter: 0.5, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.05
    """

    _group_options = ("weight_decay",)

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float | Tensor = 1e-8,
        parameters: Parameters = None,
        weight_decay: float | Tensor = 0.01,
        use_lowprecision_moment: bool = False,
        lr_ratio: Callable[[Tensor], float] | None = None,
        apply_decay_param_fun: Callable[[str], bool] | None = None,
        grad_clip: Clip = None,
        lazy_mode: bool = False,
        multi_precision: bool = False,
        amsgrad: bool = False,
        name: str | None = None,
    ) -> None:
        if not isinstance(weight_decay, numbers.Real | Tensor):
            raise TypeError(f"AdamW: weight_decay must be a number or Tensor, got {weight_decay!r}")
        self._weight_decay, self._lr_ratio = weight_decay, lr_ratio
        super().__init__(learning_rate, beta1, beta2, epsilon, parameters, None, grad_clip, name)
        self._apply_decay_param_fun = apply_decay_param_fun
        self._params_name: set[str] = set()  # Paddle has it, and subclasses add to it
        self._use_lowprecision_moment = use_lowprecision_moment
        self._lazy_mode, self._multi_precision, self._amsgrad = lazy_mode, multi_precision, amsgrad

    def _set_group_decay(self, group: Group) -> None:
        group.setdefault("weight_decay", self._weight_decay)

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        narrow = self._use_lowprecision_moment and parameter.dtype.is_half
        return {
            name: value.astype(parameter.dtype) if narrow and name not in _POWERS else value
            for name, value in super()._initial_state(weight, parameter, group).items()
        }

    def _rate_and_decay(self, parameter: Tensor, group: Group, rate: float) -> tuple[float, float]:
        decays = self._apply_decay_param_fun is None or self._apply_decay_param_fun(parameter.name)
        ratio = 1.0 if self._lr_ratio is None else self._lr_ratio(parameter)
        return rate * ratio, float(self._setting(group, "weight_decay")) if decays else 0.0

    def sharded_state_dict(self, model_sharded_state_dict: ShardedStateDict) -> ShardedStateDict:
        """The state, as `distributed.save_state_dict` takes it, by the paths in the model's."""
        return sharded_optimizer_state(self.state_dict(), model_sharded_state_dict)

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        direction, changed = _adam_direction(grad, state, s)
        return weight - s.rate * (direction + s.decay * weight), changed


class Lamb(_WithBetas):
    """AdamW with each parameter's step scaled to its own norm, for very large batches.

    A parameter without decay takes the plain step, unless `always_adapt`.

    Args:
        lamb_weight_decay: The multiple of the weight that is added to the step before it is scaled.
        exclude_from_weight_decay_fn: From a parameter to whether it has no decay.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.Lamb(0.1, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.1
    """

    _switches = ("always_adapt",)
    _group_options = ("exclude_from_weight_decay_fn", "lamb_weight_decay")

    def __init__(
        self,
        learning_rate: Rate = 0.001,
        lamb_weight_decay: float = 0.01,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-6,
        parameters: Parameters = None,
        grad_clip: Clip = None,
        exclude_from_weight_decay_fn: Callable[[Tensor], bool] | None = None,
        multi_precision: bool = False,
        always_adapt: bool = False,
        name: str | None = None,
    ) -> None:
        super().__init__(learning_rate, beta1, beta2, epsilon, parameters, None, grad_clip, name)
        self._lamb_weight_decay, self._always_adapt = lamb_weight_decay, always_adapt
        self._exclude_from_weight_decay_fn = exclude_from_weight_decay_fn
        self._multi_precision = multi_precision

    def _rate_and_decay(self, parameter: Tensor, group: Group, rate: float) -> tuple[float, float]:
        excludes = self._setting(group, "exclude_from_weight_decay_fn")
        excluded = excludes is not None and excludes(parameter)
        return rate, 0.0 if excluded else self._setting(group, "lamb_weight_decay")

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        direction, changed = _adam_direction(grad, state, s)
        direction = direction + s.decay * weight
        size, length = weight.square().sum().sqrt(), direction.square().sum().sqrt()
        adapts = (size > 0) & (length > 0)
        trust = where(adapts if s.always_adapt else adapts & (s.decay > 0), size / length, 1.0)
        return weight - s.rate * trust * direction, changed


class Adamax(_WithBetas):
    """Adam, with a fading maximum of the gradient's size in place of its root mean square.

    Args:
        beta1, beta2: The shares of themselves that the gradient's running mean and its maximum keep
            at each step, from 0 to below 1.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.Adamax(0.1, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.1
    """

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        power = full([], float(self._setting(group, "beta1")), weight.dtype)
        return {
            "moment": zeros_like(weight),
            "inf_norm": zeros_like(weight),
            "beta1_pow_acc": power,
        }

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        mean, power = running_mean(state["moment"], grad, s.beta1), state["beta1_pow_acc"]
        peak = maximum(grad.abs(), s.beta2 * state["inf_norm"] + s.epsilon)
        changed = {"moment": mean, "inf_norm": peak, "beta1_pow_acc": power * s.beta1}
        return weight - s.rate / (1 - power) * (mean / peak), changed


class _WithProducts(_WithBetas):
    """Its `_products` are single numbers, which Paddle's files repeat for every element."""

    _products: tuple[str, ...]

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        products = {name: full([], 1, weight.dtype) for name in self._products}
        return products | {"moment1": zeros_like(weight), "moment2": zeros_like(weight)}

    def _saved_shapes(self, weight: Shape) -> Mapping[str, Shape]:
        return dict.fromkeys(self._products, weight)


class NAdam(_WithProducts):
    """Adam with Nesterov's momentum, which rises towards `beta1` at a pace of `momentum_decay`.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.NAdam(0.1, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.106
    """

    _settings = (*_WithBetas._settings, "momentum_decay")
    _products = ("momentum_decay_pow", "beta2_pow", "mu_product")

    def __init__(
        self,
        learning_rate: Rate = 0.002,
        beta1: float | Tensor = 0.9,
        beta2: float | Tensor = 0.999,
        epsilon: float = 1e-8,
        momentum_decay: float = 0.004,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        self._check_settings(math.inf, momentum_decay=momentum_decay)
        super().__init__(
            learning_rate, beta1, beta2, epsilon, parameters, weight_decay, grad_clip, name
        )
        self._momentum_decay = momentum_decay

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        changed = _moments(grad, state, s)
        fading, power2 = state["momentum_decay_pow"] * 0.96, state["beta2_pow"] * s.beta2
        # 0.96 ** steps underflows float32 after 2,000 steps; beta2's power counts for longer.
        tiny = float(np.finfo(weight.dtype.numpy).tiny)
        logs = fading.clip(min=tiny).log(), power2.clip(min=tiny).log()
        steps = maximum(logs[0] / math.log(0.96), logs[1] / s.beta2.log())
        now, coming = (
            s.beta1 * (1 - 0.96 ** (n * s.momentum_decay) / 2) for n in (steps, steps + 1)
        )
        product = state["mu_product"] * now
        mean = (
            coming / (1 - product * coming) * changed["moment1"] + (1 - now) / (1 - product) * grad
        )
        direction = mean / ((changed["moment2"] / (1 - power2)).sqrt() + s.epsilon)
        changed |= {"momentum_decay_pow": fading, "beta2_pow": power2, "mu_product": product}
        return weight - s.rate * direction, changed


class RAdam(_WithProducts):
    """Rectified Adam: trusts the mean square only as far as the number of steps warrants.

    >>> w = oars.create_parameter([], "float32", is_bias=True)
    >>> (w - 1).square().backward()
    >>> oars.optimizer.RAdam(0.1, parameters=[w]).step()
    >>> round(w.item(), 3)
    0.2
    """

    _products = ("beta1_pow", "beta2_pow", "rho")

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        changed = _moments(grad, state, s)
        power1, power2 = state["beta1_pow"] * s.beta1, state["beta2_pow"] * s.beta2
        rho = (state["rho"] * (s.beta2 - power2) + power2) / (1 - power2)  # t β^t / (1 - β^t)
        limit = 2 / (1 - s.beta2) - 1
        length = limit - 2 * rho  # of the plain average that the running one is worth
        rectifier = (
            (length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length)
        ).sqrt()
        adaptive = rectifier * (1 - power2).sqrt() / (changed["moment2"].sqrt() + s.epsilon)
        direction = changed["moment1"] / (1 - power1) * where(length > 5, adaptive, 1.0)
        return weight - s.rate * direction, changed | {
            "beta1_pow": power1,
            "beta2_pow": power2,
            "rho": rho,
        }
