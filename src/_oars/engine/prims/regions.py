"""Primitives over rectangles of channels-last images, whose bounds are data.

There are R grids of I by J rectangles. `bounds` are five int64 tensors: each grid's image [R], the
`top` and `bottom` of its rows [R, I], and the `left` and `right` of its columns [R, J]. Ends are
exclusive, and whatever lies outside the images is left out.

A pixel's weight is the product of its row's and its column's. Those are [R, I, A] and [R, J, B],
and count from the top and the left. A pixel whose weight is zero or missing is left out too.
Floats are float32 or float64.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor


def _per_rectangle(x: Spec, bounds: Sequence[Spec], dtype: dtypes.DType) -> Spec:
    return Spec((*bounds[1].dims, bounds[3].dims[1], x.dims[3]), dtype)


def _axis_terms(
    weights: np.ndarray, start: np.ndarray, stop: np.ndarray, size: int
) -> tuple[np.ndarray, ...]:
    """The grid, row or column, pixel and weight of each term along one axis."""
    pixels = start[..., None] + np.arange(weights.shape[2])
    counted = (pixels >= 0) & (pixels < np.minimum(stop, size)[..., None]) & (weights != 0)
    return *np.nonzero(counted)[:2], pixels[counted], weights[counted]


def _sparse_matrix(dims: Shape, rows: np.ndarray, columns: np.ndarray, *bounds: np.ndarray) -> Any:
    """The weights, with a row for each rectangle and a column for each pixel."""
    import scipy.sparse

    (count, height, width), (images, top, bottom, left, right) = dims[:3], bounds
    bottom = np.where(((images >= 0) & (images < count))[:, None], bottom, 0)
    grid, i, y, down = _axis_terms(rows, top, bottom, height)
    owner, j, x, across = _axis_terms(columns, left, right, width)
    # Pair each term of a grid's rows with each term of its columns.
    first, last = (owner.searchsorted(grid, side) for side in ("left", "right"))
    lengths = last - first
    a = np.arange(grid.size).repeat(lengths)
    b = np.arange(a.size) + (last - lengths.cumsum())[a]
    rectangles = (grid * top.shape[1] + i)[a] * left.shape[1] + j[b]
    pixels = (images[grid] * height + y)[a] * width + x[b]
    shape = top.size * left.shape[1], count * height * width
    return scipy.sparse.coo_array((down[a] * across[b], (rectangles, pixels)), shape).tocsr()


def _as_rows(x: np.ndarray) -> np.ndarray:
    return x.reshape(math.prod(x.shape[:3]), x.shape[3])


def _sum_array(x: np.ndarray, rows: np.ndarray, columns: np.ndarray, *bounds: Any) -> np.ndarray:
    totals = _sparse_matrix(x.shape, rows, columns, *bounds) @ _as_rows(x)
    return totals.reshape(*rows.shape[:2], columns.shape[1], x.shape[3])


def _spread_array(x: np.ndarray, *others: np.ndarray, dims: Shape) -> np.ndarray:
    return (_sparse_matrix(dims, *others).T @ _as_rows(x)).reshape(dims)


def _weight_gradient(
    pixels: Tensor, totals: Tensor, weights: Sequence[Tensor], bounds: Sequence[Tensor], axis: int
) -> Tensor:
    """For the weights along `axis`, from a tensor like the images and one like the sums."""
    if 0 in pixels.dims:
        return prims.filled(weights[axis], 0)
    images, top, bottom, left, right = bounds
    # The axes are [R, I, A, J, B].
    down, across = (..., None, None), (slice(None), None, None)
    ys = (top[..., None] + prims.iota(size=weights[0].dims[2]))[down]
    xs = (left[..., None] + prims.iota(size=weights[1].dims[2]))[across]
    counted = (ys < bottom[..., None][down]) & (xs < right[..., None][across])
    indices = []
    for index, size in zip((images[:, None, None][down], ys, xs), pixels.dims):
        inside = (index >= 0) & (index < size)
        counted = counted & inside
        indices.append(prims.select(inside, index, 0))
    products = prims.gather(pixels, *indices) * totals[:, :, None, :, None]
    terms = prims.select(counted, prims.reduce_sum(products, axes=(5,))[..., 0], 0)
    other, axes = (weights[0][down], (1, 2)) if axis else (weights[1][across], (3, 4))
    return prims.reshape(prims.reduce_sum(terms * other, axes=axes), dims=weights[axis].dims)


region_sum: Primitive = Primitive(  # from [N, H, W, C] to each rectangle's sum: [R, I, J, C]
    "region_sum",
    "x rows columns *bounds",
    rule=lambda x, rows, columns, *bounds: _per_rectangle(x, bounds, x.dtype),
    reference=_sum_array,
    has_template=True,
    gradients=[
        lambda g, like, rows, columns, bounds: region_spread(
            g, rows, columns, *bounds, dims=like.dims
        ),
        lambda g, x, rows, columns, bounds: _weight_gradient(x, g, (rows, columns), bounds, 0),
        lambda g, x, rows, columns, bounds: _weight_gradient(x, g, (rows, columns), bounds, 1),
        None,
    ],
)

region_spread: Primitive = Primitive(  # its transpose, which gives images of `dims`
    "region_spread",
    "x rows columns *bounds",
    rule=lambda x, *others, dims: Spec(dims, x.dtype),
    reference=_spread_array,
    has_template=True,
    gradients=[
        lambda g, rows, columns, bounds: region_sum(g, rows, columns, *bounds),
        lambda g, x, rows, columns, bounds: _weight_gradient(g, x, (rows, columns), bounds, 0),
        lambda g, x, rows, columns, bounds: _weight_gradient(g, x, (rows, columns), bounds, 1),
        None,
    ],
)


def _argmax_array(x: np.ndarray, images: np.ndarray, *edges: np.ndarray) -> np.ndarray:
    count, height, width, channels = x.shape
    top, bottom, left, right = map(np.clip, edges, [0] * 4, (height, height, width, width))
    result = np.full((*top.shape, left.shape[1], channels), -1, np.int64)
    filled = (top < bottom)[:, :, None] & (left < right)[:, None]
    for r, i, j in np.argwhere(filled & ((images >= 0) & (images < count))[:, None, None]):
        patch = x[images[r], top[r, i] : bottom[r, i], left[r, j] : right[r, j]]
        down, across = divmod(np.concatenate(np.fmax(patch, -np.inf)).argmax(0), patch.shape[1])
        result[r, i, j] = (top[r, i] + down) * width + left[r, j] + across
    return result


# `y * W + x` of each rectangle's first greatest value, or -1 if it is empty. NaN counts as -inf.
region_argmax = Primitive(
    "region_argmax",
    "x *bounds",
    rule=lambda x, *bounds: _per_rectangle(x, bounds, dtypes.int64),
    reference=_argmax_array,
    has_template=True,
)
