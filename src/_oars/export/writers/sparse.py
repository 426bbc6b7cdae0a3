"""Products with sparse matrices, as messages along the edges that their entries are."""

from types import SimpleNamespace as Arguments

from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.export.emitter import Emitter, Term
from _oars.export.writers.table import require, writes
from _oars.sparse.primitives import sampled_product, sparse_dense_product


def _require_kernel(x: Term, y: Term) -> None:
    require(x.dtype is y.dtype, x.dtype.itemsize >= 4, not x.dtype.is_complex)


@writes(sparse_dense_product)
def _sparse_dense_product(e: Emitter, like: Spec, a: Arguments) -> Term:
    _require_kernel(a.values, a.y)
    weights = e.reshape(a.values, (*a.values.dims, 1))
    inputs = [a.y, weights, a.columns, a.rows, e.integers([a.count])]
    specs = [like, Spec(like.dims[:1], dtypes.int32)]
    return e.several("send_ue_recv", inputs, specs, message_op="MUL", reduce_op="SUM")[0]


@writes(sampled_product)
def _sampled_product(e: Emitter, like: Spec, a: Arguments) -> Term:
    _require_kernel(a.x, a.y)
    spec = Spec((*like.dims, a.x.dims[1]), like.dtype)
    terms = e.op("send_uv", [a.x, a.y, a.rows, a.columns], spec, message_op="MUL")
    return e.op("sum", [terms, e.integers([1])], like, dtype=like.dtype, keepdim=False)
