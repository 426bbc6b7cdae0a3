"""Multi-head attention, and the caches that let a decoder take one step at a time."""

from __future__ import annotations

from typing import Any, NamedTuple

from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.layers.heads import head_size
from _oars.layers.linear import Linear
from _oars.ops import concat, zeros
from _oars.ops.nn.attention import attend, attention, attention_scores, heads_first

__all__ = ["MultiHeadAttention"]


def additive_mask(attn_mask: Tensor | None, dtype: DTypeLike) -> Tensor | None:
    """A mask of bools or ints as floats: finite, so that a query that sees no key has weights."""
    if attn_mask is None or attn_mask.dtype.is_inexact:
        return attn_mask
    return (attn_mask.astype(dtype) - 1) * 1e9


class Cache(NamedTuple):
    """The keys and values so far, as [batch, heads, length, features]. Each call extends them."""

    k: Tensor
    v: Tensor


class StaticCache(NamedTuple):
    """Keys and values that are used in place of each call's own."""

    k: Tensor
    v: Tensor


class MultiHeadAttention(Layer):
    """Projects queries, keys and values, attends with each head, and projects the joined results.

    A call takes `[batch, length, features]`, and gives `[batch, queries, embed_dim]`.

    Args:
        embed_dim: The features of the queries and of the result.
        num_heads: Into how many heads those are split. It must divide them.
        dropout: The probability of dropping each attention weight in training.
        kdim, vdim: The features of the keys and of the values; by default those of the queries.
        need_weights: Whether a call also gives the weights, as `[batch, heads, queries, keys]`.

    >>> oars.nn.MultiHeadAttention(8, 2)(oars.ones([3, 5, 8])).shape
    paddle.Size([3, 5, 8])
    """

    Cache, StaticCache = Cache, StaticCache

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        kdim: int | None = None,
        vdim: int | None = None,
        need_weights: bool = False,
        weight_attr: Any = None,
        bias_attr: Any = None,
    ) -> None:
        super().__init__()
        self.embed_dim, self.kdim, self.vdim = embed_dim, kdim or embed_dim, vdim or embed_dim
        self.num_heads, self.head_dim = num_heads, head_size(self, embed_dim, num_heads)
        self.dropout, self.need_weights = dropout, need_weights
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (
            Linear(size, embed_dim, weight_attr, bias_attr)
            for size in (embed_dim, self.kdim, self.vdim, embed_dim)
        )

    def _heads(self, x: Tensor) -> Tensor:
        return heads_first(x.unflatten(-1, [self.num_heads, self.head_dim]))

    def compute_kv(self, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
        """`key` and `value`, projected and split into `[batch, heads, length, features]`."""
        return self._heads(self.k_proj(key)), self._heads(self.v_proj(value))

    def gen_cache(self, key: Tensor, value: Tensor | None = None, type: Any = Cache) -> Any:
        """A cache of the given `type`, for decoding a step at a time.

        A StaticCache holds `key` and `value`, projected. A Cache holds them as they are or, with no
        `value`, is empty and has the batch of `key`.
        """
        if type is StaticCache:
            return StaticCache(*self.compute_kv(key, key if value is None else value))
        if value is None:
            key = value = zeros([key.dims[0], self.num_heads, 0, self.head_dim], key.dtype)
        return Cache(key, value)

    def _prepare_qkv(self, query: Tensor, key: Tensor, value: Tensor, cache: Any = None) -> Any:
        q = self._heads(self.q_proj(query))
        k, v = cache if isinstance(cache, StaticCache) else self.compute_kv(key, value)
        if isinstance(cache, Cache):
            k, v = cache = Cache(concat([cache.k, k], 2), concat([cache.v, v], 2))
        return (q, k, v) if cache is None else (q, k, v, cache)

    def forward(
        self,
        query: Tensor,
        key: Tensor | None = None,
        value: Tensor | None = None,
        attn_mask: Tensor | None = None,
        cache: Any = None,
    ) -> Any:
        """The result, then the weights if they are needed, then the new cache if there is one.

        Args:
            query: `[batch, queries, embed_dim]`.
            key, value: `[batch, keys, kdim]` and `[batch, keys, vdim]`; by default the query.
            attn_mask: Broadcasts to `[batch, heads, queries, keys]`. Floats are added to the
                scores; in bools and integers, 0 hides a key.
            cache: What `gen_cache` or the last call gave.
        """
        key, value = (query if each is None else each for each in (key, value))
        q, k, v, *caches = self._prepare_qkv(query, key, value, cache)
        attn_mask = additive_mask(attn_mask, "float32")
        if self.need_weights:
            scores = attention_scores(q, k, attn_mask, self.head_dim**-0.5)
            mixed, *extras = attend(scores, v, self.dropout, self.training)
        else:
            dropout = self.dropout if self.training else 0.0
            mixed, extras = attention(q, k, v, attn_mask, self.head_dim**-0.5, False, dropout), []
        output, extras = self.out_proj(mixed.flatten(-2)), extras + caches
        return (output, *extras) if extras else output
