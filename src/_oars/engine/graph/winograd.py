"""Which convolutions take Winograd's method, and their weights in its form."""

from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Primitive
from _oars.engine.core.shapes import replaced
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph

TERMS = 16
# With fewer channels the transforms cost what they save. With more, few patches fit in cache.
FEWEST_CHANNELS, MOST_CHANNELS = 32, 384
_FEWEST_FILTERS = 16
_FEWEST_PIXELS = 64  # of one image, so that no result depends on the size of the batch
_MIXING = np.array([[1, 0, 0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0, 0, 1]], np.float32)


def suits(convolution: Node, w: Any, params: dict[str, Any]) -> bool:
    return (
        convolution.dtype is dtypes.float32
        and (w.dims[2:], params["groups"]) == ((3, 3), 1)
        and params["strides"] == params["dilations"] == (1, 1)
        and FEWEST_CHANNELS <= w.dims[1] <= MOST_CHANNELS
        and w.dims[0] >= _FEWEST_FILTERS
        and convolution.dims[2] > 1
        and convolution.dims[3] > 1
        and convolution.dims[2] * convolution.dims[3] >= _FEWEST_PIXELS
    )


def transformed(graph: ArrangedGraph, panels: Node) -> Node:
    """From a weight's panels, whose depth is [channels, 3, 3], to those of [4, 4, channels]."""

    def call(primitive: Primitive, *inputs: Node, **params: object) -> Node:
        return graph.call(primitive, inputs, params)

    _, count, depth, width = panels.dims
    w = call(prims.reshape, panels, dims=(count, depth // 9, 3, 3, width))
    w = call(prims.transpose, w, perm=(0, 2, 3, 1, 4))
    for axis in (1, 2):
        terms = []
        for tap, factors in enumerate(_MIXING.T):
            part = {"starts": replaced((0,) * 5, axis, tap), "dims": replaced(w.dims, axis, 1)}
            factor = graph.constant(factors.reshape(replaced((1,) * 5, axis, 4)))
            terms.append(
                call(prims.multiply, call(prims.window, w, steps=(1,) * 5, **part), factor)
            )
        w = call(prims.add, call(prims.add, terms[0], terms[2]), terms[1])
    return call(prims.reshape, graph.row_major(w), dims=(1, count, depth // 9 * TERMS, width))
