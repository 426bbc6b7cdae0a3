"""Running sums and products, in double precision and in the reference's order."""

from collections.abc import Callable
from operator import add, mul
from typing import Any

from _oars.engine.compiler.templates.base import (
    Template,
    Work,
    around,
    dense,
    is_real,
    memory_order,
    reshaped,
)
from _oars.engine.compiler.templates.writer import LINES, Array, Writer
from _oars.engine.core.primitive import Spec
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph

_COLUMNS = 512  # whose totals stay in the first-level cache


class Scan(Template):
    """Along the middle axis of [outer, size, inner]."""

    def __init__(self, matches: str, combine: Callable[[Any, Any], Any], identity: float) -> None:
        super().__init__(matches)
        self._combine, self._identity = combine, identity

    def prepare(self, graph: ArrangedGraph, node: Node, x: Node) -> Node | None:
        if not is_real(x.dtype):
            return None
        size = x.dims[node.params["axis"]]
        x, outer, inner, restored = around(graph, x, node.params["axis"], memory_order(x))
        x = reshaped(graph, x, outer, size, inner)  # a gradient's is reversed, and stays so
        if inner != 1 and x.strides[2] != 1:
            x = dense(graph, x, *x.dims)
        return restored(self.call(graph, Spec(x.dims, x.dtype), x), size)

    def work_of(self, node: Node, threads: int) -> Work:
        outer, size, inner = node.dims
        if inner == 1:
            return Work(outer, 4 * size, False, grain=LINES)
        blocks = -(-inner // _COLUMNS)
        return Work(outer * blocks, 4 * size * inner // blocks, True)

    def emit(self, k: Writer, is_wide: bool, y: Array, x: Array) -> None:
        (_, size, inner), wide = x.dims, x.dtype.wide
        if not is_wide:
            for lines in k.lines(k.first, k.last):
                totals = [k.variable(self._identity, wide) for _ in lines]
                with k.loop(0, size) as n:
                    values = [x[line, n].load(wide) for line in lines]
                    for line, total, value in zip(lines, totals, values):
                        total.set(self._combine(total.get(), value))
                        y[line].ahead(n).store(total.get())
            return
        running, width = k.scratch(wide, _COLUMNS), k.width(wide, 4)
        with k.items() as item:
            line, block = divmod(item, inner.rounded_up(_COLUMNS) // _COLUMNS)
            start = block * _COLUMNS
            count = (inner - start).min(_COLUMNS)
            with k.loop(0, count, width) as j, k.b.lanes(width):
                running[j].store(self._identity)
            with k.loop(0, size) as n:
                for j in k.vectors(count, width):
                    value = self._combine(running[j].load(), x[line, n].ahead(start + j).load(wide))
                    running[j].store(value)
                    y[line, n].ahead(start + j).store(value)


Scan("cumulative_sum", add, -0.0)
Scan("cumulative_product", mul, 1)
