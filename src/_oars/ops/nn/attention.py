"""Scaled dot-product attention."""

from __future__ import annotations

import math
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import is_known, largest, surely
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops import arange, matmul, tanh, where
from _oars.ops import nn as F
from _oars.ops.arguments import as_working, require

__all__ = ["scaled_dot_product_attention"]


def heads_first(x: Tensor) -> Tensor:
    """Between [..., length, heads, features] and [..., heads, length, features]."""
    return x.transpose([*range(x.ndim - 3), -2, -3, -1])


def _shared_out(x: Tensor, heads: int) -> Tensor:
    """Keys or values for each of `heads`, where neighbouring heads share them."""
    own = x.dims[-3]
    if surely(own == 1) or surely(own == heads):
        return x
    if not is_known(own, heads):
        return x.index_select(prims.iota(size=heads) * own // largest(heads, 1), -3)
    if heads % own:
        raise AssertionError(f"{heads} heads of queries cannot share {own} heads of keys")
    return x.repeat_interleave(heads // own, -3)


def attention_scores(
    query: Tensor, key: Tensor, mask: Tensor | None, scale: float | None, cap: float = 0
) -> Tensor:
    """From [..., heads, length, features], in working precision. `cap` is a soft bound on them."""
    query, key = as_working(query), as_working(_shared_out(key, query.dims[-3]))
    scale = query.dims[-1] ** -0.5 if scale is None else scale
    scores = matmul(query * scale, key, transpose_y=True)
    scores = tanh(scores / cap) * cap if cap else scores
    if mask is None:
        return scores
    if mask.dtype is dtypes.bool:
        return where(mask, scores, -math.inf)
    return scores + mask.astype(scores.dtype)


@op(public=False)
def attention_weights(scores: Tensor) -> Tensor:
    """Softmax along the last axis, but zeros for a query that may see no key.

    >>> attention_weights(oars.to_tensor([[1.0, 1.0], [-oars.inf, -oars.inf]])).tolist()
    [[0.5, 0.5], [0.0, 0.0]]
    """
    if scores.dims[-1] == 0:
        return prims.copy(scores)
    peak = prims.detach(scores).max(-1, keepdim=True)
    weights = prims.exp(scores - where(peak == -math.inf, 0, peak))
    total = weights.sum(-1, keepdim=True)
    return weights * (1 / where(total == 0, 1, total))


def attend(scores: Tensor, value: Tensor, dropout: float, training: bool) -> tuple[Tensor, Tensor]:
    """The weighted values, as [..., length, heads, features], and the weights."""
    weights = attention_weights(scores)
    if dropout:
        weights = F.dropout(weights, dropout, training=training)
    mixed = matmul(weights, as_working(_shared_out(value, scores.dims[-3])))
    return heads_first(mixed).astype(value.dtype).contiguous(), weights.astype(value.dtype)


def offsets(queries: int, keys: int) -> Tensor:
    """How far each key lies after each query."""
    return arange(keys) - arange(queries).unsqueeze(-1)


@op(public=False)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    training: bool = True,
    backend: Any = None,
    scale: float | None = None,
    enable_gqa: bool = True,
    name: str | None = None,
) -> Tensor:
    """Attention over [batch, length, heads, features], or the same without the batch.

    The mask broadcasts to [batch, heads, queries, keys]. A bool one tells what may be seen, and
    any other is added to the scores. With `enable_gqa` keys and values may have fewer heads.

    >>> ones, value = oars.ones([2, 1, 1]), oars.to_tensor([2.0, 4.0]).reshape([2, 1, 1])
    >>> scaled_dot_product_attention(ones, ones, value, is_causal=True).flatten().tolist()
    [2.0, 3.0]
    """
    shapes = [list(require(each, dtypes.FLOATS).dims) for each in (query, key, value)]
    if {len(shape) for shape in shapes} not in ({3}, {4}):
        raise ValueError(f"expected three tensors of 4 dimensions, or of 3, got {shapes}")
    if not enable_gqa and any(shape[-2] != shapes[0][-2] for shape in shapes):
        raise AssertionError(f"without enable_gqa the heads must be as many, got {shapes}")
    scores = attention_scores(heads_first(query), heads_first(key), attn_mask, scale)
    if is_causal:
        scores = where(offsets(query.dims[-3], key.dims[-3]) <= 0, scores, -math.inf)
    return attend(scores, heads_first(value), dropout_p, training)[0]
