"""Attention over a cache that is kept in blocks, of which a table gives each sequence some."""

from __future__ import annotations

from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.ops import arange, zeros
from _oars.ops.nn.fused.arguments import refuse
from _oars.ops.nn.fused.rotary import turned
from _oars.ops.nn.ranged_attention import outside_window, ranged_attention


@named
def blha_get_max_len(
    seq_lens_encoder: Tensor, seq_lens_decoder: Tensor, batch_size: Tensor
) -> tuple[Tensor, Tensor]:
    """The largest of `seq_lens_encoder` and of `seq_lens_decoder`, each with shape [1].

    Args:
        batch_size: A tensor whose length tells how many of those count.
    """
    count = batch_size.dims[0]
    encoder, decoder = (x.flatten()[:count] for x in (seq_lens_encoder, seq_lens_decoder))
    return encoder.max(0, keepdim=True), decoder.max(0, keepdim=True)


def _extended(cache: Tensor, table: Tensor, start: int, new: Tensor) -> Tensor:
    """Write `new` from `start` on, and give all so far as [1, heads, tokens, features]."""
    size, end = cache.dims[2], start + new.dims[0]
    blocks = table[: -(-end // size)].astype("int64")
    if blocks.dims[0] * size < end or blocks.min() < 0:
        raise ValueError(f"block_tables has too few blocks for a sequence of {end} tokens")
    places = arange(start, end)
    cache[blocks[places // size], :, places % size] = new.astype(cache.dtype)
    return cache[blocks].transpose([1, 0, 2, 3]).flatten(1, 2)[None, :, :end].astype(new.dtype)


def _of_sample(x: Tensor, sample: int) -> Tensor:
    """One that all samples share has a first axis of size 1."""
    return x[sample if x.dims[0] > 1 else 0]


@named
def block_multihead_attention(
    qkv: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    seq_lens_encoder: Tensor,
    seq_lens_decoder: Tensor,
    seq_lens_this_time: Tensor,
    padding_offsets: Tensor,
    cum_offsets: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    block_tables: Tensor,
    pre_key_cache: Tensor | None = None,
    pre_value_cache: Tensor | None = None,
    cache_k_quant_scales: Tensor | None = None,
    cache_v_quant_scales: Tensor | None = None,
    cache_k_dequant_scales: Tensor | None = None,
    cache_v_dequant_scales: Tensor | None = None,
    qkv_out_scale: Tensor | None = None,
    qkv_bias: Tensor | None = None,
    out_shift: Tensor | None = None,
    out_smooth: Tensor | None = None,
    max_enc_len_this_time: Tensor | None = None,
    max_dec_len_this_time: Tensor | None = None,
    rope_emb: Tensor | None = None,
    mask: Tensor | None = None,
    tgt_mask: Tensor | None = None,
    max_seq_len: int = -1,
    block_size: int = 64,
    use_neox_style: bool = False,
    use_dynamic_cachekv_quant: bool = False,
    quant_round_type: int = 1,
    quant_max_bound: float = 127.0,
    quant_min_bound: float = -127.0,
    out_scale: float = -1,
    compute_dtype: str = "default",
    rope_theta: float = 10000.0,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Write the new tokens of some sequences into a cache of blocks, and attend to that.

    The results are [tokens, heads * features], and then `qkv` and the two caches. It reads the
    lengths as it runs, so it cannot be exported.

    Args:
        qkv: A row for each new token, with the heads of its query, key and value end to end.
        key_cache, value_cache: [blocks, heads, block size, features]. They are changed in place.
        seq_lens_encoder: Positive for each sequence whose new tokens are its prompt.
        seq_lens_decoder: For each other one, the tokens that the cache holds; 0 skips it.
        seq_lens_this_time: The count of each sequence's new tokens.
        cu_seqlens_q: The row of `qkv` at which they start.
        block_tables: For each sequence, its blocks in order.
        qkv_bias: Added to each row of `qkv`.
        rope_emb: Cosines and sines that turn queries and keys, as [2, batch or 1, positions, 1,
            features or half of them].
        use_neox_style: Whether the halves of a head form the pairs that turn, and not neighbours.
        mask: [batch, 1, length, length], added to a prompt's scores. Without it they are causal.
        tgt_mask: [batch, 1, 1, length], added to the scores of later tokens.
        padding_offsets, cum_offsets, cu_seqlens_k: Not read, since the lengths tell the same.
        max_enc_len_this_time, max_dec_len_this_time: Not read, since the lengths tell the same.
        max_seq_len, block_size, rope_theta: Not read, since the tensors tell the same.
        pre_key_cache, pre_value_cache: A prefix is refused.
        cache_k_quant_scales, cache_v_quant_scales: A quantized cache is refused.
        cache_k_dequant_scales, cache_v_dequant_scales: A quantized cache is refused.
        qkv_out_scale, out_shift, out_smooth, out_scale: Quantized input and output are refused.
        use_dynamic_cachekv_quant, quant_round_type: Only quantization would read them.
        quant_max_bound, quant_min_bound, compute_dtype: Only quantization would read them.
    """
    refuse(
        "block_multihead_attention",
        pre_key_cache=pre_key_cache,
        pre_value_cache=pre_value_cache,
        cache_k_quant_scales=cache_k_quant_scales,
        cache_v_quant_scales=cache_v_quant_scales,
        cache_k_dequant_scales=cache_k_dequant_scales,
        cache_v_dequant_scales=cache_v_dequant_scales,
        qkv_out_scale=qkv_out_scale,
        out_shift=out_shift,
        out_smooth=out_smooth,
        out_scale=out_scale > 0,
    )
    shared, size = key_cache.dims[1::2]
    heads = (qkv if qkv_bias is None else qkv + qkv_bias).unflatten(1, [-1, size])
    result = zeros([qkv.dims[0], heads.dims[1] - 2 * shared, size], qkv.dtype)
    lengths = seq_lens_encoder, seq_lens_decoder, seq_lens_this_time, cu_seqlens_q
    sequences = zip(*(each.flatten().tolist() for each in lengths))
    for sample, (prompt, held, count, row) in enumerate(sequences):
        if count < 1 or max(prompt, held) < 1:
            continue
        start, rows = 0 if prompt else held, slice(row, row + count)
        turning, value, end = heads[rows, :-shared], heads[rows, -shared:], start + count
        if rope_emb is not None:
            cos, sin = (_of_sample(each, sample)[start:end] for each in rope_emb)
            turning = turned(turning, cos, sin, use_neox_style)
        keys = _extended(key_cache, block_tables[sample], start, turning[:, -shared:])
        values = _extended(value_cache, block_tables[sample], start, value)
        given = mask if prompt else tgt_mask
        added = None if given is None else _of_sample(given, sample)[None, :, :count, :end]
        is_causal = not prompt or mask is None
        hidden = outside_window(arange(end) - start, -1, 0 if is_causal else -1)
        query = turning[None, :, :-shared].transpose([0, 2, 1, 3])
        result[rows] = ranged_attention(query, keys, values, hidden, added)[0]
    return result.flatten(1), qkv, key_cache, value_cache
