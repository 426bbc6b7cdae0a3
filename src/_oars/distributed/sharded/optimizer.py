"""An optimizer of which each rank runs the part for its own parameters."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from typing import Any

from _oars.communication.collectives import broadcast
from _oars.communication.groups import Group
from _oars.distributed.stepping import OptimizerWrapper, clipped_step, innermost, replaced
from _oars.engine.core.storage import unversioned
from _oars.engine.core.tensor import Tensor
from _oars.optimizers.checkpoint import MASTER_WEIGHTS
from _oars.optimizers.renumbering import renumbered
from _oars.utils.interrupts import uninterrupted


def share_out(parameters: Iterable[Tensor], count: int) -> dict[Tensor, int]:
    """An owner for each: the largest first, to whichever rank has least. Frozen ones are shared out
    apart from the others, since they have no state."""
    loads, owners = {False: [0] * count, True: [0] * count}, {}
    for x in sorted(dict.fromkeys(parameters), key=lambda x: -math.prod(x.dims)):
        load = loads[x.stop_gradient]
        owners[x] = load.index(min(load))
        load[owners[x]] += math.prod(x.dims)
    return owners


def _parameter_named(key: str, names: Collection[str]) -> str:
    """A key of an optimizer's state is its parameter's name, and more words after underscores."""
    while key and key not in names:
        key = key.rpartition("_")[0]
    return key


class ShardedOptimizer(OptimizerWrapper):
    """A step takes gradients that are averaged already, and ends with all ranks' weights equal.

    `state_dict` gives this rank's share.
    """

    def __init__(self, optimizer: Any, group: Group) -> None:
        super().__init__(optimizer)
        self._group, self._inner_step = group, optimizer.step
        self._owners = share_out(innermost(optimizer)._all_parameters(), group.nranks)
        self._shards: Any = None  # where owners alone keep some parameters

    @property
    def _param2rank(self) -> dict[str, int]:
        return {x.name: owner for x, owner in self._owners.items()}

    def _own(self, parameters: Iterable[Tensor]) -> list[Tensor]:
        return [x for x in parameters if self._owners[x] == self._group.rank]

    def _own_only(self) -> AbstractContextManager[Any]:
        """Meanwhile the optimizer lists this rank's parameters alone, and they are at hand."""
        core, stack = innermost(self), contextlib.ExitStack()
        lists = [(vars(core), "_param_groups"), (vars(core), "_parameter_list")]
        if core._is_grouped():
            lists = [(group, "params") for group in core._param_groups]
        stack.enter_context(replaced([(table, key, self._own(table[key])) for table, key in lists]))
        if self._shards is not None:
            stack.enter_context(self._shards.own_at_hand())
        return stack

    def step(self) -> None:
        with uninterrupted():
            with self._own_only():
                clipped_step(self, self._inner_step, self._group)
            for x, owner in self._owners.items():
                if not x.stop_gradient and (self._shards is None or x not in self._shards.owners):
                    with unversioned([x]):
                        broadcast(x, self._group.ranks[owner], self._group)

    def set_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Resume from this rank's share, or from a whole state, of which it takes its share."""
        owners, masters = self._param2rank, state_dict.get(MASTER_WEIGHTS, {})
        names = renumbered([*state_dict, *masters], owners)
        holders: set[int] = set()

        def own(entries: Mapping[str, Any]) -> dict[str, Any]:
            kept = {}
            for key, value in entries.items():
                if name := _parameter_named(key := names.get(key, key), owners):
                    holders.add(owners[name])
                if not name or owners[name] == self._group.rank:
                    kept[key] = value
            return kept

        state = own(state_dict) | ({MASTER_WEIGHTS: own(masters)} if masters else {})
        has_work = any(not x.stop_gradient for x in self._own(self._owners))
        if has_work and len(holders) == 1 and self._group.rank not in holders:
            raise ValueError(
                f"set_state_dict: this is the share of rank {self._group.ranks[holders.pop()]}; "
                "load each rank's own, or the whole state from save_group_sharded_model"
            )
        with self._own_only():
            self._inner_opt.set_state_dict(state)

    load_state_dict = set_state_dict
