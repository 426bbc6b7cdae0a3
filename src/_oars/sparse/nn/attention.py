"""Attention between the pairs in a sparse mask."""

from __future__ import annotations

import math

from _oars.engine.core.errors import named
from _oars.engine.core.shapes import surely_differ
from _oars.engine.core.tensor import Tensor
from _oars.sparse.entries import filtered, fully_sparse
from _oars.sparse.nn.activation import softmax
from _oars.sparse.products import masked_matmul, matmul
from _oars.sparse.tensor import as_dense, as_sparse


@named
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_mask: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """`softmax(query @ key.T / sqrt(features)) @ value`, with scores for the masked-in pairs alone.

    The result is dense. A query that sees no key gets zeros.

    Args:
        query, key, value: Dense, of shape `[batch, heads, length, features]`.
        sparse_mask: `[batch * heads, queries, keys]`, with an entry for each pair that attends.
        key_padding_mask: Dense `[batch, keys]`, in which a zero hides a key.
        attn_mask: Dense `[queries, keys]`, in which a zero hides a pair.
    """
    given = {"query": query, "key": key, "value": value}
    if any(as_dense(x, what).ndim != 4 for what, x in given.items()):
        shapes = [list(x.dims) for x in given.values()]
        raise ValueError(f"query, key and value must have 4 dimensions, got shapes {shapes}")
    (batch, heads, queries, features), keys = query.dims, key.dims[2]
    for what, mask, dims in [
        ("sparse_mask", sparse_mask, (batch * heads, queries, keys)),
        ("key_padding_mask", key_padding_mask, (batch, keys)),
        ("attn_mask", attn_mask, (queries, keys)),
    ]:
        if mask is not None and surely_differ(mask.dims, dims):
            raise ValueError(f"{what} must have shape {list(dims)}, got {list(mask.dims)}")
    pairs = fully_sparse(as_sparse(sparse_mask, "sparse_mask"))
    if key_padding_mask is not None:
        head, _, column = pairs._pattern.coordinates
        pairs = filtered(pairs, key_padding_mask[head // heads, column] != 0)
    if attn_mask is not None:
        pairs = filtered(pairs, attn_mask[pairs._pattern.coordinates[1:]] != 0)
    q, k, v = (x.flatten(0, 1) for x in given.values())
    weights = softmax(masked_matmul(q / math.sqrt(features), k.transpose([0, 2, 1]), pairs))
    return matmul(weights, v).reshape([batch, heads, queries, v.dims[2]])
