"""Paddle's communication calls. Ranks are numbered within the whole job, whatever the group.

Results go into the given tensors and lists, and no gradient flows. A collective has finished when
it returns, whatever `sync_op`; in a process outside the group, it does nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from _oars.communication.channel import Channel, described
from _oars.communication.groups import Group, whole_job
from _oars.communication.reductions import ReduceOp, combined
from _oars.engine import prims
from _oars.engine.autograd.writes import overwrite
from _oars.engine.core.context import switched
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.errors import not_while_tracing
from _oars.engine.core.tensor import Tensor, wrap
from _oars.ops.arguments import real_memory


class Task:
    """What a call returns. An unfinished one goes on when it is asked or waited for."""

    def __init__(
        self,
        is_done: Callable[[], bool] | None = None,
        wait: Callable[[Callable[[], bool]], None] | None = None,
        then: Callable[[], None] = lambda: None,
    ) -> None:
        self._is_done, self._wait, self._then = is_done, wait, then

    def is_completed(self) -> bool:
        if self._is_done is not None and self._is_done():
            self._is_done = None
            self._then()
        return self._is_done is None

    def wait(self) -> bool:
        if self._wait is not None:
            self._wait(self.is_completed)
        return True


class _Call:
    """One rank's part in a call."""

    def __init__(self, name: str, group: Group | None) -> None:
        not_while_tracing(f"it calls distributed.{name}")
        self.name, self.group = name, group or whole_job(name)
        self.rank, self.size = self.group.rank, len(self.group.ranks)

    def place_of(self, rank: int | None) -> int:
        if rank is None or rank not in self.group.ranks:
            raise ValueError(f"{self.name}: rank {rank} is not among {self.group.ranks}")
        return self.group.get_group_rank(rank)

    def array(self, x: Any) -> np.ndarray:
        if not isinstance(x, Tensor):
            raise TypeError(f"{self.name}: expected a Tensor, got {type(x).__name__}")
        return np.asarray(real_memory(x, f"distributed.{self.name}"), order="C")

    def one_each(self, items: Sequence[Any] | None) -> Sequence[Any]:
        if items is None or len(items) != self.size:
            found = None if items is None else len(items)
            raise ValueError(
                f"{self.name}: expected {self.size} items, one for each rank; got {found}"
            )
        return items

    def arrays(self, tensors: Sequence[Any] | None) -> list[np.ndarray]:
        return [self.array(x) for x in self.one_each(tensors)]

    def meet(self, *details: Any) -> Channel | None:
        if channel := self.group.channel:
            channel.meet(f"{self.name}({', '.join(map(str, details))})")
        return channel

    def exchange(self, items: Sequence[Any], *details: Any) -> list[Any]:
        channel = self.meet(*details)
        return channel.exchange(items) if channel else list(items)

    def from_root(self, items: Sequence[Any] | None, root: int) -> Any:
        """`items` matter at the root alone."""
        place = self.place_of(root)
        sent = self.one_each(items) if self.rank == place else [None] * self.size
        return self.exchange(sent, f"from rank {root}")[place]

    def reduced(self, array: np.ndarray, op: int, *details: Any) -> np.ndarray:
        channel = self.meet(described(array), ReduceOp(op).name, *details)
        return combined(channel, array, ReduceOp(op)) if channel else array

    def store(self, target: Tensor, array: np.ndarray) -> None:
        if (target.dims, target.dtype.numpy) != (array.shape, array.dtype):
            own = f"{target.dtype.label}{list(target.dims)}"
            raise ValueError(f"{self.name}: cannot put {described(array)} in a tensor of {own}")
        with switched(grad_enabled=False):
            overwrite(target, wrap(array, target.dtype))

    def fill(self, tensors: list[Tensor], arrays: Sequence[np.ndarray], like: Tensor) -> None:
        """An empty list gets new tensors, and a full one has its own written to."""
        if tensors:
            for target, array in zip(self.one_each(tensors), arrays):
                self.store(target, array)
        else:
            tensors += [prims.beside(wrap(x.copy(), BY_NUMPY[x.dtype]), like) for x in arrays]


def barrier(group: Group | None = None) -> None:
    _Call("barrier", group).meet()


def wait(tensor: Tensor, group: Group | None = None, use_calc_stream: bool = True) -> None:
    """Nothing, since collectives do not run behind the program."""


def all_reduce(
    tensor: Tensor, op: int = ReduceOp.SUM, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Replace every rank's `tensor` by the sum of them all, or another `op`.

    >>> x = oars.ones([2])
    >>> oars.distributed.all_reduce(x).wait(), x.tolist()
    (True, [1.0, 1.0])
    """
    call = _Call("all_reduce", group)
    call.store(tensor, call.reduced(call.array(tensor), op))
    return Task()


def reduce(
    tensor: Tensor,
    dst: int,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """`all_reduce`, but only `dst` has its tensor changed."""
    call = _Call("reduce", group)
    total = call.reduced(call.array(tensor), op, f"to rank {dst}")
    if call.rank == call.place_of(dst):
        call.store(tensor, total)
    return Task()


def reduce_scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor],
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Each rank's `tensor` gets the reduction of the lists' items at its own place."""
    if (call := _Call("reduce_scatter", group)).rank >= 0:
        call.store(tensor, call.reduced(np.stack(call.arrays(tensor_list)), op)[call.rank, ...])
    return Task()


def broadcast(tensor: Tensor, src: int, group: Group | None = None, sync_op: bool = True) -> Task:
    """Give every rank the elements of `src`'s tensor."""
    call = _Call("broadcast", group)
    root, array = call.place_of(src), call.array(tensor).copy()
    if channel := call.meet(described(array), f"from rank {src}"):
        channel.broadcast(array, root)
        if call.rank != root:
            call.store(tensor, array)
    return Task()


def broadcast_object_list(object_list: list[Any], src: int, group: Group | None = None) -> None:
    """Replace the list's items by those of `src`'s."""
    if (call := _Call("broadcast_object_list", group)).rank >= 0:
        object_list[:] = call.from_root([object_list] * call.size, src)


def all_gather(
    tensor_list: list[Tensor], tensor: Tensor, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Put each rank's `tensor` in the list. Their shapes may differ."""
    if (call := _Call("all_gather", group)).rank >= 0:
        call.fill(tensor_list, call.exchange([call.array(tensor)] * call.size), tensor)
    return Task()


def all_gather_object(object_list: list[Any], obj: Any, group: Group | None = None) -> None:
    """Append each rank's `obj`, which is pickled. A list of one None for each rank is filled."""
    if (call := _Call("all_gather_object", group)).rank >= 0:
        is_blank = [each is None for each in object_list] == [True] * call.size
        object_list[0 if is_blank else len(object_list) :] = call.exchange([obj] * call.size)


def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """`all_gather`, but only `dst` has its list changed."""
    if (call := _Call("gather", group)).rank >= 0:
        root, array = call.place_of(dst), call.array(tensor)
        if call.rank == root and gather_list is None:
            raise ValueError(f"gather: rank {dst} needs a gather_list")
        sent = [array if place == root else None for place in range(call.size)]
        arrays = call.exchange(sent, f"to rank {dst}")
        if call.rank == root and gather_list is not None:
            call.fill(gather_list, arrays, tensor)
    return Task()


def scatter(
    tensor: Tensor,
    tensor_list: Sequence[Tensor] | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Each rank's `tensor` gets the item at its own place in `src`'s list."""
    if (call := _Call("scatter", group)).rank >= 0:
        arrays = call.arrays(tensor_list) if call.rank == call.place_of(src) else None
        call.store(tensor, call.from_root(arrays, src))
    return Task()


def scatter_object_list(
    out_object_list: list[Any],
    in_object_list: Sequence[Any] | None = None,
    src: int = 0,
    group: Group | None = None,
) -> None:
    """Each rank's list ends with one item: that at its own place in `src`'s other list."""
    if (call := _Call("scatter_object_list", group)).rank >= 0:
        out_object_list[:] = [call.from_root(in_object_list, src)]


def alltoall(
    out_tensor_list: list[Tensor],
    in_tensor_list: Sequence[Tensor],
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """Send one tensor to each rank, and get one from each."""
    if (call := _Call("alltoall", group)).rank >= 0:
        call.fill(out_tensor_list, call.exchange(call.arrays(in_tensor_list)), in_tensor_list[0])
    return Task()


def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    in_split_sizes: Sequence[int] | None = None,
    out_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
) -> Task:
    """`alltoall` of a tensor's parts along its first axis, which by default are equal."""
    if (call := _Call("alltoall_single", group)).rank >= 0:
        array = call.array(in_tensor)
        sizes = call.one_each(in_split_sizes or [len(array) // call.size] * call.size)
        if sum(sizes) != len(array):
            raise ValueError(f"alltoall_single: {len(array)} rows do not split as {list(sizes)}")
        parts = call.exchange(np.split(array, np.cumsum(sizes)[:-1]))
        if out_split_sizes and (found := list(map(len, parts))) != list(out_split_sizes):
            raise ValueError(f"alltoall_single: got parts of {found} rows, not {out_split_sizes}")
        call.store(out_tensor, np.concatenate(parts))
    return Task()


def _channel_to(call: _Call, peer: int | None) -> tuple[Channel, int]:
    if call.group.channel is None or call.place_of(peer) == call.rank:
        raise ValueError(f"{call.name}: rank {peer} is not another rank of this process's group")
    return call.group.channel, call.place_of(peer)


_unfinished: list[Task] = []  # MPI uses their memory, even if the caller drops them


def _started(task: Task, sync_op: bool) -> Task:
    _unfinished[:] = [each for each in (*_unfinished, task) if each._is_done is not None]
    if sync_op:
        task.wait()
    return task


def send(tensor: Tensor, dst: int = 0, group: Group | None = None, sync_op: bool = True) -> Task:
    """Without `sync_op` it returns at once, and sends the elements as they are now."""
    call = _Call("send", group)
    channel, peer = _channel_to(call, dst)
    return _started(Task(*channel.send(call.array(tensor).copy(), peer)), sync_op)


def recv(
    tensor: Tensor, src: int | None = 0, group: Group | None = None, sync_op: bool = True
) -> Task:
    """Without `sync_op`, the tensor changes when the task is found to be complete."""
    call = _Call("recv", group)
    (channel, peer), array = _channel_to(call, src), np.empty_like(call.array(tensor))
    return _started(Task(*channel.recv(array, peer), lambda: call.store(tensor, array)), sync_op)


def isend(tensor: Tensor, dst: int, group: Group | None = None) -> Task:
    return send(tensor, dst, group, sync_op=False)


def irecv(tensor: Tensor, src: int | None = None, group: Group | None = None) -> Task:
    return recv(tensor, src, group, sync_op=False)


class P2POp(NamedTuple):
    """A call of `op`, which is `isend` or `irecv`, that `batch_isend_irecv` will make."""

    op: Callable[..., Task]
    tensor: Tensor
    peer: int
    group: Group | None = None


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Task]:
    """Start all the calls, and return their tasks."""
    return [each.op(each.tensor, each.peer, each.group) for each in p2p_op_list]
