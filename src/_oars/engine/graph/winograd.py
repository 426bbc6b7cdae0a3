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
_FEWEST_PIXELS = 100  # of one image, so that no result depends on the size of the batch
_TO_REPAY = 256  # pixels, where the weights are transformed for each call


def suits(convolution: Node, w: Any, params: dict[str, Any], is_frozen: bool) -> bool:
    return (
        convolution.dtype is dtypes.float32
        and (w.dims[2:], params["groups"]) == ((3, 3), 1)
        and params["strides"] == params["dilations"] == (1, 1)
        and FEWEST_CHANNELS <= w.dims[1] <= MOST_CHANNELS
        and w.dims[0] >= _FEWEST_FILTERS
        and convolution.dims[2] > 1
        and convolution.dims[3] > 1
        and convolution.dims[2] * convolution.dims[3]
        >= (_FEWEST_PIXELS if is_frozen else _TO_REPAY)
    )


def transformed(graph: ArrangedGraph, w: Node) -> Node:
    """[filters, 4, 4, channels], computed in double precision and rounded once."""

    def call(primitive: Primitive, *inputs: Node, **params: object) -> Node:
        return graph.call(primitive, inputs, params)

    w, half = call(prims.convert, w, dtype=dtypes.float64), graph.constant(np.array(0.5))
    for axis in (2, 3):
        starts = [replaced((0,) * 4, axis, n) for n in range(4)]
        tap = {"dims": replaced(w.dims, axis, 1), "steps": (1,) * 4}
        first, middle, last = (call(prims.window, w, starts=each, **tap) for each in starts[:3])
        ends = call(prims.add, first, last)
        mixed = [
            call(prims.multiply, call(way, ends, middle), half)
            for way in (prims.add, prims.subtract)
        ]
        w = graph.zeros(replaced(w.dims, axis, 4), w.dtype)
        for start, part in zip(starts, [first, *mixed, last]):
            w = call(prims.place, w, part, starts=start)
    w = call(prims.convert, w, dtype=dtypes.float32)
    return graph.row_major(call(prims.transpose, w, perm=(0, 2, 3, 1)))
