"""A few rows times a large matrix, which streams once in the order in which it lies.

Memory is the limit, so the matrix is neither packed nor widened beforehand.
"""

import math
from operator import add
from typing import Any

from _oars.engine import prims
from _oars.engine.compiler import memory
from _oars.engine.compiler.templates.base import Template, Work, dense, reshaped
from _oars.engine.compiler.templates.writer import Array, Writer
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Spec
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph

_MOST_ROWS = 4
_FEWEST = 1 << 16  # elements of the matrix
_CACHED_BYTES = 1 << 20  # up to which a weight's panels are quicker still
_COLUMNS = 2048  # whose totals stay in the first-level cache
_BLOCK, _MOST_BLOCKS = 1 << 15, 8  # elements that repay a row of partial sums
_AHEAD = 4096  # bytes


def _before_rounding(graph: ArrangedGraph, w: Node) -> Node | None:
    """The float32 matrix that `auto_cast` has made it from, which can be rounded as it streams."""
    if w.primitive is prims.transpose:
        source = _before_rounding(graph, w.inputs[0])
        return source and graph.call(prims.transpose, [source], w.params)
    is_rounded = w.primitive is prims.convert and w.dtype.is_half
    source = w.inputs[0] if is_rounded and w.inputs[0].dtype is dtypes.float32 else None
    return source if source and source.strides == w.strides else None


class Streaming(Template):
    """Its result is [blocks of the depth, rows, columns], which the plan then adds up."""

    def prepare(self, graph: ArrangedGraph, node: Node, x: Node, w: Node) -> Node | None:
        if len(w.dims) != 2 or not w.dtype.is_floating_point or w.size < _FEWEST:
            return None
        rows, (depth, columns) = math.prod(x.dims[:-1]), w.dims
        is_cached = w in graph.frozen and not w.dtype.is_half and w.bytes <= _CACHED_BYTES
        if rows > _MOST_ROWS or is_cached or min(w.dims) < 64 or 1 not in w.strides:
            return None
        dtype = dtypes.float32 if w.dtype.is_half else w.dtype
        x = x if x.dtype is dtype else graph.call(prims.convert, [x], {"dtype": dtype})
        rounds_to = None
        if w not in graph.frozen and (source := _before_rounding(graph, w)):
            rounds_to, w = w.dtype, source
        blocks = 1
        if w.strides[1] == 1:
            strips = -(-columns // _COLUMNS)
            blocks = max(min(w.size // _BLOCK, _MOST_BLOCKS) // strips // 2 * 2, 1)
        total = self.call(
            graph,
            Spec((blocks, rows, columns), dtype),
            dense(graph, x, rows, depth),
            w,
            rounds_to=rounds_to,
        )
        total = total if blocks == 1 else graph.call(prims.reduce_sum, [total], {"axes": (0,)})
        if dtype is not node.dtype:
            total = graph.call(prims.convert, [total], {"dtype": node.dtype})
        return reshaped(graph, total, *node.dims)

    def work_of(self, node: Node, threads: int) -> Work:
        (blocks, rows, columns), w = node.dims, node.inputs[1]
        rounds_to = node.params["rounds_to"]
        if w.strides[1] != 1:
            return Work(columns, 2 * w.dims[0], (int(rows), False, rounds_to))
        strips = -(-columns // _COLUMNS)
        width = -(-columns // (strips * 64)) * 64
        height = -(-w.dims[0] // blocks)
        strips = -(-columns // width)
        return Work(
            blocks * strips,
            2 * height * width,
            (int(rows), True, rounds_to),
            (strips, width, height),
        )

    def emit(self, k: Writer, variant: Any, y: Array, x: Array, w: Array) -> None:
        rows, is_by_rows, rounds_to = variant

        def load(line: Array) -> Any:
            return memory.rounded(k.b, line.load(), rounds_to) if rounds_to else line.load()

        (self._by_rows if is_by_rows else self._by_columns)(k, range(rows), load, y, x, w)

    @staticmethod
    def _by_rows(k: Writer, rows: range, load: Any, y: Array, x: Array, w: Array) -> None:
        """Each line of the matrix is scaled, and added to the totals."""
        (strips, columns, height), b, width = k.numbers, k.b, 64 // w.dtype.itemsize
        with k.items() as item:
            block, strip = divmod(item, strips)
            start, first = strip * columns, (block * height).min(w.dims[0])
            count, last = (w.dims[1] - start).min(columns), (first + height).min(w.dims[0])
            ahead = (count * w.dtype.itemsize + _AHEAD - 1) // (count * w.dtype.itemsize)
            totals = [y[block, row].ahead(start) for row in rows]
            for total in totals:
                total.clear(count)
            with k.loop(first, last) as n:
                factors = [x[row].ahead(n).load() for row in rows]
                for j in k.vectors(count, width):
                    k.prefetch(w[n + ahead].ahead(start + j))
                    value = load(w[n].ahead(start + j))
                    for total, factor in zip(totals, factors):
                        place = total.ahead(j)
                        place.store(b.multiply_add(b.splat(factor), value, place.load()))

    @staticmethod
    def _by_columns(k: Writer, rows: range, load: Any, y: Array, x: Array, w: Array) -> None:
        """Each line of the matrix gives one result for each row."""
        b, width = k.b, 64 // w.dtype.itemsize * (2 if w.dtype.itemsize > 2 else 1)
        with k.items() as column:
            with b.lanes(width):
                totals = [k.variable(0, y.dtype) for _ in rows]
            for n in k.vectors(w.dims[0], width):
                line = w.T[column].ahead(n)
                for offset in range(0, width, 64 // w.dtype.itemsize):
                    k.prefetch(line.ahead(offset + _AHEAD // w.dtype.itemsize))
                value = load(line)
                for row, total in zip(rows, totals):
                    total.set(b.multiply_add(x[row].ahead(n).load(), value, total.get()))
            for row, total in zip(rows, totals):
                with b.lanes(width):
                    whole = k.across(total.get(), add)
                y[0, row].ahead(column).store(whole)


Streaming("matmul")
