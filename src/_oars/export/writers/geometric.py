"""Reductions over a graph's edges and over segments."""

from types import SimpleNamespace as Arguments

from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.export import primitives
from _oars.export.emitter import Emitter, Term
from _oars.export.writers.table import require, writes
from _oars.geometric.segments import reduce_groups


@writes(reduce_groups)
def _reduce_groups(e: Emitter, like: Spec, a: Arguments) -> Term:
    """Each row is a node with one edge, which leads to its group."""
    require(a.rows.dtype in (dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64))
    sources = primitives.WRITERS["iota"](
        e, Spec(a.groups.dims, dtypes.int64), size=a.groups.dims[0]
    )
    inputs = [a.rows, sources, a.groups, e.integers([a.count])]
    sizes = Spec(like.dims[:1], dtypes.int32)
    return e.several("send_u_recv", inputs, [like, sizes], reduce_op=a.reduction.upper())[0]
