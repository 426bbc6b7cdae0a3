"""Running sums and products along one axis."""

from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core.dim import smallest
from _oars.engine.core.dtypes import BY_NUMPY
from _oars.engine.core.primitive import Primitive, always
from _oars.engine.core.tensor import Tensor
from _oars.engine.prims.families import same


def _running(function: np.ufunc) -> Callable[..., np.ndarray]:
    def reference(x: np.ndarray, axis: int) -> np.ndarray:
        wide = BY_NUMPY[x.dtype].wide.numpy
        return function.accumulate(x, axis, wide).astype(x.dtype, copy=False)

    return reference


def shifted(x: Tensor, axis: int, distance: int, fill: Any = 0) -> Tensor:
    """`x` moved towards the end of an axis, with `fill` coming in at the front."""
    distance = smallest(distance, x.dims[axis])
    return prims.pad(prims.narrow(x, axis, 0, x.dims[axis] - distance), axis, distance, 0, fill)


def recurrence(factor: Tensor, term: Tensor, axis: int) -> Tensor:
    """h[i] = factor[i] * h[i - 1] + term[i], by doubling, which keeps it differentiable."""
    distance = 1
    while distance < term.dims[axis]:
        carried = factor * shifted(term, axis, distance)
        reaches = prims.positions(term.dims, axis) >= distance
        term = term + prims.select(reaches, carried, 0)
        factor = factor * shifted(factor, axis, distance, fill=1)
        distance *= 2
    return term


cumulative_sum: Primitive = Primitive(
    "cumulative_sum",
    "x",
    rule=same,
    reference=_running(np.add),
    has_template=True,
    exact=True,
    gradients=[
        lambda g, axis: prims.reverse(cumulative_sum(prims.reverse(g, axis), axis=axis), axis)
    ],
    succeeds=always,
)


def _running_product_gradient(g: Tensor, x: Tensor, out: Tensor, axis: int) -> Tensor:
    factors = shifted(prims.reverse(prims.conj(x), axis), axis, 1)
    later = prims.reverse(recurrence(factors, prims.reverse(g, axis), axis), axis)
    return later * prims.conj(shifted(out, axis, 1, fill=1))


cumulative_product = Primitive(
    "cumulative_product",
    "x",
    rule=same,
    reference=_running(np.multiply),
    has_template=True,
    exact=True,
    gradients=[_running_product_gradient],
    succeeds=always,
)
