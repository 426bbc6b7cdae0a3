"""Attention with described masks, over padded batches, and one token at a time against a cache."""

from __future__ import annotations

from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.ops import arange, full, stack, where
from _oars.ops.nn.attention import attention, heads_first, scaled_dot_product_attention
from _oars.ops.nn.fused.arguments import refuse
from _oars.ops.nn.fused.attention_biases import AttentionBias, LowerTriangularMask
from _oars.ops.nn.fused.rotary import turned
from _oars.ops.nn.ranged_attention import END, outside_window, ranged_attention
from _oars.utils.docstrings import arguments_of


@arguments_of(scaled_dot_product_attention)
@named
def fused_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scaling_factor: float | None = None,
    training: bool = True,
    name: str | None = None,
) -> Tensor:
    """Attention over [batch, length, heads, features], whose scores are multiplied by
    `scaling_factor`: by default, 1 over the root of the features.
    """
    return scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, training, scale=scaling_factor
    )


@named
def memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_bias: Tensor | AttentionBias | None = None,
    p: float = 0.0,
    scale: float | None = None,
    training: bool = True,
) -> Tensor:
    """Attention of `query` to `key` and `value`, which are [batch, length, heads, features].

    Args:
        attn_bias: A tensor to add to the scores, or a mask from `incubate.nn.attn_bias`.
        p: The chance that a weight is dropped, if `training`.
        scale: What the scores are multiplied by; by default, 1 over the root of the features.
        training: See `p`.
    """
    heads, dropout = (heads_first(query), heads_first(key), heads_first(value)), p * training
    if type(attn_bias) is LowerTriangularMask:
        return attention(*heads, None, scale, True, dropout)
    if not isinstance(attn_bias, AttentionBias):
        return attention(*heads, attn_bias, scale, False, dropout)
    return ranged_attention(*heads, attn_bias.hidden(key.dims[1]), attn_bias._bias, scale, dropout)


def _by_sample(lengths: Tensor) -> Tensor:
    return lengths.astype("int64").reshape([-1, 1, 1, 1])


@named
def variable_length_memory_efficient_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seq_lens: Tensor,
    kv_seq_lens: Tensor,
    mask: Tensor | None = None,
    scale: float | None = None,
    causal: bool = False,
    pre_cache_length: int = 0,
) -> Tensor:
    """Attention of `query` to `key` and `value`, which are padded [batch, heads, length, features].
    The padding's result is 0.

    Args:
        seq_lens, kv_seq_lens: Each sample's count of queries, and of keys after the prefix.
        mask: Added to the scores. It may be larger than they are.
        scale: What the scores are multiplied by; by default, 1 over the root of the features.
        causal: Whether a query sees no key after its own place.
        pre_cache_length: The length of a prefix of the keys, which all queries see.
    """
    places = arange(key.dims[2]) - pre_cache_length
    is_used = places < _by_sample(kv_seq_lens)
    hidden = outside_window(places, -1, 0 if causal else -1)
    hidden.append((where(is_used, _by_sample(seq_lens), 0), END))
    bias = None if mask is None else mask[..., : query.dims[2], : key.dims[2]]
    return heads_first(ranged_attention(query, key, value, hidden, bias, scale)).contiguous()


@named
def masked_multihead_attention(
    x: Tensor,
    cache_kv: Tensor | None = None,
    bias: Tensor | None = None,
    src_mask: Tensor | None = None,
    cum_offsets: Tensor | None = None,
    sequence_lengths: Tensor | None = None,
    rotary_tensor: Tensor | None = None,
    beam_cache_offset: Tensor | None = None,
    qkv_out_scale: Tensor | None = None,
    out_shift: Tensor | None = None,
    out_smooth: Tensor | None = None,
    seq_len: int = 1,
    rotary_emb_dims: int = 0,
    use_neox_rotary_style: bool = False,
    compute_dtype: str = "default",
    out_scale: float = -1,
    quant_round_type: int = 1,
    quant_max_bound: float = 127.0,
    quant_min_bound: float = -127.0,
) -> tuple[Tensor, Tensor, None]:
    """One step of decoding: write a token's key and value into `cache_kv`, and attend to that.

    The results are [batch, heads * features], the cache, and None.

    Args:
        x: For each sample, the heads of its query, key and value, end to end.
        cache_kv: [2, batch, heads, room, features].
        bias: Added to each row of `x`.
        src_mask: [batch, 1, 1, tokens], added to the scores.
        sequence_lengths: How many tokens the cache holds for each sample; a negative one skips that
            sample. Without it the token is the last one of `src_mask`.
        rotary_tensor: Cosines and then sines, each [batch, features], that turn queries and keys.
        rotary_emb_dims: Into how many parts a head is cut, each of which turns; 0 for no turning.
        use_neox_rotary_style: Whether the halves of a part form the pairs that turn, and not
            neighbours.
        cum_offsets, beam_cache_offset: Packed sequences and beams are refused.
        qkv_out_scale, out_shift, out_smooth, out_scale: Quantized input and output are refused.
        seq_len: Not read, since only packed sequences need it.
        compute_dtype, quant_round_type, quant_max_bound, quant_min_bound: Only quantization would
            read them.
    """
    refuse(
        "masked_multihead_attention",
        cum_offsets=cum_offsets,
        beam_cache_offset=beam_cache_offset,
        out_scale=out_scale > 0,
        qkv_out_scale=qkv_out_scale,
        out_shift=out_shift,
        out_smooth=out_smooth,
    )
    if cache_kv is None or cache_kv.ndim != 5:
        raise ValueError("cache_kv must be a Tensor of [2, batch, heads, room, features]")
    batch, (shared, room, size) = x.dims[0], cache_kv.dims[2:]
    if sequence_lengths is None:
        if src_mask is None:
            raise ValueError("sequence_lengths or src_mask must tell the token's place")
        sequence_lengths = full([batch], src_mask.dims[-1] - 1, "int64")
    heads = (x if bias is None else x + bias.flatten()).reshape([batch, -1, size])
    turning, value = heads[:, :-shared], heads[:, -shared:]
    if rotary_emb_dims and rotary_tensor is not None:
        cos, sin = rotary_tensor.reshape([2, batch, 1, -1]).unbind()
        turning = turned(turning, cos, sin, use_neox_rotary_style, rotary_emb_dims)
    query, key = turning[:, :-shared], turning[:, -shared:]

    lengths = _by_sample(sequence_lengths)
    place = slice(None), arange(batch), slice(None), lengths.flatten().clip(min=0)
    cache_kv[place] = where(lengths >= 0, stack([key, value], 1), cache_kv[place])
    held = room if src_mask is None else src_mask.dims[-1]
    keys, values = cache_kv[:, :batch, :, :held].unbind()
    hidden = [(0, (arange(keys.dims[2]) > lengths).astype("int64"))]
    added = None if src_mask is None else src_mask[..., :room]
    return (
        ranged_attention(query.unsqueeze(2), keys, values, hidden, added).flatten(1),
        cache_kv,
        None,
    )
