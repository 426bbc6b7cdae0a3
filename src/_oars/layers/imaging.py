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
    """`interpolate` as a layer."""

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
    """Resizes images by repeating or skipping pixels."""

    size: IntsLike | None = None
    scale_factor: Factors | None = None
    data_format: str = "NCHW"
    name: str | None = None


@calls(functools.partial(F.interpolate, mode="bilinear", align_corners=True))
class UpsamplingBilinear2D(Settings):
    """Resizes images bilinearly, with the corners aligned."""

    size: IntsLike | None = None
    scale_factor: Factors | None = None
    data_format: str = "NCHW"
    name: str | None = None


@calls(F.pixel_shuffle)
class PixelShuffle(Settings):
    """`pixel_shuffle` as a layer."""

    upscale_factor: int
    data_format: str = "NCHW"
    name: str | None = None

    _upscale_factor, _data_format = alias("upscale_factor"), alias("data_format")
    _name = alias("name")


@calls(F.pixel_unshuffle)
class PixelUnshuffle(Settings):
    """`pixel_unshuffle` as a layer."""

    downscale_factor: int
    data_format: str = "NCHW"
    name: str | None = None

    _downscale_factor, _data_format = alias("downscale_factor"), alias("data_format")
    _name = alias("name")


@calls(F.channel_shuffle)
class ChannelShuffle(Settings):
    """`channel_shuffle` as a layer."""

    groups: int
    data_format: str = "NCHW"
    name: str | None = None

    _groups, _data_format = alias("groups"), alias("data_format")
    _name = alias("name")


@calls(F.unfold)
class Unfold(Settings):
    """`nn.functional.unfold` as a layer."""

    kernel_sizes: IntsLike
    dilations: IntsLike = 1
    paddings: IntsLike = 0
    strides: IntsLike = 1
    name: str | None = None


@calls(F.fold, **SINGULARS)
class Fold(Settings):
    """`fold` as a layer."""

    output_sizes: IntsLike
    kernel_sizes: IntsLike
    dilations: IntsLike = 1
    paddings: IntsLike = 0
    strides: IntsLike = 1
    name: str | None = None


UpsamplingBilinear2d, UpsamplingNearest2d = UpsamplingBilinear2D, UpsamplingNearest2D
