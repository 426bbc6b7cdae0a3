"""Differentiates the body of a scan, which gives the body of a scan in the other direction."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from _oars.engine import prims
from _oars.engine.graph.derivatives import Derivative
from _oars.engine.graph.graph import Graph, Node, ancestors
from _oars.engine.graph.subgraphs import Mask, Subgraph, input_like, splice, spliced_backward

_MOST_TERMS = 64  # that a sum is taken apart into


def with_carries(body: Subgraph, needs: Mask, carries: int) -> Mask:
    """A carry also needs a gradient if an earlier turn computes it from something that does."""
    while True:
        flowing = body.flowing(needs)
        more = tuple(need or (n < carries and flowing[n]) for n, need in enumerate(needs))
        if more == needs:
            return needs
        needs = more


def _varying(graph: Graph, sources: Iterable[Node]) -> set[Node]:
    varying = set(sources)
    for node in graph.nodes:
        if not varying.isdisjoint(node.inputs):
            varying.add(node)
    return varying


def _missing(graph: Graph, kept: Iterable[Node], carries: int, sequences: int) -> list[Node]:
    """The nodes that must be stacked too, so that every turn's `kept` values can be had. A carry's
    are what the turns before gave."""
    made, stacked = dict(zip(graph.inputs[:carries], graph.outputs)), graph.outputs[carries:]
    known = {*graph.inputs[carries : carries + sequences], *stacked}
    wanted = dict.fromkeys(made.get(node, node) for node in kept if node not in known)
    return [node for node in wanted if node not in stacked]


def _extended(body: Subgraph, more: list[Node]) -> Subgraph:
    graph = body.graph
    return Subgraph(graph.extract(graph.inputs, graph.outputs + more)) if more else body


def with_residuals(body: Subgraph, needs: Mask, carries: int, sequences: int) -> Subgraph:
    """The body, with what its gradient will need as further outputs."""

    def make() -> Subgraph:
        varying = _varying(body.graph, body.graph.inputs[: carries + sequences])
        kept = [node for node in Derivative(body.graph, needs).kept if node in varying]
        return _extended(body, _missing(body.graph, kept, carries, sequences))

    return body.derived(("residuals", needs, carries, sequences), make)


class Hoisted(NamedTuple):
    """A term of an invariant's gradient, summed over all turns by one product or reduction."""

    core: Node
    views: list[Node]  # that lead from `core` to the term


def untransposed(node: Node) -> Node:
    return node.inputs[0] if node.primitive is prims.transpose else node


def _terms(total: Node) -> list[Node]:
    terms, pending = list[Node](), [total]
    while pending:
        node = pending.pop()
        is_sum = node.primitive is prims.add and all(x.dims == node.dims for x in node.inputs)
        if is_sum and len(terms) + len(pending) < _MOST_TERMS:
            pending += node.inputs
        else:
            terms.append(node)
    return terms


def _unviewed(term: Node) -> Hoisted:
    views: list[Node] = []
    while term.primitive in (prims.transpose, prims.reshape):
        views.insert(0, term)
        term = term.inputs[0]
    return Hoisted(term, views)


class Reversal:
    """The backward `body`, and where its inputs come from and its outputs go.

    It carries the gradients of the `live` carries, and then `sums` for the invariants. Its
    sequences are the forward body's `kept` values, and then the gradients of the `seeded` stacks.
    Positions are those among the forward body's inputs or outputs.
    """

    def __init__(
        self, body: Subgraph, wanted: Mask, seeded: Mask, carries: int, sequences: int
    ) -> None:
        graph, joint, first = body.graph, Graph(), carries + sequences
        needs = with_carries(body, wanted, carries)
        derivative, varying = Derivative(graph, needs), _varying(graph, graph.inputs[:first])
        invariants = {node: input_like(joint, node) for node in graph.inputs[first:]}
        copies = invariants | {x: input_like(joint, x) for x in derivative.kept if x in varying}
        kept = splice(joint, derivative.kept, copies.copy())
        self.seeded = [n for n in range(carries, len(seeded)) if seeded[n]]
        seeds = {n: input_like(joint, graph.outputs[n]) for n in self.seeded}
        live = {n for n in range(carries) if seeded[n] and needs[n]}
        while True:
            seeds |= {n: input_like(joint, graph.outputs[n]) for n in sorted(live - seeds.keys())}
            grads = spliced_backward(joint, derivative, kept, seeds, needs)
            if live >= (reached := {n for n in grads if n < carries}):
                break
            live |= reached
        self.live, self.reached = sorted(live), grads.keys()
        self.sequence_grads = {n: grads[n] for n in grads if carries <= n < first and wanted[n]}
        totals = {n: grads[n] for n in grads if n >= first}
        rests = self._hoist(joint, totals, _varying(joint, joint.inputs[len(invariants) :]))
        self.sums = list(rests)

        starts = [*(seeds[n] for n in self.live), *(input_like(joint, x) for x in rests.values())]
        ends = [grads.get(n) or joint.zeros(seeds[n].dims, seeds[n].dtype) for n in self.live]
        ends += [joint.call(prims.add, x, {}) for x in zip(starts[len(live) :], rests.values())]
        at_hand = {*(copies[x] for x in copies if x in varying), *(seeds[n] for n in self.seeded)}
        self.stacked: list[Node] = [node for node in self.stacked if node not in at_hand]
        outputs, hoisted = ends + self.stacked, (x for xs in self.hoisted.values() for x in xs)
        used = set(ancestors([*outputs, *self.sequence_grads.values(), *(x.core for x in hoisted)]))
        self.kept = [node for node in copies if node in varying and copies[node] in used]
        self.given = [*(copies[node] for node in self.kept), *(seeds[n] for n in self.seeded)]
        self.body = Subgraph(joint.extract([*starts, *self.given, *invariants.values()], outputs))
        # If the forward scan stacked too little, it is run again with these outputs more.
        self.missing = _missing(graph, self.kept, carries, sequences)
        self.forward = _extended(body, self.missing) if self.missing else None

    def _hoist(self, joint: Graph, totals: dict[int, Node], varying: set[Node]) -> dict[int, Node]:
        """Sets which terms are `hoisted`, and the nodes that must be `stacked`. Returns the sums of
        the other terms."""
        terms = [(n, x, _unviewed(x)) for n, total in totals.items() for x in _terms(total)]
        products = {
            x.core: None
            for _, _, x in terms
            if x.core.primitive is prims.matmul
            and all(len(factor.dims) == 2 and factor in varying for factor in x.core.inputs)
        }
        factors = [untransposed(x) for core in products for x in core.inputs]
        self.stacked = list(dict.fromkeys([*self.sequence_grads.values(), *factors]))
        self.hoisted: dict[int, list[Hoisted]] = {}
        rests: dict[int, Node] = {}
        for n, term, unviewed in terms:
            core = unviewed.core
            if core in products or (
                core.primitive is prims.reduce_sum and core.inputs[0] in self.stacked
            ):
                self.hoisted.setdefault(n, []).append(unviewed)
            else:
                rests[n] = joint.call(prims.add, [rests[n], term], {}) if n in rests else term
        return rests
