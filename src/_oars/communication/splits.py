"""The exchanges of tensor parallelism, which have gradients.

Every rank of the group computes the same loss. So a value that all hold has its whole gradient in
each, and the four exchanges pair up: each is the gradient of its partner.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.communication.channel import Channel, described
from _oars.communication.groups import Group
from _oars.communication.reductions import ReduceOp, combined
from _oars.engine.core.primitive import Kind, Primitive, Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.program import Mode, is_recording


def _met(what: str, x: np.ndarray, group: Group) -> Channel:
    assert group.channel is not None
    group.channel.meet(f"{what}({described(x)})")
    return group.channel


def _sum(x: np.ndarray, group: Group) -> np.ndarray:
    return combined(_met("a sum among tensor-parallel ranks", x, group), x, ReduceOp.SUM)


def _join(x: np.ndarray, group: Group, axis: int) -> np.ndarray:
    parts = [np.empty(x.shape, x.dtype) for _ in group.ranks]
    sent = [np.ascontiguousarray(x)] * group.nranks
    _met("a gather among tensor-parallel ranks", x, group).swap(sent, parts)
    return np.concatenate(parts, axis)


def _resized(x: Spec, axis: int, size: Any) -> Spec:
    return Spec((*x.dims[:axis], size, *x.dims[axis + 1 :]), x.dtype)


def _exchange(name: str, reference: Any, rule: Any, gradient: Any) -> Primitive:
    return Primitive(name, "x", Kind.EFFECT, rule=rule, reference=reference, gradients=[gradient])


_copy_to_ranks: Primitive = _exchange(
    "copy_to_ranks",
    lambda x, group: x.copy(),
    lambda x, group: Spec(x.dims, x.dtype),
    lambda g, group: _sum_of_ranks(g, group=group),
)
_sum_of_ranks: Primitive = _exchange(
    "sum_of_ranks",
    _sum,
    lambda x, group: Spec(x.dims, x.dtype),
    lambda g, group: _copy_to_ranks(g, group=group),
)
_split_among_ranks: Primitive = _exchange(
    "split_among_ranks",
    lambda x, group, axis: np.split(x, group.nranks, axis)[group.rank].copy(),
    lambda x, group, axis: _resized(x, axis, x.dims[axis] // group.nranks),
    lambda g, group, axis: _join_from_ranks(g, group=group, axis=axis),
)
_join_from_ranks: Primitive = _exchange(
    "join_from_ranks",
    _join,
    lambda x, group, axis: _resized(x, axis, x.dims[axis] * group.nranks),
    lambda g, group, axis: _split_among_ranks(g, group=group, axis=axis),
)


def _applied(exchange: Callable[..., Tensor], x: Tensor, group: Group, **axis: int) -> Tensor:
    def exchanged(x: Tensor) -> Tensor:
        return exchange(x, group=group, **axis)

    if group.channel is None:
        return x
    return Mode.main.record(exchanged, (x,), {}) if is_recording() else exchanged(x)


def copied(x: Tensor, group: Group) -> Tensor:
    """A value that all ranks hold, for each to use in its own way."""
    return _applied(_copy_to_ranks, x, group)


def summed(x: Tensor, group: Group) -> Tensor:
    """The sum of the ranks' terms."""
    return _applied(_sum_of_ranks, x, group)


def own_part(x: Tensor, group: Group, axis: int) -> Tensor:
    """This rank's slice of a value that all hold."""
    if x.dims[axis] % group.nranks > 0:
        shape = list(x.dims)
        raise ValueError(f"axis {axis} of shape {shape} does not split among {group.nranks} ranks")
    return _applied(_split_among_ranks, x, group, axis=axis % x.ndim)


def joined(x: Tensor, group: Group, axis: int) -> Tensor:
    """The ranks' slices, side by side."""
    return _applied(_join_from_ranks, x, group, axis=axis % x.ndim)
