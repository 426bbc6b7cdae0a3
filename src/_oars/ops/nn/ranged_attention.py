"""Attention in which each key is hidden from some ranges of queries.

Windows, sequences laid end to end and FlashMask all have this form. It takes a block of queries at
a time, so that no mask of every pair exists, and skips the keys that a block cannot see.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from _oars.engine.core.devices import REAL
from _oars.engine.core.dim import is_known
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops import arange, concat, searchsorted, where
from _oars.ops.nn.attention import attend, attention, attention_scores

_BLOCK = 512  # queries
END = 1 << 30  # past any query

# A start and an end. Each is a number, or broadcasts to [batch, heads, 1, keys].
Range = tuple[Tensor | int, Tensor | int]


def all_but(start: Tensor | int, end: Tensor | int) -> list[Range]:
    return [(0, start), (end, END)]


def outside_window(level: Tensor, before: int, after: int) -> list[Range]:
    """A query sees `before` keys before the one that it is level with, and `after` keys after it.

    `level` is each key's query. A negative bound is none.
    """
    too_early: list[Range] = [(0, level - after)] if after >= 0 else []
    return too_early + ([(level + before + 1, END)] if before >= 0 else [])


class Sequences(NamedTuple):
    """Where each of some sequences starts and ends among the tokens. Padding may lie between."""

    starts: Tensor
    ends: Tensor

    @classmethod
    def of(cls, bounds: Tensor, lengths: Tensor | None = None) -> Sequences:
        bounds = bounds.astype("int64")
        ends = bounds[1:] if lengths is None else bounds[:-1] + lengths.astype("int64")
        return cls(bounds[:-1], ends)


def between_sequences(
    queries: Sequences, keys: Sequences, count: int, window: tuple[int, int], shifts: Tensor
) -> list[Range]:
    """The ranges that keep each sequence to itself and its window, for `count` keys.

    In each sequence, a key is level with the query that comes its one of `shifts` later.
    """
    tokens = arange(count)
    own = searchsorted(keys.starts, tokens, right=True) - 1
    start = queries.starts[own]
    end = where((own >= 0) & (tokens < keys.ends[own]), queries.ends[own], start)
    return all_but(start, end) + outside_window(tokens + shifts[own], *window)


def _covers(hidden: Sequence[Range], first: Tensor | int, last: Tensor | int) -> Tensor:
    """Whether one of the ranges holds the queries from `first` to `last`."""
    each: list[Any] = [(first >= start) & (last < end) for start, end in hidden]
    return functools.reduce(operator.or_, each)


def mask_for(rows: Tensor, hidden: Sequence[Range], bias: Tensor | None = None) -> Tensor | None:
    if not hidden:
        return bias
    is_hidden = _covers(hidden, rows.unsqueeze(-1), rows.unsqueeze(-1))
    return ~is_hidden if bias is None else where(is_hidden, -math.inf, bias)


@op(public=False)
def block_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    rows: Tensor,
    hidden: Sequence[Range],
    bias: Tensor | None = None,
    scale: float | None = None,
    dropout: float = 0.0,
) -> Tensor:
    """`attention` for the queries numbered `rows`. As one op, it keeps no mask for its gradient.

    >>> ones, value = oars.ones([1, 1, 2, 1]), oars.to_tensor([2.0, 4.0]).reshape([1, 1, 2, 1])
    >>> block_attention(ones, ones, value, oars.arange(2), [(0, oars.arange(2))]).flatten().tolist()
    [2.0, 3.0]
    """
    return attention(query, key, value, mask_for(rows, hidden, bias), scale, dropout=dropout)


def _keys_in_sight(hidden: Sequence[Range], first: int, last: int) -> slice:
    if not hidden:
        return slice(None)
    is_hidden = _covers(hidden, first, last)
    if type(is_hidden.array) not in REAL:  # in a Program or an export, which cannot look
        return slice(None)
    seen = (~is_hidden.reshape([-1, is_hidden.dims[-1]]).all(0)).nonzero().numpy()
    return slice(int(seen.min()), int(seen.max()) + 1) if seen.size else slice(1)


def _blocks(
    queries: int, keys: int, hidden: Sequence[Range]
) -> Iterator[tuple[slice, slice, list[Range]]]:
    """Each block's queries, its keys, and the ranges of those."""
    if not is_known(queries, keys) or max(queries, keys) <= _BLOCK or not queries * keys:
        yield slice(None), slice(None), list(hidden)
        return
    for first in range(0, queries, _BLOCK):
        span = _keys_in_sight(hidden, first, min(first + _BLOCK, queries) - 1)
        ranges = [(_part(start, span), _part(end, span)) for start, end in hidden]
        yield slice(first, first + _BLOCK), span, ranges


def _part(bound: Tensor | int, span: slice) -> Tensor | int:
    return bound[..., span] if isinstance(bound, Tensor) and bound.dims[-1] > 1 else bound


def ranged_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    hidden: Sequence[Range],
    bias: Tensor | None = None,
    scale: float | None = None,
    dropout: float = 0.0,
    cap: float = 0,
) -> Tensor:
    """As `attention`. `bias` is added to the scores, and `cap` is a soft bound on them."""
    (queries, keys), parts = (query.dims[2], key.dims[2]), []
    rows = arange(queries)
    if bias is not None:
        bias = bias.expand([*bias.dims[:-2], queries, keys])
    for block, span, ranges in _blocks(queries, keys, hidden):
        q, k, v = query[:, :, block], key[:, :, span], value[:, :, span]
        added = None if bias is None else bias[..., block, span]
        if cap:  # which the kernel lacks
            scores = attention_scores(q, k, mask_for(rows[block], ranges, added), scale, cap)
            parts.append(attend(scores, v, dropout, True)[0])
        else:
            parts.append(block_attention(q, k, v, rows[block], ranges, added, scale, dropout))
    return concat(parts, 1) if len(parts) > 1 else parts[0]


def ranged_logsumexp(
    query: Tensor, key: Tensor, hidden: Sequence[Range], scale: float | None, cap: float = 0
) -> Tensor:
    """Of each query's scores, as [batch, heads, queries]. As in Paddle, it has no gradient."""
    query, key, rows, parts = query.detach(), key.detach(), arange(query.dims[2]), []
    for block, span, ranges in _blocks(query.dims[2], key.dims[2], hidden):
        mask = mask_for(rows[block], ranges)
        scores = attention_scores(query[:, :, block], key[:, :, span], mask, scale, cap)
        parts.append(scores.logsumexp(-1))
    return concat(parts, -1)
