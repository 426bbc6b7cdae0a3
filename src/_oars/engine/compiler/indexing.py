"""Which element of each node a kernel's loops stand on. This is how views vanish in a kernel.

An Index holds no sizes, only references to the nodes that have them, so it serves every Graph of
the same structure.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, TypeAlias

from _oars.engine import prims
from _oars.engine.core.primitive import Kind, View
from _oars.engine.core.shapes import Shape
from _oars.engine.graph.graph import Node


class Term(NamedTuple):
    """A position on one axis: a loop's counter (or 0), moved by windows and places in turn."""

    loop: int | None
    moves: tuple[tuple[int, int], ...] = ()  # node id and axis


Index: TypeAlias = tuple[Term, ...]
FIXED = Term(None)


def loop_sizes(dims: Shape) -> Shape:
    """An axis of size 1 needs no loop."""
    return tuple(size for size in dims if size != 1)


def plain_index(dims: Shape, loops: Iterable[int]) -> Index:
    counters = iter(loops)
    return tuple(FIXED if size == 1 else Term(next(counters)) for size in dims)


def view_axes(node: Node) -> Sequence[int | None] | None:
    """For a view that can be seen through, the axis that runs along each of its input's."""
    primitive = node.primitive
    assert isinstance(primitive, View)
    return primitive.axes and primitive.axes(node.inputs[0].dims, **node.params)


def moved_axes(node: Node) -> tuple[int, ...]:
    """The axes along which a window or a place shifts positions."""
    if node.primitive is prims.window:
        pairs = enumerate(zip(node.params["starts"], node.params["steps"]))
        return tuple(axis for axis, move in pairs if move != (0, 1))
    if node.primitive is prims.place:
        return tuple(
            axis for axis, size in enumerate(node.dims) if size != node.inputs[1].dims[axis]
        )
    return ()


def moved(node: Node, index: Index) -> Index:
    axes = moved_axes(node)
    return tuple(
        Term(term.loop, (*term.moves, (node.id, axis))) if axis in axes else term
        for axis, term in enumerate(index)
    )


def input_index(node: Node, position: int, index: Index) -> Index:
    """Where `node`, computed at `index`, reads one of its inputs."""
    primitive, source = node.primitive, node.inputs[position]
    assert primitive is not None
    if primitive is prims.window or (primitive is prims.place and position == 1):
        index = moved(node, index)
    elif primitive is prims.gather:
        indexed = len(node.inputs) - 1
        picked = len(index) - (len(node.inputs[0].dims) - indexed)
        index = index[:picked] if position else (FIXED,) * indexed + index[picked:]
    elif primitive.kind is Kind.VIEW:
        index = tuple(FIXED if axis is None else index[axis] for axis in view_axes(node) or ())
    index = index[len(index) - len(source.dims) :]
    return tuple(FIXED if size == 1 else term for size, term in zip(source.dims, index))


def may_stray(term: Term, nodes: Sequence[Node]) -> bool:
    """Whether the position can lie outside its axis, as it does beside a placed value."""
    return any(nodes[id].primitive is prims.place for id, _ in term.moves)


def affine(term: Term, nodes: Sequence[Node]) -> tuple[int, int]:
    """The position as `start + step * counter`, for the sizes in `nodes`."""
    start, step = 0, 1
    for id, axis in term.moves:
        params = nodes[id].params
        if nodes[id].primitive is prims.place:
            start -= params["starts"][axis]
        else:
            factor = params["steps"][axis]
            start, step = params["starts"][axis] + factor * start, factor * step
    return start, step
