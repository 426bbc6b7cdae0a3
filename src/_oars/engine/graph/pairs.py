"""Products in bfloat16, for processors that multiply two pairs and add them to a float32 total.

Two neighbours along the summed axis pass for one float32. So layouts, padding and panels are those
of a float32 product of half the depth, and its kernel differs in one instruction.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.lanes import F32
from _oars.engine.core.primitive import Kind, Primitive, Spec, View
from _oars.engine.core.shapes import Shape, replaced
from _oars.engine.graph.graph import Node
from _oars.engine.graph.layouts import ArrangedGraph, lies_in, order_of

_SUMMED_AXES = {prims.matmul: (-1, -2), prims.convolve: (1, 1), prims.convolve_input: (1, 0)}
_TO_REPAY = 48  # rows, where the right operand is paired for each call

_pair = Primitive(
    "pair",
    "first second",
    Kind.ELEMENTWISE,
    rule=lambda first, second: Spec(first.dims, dtypes.float32),
    reference=lambda first, second: np.stack([first, second], -1).view(np.float32)[..., 0],
    lower=lambda b, first, second: (first.bits >> 16 | second.bits).view(F32),
)


def _halved(strides: Shape, axis: int) -> Shape:
    return replaced([by // 2 for by in strides], axis, 1)


_side_by_side = View(
    "pairs",
    rule=lambda x, axis: Spec(replaced(x.dims, axis, x.dims[axis] // 2), dtypes.float32),
    reference=lambda x, axis: x.swapaxes(axis, -1).view(np.float32).swapaxes(axis, -1),
    gradient=None,
    layout=lambda old, strides, axis: (_halved(strides, axis), 0),
    put_back=prims.broadcast.put_back,
)


def of_pairs(reference: Callable[..., np.ndarray]) -> Callable[..., np.ndarray]:
    def both(x: np.ndarray, w: np.ndarray, **params: Any) -> np.ndarray:
        bits = x.view(np.uint32), w.view(np.uint32)
        first = reference(*((each << 16).view(np.float32) for each in bits), **params)
        return first + reference(*((each >> 16 << 16).view(np.float32) for each in bits), **params)

    return both


def _in_pairs(graph: ArrangedGraph, x: Node, axis: int) -> Node:
    axis %= len(x.dims)
    if x.strides[axis] == 1 and lies_in(order_of(x), x):
        return graph.call(_side_by_side, [x], {"axis": axis})
    zeros, ones = (0,) * len(x.dims), (1,) * len(x.dims)
    every_other = {
        "dims": replaced(x.dims, axis, x.dims[axis] // 2),
        "steps": replaced(ones, axis, 2),
    }
    halves = [
        graph.call(prims.window, [x], {"starts": replaced(zeros, axis, n), **every_other})
        for n in range(2)
    ]
    return graph.call(_pair, halves, {})


def paired(graph: ArrangedGraph, product: Node, *operands: Node) -> list[Node] | None:
    """The operands in pairs, if they are bfloat16 or have just been widened from it."""
    x, w = (each.inputs[0] if each.primitive is prims.convert else each for each in operands)
    x, w = operands if product.dtype is dtypes.bfloat16 else (x, w)
    axes = _SUMMED_AXES.get(product.primitive)  # type: ignore[arg-type]
    if not axes or not x.dtype is w.dtype is dtypes.bfloat16 or product.dtype.itemsize > 4:
        return None
    if x.dims[axes[0]] % (2 * product.params.get("groups", 1)):
        return None
    if w not in graph.frozen and product.size * x.dims[axes[0]] < _TO_REPAY * w.size:
        return None
    return [_in_pairs(graph, each, axis) for each, axis in zip((x, w), axes)]
