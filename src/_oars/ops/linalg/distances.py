"""Distances between points, as vector norms of their differences."""

from __future__ import annotations

import numpy as np

from _oars.engine import prims
from _oars.engine.core.dim import surely
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_inexact, drop_axes, operands
from _oars.ops.creation.conversion import as_tensor
from _oars.ops.linalg.arguments import check_choice
from _oars.ops.linalg.norms import as_order, p_norm, power_off_zero, squared_size

_AS_NEEDED, _BY_PRODUCT = "use_mm_for_euclid_dist_if_necessary", "use_mm_for_euclid_dist"


def _distance(x: Tensor, y: Tensor, p: float, axes: Shape) -> Tensor:
    dtype = as_inexact(x).dtype
    working = dtype if x.dtype is dtype and not dtype.is_half else dtype.wide
    difference = prims.cast(x, working) - prims.cast(y, working)
    return drop_axes(prims.cast(p_norm(difference, p, axes), dtype.real), axes)


@op(method=True)
def dist(x: Tensor, y: Tensor, p: float = 2, name: str | None = None) -> Tensor:
    """The `p`-norm of all the differences of `x` and `y`, which broadcast.

    >>> oars.dist(oars.to_tensor([4.0, 5.0]), oars.to_tensor([1.0])).item()
    5.0
    """
    return _distance(*operands(x, y), as_order(p), tuple(range(max(x.ndim, y.ndim))))


def _all_pairs(x: Tensor, y: Tensor, p: float) -> Tensor:
    y = prims.reshape(y, dims=(*y.dims[:-2], 1, *y.dims[-2:]))
    return _distance(prims.as_rows(x), y, p, (max(x.ndim + 1, y.ndim) - 1,))


def _all_pairs_by_product(x: Tensor, y: Tensor) -> Tensor:
    """From |x|^2 + |y|^2 - 2 x.y, which cancels, and so needs double precision."""
    dtype = as_inexact(x).dtype
    x, y = prims.cast(x, dtype.wide), prims.cast(y, dtype.wide)
    left, right = (prims.reduce_sum(squared_size(each), axes=(each.ndim - 1,)) for each in (x, y))
    total = left + prims.swap_last(right)
    squares = total - 2 * prims.cast(x @ prims.adjoint(y), total.dtype)
    # What is left between equal points is rounding error.
    squares = prims.select(squares < total * 2**-49, 0, squares)
    return prims.cast(power_off_zero(squares, 0.5), dtype.real)


@op(method=True)
def cdist(
    x: Tensor | np.ndarray,
    y: Tensor | np.ndarray,
    p: float = 2.0,
    compute_mode: str = _AS_NEEDED,
    name: str | None = None,
) -> Tensor:
    """The distance, in the `p`-norm, from each row of `x` to each row of `y`.

    Args:
        compute_mode: For `p` = 2 a matrix product is faster but less accurate.
            "use_mm_for_euclid_dist" always uses one, and "donot_use_mm_for_euclid_dist" never. By
            default it is used for many long rows in single precision, where double precision makes
            up for it.

    >>> oars.cdist(oars.to_tensor([[0.0, 0.0]]), oars.to_tensor([[3.0, 4.0], [0.0, 1.0]])).tolist()
    [[5.0, 1.0]]
    """
    modes = (_AS_NEEDED, _BY_PRODUCT, "donot_use_mm_for_euclid_dist")
    check_choice(compute_mode, modes, "compute_mode")
    (x, y), p = operands(as_tensor(x), as_tensor(y)), as_order(p)
    if x.ndim < 2 or y.ndim < 2 or x.dims[-1] != y.dims[-1]:
        shapes = f"{list(x.dims)} and {list(y.dims)}"
        raise AssertionError(f"x and y must be matrices with equally long rows, got {shapes}")
    if p < 0:
        raise AssertionError(f"p must not be negative, got {p}")
    large = (surely(x.dims[-2] > 25) or surely(y.dims[-2] > 25)) and surely(x.dims[-1] > 16)
    pays = compute_mode == _AS_NEEDED and large and x.dtype is not x.dtype.wide
    if p == 2 and (pays or compute_mode == _BY_PRODUCT):
        return _all_pairs_by_product(x, y)
    return _all_pairs(x, y, p)


@op()
def pdist(x: Tensor, p: float = 2.0, name: str | None = None) -> Tensor:
    """The distance, in the `p`-norm, from each row of `x` to each later row.

    >>> oars.pdist(oars.to_tensor([[0.0], [1.0], [4.0]])).tolist()
    [1.0, 4.0, 3.0]
    """
    if x.ndim != 2:
        raise AssertionError(f"x must have 2 dimensions, got shape {list(x.dims)}")
    table, count = _all_pairs(x, x, as_order(p)), x.dims[0]
    later = prims.nonzero(prims.flattened(prims.above_diagonal(table) > 0))
    later = prims.reshape(later, dims=(count * (count - 1) // 2,))
    return prims.gather(prims.flattened(table), later)
