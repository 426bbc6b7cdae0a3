"""What all optimizers share: groups of parameters, the learning rate, steps and saved state."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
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
from _oars.optimizers.checkpoint import MASTER_WEIGHTS, Loaded, master_name, saved
from _oars.optimizers.clip import ClipGradBase, Pairs
from _oars.optimizers.hooks import HOOKS, Hooks, rate_factor
from _oars.optimizers.regularizers import L2Decay, WeightDecayRegularizer
from _oars.optimizers.schedules.base import LRScheduler
from _oars.optimizers.schedules.decays import LambdaDecay
from _oars.optimizers.update import MASTER, Member, Recipe, Settings, State, update, working

Group: TypeAlias = dict[str, Any]
Rate: TypeAlias = float | LRScheduler
Parameters: TypeAlias = Iterable[Tensor] | Iterable[Group] | None
Decay: TypeAlias = float | WeightDecayRegularizer | None
Clip: TypeAlias = ClipGradBase | None


class Optimizer(Hooks):
    """Updates parameters from their gradients.

    `parameters` may be groups: dicts with "params", and their own "weight_decay", "grad_clip" or
    settings. A group's "learning_rate" multiplies the optimizer's.

    A subclass gives `_rule`, a pure function, and `_initial_state`. Each name in `_settings` is a
    number and each in `_switches` a choice, kept in the attribute of that name after an underscore.
    Or it overrides the methods of Paddle's base class, which `hooks.py` lists.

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
        Hooks.__init__(self)
        self._learning_rate, self._grad_clip, self._name = learning_rate, grad_clip, name
        self.regularization = self._as_regularizer(weight_decay)
        self._parameter_list: Any = None if parameters is None else list(parameters)
        self._param_groups: Any = self._parameter_list
        self._rule_states: dict[Tensor, State] = {}
        self._name_owners: dict[str, Tensor] = {}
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

    def _is_grouped(self) -> bool:
        return bool(self._param_groups) and isinstance(self._param_groups[0], dict)

    def _all_groups(self) -> list[Group]:
        return self._param_groups if self._is_grouped() else [{"params": self._param_groups or []}]

    def _all_parameters(self) -> list[Tensor]:
        return [parameter for group in self._all_groups() for parameter in group["params"]]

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
        for group, pairs, number in work:
            if is_hooked:
                self._step_through_hooks(group, pairs, number)
            elif not self._get_auxiliary_var("found_inf"):
                self._step_group(group, pairs)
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
        recipe = Recipe(
            self._rule, self._settings, switches, clip.clipped if clip else None, tuple(members)
        )
        vector = from_array(scalars())
        tensors = [vector, *(grad for _, grad in pairs), *written]
        if not is_recording():
            if Devices.in_use:
                return placed_call(lambda: update(recipe, tensors), tensors[1:])
            return update(recipe, tensors)
        call = Mode.main.append(lambda tensors: update(recipe, tensors), (tensors,), {})
        call.function.__name__, call.has_effect = f"{type(self).__name__}.step", True
        call.optimizer = self
        call.preludes = (lambda: np.copyto(vector.array, scalars()),)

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
        if parameter not in self._rule_states:
            with switched(recording=False, grad_enabled=False):
                fresh = self._fresh_state(parameter, group)
                state = self._claim(self._loaded, parameter, fresh)
            if state is None and fresh.keys() - {MASTER}:
                self._loaded.require_all_claimed(parameter.name)
            self._keep(parameter, state or fresh)
        state = self._rule_states[parameter]
        for name, table, key in self._listings(parameter, state):  # a user may have replaced one
            state[name] = table.get(key, state[name])
        return state

    def _keep(self, parameter: Tensor, state: State) -> None:
        """Adopt a new state, and list it in Paddle's tables, which go by the parameter's name."""
        state = {name: prims.beside(value, parameter) for name, value in state.items()}
        self._rule_states[parameter] = state
        if MASTER in state:
            state[MASTER].name = master_name(parameter.name)
        earlier = self._name_owners.setdefault(parameter.name, parameter)
        if earlier is not parameter and earlier not in set(self._all_parameters()):
            self._name_owners[parameter.name] = parameter  # it took the other's place
            del self._rule_states[earlier]
        for name, table, key in self._listings(parameter, state):
            state[name] = table.setdefault(key, state[name])

    def _listings(self, parameter: Tensor, state: State) -> list[tuple[str, State, str]]:
        """Each accumulator's name, table and key. Of namesakes, only the first is listed."""
        owner = parameter.name
        if self._name_owners.get(owner) is not parameter:
            return []
        key = master_name(owner) if MASTER in state else owner
        return [
            (name, self._master_weights, owner)
            if name == MASTER
            else (name, self._accumulators[self._prefixed(name)], key)
            for name in state
        ]

    def state_dict(self) -> dict[str, Any]:
        """The accumulators, under keys that start with their parameter's name, and the schedule."""
        entries, masters = dict(self._loaded.entries), dict(self._loaded.masters)
        with switched(recording=False, grad_enabled=False):
            for parameter in self._rule_states:
                state = self._state_of(parameter, {})
                entries |= saved(parameter.name, state, self._saved_shapes(parameter.dims))
                if MASTER in state:
                    masters[parameter.name] = entries.pop(state[MASTER].name)
        for name, owner in self._added:
            entries[f"{owner}_{name}_0"] = self._accumulators[name][owner]
        if masters := masters | self._master_weights:
            entries[MASTER_WEIGHTS] = masters
        if isinstance(self._learning_rate, LRScheduler):
            entries["LR_Scheduler"] = self._learning_rate.state_dict()
        return entries

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from a `state_dict`, which is copied. If it does not fit, nothing changes."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"set_state_dict: expected a dict, got {type(state_dict).__name__}")
        loaded, resumed = Loaded(state_dict), []
        owners: dict[Tensor, Group] = {parameter: {} for parameter in self._rule_states}
        owners |= {p: group for group in self._all_groups() for p in group["params"]}
        with switched(recording=False, grad_enabled=False):
            for parameter, group in owners.items():
                fresh = self._fresh_state(parameter, group)
                state = self._claim(loaded, parameter, fresh) if fresh else None
                if state is not None or parameter in self._rule_states:
                    resumed.append((parameter, state or fresh, state is None))
            in_rules = {p.name for p, state, _ in resumed if MASTER in state}
            writes = [
                (master, loaded.claim_master(owner, master))
                for owner, master in self._master_weights.items()
                if owner not in in_rules
            ]
            for name, owner in self._added:
                kept = self._accumulators[name][owner]
                writes.append((kept, loaded.claim_one(owner, name, kept)))
            for parameter, state, is_absent in resumed:
                if is_absent and state.keys() - {MASTER}:
                    loaded.require_all_claimed(parameter.name)
            self._resume_schedule(state_dict.get("LR_Scheduler"))
            self._loaded = loaded
            for parameter, state, _ in resumed:
                if parameter not in self._rule_states:
                    self._keep(parameter, state)
                current = self._state_of(parameter, {})
                writes += [(current[name], value) for name, value in state.items()]
            for kept, value in writes:
                overwrite(kept, value)  # in place, since Programs hold the accumulators

    load_state_dict = set_state_dict

    def _resume_schedule(self, state: Mapping[str, Any] | None) -> None:
        if isinstance(self._learning_rate, LRScheduler):
            if state:
                self._learning_rate.set_state_dict(state)
            elif not isinstance(self._learning_rate, LambdaDecay):
                raise AssertionError("set_state_dict: the scheduler needs an LR_Scheduler entry")


_OWN_HOOKS = {name: getattr(Optimizer, name) for name in HOOKS}


def _with_gradients(parameters: Iterable[Tensor]) -> Pairs:
    return [(p, grad) for p in parameters if not p.stop_gradient and (grad := p.grad) is not None]
