"""The mixed precision of a Model."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from _oars.amp.auto_cast import auto_cast
from _oars.amp.grad_scaler import GradScaler
from _oars.amp.policy import make_policy
from _oars.engine.core.tensor import Tensor
from _oars.ops.linalg.arguments import check_choice

_LISTS = ("custom_white_list", "custom_black_list")
_SCALING = (
    *("init_loss_scaling", "incr_ratio", "decr_ratio", "incr_every_n_steps"),
    *("decr_every_n_nan_or_inf", "use_dynamic_loss_scaling"),
)
_FOR_PROGRAMS = ("custom_black_varnames", "use_fp16_guard")  # a Model builds none


class Precision:
    """What `amp_configs` asks for: a level, or a dict of a level, lists and a scaler's settings."""

    def __init__(self, amp_configs: str | Mapping[str, Any] | None) -> None:
        configs = amp_configs or "O0"
        configs = {"level": configs} if isinstance(configs, str) else configs
        self.level = configs.get("level", "O1")
        check_choice(self.level, ("O0", "O1", "O2"), "prepare: the level of amp_configs")
        unknown = configs.keys() - {"level", *_LISTS, *_SCALING, *_FOR_PROGRAMS}
        if unknown and self.level != "O0":
            raise ValueError(f"prepare: amp_configs has no settings {sorted(unknown)}")
        self._lists = configs.get(_LISTS[0]), configs.get(_LISTS[1])
        make_policy("prepare", self.level, "float16", *self._lists)
        settings = {name: configs[name] for name in _SCALING if name in configs}
        self.scaler = GradScaler(self.level != "O0", **settings)

    def _casts(self, training: bool) -> bool:
        """Outside training, only half-precision weights call for it."""
        return self.level == "O2" or (self.level == "O1" and training)

    def casting(self, training: bool) -> AbstractContextManager[None]:
        return auto_cast(True, *self._lists, self.level) if self._casts(training) else nullcontext()

    def widened(self, output: Any, training: bool) -> Any:
        """Losses, metrics and predictions get float32, as without mixed precision."""
        is_half = isinstance(output, Tensor) and output.dtype.is_half
        return output.astype("float32") if is_half and self._casts(training) else output
