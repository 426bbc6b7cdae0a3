"""Finds `softmax(q @ k.T * scale + mask) @ v` in a Graph, so that it takes the attention kernel.

The scores may be scaled by factors or divisors, and then masked once: by adding, or by `where`. The
weights may go through dropout.
"""

from __future__ import annotations

from typing import Any

from _oars.engine import prims
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.composites import PATTERNS, Match
from _oars.engine.graph.graph import Graph, Node, ancestors
from _oars.engine.graph.tracing import Tracer
from _oars.ops.arguments import as_working
from _oars.ops.nn.attention import Options, by_kernel, heads_first, suits_kernel, with_four_axes
from _oars.ops.nn.dropout import dropped


class _Mismatch(Exception):
    pass


class _Walk:
    """From the last product back to the first."""

    def __init__(self, graph: Graph, product: Node) -> None:
        self.graph, self.inner = graph, list[Node]()
        self.factors: list[Node] = []
        self.divisors: list[Node] = []
        self.draws: list[Node] = []  # the key and the chance
        self.masking: list[Node] = []  # any filling, and the mask
        self.hides = False  # whether the mask says what is hidden, and not what is seen
        weights, self.values = product.inputs
        scores = self._scaled(self._masked(self._softmax(self._undropped(self._plain(weights)))))
        self.queries, self.keys = self._inputs(scores, prims.matmul)
        if scores.dims != weights.dims or not 2 <= len(scores.dims) <= 4:
            raise _Mismatch

    def _inputs(self, node: Node, primitive: Any) -> tuple[Node, ...]:
        if node.primitive is not primitive:
            raise _Mismatch
        self.inner.append(node)
        return node.inputs

    def _plain(self, node: Node) -> Node:
        """Past the copies, and the conversions that only round to a half type and back."""
        while node.primitive in (prims.copy, prims.reshape, prims.convert):
            source = node.inputs[0]
            kinds = {each.itemsize <= 4 for each in (source.dtype, node.dtype)}
            if source.dims != node.dims or not source.dtype.is_floating_point or len(kinds) > 1:
                break
            node = self._inputs(node, node.primitive)[0]
        return node

    def _undropped(self, node: Node) -> Node:
        """A Graph makes equal calls once, so a guess is right if it traces to this very node."""
        if node.primitive is not prims.where:
            return node
        is_dropped, _, scaled = self._inputs(node, prims.where)
        weights, chance = self._inputs(scaled, prims.multiply)[0], (node, *is_dropped.inputs)[-1]
        bits = [x for x in ancestors([is_dropped]) if x.primitive is prims.random_bits]
        keys = bits[-1].inputs[0] if bits else node
        if keys.primitive is not prims.broadcast or keys.dims != node.dims or keys.inputs[0].dims:
            raise _Mismatch
        if chance.dims or chance.dtype is not weights.dtype:
            raise _Mismatch
        with (tracer := Tracer(self.graph)).literally():
            guess = dropped(
                tracer.tensor(weights), tracer.tensor(keys), tracer.tensor(chance), True
            )
        if tracer.read(guess) is not node:
            raise _Mismatch
        self.draws = [keys.inputs[0], chance]
        return self._plain(weights)

    def _softmax(self, node: Node) -> Node:
        weights, share = self._inputs(node, prims.multiply)
        one, total = self._inputs(share, prims.divide)
        scores, peak = self._inputs(self._inputs(weights, prims.exp)[0], prims.subtract)
        (summed,), (seen,) = (
            self._inputs(total, prims.reduce_sum),
            self._inputs(peak, prims.reduce_max),
        )
        is_same = summed is weights and self._inputs(seen, prims.detach) == (scores,)
        axes = {total.params["axes"], peak.params["axes"], (len(node.dims) - 1,)}
        if not is_same or len(axes) > 1 or one.value is None or one.dims or one.value != 1:
            raise _Mismatch
        return self._plain(scores)

    def _masked(self, node: Node) -> Node:
        if node.primitive is prims.add:
            # A bias may come from a product too, but then either order is right.
            scores, *self.masking = sorted(self._inputs(node, prims.add), key=_is_product)[::-1]
            return self._plain(scores)
        if node.primitive is not prims.where:
            return node
        mask, scores, filling = self._inputs(node, prims.where)
        if hides := _is_product(filling):
            scores, filling = filling, scores
        while filling.primitive in (prims.copy, prims.broadcast):
            filling = filling.inputs[0]
        if filling.size != 1:
            raise _Mismatch
        self.masking, self.hides = [filling, mask], hides
        return self._plain(scores)

    def _scaled(self, node: Node) -> Node:
        while node.primitive in (prims.multiply, prims.divide):
            is_product = node.primitive is prims.multiply
            node, number = self._inputs(node, node.primitive)
            if is_product and _is_product(number):
                node, number = number, node
            if number.size != 1:
                raise _Mismatch
            (self.factors if is_product else self.divisors).append(number)
            node = self._plain(node)
        return node


def _is_product(node: Node, depth: int = 6) -> bool:
    """Whether it may be the scores: a matrix product, or made from one of its own shape."""
    sources = [x for x in node.inputs if depth and x.dims == node.dims]
    return node.primitive is prims.matmul or any(_is_product(x, depth - 1) for x in sources)


def _match(graph: Graph, product: Node) -> Match | None:
    try:
        found = _Walk(graph, product)
    except _Mismatch:
        return None
    keys = found.keys
    # For one query, a copy of the cache in another layout would cost more than the kernel saves.
    if product.dims[-2] == 1 and not keys.strides[-2] == found.values.strides[-1] == 1:
        return None

    def computed(tensor: Any) -> Tensor | None:
        query, key, value = (with_four_axes(tensor(x)) for x in (found.queries, keys, found.values))
        query, key, value = map(as_working, (query, prims.swap_last(key), value))
        masking = [tensor(x) for x in found.masking]
        if not suits_kernel(query, key, value, masking[-1] if masking else None):
            return None

        def number(x: Tensor) -> Tensor:
            return prims.reshape(prims.cast(x, query.dtype), dims=())

        scale = prims.constant(1, query.dtype)
        for factor in found.factors:
            scale = scale * number(tensor(factor))
        for divisor in found.divisors:
            scale = scale / number(tensor(divisor))
        if len(masking) > 1:
            masking = [number(masking[0]), ~masking[1] if found.hides else masking[1]]
        options = Options(False, bool(found.draws), bool(masking), is_plain=True)
        mixed = by_kernel(
            query, key, value, scale, *map(tensor, found.draws), *masking, options=options
        )
        return prims.cast(prims.reshape(heads_first(mixed), dims=product.dims), product.dtype)

    is_float = product.dtype.is_floating_point and len(product.dims) == len(product.inputs[0].dims)
    return Match(found.inner, computed) if is_float else None


PATTERNS[prims.matmul] = _match
