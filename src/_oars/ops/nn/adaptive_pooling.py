"""Pooling to a given size, whatever the input's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from _oars.engine.core.dim import surely
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.nn.bins import Bins, averages, covering, maxima
from _oars.ops.nn.spatial import channels_first, per_axis
from _oars.utils.docstrings import arguments_of

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
]

OutputSize: TypeAlias = int | Tensor | Sequence[int | Tensor | None]
_MASK = {"return_indices": "return_mask"}


def as_counts(output_size: OutputSize, sizes: Shape) -> Shape:
    """None keeps an axis's size."""
    if isinstance(output_size, Sequence) and len(output_size) == len(sizes):
        output_size = [size if n is None else n for n, size in zip(output_size, sizes)]
    counts = per_axis(output_size, len(sizes), "output_size", least=0)
    if any(surely(size == 0) and count != 0 for size, count in zip(sizes, counts)):
        raise ValueError(f"an empty axis has nothing to pool, got sizes {list(sizes)}")
    return counts


def _binned(
    rank: int, x: Tensor, output_size: OutputSize, data_format: str | None = None
) -> tuple[Tensor, list[Bins]]:
    x = channels_first(x, rank, data_format)
    return x, list(map(covering, x.dims[2:], as_counts(output_size, x.dims[2:])))


@op(public=False)
def adaptive_avg_pool1d(x: Tensor, output_size: OutputSize, name: str | None = None) -> Tensor:
    """The means of a given number of windows, which cover a signal as evenly as they can.

    Args:
        x: Signals of `[N, C, L]`.
        output_size: The length of the result.

    >>> oars.adaptive_avg_pool1d(oars.to_tensor([[[1.0, 3.0, 9.0]]]), 2).tolist()
    [[[2.0, 6.0]]]
    """
    return averages(*_binned(1, x, output_size))


@op(public=False)
def adaptive_avg_pool2d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """The means of a given grid of windows, which cover an image as evenly as they can.

    Args:
        x: A batch of images.
        output_size: The result's size along all spatial axes, or a size for each, where None keeps
            the input's.
        data_format: "NCHW" or "NHWC".

    >>> oars.nn.functional.adaptive_avg_pool2d(oars.eye(2)[None, None], [1, None]).tolist()
    [[[[0.5, 0.5]]]]
    """
    return averages(*_binned(2, x, output_size, data_format), data_format)


@arguments_of(adaptive_avg_pool2d)
@op(public=False)
def adaptive_avg_pool3d(
    x: Tensor, output_size: OutputSize, data_format: str = "NCDHW", name: str | None = None
) -> Tensor:
    """The means of a given grid of windows, which cover a volume as evenly as they can.

    Args:
        x: A batch of volumes.
        data_format: "NCDHW" or "NDHWC".

    >>> oars.nn.functional.adaptive_avg_pool3d(oars.ones([1, 1, 5, 6, 7]), 2).shape
    paddle.Size([1, 1, 2, 2, 2])
    """
    return averages(*_binned(3, x, output_size, data_format), data_format)


@arguments_of(adaptive_avg_pool1d)
@op(public=False, spellings=_MASK)
def adaptive_max_pool1d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of a given number of windows, which cover a signal as evenly as they can.

    Args:
        return_mask: Whether to return each maximum's index in the flattened spatial axes too, as
            int32.

    >>> oars.nn.functional.adaptive_max_pool1d(oars.to_tensor([[[1.0, 3.0, 9.0]]]), 2).tolist()
    [[[3.0, 9.0]]]
    """
    return maxima(*_binned(1, x, output_size), return_mask)


@arguments_of(adaptive_avg_pool2d, adaptive_max_pool1d)
@op(public=False, spellings=_MASK)
def adaptive_max_pool2d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of a given grid of windows, which cover an image as evenly as they can.

    Args:
        x: Images of `[N, C, H, W]`.

    >>> oars.nn.functional.adaptive_max_pool2d(oars.eye(3)[None, None], 1).item()
    1.0
    """
    return maxima(*_binned(2, x, output_size), return_mask)


@arguments_of(adaptive_max_pool2d)
@op(public=False, spellings=_MASK)
def adaptive_max_pool3d(
    x: Tensor, output_size: OutputSize, return_mask: bool = False, name: str | None = None
) -> Any:
    """The maxima of a given grid of windows, which cover a volume as evenly as they can.

    Args:
        x: Volumes of `[N, C, D, H, W]`.

    >>> oars.nn.functional.adaptive_max_pool3d(oars.ones([1, 1, 5, 6, 7]), 2).shape
    paddle.Size([1, 1, 2, 2, 2])
    """
    return maxima(*_binned(3, x, output_size), return_mask)
