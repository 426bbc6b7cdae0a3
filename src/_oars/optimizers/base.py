"""What all optimizers share: groups of parameters, the learning rate and steps."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from _oars.autograd.static_gradients import append_backward
from _oars.engine.autograd.sparse import RowGradient
from _oars.engine.core.context import switched
from _oars.engine.core.devices import Devices
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.runtime.placing import placed_call
from _oars.engine.runtime.program import Mode, is_recording
from _oars.optimizers.clip import ClipGradBase, Pairs
from _oars.optimizers.hooks import HOOKS, rate_factor
from _oars.optimizers.regularizers import L2Decay, WeightDecayRegularizer
from _oars.optimizers.running import update
from _oars.optimizers.schedules.base import LRScheduler
from _oars.optimizers.state import Group, Stateful
from _oars.optimizers.update import Member, Recipe, Settings, State
from _oars.utils.interrupts import uninterrupted

Rate: TypeAlias = float | LRScheduler
Parameters: TypeAlias = Iterable[Tensor] | Iterable[Group] | None
Decay: TypeAlias = float | WeightDecayRegularizer | None
Clip: TypeAlias = ClipGradBase | None


class Optimizer(Stateful):
    """Updates parameters from their gradients.

    A subclass gives `_rule`, a pure function, and `_initial_state`. Each name in `_settings` is a
    number and each in `_switches` a choice, kept in the attribute of that name after an underscore.
    Or it overrides the methods of Paddle's base class, which `hooks.py` lists.

    Args:
        learning_rate: A number, or an `LRScheduler`.
        parameters: The tensors to update; in static mode, by default, all of the Program's. Or
            groups of them: dicts with "params", and their own "weight_decay", "grad_clip" or
            settings. A group's "learning_rate" multiplies the optimizer's.
        weight_decay: A regularizer, or the coefficient of an `L2Decay`. A parameter's own comes
            first.
        grad_clip: One of `nn.ClipGradBy*`, for the gradients before each step.
        multi_precision: Whether to update a float32 copy of each half-precision parameter.

    >>> w = oars.create_parameter([1], "float32", is_bias=True)
    >>> optimizer = oars.optimizer.SGD(0.5, [{"params": [w], "learning_rate": 0.5}])
    >>> (w - 2).square().backward()
    >>> optimizer.step()
    >>> optimizer.clear_grad()
    >>> w.item(), w.grad.item()
    (1.0, 0.0)
    """

    _settings: tuple[str, ...] = ()
    _switches: tuple[str, ...] = ()
    _group_options: tuple[str, ...] = ()  # what else a group may set

    def __init__(
        self,
        learning_rate: Rate,
        parameters: Parameters = None,
        weight_decay: Decay = None,
        grad_clip: Clip = None,
        name: str | None = None,
    ) -> None:
        kind = type(self).__name__
        if isinstance(parameters, Tensor | dict | set):
            found = type(parameters).__name__
            raise TypeError(f"{kind}: parameters must be a list of Tensors or dicts, got a {found}")
        if parameters is None and not Mode.static:
            raise AttributeError(f"{kind}: parameters must be given, except in static mode")
        if not isinstance(learning_rate, numbers.Real | LRScheduler):
            raise TypeError(
                f"{kind}: learning_rate must be a number or an LRScheduler, got {learning_rate!r}"
            )
        if not isinstance(grad_clip, ClipGradBase | None):
            raise TypeError(f"{kind}: grad_clip must be one of nn.ClipGradBy*, got {grad_clip!r}")
        Stateful.__init__(self)
        self._learning_rate, self._grad_clip, self._name = learning_rate, grad_clip, name
        self.regularization = self._as_regularizer(weight_decay)
        self._parameter_list: Any = None if parameters is None else list(parameters)
        self._param_groups: Any = self._parameter_list
        if self._parameter_list and isinstance(self._parameter_list[0], dict):
            self._param_groups = []
            for group in self._parameter_list:
                self._add_param_group(group.copy())
        if strays := [each for each in self._all_parameters() if not isinstance(each, Tensor)]:
            raise TypeError(f"{kind}: parameters must be Tensors, got {type(strays[0]).__name__}")
        self._dtype = next((each.dtype for each in self._all_parameters()), None)

    def _as_regularizer(self, decay: Any) -> WeightDecayRegularizer | None:
        if not isinstance(decay, numbers.Real | WeightDecayRegularizer | None):
            raise TypeError(
                f"{type(self).__name__}: weight_decay is no number or regularizer: {decay!r}"
            )
        return L2Decay(float(decay)) if isinstance(decay, numbers.Real) else decay

    def _check_settings(self, below: float, **settings: Any) -> None:
        for name, value in settings.items():
            if value is None or not 0 <= float(value) < below:
                raise ValueError(
                    f"{type(self).__name__}: {name} must be in [0, {below}), got {value}"
                )

    # What subclasses define

    @staticmethod
    def _rule(weight: Tensor, grad: Tensor, state: State, s: Settings) -> tuple[Tensor, State]:
        raise NotImplementedError("an Optimizer must define _append_optimize_op, _rule or step")

    def _rate_and_decay(self, parameter: Tensor, group: Group, rate: float) -> tuple[float, float]:
        """The parameter's rate, and the weight decay that the rule applies by itself."""
        return rate, 0.0

    def _skips_rows(self, regularizer: Any) -> bool:
        """Whether the rows that a sparse gradient lacks are left as they are."""
        return getattr(self, "_lazy_mode", False) and regularizer is None

    # Groups

    def _add_param_group(self, param_group: Group) -> None:
        given = param_group.get("params")
        if given is None or isinstance(given, set):
            raise TypeError(f'{type(self).__name__}: a group needs a list under "params"')
        params = param_group["params"] = [given] if isinstance(given, Tensor) else list(given)
        if not set(params).isdisjoint(self._all_parameters()):
            raise ValueError(f"{type(self).__name__}: a parameter is in more than one group")
        param_group.setdefault("grad_clip", self._grad_clip)
        self._set_group_decay(param_group)
        for parameter in params:
            parameter.optimize_attr = {"learning_rate": param_group.get("learning_rate", 1.0)}
        self._param_groups.append(param_group)

    def _set_group_decay(self, group: Group) -> None:
        regularizer = self._as_regularizer(group.setdefault("weight_decay", self.regularization))
        for parameter in group["params"]:
            parameter.regularizer = regularizer

    def _setting(self, group: Group, name: str) -> Any:
        return group[name] if name in group else getattr(self, f"_{name}")

    @functools.cached_property
    def _default_dict(self) -> dict[str, Any]:
        """The optimizer's own settings, which `_update_param_group` writes over."""
        own = {name: getattr(self, f"_{name}") for name in self._group_keys()}
        return {"weight_decay": self.regularization, "grad_clip": self._grad_clip} | own

    def _group_keys(self) -> tuple[str, ...]:
        return *self._settings, *self._switches, *self._group_options

    def _update_param_group(self, parameters: Group) -> Any:
        """Take on the group's settings, and return its "params"."""
        chosen = self._default_dict | parameters
        for name in chosen.keys() & self._group_keys():
            setattr(self, f"_{name}", chosen[name])
        return parameters.get("params")

    # The learning rate

    def get_lr(self) -> float:
        """The rate of the next step, before any factor of a group or a parameter."""
        rate = self._learning_rate
        return rate() if isinstance(rate, LRScheduler) else float(rate)

    def set_lr(self, value: float) -> None:
        """Make `value` the rate, which must not follow a scheduler."""
        if not isinstance(value, numbers.Real):
            raise TypeError(f"set_lr: expected a number, got {type(value).__name__}")
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError("set_lr: the rate follows a scheduler; use set_lr_scheduler")
        self._learning_rate = float(value)

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        """Take the rate from `scheduler` from now on."""
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(f"set_lr_scheduler: expected an LRScheduler, got {scheduler!r}")
        self._learning_rate = scheduler

    # Steps

    def step(self) -> Any:
        """Update each trainable parameter that has a gradient."""
        if is_recording():
            raise AssertionError("step: a Program has no .grad; use minimize in static mode")
        with uninterrupted():
            for number, group in enumerate(self._all_groups()):
                pairs = _with_gradients(group["params"])
                given = group | {"params": pairs} if self._is_grouped() else pairs
                self._apply_optimize(
                    loss=None, startup_program=None, params_grads=given, param_group_idx=number
                )

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Make the gradients zero, or None. `step` passes over a parameter with None."""
        for parameter in self._all_parameters():
            if not parameter.stop_gradient:
                parameter.clear_gradient(set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
        """As `clear_grad`, but by default the gradients become None."""
        self.clear_grad(set_to_zero=not set_to_none)

    def backward(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Parameters = None,
        no_grad_set: Collection[Tensor | str] | None = None,
        callbacks: Any = None,
    ) -> Pairs:
        """(parameter, gradient) pairs, added to the Program or, in eager mode, from `.grad`."""
        chosen: list[Any] = list(parameters or self._all_parameters())
        if is_recording():
            return append_backward(loss, chosen or None, no_grad_set, callbacks)
        return _with_gradients(chosen)

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        """Take a step with these gradients or, in static mode, add one to the Program."""
        return Optimizer._apply_optimize(self, None, None, list(params_grads))

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Parameters = None,
        no_grad_set: Collection[Tensor | str] | None = None,
    ) -> tuple[list[Any], Pairs]:
        """`backward` and then a step. In eager mode, call `loss.backward()` first."""
        if not isinstance(loss, Tensor):
            raise AssertionError(f"minimize: loss must be a Tensor, got {type(loss).__name__}")
        pairs = self.backward(loss, startup_program, parameters, no_grad_set)
        return self._apply_optimize(loss, startup_program, pairs), pairs

    def _apply_optimize(
        self, loss: Any, startup_program: Any, params_grads: Any, param_group_idx: int = 0
    ) -> list[Any]:
        """Step with (parameter, gradient) pairs, or with a group that has those as "params"."""
        kind = type(self)
        is_hooked = not self.__dict__.keys().isdisjoint(HOOKS) or any(
            getattr(kind, name) is not hook for name, hook in _OWN_HOOKS.items()
        )
        if isinstance(params_grads, dict):
            work = [(params_grads, params_grads["params"], param_group_idx)]
        else:
            pending = {parameter: grad for parameter, grad in params_grads if grad is not None}
            work = [
                (group, [(p, pending.pop(p)) for p in group["params"] if p in pending], number)
                for number, group in enumerate(self._param_groups if self._is_grouped() else ())
            ]
            if pending or not work:
                work.append(({}, list(pending.items()), param_group_idx))
        with uninterrupted(), switched(autocast=None):
            self._masters.refresh(self._master_weights)
            for group, pairs, number in work:
                if is_hooked:
                    self._step_through_hooks(group, pairs, number)
                elif not self._get_auxiliary_var("found_inf"):
                    self._step_group(group, pairs)
                self._masters.note(self._master_weights, (parameter for parameter, _ in pairs))
        return []

    def _step_through_hooks(self, group: Group, pairs: Pairs, number: int) -> None:
        """A subclass's Python may keep state, so a Program runs it anew for each step."""
        not_while_tracing("it takes an optimizer's step")
        if is_recording():
            call = Mode.main.append(
                lambda pairs: self._step_through_hooks(group, pairs, number), (pairs,), {}
            )
            call.function.__name__, call.has_effect = f"{type(self).__name__}.step", True
            call.optimizer = self
            return
        with switched(grad_enabled=False):
            if (clip := self._setting(group, "grad_clip")) is not None:
                pairs = clip(pairs)
            pairs = self.append_regularization_ops(pairs, self.regularization)
            self._create_optimization_pass(group | {"params": pairs} if group else pairs, number)

    def _create_accumulators(self, block: Any, parameters: Any) -> None:
        if type(self)._rule is not Optimizer._rule:
            if isinstance(parameters, dict):
                parameters = self._update_param_group(parameters)
            for parameter in parameters:
                self._state_of(parameter, {})

    def _append_optimize_op(self, block: Any, param_and_grad: Any) -> Any:
        """Apply the rule to one parameter, whose gradient is clipped and regularized already."""
        if isinstance(param_and_grad, dict):
            param_and_grad = self._update_param_group(param_and_grad)
        parameter, grad = param_and_grad
        regularizer = self._regularizer_of(parameter, self.regularization)
        regularizers = [regularizer if self._is_in_rule(regularizer) else None]
        rate = float(self._create_param_lr(param_and_grad))
        self._apply_rule({}, [(parameter, grad)], regularizers, None, lambda: [rate])

    def _step_group(self, group: Group, pairs: Pairs) -> None:
        if not pairs:
            return
        not_while_tracing("it takes an optimizer's step")
        clip = self._setting(group, "grad_clip")
        if clip is not None and type(clip).__module__ != ClipGradBase.__module__:
            pairs, clip = clip(pairs), None  # a user's own may read values or keep state
        regularizers = [self._regularizer_of(p, self.regularization) for p, _ in pairs]

        def rates() -> list[float]:
            rate = self.get_lr()
            return [rate * rate_factor(parameter) for parameter, _ in pairs]

        self._apply_rule(group, pairs, regularizers, clip, rates)

    def _apply_rule(
        self,
        group: Group,
        pairs: Pairs,
        regularizers: Sequence[WeightDecayRegularizer | None],
        clip: Clip,
        rates: Callable[[], list[float]],
    ) -> None:
        def scalars() -> np.ndarray:
            """In the order that Recipe describes. A Program asks again for each step."""
            values = [float(self._setting(group, each)) for each in self._settings]
            for (parameter, _), rate, regularizer in zip(pairs, rates(), regularizers):
                values += self._rate_and_decay(parameter, group, rate)
                values.append(0.0 if regularizer is None else regularizer._coeff)
            return np.array(values + (clip.limits if clip else []), np.float64)

        members = []
        written: list[Tensor] = []
        for (parameter, _), regularizer in zip(pairs, regularizers):
            state = self._state_of(parameter, group)
            slope = None if regularizer is None else regularizer.slope
            members.append(Member(slope, getattr(parameter, "need_clip", True), tuple(state)))
            written += parameter, *state.values()
        switches = tuple((name, self._setting(group, name)) for name in self._switches)
        clipping: tuple[Any, int] = (clip.clipped, len(clip.limit_names)) if clip else (None, 0)
        recipe = Recipe(self._rule, self._settings, switches, *clipping, tuple(members))
        vector = from_array(scalars())
        tensors = [vector, *(grad for _, grad in pairs), *written]
        if not is_recording():
            if Devices.in_use:
                return placed_call(lambda: update(recipe, tensors), tensors[1:])
            sparse = [n for n, (_, grad) in enumerate(pairs) if type(grad) is RowGradient]
            return update(recipe, tensors, [n for n in sparse if self._skips_rows(regularizers[n])])
        call = Mode.main.append(lambda tensors: update(recipe, tensors), (tensors,), {})
        call.function.__name__, call.has_effect = f"{type(self).__name__}.step", True
        call.optimizer = self
        Mode.startup.add_to_startup(self)
        call.preludes = (lambda: np.copyto(vector.array, scalars()),)


_OWN_HOOKS = {name: getattr(Optimizer, name) for name in HOOKS}


def _with_gradients(parameters: Iterable[Tensor]) -> Pairs:
    return [(p, grad) for p in parameters if not p.stop_gradient and (grad := p.grad) is not None]
