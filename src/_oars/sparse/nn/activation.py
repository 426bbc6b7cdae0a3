"""Activations of the stored elements."""

from __future__ import annotations

import math

from _oars import ops
from _oars.engine.core.dim import surely
from _oars.engine.core.errors import named
from _oars.engine.core.shapes import replaced
from _oars.engine.core.tensor import Tensor
from _oars.geometric.segments import reduce_groups
from _oars.ops import nn as F
from _oars.ops.arguments import as_axis
from _oars.sparse.entries import distinct
from _oars.sparse.pattern import flat_keys, group_sum, grouped
from _oars.sparse.tensor import as_sparse
from _oars.sparse.unary import mapped, unary

relu = unary(F.relu, "`max(v, 0)`")
relu6 = unary(F.relu6, "`min(max(v, 0), 6)`")


@named
def leaky_relu(x: Tensor, negative_slope: float = 0.01, name: str | None = None) -> Tensor:
    """The sparse `x` with its negative elements multiplied by `negative_slope`."""
    return mapped(F.leaky_relu, x, negative_slope)


@named
def softmax(x: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """The softmax of the sparse `x` along `axis`, among the stored elements alone.

    >>> x = oars.sparse.sparse_csr_tensor([0, 2], [0, 2], [5.0, 5.0])
    >>> oars.sparse.nn.functional.softmax(x).to_dense().tolist()
    [[0.5, 0.0, 0.5]]
    """
    x = distinct(as_sparse(x))
    axis, pattern = as_axis(axis, x.ndim), x._pattern
    if axis >= len(pattern.sizes):
        return mapped(F.softmax, x, axis - x.ndim)
    lines = list(pattern.coordinates)
    lines[axis] = ops.zeros_like(lines[axis])
    sizes = replaced(pattern.sizes, axis, 1)
    groups, count = flat_keys(lines, sizes), math.prod(sizes)
    if not surely(count <= x._values.dims[0]):  # memory must follow the entries
        keys, groups = grouped(groups)
        count = keys.dims[0]
    values = x._values.astype("float32") if x.dtype.is_half else x._values
    weights = ops.exp(values - reduce_groups(values.detach(), groups, count, "max")[groups])
    shares = weights / group_sum(weights, groups, count)[groups]
    return x._with_values(shares.astype(x.dtype) if x.dtype.is_half else shares)
