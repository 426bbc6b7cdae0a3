"""Sampling nodes' neighbours. Only the edges of the nodes that are asked about are read."""

from __future__ import annotations

import math
from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.geometric.reindexing import renumbered
from _oars.geometric.segments import as_ids, as_vector
from _oars.ops.arguments import as_int, as_ints
from _oars.ops.random.tensors import fresh_keys, unit_uniform
from _oars.utils.docstrings import arguments_of


def _order(keys: Tensor) -> Tensor:
    return prims.argsort(keys, axis=0, descending=False, count=keys.dims[0])


def _sampled_edges(
    colptr: Tensor, nodes: Tensor, limit: int, weights: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The places in `row` of up to `limit` edges into each node, and the count for each node."""
    bounds = as_vector(colptr, "colptr")
    nodes = prims.bounded(nodes, bounds.dims[0] - 1)
    starts, ends = (prims.cast(prims.gather(bounds, x), dtypes.int64) for x in (nodes, nodes + 1))
    degrees = ends - starts
    degrees = prims.ensure(degrees, degrees >= 0, rule="colptr must not fall", error=ValueError)
    owners = prims.repeated_positions(degrees)
    earlier = prims.cumulative_sum(degrees, axis=0) - degrees
    ranks = prims.iota(size=owners.dims[0]) - prims.gather(earlier, owners)
    edges = prims.gather(starts, owners) + ranks
    if limit < 0:
        return edges, degrees
    # Each edge waits an exponential time at its weight's rate, and the first to finish are drawn.
    waits = prims.log(-prims.log1p(-unit_uniform(fresh_keys(edges.dims), dtypes.float64)))
    if weights is not None:
        rates = prims.cast(prims.gather(prims.detach(weights), edges), dtypes.float64)
        waits = prims.select(rates > 0, waits - prims.log(rates), math.inf)
    waits = prims.select(
        prims.gather(degrees, owners) > limit, waits, 0
    )  # the rest keep their order
    # Keys of 32 bits sort several times as fast.
    by_wait = _order(prims.cast(waits, dtypes.float32))
    by_node = prims.gather(by_wait, _order(prims.cast(prims.gather(owners, by_wait), dtypes.int32)))
    drawn = prims.gather(edges, prims.compress(by_node, ranks < limit))
    return drawn, prims.select(degrees > limit, limit, degrees)


def _edge_ids(eids: Tensor | None, edges: Tensor, is_wanted: bool) -> tuple[Tensor, ...]:
    if not is_wanted:
        return ()
    if eids is None:
        raise ValueError("return_eids needs the edges' ids")
    return (prims.gather(as_vector(eids, "the edges' ids"), edges),)


@op(public=False)
def sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    perm_buffer: Tensor | None = None,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Neighbours of each node in turn, drawn without replacement, and their counts as int32.

    Args:
        row, colptr: The graph in compressed columns: the edges into node `n` come from
            `row[colptr[n]:colptr[n + 1]]`.
        input_nodes: The nodes whose neighbours are wanted.
        sample_size: The most to draw for a node, or -1 for all of them.
        eids: An id for each edge, in the order of `row`.
        return_eids: Whether to give the drawn edges' ids too, as a last result.
        perm_buffer: Working memory for Paddle's GPU kernel. oars needs none.

    >>> row, colptr = oars.to_tensor([1, 2, 0]), oars.to_tensor([0, 2, 3, 3])
    >>> [x.tolist() for x in oars.geometric.sample_neighbors(row, colptr, oars.arange(3), 2)]
    [[1, 2, 0], [2, 1, 0]]
    """
    return _neighbors(row, colptr, None, input_nodes, sample_size, eids, return_eids)


@arguments_of(sample_neighbors)
@op(public=False)
def weighted_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    edge_weight: Tensor,
    input_nodes: Tensor,
    sample_size: int = -1,
    eids: Tensor | None = None,
    return_eids: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """`sample_neighbors`, with each draw in proportion to the weights of the edges that are left.

    Args:
        edge_weight: A weight for each edge, in the order of `row`. An edge whose weight is not
            positive is drawn only when no other is left.

    >>> graph = oars.to_tensor([5, 6]), oars.to_tensor([0, 2]), oars.to_tensor([0.0, 1.0])
    >>> oars.geometric.weighted_sample_neighbors(*graph, oars.to_tensor([0]), 1)[0].tolist()
    [6]
    """
    weights = prims.flattened(edge_weight)
    if weights.dims[0] < row.array.size:
        raise ValueError(f"row has {row.array.size} edges, but edge_weight has {weights.dims[0]}")
    return _neighbors(row, colptr, weights, input_nodes, sample_size, eids, return_eids)


def _neighbors(
    row: Tensor,
    colptr: Tensor,
    weights: Tensor | None,
    input_nodes: Tensor,
    sample_size: int,
    eids: Tensor | None,
    return_eids: bool,
) -> tuple[Tensor, ...]:
    nodes, limit = as_ids(input_nodes, "input_nodes"), as_int(sample_size, "sample_size")
    edges, counts = _sampled_edges(colptr, nodes, limit, weights)
    found = prims.gather(as_vector(row, "row"), edges)
    return found, prims.cast(counts, dtypes.int32), *_edge_ids(eids, edges, return_eids)


@arguments_of(sample_neighbors)
@op(public=False)
def graph_khop_sampler(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    sample_sizes: Sequence[int],
    sorted_eids: Tensor | None = None,
    return_eids: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Sample neighbours, then those of the nodes newly reached, and so on, and renumber them all.

    It gives the edges' sources and destinations in new numbers, as columns; the node that has each
    number; and the numbers of the input nodes.

    Args:
        sample_sizes: For each hop, the most neighbours to draw for a node, or -1 for all.
        sorted_eids: An id for each edge, in the order of `row`.

    >>> row, colptr = oars.to_tensor([2, 0, 1]), oars.arange(4)
    >>> found = oars.incubate.graph_khop_sampler(row, colptr, oars.to_tensor([0]), [1, 1])
    >>> [x.tolist() for x in found]
    [[[1], [2]], [[0], [1]], [0, 2, 1], [0]]
    """
    limits, neighbours = as_ints(sample_sizes, "sample_sizes"), as_vector(row, "row")
    if not limits:
        raise ValueError("sample_sizes must have a size for at least one hop")
    visited = seeds = as_ids(input_nodes, "input_nodes")
    hops = [_sampled_edges(colptr, seeds, limits[0])]
    for limit in limits[1:]:
        reached = prims.cast(prims.gather(neighbours, hops[-1][0]), dtypes.int64)
        reached = prims.gather(reached, prims.equal_rows(reached, consecutive=False)[0])
        frontier = prims.compress(reached, ~prims.is_member(reached, visited))
        hops.append(_sampled_edges(colptr, frontier, limit))
        visited = prims.concatenate(visited, frontier, axis=0)
    edges, counts = (prims.concatenate(*parts, axis=0) for parts in zip(*hops))
    found = prims.cast(prims.gather(neighbours, edges), dtypes.int64)
    own, sources, nodes = renumbered(visited, found)
    targets = prims.gather(own, prims.repeated_positions(counts))
    columns = [prims.reshape(x, dims=(*x.dims, 1)) for x in (sources, targets)]
    results = [*columns, nodes, prims.copy(prims.narrow(own, 0, 0, seeds.dims[0]))]
    return *[prims.cast(x, row.dtype) for x in results], *_edge_ids(sorted_eids, edges, return_eids)
