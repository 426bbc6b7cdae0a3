"""Sampling images and volumes on a grid, whose coordinates run from -1 to 1 with x first."""

from __future__ import annotations

import math
from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import largest
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_shape, as_working, require
from _oars.ops.nn.mixing import mix
from _oars.ops.nn.spatial import along
from _oars.utils.docstrings import arguments_of

__all__ = ["affine_grid", "grid_sample"]


@op(public=False)
def affine_grid(
    theta: Tensor, out_shape: IntsLike, align_corners: bool = True, name: str | None = None
) -> Tensor:
    """The grid with which `grid_sample` applies an affine map to images or volumes.

    Args:
        theta: Matrices of `[N, 2, 3]`, or `[N, 3, 4]` for volumes, from the result's coordinates to
            the input's.
        out_shape: `[N, C, H, W]` or `[N, C, D, H, W]`. The grid is `[N, H, W, 2]` or
            `[N, D, H, W, 3]`.
        align_corners: Whether -1 and 1 are the centres of the outermost pixels, or else their outer
            edges.

    >>> shift = oars.to_tensor([[[1.0, 0.0, 0.5], [0.0, 0.0, 0.0]]])
    >>> oars.nn.functional.affine_grid(shift, [1, 1, 1, 2]).tolist()
    [[[[-0.5, 0.0], [1.5, 0.0]]]]
    """
    sizes = as_shape(out_shape)[2:]
    rank = len(sizes)
    if rank not in (2, 3) or differ(
        require(theta, dtypes.FLOATS, "theta").dims[1:], (rank, rank + 1)
    ):
        raise ValueError(
            "theta must be [batch, 2, 3] for an out_shape of 4 sizes, or [batch, 3, 4] for 5, "
            f"got shape {list(theta.dims)} for {rank + 2}"
        )
    matrices = prims.reshape(as_working(theta), dims=(theta.dims[0], *[1] * rank, rank, rank + 1))
    grid = matrices[..., rank]
    for axis, size in enumerate(sizes):
        doubled = prims.cast(prims.iota(size=size) * 2 - (size - 1), matrices.dtype)
        line = doubled / largest(size - 1 if align_corners else size, 1)
        grid = grid + along(line, axis + 1, rank + 2) * matrices[..., rank - 1 - axis]
    return prims.cast(grid, theta.dtype)


def _located(coordinate: Tensor, size: int, padding_mode: str, align_corners: bool) -> Tensor:
    """As a fractional index, which is finite."""
    span, start = (size - 1, 0) if align_corners else (size, -0.5)
    offset = (coordinate + 1) * (span / 2)
    if padding_mode == "zeros":
        return prims.select((offset > -2) & (offset < size + 2), offset + start, -2)
    if padding_mode == "reflection":
        offset = abs(prims.select(prims.is_finite(offset), offset, 0)) % largest(2 * span, 1)
        offset = prims.where(offset > span, 2 * span - offset, offset)
    at = offset + start
    return prims.select(at > 0, prims.select(at < size - 1, at, size - 1), 0)


def _neighbours(at: Tensor, mode: str, upper: Tensor) -> tuple[Tensor, Tensor]:
    """The index below `at`, or above it for the `upper` corners, and its weight."""
    if mode == "nearest":
        return prims.cast(prims.round_even(at), dtypes.int64), at * 0 + 1
    below = prims.floor(prims.detach(at))
    share = at - below
    return prims.cast(below, dtypes.int64) + upper, prims.where(upper == 1, share, 1 - share)


@arguments_of(affine_grid)
@op(public=False)
def grid_sample(
    x: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
    name: str | None = None,
) -> Tensor:
    """The values of images or volumes at the points of a grid, as `[N, C, *sizes]`.

    Args:
        x: `[N, C, H, W]` or `[N, C, D, H, W]`.
        grid: `[N, *sizes, 2]`, or 3 for volumes: coordinates from -1 to 1, that along the width
            first.
        mode: "bilinear" or "nearest".
        padding_mode: What lies outside the input: "zeros", its "border" or its "reflection".

    >>> x, centre = oars.to_tensor([[[[1.0, 2.0], [3.0, 4.0]]]]), oars.zeros([1, 1, 1, 2])
    >>> oars.nn.functional.grid_sample(x, centre).item()
    2.5
    """
    if mode not in ("bilinear", "nearest"):
        raise ValueError(f"mode must be 'bilinear' or 'nearest', got {mode!r}")
    if padding_mode not in (known := ("zeros", "border", "reflection")):
        raise ValueError(f"padding_mode must be one of {known}, got {padding_mode!r}")
    rank, sizes = x.ndim - 2, x.dims[2:]
    if (
        rank not in (2, 3)
        or grid.ndim != x.ndim
        or 0 in sizes
        or differ((grid.dims[0], grid.dims[-1]), (x.dims[0], rank))
    ):
        raise ValueError(
            "x must be a batch of images or volumes that are not empty, and grid must have "
            f"2 or 3 coordinates for each, got shapes {list(x.dims)} and {list(grid.dims)}"
        )
    source = as_working(require(x, dtypes.FLOATS))
    batch, count = x.dims[0], math.prod(grid.dims[1:-1])
    points = prims.cast(require(grid, dtypes.FLOATS, "grid"), source.dtype)
    points = prims.reshape(points, dims=(batch, 1, count, rank))
    # Corners come before points, so that kernels have a long axis last.
    corners = along(prims.iota(size=1 if mode == "nearest" else 2**rank), 0, 2)
    flat: Any = 0
    weights: Any = 1
    inside: Any = True
    for axis, size in enumerate(sizes):
        at = _located(points[..., -1 - axis], size, padding_mode, align_corners)
        index, weight = _neighbours(at, mode, corners // 2 ** (rank - 1 - axis) % 2)
        flat, weights = index + flat * size, weight * weights
        inside = (index >= 0) & (index < size) & inside
    pixels = prims.reshape(source, dims=(*x.dims[:2], math.prod(sizes)))
    mixed = mix(
        pixels, 2, prims.swap_last(prims.select(inside, flat, -1)), prims.swap_last(weights)
    )
    mixed = prims.reshape.apply(mixed, {"dims": (*x.dims[:2], *grid.dims[1:-1])}, temporary=True)
    return prims.cast(mixed, x.dtype)
