"""Random changes of colour."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from _oars.vision.transforms import functional as F
from _oars.vision.transforms.base import Compose, RandomTransform, interval

__all__ = [
    "BrightnessTransform",
    "ColorJitter",
    "ContrastTransform",
    "HueTransform",
    "SaturationTransform",
]


def factor_range(
    value: Any,
    name: str,
    center: float = 1,
    bound: tuple[float, float] = (0, math.inf),
    clip_first_on_zero: bool = True,
) -> tuple[float, float] | None:
    """The least and the greatest factor that `value` stands for, or None if both are `center`.

    Args:
        value: Those two, or how far each is from `center`.
        name: What to call them in an error.
        bound: What they must lie within.
        clip_first_on_zero: Whether a distance past the lower bound is cut short, and not refused.
    """
    if np.ndim(value) == 0:
        value = max(center - value, bound[0] if clip_first_on_zero else -math.inf), center + value
    ends = interval(value, f"{name}'s range", *bound)
    return None if ends == (center, center) else ends


class _Jitter(RandomTransform):
    """A change of colour by a factor that is drawn evenly.

    Args:
        value: The least and the greatest factor, or a number v for 1 - v and 1 + v.
    """

    _adjust: ClassVar[Callable[..., Any]]
    _neutral, _lowest, _highest = 1.0, 0.0, math.inf

    def __init__(self, value: F.Numbers, keys: Sequence[str] | None = None) -> None:
        super().__init__(keys)
        bounds = self._lowest, self._highest
        self.value = factor_range(value, type(self).__name__, self._neutral, bounds)

    def _apply_image(self, img: Any) -> Any:
        return img if self.value is None else type(self)._adjust(img, random.uniform(*self.value))


class BrightnessTransform(_Jitter):
    """Scales the brightness of an image by a random factor."""

    _adjust = F.adjust_brightness


class ContrastTransform(_Jitter):
    """Scales the contrast of an image by a random factor."""

    _adjust = F.adjust_contrast


class SaturationTransform(_Jitter):
    """Scales the saturation of an image by a random factor."""

    _adjust = F.adjust_saturation


class HueTransform(_Jitter):
    """Turns the colour wheel of an image at random.

    Args:
        value: The least and the greatest turn, from -0.5 to 0.5, or a number v for -v and v.
    """

    _adjust = F.adjust_hue
    _neutral, _lowest, _highest = 0.0, -0.5, 0.5


class ColorJitter(RandomTransform):
    """Makes four random changes of colour, in a random order.

    Args:
        brightness, contrast, saturation: The least and the greatest factor, or a number v for 1 - v
            and 1 + v.
        hue: The least and the greatest turn, from -0.5 to 0.5, or a number v for -v and v.
    """

    def __init__(
        self,
        brightness: F.Numbers | None = 0,
        contrast: F.Numbers | None = 0,
        saturation: F.Numbers | None = 0,
        hue: F.Numbers | None = 0,
        keys: Sequence[str] | None = None,
    ) -> None:
        super().__init__(keys)
        self.brightness, self.contrast = brightness, contrast
        self.saturation, self.hue = saturation, hue

    def _apply_image(self, img: Any) -> Any:
        kinds = BrightnessTransform, ContrastTransform, SaturationTransform, HueTransform
        values = self.brightness, self.contrast, self.saturation, self.hue
        steps = [kind(value) for kind, value in zip(kinds, values) if value is not None]
        random.shuffle(steps)
        return Compose(steps)(img)
