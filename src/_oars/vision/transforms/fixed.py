"""Transforms that draw nothing: each holds the arguments of one function of `functional`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.engine.core.tensor import Tensor
from _oars.utils.docstrings import arguments_of
from _oars.vision.transforms import functional as F
from _oars.vision.transforms.base import BaseTransform

__all__ = ["CenterCrop", "Grayscale", "Normalize", "Pad", "Resize", "ToTensor", "Transpose"]


@arguments_of(F.to_tensor)
class ToTensor(BaseTransform):
    """Makes a tensor of an image. 8-bit values become float32 from 0 to 1; others are kept."""

    def __init__(self, data_format: str = "CHW", keys: Sequence[str] | None = None) -> None:
        super().__init__(keys)
        self.data_format = data_format

    def _apply_image(self, img: Any) -> Any:
        return F.to_tensor(img, self.data_format)


class Transpose(BaseTransform):
    """Puts the axes in `order`, by default from HWC to CHW. A Pillow image becomes an array."""

    def __init__(self, order: Sequence[int] = (2, 0, 1), keys: Sequence[str] | None = None) -> None:
        super().__init__(keys)
        self.order = order

    def _apply_image(self, img: Any) -> Any:
        return (img if isinstance(img, Tensor) else np.atleast_3d(img)).transpose(self.order)


@arguments_of(F.normalize)
class Normalize(BaseTransform):
    """Subtracts a mean from each channel, and divides by a deviation.

    Args:
        mean, std: One number for each channel. A single number stands for three channels.
    """

    def __init__(
        self,
        mean: F.Numbers = 0.0,
        std: F.Numbers = 1.0,
        data_format: str = "CHW",
        to_rgb: bool = False,
        keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(keys)
        self.mean, self.std = ([x] * 3 if isinstance(x, int | float) else x for x in (mean, std))
        self.data_format, self.to_rgb = data_format, to_rgb

    def _apply_image(self, img: Any) -> Any:
        return F.normalize(img, self.mean, self.std, self.data_format, self.to_rgb)


@arguments_of(F.resize)
class Resize(BaseTransform):
    """Brings an image to another size."""

    def __init__(
        self, size: F.Sizes, interpolation: str = "bilinear", keys: Sequence[str] | None = None
    ) -> None:
        super().__init__(keys)
        self.size, self.interpolation = size, interpolation

    def _apply_image(self, img: Any) -> Any:
        return F.resize(img, self.size, self.interpolation)


class CenterCrop(BaseTransform):
    """Takes the middle of an image, with a black margin if the image is the smaller.

    Args:
        size: The result's height and width, or one number for both.
    """

    def __init__(self, size: F.Sizes, keys: Sequence[str] | None = None) -> None:
        super().__init__(keys)
        self.size = F.as_pair(size, "size")

    def _apply_image(self, img: Any) -> Any:
        return F.center_crop(img, self.size)


@arguments_of(F.pad)
class Pad(BaseTransform):
    """Adds margins to an image."""

    def __init__(
        self,
        padding: F.Sizes,
        fill: Any = 0,
        padding_mode: str = "constant",
        keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(keys)
        self.padding, self.fill, self.padding_mode = padding, fill, padding_mode

    def _apply_image(self, img: Any) -> Any:
        return F.pad(img, self.padding, self.fill, self.padding_mode)


@arguments_of(F.to_grayscale)
class Grayscale(BaseTransform):
    """Takes the luma of an RGB image."""

    def __init__(self, num_output_channels: int = 1, keys: Sequence[str] | None = None) -> None:
        super().__init__(keys)
        self.num_output_channels = num_output_channels

    def _apply_image(self, img: Any) -> Any:
        return F.to_grayscale(img, self.num_output_channels)
