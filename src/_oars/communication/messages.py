"""Messages from one rank to another. Those between two ranks arrive in the order of sending."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from _oars.communication.calls import Call, Task
from _oars.communication.channel import Channel, packed
from _oars.communication.groups import Group
from _oars.engine.core.tensor import Tensor
from _oars.utils.docstrings import arguments_of

_unfinished: list[Task] = []  # MPI uses their memory, even if the caller drops them


def _channel_to(call: Call, peer: int | None) -> tuple[Channel, int]:
    if call.group.channel is None or call.place_of(peer) == call.rank:
        raise ValueError(f"{call.name}: rank {peer} is not another rank of this process's group")
    return call.group.channel, call.place_of(peer)


def _started(task: Task, sync_op: bool) -> Task:
    _unfinished[:] = [each for each in (*_unfinished, task) if each._is_done is not None]
    if sync_op:
        task.wait()
    return task


def send(tensor: Tensor, dst: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Send the elements of `tensor`, as they are now, to rank `dst`.

    Args:
        group: A group that has both ranks; by default, that of all.
        sync_op: Whether to wait for the end. Otherwise the task that is returned can.
    """
    call = Call("send", group)
    channel, peer = _channel_to(call, dst)
    return _started(Task(*channel.send(call.array(tensor).copy(), peer)), sync_op)


@arguments_of(send)
def recv(
    tensor: Tensor, src: int | None = 0, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Fill `tensor` with what rank `src` sends, which must have its shape and dtype."""
    call = Call("recv", group)
    (channel, peer), array = _channel_to(call, src), np.empty_like(call.array(tensor))
    return _started(Task(*channel.recv(array, peer), lambda: call.store(tensor, array)), sync_op)


@arguments_of(send)
def isend(tensor: Tensor, dst: int, group: Group | None = None) -> Task:
    """Start to send `tensor` to rank `dst`, and return a task to wait for."""
    return send(tensor, dst, group, sync_op=False)


@arguments_of(send)
def irecv(tensor: Tensor, src: int | None = None, group: Group | None = None) -> Task:
    """Start to receive from rank `src`. `tensor` changes once the task is found to be complete."""
    return recv(tensor, src, group, sync_op=False)


class P2POp(NamedTuple):
    """A call of `op`, which is `isend` or `irecv`, with `tensor`, the rank `peer` and `group`."""

    op: Callable[..., Task]
    tensor: Tensor
    peer: int
    group: Group | None = None


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Task]:
    """Start all the calls in `p2p_op_list`, and return their tasks."""
    return [each.op(each.tensor, each.peer, each.group) for each in p2p_op_list]


def post(channel: Channel, item: Any, peer: int) -> list[Task]:
    """Start to send an object to a place in the group: its size, and then its pickle."""
    data = packed(item)
    return [_started(Task(*channel.send(x, peer)), False) for x in (np.array(data.size), data)]


def collect(channel: Channel, peer: int) -> Any:
    """What that rank has posted."""
    _started(Task(*channel.recv(size := np.array(0), peer)), True)
    _started(Task(*channel.recv(data := np.empty(size, np.uint8), peer)), True)
    return pickle.loads(data.data)


def _route(call: Call, items: Any, rank: int | None, place: int | None) -> tuple[Channel, int]:
    if not items:
        raise ValueError(f"{call.name}: object_list must have at least one item")
    if rank is not None and place is not None:
        raise ValueError(f"{call.name}: name the other rank in the job or in the group, not both")
    return _channel_to(call, rank or 0 if place is None else call.group.get_global_rank(place))


@arguments_of(send)
def send_object_list(
    object_list: Sequence[Any],
    dst: int | None = None,
    group: Group | None = None,
    dst_in_group: int | None = None,
) -> None:
    """Pickle the items of `object_list` and send them to rank `dst`, by default 0, or else to the
    one whose place in the group is `dst_in_group`."""
    if (call := Call("send_object_list", group)).rank >= 0:
        channel, peer = _route(call, object_list, dst, dst_in_group)
        for task in post(channel, list(object_list), peer):
            task.wait()


@arguments_of(send)
def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group | None = None,
    src_in_group: int | None = None,
) -> None:
    """Replace the items of `object_list` by those that rank `src` sends, by default 0, or else the
    one whose place in the group is `src_in_group`."""
    if (call := Call("recv_object_list", group)).rank >= 0:
        object_list[:] = collect(*_route(call, object_list, src, src_in_group))
