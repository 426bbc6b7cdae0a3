"""Sums over all paths through a lattice, in which a step moves on by a few states at most.

Edges are [moves, steps, batch, states], and `edges[k, t, :, s]` leads from state s - k of row t
to state s of row t + 1. Nodes are [steps + 1, batch, states].
"""

import math

import numpy as np

from _oars.engine import prims
from _oars.engine.core.primitive import Primitive, Spec, always
from _oars.engine.core.tensor import Tensor


def _at_sources(nodes: Tensor, moves: int, fill: float = 0) -> Tensor:
    """For each edge, the node that it leaves."""
    rows = prims.reshape(nodes, dims=(1, *nodes.dims))
    rows = prims.narrow(rows, 1, 0, nodes.dims[0] - 1)
    return prims.concatenate(*[prims.shifted(rows, 3, move, fill) for move in range(moves)], axis=0)


def _at_targets(nodes: Tensor) -> Tensor:
    return prims.narrow(nodes, 0, 1, nodes.dims[0] - 1)


def _totals_array(edges: np.ndarray) -> np.ndarray:
    moves, steps, batch, states = edges.shape
    totals = np.full((steps + 1, batch, states), -np.inf, edges.dtype)
    totals[0, :, 0] = 0
    for step in range(steps):
        for move in range(min(moves, states)):
            arriving = totals[step, :, : states - move] + edges[move, step, :, move:]
            reached = totals[step + 1, :, move:]
            np.logaddexp(reached, arriving, out=reached)
    return totals


def _totals_gradient(g: Tensor, edges: Tensor, out: Tensor) -> Tensor:
    """A node passes its gradient back along each edge by that edge's share of its total."""
    arriving, total = _at_sources(out, edges.dims[0], -math.inf) + edges, _at_targets(out)
    shares = prims.exp(arriving - prims.select(total == -math.inf, 0, total))
    return shares * _at_targets(lattice_flow(shares, g, backward=True))


lattice_totals = Primitive(  # from log-weights, the log of the total over paths from state 0
    "lattice_totals",
    "edges",
    rule=lambda edges: Spec((edges.dims[1] + 1, *edges.dims[2:]), edges.dtype),
    reference=_totals_array,
    gradients=[_totals_gradient],
    succeeds=always,
)


def _flow_array(edges: np.ndarray, nodes: np.ndarray, backward: bool) -> np.ndarray:
    (moves, steps, _, states), flow = edges.shape, nodes.copy()
    for step in range(steps)[:: -1 if backward else 1]:
        for move in range(min(moves, states)):
            source, target = flow[step, :, : states - move], flow[step + 1, :, move:]
            giver, taker = (target, source) if backward else (source, target)
            taker += giver * edges[move, step, :, move:]
    return flow


def _flow_edge_gradient(g: Tensor, edges: Tensor, out: Tensor, backward: bool) -> Tensor:
    opposite = lattice_flow(edges, g, backward=not backward)
    sources, targets = (opposite, out) if backward else (out, opposite)
    return _at_sources(sources, edges.dims[0]) * _at_targets(targets)


lattice_flow: Primitive = Primitive(  # each node, plus what flows into it along weighted edges
    "lattice_flow",
    "edges nodes",
    rule=lambda edges, nodes, backward: Spec(nodes.dims, nodes.dtype),
    reference=_flow_array,
    gradients=[
        _flow_edge_gradient,
        lambda g, edges, backward: lattice_flow(edges, g, backward=not backward),
    ],
    succeeds=always,
)
