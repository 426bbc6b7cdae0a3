"""Attention, a tile of scores at a time, so that memory is linear in the lengths.

Lanes lie along the queries. So a query's running peak and total need no reduction across lanes, and
keys and values are only ever broadcast. The backward pass computes each tile's weights again, from
the peaks and totals that the forward pass leaves.

Queries, keys and values are [batch, heads, length, features], where neighbouring heads may share
keys and values. Results and their gradients are [batch, length, heads, features].
"""

import math
import operator
from typing import Any

from _oars.engine import prims
from _oars.engine.compiler.templates.base import Template, Work
from _oars.engine.compiler.templates.decoding import MOST_FEATURES, decoding
from _oars.engine.compiler.templates.writer import Array, Index, Int, Writer
from _oars.engine.core import dtypes
from _oars.engine.core.lanes import I32, I64, Lanes
from _oars.engine.core.symbols import unbranched
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph
from _oars.engine.vector_math.exponential import exp_of_negative

_FEWEST_QUERIES = 8  # that fill enough lanes
ROWS = 6  # of a register tile, which has two vectors of columns
QUERIES, KEYS = 64, 16 * ROWS  # of a tile of scores
_SHARING = 256  # queries for which the forward pass packs a tile's keys and values once


class _Tiles:
    """What both passes do, for one head."""

    def __init__(self, k: Writer, variant: Any, arrays: tuple[Array, ...]) -> None:
        self.k, (self.is_causal, self.mask_varies, self.drops, self.is_plain) = k, variant
        self.q, self.keys, self.values, self.scale, *rest = arrays
        self.key, self.chance = (rest.pop(0), rest.pop(0)) if self.drops else (self.q, self.q)
        self.mask = None if self.mask_varies is None else rest.pop()
        self.filling = rest.pop() if rest else None
        self.dtype, self.width = self.scale.dtype, k.width(self.scale.dtype)
        _, self.heads, self.queries, self.features = self.q.dims
        self.length, self.outputs = self.values.dims[2:]

    def zeros(self, rows: Index, columns: Index) -> Array:
        """With spare rows for a register tile that overhangs, along either axis."""
        room = self.k.scratch(self.dtype, rows + ROWS, columns)
        room.clear((rows + ROWS) * columns)
        return room

    def enter(self, head: Int) -> None:
        self.serial, self.at = head, divmod(head, self.heads)

    def shared(self, x: Array) -> Array:
        return x[self.at[0], self.at[1] // (self.heads // x.dims[1])]

    def begin(self, first: Int, most: Index = QUERIES) -> Int:
        """Take the queries from `first` on, and give the end of the keys that they may see."""
        self.first, self.count = first, (self.queries - first).min(most)
        self.columns = self.count.rounded_up(self.width)
        seen = (first + self.count).rounded_up(ROWS)
        return self.length.min(seen) if self.is_causal else self.length

    def copy(self, to: Array, source: Array, rows: Int, columns: Int, scaled: bool = False) -> None:
        with self.k.loop(0, rows) as i:
            for j in self.k.vectors(columns, self.width):
                self.k.prefetch(source[i + 8].ahead(j))
                value = source[i].ahead(j).load()
                to[i].ahead(j).store(value * self.scale.splat() if scaled else value)

    def product(
        self, c: Array, a: Array, b: Array, rows: Int, columns: Index, depth: Int, adds: Any = False
    ) -> None:
        """c = a @ b, in whole register tiles. The rows of b and c are contiguous.

        If it `adds` and that is an Array, it has a factor for each column of the old c.
        """
        k, half = self.k, self.width // 2
        with k.loop(0, columns, self.width) as j, k.loop(0, rows, ROWS) as i, k.b.lanes(half):
            totals = [[k.variable(0, self.dtype) for _ in range(2)] for _ in range(ROWS)]
            with k.loop(0, depth) as n:
                right = [b[n].ahead(j + start).load() for start in (0, half)]
                for row, sums in enumerate(totals):
                    left = a[i, n].ahead(a.strides[0] * row).splat()
                    for total, vector in zip(sums, right):
                        total.set(k.b.multiply_add(left, vector, total.get()))
                    k.b.settle(*(total.get() for total in sums))
            for row, sums in enumerate(totals):
                for start, total in zip((0, half), sums):
                    place = c[i + row].ahead(j + start)
                    if isinstance(adds, Array):
                        total.set(
                            k.b.multiply_add(place.load(), adds[j + start].load(), total.get())
                        )
                    place.store(place.load() + total.get() if adds is True else total.get())

    def _query_numbers(self, column: Int, type: Any) -> Lanes:
        return self.k.spread(self.first + column).to(type) + self.k.b.lane_numbers(type)

    def real(self, row: Array, column: Int) -> Lanes:
        """From a row with an element for each query, and zeros past the last."""
        with self.k.b.lanes(self.width, str(self.count - column)):
            return row.ahead(self.first + column).load()

    def mask_at(self, key: Int, column: Int) -> Lanes:
        assert self.mask is not None
        row = self.mask[self.at].T[key]
        return self.real(row, column) if self.mask_varies else row.splat()

    def masked(self, scores: Lanes, key: Int, column: Int) -> Lanes:
        b = self.k.b
        if self.mask is not None:
            mask, hidden = (
                self.mask_at(key, column),
                self.filling.splat() if self.filling else -math.inf,
            )
            is_bool = self.mask.dtype is dtypes.bool
            scores = b.select(mask, scores, hidden) if is_bool else scores + mask
        if self.is_causal:
            is_seen = self._query_numbers(column, I32) >= self.k.spread(key).to(I32)
            scores = b.select(is_seen, scores, -math.inf)
        return scores

    def dropped(self, key: Int, column: Int, *values: Lanes) -> list[Lanes]:
        """With the draws that `dropout` would make for the weights."""
        if not self.drops:
            return list(values)
        k, b, chance = self.k, self.k.b, self.chance.splat()
        rows = self._query_numbers(column, I64) + k.spread(self.serial * self.queries)
        position = rows * k.spread(self.length) + k.spread(key)
        count = 1 << (24 if self.dtype is dtypes.float32 else 53)
        bits = prims.random_bits.lower(b, self.key.splat(), position) & (count - 1)
        unit = (bits.to(I32) if count < 1 << 31 else bits).to(chance.type) * (1 / count)
        factor = 1.0 / b.select(chance == 1, 1.0, 1.0 - chance)
        return [b.select(unit < chance, 0.0, value * factor) for value in values]


class _Attention(Template):
    first = 0  # the position of the queries among its inputs

    def prepare(self, graph: ArrangedGraph, node: Node, *inputs: Node) -> Any:
        options, arrays = node.params["options"], list(inputs)
        q, keys, values = inputs[self.first : self.first + 3]
        is_thin = not self.first and q.dims[2] < _FEWEST_QUERIES and not options.drops
        is_thin = is_thin and max(q.dims[3], values.dims[3]) <= MOST_FEATURES
        for position, x in enumerate(inputs):
            if 0 <= position - self.first < 3 and x.primitive is prims.convert:
                x = x.inputs[0] if x.inputs[0].dtype.is_half and x.dtype is dtypes.float32 else x
            is_mask = options.has_mask and position == len(inputs) - 1
            if is_mask and is_thin and x.dims[3] != keys.dims[2]:
                x = graph.call(prims.broadcast, [x], {"dims": (*x.dims[:3], keys.dims[2])})
            if is_mask and not is_thin:
                x = x if x.dims[2] == 1 else graph.arranged(x, (0, 1, 3, 2))
            elif x.dims and x.dims[-1] != 1 and x.strides[-1] != 1:
                x = graph.row_major(x)
            arrays[position] = x
        template = decoding if is_thin else self
        return template.call(graph, list(node.specs or ()), *arrays, options=options)

    @staticmethod
    def _variant(node: Node) -> Any:
        options = node.params["options"]
        varies = node.inputs[-1].dims[2] != 1 if options.has_mask else None
        return options.is_causal, varies, options.drops, options.is_plain


class Forward(_Attention):
    """An item is some queries of one head. Each *panel* of them, as wide as a register tile, meets
    a tile of keys and values while its scores stay in the first-level cache."""

    def work_of(self, node: Node, threads: int) -> Work:
        (batch, heads, queries, features), length = node.inputs[0].dims, node.inputs[1].dims[2]
        share = unbranched(_queries_for_an_item, batch * heads, queries, threads)
        items = batch * heads * -(-queries // share)
        return Work(items, share * length * (features // 2 + 16), self._variant(node), [share])

    def emit(self, k: Writer, variant: Any, out: Array, moments: Array, *inputs: Array) -> None:
        t, b, (share,) = _Tiles(k, variant, inputs), k.b, k.numbers
        width, panels = t.width, share // t.width
        q, mixed = (k.scratch(t.dtype, panels, n + ROWS, width) for n in (t.features, t.outputs))
        keys, values = t.zeros(KEYS, t.features), t.zeros(KEYS, t.outputs)
        scores, fading = t.zeros(KEYS, width), k.scratch(t.dtype, width)
        peaks, totals = (k.scratch(t.dtype, share) for _ in range(2))
        with k.items() as item:
            head, block = divmod(item, t.queries.rounded_up(share) // share)
            t.enter(head)
            end = t.begin(block * share, share)
            with k.loop(0, t.count, width) as j:
                count = (t.count - j).min(width)
                t.copy(
                    keys, t.q[t.at].ahead((t.first + j) * t.q.strides[2]), count, t.features, True
                )
                q[j // width].clear(t.features * width)
                k.transpose(q[j // width], keys, count, t.features)
                mixed[j // width].clear((t.outputs + ROWS) * width)
                with b.lanes(width):
                    peaks[j].store(-math.inf)
                    totals[j].store(0)
            with k.loop(0, end, KEYS) as start:
                whole = (end - start).min(KEYS)
                for to, source in ((keys, t.keys), (values, t.values)):
                    t.copy(
                        to, t.shared(source).ahead(start * source.strides[2]), whole, source.dims[3]
                    )
                with k.loop(0, t.count, width) as j:
                    count = whole.min(t.first + j + width - start) if t.is_causal else whole
                    with k.when(count > 0):
                        t.product(scores, keys, q[j // width], count, width, t.features)
                        with b.lanes(width):
                            fading.store(_weigh(t, scores, start, count, j, peaks[j], totals[j]))
                        t.product(
                            mixed[j // width], values.T, scores, t.outputs, width, count, fading
                        )
            with k.loop(0, t.count, width) as j:
                count, panel = (t.count - j).min(width), mixed[j // width]
                with b.lanes(width):
                    peak, total = peaks[j].load(), totals[j].load()
                    part = 1.0 / (total if t.is_plain else b.select(total == 0, 1.0, total))
                    with k.loop(0, t.outputs) as n:
                        panel[n].store(panel[n].load() * part)
                    # Apart, since the log of a total would be lost beside a peak of -1e9.
                    for number, value in enumerate((b.select(peak == -math.inf, 0.0, peak), part)):
                        fading.store(value)
                        moments[(*t.at, number)].ahead(t.first + j).copy(fading, count)
                k.transpose(_of_head(out, t, t.first + j), panel, t.outputs, count)


def _queries_for_an_item(heads: int, queries: int, threads: int) -> int:
    most = min(max(heads * queries // (4 * threads), 1), queries, _SHARING)
    return -(-most // QUERIES) * QUERIES


def _weigh(
    t: _Tiles, scores: Array, start: Int, count: Int, column: Int, peaks: Array, totals: Array
) -> Lanes:
    """Turn a panel's scores to weights, and give what the new peaks make of the earlier ones."""
    k, b = t.k, t.k.b
    peak, total = k.variable(before := peaks.load()), k.variable(0, t.dtype)
    with k.loop(0, count) as n:
        scores[n].store(score := t.masked(scores[n].load(), start + n, column))
        peak.set(b.select(score > peak.get(), score, peak.get()))
    shift = b.select(peak.get() == -math.inf, 0.0, peak.get())
    with k.loop(0, count) as n:
        weight = exp_of_negative(b, scores[n].load() - shift)
        total.set(total.get() + weight)
        scores[n].store(*t.dropped(start + n, column, weight))
    fading = exp_of_negative(b, before - shift)
    totals.store(b.multiply_add(totals.load(), fading, total.get()))
    peaks.store(peak.get())
    return fading


def _of_head(x: Array, t: _Tiles, first: Index) -> Array:
    """The rows from `first` on, in an array of [batch, length, heads, features]."""
    rows = x[t.at[0], first, t.at[1]]
    rows.strides = x.strides[1], 1
    return rows


class Backward(_Attention):
    """An item is a head, whose keys and values get gradients of their own."""

    first = 3

    def work_of(self, node: Node, threads: int) -> Work:
        (batch, heads, queries, features), length = node.inputs[3].dims, node.inputs[4].dims[2]
        return Work(batch * heads, queries * length * (features + 16), self._variant(node))

    def emit(self, k: Writer, variant: Any, *arrays: Array) -> None:
        to_q, to_keys, to_values, g, out, moments = arrays[:6]
        t, b = _Tiles(k, variant, arrays[6:]), k.b
        features, outputs = t.features.rounded_up(t.width), t.outputs.rounded_up(t.width)
        keys, key_grads = t.zeros(t.length, features), t.zeros(t.length, features)
        values, value_grads = t.zeros(t.length, outputs), t.zeros(t.length, outputs)
        q_rows, g_rows = t.zeros(QUERIES, features), t.zeros(QUERIES, outputs)
        q, q_grads, grads = (t.zeros(n, QUERIES) for n in (t.features, t.features, t.outputs))
        weights, slopes, means = t.zeros(KEYS, QUERIES), t.zeros(KEYS, QUERIES), t.zeros(1, QUERIES)
        with k.items() as head:
            t.enter(head)
            t.copy(keys, t.shared(t.keys), t.length, t.features)
            t.copy(values, t.shared(t.values), t.length, t.outputs)
            key_grads.clear(t.length * features)
            value_grads.clear(t.length * outputs)
            with k.loop(0, t.queries, QUERIES) as first:
                end = t.begin(first)
                t.copy(
                    q_rows,
                    t.q[t.at].ahead(first * t.q.strides[2]),
                    t.count,
                    t.features,
                    scaled=True,
                )
                t.copy(g_rows, _of_head(g, t, first), t.count, t.outputs)
                k.transpose(q, q_rows, t.count, t.features)
                k.transpose(grads, g_rows, t.count, t.outputs)
                with k.loop(0, t.count) as i:  # the mean of the weights' gradients, by weight
                    with b.lanes(t.width):
                        total = k.variable(0, t.dtype)
                    for j in k.vectors(t.outputs, t.width):
                        result = _of_head(out, t, first)[i].ahead(j).load()
                        total.set(b.multiply_add(g_rows[i].ahead(j).load(), result, total.get()))
                    with b.lanes(t.width):
                        mean = k.across(total.get(), operator.add)
                    means[0, i].store(mean)
                q_grads.clear(t.features * QUERIES)
                with k.loop(0, end, KEYS) as start:
                    count = (end - start).min(KEYS)
                    some_keys = keys.ahead(start * features)
                    t.product(weights, some_keys, q, count, t.columns, t.features)
                    t.product(
                        slopes, values.ahead(start * outputs), grads, count, t.columns, t.outputs
                    )
                    with k.loop(0, t.columns, t.width) as j, b.lanes(t.width):
                        peak, share = (t.real(moments[(*t.at, n)], j) for n in range(2))
                        with k.loop(0, count) as n:
                            score = t.masked(weights[n, j].load(), start + n, j)
                            weight = exp_of_negative(b, score - peak) * share
                            kept, slope = t.dropped(start + n, j, weight, slopes[n, j].load())
                            weights[n, j].store(kept)
                            slope = weight * (slope - means[0, j].load())
                            if t.filling:
                                slope = b.select(t.mask_at(start + n, j), slope, 0.0)
                            slopes[n, j].store(slope)
                    for to, left, right, size in (
                        (value_grads, weights, g_rows, outputs),
                        (key_grads, slopes, q_rows, features),
                    ):
                        t.product(
                            to.ahead(start * size), left, right, count, size, t.count, adds=True
                        )
                    t.product(q_grads, some_keys.T, slopes, t.features, t.columns, count, adds=True)
                t.copy(q_grads, q_grads, t.features, t.columns, scaled=True)
                k.transpose(_of_head(to_q, t, first), q_grads, t.features, t.count)
            t.copy(_of_head(to_keys, t, 0), key_grads, t.length, t.features)
            t.copy(_of_head(to_values, t, 0), value_grads, t.length, t.outputs)


Forward("attention")
Backward("attention_gradients")
