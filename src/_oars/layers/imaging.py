"""Layers that resize images or rearrange their elements."""

from __future__ import annotations

import functools
from typing import ClassVar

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


class _Resizing(Settings):
    _usual = dict.fromkeys(["size", "scale_factor", "recompute_scale_factor"])


class _Shuffling(Settings):
    _usual: ClassVar = {"data_format": "NCHW"}
    _data_format, _name = alias("data_format"), alias("name")


class _Patching(Settings):
    _shown = "kernel_size dilation padding stride name"
    kernel_size, dilation = alias("kernel_sizes"), alias("dilations")
    padding, stride = alias("paddings"), alias("strides")


@calls(F.interpolate)
class Upsample(_Resizing):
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
class UpsamplingNearest2D(_Resizing):
    """Resizes a batch of images by repeating or skipping pixels.

    Args:
        data_format: "NCHW" or "NHWC".
    """

    size: IntsLike | None = None
    scale_factor: Factors | None = None
    data_format: str = "NCHW"
    name: str | None = None


@calls(functools.partial(F.interpolate, mode="bilinear", align_corners=True))
class UpsamplingBilinear2D(_Resizing):
    """Resizes a batch of images bilinearly, with the corners aligned.

    Args:
        data_format: "NCHW" or "NHWC".
    """

    size: IntsLike | None = None
    scale_factor: Factors | None = None
    data_format: str = "NCHW"
    name: str | None = None


@calls(F.pixel_shuffle)
class PixelShuffle(_Shuffling):
    """Enlarges a batch of images by spreading runs of channels over squares of pixels."""

    upscale_factor: int
    data_format: str = "NCHW"
    name: str | None = None

    _upscale_factor = alias("upscale_factor")


@calls(F.pixel_unshuffle)
class PixelUnshuffle(_Shuffling):
    """Shrinks a batch of images by gathering squares of pixels into runs of channels."""

    downscale_factor: int
    data_format: str = "NCHW"
    name: str | None = None

    _downscale_factor = alias("downscale_factor")


@calls(F.channel_shuffle)
class ChannelShuffle(_Shuffling):
    """Interleaves groups of the channels of a batch of images, whose shape stays as it is."""

    groups: int
    data_format: str = "NCHW"
    name: str | None = None

    _groups = alias("groups")


@calls(F.unfold)
class Unfold(_Patching):
    """Cuts `[N, C, H, W]` into patches, and gives `[N, C * elements of a patch, patches]`."""

    kernel_sizes: IntsLike
    dilations: IntsLike = 1
    paddings: IntsLike = 0
    strides: IntsLike = 1
    name: str | None = None


@calls(F.fold, **SINGULARS)
class Fold(_Patching):
    """Adds up patches of `[N, C * elements of a patch, patches]` into images of `[N, C, H, W]`."""

    output_sizes: IntsLike
    kernel_sizes: IntsLike
    dilations: IntsLike = 1
    paddings: IntsLike = 0
    strides: IntsLike = 1
    name: str | None = None


UpsamplingBilinear2d, UpsamplingNearest2d = UpsamplingBilinear2D, UpsamplingNearest2D
