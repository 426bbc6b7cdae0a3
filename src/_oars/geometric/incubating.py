"""The signatures that these functions have in `paddle.incubate`."""

from __future__ import annotations

from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.geometric.messages import send_u_recv
from _oars.geometric.reindexing import reindex_graph
from _oars.geometric.sampling import sample_neighbors
from _oars.ops.arguments import IntLike
from _oars.utils.docstrings import arguments_of


@arguments_of(send_u_recv)
@named
def graph_send_recv(
    x: Tensor,
    src_index: Tensor,
    dst_index: Tensor,
    pool_type: str = "sum",
    out_size: IntLike | None = None,
    name: str | None = None,
) -> Tensor:
    """Send each node's features along its edges, and reduce what arrives at each node.

    Args:
        pool_type: "sum", "mean", "max" or "min". A node that receives nothing gets 0.
    """
    return send_u_recv(x, src_index, dst_index, pool_type, out_size)


@arguments_of(reindex_graph)
@named
def graph_reindex(
    x: Tensor,
    neighbors: Tensor,
    count: Tensor,
    value_buffer: Tensor | None = None,
    index_buffer: Tensor | None = None,
    flag_buffer_hashtable: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor, Tensor]:
    """The sampled edges' sources and destinations in new numbers, and the node for each number.

    Args:
        flag_buffer_hashtable: Whether the buffers are given.
    """
    if flag_buffer_hashtable and (value_buffer is None or index_buffer is None):
        raise ValueError("flag_buffer_hashtable needs value_buffer and index_buffer")
    return reindex_graph(x, neighbors, count)


@arguments_of(sample_neighbors)
@named
def graph_sample_neighbors(
    row: Tensor,
    colptr: Tensor,
    input_nodes: Tensor,
    eids: Tensor | None = None,
    perm_buffer: Tensor | None = None,
    sample_size: int = -1,
    return_eids: bool = False,
    flag_perm_buffer: bool = False,
    name: str | None = None,
) -> tuple[Tensor, ...]:
    """Neighbours of each node in turn, drawn without replacement, and their counts as int32.

    Args:
        flag_perm_buffer: Whether the buffer is given.
    """
    if flag_perm_buffer and perm_buffer is None:
        raise ValueError("flag_perm_buffer needs perm_buffer")
    return sample_neighbors(row, colptr, input_nodes, sample_size, eids, return_eids)
