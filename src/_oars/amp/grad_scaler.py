"""Loss scaling, which is switched off on the CPU, as in Paddle."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from _oars.amp.casting import warn_of_no_effect
from _oars.engine.core.tensor import Tensor


def _accessors(setting: str) -> tuple[Callable[..., Any], Callable[..., None]]:
    def get(self: GradScaler) -> Any:
        return getattr(self, f"_{setting}")

    def set_(self: GradScaler, value: Any = None, **named: Any) -> None:
        if named.keys() - {f"new_{setting}"}:
            raise TypeError(f"set_{setting}: expected new_{setting}, got {', '.join(named)}")
        setattr(self, f"_{setting}", named.get(f"new_{setting}", value))

    return get, set_


class GradScaler:
    """Lets a loop that was written for mixed precision run as ordinary training.

    The loss is not scaled, and `step` and `minimize` go straight to the optimizer.

    >>> oars.amp.GradScaler(enable=False).scale(oars.ones([])).item()
    1.0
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
            warn_of_no_effect("GradScaler", stacklevel=2)
        self._enable = self._use_dynamic_loss_scaling = False
        self._init_loss_scaling, self._scale = 1.0, None
        self._incr_ratio, self._decr_ratio = incr_ratio, decr_ratio
        self._incr_every_n_steps = incr_every_n_steps
        self._decr_every_n_nan_or_inf = decr_every_n_nan_or_inf

    def scale(self, var: Tensor) -> Tensor:
        if not isinstance(var, Tensor):
            raise TypeError(f"scale: var must be a Tensor, got {type(var).__name__}")
        return var

    def unscale_(self, optimizer: Any) -> None:
        """The gradients have their true size already."""

    def step(self, optimizer: Any) -> Any:
        return optimizer.step()

    def minimize(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        return optimizer.minimize(*args, **kwargs)

    def update(self) -> None:
        """The scale stays at 1."""

    def is_enable(self) -> bool:
        return self._enable

    def is_use_dynamic_loss_scaling(self) -> bool:
        return self._use_dynamic_loss_scaling

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """The scale of a run on a GPU is passed over, so that its checkpoint can be resumed."""

    get_init_loss_scaling, set_init_loss_scaling = _accessors("init_loss_scaling")
    get_incr_ratio, set_incr_ratio = _accessors("incr_ratio")
    get_decr_ratio, set_decr_ratio = _accessors("decr_ratio")
    get_incr_every_n_steps, set_incr_every_n_steps = _accessors("incr_every_n_steps")
    get_decr_every_n_nan_or_inf, set_decr_every_n_nan_or_inf = _accessors("decr_every_n_nan_or_inf")


AmpScaler = GradScaler
