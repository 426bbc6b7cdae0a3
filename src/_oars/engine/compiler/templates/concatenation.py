"""Copies each part to its place. A fused kernel would test every element against every part."""

import math

from _oars.engine.compiler.templates.base import Template, Work, around, memory_order, reshaped
from _oars.engine.compiler.templates.writer import Array, Writer
from _oars.engine.core.primitive import Spec
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph

_SHORT = 8  # elements; fewer are not worth a call of memcpy
_FIELDS = 5  # of a matrix, in the table


class Concatenation(Template):
    """Of matrices, side by side. An item is an element of the result."""

    takes_any_number = True

    def prepare(self, graph: ArrangedGraph, node: Node, *parts: Node) -> Node:
        axis, order, matrices = node.params["axis"], memory_order(parts[0]), []
        for part in parts:
            x, rows, inner, restored = around(graph, part, axis, order)
            matrices.append(reshaped(graph, x, rows, part.dims[axis] * inner))
        spec = Spec((rows, node.dims[axis] * inner), node.dtype)
        return restored(self.call(graph, spec, *matrices), node.dims[axis])

    def work_of(self, node: Node, threads: int) -> Work:
        return Work(math.prod(node.dims), 2, numbers=[len(node.inputs)], grain=64)

    def emit(self, k: Writer, variant: None, y: Array, first: Array) -> None:
        width, column = y.dims[1], k.counter(0)
        rows = k.first // width, (k.last - 1) // width + 1
        with k.loop(1, k.numbers[0] + 1) as n:
            part, left = k.array(y.dtype, 2, n, n * _FIELDS), column.get()
            column.set(left + part.dims[1])
            with k.loop(*rows) as row:
                corner = row * width + left
                start, stop = (k.first - corner).max(0), (k.last - corner).min(part.dims[1])
                is_run = part.strides[1].equals(1) & (stop - start >= _SHORT)
                with k.when(is_run):
                    y.ahead(corner + start).copy(part[row, start], stop - start)
                with k.when(~is_run), k.loop(start, stop) as j:
                    y.ahead(corner + j).copy(part[row, j])


Concatenation("concatenate")
