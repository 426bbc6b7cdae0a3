"""A primitive's **form** is how a GPU's plan computes it, in terms of what has a kernel there.

A form is called with the device, which is None if the plan is only looked at, and then like its
primitive. It may decline, with None.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Kind, Primitive, Spec
from _oars.engine.core.tensor import Tensor
from _oars.engine.devices.cuda import convolutions
from _oars.engine.graph.composites import rewritten
from _oars.engine.graph.graph import Graph
from _oars.engine.prims.families import same

_TERMS_AT_ONCE = 1 << 26  # elements


def _scatter_rows(x: np.ndarray, updates: np.ndarray, cells: np.ndarray, how: Primitive) -> Any:
    inside = (cells >= 0) & (cells < len(x))
    return how.reference(x, updates[inside], cells[inside])


# Any scatter, as `how` does it, over the rows of a matrix. A cell that is no row is left out.
scatter_rows = Primitive("scatter_rows", "x updates cells", rule=same, reference=_scatter_rows)

# A GPU's kernel never writes over its input, so one of floats may give up too.
_ensure = Primitive(
    "ensure on a GPU",
    "x valid",
    Kind.ELEMENTWISE,
    rule=same,
    reference=prims.ensure.reference,
    lower=prims.ensure.lower,
)


def _scatter(how: Primitive, device: Any, x: Tensor, updates: Tensor, *indices: Tensor) -> Any:
    if not indices:
        return None
    rank, cells = len(indices), prims.constant(0, dtypes.int64)
    for size, index in zip(x.dims, indices):
        cells = cells * size + prims.gather(prims.iota(size=size), index)  # checked, and from 0
    rows, width = math.prod(x.dims[:rank]), math.prod(x.dims[rank:])
    table = prims.reshape(x, dims=(rows, width))
    updates = prims.reshape(updates, dims=(math.prod(cells.dims), width))
    return prims.reshape(scatter_rows(table, updates, prims.flattened(cells), how=how), dims=x.dims)


def _region_spread(
    device: Any, x: Tensor, rows: Tensor, columns: Tensor, *bounds: Tensor, dims: tuple[int, ...]
) -> Tensor:
    count, height, width, channels = dims

    def pixels(weights: Tensor, start: Tensor, stop: Tensor, size: int) -> tuple[Tensor, Tensor]:
        at = start[..., None] + prims.iota(size=weights.dims[2])
        return at, (at >= 0) & (at < size) & (at < stop[..., None]) & (weights != 0)

    # The axes are [R, I, A, J, B].
    images, top, bottom, left, right = bounds
    down, across, images = (..., None, None), (slice(None), None, None), images[:, None, None]
    ys, in_rows = pixels(rows, top, bottom, height)
    xs, in_columns = pixels(columns, left, right, width)
    counted = (in_rows & (images >= 0) & (images < count))[down] & in_columns[across]
    cells = prims.select(counted, ((images * height + ys) * width)[down] + xs[across], -1)
    weights = rows[down] * columns[across]
    table = prims.filled(Spec((count * height * width, channels), x.dtype), 0)
    step = max(_TERMS_AT_ONCE // (math.prod(cells.dims[1:]) * channels), 1)
    for part in (slice(first, first + step) for first in range(0, x.dims[0], step)):
        terms = weights[part][..., None] * x[part][:, :, None, :, None]
        terms = prims.reshape(terms, dims=(math.prod(terms.dims[:-1]), channels))
        table = scatter_rows(table, terms, prims.flattened(cells[part]), how=prims.scatter_add)
    return prims.reshape(table, dims=dims)


def _extreme_index(device: Any, x: Tensor, axis: int, largest: bool) -> Tensor | None:
    """The first place of the extreme, which is NaN if any element is."""
    if x.dtype.is_complex:
        return None
    x = prims.cast(x, dtypes.uint8) if x.dtype is dtypes.bool else x
    extreme = (prims.reduce_max if largest else prims.reduce_min)(x, axes=(axis,), share=False)
    places = prims.select((x == extreme) | (x != x), prims.positions(x.dims, axis), x.dims[axis])
    return prims.reduce_min(places, axes=(axis,), share=False)


def _in_float32(primitive: Primitive, device: Any, x: Tensor, **params: Any) -> Tensor | None:
    """For CuPy's kernels, which lack bfloat16 and cannot order float16 or bool."""
    if not x.dtype.is_half and x.dtype is not dtypes.bool:
        return None
    dtype = primitive.rule(x, **params).dtype
    return prims.cast(primitive(prims.cast(x, dtypes.float32), **params), dtype)


def _running(primitive: Primitive, device: Any, x: Tensor, axis: int) -> Tensor | None:
    """Totals are kept in double precision, and rounded once."""
    if x.dtype is x.dtype.wide:
        return None
    return prims.cast(primitive(prims.cast(x, x.dtype.wide), axis=axis), x.dtype)


def _each(form: Callable[..., Any], *primitives: Primitive) -> dict[Any, Any]:
    return {each: functools.partial(form, each) for each in primitives}


FORMS: dict[Primitive | None, Callable[..., Tensor | None]] = {
    **_each(_scatter, prims.scatter, prims.scatter_add),
    **_each(_scatter, prims.scatter_product, prims.scatter_max, prims.scatter_min),
    **_each(_in_float32, prims.sort, prims.argsort),
    **_each(_running, prims.cumulative_sum, prims.cumulative_product),
    prims.region_spread: _region_spread,
    prims.extreme_index: _extreme_index,
    prims.ensure: lambda device, x, valid, **params: _ensure(x, valid, **params),
    prims.matmul: convolutions.product,
    prims.convolve: convolutions.convolve,
    prims.convolve_input: convolutions.convolve_input,
    prims.convolve_weight: convolutions.convolve_weight,
}


def in_forms(graph: Graph, device: Any) -> Graph:
    """Empty work is left to the references."""
    nodes = [x for x in graph.nodes if x.primitive in FORMS]
    nodes = [x for x in nodes if all(each.size for each in (x, *x.inputs))]
    return rewritten(graph, {x: functools.partial(FORMS[x.primitive], device) for x in nodes})
