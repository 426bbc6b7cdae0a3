"""`distributed.stream`: the collectives again, where one tensor may stand for a list of its parts.

`use_calc_stream` changes nothing, since a collective has finished when it returns.
"""

from __future__ import annotations

from collections.abc import Sequence

from _oars.communication import collectives
from _oars.communication.collectives import Task
from _oars.communication.groups import Group, get_world_size
from _oars.communication.reductions import ReduceOp
from _oars.engine.core.tensor import Tensor

Parts = Tensor | Sequence[Tensor]


def _parts(name: str, parts: Parts, group: Group | None) -> list[Tensor]:
    """A tensor is cut along its first axis, into a view for each rank."""
    if not isinstance(parts, Tensor):
        return parts if isinstance(parts, list) else list(parts)
    count = max(get_world_size(group), 1)
    if not parts.ndim or parts.dims[0] % count:
        raise ValueError(f"stream.{name}: shape {list(parts.dims)} has no {count} equal parts")
    whole, rows = parts.detach(), parts.dims[0] // count
    return [whole[n * rows : (n + 1) * rows] for n in range(count)]


def all_gather(
    tensor_or_tensor_list: Parts,
    tensor: Tensor,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """Put each rank's `tensor` in its part of the first argument."""
    return collectives.all_gather(_parts("all_gather", tensor_or_tensor_list, group), tensor, group)


def all_reduce(
    tensor: Tensor,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """The same as `distributed.all_reduce`."""
    return collectives.all_reduce(tensor, op, group)


def alltoall(
    out_tensor_or_tensor_list: Parts,
    in_tensor_or_tensor_list: Parts,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """Send one part of the second argument to each rank, and get one of the first from each."""
    received = _parts("alltoall", out_tensor_or_tensor_list, group)
    return collectives.alltoall(
        received, _parts("alltoall", in_tensor_or_tensor_list, group), group
    )


def alltoall_single(
    out_tensor: Tensor,
    in_tensor: Tensor,
    out_split_sizes: Sequence[int] | None = None,
    in_split_sizes: Sequence[int] | None = None,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """`distributed.alltoall_single`, but with the two lists of sizes in the other order."""
    return collectives.alltoall_single(
        out_tensor, in_tensor, in_split_sizes, out_split_sizes, group
    )


def broadcast(
    tensor: Tensor,
    src: int,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """The same as `distributed.broadcast`."""
    return collectives.broadcast(tensor, src, group)


def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """The same as `distributed.gather`."""
    return collectives.gather(tensor, gather_list, dst, group)


def reduce(
    tensor: Tensor,
    dst: int = 0,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """The same as `distributed.reduce`."""
    return collectives.reduce(tensor, dst, op, group)


def reduce_scatter(
    tensor: Tensor,
    tensor_or_tensor_list: Parts,
    op: int = ReduceOp.SUM,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """Each rank's `tensor` gets the reduction of all the ranks' parts at its own place."""
    parts = _parts("reduce_scatter", tensor_or_tensor_list, group)
    return collectives.reduce_scatter(tensor, parts, op, group)


def scatter(
    tensor: Tensor,
    tensor_or_tensor_list: Parts | None = None,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """Each rank's `tensor` gets the part at its own place in `src`'s second argument."""
    given = tensor_or_tensor_list
    parts = None if given is None else _parts("scatter", given, group)
    return collectives.scatter(tensor, parts, src, group)


def send(
    tensor: Tensor,
    dst: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """The same as `distributed.send`."""
    return collectives.send(tensor, dst, group, sync_op)


def recv(
    tensor: Tensor,
    src: int = 0,
    group: Group | None = None,
    sync_op: bool = True,
    use_calc_stream: bool = False,
) -> Task:
    """The same as `distributed.recv`."""
    return collectives.recv(tensor, src, group, sync_op)
