"""Adds up gradients in float32, as each parameter's `main_grad`, for models in half precision."""

from __future__ import annotations

import weakref
from collections.abc import Collection
from typing import Any

from _oars.distributed.fleet.allreduce import obtain_optimizer_parameters_list
from _oars.engine.autograd.backward import LISTENERS
from _oars.engine.core.context import switched
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer


class _Collector:
    """Empties `.grad` into `.main_grad` after each backward pass."""

    def __init__(self, parameters: list[Any]) -> None:
        self.parameters = parameters
        for each in parameters:
            each.main_grad = getattr(each, "main_grad", None)
        # First, so that DataParallel averages what has been collected.
        LISTENERS.insert(0, weakref.WeakMethod(self.after_backward, LISTENERS.remove))

    def __reduce__(self) -> tuple:
        return _Collector, (self.parameters,)

    def after_backward(self, changed: Collection[int]) -> None:
        with switched(grad_enabled=False):
            for each in self.parameters:
                if id(each) in changed and each.grad is not None:
                    grad, each.grad = each.grad.astype("float32"), None
                    each.main_grad = grad if each.main_grad is None else each.main_grad.add_(grad)


class MixPrecisionLayer(Layer):
    """From now on the gradients of `layers` go to `main_grad`, even if this wrapper is dropped."""

    def __init__(self, layers: Layer, dtype: str = "float16") -> None:
        super().__init__(f"{layers.full_name()}_mix_precision", dtype)
        self._layers = layers
        layers._main_grad_collector = _Collector(layers.parameters())

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        return self._layers(*inputs, **kwargs)

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        return self._layers.state_dict(*args, **kwargs)

    def set_state_dict(self, *args: Any, **kwargs: Any) -> tuple[list[str], list[str]]:
        return self._layers.set_state_dict(*args, **kwargs)


class MixPrecisionOptimizer:
    """`optimizer`, but stepping with each parameter's `main_grad`."""

    def __init__(self, optimizer: Any) -> None:
        self._inner_opt = optimizer
        self._parameter_list: list[Any] = obtain_optimizer_parameters_list(optimizer)

    def step(self) -> None:
        trained = [each for each in self._parameter_list if not each.stop_gradient]
        pairs = [(each, each.main_grad) for each in trained if each.main_grad is not None]
        self._inner_opt._apply_optimize(loss=None, startup_program=None, params_grads=pairs)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        for each in self._parameter_list:
            if each.main_grad is not None:
                each.main_grad = each.main_grad.zero_() if set_to_zero else None

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_inner_opt"), name)
