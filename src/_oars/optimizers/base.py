"""What all optimizers share: groups of parameters, the learning rate, steps and saved state."""

from __future__ import annotations

import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from _oars.autograd.static_gradients import append_backward
from _oars.engine import prims
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import switched
from _oars.engine.core.devices import Devices
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor, from_array
from _oars.engine.runtime.placing import on_device, placed_call
from _oars.engine.runtime.program import Mode, is_recording
from _oars.optimizers.checkpoint import MASTER_WEIGHTS, Loaded, saved
from _oars.optimizers.clip import ClipGradBase, Pairs
from _oars.optimizers.regularizers import L2Decay, WeightDecayRegularizer
from _oars.optimizers.schedules.base import LRScheduler
from _oars.optimizers.schedules.decays import LambdaDecay
from _oars.optimizers.update import MASTER, Member, Recipe, Settings, State, update, working

Group: TypeAlias = dict[str, Any]
Rate: TypeAlias = float | LRScheduler
Parameters: TypeAlias = Iterable[Tensor] | Iterable[Group] | None
Decay: TypeAlias = float | WeightDecayRegularizer | None
Clip: TypeAlias = ClipGradBase | None


class Optimizer:
    """Updates parameters from their gradients.

    `parameters` may be groups: dicts with "params", and their own "weight_decay", "grad_clip" or
    settings. A group's "learning_rate" multiplies the optimizer's.

    A subclass gives `_rule`, a pure function, and `_initial_state`. Each name in `_settings` is a
    number and each in `_switches` a choice, kept in the attribute of that name after an underscore.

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
    _multi_precision = False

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
        self._learning_rate, self._grad_clip, self._name = learning_rate, grad_clip, name
        self.regularization = self._as_regularizer(weight_decay)
        self._parameter_list: Any = None if parameters is None else list(parameters)
        self._param_groups: Any = self._parameter_list
        self._states: dict[Tensor, State] = {}
        self._loaded = Loaded({})
        if self._parameter_list and isinstance(self._parameter_list[0], dict):
            self._param_groups = []
            for group in self._parameter_list:
                self._add_param_group(group.copy())
        if strays := [each for each in self._parameters() if not isinstance(each, Tensor)]:
            raise TypeError(f"{kind}: parameters must be Tensors, got {type(strays[0]).__name__}")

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
        raise NotImplementedError("an Optimizer must define _rule or step")

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        return {}

    def _saved_shapes(self, weight: Shape) -> Mapping[str, Shape]:
        """The shapes in which Paddle's files hold the accumulators that are single numbers."""
        return {}

    def _rate_and_decay(self, parameter: Tensor, group: Group, rate: float) -> tuple[float, float]:
        """The parameter's rate, and the weight decay that the rule applies by itself."""
        return rate, 0.0

    # Groups

    def _add_param_group(self, param_group: Group) -> None:
        given = param_group.get("params")
        if given is None or isinstance(given, set):
            raise TypeError(f'{type(self).__name__}: a group needs a list under "params"')
        params = param_group["params"] = [given] if isinstance(given, Tensor) else list(given)
        if not set(params).isdisjoint(self._parameters()):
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

    def _groups(self) -> list[Group]:
        given = self._param_groups or []
        return given if given and isinstance(given[0], dict) else [{"params": given}]

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self._groups() for parameter in group["params"]]

    def _setting(self, group: Group, name: str) -> Any:
        return group[name] if name in group else getattr(self, f"_{name}")

    def _regularizer_of(self, parameter: Tensor) -> WeightDecayRegularizer | None:
        return getattr(parameter, "regularizer", None) or self.regularization

    # The learning rate

    def get_lr(self) -> float:
        rate = self._learning_rate
        return rate() if isinstance(rate, LRScheduler) else float(rate)

    def set_lr(self, value: float) -> None:
        if not isinstance(value, numbers.Real):
            raise TypeError(f"set_lr: expected a number, got {type(value).__name__}")
        if isinstance(self._learning_rate, LRScheduler):
            raise RuntimeError("set_lr: the rate follows a scheduler; use set_lr_scheduler")
        self._learning_rate = float(value)

    def set_lr_scheduler(self, scheduler: LRScheduler) -> None:
        if not isinstance(scheduler, LRScheduler):
            raise TypeError(f"set_lr_scheduler: expected an LRScheduler, got {scheduler!r}")
        self._learning_rate = scheduler

    # Steps

    def step(self) -> Any:
        """Update each trainable parameter that has a gradient."""
        if is_recording():
            raise AssertionError("step: a Program has no .grad; use minimize in static mode")
        for group in self._groups():
            self._step_group(group, _with_gradients(group["params"]))

    def clear_grad(self, set_to_zero: bool = True) -> None:
        """Make the gradients zero, or None. `step` passes over a parameter with None."""
        for parameter in self._parameters():
            if not parameter.stop_gradient:
                parameter.clear_gradient(set_to_zero)

    clear_gradients = clear_grad

    def zero_grad(self, set_to_none: bool = True) -> None:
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
        chosen: list[Any] = list(parameters or self._parameters())
        if is_recording():
            return append_backward(loss, chosen or None, no_grad_set, callbacks)
        return _with_gradients(chosen)

    def apply_gradients(self, params_grads: Pairs) -> list[Any]:
        """Take a step with these gradients or, in static mode, add one to the Program."""
        pending = {parameter: grad for parameter, grad in params_grads if grad is not None}
        for group in self._groups():
            self._step_group(group, [(p, pending.pop(p)) for p in group["params"] if p in pending])
        self._step_group({}, list(pending.items()))
        return []

    def minimize(
        self,
        loss: Tensor,
        startup_program: Any = None,
        parameters: Parameters = None,
        no_grad_set: Collection[Tensor | str] | None = None,
    ) -> tuple[list[Any], Pairs]:
        """`backward` and then `apply_gradients`. In eager mode, call `loss.backward()` first."""
        if not isinstance(loss, Tensor):
            raise AssertionError(f"minimize: loss must be a Tensor, got {type(loss).__name__}")
        pairs = self.backward(loss, startup_program, parameters, no_grad_set)
        return self.apply_gradients(pairs), pairs

    def _step_group(self, group: Group, pairs: Pairs) -> None:
        if not pairs:
            return
        not_while_tracing("it takes an optimizer's step")
        clip = self._setting(group, "grad_clip")
        if clip is not None and type(clip).__module__ != ClipGradBase.__module__:
            pairs, clip = clip(pairs), None  # a user's own may read values or keep state
        parameters, members = [parameter for parameter, _ in pairs], []
        written: list[Tensor] = []
        for parameter in parameters:
            state, regularizer = self._state_of(parameter, group), self._regularizer_of(parameter)
            slope = None if regularizer is None else regularizer.slope
            members.append(Member(slope, getattr(parameter, "need_clip", True), tuple(state)))
            written += parameter, *state.values()
        switches = tuple((name, self._setting(group, name)) for name in self._switches)
        recipe = Recipe(self._rule, self._settings, switches, clip and clip.clipped, tuple(members))
        vector = from_array(self._numbers(group, parameters, clip))
        tensors = [vector, *(grad for _, grad in pairs), *written]
        if not is_recording():
            if Devices.in_use:
                return placed_call(lambda: update(recipe, tensors), tensors[1:])
            return update(recipe, tensors)
        call = Mode.main.append(lambda tensors: update(recipe, tensors), (tensors,), {})
        call.function.__name__, call.has_effect = f"{type(self).__name__}.step", True
        call.optimizer = self
        call.preludes = (lambda: np.copyto(vector.array, self._numbers(group, parameters, clip)),)

    def _numbers(self, group: Group, parameters: Sequence[Tensor], clip: Clip) -> np.ndarray:
        """In the order that Recipe describes."""
        rate, values = self.get_lr(), [float(self._setting(group, each)) for each in self._settings]
        for parameter in parameters:
            regularizer = self._regularizer_of(parameter)
            values += self._rate_and_decay(parameter, group, rate * rate_factor(parameter))
            values.append(0.0 if regularizer is None else regularizer._coeff)
        return np.array(values + (clip.limits if clip else []), np.float64)

    # State

    def _fresh_state(self, parameter: Tensor, group: Group) -> State:
        weight = working(parameter)
        with on_device(parameter.place.device):
            state = self._initial_state(weight, parameter, group)
        return (
            state | {MASTER: weight} if self._multi_precision and parameter.dtype.is_half else state
        )

    def _claim(self, loaded: Loaded, parameter: Tensor, fresh: State) -> State | None:
        return loaded.claim(parameter.name, fresh, self._saved_shapes(parameter.dims))

    def _state_of(self, parameter: Tensor, group: Group) -> State:
        if parameter not in self._states:
            with switched(recording=False, grad_enabled=False):
                fresh = self._fresh_state(parameter, group)
                state = self._claim(self._loaded, parameter, fresh)
            if state is None:
                self._loaded.require_all_claimed(parameter.name)
            self._states[parameter] = {
                k: prims.beside(v, parameter) for k, v in (state or fresh).items()
            }
        return self._states[parameter]

    def state_dict(self) -> dict[str, Any]:
        """The accumulators, under keys that start with their parameter's name, and the schedule."""
        entries, masters = dict(self._loaded.entries), dict(self._loaded.masters)
        with switched(recording=False, grad_enabled=False):
            for parameter, state in self._states.items():
                entries |= saved(parameter.name, state, self._saved_shapes(parameter.dims))
                if MASTER in state:
                    masters[parameter.name] = entries.pop(state[MASTER].name)
        if masters:
            entries[MASTER_WEIGHTS] = masters
        if isinstance(self._learning_rate, LRScheduler):
            entries["LR_Scheduler"] = self._learning_rate.state_dict()
        return entries

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`, which is copied. If it does not fit, nothing changes."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"set_state_dict: expected a dict, got {type(state_dict).__name__}")
        loaded, resumed = Loaded(state_dict), []
        owners: dict[Tensor, Group] = {parameter: {} for parameter in self._states}
        owners |= {p: group for group in self._groups() for p in group["params"]}
        with switched(recording=False, grad_enabled=False):
            for parameter, group in owners.items():
                fresh = self._fresh_state(parameter, group)
                state = self._claim(loaded, parameter, fresh)
                if state is not None or parameter in self._states:
                    resumed.append((parameter, state or fresh, state is None))
            for parameter, _, is_absent in resumed:
                if is_absent:
                    loaded.require_all_claimed(parameter.name)
            self._resume_schedule(state_dict.get("LR_Scheduler"))
            self._loaded = loaded
            for parameter, state, _ in resumed:
                kept = self._states.setdefault(
                    parameter, {k: prims.beside(v, parameter) for k, v in state.items()}
                )
                for name, value in state.items():
                    overwrite(kept[name], value)  # in place, since Programs hold the accumulators

    load_state_dict = set_state_dict

    def _resume_schedule(self, state: Mapping[str, Any] | None) -> None:
        if isinstance(self._learning_rate, LRScheduler):
            if state:
                self._learning_rate.set_state_dict(state)
            elif not isinstance(self._learning_rate, LambdaDecay):
                raise AssertionError("set_state_dict: the scheduler needs an LR_Scheduler entry")


def rate_factor(parameter: Tensor) -> float:
    """What the parameter's ParamAttr or group multiplies the learning rate by."""
    attributes = getattr(parameter, "optimize_attr", None)
    return attributes.get("learning_rate", 1.0) if attributes else 1.0


def _with_gradients(parameters: Iterable[Tensor]) -> Pairs:
    return [(p, grad) for p in parameters if not p.stop_gradient and (grad := p.grad) is not None]
