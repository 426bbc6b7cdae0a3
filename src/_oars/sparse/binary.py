"""Elementwise functions of two tensors."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from _oars import ops
from _oars.engine.core.errors import named
from _oars.engine.core.shapes import broadcast_shapes, surely_differ
from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import Operand, as_number
from _oars.sparse.conversion import to_dense
from _oars.sparse.entries import at_keys, distinct, in_format, sampled, with_sparse_axes
from _oars.sparse.pattern import group_sum, grouped
from _oars.sparse.tensor import SparseTensor, as_dense, as_sparse

Function = Callable[[Tensor, Any], Tensor]


def require_same_shape(x: Tensor, y: Tensor) -> None:
    if surely_differ(x.dims, y.dims):
        raise ValueError(f"the shapes must be equal, got {list(x.dims)} and {list(y.dims)}")


def _on_union(function: Function, x: SparseTensor, y: SparseTensor) -> Tensor:
    """The result has an entry wherever either has one."""
    require_same_shape(x, y)
    if x._pattern is y._pattern and distinct(x) is x:
        return x._with_values(function(x._values, y._values))
    count = max(len(x._pattern.sizes), len(y._pattern.sizes))
    x, y = with_sparse_axes(x, count), with_sparse_axes(y, count)
    keys, groups = grouped(ops.concat([x._pattern.keys(), y._pattern.keys()]))
    first = x._values.dims[0]
    left = group_sum(x._values, groups[:first], keys.dims[0])
    right = group_sum(y._values, groups[first:], keys.dims[0])
    return in_format(at_keys(x, keys, x.dims[:count], function(left, right)), x.is_sparse_csr())


def _on_entries(function: Function, x: SparseTensor, y: Operand) -> Tensor:
    """With a number, or a dense tensor that broadcasts to `x`."""
    x = distinct(x)
    if not isinstance(y, Tensor):
        return x._with_values(function(x._values, as_number(y, "y")))
    if surely_differ(broadcast_shapes(x.dims, y.dims), x.dims):
        raise ValueError(f"y of shape {list(y.dims)} does not broadcast to {list(x.dims)}")
    if y.ndim > x.dense_dim():
        y = sampled(y.reshape([1] * (x.ndim - y.ndim) + list(y.dims)), x._pattern)
    return x._with_values(function(x._values, y))


def _additive(function: Function, x: SparseTensor, y: Tensor) -> Tensor:
    if isinstance(y, SparseTensor):
        return _on_union(function, x, y)
    if not isinstance(y, Tensor) or x.ndim < 2 or surely_differ(y.dims, x.dims[-1:]):
        raise TypeError(
            "y must be sparse, or a bias for the last axis; anything else gives a dense result, "
            "for which use x.to_dense()"
        )
    return _on_entries(function, x, y)


@named
def add(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """The sum of sparse tensors `x` and `y` of one shape, in the format of `x`.

    `y` may instead be a dense vector as long as the last axis: a bias for what is stored.

    >>> x = oars.sparse.sparse_coo_tensor([[0, 2]], [1.0, 2.0])
    >>> oars.sparse.add(x, oars.sparse.sparse_coo_tensor([[2]], [5.0])).values().tolist()
    [1.0, 7.0]
    """
    return _additive(ops.add, as_sparse(x), y)


@named
def subtract(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """`x - y`, for the operands that `add` takes: a sparse `x`, and a sparse `y` or a bias."""
    return _additive(ops.subtract, as_sparse(x), y)


@named
def multiply(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """The elementwise product of the sparse `x` and `y`, in the format of `x`.

    A sparse `y` has the same shape, and the result has an entry wherever either has one. A number,
    or a dense tensor that broadcasts to `x`, scales what is stored.
    """
    combine: Any = _on_union if isinstance(y, SparseTensor) else _on_entries
    return combine(ops.multiply, as_sparse(x), y)


@named
def divide(x: Tensor, y: Operand, name: str | None = None) -> Tensor:
    """The elementwise quotient of the sparse `x` and `y`, which is as for `multiply`.

    For a sparse `y` the result stores every element, since 0 / 0 is NaN.
    """
    x = as_sparse(x)
    if not isinstance(y, SparseTensor):
        return _on_entries(ops.divide, x, y)
    require_same_shape(x, y)
    sizes, quotient = x._pattern.sizes, to_dense(x) / to_dense(y)
    values = quotient.reshape([math.prod(sizes), *x._values.dims[1:]])
    return in_format(at_keys(x, ops.arange(math.prod(sizes)), sizes, values), x.is_sparse_csr())


@named
def mask_as(x: Tensor, mask: Tensor, name: str | None = None) -> Tensor:
    """The elements of the dense `x` where the sparse `mask`, of the same shape, has entries.

    >>> mask = oars.sparse.sparse_coo_tensor([[0, 2]], [1.0, 1.0])
    >>> oars.sparse.mask_as(oars.to_tensor([4.0, 5.0, 6.0]), mask).values().tolist()
    [4.0, 6.0]
    """
    require_same_shape(as_dense(x, "x"), mask := distinct(as_sparse(mask, "mask")))
    return mask._with_values(sampled(x, mask._pattern))


def is_same_shape(x: Tensor, y: Tensor) -> bool:
    """Whether `x` and `y`, each sparse or dense, have one shape."""
    return x.is_same_shape(y)
