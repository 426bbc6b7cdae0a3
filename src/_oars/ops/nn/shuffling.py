"""Moving elements between channels, space and time."""

from __future__ import annotations

from numbers import Integral

from _oars.engine import prims
from _oars.engine.core.shapes import Shape
from _oars.engine.core.tensor import Tensor
from _oars.engine.runtime.ops import op
from _oars.ops.arguments import as_int
from _oars.ops.nn.spatial import along, channels_first, framed, in_format
from _oars.utils.docstrings import arguments_of

__all__ = ["channel_shuffle", "pixel_shuffle", "pixel_unshuffle", "temporal_shift"]


def _check_divides(what: str, factor: int, *sizes: int, power: int = 1) -> None:
    if not isinstance(factor, Integral):
        raise TypeError(f"{what} must be an int, got {type(factor).__name__}")
    if factor < 1 or any(size % factor**power != 0 for size in sizes):
        divisor = "its square" if power == 2 else "it"
        raise ValueError(
            f"{what} must be positive, and {divisor} must divide {list(sizes)}, got {factor}"
        )


def _regrouped(x: Tensor, split: Shape, perm: Shape, dims: Shape, data_format: str) -> Tensor:
    moved = prims.copy(prims.transpose(prims.reshape(x, dims=split), perm=perm))
    return in_format(prims.reshape.apply(moved, {"dims": dims}, temporary=True), data_format)


@op(public=False)
def pixel_shuffle(
    x: Tensor, upscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Enlarges the images `x` by spreading runs of channels over squares of pixels.

    Args:
        upscale_factor: The side r of a square: `[N, C * r * r, H, W]` becomes
            `[N, C, H * r, W * r]`.
        data_format: "NCHW" or "NHWC".

    >>> oars.nn.functional.pixel_shuffle(oars.arange(4).reshape([1, 4, 1, 1]), 2).tolist()
    [[[[0, 1], [2, 3]]]]
    """
    x, side = channels_first(x, 2, data_format), upscale_factor
    n, channels, h, w = x.dims
    _check_divides("upscale_factor", side, channels, power=2)
    c = channels // side**2
    split, dims = (n, c, side, side, h, w), (n, c, h * side, w * side)
    return _regrouped(x, split, (0, 1, 4, 2, 5, 3), dims, data_format)


@arguments_of(pixel_shuffle)
@op(public=False)
def pixel_unshuffle(
    x: Tensor, downscale_factor: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Shrinks the images `x` by gathering squares of pixels into runs of channels.

    Args:
        downscale_factor: The side r of a square: `[N, C, H * r, W * r]` becomes
            `[N, C * r * r, H, W]`.

    >>> oars.nn.functional.pixel_unshuffle(oars.ones([1, 3, 4, 6]), 2).shape
    paddle.Size([1, 12, 2, 3])
    """
    x, side = channels_first(x, 2, data_format), downscale_factor
    n, c, height, width = x.dims
    _check_divides("downscale_factor", side, height, width)
    h, w = height // side, width // side
    split, dims = (n, c, h, side, w, side), (n, c * side**2, h, w)
    return _regrouped(x, split, (0, 1, 3, 5, 2, 4), dims, data_format)


@arguments_of(pixel_shuffle)
@op(public=False)
def channel_shuffle(
    x: Tensor, groups: int, data_format: str = "NCHW", name: str | None = None
) -> Tensor:
    """Interleaves groups of the channels of the images `x`, as ShuffleNet does.

    Args:
        groups: How many runs of neighbouring channels there are. It must divide their number.

    >>> x = oars.arange(6).reshape([1, 6, 1, 1])
    >>> oars.nn.functional.channel_shuffle(x, 2).flatten().tolist()
    [0, 3, 1, 4, 2, 5]
    """
    x = channels_first(x, 2, data_format)
    n, c, h, w = x.dims
    _check_divides("groups", groups, c)
    return _regrouped(x, (n, groups, c // groups, h, w), (0, 2, 1, 3, 4), x.dims, data_format)


@arguments_of(pixel_shuffle)
@op(public=False)
def temporal_shift(
    x: Tensor,
    seg_num: int,
    shift_ratio: float = 0.25,
    name: str | None = None,
    data_format: str = "NCHW",
) -> Tensor:
    """Delays a share of the channels of video clips by a frame, and advances as many others.

    Args:
        x: The frames of all clips, as one batch of images.
        seg_num: How many frames a clip has.
        shift_ratio: That share, between 0 and 0.5. Zeros enter at a clip's ends.

    >>> frames = oars.to_tensor([[1, 2, 3, 4], [5, 6, 7, 8]]).reshape([2, 4, 1, 1])
    >>> oars.nn.functional.temporal_shift(frames, 2).squeeze().tolist()
    [[0, 6, 3, 4], [1, 0, 7, 8]]
    """
    x = channels_first(x, 2, data_format)
    (frames, c, h, w), seg_num = x.dims, as_int(seg_num, "seg_num")
    _check_divides("seg_num", seg_num, frames)
    if not 0 < shift_ratio < 0.5:
        raise ValueError(f"shift_ratio must be between 0 and 0.5, got {shift_ratio}")
    clips = prims.reshape(x, dims=(frames // seg_num, seg_num, c, h * w))
    padded = framed(clips, ((1, 1), (0, 0), (0, 0)))
    previous, following = (prims.narrow(padded, 1, start, seg_num) for start in (0, 2))
    so_far = along(prims.iota(size=c) + 1, 2, 4)
    rest = prims.where(so_far <= c * 2 * shift_ratio, following, clips)
    shifted = prims.where(so_far <= c * shift_ratio, previous, rest)
    return in_format(prims.reshape.apply(shifted, {"dims": x.dims}, temporary=True), data_format)
