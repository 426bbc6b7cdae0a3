"""Differentiates a Graph: what the forward pass must keep, and the Graph of the backward pass."""

import copy
from collections.abc import Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.autograd.pieces import SLICES, Pieces, Rows, Slice, summed
from _oars.engine.autograd.rules import apply_rules
from _oars.engine.core.primitive import Kind, Spec
from _oars.engine.core.shapes import Shape, is_dense
from _oars.engine.core.tensor import Tensor
from _oars.engine.graph.graph import Graph, Node, ancestors, pick
from _oars.engine.graph.tracing import Tracer, passes_gradient

_RECOMPUTABLE = (Kind.ELEMENTWISE, Kind.VIEW, Kind.INDEXED)


class Derivative:
    """A Graph split for differentiation by the inputs that `needs` marks.

    `forward` returns the Graph's outputs, then the `residuals`. The backward pass starts from
    `kept`: inputs, outputs and residuals, from which it recomputes whatever is cheap. The
    residuals have a history like any output, so the backward pass can be differentiated too.
    """

    def __init__(self, graph: Graph, needs: Sequence[bool]) -> None:
        self.graph = graph
        self.differentiable = {node for node, needed in zip(graph.inputs, needs) if needed}
        self._picks: dict[Node, dict[int, Node]] = {}
        for node in graph.nodes[:]:
            if passes_gradient(node, self.differentiable):
                self.differentiable.add(node)
            if node.specs is not None:
                positions = range(len(node.specs))
                self._picks[node] = {
                    n: graph.call(pick, [node], {"position": n}) for n in positions
                }
        self.reached = set(graph.outputs)  # grows to all that a gradient can get to
        asked = self._asked_for()
        self.kept = self._cheapest_sources(list(asked))
        known = {*graph.inputs, *graph.outputs}
        self.residuals = [node for node in self.kept if node not in known]
        self.outputs = graph.outputs + self.residuals
        self.forward = graph.extract(graph.inputs, self.outputs)
        self.forward.residuals = len(self.residuals)
        # An eager run would have saved these very buffers, and would refuse them once overwritten.
        self.checked = {node.root for node in asked if asked[node]}

    def with_copies(self, graph: Graph, copies: dict[Node, Node]) -> "Derivative":
        """The same choices for the backward pass of `graph`, which has copies of these nodes."""

        def copied(node: Node) -> Node:
            return copies.get(node, node)

        twin = copy.copy(self)
        twin.graph, twin.kept = graph, list(map(copied, self.kept))
        twin.outputs = list(map(copied, self.outputs))
        twin._picks = {
            copied(node): {n: copied(each) for n, each in picks.items()}
            for node, picks in self._picks.items()
        }
        return twin

    def _asked_for(self) -> dict[Node, bool]:
        """The values that gradient rules on the way from the outputs will read, each with whether
        an eager run would refuse it once overwritten."""
        asked: dict[Node, bool] = {}
        reached = self.reached
        for node in reversed(ancestors(self.graph.outputs)):
            if node not in reached or node not in self.differentiable or node.primitive is None:
                continue
            for position, source in enumerate(node.inputs):
                rule = node.primitive.gradient(position)
                if source not in self.differentiable or not (rule or node.primitive is pick):
                    continue
                reached.add(source)
                saves = {name: node.inputs[index] for name, index in (rule.saves if rule else ())}
                if rule and rule.saves_out:
                    saves["out"] = tuple(self._picks.get(node, {0: node}).values())
                for name, saved in saves.items():
                    for each in saved if isinstance(saved, tuple) else [saved]:
                        is_strided = not is_dense(each.dims, each.strides)
                        is_lent = (
                            is_strided and node.primitive.borrows_strided
                        ) or name == node.primitive.borrows
                        asked[each] = asked.get(each, False) or not is_lent
        return asked

    def _cheapest_sources(self, asked: list[Node]) -> list[Node]:
        """Keep a value, or what it can be recomputed from, whichever adds fewer bytes."""
        free = {*self.graph.inputs, *self.graph.outputs}
        # What a matrix product or a loop reads is in memory anyway, so keeping it takes no time.
        # But samples of regions, as in deformable convolution, are many times their images' size.
        factors = {
            x.root
            for node in self.graph.nodes
            if node.primitive is prims.matmul or (node.primitive and node.primitive.holds_graphs)
            for x in node.inputs
            if x.root.primitive is not prims.region_sum
        }
        kept = dict.fromkeys(x.root for x in asked if x.root in factors and x.root.primitive)
        for node in sorted(asked, key=lambda node: node.id):
            sources, cost = _sources(node, free | kept.keys())
            added = sum(each.bytes for each in sources if each not in kept and each not in free)
            if added > node.root.bytes or cost > _RECOMPUTE_LIMIT:
                sources = [node.root] if node.root.value is None else []
            kept.update(dict.fromkeys(sources))
        return list(kept)

    def backward(
        self, kept_strides: Sequence[Shape], seeds: dict[int, Shape], wanted: Sequence[bool]
    ) -> tuple[Graph, list[int]]:
        """From the kept values and some outputs' gradients, to the gradients of wanted inputs.

        `seeds` maps positions in `outputs` to their gradients' strides. Also returns which inputs
        the results belong to.
        """
        joint = Graph()
        tracer = Tracer(joint)
        copies: dict[Node, Node] = {}
        for node, strides in zip(self.kept, kept_strides):
            copies[node] = joint.input(node.dims, node.dtype, strides)

        def value(node: Node) -> Tensor:
            for each in ancestors([node], copies) if node not in copies else ():
                copies[each] = joint.add_like(each, [copies[source] for source in each.inputs])
            return tracer.tensor(copies[node])

        live = {node for node, asked in zip(self.graph.inputs, wanted) if asked}
        for node in self.graph.nodes:
            if passes_gradient(node, live):
                live.add(node)
        grads: dict[Node, Any] = {}

        def receive(node: Node, grad: Any) -> None:
            grads[node] = summed(grads[node], grad) if node in grads else grad

        with tracer.literally():
            for position, strides in seeds.items():
                node = self.outputs[position]
                receive(node, tracer.tensor(joint.input(node.dims, node.dtype, strides)))
            for node in reversed(self.graph.nodes):
                if type(grads.get(node)) is Pieces:
                    grads[node] = grads[node].whole()
                if node.primitive is None or node not in live or node not in grads:
                    continue
                if node.primitive is pick:
                    grads.setdefault(node.inputs[0], {})[node.params["position"]] = grads.pop(node)
                    continue
                for source, grad in self._pull_back(node, grads.pop(node), live, value):
                    receive(source, grad)
        reached = [n for n, node in enumerate(self.graph.inputs) if wanted[n] and node in grads]
        joint.outputs = [grads[self.graph.inputs[n]].array.node for n in reached]
        return joint, reached

    def _pull_back(
        self, node: Node, grad: Any, live: set[Node], value: Any
    ) -> list[tuple[Node, Any]]:
        primitive, picks = node.primitive, self._picks.get(node)
        assert primitive is not None
        if primitive in SLICES:
            return [(node.inputs[0], Pieces(node.inputs[0], Slice(grad, primitive, node.params)))]
        if primitive is prims.gather:
            rows = Rows(grad, list(map(value, node.inputs[1:])))
            return [(node.inputs[0], Pieces(node.inputs[0], rows))]
        values = node.params | {"specs": tuple(Spec(x.dims, x.dtype) for x in node.inputs)}
        values["g"] = tuple(grad.get(position) for position in picks) if picks else grad
        wanted: list[Node | None] = []
        for position, source in enumerate(node.inputs):
            rule = primitive.gradient(position) if source in live else None
            wanted.append(source if rule else None)
            for name, index in rule.saves if rule else ():
                saved = node.inputs[index]
                values[name] = (
                    tuple(map(value, saved)) if isinstance(saved, tuple) else value(saved)
                )
            if rule and rule.saves_out:
                values["out"] = tuple(map(value, picks.values())) if picks else value(node)
        grads = apply_rules(primitive, values, wanted)
        return [(source, grad) for source, grad in zip(node.inputs, grads) if grad is not None]


_RECOMPUTE_LIMIT = 200  # instructions per element that are still cheaper than a trip to memory


def _sources(node: Node, available: set[Node]) -> tuple[list[Node], int]:
    """The nearest values that cannot be recomputed, and the cost of getting `node` from them."""
    sources, cost, seen, pending = [], 0, set(), [node]
    while pending:
        each = pending.pop()
        if each in seen or each.value is not None:
            continue
        seen.add(each)
        primitive = each.primitive
        if each in available or primitive is None or not _is_recomputable(each):
            sources.append(each)
        else:
            cost += 0 if primitive.kind is Kind.VIEW else primitive.cost
            pending += each.inputs
    return sources, cost


def _is_recomputable(node: Node) -> bool:
    assert node.primitive is not None
    kind = node.primitive.kind
    return (
        kind is Kind.VIEW
        or node.primitive is prims.region_sum
        or (kind in _RECOMPUTABLE and bool(node.primitive.lowering(node.inputs)))
    )
