"""Operators on graphs: message passing, segments and sampling."""

from typing import Any

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import ignore, operator, row
from _oars.geometric import messages, reindexing, sampling, segments

_EDGES = "src_index dst_index"


@operator("segment_pool", "x ids=SegmentIds ; pooltype")
def segment_pool(x: Tensor, ids: Tensor, pooltype: str = "SUM") -> Tensor:
    return segments.reduce_segments(x, ids, pooltype.lower())


def _in_lower_case(function: Any) -> Any:
    """Operators spell their reductions in capitals, and hold `out_size` in a list."""

    def call(**given: Any) -> Tensor:
        if isinstance(size := given.get("out_size"), list | tuple):
            given["out_size"] = size[0]
        return function(**{k: v.lower() if isinstance(v, str) else v for k, v in given.items()})

    call.__name__ = function.__name__
    return call


def _with_edge_ids(function: Any) -> Any:
    """A sampler's operator has a result for the edges' ids even where none are asked for."""

    def call(**given: Any) -> tuple[Tensor, ...]:
        found = function(**given)
        return found if given.get("return_eids") else (*found, ops.zeros([]))

    call.__name__ = function.__name__
    return call


row(
    "send_u_recv/graph_send_recv",
    _in_lower_case(messages.send_u_recv),
    f"x {_EDGES} #out_size ; reduce_op=pool_type",
)
row(
    "send_ue_recv/graph_send_ue_recv",
    _in_lower_case(messages.send_ue_recv),
    f"x y {_EDGES} #out_size ; message_op reduce_op",
)
row("send_uv/graph_send_uv", _in_lower_case(messages.send_uv), f"x y {_EDGES} ; message_op > out")
row(
    "reindex_graph/",
    reindexing.reindex_graph,
    "x neighbors count value_buffer index_buffer > Reindex_Src Reindex_Dst Out_Nodes",
)
row(
    "graph_sample_neighbors/",
    _with_edge_ids(sampling.sample_neighbors),
    "row colptr input_nodes eids perm_buffer ; sample_size return_eids > Out Out_Count Out_Eids",
)
ignore("graph_sample_neighbors/", "flag_perm_buffer")
row(
    "weighted_sample_neighbors/",
    _with_edge_ids(sampling.weighted_sample_neighbors),
    "row colptr edge_weight input_nodes eids ; sample_size return_eids > Out Out_Count Out_Eids",
)
row(
    "graph_khop_sampler/",
    _with_edge_ids(sampling.graph_khop_sampler),
    "row colptr input_nodes sorted_eids ; sample_sizes return_eids"
    " > Out_Src Out_Dst Sample_Index Reindex_X Out_Eids",
)
