"""Products with sparse matrices, as primitives and as ops.

A sparse matrix is a vector of values, with int64 vectors of their rows and columns, which are in
range. Each product's gradients are products of these kinds, so every order follows.
"""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import unknown
from _oars.engine.core.primitive import Primitive, Spec, always
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import common_dtype
from _oars.sparse import references

_sparse_dense: Primitive = Primitive(
    "sparse_dense",
    "values y rows columns",
    rule=lambda values, y, rows, columns, count: Spec((count, y.dims[1]), y.dtype),
    reference=references.sparse_dense,
    gradients=[
        lambda g, y, rows, columns: _sampled(g, prims.conj(y), rows, columns),
        lambda g, like, values, rows, columns: _sparse_dense(
            prims.conj(values), g, columns, rows, count=like.dims[0]
        ),
        None,
        None,
    ],
    succeeds=always,
)

_sampled: Primitive = Primitive(
    "sampled_product",
    "x y rows columns",
    rule=lambda x, y, rows, columns: Spec(rows.dims, x.dtype),
    reference=references.sampled,
    gradients=[
        lambda g, like, y, rows, columns: _sparse_dense(
            g, prims.conj(y), rows, columns, count=like.dims[0]
        ),
        lambda g, like, x, rows, columns: _sparse_dense(
            g, prims.conj(x), columns, rows, count=like.dims[0]
        ),
        None,
        None,
    ],
    succeeds=always,
)


_product_pattern = Primitive(  # from each factor's rows and columns, to those of the product
    "product_pattern",
    "*indices",
    rule=lambda *indices: Spec((2, unknown()), dtypes.int64),
    reference=references.product_pattern,
)

# `indices` has the rows and columns of x, of y, and of the elements to give. If it `is_whole`,
# those are all that the product has.
_sparse_sparse: Primitive = Primitive(
    "sparse_sparse",
    "x y *indices",
    rule=lambda x, y, *indices, is_whole: Spec(indices[-1].dims, x.dtype),
    reference=references.sparse_sparse,
    gradients=[
        lambda g, y, indices: _sparse_sparse(
            g, prims.conj(y), *indices[4:], indices[3], indices[2], *indices[:2], is_whole=False
        ),
        lambda g, x, indices: _sparse_sparse(
            prims.conj(x), g, indices[1], indices[0], *indices[4:], *indices[2:4], is_whole=False
        ),
        None,
    ],
    succeeds=always,
)


def _applied(primitive: Primitive, x: Tensor, y: Tensor, *indices: Tensor, **params: int) -> Tensor:
    """SciPy has no half types."""
    dtype = common_dtype(x, y)
    working = dtypes.float32 if dtype.is_half else dtype
    result = primitive(prims.cast(x, working), prims.cast(y, working), *indices, **params)
    return prims.cast(result, dtype)


@op(public=False)
def sparse_dense_product(
    values: Tensor, y: Tensor, rows: Tensor, columns: Tensor, count: int
) -> Tensor:
    """A sparse matrix of `count` rows, times the dense matrix `y`.

    >>> one = oars.to_tensor([1])
    >>> sparse_dense_product(oars.to_tensor([2.0]), oars.ones([2, 1]), one, one, 2).tolist()
    [[0.0], [2.0]]
    """
    return _applied(_sparse_dense, values, y, rows, columns, count=count)


@op(public=False)
def sampled_product(x: Tensor, y: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """The elements of `x @ y.T` at `rows` and `columns`.

    >>> x, one = oars.ones([2, 3]), oars.to_tensor([1])
    >>> sampled_product(x, x, one, one).tolist()
    [3.0]
    """
    return _applied(_sampled, x, y, rows, columns)


@op(public=False)
def sparse_sparse_product(x: Tensor, y: Tensor, indices: list[Tensor]) -> tuple[Tensor, ...]:
    """The values, rows and columns of a product, in row-major order. `indices` has the rows and the
    columns for the values `x`, and then those for `y`.

    >>> x, indices = oars.to_tensor([3]), [oars.to_tensor([n]) for n in (0, 1, 1, 2)]
    >>> [each.item() for each in sparse_sparse_product(x, x, indices)]
    [9, 0, 2]
    """
    at = _product_pattern(*indices)
    rows, columns = prims.copy(at[0]), prims.copy(at[1])
    return _applied(_sparse_sparse, x, y, *indices, rows, columns, is_whole=True), rows, columns
