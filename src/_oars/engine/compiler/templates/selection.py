"""The first few elements of each row in sorted order, as for `topk`.

A first pass takes the least key of each of some groups of elements. With k groups at or below it, a
key bounds the k-th least. So the second pass has few elements to insert into its sorted list.
"""

import numpy as np

from _oars.engine.compiler.templates.base import Template, Work, around, dense, is_real
from _oars.engine.compiler.templates.writer import Array, Int, Writer
from _oars.engine.core import dtypes
from _oars.engine.core.dtypes import DType
from _oars.engine.core.lanes import Lanes
from _oars.engine.core.primitive import Spec
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph, moved_last

MOST = 128  # elements to take; for more, NumPy's partition is quicker


def _keys(k: Writer, elements: Array, kind: DType, descending: bool) -> Lanes:
    """Integers in the order of the elements, with one for both zeros and one for every NaN."""
    x, highest = elements.load(), int(np.iinfo(kind.numpy).max)
    if x.is_float:
        bits = x.view(kind.numpy)
        sign = bits >> (8 * kind.itemsize - 1)
        x = k.b.select(x != x, highest, ((bits & highest) ^ sign) - sign)
    return ~x.to(kind.numpy) if descending else x.to(kind.numpy)


class Selection(Template):
    def prepare(self, graph: ArrangedGraph, node: Node, x: Node) -> Node | None:
        axis, count = node.params["axis"], node.params["count"]
        if not is_real(x.dtype) or count > MOST:
            return None
        x, rows, _, restored = around(graph, x, axis, moved_last(axis, len(x.dims)))
        x, spec = dense(graph, x, rows, x.dims[-1]), Spec((rows, count), dtypes.int64)
        return restored(self.call(graph, spec, x, descending=node.params["descending"]), count)

    def work_of(self, node: Node, threads: int) -> Work:
        rows, count = node.dims
        return Work(rows, 4 * node.inputs[0].dims[1] + 200 * count, node.params["descending"])

    def emit(self, k: Writer, descending: bool, order: Array, x: Array) -> None:
        count, kind = order.dims[1], dtypes.int64 if x.dtype.itemsize == 8 else dtypes.int32
        width = k.width(kind)
        least, best = k.scratch(kind, (2 * count).rounded_up(width)), k.scratch(dtypes.int64, count)
        with k.items() as row:
            limit, filled = (
                k.counter(self._bound(k, x[row], least, count, descending)),
                k.counter(0),
            )
            for start in k.vectors(x.dims[1], width):
                keys = _keys(k, x[row].ahead(start), kind, descending)
                found = k.counter(k.bits(keys <= k.spread(limit.get()).to(kind.numpy)))
                with k.b.lanes(1), k.as_long_as(lambda: found.get() > 0):  # noqa: B023
                    position = start + k.lowest_bit(found.get())
                    found.set(found.get() & (found.get() - 1))
                    key = k.scalar(_keys(k, x[row].ahead(position), kind, descending))
                    with k.when((filled.get() < count) | (key < best[count - 1].get())):
                        _insert(k, best, order[row], filled.get().min(count - 1), key, position)
                        filled.set((filled.get() + 1).min(count))
                        with k.when(filled.get().equals(count)):
                            lowest = int(np.iinfo(kind.numpy).min)
                            limit.set(best[count - 1].get().max(lowest + 1) - 1)

    def _bound(self, k: Writer, row: Array, least: Array, count: Int, descending: bool) -> Int:
        (groups,), width = least.dims, k.width(least.dtype)
        highest = int(np.iinfo(least.dtype.numpy).max)
        with k.loop(0, groups, width) as j, k.b.lanes(width):
            least[j].store(highest)
        with k.loop(0, row.dims[0] - groups + 1, groups) as start:  # noqa: SIM117
            with k.loop(0, groups, width) as j, k.b.lanes(width):
                keys, old = _keys(k, row.ahead(start + j), least.dtype, descending), least[j].load()
                least[j].store(k.b.select(keys < old, keys, old))
        bound = k.counter(highest)
        with k.loop(0, groups) as group:
            below = k.counter(0)
            with k.loop(0, groups, width) as j, k.b.lanes(width):
                below.set(
                    below.get() + k.count_bits(k.bits(least[j].load() <= least[group].splat()))
                )
            key = (below.get() >= count).choose(k.scalar(least[group].load()), highest)
            bound.set(bound.get().min(key))
        return bound.get()


def _insert(k: Writer, keys: Array, positions: Array, end: Int, key: Int, position: Int) -> None:
    """Into the sorted list before `end`, after its equals."""
    at = k.counter(end)
    with k.as_long_as(lambda: (at.get() > 0) & (keys[(at.get() - 1).max(0)].get() > key)):
        here = at.get()
        keys[here].copy(keys[here - 1])
        positions.ahead(here).copy(positions.ahead(here - 1))
        at.set(here - 1)
    keys[at.get()].set(key)
    positions.ahead(at.get()).set(position)


Selection("argsort")
