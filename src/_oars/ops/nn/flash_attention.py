"""The layouts and masks of Paddle's FlashAttention kernels, over ordinary attention."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from _oars.engine.core.errors import named
from _oars.engine.core.tensor import Tensor
from _oars.ops import arange, searchsorted, zeros
from _oars.ops.nn.attention import attend, attention, attention_scores, heads_first, offsets
from _oars.ops.nn.fused.arguments import refuse
from _oars.ops.nn.ranged_attention import (
    END,
    Range,
    Sequences,
    between_sequences,
    mask_for,
    outside_window,
    ranged_attention,
    ranged_logsumexp,
)
from _oars.utils.docstrings import arguments_of

__all__ = [
    "flash_attention_v3_varlen",
    "flash_attn_qkvpacked",
    "flash_attn_varlen_qkvpacked",
    "flashmask_attention",
    "sdp_kernel",
    "sparse_attention",
]

WithWeights = tuple[Tensor, Tensor | None]


def _with_weights(
    query: Tensor, key: Tensor, value: Tensor, seen: Tensor | None, scale: Any, dropout: float
) -> WithWeights:
    scores = attention_scores(heads_first(query), heads_first(key), seen, scale)
    return attend(scores, heads_first(value), dropout, True)


def _unpacked(qkv: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From [..., groups + 2, heads, features]."""
    return qkv[..., :-2, :, :].flatten(-3, -2), qkv[..., -2, :, :], qkv[..., -1, :, :]


def sdp_kernel(
    enable_math: bool = False, enable_flash: bool = True, enable_mem_efficient: bool = True
) -> AbstractContextManager[None]:
    """A context in which Paddle chooses among attention kernels. oars has one, for all input.

    Args:
        enable_math, enable_flash, enable_mem_efficient: Whether Paddle may use each of its three.
    """
    return nullcontext()


@named
def flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
) -> WithWeights:
    """Scaled dot-product attention. It returns the result, and the weights or None.

    Args:
        query: `[batch, queries, heads, features]`, as the result is.
        key, value: `[batch, keys, heads, features]`. Their heads may be a divisor of the queries'.
        dropout: The probability of dropping each attention weight.
        causal: Whether a query is kept from the keys that come after it.
        return_softmax: Whether to give the weights, which takes memory for every pair.
        fixed_seed_offset, rng_name: They address a GPU kernel's own generator, and are refused.
        training: If False, nothing is dropped.
        softmax_scale: The factor on the scores; by default `1 / sqrt(features)`.
    """
    refuse("flash_attention", fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    if return_softmax:
        seen = offsets(query.dims[-3], key.dims[-3]) <= 0 if causal else None
        return _with_weights(query, key, value, seen, softmax_scale, dropout * training)
    heads = heads_first(query), heads_first(key), heads_first(value)
    return attention(*heads, None, softmax_scale, causal, dropout * training), None


@arguments_of(flash_attention)
@named
def flash_attn_qkvpacked(
    qkv: Tensor,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    *,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> WithWeights:
    """`flash_attention` of queries, keys and values that are packed in one tensor.

    Args:
        qkv: `[batch, length, groups + 2, heads, features]`: the groups of queries, then the keys
            and the values.
    """
    refuse("flash_attn_qkvpacked", fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    return flash_attention(*_unpacked(qkv), dropout, causal, return_softmax, training=training)


def _as_batch(x: Tensor) -> Tensor:
    """From [tokens, heads, features] to [1, heads, tokens, features]."""
    if x.ndim != 3:
        raise ValueError(f"expected [tokens, heads, features], got shape {list(x.dims)}")
    return heads_first(x.unsqueeze(0))


def _apart(queries: Sequences, keys: Sequences, count: int, before: int, after: int) -> list[Range]:
    """The last query of a sequence is level with its last key."""
    return between_sequences(queries, keys, count, (before, after), queries.ends - keys.ends)


def _unpadded(
    qkv: tuple[Tensor, Tensor, Tensor],
    sequences: tuple[Sequences, Sequences],
    scale: float,
    dropout: float,
    causal: bool,
    return_softmax: bool,
) -> WithWeights:
    query, key, value = qkv
    hidden = _apart(*sequences, key.dims[0], -1, 0 if causal else -1)
    if return_softmax:
        return _with_weights(*qkv, mask_for(arange(query.dims[0]), hidden), scale, dropout)
    heads = _as_batch(query), _as_batch(key), _as_batch(value)
    return ranged_attention(*heads, hidden, None, scale, dropout).squeeze(0), None


@arguments_of(flash_attention)
@named
def flash_attn_unpadded(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
) -> WithWeights:
    """Attention within each of some sequences that are laid end to end.

    It returns the result, and the weights or None.

    Args:
        query, key, value: `[tokens, heads, features]`.
        cu_seqlens_q, cu_seqlens_k: Where each sequence's queries and keys start, and where the last
            ones end.
        max_seqlen_q, max_seqlen_k: The greatest lengths, which change no result.
        scale: The factor on the scores.
        causal: Whether a query is kept from later keys. A sequence's last query is level with its
            last key.
    """
    refuse("flash_attn_unpadded", fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    sequences = Sequences.of(cu_seqlens_q), Sequences.of(cu_seqlens_k)
    qkv = query, key, value
    return _unpadded(qkv, sequences, scale, dropout * training, causal, return_softmax)


@arguments_of(flash_attn_unpadded)
@named
def flash_attn_varlen_qkvpacked(
    qkv: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    scale: float,
    dropout: float = 0.0,
    causal: bool = False,
    return_softmax: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    varlen_padded: bool = True,
    training: bool = True,
    name: str | None = None,
) -> WithWeights:
    """`flash_attn_unpadded` of queries, keys and values that are packed in one tensor.

    Args:
        qkv: `[tokens, groups + 2, heads, features]`: the groups of queries, then the keys and the
            values.
        max_seqlen_q, max_seqlen_k: How many rows each sequence takes, if they are padded.
        varlen_padded: Whether the sequences are padded to one length.
    """
    refuse("flash_attn_varlen_qkvpacked", fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    queries, keys = (
        Sequences.of(arange(bounds.dims[0]) * most if varlen_padded else bounds, bounds.diff())
        for bounds, most in ((cu_seqlens_q, max_seqlen_q), (cu_seqlens_k, max_seqlen_k))
    )
    dropout *= training
    return _unpadded(_unpacked(qkv), (queries, keys), scale, dropout, causal, return_softmax)


@arguments_of(flash_attn_unpadded, flash_attention)
@named
def flash_attention_v3_varlen(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    cu_seqlens_q: Tensor,
    cu_seqlens_k: Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    seqused_q: Tensor | None = None,
    seqused_k: Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    qv: Tensor | None = None,
    q_descale: Tensor | None = None,
    k_descale: Tensor | None = None,
    v_descale: Tensor | None = None,
    window_size: tuple[int, int] = (-1, -1),
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: bool | None = None,
    sm_margin: int = 0,
) -> tuple[Tensor, Tensor]:
    """`flash_attn_unpadded` with a window and a cap on the scores.

    It returns the result, and the logsumexp of each query's scores as `[heads, tokens]`.

    Args:
        seqused_q, seqused_k: How many of each sequence's queries and keys are in use; by default
            all.
        qv, q_descale, k_descale, v_descale: Inputs of the GPU kernel that are refused.
        window_size: How many keys a query sees before its own, and after it. -1 is no limit.
        softcap: Unless it is 0, a score s becomes `softcap * tanh(s / softcap)`.
        num_splits, pack_gqa, sm_margin: They tune the GPU kernel, and change no result.
    """
    refuse(
        "flash_attention_v3_varlen",
        qv=qv,
        q_descale=q_descale,
        k_descale=k_descale,
        v_descale=v_descale,
    )
    sequences = Sequences.of(cu_seqlens_q, seqused_q), Sequences.of(cu_seqlens_k, seqused_k)
    hidden = _apart(*sequences, key.dims[0], window_size[0], 0 if causal else window_size[1])
    query, key, value = _as_batch(query), _as_batch(key), _as_batch(value)
    mixed = ranged_attention(query, key, value, hidden, scale=softmax_scale, cap=softcap)
    return mixed.squeeze(0), ranged_logsumexp(query, key, hidden, softmax_scale, softcap).squeeze(0)


def _flashmask_ranges(indices: Tensor, heads: int, causal: bool) -> list[Range]:
    if indices.ndim != 4:
        raise ValueError(f"startend_row_indices must have 4 dimensions, got {list(indices.dims)}")
    if indices.dims[1] > 1:
        indices = indices.repeat_interleave(heads // indices.dims[1], 1)
    match causal, list(indices.astype("int64").unsqueeze(2).unbind(-1)):
        case True, [start]:
            return [(start, END)]
        case True, [start, end]:
            return [(start, end)]
        case False, [lower_start, upper_end]:
            return [(lower_start, END), (0, upper_end)]
        case False, [lower_start, lower_end, upper_start, upper_end]:
            return [(lower_start, lower_end), (upper_start, upper_end)]
    raise ValueError(f"a key has 1 or 2 bounds if causal, else 2 or 4, got {indices.dims[3]}")


@arguments_of(flash_attention)
@named
def flashmask_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    startend_row_indices: Tensor | None = None,
    dropout: float = 0.0,
    causal: bool = False,
    window_size: int | tuple[int, int] | None = None,
    return_softmax_lse: bool = False,
    return_seed_offset: bool = False,
    fixed_seed_offset: Tensor | None = None,
    rng_name: str = "",
    training: bool = True,
    name: str | None = None,
    softmax_scale: float | None = None,
    block_mask: Tensor | None = None,
) -> Any:
    """Attention in which each key names ranges of queries that may not see it.

    Args:
        startend_row_indices: `[batch, heads, keys, bounds]`. If `causal`, the bounds are a start
            and perhaps an end. Otherwise they are the start of a last range and the end of a first
            one, or two whole ranges.
        causal: Whether a query is kept from later keys. The last query is level with the last key.
        window_size: How many keys a query sees before its own and after it: a pair, or one number
            for both.
        return_softmax_lse: Whether to return the logsumexp of each query's scores too, as
            `[batch, heads, queries]`.
        return_seed_offset, block_mask: Features of the GPU kernel that are refused.
    """
    refuse("flashmask_attention", fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    refuse("flashmask_attention", return_seed_offset=return_seed_offset, block_mask=block_mask)
    queries, keys = query.dims[1], key.dims[1]
    window = -1 if window_size is None else window_size
    before, after = (window, window) if isinstance(window, int) else window
    hidden = outside_window(arange(keys) + (queries - keys), before, 0 if causal else after)
    if startend_row_indices is not None:
        hidden += _flashmask_ranges(startend_row_indices, query.dims[2], bool(causal))
    query, key, value = heads_first(query), heads_first(key), heads_first(value)
    mixed = ranged_attention(query, key, value, hidden, None, softmax_scale, dropout * training)
    if not return_softmax_lse:
        return mixed
    return [mixed, ranged_logsumexp(query, key, hidden, softmax_scale)]


@named
def sparse_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_csr_offset: Tensor,
    sparse_csr_columns: Tensor,
    key_padding_mask: Tensor | None = None,
    attn_mask: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Attention between only those pairs of a query and a key that a CSR pattern lists.

    Args:
        query, key, value: `[batch, heads, length, features]`, as the result is.
        sparse_csr_offset: `[batch, heads, length + 1]`: where each query's entries start.
        sparse_csr_columns: `[batch, heads, entries]`: the key of each entry.
        key_padding_mask: `[batch, keys]`, with 0 for a key that is hidden.
        attn_mask: `[queries, keys]`, with 0 for a pair that is hidden.
    """
    batch, heads, length, _ = query.dims
    entries = arange(sparse_csr_columns.dims[-1], dtype=sparse_csr_offset.dtype)
    rows = searchsorted(sparse_csr_offset, entries.expand_as(sparse_csr_columns), right=True) - 1
    # Entries past the last offset fall in one more row, which is cut off.
    grid = zeros([batch, heads, (length + 1) * length], "bool")
    grid = grid.put_along_axis(rows * length + sparse_csr_columns.astype("int64"), True, -1)
    seen = grid.reshape([batch, heads, length + 1, length])[:, :, :-1]
    if key_padding_mask is not None:
        seen = seen & (key_padding_mask != 0)[:, None, None]
    if attn_mask is not None:
        seen = seen & (attn_mask != 0)
    return heads_first(attention(query, key, value, seen)).contiguous()
