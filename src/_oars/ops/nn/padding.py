"""Padding, with a constant or with a tensor's own elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from _oars.engine import prims
from _oars.engine.core.context import sizes_are_known
from _oars.engine.core.dim import largest, surely
from _oars.engine.core.shapes import replaced
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_ints, as_scalar, without_gradient
from _oars.ops.nn.spatial import has_channels_last, spatial_rank, taken, within

__all__ = ["pad", "zeropad2d"]

_MODES = ("constant", "reflect", "replicate", "circular")


def _with_constant(x: Tensor, margins: dict[int, tuple[int, int]], value: Tensor) -> Tensor:
    dims, starts = list(x.dims), [0] * x.ndim
    for axis, (before, after) in margins.items():
        dims[axis], starts[axis] = before + dims[axis] + after, largest(before, 0)
        if not (surely(before >= 0) and surely(after >= 0)):
            skipped = largest(-before, 0)
            kept = largest(x.dims[axis] - skipped - largest(-after, 0), 0)
            x = prims.narrow(x, axis, skipped, kept)
    ground = prims.broadcast(value, dims=tuple(dims))
    return (
        prims.copy(ground)
        if surely(x.array.size == 0)
        else prims.place(ground, x, starts=tuple(starts))
    )


def _sources(size: int, before: int, after: int, mode: str) -> Tensor:
    """Which element each one of the padded axis repeats."""
    if size == 0 or (mode == "reflect" and (before >= size or after >= size)):
        raise ValueError(f"an axis of size {size} is too short to pad by {before, after} ({mode})")
    index = prims.iota(size=before + size + after) - before
    if mode == "reflect":
        return size - 1 - abs(size - 1 - abs(index))
    return index % size if mode == "circular" else within(index, size)


def _extended(x: Tensor, axis: int, before: int, after: int, mode: str) -> Tensor:
    size = x.dims[axis]
    if not (sizes_are_known() and 0 <= before < size and 0 <= after < size):
        return taken(x, axis, _sources(size, before, after, mode))

    def margin(count: int, is_first: bool) -> Tensor:
        if mode == "circular":
            return prims.narrow(x, axis, size - count if is_first else 0, count)
        if mode == "reflect":
            part = prims.narrow(x, axis, 1 if is_first else size - 1 - count, count)
            return part if count == 1 else prims.reverse(part, axis)
        edge = prims.narrow(x, axis, 0 if is_first else size - 1, 1)
        return prims.broadcast(edge, dims=replaced(x.dims, axis, count))

    # Views need no indices, forward or backward.
    first, last = [margin(before, True)] if before else [], [margin(after, False)] if after else []
    return prims.concatenate(*first, x, *last, axis=axis)


def margins_of(
    x: Any, sizes: Sequence[int], mode: str, data_format: str | None, pad_from_left_axis: bool
) -> dict[int, tuple[int, int]]:
    """What `pad` puts before and after each axis."""
    pairs = list(zip(sizes[::2], sizes[1::2]))
    if len(sizes) % 2 or len(pairs) > x.ndim:
        raise ValueError(f"pad must hold at most {x.ndim} pairs of sizes, got {list(sizes)}")
    axes = list(range(x.ndim))
    is_spatial = 0 < len(pairs) == x.ndim - 2 or mode != "constant"
    if is_spatial and data_format and has_channels_last(data_format, spatial_rank(x)):
        axes.insert(1, axes.pop())
    if not (len(pairs) == x.ndim and pad_from_left_axis and mode == "constant"):
        axes.reverse()
    return dict(zip(axes, pairs))


@op(public=False)
def pad(
    x: Tensor,
    pad: IntsLike,
    mode: str = "constant",
    value: float | Tensor = 0.0,
    data_format: str | None = None,
    pad_from_left_axis: bool = True,
    name: str | None = None,
) -> Tensor:
    """Extends `x` at the ends of its axes, or crops it where a size is negative.

    Args:
        pad: Sizes before and after each axis in turn. They run from the last axis backwards, or
            from the last spatial axis if there is a pair for each of those.
        mode: "constant", "reflect" for a mirror image that does not repeat the edge, "replicate"
            for the edge itself, or "circular" to wrap around.
        value: The constant.
        data_format: "NCL", "NCHW" or "NCDHW", as by default, or else "NLC", "NHWC" or "NDHWC".
        pad_from_left_axis: Whether constant padding with a pair for every axis runs from the first
            axis instead.

    >>> oars.nn.functional.pad(oars.to_tensor([[[1, 2, 3]]]), [2, 1], "reflect").tolist()
    [[[3, 2, 1, 2, 3, 2]]]
    """
    if mode not in _MODES:
        raise AssertionError(f"mode must be one of {_MODES}, got {mode!r}")
    sizes = as_ints(pad, "pad")
    margins = margins_of(x, sizes, mode, data_format, pad_from_left_axis)
    if any(before + x.dims[axis] + after < 0 for axis, (before, after) in margins.items()):
        raise ValueError(f"pad {list(sizes)} crops more than shape {list(x.dims)} has")
    if mode == "constant" or not margins:
        return _with_constant(x, margins, as_scalar(without_gradient(value), x.dtype, "value"))
    grown = {axis: pair for axis, pair in margins.items() if not all(surely(n == 0) for n in pair)}
    for axis, (before, after) in (grown or margins).items():
        x = _extended(x, axis, before, after, mode)
    return x


@op(public=False)
def zeropad2d(
    x: Tensor, padding: IntsLike, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Puts zeros around the images `x`.

    Args:
        padding: `[left, right, top, bottom]`.
        data_format: "NCHW" or "NHWC".

    >>> oars.nn.functional.zeropad2d(oars.ones([1, 1, 1, 1]), [1, 0, 0, 1]).tolist()
    [[[[0.0, 1.0], [0.0, 0.0]]]]
    """
    return pad(x, padding, data_format=data_format)
