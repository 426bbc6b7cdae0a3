"""Loss scaling, which keeps small float16 gradients from rounding to zero."""

from __future__ import annotations

import enum
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from _oars.amp.auto_cast import amp_global_state
from _oars.amp.unscaling import unscale
from _oars.engine.core.context import switched
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, is_recording
from _oars.ops.creation.conversion import to_tensor
from _oars.utils.interrupts import uninterrupted

_SAVED = (
    *("incr_ratio", "decr_ratio", "incr_every_n_steps", "decr_every_n_nan_or_inf"),
    *("incr_count", "decr_count", "use_dynamic_loss_scaling"),
)


class OptimizerState(enum.Enum):
    """How far an optimizer has come since the last `update`."""

    INIT = 0
    UNSCALED = 1
    STEPPED = 2


def _initial_state() -> dict[str, Any]:
    return {"state": OptimizerState.INIT, "found_inf": False}


def _check(caller: str, setting: str, value: Any) -> None:
    if setting == "incr_ratio" and not value > 1:
        raise AssertionError(f"{caller}: incr_ratio must be above 1, got {value}")
    if setting == "decr_ratio" and not value < 1:
        raise AssertionError(f"{caller}: decr_ratio must be below 1, got {value}")


def _accessors(setting: str) -> tuple[Callable[..., Any], Callable[..., None]]:
    def get(self: GradScaler) -> Any:
        return getattr(self, f"_{setting}")

    def set_(self: GradScaler, value: Any = None, **named: Any) -> None:
        if named.keys() - {f"new_{setting}"}:
            raise TypeError(f"set_{setting}: expected new_{setting}, got {', '.join(named)}")
        _check(f"set_{setting}", setting, value := named.get(f"new_{setting}", value))
        setattr(self, f"_{setting}", value)

    return get, set_


def _gradients_of(optimizer: Any) -> list[Tensor]:
    given = getattr(optimizer, "_param_groups", None) or optimizer._parameter_list
    parameters = [x for each in given for x in (each["params"] if type(each) is dict else [each])]
    grads = [getattr(x, "main_grad", x._grad) for x in parameters]  # fleet may keep them there
    return [grad for grad in grads if grad is not None]


class GradScaler:
    """Multiplies the loss by a scale and divides the gradients by it, and skips a step whose
    gradients are not finite.

    The scale starts at `init_loss_scaling`. With `use_dynamic_loss_scaling` it is multiplied by
    `decr_ratio` after `decr_every_n_nan_or_inf` skipped steps in a row, and by `incr_ratio` after
    `incr_every_n_steps` good ones. Without `enable`, every method passes its argument through.

    >>> w = oars.create_parameter([1, 1], "float32", is_bias=True)
    >>> optimizer, scaler = oars.optimizer.SGD(1.0, [w]), oars.amp.GradScaler(init_loss_scaling=8)
    >>> with oars.amp.auto_cast():
    ...     loss = (w @ oars.ones([1, 1])).sum()
    >>> scaler.scale(loss).backward()
    >>> scaler.step(optimizer)
    >>> scaler.update()
    >>> w.item()
    -1.0
    """

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 2.0**16,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 2000,
        decr_every_n_nan_or_inf: int = 1,
        use_dynamic_loss_scaling: bool = True,
    ) -> None:
        if enable:
            _check("GradScaler", "incr_ratio", incr_ratio)
            _check("GradScaler", "decr_ratio", decr_ratio)
        self._enable = bool(enable)
        self._use_dynamic_loss_scaling = bool(enable and use_dynamic_loss_scaling)
        self._init_loss_scaling = init_loss_scaling if enable else 1.0
        with switched(recording=False):
            self._scale = to_tensor([float(self._init_loss_scaling)], "float32")
        self._incr_ratio, self._decr_ratio = incr_ratio, decr_ratio
        self._incr_every_n_steps = incr_every_n_steps
        self._decr_every_n_nan_or_inf = decr_every_n_nan_or_inf
        self._incr_count = self._decr_count = 0
        self._cache_found_inf = False  # whether the latest step was skipped, which trainers read
        self._optimizer_states: dict[int, dict[str, Any]] = defaultdict(_initial_state)

    def scale(self, var: Tensor) -> Tensor:
        """`var` times the scale. As in Paddle, a dynamic scaler turns itself off for good if the
        latest `auto_cast` was not for float16."""
        if not isinstance(var, Tensor):
            raise TypeError(f"scale: var must be a Tensor, got {type(var).__name__}")
        if self._use_dynamic_loss_scaling and (dtype := amp_global_state().amp_dtype) != "float16":
            warnings.warn(f"GradScaler: {dtype} needs no scaling, so it is now off", stacklevel=2)
            self._enable = self._use_dynamic_loss_scaling = False
            self._init_loss_scaling = 1.0
        return self._scaled(var)

    def _scaled(self, var: Tensor) -> Tensor:
        with switched(autocast=None):
            return var * self._scale if self._enable else var

    def unscale_(self, optimizer: Any) -> None:
        """Give the optimizer's gradients their true size before `step`, such as to clip them."""
        if not self._enable:
            return
        if (reached := self._optimizer_states[id(optimizer)]["state"]) is not OptimizerState.INIT:
            call = "step" if reached is OptimizerState.STEPPED else "unscale_"
            raise RuntimeError(f"unscale_: {call} has been called since the last update")
        self._unscale_gradients(optimizer, _gradients_of(optimizer))

    _unscale = unscale_

    def _unscale_gradients(self, optimizer: Any, grads: Iterable[Tensor]) -> None:
        not_while_tracing("it unscales gradients")
        with uninterrupted():
            self._optimizer_states[id(optimizer)].update(
                found_inf=not unscale(grads, self._scale), state=OptimizerState.UNSCALED
            )

    def _attempt(self, optimizer: Any, step: Callable[[], Any]) -> Any:
        """Take the step unless a gradient is not finite."""
        state = self._optimizer_states[id(optimizer)]
        if state["state"] is OptimizerState.INIT:
            self._unscale(optimizer)
        self._cache_found_inf = any(each["found_inf"] for each in self._optimizer_states.values())
        result = (None, None) if state["found_inf"] else step()
        state["state"] = OptimizerState.STEPPED
        return result

    def step(self, optimizer: Any) -> Any:
        """Unscale the optimizer's gradients, and have it step if they are all finite."""
        if not self._enable or is_recording():  # where the optimizer says what to call instead
            return optimizer.step()
        if self._optimizer_states[id(optimizer)]["state"] is OptimizerState.STEPPED:
            raise RuntimeError("step: it has been called for this optimizer since the last update")
        try:
            with uninterrupted():
                self._attempt(optimizer, optimizer.step)
                if not self._use_dynamic_loss_scaling:
                    del self._optimizer_states[id(optimizer)]
        except KeyboardInterrupt:  # the program will not come to `update`, and could not step again
            if self._optimizer_states[id(optimizer)]["state"] is OptimizerState.STEPPED:
                self.update()
            raise
        return None

    def minimize(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """`step` and `update`, through `optimizer.minimize`, which gets the other arguments."""
        if not self._enable:
            return optimizer.minimize(*args, **kwargs)
        if is_recording():
            pairs = optimizer.backward(*args, **kwargs)
            return self._append_step(optimizer, pairs), pairs
        with uninterrupted():
            result = self._attempt(optimizer, lambda: optimizer.minimize(*args, **kwargs))
            self.update()
        return result

    def _append_step(self, optimizer: Any, params_grads: Any) -> list[Any]:
        """Whether it is skipped depends on values, so a Program runs this Python for each step."""

        def scaled_step(pairs: Any) -> None:
            self._unscale_gradients(optimizer, [grad for _, grad in pairs if grad is not None])
            self._attempt(optimizer, lambda: optimizer.apply_gradients(pairs))
            self.update()

        call = Mode.main.append(scaled_step, (list(params_grads),), {})
        call.has_effect, call.optimizer = True, optimizer
        return []

    def update(self) -> None:
        """End an iteration, after the steps of all optimizers, and adjust the scale."""
        with uninterrupted():
            self._optimizer_states.clear()
            if not self._use_dynamic_loss_scaling:
                return
            is_bad = self._cache_found_inf
            self._decr_count = self._decr_count + 1 if is_bad else 0
            self._incr_count = 0 if is_bad else self._incr_count + 1
            if is_bad and self._decr_count >= self._decr_every_n_nan_or_inf:
                self._set_scale(self._scale.item() * self._decr_ratio)
                self._decr_count = 0
            elif not is_bad and self._incr_count >= self._incr_every_n_steps:
                self._set_scale(self._scale.item() * self._incr_ratio)
                self._incr_count = 0

    def _set_scale(self, scale: float) -> None:
        with switched(recording=False):  # in place, since Programs hold the tensor
            self._scale.set_value(np.array([scale], np.float32))

    def is_enable(self) -> bool:
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        return self._use_dynamic_loss_scaling

    def get_init_loss_scaling(self) -> float:
        return self._init_loss_scaling

    def set_init_loss_scaling(self, new_init_loss_scaling: float) -> None:
        """The scale starts again from this value."""
        self._set_scale(new_init_loss_scaling)
        self._init_loss_scaling = new_init_loss_scaling

    def state_dict(self) -> dict[str, Any]:
        """The scale, the settings and the counts of steps; nothing, if it is not enabled."""
        settings = {name: getattr(self, f"_{name}") for name in _SAVED}
        return (
            {"scale": np.array(self._scale.tolist(), np.float32), **settings}
            if self._enable
            else {}
        )

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`. The empty one of a run without scaling changes nothing."""
        if not (self._enable and state_dict):
            return
        if missing := [name for name in ("scale", *_SAVED) if name not in state_dict]:
            raise KeyError(f"load_state_dict: the scaler's state lacks {', '.join(missing)}")
        self.set_init_loss_scaling(np.asarray(state_dict["scale"]).item())
        for name in _SAVED:
            setattr(self, f"_{name}", state_dict[name])

    get_incr_ratio, set_incr_ratio = _accessors("incr_ratio")
    get_decr_ratio, set_decr_ratio = _accessors("decr_ratio")
    get_incr_every_n_steps, set_incr_every_n_steps = _accessors("incr_every_n_steps")
    get_decr_every_n_nan_or_inf, set_decr_every_n_nan_or_inf = _accessors("decr_every_n_nan_or_inf")


class AmpScaler(GradScaler):
    """`GradScaler` under its old name, with the old defaults."""

    def __init__(
        self,
        enable: bool = True,
        init_loss_scaling: float = 2.0**15,
        incr_ratio: float = 2.0,
        decr_ratio: float = 0.5,
        incr_every_n_steps: int = 1000,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        settings = enable, init_loss_scaling, incr_ratio, decr_ratio, incr_every_n_steps
        super().__init__(*settings, *args, **kwargs)
