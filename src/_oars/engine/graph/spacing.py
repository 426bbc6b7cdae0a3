"""Lowers `place_spaced`, the gradient of a strided window, as in pooling.

A kernel cannot divide a position by a step. But with each stepped axis split in two, [count, step],
the spaced elements are a plain block, and the parts from several windows add up in one kernel.
"""

from collections.abc import Sequence

from _oars.engine import prims
from _oars.engine.core.shapes import Shape
from _oars.engine.graph.graph import Graph, Node


class Spacing:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self._splits: dict[Node, tuple[Shape, Node]] = {}  # the steps, and the value while split

    def add(self, node: Node, inputs: Sequence[Node]) -> Node | None:
        """`node` with these inputs, or None if it has nothing to do with spacing."""
        if node.primitive is prims.place_spaced:
            x, value = inputs
            return self._placed(x, value, **node.params) if value.size else x
        if node.primitive is prims.add and inputs[0] in self._splits and inputs[1] in self._splits:
            (steps, x), (others, y) = (self._splits[each] for each in inputs)
            if steps == others and inputs[0].dims == inputs[1].dims:
                return self._joined(self.graph.call(prims.add, [x, y], {}), node.dims, steps)
        return None

    def _placed(self, x: Node, value: Node, starts: Shape, steps: Shape) -> Node:
        call = self.graph.call
        if any(step < 0 for step in steps):
            backwards = [step < 0 for step in steps]
            lasts = tuple((size - 1) * back for size, back in zip(value.dims, backwards))
            signs = tuple(-1 if back else 1 for back in backwards)
            value = call(
                prims.window, [value], {"starts": lasts, "dims": value.dims, "steps": signs}
            )
            starts = tuple(start + last * step for start, last, step in zip(starts, lasts, steps))
        # One element needs no step, and a step far longer than the axis would make it huge.
        steps = tuple(abs(step) if size > 1 else 1 for step, size in zip(steps, value.dims))
        block = call(prims.reshape, [value], {"dims": _split(steps, value.dims, [1] * len(steps))})
        corner = _split(steps, *zip(*map(divmod, starts, steps)))
        whole = call(prims.place, [self._split(x, steps), block], {"starts": corner})
        return self._joined(whole, x.dims, steps)

    def _split(self, x: Node, steps: Shape) -> Node:
        call, counts = self.graph.call, [-(-size // step) for size, step in zip(x.dims, steps)]
        if x in self._splits and self._splits[x][0] == steps:
            return self._splits[x][1]
        if x.primitive is prims.broadcast and not x.inputs[0].dims:
            return call(prims.broadcast, x.inputs, {"dims": _split(steps, counts, steps)})
        if (dims := tuple(count * step for count, step in zip(counts, steps))) != x.dims:
            x = call(
                prims.place, [self.graph.zeros(dims, x.dtype), x], {"starts": (0,) * len(dims)}
            )
        return call(prims.reshape, [x], {"dims": _split(steps, counts, steps)})

    def _joined(self, split: Node, dims: Shape, steps: Shape) -> Node:
        padded = tuple(-(-size // step) * step for size, step in zip(dims, steps))
        result = self.graph.call(prims.reshape, [split], {"dims": padded})
        if padded != dims:
            corner = {"starts": (0,) * len(dims), "dims": dims, "steps": (1,) * len(dims)}
            result = self.graph.call(prims.window, [result], corner)
        self._splits[result] = steps, split
        return result


def _split(steps: Shape, outer: Sequence[int], inner: Sequence[int]) -> Shape:
    """One of `outer` for each axis, followed by one of `inner` where the axis has a step."""
    return tuple(n for step, *pair in zip(steps, outer, inner) for n in pair[: 1 + (step > 1)])
