"""Transforms that choose a random box of the image, to keep or to erase."""

from __future__ import annotations

import random
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from _oars.engine.core.tensor import Tensor
from _oars.ops.creation.conversion import to_tensor
from _oars.ops.random.tensors import randn
from _oars.utils.docstrings import arguments_of
from _oars.vision.transforms import functional as F
from _oars.vision.transforms.base import RandomTransform, fraction, interval

__all__ = ["RandomCrop", "RandomErasing", "RandomResizedCrop"]

ATTEMPTS = 10  # at drawing a box that fits


def _sides(area: int, scale: Sequence[float], ratio: Sequence[float]) -> Iterator[tuple[int, int]]:
    """Pairs whose product is a share of `area` in `scale`, and whose quotient is in `ratio`."""
    for _ in range(ATTEMPTS):
        product = area * np.random.uniform(scale[0], scale[1])
        quotient = np.exp(np.random.uniform(*np.log(ratio)))
        yield round(np.sqrt(product * quotient)), round(np.sqrt(product / quotient))


@arguments_of(F.pad)
class RandomCrop(RandomTransform):
    """Takes a box from anywhere in an image, after any padding.

    Args:
        size: The result's height and width, or one number for both.
        pad_if_needed: Whether an image that is still too small is padded on both sides.
    """

    def __init__(
        self,
        size: F.Sizes,
        padding: F.Sizes | None = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
        keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.padding = tuple(map(int, F.as_pair(size, "size"))), padding
        self.pad_if_needed, self.fill, self.padding_mode = pad_if_needed, fill, padding_mode

    def _apply_image(self, img: Any) -> Any:
        if self.padding is not None:
            img = F.pad(img, self.padding, self.fill, self.padding_mode)
        lacking = np.subtract(self.size, F.image_size(img)).clip(0)
        if lacking.any():
            if not self.pad_if_needed:
                raise ValueError(f"RandomCrop: {self.size} exceeds the image's {F.image_size(img)}")
            img = F.pad(img, lacking[::-1].tolist(), self.fill, self.padding_mode)
        spare = np.subtract(F.image_size(img), self.size).tolist()
        top, left = [random.randint(0, each) for each in spare] if any(spare) else spare
        return F.crop(img, top, left, *self.size)


@arguments_of(RandomCrop, F.resize)
class RandomResizedCrop(RandomTransform):
    """Takes a box of random size and shape from an image, and resizes it.

    Args:
        scale: The least and the greatest share of the image's area that the box has.
        ratio: The least and the greatest ratio of its sides.
    """

    def __init__(
        self,
        size: F.Sizes,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: str = "bilinear",
        keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(keys)
        self.size, self.interpolation = F.as_pair(size, "size"), interpolation
        self.scale, self.ratio = interval(scale, "scale", 0), interval(ratio, "ratio", 0)

    def _box(self, rows: int, columns: int) -> tuple[int, int, int, int]:
        for width, height in _sides(rows * columns, self.scale, self.ratio):
            if 0 < height <= rows and 0 < width <= columns:
                top = random.randint(0, rows - height)
                return top, random.randint(0, columns - width), height, width
        height = min(rows, max(1, round(columns / self.ratio[0])))
        width = min(columns, max(1, round(rows * self.ratio[1])))
        return (rows - height) // 2, (columns - width) // 2, height, width

    def _apply_image(self, img: Any) -> Any:
        return F.resize(F.crop(img, *self._box(*F.image_size(img))), self.size, self.interpolation)


@arguments_of(RandomResizedCrop, F.erase)
class RandomErasing(RandomTransform):
    """With probability `prob`, writes over a box of random size and shape.

    Args:
        value: A number, one for each channel, or "random" for normal noise.
    """

    def __init__(
        self,
        prob: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: F.Numbers | str = 0,
        inplace: bool = False,
        keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(keys)
        if isinstance(value, str) and value != "random":
            raise ValueError(f'RandomErasing: value must be numbers or "random", got {value!r}')
        self.prob, self.value, self.inplace = fraction(prob, "prob"), value, inplace
        self.scale, self.ratio = interval(scale, "scale", 0, 1), interval(ratio, "ratio", 0)

    def _patch(self, img: Any, height: int, width: int) -> Any:
        is_noise = isinstance(self.value, str)
        if isinstance(img, Tensor):
            if is_noise:
                return randn([img.dims[-3], height, width]).astype(img.dtype)
            return to_tensor(self.value, img.dtype).reshape([-1, 1, 1])
        if is_noise:
            return np.random.normal(0, 255, (height, width, np.atleast_3d(img).shape[2]))
        return np.reshape(self.value, (1, 1, -1))

    def _apply_image(self, img: Any) -> Any:
        rows, columns = F.image_size(img)
        if random.random() >= self.prob:
            return img
        for height, width in _sides(rows * columns, self.scale, self.ratio):
            if height < rows and width < columns:
                patch = self._patch(img, height, width)
                top, left = (np.random.randint(n + 1) for n in (rows - height, columns - width))
                return F.erase(img, top, left, height, width, patch, self.inplace)
        return img
