"""Adds up gradients in float32, as each parameter's `main_grad`, for models in half precision."""

from __future__ import annotations

import weakref
from collections.abc import Collection
from typing import Any

from _oars.distributed.fleet.allreduce import obtain_optimizer_parameters_list
from _oars.distributed.parallel import LayerWrapper
from _oars.distributed.stepping import OptimizerWrapper, gradient_of
from _oars.engine.autograd.backward import LISTENERS
from _oars.engine.core.context import switched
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


class MixPrecisionLayer(LayerWrapper):
    """From now on the gradients of `layers` go to `main_grad`, even if this wrapper is dropped."""

    def __init__(self, layers: Layer, dtype: str = "float16") -> None:
        super().__init__(layers, "mix_precision", dtype)
        layers._main_grad_collector = _Collector(layers.parameters())


class MixPrecisionOptimizer(OptimizerWrapper):
    """`optimizer`, but stepping with each parameter's `main_grad`."""

    @property
    def _parameter_list(self) -> list[Any]:
        return obtain_optimizer_parameters_list(self._inner_opt)

    def step(self) -> None:
        pairs = [(each, gradient_of(each)) for each in self._parameter_list]
        self._inner_opt._apply_optimize(loss=None, startup_program=None, params_grads=pairs)

    def clear_grad(self, set_to_zero: bool = True) -> None:
        for each in self._parameter_list:
            if each.main_grad is not None:
                each.main_grad = each.main_grad.zero_() if set_to_zero else None
