"""The private methods of Paddle's base class, through which a subclass writes its own step."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType, DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode
from _oars.ops import full
from _oars.optimizers.checkpoint import Loaded, master_name
from _oars.optimizers.clip import Pairs

# A subclass that overrides any of these steps one parameter at a time, through all of them.
HOOKS = (
    "_append_optimize_op",
    "_create_accumulators",
    "_create_optimization_pass",
    "_create_param_lr",
    "_create_regularization_of_grad",
    "_finish_update",
    "_global_learning_rate",
    "_update_param_group",
    "append_regularization_ops",
)


class Hooks:
    """Where parameters come in groups, a hook gets the group, with its own argument as "params"."""

    regularization: Any
    _name: str | None
    _dtype: DType | None
    _multi_precision = False

    def __init__(self) -> None:
        # By the accumulator's name, and then by that of its parameter or master weight.
        self._accumulators: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
        self._master_weights: dict[str, Tensor] = {}
        self._already_create_accumulator: set[str] = set()
        self._auxiliary_vars: dict[str, Any] = {}
        self._added: list[tuple[str, str]] = []  # the accumulators that no rule has made
        self._loaded = Loaded({})
        self._rate_tensor: Tensor | None = None

    def get_lr(self) -> float:
        raise NotImplementedError

    def _create_accumulators(self, block: Any, parameters: Any) -> None:
        raise NotImplementedError

    def _append_optimize_op(self, block: Any, param_and_grad: Any) -> Any:
        raise NotImplementedError

    def _finish_update(self, block: Any, parameters_and_grads: Any) -> None:
        """Called when a group's parameters have been updated."""

    def _create_optimization_pass(self, parameters_and_grads: Any, param_group_idx: int = 0) -> Any:
        given, block = parameters_and_grads, Mode.main.global_block()

        def argument(value: Any) -> Any:
            return given | {"params": value} if isinstance(given, dict) else value

        pairs = given["params"] if isinstance(given, dict) else given
        pairs = [(parameter, grad) for parameter, grad in pairs if not parameter.stop_gradient]
        self._create_accumulators(block, argument([parameter for parameter, _ in pairs]))
        for pair in () if self._get_auxiliary_var("found_inf") else pairs:
            if pair[1] is not None:
                self._append_optimize_op(block, argument(pair))
        self._finish_update(block, given)
        return []

    def _set_auxiliary_var(self, key: str, val: Any) -> None:
        self._auxiliary_vars[key] = val

    def _get_auxiliary_var(self, key: str) -> Any:
        return self._auxiliary_vars.get(key)

    # The learning rate

    def _global_learning_rate(self, program: Any = None) -> Tensor:
        """Always the same tensor, as in Paddle: subclasses use it as a key."""
        dtype = dtypes.float64 if self._dtype is dtypes.float64 else dtypes.float32
        rate = full([], self.get_lr(), dtype)
        if self._rate_tensor is None:
            self._rate_tensor = rate
        else:
            overwrite(self._rate_tensor, rate)
        return self._rate_tensor

    def _create_param_lr(self, param_and_grad: Sequence[Tensor]) -> Tensor:
        factor = rate_factor(param_and_grad[0])
        if isinstance(factor, Tensor):  # then it is the rate itself
            return factor
        rate = self._global_learning_rate()
        return rate if factor == 1 else rate * factor

    # Regularization

    def _regularizer_of(self, parameter: Tensor, default: Any) -> Any:
        return getattr(parameter, "regularizer", None) or default

    def _is_in_rule(self, regularizer: Any) -> bool:
        """Whether `_append_optimize_op` applies it, and so gets the gradient without it."""
        return False

    def _create_regularization_of_grad(
        self, param: Tensor, grad: Tensor | None, regularization: Any = None
    ) -> Tensor | None:
        regularizer = self._regularizer_of(param, regularization)
        if grad is None or regularizer is None or self._is_in_rule(regularizer):
            return grad
        return grad + regularizer(param.astype(grad.dtype), grad, Mode.main.global_block())

    def append_regularization_ops(
        self, parameters_and_grads: Pairs, regularization: Any = None
    ) -> Pairs:
        """The pairs, with each parameter's own penalty, or else this one, added to its gradient."""
        return [
            (parameter, self._create_regularization_of_grad(parameter, grad, regularization))
            for parameter, grad in parameters_and_grads
        ]

    # Accumulators

    def _is_dtype_fp16_or_bf16(self, dtype: DTypeLike) -> bool:
        return dtypes.as_dtype(dtype).is_half

    def _create_master_weight(self, param: Tensor) -> Tensor:
        if param.name not in self._master_weights:
            master = prims.copy(prims.cast(prims.detach(param), dtypes.float32))
            master = self._loaded.claim_master(param.name, master)
            master.name, self._master_weights[param.name] = master_name(param.name), master
        return self._master_weights[param.name]

    def _prefixed(self, name: str) -> str:
        return name if self._name is None else f"{self._name}_{name}"

    def _add_accumulator(
        self,
        name: str,
        param: Tensor,
        dtype: DTypeLike | None = None,
        fill_value: float = 0.0,
        shape: Sequence[int] | None = None,
        type: Any = None,
        device: Any = None,
    ) -> Tensor:
        name = self._prefixed(name)
        if param.name not in self._accumulators[name]:
            fresh = full(param.shape if shape is None else shape, fill_value, dtype or param.dtype)
            value = prims.beside(self._loaded.claim_one(param.name, name, fresh), param)
            value.name, self._accumulators[name][param.name] = f"{param.name}_{name}_0", value
            self._added.append((name, param.name))
        return self._accumulators[name][param.name]

    def _get_accumulator(self, name: str, param: Tensor) -> Tensor:
        found = self._accumulators.get(self._prefixed(name), {}).get(param.name)
        if found is None:
            raise KeyError(f"{type(self).__name__}: {param.name} has no accumulator {name!r}")
        return found

    def _get_accumulator_master(self, name: str, param: Tensor) -> Tensor:
        has_master = self._multi_precision and param.dtype.is_half
        return self._get_accumulator(
            name, self._master_weights[param.name] if has_master else param
        )


def rate_factor(parameter: Tensor) -> Any:
    """What the parameter's ParamAttr or group multiplies the learning rate by."""
    attributes = getattr(parameter, "optimize_attr", None)
    return attributes.get("learning_rate", 1.0) if attributes else 1.0
