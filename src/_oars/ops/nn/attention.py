"""Scaled dot-product attention."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.context import sizes_are_known
from _oars.engine.core.dim import is_known, largest, surely
from _oars.engine.core.primitive import Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.composites import Composite, pulled_back
from _oars.engine.runtime.ops import op
from _oars.ops import arange, matmul, tanh, where
from _oars.ops import nn as F
from _oars.ops.arguments import as_scalar, as_working, require
from _oars.ops.nn.dropout import as_chance, dropped

__all__ = ["scaled_dot_product_attention"]


def heads_first(x: Tensor) -> Tensor:
    """Between [..., length, heads, features] and [..., heads, length, features]."""
    return x.transpose([*range(x.ndim - 3), -2, -3, -1])


def with_four_axes(x: Tensor) -> Tensor:
    """As the kernels take it: with a batch and heads of 1, if it has none."""
    return prims.reshape(x, dims=(1,) * (4 - x.ndim) + x.dims)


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
    return _weights(scores, is_plain=False)


def _weights(scores: Tensor, is_plain: bool) -> Tensor:
    if scores.dims[-1] == 0:
        return prims.copy(scores)
    peak = prims.detach(scores).max(-1, keepdim=True)
    weights = prims.exp(scores - where(peak == -math.inf, 0, peak))
    total = weights.sum(-1, keepdim=True)
    return weights * (1 / (total if is_plain else where(total == 0, 1, total)))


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


class Options(NamedTuple):
    """The operands are queries, keys, values and the scale; then, if it `drops`, a random key and
    the chance; then the mask, if it has one. If it `is_plain` softmax, a query that may see no key
    gives NaN, and before a mask of bools comes the score of what that hides."""

    is_causal: bool
    drops: bool
    has_mask: bool
    is_plain: bool = False


def _scores(query: Tensor, key: Tensor, mask: Tensor | None, scale: Any, is_causal: bool) -> Tensor:
    scores = attention_scores(query, key, mask, scale)
    if not is_causal:
        return scores
    return where(offsets(query.dims[-2], key.dims[-2]) <= 0, scores, -math.inf)


def _attended(*operands: Tensor, options: Options) -> tuple[Tensor, Tensor]:
    """The result, and in place of what only the kernels need, zeros."""
    query, key, value, scale, *rest = operands
    mask = rest.pop() if options.has_mask else None
    if options.is_plain and mask is not None and mask.dtype is dtypes.bool:
        scores = prims.where(mask, _scores(query, key, None, scale, False), rest.pop())
    else:
        scores = _scores(query, key, mask, scale, options.is_causal)
    weights = _weights(scores, options.is_plain)
    if options.drops:
        weights = dropped(weights, prims.broadcast(rest[0], dims=weights.dims), rest[1], True)
    mixed = heads_first(matmul(weights, _shared_out(value, query.dims[1]))).contiguous()
    return mixed, prims.copy(prims.filled(_results(*operands, options=options)[1], 0))


def _results(query: Any, key: Any, value: Any, *_: Any, options: Options) -> list[Spec]:
    batch, heads, length, _ = query.dims
    shapes = (batch, length, heads, value.dims[3]), (batch, heads, 2, length)
    return [Spec(dims, query.dtype) for dims in shapes]


def _head_gradients(
    g: Tensor, out: Tensor, moments: Tensor, *operands: Tensor, options: Options
) -> Any:
    """As the result lies, and for keys and values of each head's own."""
    query, key, value, *rest = operands
    inputs = [query, *(_shared_out(x, query.dims[1]) for x in (key, value)), *rest]
    inputs[1:3] = [prims.broadcast(x, dims=(*query.dims[:2], *x.dims[2:])) for x in inputs[1:3]]
    wanted = [n < 3 for n in range(len(inputs))]
    grads = pulled_back(partial(_attended, options=options), inputs, g, wanted)
    return tuple(heads_first(each).contiguous() for each in grads[:3])


def _head_specs(g: Any, out: Any, moments: Any, *operands: Any, options: Options) -> list[Spec]:
    batch, _, heads, _ = g.dims
    return [Spec((batch, x.dims[2], heads, x.dims[3]), g.dtype) for x in operands[:3]]


def _gradients(g: Any, operands: Any, out: Any, wanted: Any, options: Options) -> list[Any]:
    if g[0] is None or any(wanted[3:]):  # a mask's is as large as the scores anyway
        return pulled_back(partial(_attended, options=options), operands, g[:1], wanted)
    grads: list[Any] = [None] * len(operands)
    for n, grad in enumerate(_attention_gradients(g[0], *out, *operands, options=options)):
        if wanted[n]:
            (batch, length, heads, size), own = grad.dims, operands[n].dims[1]
            if own != heads:
                grad = grad.reshape([batch, length, own, heads // own, size]).sum(3)
            grads[n] = heads_first(grad)
    return grads


_attention = Composite("attention", _attended, _results, _gradients)
_attention_gradients = Composite("attention_gradients", _head_gradients, _head_specs)


def by_kernel(*operands: Tensor, options: Options) -> Tensor:
    """A mask, which comes last, may have any dtype and fewer axes."""
    *rest, last = operands
    if options.has_mask:
        last = last if last.dtype is dtypes.bool else prims.cast(last, rest[0].dtype)
        last = with_four_axes(last)
    return _attention(*rest, last, options=options)[0]


def suits_kernel(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> bool:
    """Anything else broadcasts, or raises."""
    if not (sizes_are_known() and query.ndim == key.ndim == value.ndim == 4):
        return False
    batch, heads, length, size = query.dims
    scores = batch, heads, length, key.dims[2]
    pairs = zip(mask.dims[::-1], scores[::-1]) if mask is not None else ()
    return (
        query.dtype is key.dtype is value.dtype
        and key.dims == (batch, *value.dims[1:3], size)
        and value.dims[0] == batch
        and key.dims[1] > 0
        and heads % key.dims[1] == 0
        and (mask is None or mask.ndim <= 4)
        and all(own in (1, whole) for own, whole in pairs)
    )


@op(public=False)
def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None = None,
    scale: float | None = None,
    is_causal: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    """From [..., heads, length, features], the weighted values as [..., length, heads, features].

    >>> attention(*[oars.ones([1, 2, 3, 4])] * 3).shape
    paddle.Size([1, 3, 2, 4])
    """
    if not suits_kernel(query, key, value, mask):
        return attend(_scores(query, key, mask, scale, is_causal), value, dropout, True)[0]
    operands = [as_working(each) for each in (query, key, value)]
    dtype = operands[0].dtype
    operands.append(as_scalar(query.dims[-1] ** -0.5 if scale is None else scale, dtype, "scale"))
    if dropout:
        operands += prims.next_key(), as_chance(dropout, operands[0])
    operands += [] if mask is None else [mask]
    options = Options(bool(is_causal), bool(dropout), mask is not None)
    return prims.cast(by_kernel(*operands, options=options), value.dtype)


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
    """`softmax(query @ key.T * scale + attn_mask) @ value` for each head, laid out as `query` is.

    A query that may see no key gives zeros.

    Args:
        query: `[batch, queries, heads, features]`, or the same without the batch.
        key, value: `[batch, keys, heads, features]`, or the same without the batch.
        attn_mask: Broadcasts to `[batch, heads, queries, keys]`. Bools tell what may be seen, and
            anything else is added to the scores.
        dropout_p: The probability of dropping each attention weight.
        is_causal: Whether query i sees only keys 0 to i.
        training: If False, nothing is dropped.
        backend: Paddle's choice of kernel, which changes nothing here.
        scale: The factor on the scores; by default `1 / sqrt(features)`.
        enable_gqa: Whether keys and values may have fewer heads, each shared by neighbouring heads
            of the queries.

    >>> ones, value = oars.ones([2, 1, 1]), oars.to_tensor([2.0, 4.0]).reshape([2, 1, 1])
    >>> scaled_dot_product_attention(ones, ones, value, is_causal=True).flatten().tolist()
    [2.0, 3.0]
    """
    shapes = [list(require(each, dtypes.FLOATS).dims) for each in (query, key, value)]
    if {len(shape) for shape in shapes} not in ({3}, {4}):
        raise ValueError(f"expected three tensors of 4 dimensions, or of 3, got {shapes}")
    if not enable_gqa and any(shape[-2] != shapes[0][-2] for shape in shapes):
        raise AssertionError(f"without enable_gqa the heads must be as many, got {shapes}")
    heads = heads_first(query), heads_first(key), heads_first(value)
    return attention(*heads, attn_mask, scale, is_causal, dropout_p if training else 0.0)
