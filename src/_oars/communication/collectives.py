"""Paddle's collectives. Ranks are numbered within the whole job, whatever the group.

Results go into the given tensors and lists, and no gradient flows. A collective has finished when
it returns, whatever `sync_op`; in a process outside the group, it does nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.communication.calls import Call, Parts, Task
from _oars.communication.channel import described
from _oars.communication.groups import Group
from _oars.communication.reductions import ReduceOp
from _oars.engine.core.tensor import Tensor
from _oars.utils.docstrings import arguments_of


def barrier(group: Group | None = None) -> None:
    """Wait until every rank of `group`, or of the job, has called this."""
    Call("barrier", group).meet()


def wait(tensor: Tensor, group: Group | None = None, use_calc_stream: bool = True) -> None:
    """Wait for the collectives of `group` that write to `tensor`. They have always finished, so
    this returns at once, whatever `use_calc_stream`."""


def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Replace every rank's `tensor` by the sum of them all, or by another reduction.

    Args:
        op: A `ReduceOp`. The average of integers is rounded down.
        group: The ranks that take part; by default, all.
        sync_op: It changes nothing, since a collective has finished when it returns.

    >>> x = oars.ones([2])
    >>> oars.distributed.all_reduce(x).wait(), x.tolist()
    (True, [1.0, 1.0])
    """
    call = Call("all_reduce", group)
    call.store(tensor, call.reduced(call.array(tensor), op))
    return Task()


_collective = arguments_of(all_reduce)


@_collective
def reduce(
    tensor: Tensor,
    dst: int,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Replace the `tensor` of rank `dst` by the reduction of all the ranks' tensors."""
    call = Call("reduce", group)
    total = call.reduced(call.array(tensor), op, f"to rank {dst}")
    if call.rank == call.place_of(dst):
        call.store(tensor, total)
    return Task()


@_collective
def reduce_scatter(
    tensor: Tensor,
    tensor_list: Parts,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Each rank's `tensor` gets the reduction of the items at its own place in every `tensor_list`.

    That has an item for each rank, or is one tensor of as many equal parts along its first axis.
    """
    if (call := Call("reduce_scatter", group)).rank >= 0:
        call.store(tensor, call.reduced(np.stack(call.arrays(tensor_list)), op)[call.rank, ...])
    return Task()


@_collective
def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    """Give every rank the elements of rank `src`'s `tensor`, in its own."""
    call = Call("broadcast", group)
    root, array = call.place_of(src), call.array(tensor).copy()
    if channel := call.meet(described(array), f"from rank {src}"):
        channel.broadcast(array, root)
        if call.rank != root:
            call.store(tensor, array)
    return Task()


@_collective
def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Replace the items of `object_list` by those that rank `src` has in it, which are pickled."""
    if (call := Call("broadcast_object_list", group)).rank >= 0:
        object_list[:] = call.from_root([object_list] * call.size, src)


@_collective
def all_gather(
    tensor_list: Parts, tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Put each rank's `tensor` in `tensor_list`. Their shapes may differ.

    An empty list gets new tensors. A full one is written to, or a tensor along its first axis.
    """
    if (call := Call("all_gather", group)).rank >= 0:
        call.fill(tensor_list, call.exchange([call.array(tensor)] * call.size), tensor)
    return Task()


@_collective
def all_gather_object(object_list: list[Any], obj: Any, group: Group | None = None) -> None:
    """Append each rank's `obj`, which is pickled, to `object_list`. If that has just one None for
    each rank, they take those places."""
    if (call := Call("all_gather_object", group)).rank >= 0:
        is_blank = [each is None for each in object_list] == [True] * call.size
        object_list[0 if is_blank else len(object_list) :] = call.exchange([obj] * call.size)


@_collective
def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Put each rank's `tensor` in the `gather_list` of rank `dst`, as `all_gather` would."""
    if (call := Call("gather", group)).rank >= 0:
        root, array = call.place_of(dst), call.array(tensor)
        if call.rank == root and gather_list is None:
            raise ValueError(f"gather: rank {dst} needs a gather_list")
        sent = [array if place == root else None for place in range(call.size)]
        arrays = call.exchange(sent, f"to rank {dst}")
        if call.rank == root and gather_list is not None:
            call.fill(gather_list, arrays, tensor)
    return Task()


@_collective
def scatter(
    tensor: Tensor,
    tensor_list: Parts | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Each rank's `tensor` gets the item at its own place in the `tensor_list` of rank `src`.

    That has an item for each rank, or is one tensor of as many equal parts along its first axis.
    """
    if (call := Call("scatter", group)).rank >= 0:
        arrays = call.arrays(tensor_list) if call.rank == call.place_of(src) else None
        call.store(tensor, call.from_root(arrays, src))
    return Task()


@_collective
def scatter_object_list(
    out_object_list: list[Any],
    in_object_list: Sequence[Any] | None = None,
    src: int = 0,
    group: Group | None = None,
) -> None:
    """Leave one item in each rank's `out_object_list`: that at its own place in the
    `in_object_list` of rank `src`."""
    if (call := Call("scatter_object_list", group)).rank >= 0:
        out_object_list[:] = [call.from_root(in_object_list, src)]


@_collective
def alltoall(
    out_tensor_list: Parts,
    in_tensor_list: Parts,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Send an item of `in_tensor_list` to each rank, and put one from each in `out_tensor_list`.

    Either may be one tensor of equal parts along its first axis. An empty list gets new tensors.
    """
    if (call := Call("alltoall", group)).rank >= 0:
        call.fill(out_tensor_list, call.exchange(call.arrays(in_tensor_list)), in_tensor_list[0])
    return Task()


@_collective
def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    in_split_sizes: Sequence[int] | None = None,
    out_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Send some rows of `in_tensor` to each rank, and fill `out_tensor` with those that come.

    Args:
        in_split_sizes: How many rows go to each rank; by default, equally many.
        out_split_sizes: How many must come from each.
    """
    if (call := Call("alltoall_single", group)).rank >= 0:
        array = call.array(in_tensor)
        sizes = call.one_each(in_split_sizes or [len(array) // call.size] * call.size)
        if sum(sizes) != len(array):
            raise ValueError(f"alltoall_single: {len(array)} rows do not split as {list(sizes)}")
        parts = call.exchange(np.split(array, np.cumsum(sizes)[:-1]))
        if out_split_sizes and (found := list(map(len, parts))) != list(out_split_sizes):
            raise ValueError(f"alltoall_single: got parts of {found} rows, not {out_split_sizes}")
        call.store(out_tensor, np.concatenate(parts))
    return Task()
