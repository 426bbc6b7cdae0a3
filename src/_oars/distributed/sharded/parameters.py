"""Parameters whose elements only their owner keeps.

Such a parameter is deferred: whatever reads it has it broadcast, so all ranks must read it alike.
It is let go when the layer that read it returns, and so are the tape's aliases of it. Those get it
back when the backward pass comes to that layer.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from _oars.communication.groups import Group
from _oars.engine import prims
from _oars.engine.core.context import local, switched
from _oars.engine.core.devices import DeviceArray, device_among
from _oars.engine.core.overrides import restoring
from _oars.engine.core.storage import Storage
from _oars.engine.core.tape import TapeNode, next_order
from _oars.engine.core.tensor import Tensor, wrap
from _oars.engine.runtime.deferred import defer, slot_of
from _oars.engine.runtime.thunks import Thunk
from _oars.engine.runtime.trees import leaves
from _oars.layers.base import Layer


class _Shard(Thunk):
    """A parameter that is away. `kept` is its array in the owner, and None in the others."""

    is_fixed = False

    def __init__(self, x: Tensor, path: str, home: ParameterShards, kept: Any) -> None:
        super().__init__(x.dims, x.dtype)
        self.x, self.path, self.home, self.kept = x, path, home, kept
        self.device = device_among([x])

    def fetch(self) -> Any:
        channel, is_owner = self.home.group.channel, self.kept is not None
        assert channel is not None
        channel.meet(f"reading a sharded parameter({self.path})")
        array = np.asarray(self.kept) if is_owner else np.empty(self.shape, self.dtype.numpy)
        channel.broadcast(array, self.home.owners[self.x])
        with switched(interpreter=None):
            return (
                self.kept if is_owner else prims.moved(wrap(array, self.dtype), self.device).array
            )

    def compute(self) -> Any:
        array = self.fetch()
        self.home.fetched.append(self.x)
        return array


class _View(Thunk):
    """An alias on the tape that shows all of a parameter, perhaps transposed."""

    def __init__(self, alias: Tensor, shard: _Shard) -> None:
        super().__init__(alias.dims, alias.dtype)
        self.shard, self.strides, self.device = shard, alias.element_strides, shard.device

    def of(self, array: Any) -> Any:
        if type(array) is DeviceArray:
            return array.viewed(self.shape, array.dtype, self.strides, 0)
        steps = [stride * array.itemsize for stride in self.strides]
        return np.ndarray(self.shape, array.dtype, array, 0, steps)

    def compute(self) -> Any:
        return self.of(self.shard.fetch())


def _saved_since(start: int, outputs: Sequence[Tensor]) -> list[Tensor]:
    """What the tape keeps for the gradients of `outputs`, in its nodes from `start` on."""
    seen, pending = set[TapeNode](), [x.history for x in outputs]
    while pending:
        if (node := pending.pop()) is not None and node.order > start and node not in seen:
            seen.add(node)
            pending += node.inputs
    held = leaves([getattr(node, name, None) for node in seen for name in ("saved", "kept")])
    return list(dict.fromkeys(x for x in held if isinstance(x, Tensor)))


def _shows_all(alias: Tensor, x: Tensor) -> bool:
    if alias is x or alias._storage is not x.storage or alias.dtype is not x.dtype:
        return False
    return math.prod(alias.dims) == math.prod(x.dims) and all(n > 0 for n in alias.element_strides)


def _give_back(away: list[tuple[_Shard, list[tuple[Tensor, _View]]]], grad: Tensor) -> None:
    """Each rank fetches each parameter, since what the tape keeps may depend on a batch's size."""
    while away:
        shard, views = away.pop()
        array = shard.fetch()
        for alias, view in views:
            alias.array = view.of(array)


class ParameterShards:
    def __init__(self, model: Layer, owners: Mapping[Tensor, int], group: Group) -> None:
        self.owners, self.group = owners, group
        self.fetched: list[Tensor] = []
        self._paths: dict[Tensor, str] = {x: path for path, x in model.named_parameters()}
        self._shards: dict[Tensor, _Shard] = {}
        self._calls: list[tuple[int, int]] = []  # where each began, in `fetched` and on the tape
        for layer in model.sublayers(include_self=True):
            layer.register_forward_pre_hook(self._before_layer, prepend=True)
            layer.register_forward_post_hook(self._after_layer, always_call=True)

    def release(self, x: Tensor) -> _Shard:
        """Leave its elements to its owner."""
        shard = self._shards.get(x)
        if shard is None or slot_of(x) is not shard:
            kept = x.array if self.owners[x] == self.group.rank else None
            if kept is not None and (shard is None or kept is not shard.kept):
                kept = prims.copy(x.alias()).array  # it may be a view of more, or strided
            self._shards[x] = shard = _Shard(x, self._paths[x], self, kept)
            defer(x, shard)
        return shard

    def release_all(self) -> None:
        self.fetched.clear()
        for x in self.owners:
            self.release(x)

    def fetch_all(self) -> None:
        for x in self.owners:
            x.array = x.array

    @restoring
    def own_at_hand(self) -> Iterator[None]:
        """Each rank has its own parameters meanwhile, with no message."""
        self.release_all()
        try:
            for x, shard in self._shards.items():
                if shard.kept is not None:
                    x.array = shard.kept
            yield
        finally:
            self.release_all()

    def _before_layer(self, layer: Layer, inputs: Any) -> None:
        self._calls.append((len(self.fetched), next_order()))

    def _after_layer(self, layer: Layer, inputs: Any, outputs: Any) -> None:
        count, start = self._calls.pop()
        if len(self.fetched) <= count or local.context.interpreter is not None:
            return
        results = [x for x in leaves(outputs) if isinstance(x, Tensor)]
        results = [x for x in results if x.history is not None and x.history.order > start]
        saved, away = _saved_since(start, results), []
        for x in self.fetched[count:]:
            aliases = [alias for alias in saved if _shows_all(alias, x)]
            shard = self.release(x)
            away.append((shard, views := [(alias, _View(alias, shard)) for alias in aliases]))
            for alias, view in views:
                storage = Storage(None)
                storage.version = alias.storage.version  # which the tape has noted
                defer(alias, view)._storage = storage
        del self.fetched[count:]
        for x in results:
            x.register_hook(functools.partial(_give_back, away))
