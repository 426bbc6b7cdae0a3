"""A stack of a Transformer's decoder layers, with their caches."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.ops import arange, concat, full, where
from _oars.ops import nn as F
from _oars.ops.linalg.arguments import check_choice
from _oars.ops.nn.fused.arguments import refuse
from _oars.ops.nn.fused.attention import (
    masked_multihead_attention,
    variable_length_memory_efficient_attention,
)
from _oars.ops.nn.fused.epilogues import activated, fused_linear
from _oars.ops.nn.fused.norms import fused_layer_norm, fused_rms_norm
from _oars.ops.nn.fused.rotary import turned

Tensors = Sequence[Tensor]


class _Attention(NamedTuple):
    """What all the layers' attentions share."""

    lengths: Tensor  # of the prompts or, in decoding, of what the caches hold
    is_decoding: bool
    mask: Tensor | None
    shared: int  # the heads of keys, and of values
    rotary: Tensor | None
    parts: int
    is_neox: bool

    def __call__(self, heads: Tensor, cache: Tensor | None, prefix: Tensor | None) -> Tensor:
        """From [batch, length, the heads of queries, keys and values, features]."""
        heads, shared = self._turned(heads), self.shared
        if self.is_decoding:
            flat = heads.flatten(1)
            step = masked_multihead_attention(flat, cache, None, self.mask, None, self.lengths)
            return step[0].unsqueeze(1)
        query, pairs = heads.transpose([0, 2, 1, 3]).split([-1, 2 * shared], 1)
        pairs = pairs.unflatten(1, [2, shared]).transpose([1, 0, 2, 3, 4])
        pairs = pairs if prefix is None else concat([prefix, pairs], 3)
        if cache is not None:
            cache[:, : pairs.dims[1], :, : pairs.dims[3]] = pairs
        options = self.mask, None, self.mask is None, pairs.dims[3] - heads.dims[1]
        result = variable_length_memory_efficient_attention(
            query, pairs[0], pairs[1], self.lengths, self.lengths, *options
        )
        return result.transpose([0, 2, 1, 3]).flatten(2)

    def _turned(self, heads: Tensor) -> Tensor:
        if self.rotary is None or not self.parts:
            return heads
        table = self.rotary.transpose([0, 1, 3, 2, 4])
        if self.is_decoding and table.dims[2] > 1:
            table = table.take_along_axis(self.lengths.reshape([1, -1, 1, 1, 1]), 2)
        cos, sin = table[:, :, : heads.dims[1]].unbind()
        turning, value = heads.split([-1, self.shared], 2)
        return concat([turned(turning, cos, sin, self.is_neox, self.parts), value], 2)


def _nth(tensors: Tensors | None, n: int) -> Any:
    return tensors[n] if tensors else None


@named
def fused_multi_transformer(
    x: Tensor,
    ln_scales: Tensors,
    ln_biases: Tensors | None,
    qkv_weights: Tensors,
    qkv_biases: Tensors | None,
    linear_weights: Tensors,
    linear_biases: Tensors | None,
    ffn_ln_scales: Tensors,
    ffn_ln_biases: Tensors | None,
    ffn1_weights: Tensors,
    ffn1_biases: Tensors | None,
    ffn2_weights: Tensors,
    ffn2_biases: Tensors | None,
    pre_layer_norm: bool = True,
    epsilon: float = 1e-05,
    residual_alpha: float = 1.0,
    cache_kvs: Tensors | None = None,
    beam_offset: Tensor | None = None,
    pre_caches: Tensors | None = None,
    seq_lens: Tensor | None = None,
    rotary_embs: Tensor | None = None,
    time_step: Tensor | None = None,
    attn_mask: Tensor | None = None,
    dropout_rate: float = 0.0,
    rotary_emb_dims: int = 0,
    activation: str = "gelu",
    training: bool = False,
    mode: str = "upscale_in_train",
    trans_qkvw: bool = True,
    ring_id: int = -1,
    norm_type: str = "layernorm",
    use_neox_rotary_style: bool = False,
    gqa_group_size: int = -1,
    name: str | None = None,
) -> Any:
    """Layers of self-attention and feed-forward, each with a norm and a residual connection.

    `x` and the result are [batch, length, features]. With caches, those are a second result. Each
    list has a tensor for each layer, and one of biases may be None.

    Args:
        ln_scales, ln_biases: Of the attention's norm.
        qkv_weights: [3, heads, size, features], or with grouped queries [heads + 2 * groups, size,
            features]. Without `trans_qkvw` the features come first.
        qkv_biases: Shaped as those, less the features.
        linear_weights, linear_biases: Of the attention's output.
        ffn_ln_scales, ffn_ln_biases: Of the feed-forward's norm.
        ffn1_weights, ffn1_biases, ffn2_weights, ffn2_biases: Of its two linear maps.
        pre_layer_norm: Whether a norm comes before its part, and not after the residual connection.
        epsilon: What the norms add to the variance.
        residual_alpha: What a residual connection multiplies its input by.
        cache_kvs: [2, batch, heads, room, size], into which keys and values are written.
        beam_offset, ring_id: Beams and several ranks are refused.
        pre_caches: Keys and values that come before the prompt's, shaped as the caches.
        seq_lens: The length of each prompt, beyond which the result is 0; or with `time_step`, the
            tokens that the caches hold for each sample.
        rotary_embs: Cosines and sines that turn queries and keys, as [2, batch or 1, 1, positions,
            size or half of it]. In decoding it may have only the new token's position.
        time_step: Makes this a step of decoding, after so many tokens. `x` then has length 1.
        attn_mask: Added to the scores. Without it, attention is causal.
        dropout_rate, training, mode: For a `dropout` of the output of each part.
        rotary_emb_dims: Into how many parts a head is cut, each of which turns; 0 for no turning.
        activation: "relu", "gelu", "geglu" or "swiglu".
        trans_qkvw: See `qkv_weights`.
        norm_type: "layernorm" or "rmsnorm".
        use_neox_rotary_style: Whether halves form the pairs that turn, and not neighbours.
        gqa_group_size: If positive, the count of the heads of keys, which queries share.
    """
    refuse("fused_multi_transformer", beam_offset=beam_offset, ring_id=ring_id != -1)
    check_choice(norm_type, ("layernorm", "rmsnorm"), "norm_type")
    is_decoding = time_step is not None
    if x.ndim != 3 or (is_decoding and (x.dims[1] != 1 or not cache_kvs)):
        rule = "[batch, length, features], and time_step needs a length of 1 and cache_kvs"
        raise ValueError(f"x must be {rule}; got {list(x.dims)}")
    every = full([x.dims[0]], x.dims[1] if time_step is None else time_step, "int64")
    lengths = every if seq_lens is None else seq_lens.flatten().astype("int64")
    shape = qkv_weights[0].dims[:-1] if trans_qkvw else qkv_weights[0].dims[1:]
    shared = gqa_group_size if gqa_group_size > 0 else shape[1]
    rotary = rotary_embs, rotary_emb_dims, use_neox_rotary_style
    attend = _Attention(lengths, is_decoding, attn_mask, shared, *rotary)
    norm: Any = fused_layer_norm if norm_type == "layernorm" else fused_rms_norm

    def attention(y: Tensor, n: int) -> Tensor:
        weight = qkv_weights[n].flatten(0, -2) if trans_qkvw else qkv_weights[n].flatten(1)
        y = fused_linear(y, weight, qkv_biases[n].flatten() if qkv_biases else None, trans_qkvw)
        y = attend(y.unflatten(-1, [-1, shape[-1]]), _nth(cache_kvs, n), _nth(pre_caches, n))
        return F.linear(y, linear_weights[n], _nth(linear_biases, n))

    def feed_forward(y: Tensor, n: int) -> Tensor:
        y = activated(F.linear(y, ffn1_weights[n], _nth(ffn1_biases, n)), activation)
        return F.linear(y, ffn2_weights[n], _nth(ffn2_biases, n))

    parts = (attention, ln_scales, ln_biases), (feed_forward, ffn_ln_scales, ffn_ln_biases)
    for n in range(len(qkv_weights)):
        for part, scales, biases in parts:
            affine = scales[n], _nth(biases, n), epsilon
            y = part(norm(x, *affine, begin_norm_axis=2)[0] if pre_layer_norm else x, n)
            x = x * residual_alpha + F.dropout(y, dropout_rate, training=training, mode=mode)
            x = x if pre_layer_norm else norm(x, *affine, begin_norm_axis=2)[0]
    if seq_lens is not None and not is_decoding:
        x = where(arange(x.dims[1]).unsqueeze(1) < lengths.reshape([-1, 1, 1]), x, 0)
    return x if cache_kvs is None else (x, list(cache_kvs))
