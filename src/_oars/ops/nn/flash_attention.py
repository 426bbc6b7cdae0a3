"""The layouts and masks of Paddle's FlashAttention kernels, over ordinary attention.

The results are the same, but those with packed sequences or ranges hold all scores at once.
"""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from _oars.engine.core.tensor import Tensor
from _oars.ops import arange, searchsorted, zeros
from _oars.ops.nn.attention import (
    attend,
    attention,
    attention_scores,
    heads_first,
    offsets,
)

__all__ = [
    "flash_attention_v3_varlen",
    "flash_attn_qkvpacked",
    "flash_attn_varlen_qkvpacked",
    "flashmask_attention",
    "sdp_kernel",
    "sparse_attention",
]

WithWeights = tuple[Tensor, Tensor | None]


def _refuse(**options: Any) -> None:
    for name, value in options.items():
        if isinstance(value, Tensor) or value:
            raise NotImplementedError(f"{name} belongs to Paddle's GPU kernel, and is unsupported")


def _scores(
    query: Tensor, key: Tensor, seen: Tensor | None, scale: float | None, cap: float = 0
) -> Tensor:
    return attention_scores(heads_first(query), heads_first(key), seen, scale, cap)


def _unpacked(qkv: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From [..., groups + 2, heads, features]."""
    return qkv[..., :-2, :, :].flatten(-3, -2), qkv[..., -2, :, :], qkv[..., -1, :, :]


def _within(ahead: Tensor, before: int, after: int) -> Tensor:
    """Whether a key is in a query's window. A negative bound is none."""
    return ((ahead >= -before) | (before < 0)) & ((ahead <= after) | (after < 0))


def sdp_kernel(
    enable_math: bool = False, enable_flash: bool = True, enable_mem_efficient: bool = True
) -> AbstractContextManager[None]:
    """Paddle's choice among GPU kernels. oars has one way, so this changes nothing."""
    return nullcontext()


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
    """`scaled_dot_product_attention`, and its weights or None."""
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    if not return_softmax:
        heads = heads_first(query), heads_first(key), heads_first(value)
        return attention(*heads, None, softmax_scale, causal, dropout if training else 0.0), None
    seen = offsets(query.dims[-3], key.dims[-3]) <= 0 if causal else None
    scores = _scores(query, key, seen, softmax_scale)
    return attend(scores, heads_first(value), dropout, training)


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
    """`flash_attention` on [batch, length, groups + 2, heads, features]: queries, key, value."""
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    return flash_attention(*_unpacked(qkv), dropout, causal, return_softmax, training=training)


class _Tokens(NamedTuple):
    """For each token of sequences laid end to end: its sequence, and how far off its end is."""

    sequence: Tensor
    remaining: Tensor  # 0 or less for padding

    @classmethod
    def of(
        cls, x: Tensor, bounds: Tensor, used: Tensor | None = None, padded_to: int | None = None
    ) -> _Tokens:
        tokens, bounds = arange(x.dims[0]), bounds.astype("int64")
        lengths = bounds.diff() if used is None else used.astype("int64")
        if padded_to is not None:
            return cls(tokens // padded_to, lengths[tokens // padded_to] - tokens % padded_to)
        sequence = (tokens.unsqueeze(-1) >= bounds[1:-1]).sum(-1)
        return cls(sequence, (bounds[:-1] + lengths)[sequence] - tokens)

    def see(self, keys: _Tokens, before: int, after: int) -> Tensor:
        """The last query of a sequence is level with its last key."""
        sequence, remaining = (each.unsqueeze(-1) for each in self)
        together = (sequence == keys.sequence) & (remaining > 0) & (keys.remaining > 0)
        return together & _within(remaining - keys.remaining, before, after)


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
    """Attention within sequences laid end to end as [tokens, heads, features].

    `cu_seqlens_q` and `cu_seqlens_k` tell where each starts, and where the last one ends.
    """
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    seen = _Tokens.of(query, cu_seqlens_q).see(
        _Tokens.of(key, cu_seqlens_k), -1, 0 if causal else -1
    )
    mixed, weights = attend(_scores(query, key, seen, scale), heads_first(value), dropout, training)
    return mixed, weights if return_softmax else None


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
    """`flash_attn_unpadded` on packed input. If `varlen_padded`, each fills max_seqlen rows."""
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    query, key, value = _unpacked(qkv)
    queries = _Tokens.of(qkv, cu_seqlens_q, padded_to=max_seqlen_q if varlen_padded else None)
    keys = _Tokens.of(qkv, cu_seqlens_k, padded_to=max_seqlen_k if varlen_padded else None)
    scores = _scores(query, key, queries.see(keys, -1, 0 if causal else -1), scale)
    mixed, weights = attend(scores, heads_first(value), dropout, training)
    return mixed, weights if return_softmax else None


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
    """`flash_attn_unpadded` with a window and a cap. It also returns the scores' logsumexp."""
    _refuse(qv=qv, q_descale=q_descale, k_descale=k_descale, v_descale=v_descale)
    seen = _Tokens.of(query, cu_seqlens_q, seqused_q).see(
        _Tokens.of(key, cu_seqlens_k, seqused_k), window_size[0], 0 if causal else window_size[1]
    )
    scores = _scores(query, key, seen, softmax_scale, softcap)
    return attend(scores, heads_first(value), 0, False)[0], scores.logsumexp(-1)


def _hidden_rows(bounds: Tensor, queries: int, causal: bool) -> Tensor:
    rows = arange(queries, dtype=bounds.dtype).unsqueeze(-1)
    past = [rows >= bound.unsqueeze(-2) for bound in bounds.unbind(-1)]
    match causal, past:
        case True, [start]:
            return start
        case True, [start, end]:
            return start & ~end
        case False, [lower_start, upper_end]:
            return lower_start | ~upper_end
        case False, [lower_start, lower_end, upper_start, upper_end]:
            return (lower_start & ~lower_end) | (upper_start & ~upper_end)
    raise ValueError(
        f"flashmask_attention: a key has 1 or 2 bounds if causal, else 2 or 4, got {len(past)}"
    )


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

    `startend_row_indices` is [batch, heads, keys, bounds]. If `causal`, the bounds are a start and
    perhaps an end. Otherwise they are the start of a last range and the end of a first one, or
    two whole ranges.
    """
    _refuse(fixed_seed_offset=fixed_seed_offset, rng_name=rng_name)
    _refuse(return_seed_offset=return_seed_offset, block_mask=block_mask)
    queries, keys = query.dims[1], key.dims[1]
    window = -1 if window_size is None else window_size
    before, after = (window, window) if isinstance(window, int) else window
    seen = _within(offsets(queries, keys) - (keys - queries), before, 0 if causal else after)
    if startend_row_indices is not None:
        hidden = _hidden_rows(startend_row_indices, queries, bool(causal))
        seen = seen & ~hidden.repeat_interleave(query.dims[2] // hidden.dims[1], 1)
    scores = _scores(query, key, seen, softmax_scale)
    mixed = attend(scores, heads_first(value), dropout, training)[0]
    return [mixed, scores.logsumexp(-1)] if return_softmax_lse else mixed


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
    """Attention over [batch, heads, length, features], between the pairs in a CSR pattern.

    A zero in `key_padding_mask`, [batch, keys], or in `attn_mask`, [queries, keys], hides a pair.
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
    mixed = attend(attention_scores(query, key, seen, None), value, 0, False)[0]
    return heads_first(mixed).contiguous()
