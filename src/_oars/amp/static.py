"""`static.amp.decorate`: an optimizer that casts its Program, and scales the loss."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from _oars.amp.grad_scaler import GradScaler
from _oars.amp.policy import Policy, checked_dtype, make_policy
from _oars.amp.programs import cast_program
from _oars.amp.twins import twins_for
from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import DTypeLike, float16, float32
from _oars.engine.core.promotion import join
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, Program, is_recording


class AutoMixedPrecisionLists:
    """Operators to add to the white and black lists, and the names of values whose ops stay in
    float32. `dtype` is that of the white list."""

    def __init__(
        self,
        custom_white_list: Collection[str] | None = None,
        custom_black_list: Collection[str] | None = None,
        custom_black_varnames: Collection[str] | None = None,
        dtype: DTypeLike = "float16",
    ) -> None:
        self.custom = custom_white_list, custom_black_list
        self.amp_dtype = make_policy(type(self).__name__, "O1", dtype, *self.custom).dtype.label
        self.black_varnames = set(custom_black_varnames or ())


class OptimizerWithMixedPrecision:
    """What `static.amp.decorate` gives. Other attributes are the optimizer's own."""

    def __init__(self, optimizer: Any, policy: Policy, scaler: GradScaler, **choices: Any) -> None:
        self._optimizer, self._scaler, self._choices = optimizer, scaler, choices
        self._twins = twins_for(policy)
        self._scaled_loss: Tensor | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_optimizer"), name)

    def _cast(self, program: Program) -> None:
        if self._twins is not None:
            cast_program(program, self._twins, **self._choices)

    def get_loss_scaling(self) -> Tensor:
        return self._scaler._scale

    def get_scaled_loss(self) -> Tensor | None:
        return self._scaled_loss

    def backward(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameter_list: Any = None,
        no_grad_set: Any = None,
        callbacks: Any = None,
    ) -> Any:
        """Cast the Program, and add the gradients of the scaled loss to it."""
        if not is_recording():
            raise AssertionError("static.amp.decorate: needs static mode; use amp.GradScaler")
        self._cast(Mode.main)
        with switched(autocast=None):
            scaled = self._scaled_loss = self._scaler._scaled(
                loss.astype(join(loss.dtype, float32))
            )
            return self._optimizer.backward(
                scaled, startup_program, parameter_list, no_grad_set, callbacks
            )

    def apply_gradients(self, params_grads: Any) -> list[Any]:
        """Add a step that unscales the gradients, and is skipped if one is not finite."""
        if self._scaler.is_enable():
            return self._scaler._append_step(self._optimizer, params_grads)
        return self._optimizer.apply_gradients(params_grads)

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameter_list: Any = None,
        no_grad_set: Any = None,
    ) -> tuple[list[Any], Any]:
        """`backward`, and then `apply_gradients`."""
        pairs = self.backward(loss, startup_program, parameter_list, no_grad_set)
        return self.apply_gradients(pairs), pairs

    def amp_init(
        self,
        place: Any = None,
        scope: Any = None,
        test_program: Program | None = None,
        use_fp16_test: bool = False,
        rewrite_master_weight: bool = False,
    ) -> None:
        """With `use_fp16_test`, cast `test_program` too. Parameters stay as their own masters."""
        if use_fp16_test and test_program is not None:
            self._cast(test_program)


def decorate(
    optimizer: Any,
    amp_lists: AutoMixedPrecisionLists | None = None,
    level: str = "O1",
    dtype: DTypeLike = "float16",
    master_weight: bool | None = None,
    master_grad: bool = False,
    init_loss_scaling: float = 2.0**16,
    incr_every_n_steps: int = 2000,
    decr_every_n_nan_or_inf: int = 1,
    incr_ratio: float = 2.0,
    decr_ratio: float = 0.5,
    use_dynamic_loss_scaling: bool | None = None,
    use_amp_guard: bool = False,
    use_promote: bool = False,
    *,
    use_pure_fp16: bool = False,
    use_fp16_guard: bool | None = None,
    use_bf16: bool = False,
) -> OptimizerWithMixedPrecision:
    """An optimizer whose `minimize` casts the Program's ops as `auto_cast` would, and in float16
    scales the loss as `GradScaler` does. Their arguments mean the same here.

    With `use_amp_guard`, "O2" casts only the ops within `fp16_guard`. Parameters and gradients stay
    float32, so `master_weight` and `master_grad` always hold. The last three arguments are the
    older spellings of `level="O2"`, `use_amp_guard` and `dtype="bfloat16"`.
    """
    caller, lists = "static.amp.decorate", amp_lists or AutoMixedPrecisionLists()
    level = "O2" if use_pure_fp16 else level
    dtype = checked_dtype(caller, "bfloat16" if use_bf16 else dtype)
    policy = make_policy(caller, level, dtype, *lists.custom, use_promote)
    is_guarded = use_amp_guard or (use_pure_fp16 if use_fp16_guard is None else use_fp16_guard)
    scaler = GradScaler(
        dtype is float16 and policy.level != "O0",
        init_loss_scaling,
        incr_ratio,
        decr_ratio,
        incr_every_n_steps,
        decr_every_n_nan_or_inf,
        use_dynamic_loss_scaling is not False,
    )
    return OptimizerWithMixedPrecision(
        optimizer,
        policy,
        scaler,
        keeps_to_guards=is_guarded and policy.level == "O2",
        float32_names=lists.black_varnames,
    )
