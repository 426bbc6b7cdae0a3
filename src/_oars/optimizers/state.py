"""The accumulators that an optimizer keeps for each parameter, and saving and resuming them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

from _oars.engine import prims
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import switched
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.placing import on_device
from _oars.optimizers.checkpoint import MASTER_WEIGHTS, Loaded, master_name, saved
from _oars.optimizers.hooks import Hooks
from _oars.optimizers.masters import MasterKeeper
from _oars.optimizers.schedules.base import LRScheduler
from _oars.optimizers.schedules.decays import LambdaDecay
from _oars.optimizers.update import MASTER, State, working
from _oars.utils.interrupts import uninterrupted

Group: TypeAlias = dict[str, Any]


class Stateful(Hooks):
    """A parameter's state is made at its first step, from what was loaded if there is any."""

    _learning_rate: float | LRScheduler
    _param_groups: Any

    def __init__(self) -> None:
        Hooks.__init__(self)
        self._rule_states: dict[Tensor, State] = {}
        self._name_owners: dict[str, Tensor] = {}
        self._masters = MasterKeeper()

    def _initial_state(self, weight: Tensor, parameter: Tensor, group: Group) -> State:
        return {}

    def _saved_shapes(self, weight: Shape) -> Mapping[str, Shape]:
        """The shapes in which Paddle's files hold the accumulators that are single numbers."""
        return {}

    def _is_grouped(self) -> bool:
        return bool(self._param_groups) and isinstance(self._param_groups[0], dict)

    def _all_groups(self) -> list[Group]:
        return self._param_groups if self._is_grouped() else [{"params": self._param_groups or []}]

    def _all_parameters(self) -> list[Tensor]:
        return [parameter for group in self._all_groups() for parameter in group["params"]]

    def _fresh_state(self, parameter: Tensor, group: Group) -> State:
        weight = working(parameter)
        with on_device(parameter.place.device):
            state = self._initial_state(weight, parameter, group)
        return state | {MASTER: weight} if self._needs_master(parameter) else state

    def _needs_master(self, parameter: Tensor) -> bool:
        return self._multi_precision and parameter.dtype.is_half

    def _add_master(self, parameter: Tensor) -> None:
        """To a state from before `amp.decorate`, or from a checkpoint that has no master."""
        state = self._rule_states[parameter]
        for name, table, key in self._listings(parameter, state):  # under keys that now change
            state[name] = table.pop(key, state[name])
        with switched(recording=False, grad_enabled=False):
            master = self._loaded.claim_master(parameter.name, working(parameter))
        self._keep(parameter, state | {MASTER: master})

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
        elif self._needs_master(parameter) and MASTER not in self._rule_states[parameter]:
            self._add_master(parameter)
        return self._current_state(parameter)

    def _current_state(self, parameter: Tensor) -> State:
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
        self._masters.refresh(self._master_weights)
        entries, masters = dict(self._loaded.entries), dict(self._loaded.masters)
        with switched(recording=False, grad_enabled=False):
            for parameter in self._rule_states:
                state = self._current_state(parameter)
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
        owners: dict[Tensor, Group] = {parameter: {} for parameter in self._rule_states}
        owners |= {p: group for group in self._all_groups() for p in group["params"]}
        loaded, resumed = Loaded(state_dict, owners), []
        with uninterrupted(), switched(recording=False, grad_enabled=False):
            for parameter, group in owners.items():
                fresh = self._fresh_state(parameter, group)
                has_master = MASTER in self._rule_states.get(parameter, ())
                if not (has_master or parameter.name in loaded.masters):
                    fresh.pop(MASTER, None)  # the first step makes it, from the loaded weight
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
                current = self._current_state(parameter)
                writes += [(current[name], value) for name, value in state.items()]
            for kept, value in writes:
                overwrite(kept, value)  # in place, since Programs hold the accumulators
            self._masters.note(self._master_weights, owners)

    load_state_dict = set_state_dict

    def _restart(self) -> None:
        """For a startup Program that runs again."""
        with switched(recording=False, grad_enabled=False):
            groups = {p: group for group in self._all_groups() for p in group["params"]}
            for parameter in self._rule_states:
                fresh = self._fresh_state(parameter, groups.get(parameter, {}))
                for name, kept in self._current_state(parameter).items():
                    overwrite(kept, fresh[name])

    def _resume_schedule(self, state: Mapping[str, Any] | None) -> None:
        if isinstance(self._learning_rate, LRScheduler):
            if state:
                self._learning_rate.set_state_dict(state)
            elif not isinstance(self._learning_rate, LambdaDecay):
                raise AssertionError("set_state_dict: the scheduler needs an LR_Scheduler entry")
