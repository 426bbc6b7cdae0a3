"""Differences and integrals along an axis."""

from __future__ import annotations

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import largest, smallest, surely
from _oars.engine.core.errors import IndexOutOfRange
from _oars.engine.core.promotion import promote
from _oars.engine.core.shapes import replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import (
    as_axis,
    as_int,
    as_number,
    as_scalar,
    as_working,
    common_dtype,
    drop_axes,
    truncated,
    without_gradient,
)
from _oars.ops.shaping.concat import concat


def neighbours(x: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Views of all but the last, and all but the first, along an axis."""
    size = largest(x.dims[axis] - 1, 0)
    return prims.narrow(x, axis, 0, size), prims.narrow(x, axis, smallest(size, 1), size)


@op(method=True)
def diff(
    x: Tensor,
    n: int = 1,
    axis: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
    name: str | None = None,
) -> Tensor:
    """Each element of `x` less the one before it along `axis`, `n` times over.

    For booleans, it is whether they differ.

    Args:
        prepend, append: Tensors to join to the start and the end of that axis first.

    >>> oars.diff(oars.to_tensor([1, 4, 9, 16]), 2).tolist()
    [2, 2]
    """
    n = as_int(truncated(n), "n")
    if n < 1 or not x.ndim:
        raise (ValueError if x.ndim else IndexOutOfRange)(
            f"n and the number of dimensions must be at least 1, got {n} and {x.ndim}"
        )
    axis = as_axis(axis, x.ndim)
    if prepend is not None or append is not None:
        x = concat([each for each in (prepend, x, append) if each is not None], axis)
    dtype, x = x.dtype, as_working(x) if x.dtype.is_half else x
    for _ in range(n):
        left, right = neighbours(x, axis)
        x = right ^ left if dtype is dtypes.bool else right - left
        if surely(x.dims[axis] == 0):
            break
    return prims.cast(x, dtype)


def _areas(
    y: Tensor, x: Tensor | None, dx: float | Tensor | None, axis: int
) -> tuple[Tensor, int, dtypes.DType]:
    """Each interval's area at working precision, the axis they lie along, and the result dtype."""
    if x is not None and dx is not None:
        raise ValueError("give x or dx, not both")
    dx = without_gradient(dx)
    for what, each in (("y", y), ("x", y if x is None else x)):
        if not isinstance(each, Tensor) or not each.dtype.is_inexact:
            found = each.dtype.label if isinstance(each, Tensor) else type(each).__name__
            raise TypeError(f"{what} must be a floating-point or complex Tensor, got {found}")
        if not each.ndim:
            raise ValueError(f"{what} must have at least one dimension")
    axis = as_axis(axis, y.ndim)
    behind = y.ndim - axis
    if x is not None:
        dtype = promote(y.dtype, 1, x.dtype, 1)
        dims = x.dims + (1,) * (behind - 1) if x.ndim == 1 else x.dims
        if len(dims) < behind or dims[-behind] != y.dims[axis]:
            shapes = f"x has shape {list(x.dims)} and y {list(y.dims)}"
            raise ValueError(f"x must have y's length along axis {axis}, but {shapes}")
        left, right = neighbours(as_working(prims.reshape(x, dims=dims)), len(dims) - behind)
        width = right - left
    elif isinstance(dx, Tensor) and dx.ndim:
        if dx.ndim > 1:
            raise ValueError(f"dx must be a scalar or a row of steps, got shape {list(dx.dims)}")
        dtype = common_dtype(y, dx) if dx.dtype.is_inexact else y.dtype
        width = as_working(prims.reshape(dx, dims=replaced((1,) * behind, 0, dx.dims[0])))
    else:
        step = 1.0 if dx is None else dx if isinstance(dx, Tensor) else as_number(dx, "dx")
        dtype = common_dtype(y, step)
        width = as_scalar(step, dtypes.float32 if dtype.is_half else dtype, "dx")
    left, right = neighbours(as_working(y), axis)
    areas = (left + right) * (width * 0.5)
    return areas, areas.ndim - behind, dtype


@op(method=True)
def trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: float | Tensor | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """Integrate `y` along `axis`, sampled at the points `x` or at even steps of `dx` (or 1).

    >>> oars.trapezoid(oars.to_tensor([1.0, 3.0, 3.0]), oars.to_tensor([0.0, 1.0, 5.0])).item()
    14.0
    """
    areas, axis, dtype = _areas(y, x, dx, axis)
    return drop_axes(prims.cast(prims.reduce_sum(areas, axes=(axis,)), dtype), (axis,))


@op(method=True)
def cumulative_trapezoid(
    y: Tensor,
    x: Tensor | None = None,
    dx: float | Tensor | None = None,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """The integral of `y` along `axis`, from its first sample up to each later one.

    As in `trapezoid`, it is sampled at the points `x`, or at even steps of `dx` (or 1).

    >>> oars.cumulative_trapezoid(oars.to_tensor([1.0, 3.0, 3.0]), dx=2.0).tolist()
    [4.0, 10.0]
    """
    areas, axis, dtype = _areas(y, x, dx, axis)
    return prims.cast(prims.cumulative_sum(areas, axis=axis), dtype)
