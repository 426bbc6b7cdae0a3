"""Operators on sequences whose rows lie end to end, with a LoD to say where each starts."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from _oars import ops
from _oars.engine.core.tensor import Tensor
from _oars.export.operators.table import ignore, operator
from _oars.geometric.segments import reduce_groups
from _oars.ops import nn as F
from _oars.ops.arguments import as_ints


def _integers(x: Tensor) -> np.ndarray:
    return np.array(as_ints(x.flatten()), np.int64)


def _rows(x: Tensor, index: np.ndarray) -> Tensor:
    return x[ops.to_tensor(index)]


class Batch:
    """For each row, `sequences` has the sequence that it is in, and `times` its place there."""

    def __init__(self, lengths: np.ndarray) -> None:
        self.lengths, self.count = lengths, len(lengths)
        self.starts, self.longest = lengths.cumsum() - lengths, int(lengths.max(initial=0))
        self.sequences = np.repeat(np.arange(self.count), lengths)
        self.times = np.arange(lengths.sum()) - self.starts[self.sequences]

    @classmethod
    def of(cls, offsets: Tensor, x: Tensor | None = None) -> Batch:
        bounds = _integers(offsets)
        if not len(bounds) or bounds[0] or (np.diff(bounds) < 0).any():
            raise ValueError(f"a LoD must start at 0 and never fall, got {bounds.tolist()}")
        if x is not None and bounds[-1] != x.dims[0]:
            raise ValueError(f"a LoD ends at {bounds[-1]}, but its tensor has {x.dims[0]} rows")
        return cls(np.diff(bounds))

    @property
    def offsets(self) -> Tensor:
        return ops.to_tensor(np.append(0, self.lengths.cumsum()))

    @cached_property
    def longest_first(self) -> np.ndarray:
        return np.argsort(-self.lengths, kind="stable")

    @cached_property
    def _by_time(self) -> np.ndarray:
        return np.lexsort((self.longest_first.argsort()[self.sequences], self.times))

    def steps(self, x: Tensor) -> list[Tensor]:
        """The rows of each time. The longest sequences go first, so the others just drop out."""
        return ops.split(_rows(x, self._by_time), np.bincount(self.times).tolist())

    def from_steps(self, steps: Sequence[Tensor]) -> Tensor:
        return _rows(ops.concat(steps), self._by_time.argsort())

    def reversed(self, x: Tensor) -> Tensor:
        return _rows(x, (self.starts + self.lengths - 1)[self.sequences] - self.times)

    def shifted(self, x: Tensor, by: int, fill: float = 0) -> Tensor:
        """For each row, the one that is `by` later in its sequence."""
        is_inside = (self.times + by >= 0) & (self.times + by < self.lengths[self.sequences])
        index = np.where(is_inside, np.arange(len(self.times)) + by, len(self.times))
        return _rows(ops.concat([x, ops.full([1, *x.dims[1:]], fill, x.dtype)]), index)

    def padded(self, x: Tensor, length: int, fill: Tensor) -> Tensor:
        index = np.full((self.count, length), len(self.times))
        index[self.sequences, self.times] = np.arange(len(self.times))
        return _rows(ops.concat([x, fill.astype(x.dtype).expand([1, *x.dims[1:]])]), index)

    def unpadded(self, x: Tensor) -> Tensor:
        if self.longest > x.dims[1]:
            raise ValueError(f"a length is {self.longest}, but the tensor has {x.dims[1]} steps")
        return _rows(x.flatten(0, 1), self.sequences * x.dims[1] + self.times)

    def filtered(self, x: Tensor, kept: np.ndarray) -> tuple[Tensor, Batch]:
        lengths = np.bincount(self.sequences[kept], minlength=self.count)
        return _rows(x, np.flatnonzero(kept)), Batch(lengths)

    def parts(self, x: Tensor, starts: np.ndarray) -> Tensor:
        """The rows of sequences of these lengths that start at these rows of `x`."""
        return _rows(x, starts[self.sequences] + self.times)


def own_batch(offsets: Tensor | None, x: Tensor) -> Batch | None:
    """Where a LoD is optional. Every operator hands one on, even if its result has other rows."""
    if offsets is None or as_ints(offsets[-1:]) != x.dims[:1]:
        return None
    return Batch.of(offsets, x)


def batch_of_lengths(lengths: Tensor) -> Batch:
    return Batch(_integers(lengths))


@operator("/lod_reset", "x y ; @offsets=Y target_lod > Out @Out")
def lod_reset(
    x: Tensor,
    y: Tensor | None = None,
    offsets: Tensor | None = None,
    target_lod: Sequence[int] = (),
) -> tuple[Tensor, Tensor]:
    given = next(
        each for each in (offsets, y, ops.to_tensor(target_lod, "int64")) if each is not None
    )
    return x, Batch.of(given, x).offsets


ignore("/lod_reset", "append=False")


_POOLS = {"SUM": "sum", "SQRT": "sum", "AVERAGE": "mean", "MAX": "max", "MIN": "min"}


@operator("/sequence_pool", "x ; @offsets=X pooltype pad_value > Out @Out")
def sequence_pool(
    x: Tensor, offsets: Tensor, pooltype: str = "AVERAGE", pad_value: float = 0
) -> tuple[Tensor, Tensor]:
    batch = Batch.of(offsets, x)
    if pooltype in ("FIRST", "LAST"):
        rows = batch.starts + (pooltype == "LAST") * (batch.lengths - 1)
        with_blank = ops.concat([x, ops.zeros([1, *x.dims[1:]], x.dtype)])
        pooled = _rows(with_blank, rows)
    elif pooltype in _POOLS:
        pooled = reduce_groups(x, ops.to_tensor(batch.sequences), batch.count, _POOLS[pooltype])
    else:
        raise ValueError(f"oars lacks pooltype={pooltype!r}")
    if pooltype == "SQRT":
        roots = ops.to_tensor(np.sqrt(batch.lengths.clip(1)), x.dtype)
        pooled = pooled / roots.reshape([-1, *[1] * (x.ndim - 1)])
    is_empty = ops.to_tensor(batch.lengths == 0).reshape([-1, *[1] * (x.ndim - 1)])
    return ops.masked_fill(pooled, is_empty, pad_value), offsets[:0]


@operator("/sequence_softmax", "x ; @offsets=X")
def sequence_softmax(x: Tensor, offsets: Tensor) -> Tensor:
    batch = Batch.of(offsets, x)
    segments = ops.to_tensor(batch.sequences)
    weights = ops.exp(x - reduce_groups(x, segments, batch.count, "max")[segments])
    return weights / reduce_groups(weights, segments, batch.count, "sum")[segments]


ignore("/sequence_softmax", "data_format")


@operator("/sequence_conv", "x filter ; @offsets=X length=contextLength start=contextStart")
def sequence_conv(
    x: Tensor, filter: Tensor, offsets: Tensor, length: int, start: int = 0
) -> Tensor:
    batch = Batch.of(offsets, x)
    return ops.concat([batch.shifted(x, start + n) for n in range(length)], 1) @ filter


ignore("/sequence_conv", "paddingTrainable=False contextStride=1 PaddingData")


@operator("row_conv", "x filter ; @offsets=X")
def row_conv(x: Tensor, filter: Tensor, offsets: Tensor | None = None) -> Tensor:
    if x.ndim == 3:
        ahead = F.pad(x, [0, 0, 0, filter.dims[0], 0, 0])
        return ops.add_n([ahead[:, n:][:, : x.dims[1]] * filter[n] for n in range(filter.dims[0])])
    if offsets is None:
        raise ValueError("row_conv: a matrix needs a LoD")
    batch = Batch.of(offsets, x)
    return ops.add_n([batch.shifted(x, n) * filter[n] for n in range(filter.dims[0])])


@operator("/sequence_reverse", "x ; @offsets=X > Y")
def sequence_reverse(x: Tensor, offsets: Tensor) -> Tensor:
    return Batch.of(offsets, x).reversed(x)


@operator("/sequence_expand_as", "x ; @offsets=Y > Out @Out")
def sequence_expand_as(x: Tensor, offsets: Tensor) -> tuple[Tensor, Tensor]:
    if (batch := Batch.of(offsets)).count != x.dims[0]:
        raise ValueError(f"sequence_expand: {x.dims[0]} rows cannot fill {batch.count} sequences")
    return _rows(x, batch.sequences), offsets


@operator("/sequence_expand", "x ; @own=X @offsets=Y ref_level > Out @Out")
def sequence_expand(
    x: Tensor, offsets: Tensor, own: Tensor | None = None, ref_level: int = -1
) -> tuple[Tensor, Tensor]:
    """Repeats each sequence of `x`, or each row if it has no LoD."""
    if ref_level > 0:
        raise ValueError(f"sequence_expand: a LoD of one level has no level {ref_level}")
    if (source := own_batch(own, x)) is None:
        return sequence_expand_as(x, offsets)
    chosen = Batch.of(offsets).sequences
    batch = Batch(source.lengths[chosen])
    return batch.parts(x, source.starts[chosen]), batch.offsets


@operator("/sequence_concat", "*x ; @offsets=X > Out @Out")
def sequence_concat(x: list[Tensor], offsets: Any) -> tuple[Tensor, Tensor]:
    batches = list(map(Batch.of, offsets if len(x) > 1 else [offsets], x))
    order = np.concatenate([each.sequences for each in batches]).argsort(kind="stable")
    return _rows(ops.concat(x), order), Batch(np.sum([b.lengths for b in batches], 0)).offsets


@operator("/sequence_slice", "x offset length ; @offsets=X > Out @Out")
def sequence_slice(
    x: Tensor, offset: Tensor, length: Tensor, offsets: Tensor
) -> tuple[Tensor, Tensor]:
    source, batch, skipped = Batch.of(offsets, x), batch_of_lengths(length), _integers(offset)
    if (skipped < 0).any() or (skipped + batch.lengths > source.lengths).any():
        raise ValueError("sequence_slice: a slice lies outside its sequence")
    return batch.parts(x, source.starts + skipped), batch.offsets


@operator("/sequence_reshape", "x ; @offsets=X new_dim > Out @Out")
def sequence_reshape(x: Tensor, offsets: Tensor, new_dim: int) -> tuple[Tensor, Tensor]:
    lengths, left = np.divmod(Batch.of(offsets, x).lengths * x.dims[1], new_dim)
    if left.any():
        raise ValueError(f"sequence_reshape: a sequence does not divide into rows of {new_dim}")
    return x.reshape([-1, new_dim]), Batch(lengths).offsets


@operator("/sequence_pad", "x fill=PadValue ; @offsets=X padded_length > Out Length @Out")
def sequence_pad(
    x: Tensor, fill: Tensor, offsets: Tensor, padded_length: int = -1
) -> tuple[Tensor, ...]:
    batch = Batch.of(offsets, x)
    if 0 <= padded_length < batch.longest:
        raise ValueError(f"sequence_pad: {batch.longest} steps do not fit in {padded_length}")
    padded = batch.padded(x, max(padded_length, batch.longest), fill)
    return padded, ops.to_tensor(batch.lengths), offsets[:0]


@operator("/sequence_unpad", "x length > Out @Out")
def sequence_unpad(x: Tensor, length: Tensor) -> tuple[Tensor, Tensor]:
    batch = batch_of_lengths(length)
    return batch.unpadded(x.unsqueeze(-1) if x.ndim == 2 else x), batch.offsets


@operator("/sequence_enumerate", "x ; @offsets=X win_size pad_value")
def sequence_enumerate(x: Tensor, offsets: Tensor, win_size: int, pad_value: int = 0) -> Tensor:
    batch = Batch.of(offsets, x)
    return ops.concat([batch.shifted(x, n, pad_value) for n in range(win_size)], 1)


@operator("/sequence_erase", "x ; @offsets=X tokens > Out @Out")
def sequence_erase(x: Tensor, offsets: Tensor, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
    kept, batch = Batch.of(offsets, x).filtered(x, ~np.isin(_integers(x), tokens))
    return kept, batch.offsets


@operator("im2sequence", "x ; kernels strides paddings > Out @Out")
def im2sequence(
    x: Tensor, kernels: list[int], strides: Any = (1, 1), paddings: Any = (0, 0, 0, 0)
) -> tuple[Tensor, Tensor]:
    top, left, bottom, right = paddings
    windows = F.unfold(F.pad(x, [left, right, top, bottom]), kernels, list(strides))
    return windows.moveaxis(1, 2).flatten(0, 1), ops.arange(x.dims[0] + 1) * windows.dims[2]


ignore("im2sequence", "out_stride")


@operator(
    "ctc_align",
    """x=Input lengths=InputLength ; @offsets=Input blank merge_repeated padding_value
    > Output OutputLength @Output""",
)
def ctc_align(
    x: Tensor,
    lengths: Tensor | None = None,
    offsets: Tensor | None = None,
    blank: int = 0,
    merge_repeated: bool = True,
    padding_value: int = 0,
) -> tuple[Tensor, ...]:
    if lengths is not None:
        tokens = (source := batch_of_lengths(lengths)).unpadded(x)
    elif offsets is not None:
        tokens, source = x, Batch.of(offsets, x)
    else:
        raise ValueError("ctc_align: the input needs lengths or a LoD")
    numbers = _integers(tokens)
    is_new = (source.times == 0) | (numbers != np.roll(numbers, 1)) | (not merge_repeated)
    kept, batch = source.filtered(tokens, is_new & (numbers != blank))
    counts = ops.to_tensor(batch.lengths[:, None])
    if lengths is not None:
        return (
            batch.padded(kept, x.dims[1], ops.to_tensor(padding_value)),
            counts,
            batch.offsets[:0],
        )
    return kept if batch.longest else ops.full([1, 1], -1, x.dtype), counts, batch.offsets
