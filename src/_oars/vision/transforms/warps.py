"""Transforms that flip, turn or distort the image at random."""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.utils.docstrings import arguments_of
from _oars.vision.transforms import functional as F
from _oars.vision.transforms.base import RandomTransform, fraction, interval

__all__ = [
    "RandomAffine",
    "RandomHorizontalFlip",
    "RandomPerspective",
    "RandomRotation",
    "RandomVerticalFlip",
]


def _angles(value: Any, name: str, lengths: tuple[int, ...] = (2,)) -> list[float]:
    """The ends of one range or more. A number d stands for -d to d."""
    if np.ndim(value) == 0 and value >= 0:
        return [-float(value), float(value)]
    if np.ndim(value) != 1 or len(value) not in lengths:
        raise ValueError(f"{name} must be a number of at least 0 or a range, got {value!r}")
    return [float(each) for each in value]


class _Sometimes(RandomTransform):
    def __init__(self, prob: float = 0.5, keys: Sequence[str] | None = None) -> None:
        super().__init__(keys)
        self.prob = fraction(prob, "prob")

    def _happens(self) -> bool:
        return random.random() < self.prob


class RandomHorizontalFlip(_Sometimes):
    """Exchanges left and right, with probability `prob`."""

    def _apply_image(self, img: Any) -> Any:
        return F.hflip(img) if self._happens() else img


class RandomVerticalFlip(_Sometimes):
    """Exchanges top and bottom, with probability `prob`."""

    def _apply_image(self, img: Any) -> Any:
        return F.vflip(img) if self._happens() else img


@arguments_of(F.affine)
class RandomPerspective(_Sometimes):
    """With probability `prob`, moves each corner up to `distortion_scale` of the way in."""

    def __init__(
        self,
        prob: float = 0.5,
        distortion_scale: float = 0.5,
        interpolation: str = "nearest",
        fill: Any = 0,
        keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(prob, keys)
        self.distortion_scale = fraction(distortion_scale, "distortion_scale")
        self.interpolation, self.fill = interpolation, fill

    def get_params(self, width: int, height: int, distortion_scale: float) -> tuple[Any, Any]:
        """The corners, clockwise from the upper left, and where they go."""

        def moved(is_far: int, size: int) -> int:
            reach = int(distortion_scale * (size // 2)) + 1
            return int(random.uniform(size - reach, size) if is_far else random.uniform(0, reach))

        corners = (0, 0), (1, 0), (1, 1), (0, 1)
        starts = [[x * (width - 1), y * (height - 1)] for x, y in corners]
        return starts, [[moved(x, width), moved(y, height)] for x, y in corners]

    def _apply_image(self, img: Any) -> Any:
        if not self._happens():
            return img
        height, width = F.image_size(img)
        starts, ends = self.get_params(width, height, self.distortion_scale)
        return F.perspective(img, starts, ends, self.interpolation, self.fill)


@arguments_of(F.rotate)
class RandomRotation(RandomTransform):
    """Turns an image counter-clockwise by a random angle.

    Args:
        degrees: The least and the greatest angle, or a number d for -d and d.
    """

    def __init__(
        self,
        degrees: F.Numbers,
        interpolation: str = "nearest",
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Any = 0,
        keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(keys)
        self.degrees, self.interpolation = _angles(degrees, "degrees"), interpolation
        self.expand, self.center, self.fill = expand, center, fill

    def _apply_image(self, img: Any) -> Any:
        angle = random.uniform(*self.degrees)
        return F.rotate(img, angle, self.interpolation, self.expand, self.center, self.fill)


@arguments_of(RandomRotation)
class RandomAffine(RandomTransform):
    """Shears, turns clockwise, scales and moves an image, each by a random amount.

    Args:
        translate: The greatest moves, as shares of the width and of the height.
        scale: The least and the greatest factor.
        shear: A range of degrees along x, as for the angle; or four numbers, for x and then y.
    """

    def __init__(
        self,
        degrees: F.Numbers,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: F.Numbers | None = None,
        interpolation: str = "nearest",
        fill: Any = 0,
        center: Sequence[float] | None = None,
        keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(keys)
        if translate is not None:
            interval(sorted(translate), "translate", 0, 1)
        if scale is not None:
            interval(sorted(scale), "scale", 0)
        self.degrees, self.translate, self.scale = _angles(degrees, "degrees"), translate, scale
        self.shear = None if shear is None else _angles(shear, "shear", (2, 4))
        self.interpolation, self.fill, self.center = interpolation, fill, center

    def _apply_image(self, img: Any) -> Any:
        angle, moved, shear = random.uniform(*self.degrees), [0, 0], [0.0, 0.0]
        if self.translate is not None:
            reaches = np.multiply(self.translate, F.image_size(img)[::-1])
            moved = [int(random.uniform(-reach, reach)) for reach in reaches]
        scale = 1.0 if self.scale is None else random.uniform(*self.scale)
        for axis, (low, high) in enumerate(np.reshape(self.shear or [], (-1, 2))):
            shear[axis] = random.uniform(low, high)
        return F.affine(img, angle, moved, scale, shear, self.interpolation, self.fill, self.center)
