"""Numbering the nodes of a sampled subgraph from 0."""

from __future__ import annotations

from collections.abc import Sequence

from _oars import ops
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import largest
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.geometric.segments import as_ids
from _oars.ops.arguments import tensor_list
from _oars.utils.docstrings import arguments_of


def renumbered(centres: Tensor, others: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The new numbers of both, and the node that has each number.

    The centres keep their places, and other nodes follow in the order in which they first occur.
    """
    count, nodes = centres.dims[0], prims.concatenate(centres, others, axis=0)
    first, group, _ = prims.equal_rows(nodes, consecutive=False)
    own, rest = prims.narrow(group, 0, 0, count), prims.narrow(group, 0, count, others.dims[0])
    places = prims.iota(size=nodes.dims[0])
    is_listed = (places < count) | (prims.gather(first, group) == places)
    numbers = prims.gather(prims.cumulative_sum(prims.cast(is_listed, dtypes.int64), axis=0), first)
    # A centre that repeats goes by its last place, as in Paddle.
    numbers = prims.scatter(numbers - 1, prims.iota(size=count), own)
    return prims.gather(numbers, own), prims.gather(numbers, rest), prims.compress(nodes, is_listed)


@op(public=False)
def reindex_graph(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The sampled edges' sources and destinations in new numbers, and the node for each number.

    The nodes of `x` come first, and then their neighbours in the order in which they first occur.

    Args:
        x: The distinct nodes whose neighbours were sampled.
        neighbors: Those of each node in turn.
        count: How many neighbours each node has.
        value_buffer, index_buffer: Working memory for Paddle's GPU kernel. oars needs none.

    >>> x, found, count = oars.to_tensor([7, 3]), oars.to_tensor([9, 3, 9]), oars.to_tensor([2, 1])
    >>> [each.tolist() for each in oars.geometric.reindex_graph(x, found, count)]
    [[2, 1, 2], [0, 0, 1], [7, 3, 9]]
    """
    centres, others = as_ids(x, "x"), as_ids(neighbors, "neighbors")
    counts, period = as_ids(count, "count"), largest(centres.dims[0], 1)
    if counts.dims[0] % period != 0:
        raise ValueError(f"x has {centres.dims[0]} nodes, but count has {counts.dims[0]}")
    owners = prims.repeated_positions(counts)
    if owners.dims[0] != others.dims[0]:
        raise ValueError(
            f"count sums to {owners.dims[0]}, but there are {others.dims[0]} neighbors"
        )
    own, sources, nodes = renumbered(centres, others)
    targets = prims.gather(own, owners % period)
    return prims.cast(sources, x.dtype), prims.cast(targets, x.dtype), prims.cast(nodes, x.dtype)


@arguments_of(reindex_graph)
@op(public=False)
def reindex_heter_graph(
    x: Tensor,
    neighbors: Sequence[Tensor],
    count: Sequence[Tensor],
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """`reindex_graph` for several kinds of edges, which share one numbering and come kind by kind.

    Args:
        neighbors, count: For each kind, the nodes' neighbours, and how many each node has.

    >>> one, found = oars.to_tensor([1]), [oars.to_tensor([9]), oars.to_tensor([7])]
    >>> [each.tolist() for each in oars.geometric.reindex_heter_graph(one, found, [one, one])]
    [[1, 2], [0, 0], [1, 9, 7]]
    """
    found, counts = tensor_list(neighbors, "neighbors"), tensor_list(count, "count")
    return reindex_graph(x, ops.concat(found), ops.concat(counts))
