"""A few rows times a weight in 8 or 4 bits, which streams once and is widened in registers.

The weight has the layout that `ops/nn/quantized.py` describes. Each lane takes 32 bits of it, and
shifts one level after another out of them. The rows are put in that order beforehand.
"""

from typing import Any

from _oars.engine.compiler.templates.base import Template, Work, dense, reshaped
from _oars.engine.compiler.templates.writer import Array, Writer
from _oars.engine.core import dtypes
from _oars.engine.core.lanes import F32
from _oars.engine.core.primitive import Spec
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph

_ROWS = 4  # that share the widening
_AHEAD = 1024  # words of 32 bits


class QuantizedProduct(Template):
    """An item is the columns that share a tile."""

    def prepare(self, graph: ArrangedGraph, node: Node, x: Node, w: Node, scales: Node) -> Any:
        if x.dtype is not dtypes.float32:
            return None
        (rows, depth), bits = x.dims, node.params["options"]
        x = reshaped(graph, x, rows, depth // 64, bits // 2, 16 // bits, 4, 2)
        x = graph.transposed(x, (0, 1, 5, 3, 2, 4))
        x = dense(graph, x, rows, depth // 64, 32 // bits, 2 * bits)
        w = dense(graph, w, w.dims[0] // 2, depth // 64, 128)
        return self.call(graph, Spec(node.dims, node.dtype), x, w, scales, bits=bits)

    def work_of(self, node: Node, threads: int) -> Work:
        x, w, scales = node.inputs
        variant = node.params["bits"], 1 if x.dims[0] == 1 else _ROWS, scales.dims[0] != 1
        return Work(w.dims[0], w.dims[1] * 128 * x.dims[0], variant)

    def emit(self, k: Writer, variant: Any, y: Array, x: Array, w: Array, scales: Array) -> None:
        (bits, height, is_grouped), b, count = variant, k.b, x.dims[0]
        fields, lanes = 16 // bits, 2 * bits
        width = min(k.width(dtypes.float32, 1), lanes)
        signs = sum(1 << bit for bit in range(bits - 1, 32, bits))
        with k.items() as item, k.loop(0, count, height) as first:
            rows = [(first + n).min(count - 1) for n in range(height)]
            columns = [item * fields + n for n in range(fields)]
            with b.lanes(width):
                totals = [[k.variable(0, y.dtype) for _ in rows] for _ in columns]
            with k.loop(0, w.dims[1]) as tile, b.lanes(width):
                words = Array(k, dtypes.int32, w[item, tile].pointer, (), ())
                for start in (0, 16):
                    k.prefetch(words.ahead(_AHEAD + start))
                for n, (column, sums) in enumerate(zip(columns, totals)):
                    for start in range(0, lanes, width):
                        raw = words.ahead(n * lanes + start).load() ^ signs
                        parts = [b.constant(0, F32)] * height
                        for field in range(32 // bits):
                            level = (raw << 32 - bits * (field + 1) >> 32 - bits).to(F32)
                            values = [x[row, tile].ahead(field * lanes + start) for row in rows]
                            parts = [
                                b.multiply_add(level, value.load(), part)
                                if field
                                else level * value.load()
                                for value, part in zip(values, parts)
                            ]
                        for total, part in zip(sums, parts):
                            if is_grouped:
                                scale = scales[tile, column].splat(y.dtype)
                                total.set(b.multiply_add(part, scale, total.get()))
                            else:
                                total.set(total.get() + part)
                        b.settle(*(total.get() for total in sums))
            for column, sums in zip(columns, totals):
                for row, total in zip(rows, sums):
                    with b.lanes(width):
                        whole = k.across(total.get(), lambda a, b: a + b)
                    y[row, column].store(
                        whole if is_grouped else whole * scales[0, column].load(y.dtype)
                    )


QuantizedProduct("quantized_product")
