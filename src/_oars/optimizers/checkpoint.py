"""Accumulators under the keys and shapes of Paddle's .pdopt files."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from _oars.engine import prims
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.ops.creation.conversion import as_tensor
from _oars.optimizers.renumbering import renumbered
from _oars.optimizers.update import MASTER, State

MASTER_WEIGHTS = "master_weights"


def master_name(owner: str) -> str:
    return f"{owner}_{MASTER}_0"


def _key(owner: str, name: str, state: Collection[str]) -> str:
    if name == MASTER:
        return master_name(owner)
    return f"{master_name(owner) if MASTER in state else owner}_{name}_0"


def _unnumbered(key: str) -> str:
    """Paddle numbers a key by how many optimizers the parameter had before."""
    return re.sub(rf"_{MASTER}_\d+|_\d+$", "", key)


def _checked(given: Any, dims: Shape, key: str) -> Tensor:
    value = as_tensor(given)
    if value.dims != dims:
        raise AssertionError(
            f"set_state_dict: {key} must have shape {list(dims)}, got {list(value.dims)}"
        )
    return value


def saved(owner: str, state: State, shapes: Mapping[str, Shape]) -> dict[str, Tensor]:
    """One parameter's entries. `shapes` has the accumulators that a file holds spread out."""
    entries = {}
    for name, value in state.items():
        if shapes.get(name):  # a view, so that a state dict which is kept follows the steps
            value = prims.broadcast(value, dims=shapes[name])
        value.name = _key(owner, name, state)
        entries[value.name] = value
    return entries


class Loaded:
    """A state dict's accumulators, until their parameters claim them."""

    def __init__(self, state_dict: Mapping[str, Any], parameters: Collection[Any] = ()) -> None:
        masters = state_dict.get(MASTER_WEIGHTS, {})
        keys = [key for key in state_dict if key not in (MASTER_WEIGHTS, "LR_Scheduler")]
        new = renumbered([*keys, *masters], [each.name for each in parameters])
        self.masters = {new.get(key, key): value for key, value in masters.items()}
        self.entries = {new.get(key, key): state_dict[key] for key in keys}
        self._keys = {_unnumbered(key): key for key in self.entries}

    def claim(self, owner: str, fresh: State, shapes: Mapping[str, Shape]) -> State | None:
        """The values to take the place of `fresh`, or None if there are none for this parameter."""
        keys = {name: self._keys.get(f"{owner}_{name}") for name in fresh if name != MASTER}
        found = {name: self.entries[key] for name, key in keys.items() if key in self.entries}
        if found and (missing := [name for name in keys if name not in found]):
            raise AssertionError(f"set_state_dict: the state of {owner} lacks {', '.join(missing)}")
        if MASTER in fresh and owner in self.masters:
            found[MASTER] = self.masters[owner]
        state = dict(fresh)
        for name, given in found.items():
            value = _checked(given, shapes.get(name, fresh[name].dims), _key(owner, name, fresh))
            if value.array.size:
                value = value.flatten()[0] if name in shapes else value
                state[name] = prims.copy(prims.cast(value, fresh[name].dtype))
        for key in keys.values():
            self.entries.pop(key or "", None)
        if MASTER in fresh:
            self.masters.pop(owner, None)
        return state if found else None

    def claim_one(self, owner: str, name: str, fresh: Tensor) -> Tensor:
        """The value of an accumulator that a subclass added, or `fresh` if nothing is loaded."""
        key = self._keys.get(_unnumbered(f"{owner}_{name}_0"), "")
        if key not in self.entries:
            self.require_all_claimed(f"{owner}'s {name}")
            return fresh
        value = _checked(self.entries[key], fresh.dims, key)
        del self.entries[key]
        return prims.copy(prims.cast(value, fresh.dtype))

    def claim_master(self, owner: str, fresh: Tensor) -> Tensor:
        return (self.claim(owner, {MASTER: fresh}, {}) or {}).get(MASTER, fresh)

    def require_all_claimed(self, owner: str) -> None:
        """A parameter may be new to training, unless the state seems to be under other names."""
        if self.entries:
            raise AssertionError(
                f"the optimizer's loaded state has nothing for {owner}, but has "
                f"{next(iter(self.entries))}; parameters are matched by name, so build the model "
                "as when it was saved, or under utils.unique_name.guard()"
            )
