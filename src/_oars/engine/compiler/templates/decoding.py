"""Attention for a few queries against a long cache, which streams once.

Lanes lie along the features. The queries that share a head of keys and values are taken together.
Arrays are as in `attention.py`.
"""

import math
from operator import add
from typing import Any

from _oars.engine.compiler.templates.base import Template, Work
from _oars.engine.compiler.templates.writer import Array, Int, Writer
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
        (options, height, features, outputs), b = variant, k.b
        q, keys, values, scale, *masking = inputs
        dtype, (_, heads, queries, _), length = out.dtype, q.dims, keys.dims[2]
        width = k.width(dtype, 1)
        scaled, mixed = (
            k.scratch(dtype, height, features),
            k.scratch(dtype, height, outputs + width),
        )
        scores = k.scratch(dtype, height, length + width)

        def parts(size: int) -> list[tuple[int, Any]]:
            """Where each vector starts, and its count of lanes if it is not whole."""
            return [(n, str(size - n) if size - n < width else None) for n in range(0, size, width)]

        def load(row: Array, start: int, count: str | None) -> Lanes:
            with b.lanes(width, count):
                return row.ahead(start).load()

        def masked(score: Lanes, at: tuple[Int, ...], key: Int) -> Lanes:
            if masking:
                with b.lanes(width, str(length - key)):
                    mask = masking[-1][at].ahead(key).load()
                hidden = masking[0].splat() if len(masking) > 1 else -math.inf
                is_bool = masking[-1].dtype is dtypes.bool
                score = b.select(mask, score, hidden) if is_bool else score + mask
            end = length.min(at[2] + 1) if options.is_causal else length
            return b.select(b.lane_numbers(I32) < k.spread(end - key).to(I32), score, -math.inf)

        with k.items() as item:
            rows = []  # each query's batch, head and position
            for n in range(height):
                head, position = divmod(item * height + n, queries)
                rows.append((*divmod(head, heads), position))
            shared = rows[0][0], rows[0][1] // (heads // keys.dims[1])
            for n, at in enumerate(rows):
                for start, count in parts(features):
                    with b.lanes(width, count):
                        scaled[n].ahead(start).store(q[at].ahead(start).load() * scale.splat())
            with k.loop(0, length) as key:
                _fetch(k, keys[(*shared, key + _AHEAD)], features)
                with b.lanes(width):
                    sums = [b.constant(0, dtype.numpy)] * height
                    for part in parts(features):
                        vector = load(keys[(*shared, key)], *part)
                        sums = [
                            b.multiply_add(vector, load(scaled[n], *part), total)
                            for n, total in enumerate(sums)
                        ]
                    sums = [k.across(total, add) for total in sums]
                for n, total in enumerate(sums):
                    scores[n].ahead(key).store(total)
            shares = []
            for n, at in enumerate(rows):
                with b.lanes(width):
                    peak, total = k.variable(-math.inf, dtype), k.variable(0, dtype)
                    with k.loop(0, length, width) as key:
                        place = scores[n].ahead(key)
                        place.store(score := masked(place.load(), at, key))
                        peak.set(b.select(score > peak.get(), score, peak.get()))
                    top = k.across(peak.get(), lambda x, y: b.select(x > y, x, y))
                top = b.select(top == -math.inf, 0.0, top)
                with b.lanes(width):
                    with k.loop(0, length, width) as key:
                        place = scores[n].ahead(key)
                        place.store(weight := exp_of_negative(b, place.load() - b.splat(top)))
                        total.set(total.get() + weight)
                    whole = k.across(total.get(), add)
                shares.append(
                    1.0 / (whole if options.is_plain else b.select(whole == 0, 1.0, whole))
                )
                for number, value in enumerate((top, shares[-1])):
                    moments[at[0], at[1], number, at[2]].store(value)
            mixed.clear(height * (outputs + width))
            vectors, together = parts(outputs), min(_TOTALS // height, 8)
            with k.loop(0, length, _KEYS) as first, b.lanes(width):
                for some in (vectors[n : n + together] for n in range(0, len(vectors), together)):
                    totals = [[k.variable(0, dtype) for _ in rows] for _ in some]
                    with k.loop(first, length.min(first + _KEYS)) as key:
                        if not some[0][0]:
                            _fetch(k, values[(*shared, key + _AHEAD)], outputs)
                        weights = [scores[n].ahead(key).splat() for n in range(height)]
                        for part, column in zip(some, totals):
                            vector = load(values[(*shared, key)], *part)
                            for weight, each in zip(weights, column):
                                each.set(b.multiply_add(weight, vector, each.get()))
                    for (start, _), column in zip(some, totals):
                        for n, each in enumerate(column):
                            mixed[n].ahead(start).store(mixed[n].ahead(start).load() + each.get())
            for n, (at, share) in enumerate(zip(rows, shares)):
                for start, count in vectors:
                    with b.lanes(width, count):
                        value = mixed[n].ahead(start).load() * b.splat(share)
                        out[at[0], at[2], at[1]].ahead(start).store(value)


def _fetch(k: Writer, row: Array, size: int) -> None:
    for start in range(0, size, 64 // row.dtype.itemsize):
        k.prefetch(row.ahead(start))


decoding = Decoding("decoding")
