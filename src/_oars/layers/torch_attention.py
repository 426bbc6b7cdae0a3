"""Multi-head attention in PyTorch's form, which `paddle.compat` has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from _oars import ops
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType, DTypeLike
from _oars.engine.core.places import PlaceLike
from _oars.engine.core.shapes import surely_differ
from _oars.engine.core.tensor import Tensor
from _oars.layers.base import Layer
from _oars.layers.heads import head_size
from _oars.layers.initializers import XavierNormal
from _oars.layers.torch_style import Linear
from _oars.ops.nn.attention import attend, attention, attention_scores, heads_first, offsets
from _oars.ops.nn.torch_style import linear, pad


def _joined(masks: list[Tensor], dtype: DType) -> Tensor:
    """One additive mask. What bools hide stays finite, so that a query always has weights."""
    total = ops.zeros([], dtype)
    for mask in sorted(masks, key=lambda each: each.dtype is dtypes.bool):
        if mask.dtype is dtypes.bool:
            total = ops.where(mask, float(ops.finfo(dtype).min), total)
        else:
            total = total + mask.astype(dtype)
    return total


class MultiheadAttention(Layer):
    """Projects queries, keys and values, attends with each head, and projects the joined results.

    A call takes `[length, batch, features]` or `[length, features]`, and gives a result in the
    queries' shape, and the attention weights.

    Args:
        embed_dim: The features of the queries and of the result.
        num_heads: Into how many heads those are split. It must divide them.
        dropout: The probability of dropping each attention weight in training.
        bias: Whether the projections have biases.
        add_bias_kv: Whether a trained key and value follow those that are given.
        add_zero_attn: Whether a key and a value of zeros come last.
        kdim, vdim: The features of the keys and of the values; by default those of the queries.
        batch_first: Whether inputs and the result are `[batch, length, features]`.

    >>> query, key = oars.ones([5, 3, 8]), oars.ones([7, 3, 8])
    >>> [each.shape for each in MultiheadAttention(8, 2)(query, key, key)]
    [paddle.Size([5, 3, 8]), paddle.Size([3, 5, 7])]
    """

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: PlaceLike | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        super().__init__(dtype=dtype)
        self.embed_dim, self.kdim, self.vdim = embed_dim, kdim or embed_dim, vdim or embed_dim
        self.num_heads, self.head_dim = num_heads, head_size(self, embed_dim, num_heads)
        self.dropout, self.batch_first = dropout, batch_first
        self.add_bias_kv, self.add_zero_attn = add_bias_kv, add_zero_attn
        self._qkv_same_embed_dim = is_packed = self.kdim == self.vdim == embed_dim

        def create(name: str, shape: list[int], is_present: bool, fill: Any = None) -> None:
            made = self.create_parameter(
                shape, bool(is_present), None, "bias" in name, fill, device
            )
            setattr(self, name, made)

        create("in_proj_weight", [3 * embed_dim, embed_dim], is_packed)
        create("in_proj_bias", [3 * embed_dim], is_packed and bias)
        for part, features in zip("qkv", (embed_dim, self.kdim, self.vdim)):
            create(f"{part}_proj_weight", [embed_dim, features], not is_packed)
        for part in "qkv":
            create(f"{part}_proj_bias", [embed_dim], bias and not is_packed)
        self.out_proj = Linear(embed_dim, embed_dim, bias, device, dtype)
        for part in "kv":
            create(f"bias_{part}", [1, 1, embed_dim], add_bias_kv, XavierNormal())

    def _projected(self, query: Tensor, key: Tensor, value: Tensor) -> Sequence[Tensor]:
        if not self._qkv_same_embed_dim:
            weights = self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
            biases = self.q_proj_bias, self.k_proj_bias, self.v_proj_bias
        elif query is key is value:
            return linear(query, self.in_proj_weight, self.in_proj_bias).chunk(3, -1)
        else:
            weights = self.in_proj_weight.chunk(3)
            biases = (None,) * 3 if self.in_proj_bias is None else self.in_proj_bias.chunk(3)
        return list(map(linear, (query, key, value), weights, biases))

    def _heads(self, x: Tensor) -> Tensor:
        """From a call's layout to [batch, heads, length, features]."""
        if x.ndim == 2 or not self.batch_first:
            x = x.unsqueeze(0) if x.ndim == 2 else x.transpose([1, 0, 2])
        return heads_first(x.unflatten(-1, [self.num_heads, self.head_dim]))

    def _extended(self, x: Tensor, trained: Tensor | None) -> Tensor:
        """Keys or values, with those that every query sees after them."""
        if trained is not None:
            last = self._heads(trained.astype(x.dtype)).expand([x.dims[0], -1, -1, -1])
            x = ops.concat([x, last], 2)
        return pad(x, [0, 0, 0, 1]) if self.add_zero_attn else x

    def _masks(
        self, q: Tensor, k: Tensor, pairs: Tensor | None, padding: Tensor | None
    ) -> list[Tensor]:
        """Those that are given, shaped to broadcast to [batch, heads, queries, keys]."""
        masks, sizes = [], (k.dims[0], k.dims[2])
        if pairs is not None:
            masks.append(pairs.unflatten(0, [-1, q.dims[1]]) if pairs.ndim == 3 else pairs)
        if padding is not None:
            if surely_differ((rows := padding.atleast_2d()).dims, sizes):
                raise AssertionError(
                    f"MultiheadAttention: key_padding_mask must have shape {list(sizes)}, "
                    f"got {list(padding.dims)}"
                )
            masks.append(rows[:, None, None])
        return masks

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The result, and the attention weights or None.

        In a mask of bools, True hides a key. Any other mask is added to the scores.

        Args:
            query, key, value: With `embed_dim`, `kdim` and `vdim` features.
            key_padding_mask: `[batch, keys]`, or `[keys]` if there is no batch.
            need_weights: Whether to give the weights, which takes memory for every pair.
            attn_mask: `[queries, keys]` or `[batch * heads, queries, keys]`.
            average_attn_weights: Whether the weights are the heads' mean, `[batch, queries, keys]`,
                or else `[batch, heads, queries, keys]`.
            is_causal: Whether query i sees only keys 0 to i. If there is an `attn_mask`, this
                promises that it says the same.
        """
        q, k, v = map(self._heads, self._projected(query, key, value))
        added = self.add_bias_kv + self.add_zero_attn
        if is_causal and not (need_weights or added) and key_padding_mask is None:
            attn_mask = None  # the kernel needs no mask for that
        elif is_causal:
            is_causal = False
            attn_mask = offsets(q.dims[2], k.dims[2]) > 0 if attn_mask is None else attn_mask
        masks = self._masks(q, k, attn_mask, key_padding_mask)
        mask = _joined(masks, q.dtype) if masks else None
        if added:
            k, v = self._extended(k, self.bias_k), self._extended(v, self.bias_v)
            mask = None if mask is None else pad(mask, [0, added])
        dropout, weights = self.dropout if self.training else 0.0, None
        if need_weights:
            mixed, weights = attend(attention_scores(q, k, mask, None), v, dropout, True)
            weights = weights.mean(1) if average_attn_weights else weights
        else:
            mixed = attention(q, k, v, mask, None, is_causal, dropout)
        result = self.out_proj(mixed.flatten(-2))
        if query.ndim == 2:
            return result.squeeze(0), None if weights is None else weights.squeeze(0)
        return result if self.batch_first else result.transpose([1, 0, 2]), weights
