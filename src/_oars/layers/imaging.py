"""Layers that resize images or rearrange their elements."""

from __future__ import annotations

import functools

from _oars.layers.settings import Settings, alias, calls
from _oars.ops import nn as F
from _oars.ops.arguments import IntsLike
from _oars.ops.nn.interpolate import Factors
from _oars.ops.nn.unfold import SINGULARS

__all__ = [
    "ChannelShuffle",
    "Fold",
    "PixelShuffle",
    "PixelUnshuffle",
    "Unfold",
    "Upsample",
    "UpsamplingBilinear2D",
    "UpsamplingBilinear2d",
    "UpsamplingNearest2D",
    "UpsamplingNearest2d",
]


@calls(F.interpolate)
class Upsample(Settings):
    """Resizes the spatial axes of a batch of signals, images or volumes."""

    size: IntsLike | None = None
    scale_factor: Factors | None = None
    mode: str = "nearest"
    align_corners: bool = False
    align_mode: int = 0
    data_format: str | None = None
    recompute_scale_factor: bool | None = None
    name: str | None = None


@calls(F.interpolate)
class UpsamplingNearest2D(Settings):
    """Resizes a batch of images by repeating or skipping pixels.

    Args:
        data_format: "NCHW" or "NHWC".
    """

    size: IntsLike | None = None
    scale_factor: Factors | None = None
    data_format: str = "NCHW"
    name: str | None = None


@calls(functools.partial(F.interpolate, mode="bilinear", align_corners=True))
class UpsamplingBilinear2D(Settings):
    """Resizes a batch of images bilinearly, with the corners aligned.

    Args:
        data_format: "NCHW" or "NHWC".
    """

    size: IntsLike | None = None
    scale_factor: Factors | None = None
    data_format: str = "NCHW"
    name: str | None = None


@calls(F.pixel_shuffle)
class PixelShuffle(Settings):
    """Enlarges a batch of images by spreading runs of channels over squares of pixels."""

    upscale_factor: int
    data_format: str = "NCHW"
    name: str | None = None

    _upscale_factor, _data_format = alias("upscale_factor"), alias("data_format")
    _name = alias("name")


@calls(F.pixel_unshuffle)
class PixelUnshuffle(Settings):
    """Shrinks a batch of images by gathering squares of pixels into runs of channels."""

    downscale_factor: int
    data_format: str = "NCHW"
    name: str | None = None

    _downscale_factor, _data_format = alias("downscale_factor"), alias("data_format")
    _name = alias("name")


@calls(F.channel_shuffle)
class ChannelShuffle(Settings):
    """Interleaves groups of the channels of a batch of images, whose shape stays as it is."""

    groups: int
    data_format: str = "NCHW"
    name: str | None = None

    _groups, _data_format = alias("groups"), alias("data_format")
    _name = alias("name")


@calls(F.unfold)
class Unfold(Settings):
    """Cuts `[N, C, H, W]` into patches, and gives `[N, C * elements of a patch, patches]`."""

    kernel_sizes: IntsLike
    dilations: IntsLike = 1
    paddings: IntsLike = 0
    strides: IntsLike = 1
    name: str | None = None


@calls(F.fold, **SINGULARS)
class Fold(Settings):
    """Adds up patches of `[N, C * elements of a patch, patches]` into images of `[N, C, H, W]`."""

    output_sizes: IntsLike
    kernel_sizes: IntsLike
    dilations: IntsLike = 1
    paddings: IntsLike = 0
    strides: IntsLike = 1
    name: str | None = None


UpsamplingBilinear2d, UpsamplingNearest2d = UpsamplingBilinear2D, UpsamplingNearest2D
