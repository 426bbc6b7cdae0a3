"""Fractional max pooling (Graham, 2014), whose bins are cut at pseudo-random places."""

from __future__ import annotations

from typing import Any

from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.dim import largest
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import IntsLike, as_scalar
from _oars.ops.nn.adaptive_pooling import OutputSize, as_counts
from _oars.ops.nn.bins import Bins, Uneven, maxima
from _oars.ops.nn.spatial import channels_first, per_axis
from _oars.ops.random.tensors import rand
from _oars.utils.docstrings import arguments_of

__all__ = ["fractional_max_pool2d", "fractional_max_pool3d"]


def _bins(size: int, count: int, width: int, phase: Tensor) -> Bins:
    """With a `width` of 0, each bin ends where the next starts."""
    if count < 1 or count > size - max(width - 1, 0):
        raise ValueError(f"an axis of size {size} cannot hold {count} bins of width {width or 1}")
    pitch = as_scalar(size - width, phase.dtype) / largest(count - 1 if width else count, 1)
    if not width:  # the range of phases that keeps the first and last bins near the usual width
        least = size // count
        phase = phase * prims.minimum(
            (least + 2) / pitch - 1, (size + 1 - least) / pitch - (count - 1)
        )
    marks = (prims.cast(prims.iota(size=count + 1), phase.dtype) + phase) * pitch
    cuts = prims.cast(prims.floor(marks) - prims.floor(phase * pitch), dtypes.int64)
    starts = cuts[:-1]
    return Uneven(
        size, count, width or size // count + 2, starts, starts + width if width else cuts[1:]
    )


def _pooled(
    rank: int,
    x: Tensor,
    output_size: OutputSize,
    kernel_size: IntsLike | None,
    random_u: float | None,
    return_mask: bool,
) -> Any:
    sizes = channels_first(x, rank).dims[2:]
    if random_u is not None and not 0 < random_u < 1:
        raise ValueError(f"random_u must be between 0 and 1, got {random_u}")
    phase = rand([], "float32") if random_u is None else as_scalar(random_u, dtypes.float32)
    widths = per_axis(0 if kernel_size is None else kernel_size, rank, "kernel_size", least=0)
    axes = zip(sizes, as_counts(output_size, sizes), widths)
    return maxima(x, [_bins(*axis, phase) for axis in axes], return_mask)


@op(public=False)
def fractional_max_pool2d(
    x: Tensor,
    output_size: OutputSize,
    kernel_size: IntsLike | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """The maxima of windows whose places are pseudo-random, so that an image shrinks by any ratio.

    Args:
        x: Images of `[N, C, H, W]`.
        output_size: The result's size along all spatial axes, or a size for each, where None keeps
            the input's.
        kernel_size: The size of the windows, which may then overlap. By default they tile the
            input.
        random_u: A number between 0 and 1 that places the windows. By default each call draws one.
        return_mask: Whether to return each maximum's index in the flattened spatial axes too, as
            int32.

    >>> x = oars.arange(7.0).reshape([1, 1, 1, 7])
    >>> oars.nn.functional.fractional_max_pool2d(x, [1, 3], random_u=0.3).tolist()
    [[[[1.0, 4.0, 6.0]]]]
    """
    return _pooled(2, x, output_size, kernel_size, random_u, return_mask)


@arguments_of(fractional_max_pool2d)
@op(public=False)
def fractional_max_pool3d(
    x: Tensor,
    output_size: OutputSize,
    kernel_size: IntsLike | None = None,
    random_u: float | None = None,
    return_mask: bool = False,
    name: str | None = None,
) -> Any:
    """The maxima of windows whose places are pseudo-random, so that a volume shrinks by any ratio.

    Args:
        x: Volumes of `[N, C, D, H, W]`.

    >>> oars.nn.functional.fractional_max_pool3d(oars.ones([1, 1, 5, 6, 7]), 4).shape
    paddle.Size([1, 1, 4, 4, 4])
    """
    return _pooled(3, x, output_size, kernel_size, random_u, return_mask)
