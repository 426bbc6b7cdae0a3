"""Attention for a few queries against a long cache, which streams once.

Lanes lie along the features. The queries that share a head of keys and values are taken together.
Arrays are as in `attention.py`.
"""

import math
from operator import add
from typing import Any

from _oars.engine.compiler.templates.base import Template, Work
from _oars.engine.compiler.templates.writer import Array, Index, Int, Writer
from _oars.engine.core import dtypes
from _oars.engine.core.lanes import I32, Lanes
from _oars.engine.graph.graph import Node
from _oars.engine.vector_math.exponential import exp_of_negative

MOST_FEATURES = 256  # since the code is written out for their count
_TOTALS = 12  # registers
_KEYS = 64  # whose values stay in the first-level cache
_AHEAD = 8  # keys


class Decoding(Template):
    def work_of(self, node: Node, threads: int) -> Work:
        q, keys, values = node.inputs[:3]
        heads, sharing = q.dims[0] * keys.dims[1], q.dims[1] // keys.dims[1] * q.dims[2]
        fits = (n for n in (4, 3, 2) if not sharing % n and heads * (sharing // n) >= threads)
        height, sizes = next(fits, 1), (int(q.dims[3]), int(values.dims[3]))
        variant = node.params["options"], height, *sizes
        return Work(heads * (sharing // height), keys.dims[2] * height * sum(sizes) * 2, variant)

    def emit(self, k: Writer, variant: Any, out: Array, moments: Array, *inputs: Array) -> None:
        rows = _Rows(k, variant, *inputs)
        with k.items() as item:
            rows.enter(item)
            rows.score()
            shares = [rows.weigh(n, moments) for n in range(rows.height)]
            rows.mix()
            for n, (batch, head, position) in enumerate(rows.places):
                rows.scale(out[batch, position, head], rows.mixed[n], rows.outputs, shares[n])


class _Rows:
    """The queries of one item."""

    def __init__(
        self, k: Writer, variant: Any, q: Array, keys: Array, values: Array, *numbers: Array
    ) -> None:
        self.k, self.b, self.q, self.keys, self.values = k, k.b, q, keys, values
        self.options, self.height, self.features, self.outputs = variant
        self.factor, *self.masking = numbers
        self.dtype, self.length = self.factor.dtype, keys.dims[2]
        self.width = k.width(self.dtype, 1)
        self.scaled, self.scores, self.mixed = (
            k.scratch(self.dtype, self.height, size + self.width)
            for size in (self.features, self.length, self.outputs)
        )

    def _vectors(self, size: int) -> list[tuple[int, str | None]]:
        """Where each starts, and its count of lanes if it is not whole."""
        starts = range(0, size, self.width)
        return [(n, str(size - n) if size - n < self.width else None) for n in starts]

    def _load(self, row: Array, start: Index, count: str | None) -> Lanes:
        with self.b.lanes(self.width, count):
            return row.ahead(start).load()

    def _row(self, cache: Array, key: Int, fetched: int) -> Array:
        """It also asks for so many elements of a later one."""
        for start in range(0, fetched, 64 // cache.dtype.itemsize):
            self.k.prefetch(cache[(*self.shared, key + _AHEAD)].ahead(start))
        return cache[(*self.shared, key)]

    def scale(self, to: Array, row: Array, size: int, factor: Lanes) -> None:
        for start, count in self._vectors(size):
            with self.b.lanes(self.width, count):
                to.ahead(start).store(row.ahead(start).load() * self.b.splat(factor))

    def enter(self, item: Int) -> None:
        _, heads, queries, _ = self.q.dims
        self.places = []  # each query's batch, head and position
        for n in range(self.height):
            head, position = divmod(item * self.height + n, queries)
            self.places.append((*divmod(head, heads), position))
            self.scale(self.scaled[n], self.q[self.places[n]], self.features, self.factor.load())
        self.shared = self.places[0][0], self.places[0][1] // (heads // self.keys.dims[1])

    def score(self) -> None:
        with self.k.loop(0, self.length) as key:
            row = self._row(self.keys, key, self.features)
            with self.b.lanes(self.width):
                sums = [self.b.constant(0, self.dtype.numpy)] * self.height
                for part in self._vectors(self.features):
                    vector = self._load(row, *part)
                    sums = [
                        self.b.multiply_add(vector, self._load(self.scaled[n], *part), total)
                        for n, total in enumerate(sums)
                    ]
                sums = [self.k.across(total, add) for total in sums]
            for n, total in enumerate(sums):
                self.scores[n].ahead(key).store(total)

    def _masked(self, scores: Lanes, place: tuple[Int, ...], key: Int) -> Lanes:
        b = self.b
        if self.masking:
            *filling, masks = self.masking
            mask = self._load(masks[place], key, str((self.length - key).min(self.width)))
            hidden = filling[0].splat() if filling else -math.inf
            scores = b.select(mask, scores, hidden) if masks.dtype is dtypes.bool else scores + mask
        end = self.length.min(place[2] + 1) if self.options.is_causal else self.length
        return b.select(b.lane_numbers(I32) < self.k.spread(end - key).to(I32), scores, -math.inf)

    def weigh(self, n: int, moments: Array) -> Lanes:
        """Turn a query's scores to weights, and give what their total makes each one's share."""
        k, b, row, place = self.k, self.b, self.scores[n], self.places[n]
        with b.lanes(self.width):
            peaks, totals = k.variable(-math.inf, self.dtype), k.variable(0, self.dtype)
            with k.loop(0, self.length, self.width) as key:
                row.ahead(key).store(scores := self._masked(row.ahead(key).load(), place, key))
                peaks.set(b.select(scores > peaks.get(), scores, peaks.get()))
            peak = k.across(peaks.get(), lambda x, y: b.select(x > y, x, y))
        peak = b.select(peak == -math.inf, 0.0, peak)
        with b.lanes(self.width):
            with k.loop(0, self.length, self.width) as key:
                weights = exp_of_negative(b, row.ahead(key).load() - b.splat(peak))
                row.ahead(key).store(weights)
                totals.set(totals.get() + weights)
            total = k.across(totals.get(), add)
        share = 1.0 / (total if self.options.is_plain else b.select(total == 0, 1.0, total))
        for number, value in enumerate((peak, share)):
            moments[place[0], place[1], number, place[2]].store(value)
        return share

    def mix(self) -> None:
        k, rows = self.k, range(self.height)
        self.mixed.clear(self.height * (self.outputs + self.width))
        vectors, together = self._vectors(self.outputs), min(_TOTALS // self.height, 8)
        with k.loop(0, self.length, _KEYS) as first, self.b.lanes(self.width):
            for start in range(0, len(vectors), together):
                some = vectors[start : start + together]
                totals = [[k.variable(0, self.dtype) for _ in rows] for _ in some]
                with k.loop(first, self.length.min(first + _KEYS)) as key:
                    row = self._row(self.values, key, 0 if start else self.outputs)
                    weights = [self.scores[n].ahead(key).splat() for n in rows]
                    for part, column in zip(some, totals):
                        vector = self._load(row, *part)
                        for weight, total in zip(weights, column):
                            total.set(self.b.multiply_add(weight, vector, total.get()))
                for (at, _), column in zip(some, totals):
                    for n, total in enumerate(column):
                        self.mixed[n].ahead(at).store(self.mixed[n].ahead(at).load() + total.get())


decoding = Decoding("decoding")
