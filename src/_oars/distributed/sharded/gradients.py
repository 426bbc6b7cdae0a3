"""Sends each gradient to its owner as soon as the backward pass has it, so that no rank ever holds
them all."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from _oars.communication.channel import described
from _oars.communication.groups import Group
from _oars.communication.reductions import ReduceOp, combined
from _oars.engine import prims
from _oars.engine.core.context import local
from _oars.engine.core.tape import Leaf, TapeNode
from _oars.engine.core.tensor import Tensor, wrap
from _oars.layers.base import Layer


class _Averaging(Leaf):
    """Stands between a parameter's users and its own `leaf`.

    A backward pass comes to the oldest nodes last. So beside the `lasting` one, a parameter has a
    new one for each call of its layer, to which the pass comes straight after that layer.
    """

    __slots__ = ("average", "lasting", "leaf")

    def __init__(
        self, leaf: Leaf, average: Callable[[Tensor], Any], lasting: _Averaging | None = None
    ) -> None:
        TapeNode.__init__(self, (lasting, leaf), leaf.dims, leaf.dtype)
        self.leaf, self.average, self.lasting = leaf, average, lasting

    def pull_back(self, grad: Tensor, wanted: Sequence[TapeNode | None]) -> Sequence[Tensor | None]:
        lasting, leaf = wanted
        if lasting and (leaf is None or lasting.hooks):  # `oars.grad` or a hook waits for it there
            return grad, None
        return None, self.average(grad)


def _averaged(path: str, is_own: bool, groups: Sequence[Group], grad: Tensor) -> Tensor | None:
    """Over the sharding group, and then among the owners in the other groups."""
    array = np.asarray(grad.array)
    for channel in [group.channel for group in (groups if is_own else groups[:1])]:
        if channel is not None:
            channel.meet(f"averaging a sharded gradient({path}, {described(array)})")
            array = combined(channel, array, ReduceOp.AVG)
    return prims.beside(wrap(np.array(array), grad.dtype), grad) if is_own else None


class GradientShards:
    """All ranks keep the gradient of a parameter that is not among `owners`."""

    def __init__(self, model: Layer, owners: Mapping[Tensor, int], groups: Sequence[Group]) -> None:
        rank = groups[0].rank
        self._averages = {
            x: functools.partial(_averaged, path, owners.get(x, rank) == rank, groups)
            for path, x in model.named_parameters()
        }
        self.watch()
        for layer in model.sublayers(include_self=True):
            if layer.parameters(include_sublayers=False):
                layer.register_forward_pre_hook(_before_layer)
                layer.register_forward_post_hook(_after_layer, always_call=True)

    def watch(self) -> None:
        """Again before each forward pass, since a parameter may have been unfrozen or cast."""
        for x, average in self._averages.items():
            if type(x._node) is Leaf:
                x._node = _Averaging(x._node, average)


def _before_layer(layer: Layer, inputs: Any) -> None:
    for x in layer.parameters(include_sublayers=False) if not local.context.interpreter else ():
        if isinstance(node := x._node, _Averaging):
            x._node = _Averaging(node.leaf, node.average, node.lasting or node)


def _after_layer(layer: Layer, inputs: Any, outputs: Any) -> None:
    for x in layer.parameters(include_sublayers=False):
        if isinstance(node := x._node, _Averaging):
            x._node = node.lasting or node
