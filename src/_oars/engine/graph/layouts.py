"""Lets a result lie in memory as its inputs do, so that images stay channels-last inside a plan."""

import math
from collections.abc import Collection, Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core.primitive import Kind, Primitive
from _oars.engine.core.shapes import Shape
from _oars.engine.graph.graph import Graph, Node
from _oars.engine.prims.families import same

_CACHE_LINE = 64
_FEW = 1 << 14  # elements
_WIDEST_PANEL = 64  # columns that a single one may be padded to

# A copy whose axes lie in `order`, outermost first. If `spaced`, a cache line is left after each
# run of the last, so that neighbouring runs do not all compete for the same few sets of the cache.
arrange = Primitive(
    "arrange",
    "x",
    Kind.ELEMENTWISE,
    rule=same,
    reference=lambda x, order, spaced=False: x.copy(),
    lower=lambda b, x, **_: x,
    lower_complex=lambda b, x, **_: x,
    cost=0,
)

_FOLLOWERS = (Kind.ELEMENTWISE, Kind.INDEXED, Kind.REDUCTION)


def row_major(rank: int) -> Shape:
    return tuple(range(rank))


def moved_last(axis: int, rank: int) -> Shape:
    return (*range(axis), *range(axis + 1, rank), axis)


def order_of(node: Node) -> Shape:
    """Its axes, outermost first. One along which nothing moves stays beside the one before it."""
    keys: list[float] = []
    for size, stride in zip(node.dims, node.strides):
        keys.append(-abs(stride) if stride and size != 1 else keys[-1] if keys else -math.inf)
    return tuple(sorted(range(len(keys)), key=keys.__getitem__))


def strides_in(order: Shape, dims: Shape, gap: int = 0) -> Shape:
    strides, step = [0] * len(dims), 1
    for axis in reversed(order):
        strides[axis] = step
        step, gap = step * (dims[axis] or 1) + gap, 0
    return tuple(strides)


def lies_in(order: Shape, node: Node) -> bool:
    """Whether its elements are side by side, in that order."""
    triples = zip(node.dims, node.strides, strides_in(order, node.dims))
    return all(size == 1 or stride == wanted for size, stride, wanted in triples)


class ArrangedGraph(Graph):
    """A Graph on its way to the compiler, in which a generated result may be in any order.

    `frozen` holds the nodes that change only when weights do, and are not much larger than they.
    """

    def __init__(self, inputs: Sequence[Node], frozen: Collection[int] = ()) -> None:
        super().__init__()
        for node in inputs:
            self.input(node.dims, node.dtype, node.strides)
        self.frozen = {self.inputs[position] for position in frozen}
        # Only these can pass an order on. Matrices are left out: kernels transpose them cheaply.
        self._permuted = {
            x for x in self.inputs if len(x.dims) > 2 and order_of(x) != row_major(len(x.dims))
        }
        self._dense_and_permuted: set[Node] = set()
        self._epilogues: set[Node] = set()  # products, and what follows from them elementwise
        self._turned: set[Node] = set()  # their transposes

    def call(self, primitive: Primitive, inputs: Sequence[Node], params: dict[str, Any]) -> Node:
        is_tracking = self._permuted or self._epilogues or self.frozen
        if not is_tracking and primitive.kind is Kind.ELEMENTWISE and primitive is not arrange:
            return super().call(primitive, inputs, params)  # there is nothing yet to pass on
        if primitive is prims.transpose and inputs[0].primitive is prims.transpose:
            perm = tuple(inputs[0].params["perm"][axis] for axis in params["perm"])
            return self.transposed(inputs[0].inputs[0], perm)
        is_late = primitive.kind is Kind.ELEMENTWISE and not self._turned.isdisjoint(inputs)
        if is_late and (result := self._before_transposing(primitive, inputs, params)):
            return result
        count = len(self.nodes)
        node = super().call(primitive, inputs, params)
        if node.id < count:
            return node
        if primitive.kind is Kind.CONTRACTION or (
            primitive.kind is Kind.ELEMENTWISE and not self._epilogues.isdisjoint(inputs)
        ):
            self._epilogues.add(node)
        elif primitive is prims.transpose and inputs[0] in self._epilogues:
            self._turned.add(node)
        if primitive.kind is Kind.VIEW:
            if node.inputs[0] in self._permuted or (
                primitive is prims.transpose and len(node.dims) > 2
            ):
                self._permuted.add(node)
        elif (alike := self._followed(node)) is not None:  # most nodes of a network
            node.strides = alike.strides
            self._permuted.add(node)
            self._dense_and_permuted.add(node)
        elif order := self._order_for(node):
            gap = _CACHE_LINE // node.dtype.itemsize if params.get("spaced") else 0
            node.strides = strides_in(order, node.dims, gap)
            if order != row_major(len(order)):
                self._permuted.add(node)
                self._dense_and_permuted.update([] if gap else [node])
        if not self.frozen.isdisjoint(node.inputs) and self._is_frozen(node):
            self.frozen.add(node)
        return node

    def transposed(self, node: Node, perm: Shape) -> Node:
        """`perm` may have more axes than the node, as in broadcasting."""
        if not node.dims or perm == row_major(len(perm)):
            return node
        if extra := len(perm) - len(node.dims):
            node = self.call(prims.reshape, [node], {"dims": (1,) * extra + node.dims})
        return self.call(prims.transpose, [node], {"perm": perm})

    def _before_transposing(
        self, primitive: Primitive, inputs: Sequence[Node], params: dict[str, Any]
    ) -> Node | None:
        """Work on a product as it comes, which its epilogue can do, and transpose the result."""
        turned = next(x for x in inputs if x in self._turned)
        if primitive.rule(*inputs, **params).dims != turned.dims:
            return None
        perm = turned.params["perm"]
        if primitive is arrange:
            params = params | {"order": tuple(perm[axis] for axis in params["order"])}
        inputs = [self.transposed(x, prims.inverse_permutation(perm)) for x in inputs]
        if not self._turned.isdisjoint(inputs):
            return None
        return self.transposed(self.call(primitive, inputs, params), perm)

    def row_major(self, node: Node) -> Node:
        return self.arranged(node, row_major(len(node.dims)))

    def arranged(self, node: Node, order: Shape) -> Node:
        """The node, or a copy of it, with its elements side by side in that order."""
        return node if lies_in(order, node) else self.call(arrange, [node], {"order": order})

    def _followed(self, node: Node) -> Node | None:
        """An input that is a permuted result in the very shape of this elementwise one."""
        if node.primitive.kind is Kind.ELEMENTWISE and node.primitive is not arrange:  # type: ignore[union-attr]
            for x in node.inputs:
                if x.dims == node.dims and x in self._dense_and_permuted:
                    return x if node.is_lowered else None
        return None

    def _order_for(self, node: Node) -> Shape | None:
        primitive, rank = node.primitive, len(node.dims)
        assert primitive is not None
        if primitive is arrange:
            return node.params["order"] if node.size else None
        if primitive.kind is Kind.CONTRACTION:
            if "groups" not in node.params or not node.is_lowered:
                return None
            return moved_last(0 if primitive is prims.convolve_weight else 1, rank)
        if primitive.kind not in _FOLLOWERS or self._permuted.isdisjoint(node.inputs):
            return None
        leaders = node.inputs[:1] if primitive is prims.gather else node.inputs
        alike = [x for x in leaders if len(x.dims) == rank]
        leader = max(alike, key=lambda x: (_stored(x), x in self._permuted), default=None)
        return order_of(leader) if leader in self._permuted and node.is_lowered else None

    def _is_frozen(self, node: Node) -> bool:
        assert node.primitive is not None
        for x in node.inputs:
            if x not in self.frozen and x.root.value is None:
                return False
        room = max(x.root.size for x in node.inputs)
        if node.primitive is prims.convert and _is_kept_narrow(node.inputs[0].root):
            return False
        room *= _WIDEST_PANEL if node.primitive is prims.place else 2
        kind = node.primitive.kind
        return kind is Kind.VIEW or (kind in _FOLLOWERS and node.size <= room)


def _is_kept_narrow(x: Node) -> bool:
    """Whether it is a matrix that takes less memory, and streams faster, than float32 would."""
    return x.primitive is None and len(x.dims) == 2 and x.dtype.itemsize < 4 and x.size > _FEW


def _stored(node: Node) -> int:
    """How many elements it has, not counting the repetitions of a broadcast."""
    return math.prod(size for size, stride in zip(node.dims, node.strides) if stride)
