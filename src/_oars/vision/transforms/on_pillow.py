"""Image operations on Pillow images, under the same names as in `on_arrays`."""

from __future__ import annotations

from typing import Any

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from _oars.vision.transforms import on_arrays

_FILTERS = {each.name.lower(): each for each in Image.Resampling}


def _filter(interpolation: str) -> Image.Resampling:
    if interpolation not in _FILTERS:
        raise ValueError(f"interpolation must be one of {list(_FILTERS)}, got {interpolation!r}")
    return _FILTERS[interpolation]


def _colour(fill: Any, image: Image.Image) -> Any:
    if isinstance(fill, str):
        return fill
    bands = np.broadcast_to(0 if fill is None else fill, len(image.getbands()))
    values = bands.astype(float if image.mode == "F" else int).tolist()
    return values[0] if len(values) == 1 else tuple(values)


def _with_pixels(image: Image.Image, pixels: np.ndarray) -> Image.Image:
    """The mode, palette and transparency of `image` are kept."""
    result = image.crop((0, 0, pixels.shape[1], pixels.shape[0]))
    result.frombytes(Image.fromarray(pixels).tobytes())
    return result


def size(image: Image.Image) -> tuple[int, int]:
    return image.height, image.width


def flip(image: Image.Image, horizontally: bool) -> Image.Image:
    return ImageOps.mirror(image) if horizontally else ImageOps.flip(image)


def crop(image: Image.Image, top: int, left: int, height: int, width: int) -> Image.Image:
    return image.crop((left, top, left + width, top + height))


def erase(image: Image.Image, box: tuple[slice, slice], value: Any, inplace: bool) -> Image.Image:
    erased = _with_pixels(image, on_arrays.erase(np.array(image), box, value, True))
    if inplace:
        image.paste(erased)
    return image if inplace else erased


def pad(image: Image.Image, margins: list[int], fill: Any, mode: str) -> Image.Image:
    if mode == "constant":
        return ImageOps.expand(image, tuple(margins), _colour(fill, image))
    return _with_pixels(image, on_arrays.pad(np.asarray(image), margins, fill, mode))


def resize(image: Image.Image, height: int, width: int, interpolation: str) -> Image.Image:
    return image.resize((width, height), _filter(interpolation))


def warp(
    image: Image.Image, matrix: np.ndarray, new: tuple[int, int], interpolation: str, fill: Any
) -> Image.Image:
    method = Image.Transform.PERSPECTIVE if matrix[2, :2].any() else Image.Transform.AFFINE
    coefficients = matrix.ravel()[: 8 if method is Image.Transform.PERSPECTIVE else 6].tolist()
    resample, colour = _filter(interpolation), _colour(fill, image)
    return image.transform(new[::-1], method, coefficients, resample, fillcolor=colour)


def grayscale(image: Image.Image, channels: int) -> Image.Image:
    return image.convert("L").convert("L" if channels == 1 else "RGB")


def brightness(image: Image.Image, factor: float) -> Image.Image:
    return ImageEnhance.Brightness(image).enhance(factor)


def contrast(image: Image.Image, factor: float) -> Image.Image:
    return ImageEnhance.Contrast(image).enhance(factor)


def saturation(image: Image.Image, factor: float) -> Image.Image:
    return ImageEnhance.Color(image).enhance(factor)


def hue(image: Image.Image, turn: float) -> Image.Image:
    if Image.getmodebase(image.mode) == "L":
        return image
    hues, *others = image.convert("RGB").convert("HSV").split()
    turned = hues.point(lambda level: (level + int(turn * 255)) % 256)
    result = Image.merge("HSV", [turned, *others]).convert("RGB").convert(image.mode)
    if image.mode == "RGBA":
        result.putalpha(image.getchannel("A"))
    return result
