"""Masks for `memory_efficient_attention`, which are described and never written out."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from _oars.engine.core.dtypes import DTypeLike
from _oars.engine.core.tensor import Tensor
from _oars.ops import arange, concat, to_tensor, zeros
from _oars.ops.nn.ranged_attention import (
    Range,
    Sequences,
    between_sequences,
    mask_for,
    outside_window,
)


class AttentionBias:
    """What is added to the scores: -inf for each key's `hidden` ranges, and perhaps a tensor."""

    _bias: Tensor | None = None

    def hidden(self, keys: int) -> list[Range]:
        raise NotImplementedError(f"{type(self).__name__} must say which queries see each key")

    def materialize(self, shape: Sequence[int], dtype: DTypeLike = "float32") -> Tensor:
        """The bias as a tensor of `shape`, which ends with the counts of queries and keys."""
        bias = zeros(shape, dtype) if self._bias is None else self._bias.astype(dtype).expand(shape)
        mask = mask_for(arange(shape[-2]), self.hidden(shape[-1]), bias)
        assert mask is not None
        return mask


class LowerTriangularMask(AttentionBias):
    """Each query sees the keys up to its own place."""

    def hidden(self, keys: int) -> list[Range]:
        return outside_window(arange(keys), -1, 0)

    def add_bias(self, bias: Tensor) -> LowerTriangularMaskWithTensorBias:
        return LowerTriangularMaskWithTensorBias(bias)


class LowerTriangularMaskWithTensorBias(LowerTriangularMask):
    """The same, with `bias` added to the scores."""

    def __init__(self, bias: Tensor) -> None:
        self._bias = bias


@dataclass
class SeqLenInfo:
    """Where sequences that lie end to end start, and where the last one ends."""

    seqstart: Tensor
    max_seqlen: int
    seqstart_py: list[int]

    @classmethod
    def from_seqlens(cls, seqlens: Sequence[int]) -> Self:
        starts = [0, *itertools.accumulate(seqlens)]
        return cls(to_tensor(starts, "int32"), max(seqlens), starts)

    def intervals(self) -> Iterator[tuple[int, int]]:
        return itertools.pairwise(self.seqstart_py)

    def split(self, x: Tensor, batch_sizes: Sequence[int] | None = None) -> list[Tensor]:
        """Cut [1, tokens, ...] into its sequences, or into batches of so many equally long ones."""
        sizes = batch_sizes or [1] * (len(self.seqstart_py) - 1)
        cuts = [self.seqstart_py[n] for n in (0, *itertools.accumulate(sizes))]
        spans = zip(itertools.pairwise(cuts), sizes)
        return [x[0, start:end].unflatten(0, [size, -1]) for (start, end), size in spans]


def _lengths(batches: Sequence[Tensor]) -> list[int]:
    return [x.dims[1] for x in batches for _ in range(x.dims[0])]


def _end_to_end(batches: Sequence[Tensor]) -> Tensor:
    return concat([x.flatten(0, 1) for x in batches]).unsqueeze(0)


@dataclass
class BlockDiagonalMask(AttentionBias):
    """Sequences lie end to end in a batch of one, and each sees only itself."""

    q_seqinfo: SeqLenInfo
    k_seqinfo: SeqLenInfo
    _batch_sizes: Sequence[int] | None = None
    _window = (-1, -1)

    @classmethod
    def from_seqlens(cls, q_seqlen: Sequence[int], kv_seqlen: Sequence[int] | None = None) -> Self:
        """From the lengths of the queries' sequences, and of the keys' if they differ."""
        if kv_seqlen is not None and len(kv_seqlen) != len(q_seqlen):
            raise AssertionError(f"from_seqlens: the counts of {q_seqlen} and {kv_seqlen} differ")
        return cls(
            SeqLenInfo.from_seqlens(q_seqlen), SeqLenInfo.from_seqlens(kv_seqlen or q_seqlen)
        )

    @classmethod
    def from_tensor_list(cls, tensors: Sequence[Tensor]) -> tuple[Self, Tensor]:
        """The mask for some [batch, length, ...], and those laid end to end."""
        return cls.from_tensor_lists_qkv(tensors, tensors)[:2]

    @classmethod
    def from_tensor_lists_qkv(
        cls,
        tensors_q: Sequence[Tensor],
        tensors_k: Sequence[Tensor],
        tensors_v: Sequence[Tensor] | None = None,
    ) -> tuple[Self, Tensor, Tensor, Tensor | None]:
        """As `from_tensor_list`, for queries, keys and values."""
        mask = cls.from_seqlens(_lengths(tensors_q), _lengths(tensors_k))
        mask._batch_sizes = [x.dims[0] for x in tensors_q]
        values = None if tensors_v is None else _end_to_end(tensors_v)
        return mask, _end_to_end(tensors_q), _end_to_end(tensors_k), values

    def hidden(self, keys: int) -> list[Range]:
        q, k = Sequences.of(self.q_seqinfo.seqstart), Sequences.of(self.k_seqinfo.seqstart)
        return between_sequences(q, k, keys, self._window, q.starts - k.starts)

    def make_causal(self) -> BlockDiagonalCausalMask:
        return BlockDiagonalCausalMask(self.q_seqinfo, self.k_seqinfo, self._batch_sizes)

    def split_queries(self, tensor: Tensor) -> list[Tensor]:
        return self.q_seqinfo.split(tensor, self._batch_sizes)

    def split_kv(self, tensor: Tensor) -> list[Tensor]:
        return self.k_seqinfo.split(tensor, self._batch_sizes)

    split = split_queries


class BlockDiagonalCausalMask(BlockDiagonalMask):
    """The same, but within a sequence each query sees the keys up to its own place."""

    _window = (-1, 0)
