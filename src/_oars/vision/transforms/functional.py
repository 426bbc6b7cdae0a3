"""Image operations for Pillow images, HW or HWC arrays, and CHW or NCHW tensors.

Each gives back the kind of image that it was given. Sizes are (height, width) and points (x, y).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from _oars.engine.core.tensor import Tensor
from _oars.ops.creation import conversion
from _oars.utils.docstrings import arguments_of
from _oars.vision.transforms import geometry, on_arrays, on_pillow

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "affine",
    "center_crop",
    "crop",
    "erase",
    "hflip",
    "normalize",
    "pad",
    "perspective",
    "resize",
    "rotate",
    "to_grayscale",
    "to_tensor",
    "vflip",
]

Sizes: TypeAlias = int | Sequence[int]
Numbers: TypeAlias = float | Sequence[float]


def _is_pil_image(img: Any) -> bool:
    return isinstance(img, Image.Image)


def _is_numpy_image(img: Any) -> bool:
    return isinstance(img, np.ndarray) and img.ndim in (2, 3)


def _is_tensor_image(img: Any) -> bool:
    return isinstance(img, Tensor)


def _backend(img: Any) -> Any:
    if _is_pil_image(img):
        return on_pillow
    if _is_numpy_image(img) or (_is_tensor_image(img) and img.ndim in (3, 4)):
        return on_arrays
    found = (
        f"{type(img).__name__} of shape {list(img.shape)}"
        if hasattr(img, "shape")
        else type(img).__name__
    )
    raise (RuntimeError if _is_tensor_image(img) else TypeError)(
        f"expected a Pillow image, a 2-D or 3-D array, or a 3-D or 4-D Tensor, got {found}"
    )


def image_size(img: Any) -> tuple[int, int]:
    return _backend(img).size(img)


def width_and_height(img: Any) -> tuple[int, int]:
    return image_size(img)[::-1]


def as_pair(value: Any, name: str) -> tuple[Any, Any]:
    if np.ndim(value) == 0:
        return value, value
    if len(value) != 2:
        raise ValueError(f"{name} must be one number or two, got {value!r}")
    return value[0], value[1]


def _is_channels_first(data_format: str) -> bool:
    if data_format.upper() not in ("CHW", "HWC"):
        raise ValueError(f"data_format must be CHW or HWC, got {data_format!r}")
    return data_format.upper() == "CHW"


def to_tensor(pic: Any, data_format: str = "CHW") -> Tensor:
    """A tensor of the pixels. 8-bit values become float32 from 0 to 1; others are kept.

    Args:
        pic: A Pillow image, an array of `[H, W]` or `[H, W, C]`, or a tensor of `[C, H, W]`.
        data_format: The order of the result's axes: "CHW" or "HWC".

    >>> oars.vision.to_tensor(np.uint8([[0, 255]])).tolist()
    [[[0.0, 1.0]]]
    """
    _backend(pic)
    channels_first = _is_channels_first(data_format)
    if isinstance(pic, Tensor):
        return pic if channels_first else pic.moveaxis(-3, -1)
    pixels = np.atleast_3d(pic.convert("L") if _is_pil_image(pic) and pic.mode == "1" else pic)
    if pixels.dtype.kind == "u":
        is_8_bit = pixels.itemsize == 1
        pixels = pixels / np.float32(255) if is_8_bit else pixels.astype(f"i{2 * pixels.itemsize}")
    return conversion.to_tensor(pixels.transpose(2, 0, 1) if channels_first else pixels)


def normalize(
    img: Any, mean: Numbers, std: Numbers, data_format: str = "CHW", to_rgb: bool = False
) -> Any:
    """Subtract a mean from each channel, and divide by a deviation. A Pillow image gives an array.

    Args:
        img: A Pillow image, an array or a tensor.
        mean, std: One number for each channel, or one for all.
        data_format: The order of the image's axes: "CHW", or "HWC" as a Pillow image has.
        to_rgb: Whether the channels are reversed first, as from OpenCV's BGR.
    """
    _backend(img)
    axis = -3 if _is_channels_first(data_format) else -1
    shape = (-1, 1, 1) if axis == -3 else (1, 1, -1)
    offset, spread = (np.asarray(each, np.float32).reshape(shape) for each in (mean, std))
    if _is_pil_image(img):
        img = np.asarray(img, np.float32)
    if img.ndim == 2:
        img = np.expand_dims(img, axis)
    if len({img.shape[axis], offset.size, spread.size} - {1}) > 1:
        raise ValueError(
            f"normalize: {offset.size} means and {spread.size} deviations do not fit "
            f"a {data_format} image of shape {list(img.shape)}"
        )
    if isinstance(img, Tensor):
        img = img.flip([axis]) if to_rgb else img
        return (img - conversion.to_tensor(offset)) / conversion.to_tensor(spread)
    return ((np.flip(img, axis) if to_rgb else img) - offset) / spread


def resize(img: Any, size: Sizes, interpolation: str = "bilinear") -> Any:
    """The image at another size.

    Args:
        img: A Pillow image, an array of `[H, W]` or `[H, W, C]`, or a tensor of `[C, H, W]` or `[N,
            C, H, W]`.
        size: The height and width; or the length of the shorter side, which keeps the proportions.
        interpolation: "nearest", "bilinear", "bicubic" or "lanczos"; "box" or "hamming" for a
            Pillow image; or "area" for an array or a tensor.

    >>> oars.vision.resize(np.zeros((4, 6, 3)), 2).shape
    (2, 3, 3)
    """
    old, new = image_size(img), as_pair(size, "size")
    if min(*old, *new) <= 0:
        raise ValueError(f"resize: sizes must be positive, got {old} to {size}")
    if np.ndim(size) == 0:
        new = new[0] * old[0] // min(old), new[0] * old[1] // min(old)
    return _backend(img).resize(img, *map(int, new), interpolation.lower())


@arguments_of(resize)
def pad(img: Any, padding: Sizes, fill: Any = 0, padding_mode: str = "constant") -> Any:
    """The image with margins.

    Args:
        padding: One width for all sides, (horizontal, vertical), or (left, top, right, bottom).
        fill: The colour where there is no image: a number, or one for each channel.
        padding_mode: "constant" for that colour, "edge" to repeat the outermost pixels, or a mirror
            image without them ("reflect") or with them ("symmetric").
    """
    if np.size(padding) not in (1, 2, 4):
        raise ValueError(f"pad: padding must be 1, 2 or 4 integers, got {padding!r}")
    if padding_mode not in (modes := ("constant", "edge", "reflect", "symmetric")):
        raise AssertionError(f"pad: padding_mode must be one of {modes}, got {padding_mode!r}")
    return _backend(img).pad(img, np.resize(padding, 4).tolist(), fill, padding_mode)


@arguments_of(resize)
def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """The box of `height` by `width` pixels that starts at row `top` and column `left`."""
    return _backend(img).crop(img, top, left, height, width)


@arguments_of(resize)
def center_crop(img: Any, output_size: Sizes) -> Any:
    """The middle of the image, with a black margin if the image is the smaller.

    Args:
        output_size: The height and width, or one number for both.
    """
    height, width = map(int, as_pair(output_size, "output_size"))
    rows, columns = image_size(img)
    return crop(img, round((rows - height) / 2), round((columns - width) / 2), height, width)


@arguments_of(resize)
def hflip(img: Any) -> Any:
    """Exchange left and right."""
    return _backend(img).flip(img, True)


@arguments_of(resize)
def vflip(img: Any) -> Any:
    """Exchange top and bottom."""
    return _backend(img).flip(img, False)


@arguments_of(resize)
def erase(img: Any, i: int, j: int, h: int, w: int, v: Any, inplace: bool = False) -> Any:
    """Write over the box of `h` by `w` pixels at row `i` and column `j`.

    Args:
        v: A number, or values that broadcast to the box, with their axes in the image's order.
        inplace: Whether the image itself is changed, and not a copy.
    """
    return _backend(img).erase(img, (slice(i, i + h), slice(j, j + w)), v, inplace)


def _points(img: Any, points: Any) -> Any:
    """For an array, as in OpenCV, whole numbers are the middles of pixels and not their corners."""
    return np.add(points, 0.5 if _is_numpy_image(img) else 0).tolist()


def _center(img: Any, center: Sequence[float] | None) -> Sequence[float]:
    height, width = image_size(img)
    return (width / 2, height / 2) if center is None else _points(img, as_pair(center, "center"))


@arguments_of(pad)
def affine(
    img: Any,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: Numbers,
    interpolation: str = "nearest",
    fill: Any = 0,
    center: Sequence[float] | None = None,
) -> Any:
    """Shear, turn and scale the image about a centre, and then move it.

    Args:
        angle: Degrees, clockwise.
        translate: Pixels to the right and downwards.
        scale: A positive factor.
        shear: Degrees along x, or along x and y.
        interpolation: "nearest", "bilinear" or "bicubic".
        center: The (x, y) that stays in place; by default, the middle.
    """
    if scale <= 0:
        raise ValueError(f"affine: scale must be positive, got {scale}")
    shears: Any = (shear, 0) if np.ndim(shear) == 0 else as_pair(np.squeeze(shear), "shear")
    moved = as_pair(translate, "translate")
    matrix = geometry.affine_source(_center(img, center), angle, moved, scale, shears)
    return _backend(img).warp(img, matrix, image_size(img), interpolation, fill)


@arguments_of(affine)
def rotate(
    img: Any,
    angle: float,
    interpolation: str = "nearest",
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Any = 0,
) -> Any:
    """Turn the image counter-clockwise by `angle` degrees.

    Args:
        expand: Whether the result grows to hold the corners.

    >>> oars.vision.rotate(np.array([[1, 2]]), 90, expand=True).tolist()
    [[2], [1]]
    """
    matrix, size = geometry.affine_source(_center(img, center), -angle), image_size(img)
    if expand:
        matrix, size = geometry.expanded(matrix, *size)
    return _backend(img).warp(img, matrix, size, interpolation, fill)


@arguments_of(affine)
def perspective(
    img: Any,
    startpoints: Sequence[Sequence[float]],
    endpoints: Sequence[Sequence[float]],
    interpolation: str = "nearest",
    fill: Any = 0,
) -> Any:
    """The projection that moves four `startpoints` to `endpoints`, each of which is (x, y)."""
    matrix = geometry.perspective_source(_points(img, startpoints), _points(img, endpoints))
    return _backend(img).warp(img, matrix, image_size(img), interpolation, fill)


@arguments_of(resize)
def to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    """The luma of an RGB image.

    Args:
        num_output_channels: 1, or 3 for three equal channels.
    """
    if num_output_channels not in (1, 3):
        raise ValueError(f"num_output_channels must be 1 or 3, got {num_output_channels}")
    return _backend(img).grayscale(img, num_output_channels)


def _factor(factor: float) -> float:
    if factor < 0:
        raise AssertionError(f"the factor must be at least 0, got {factor}")
    return float(factor)


@arguments_of(resize)
def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    """Multiply the pixels by `brightness_factor`, and clip them. An array comes back as uint8."""
    return _backend(img).brightness(img, _factor(brightness_factor))


@arguments_of(resize)
def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    """Scale the contrast: a `contrast_factor` of 0 gives one even grey, and 1 changes nothing."""
    return _backend(img).contrast(img, _factor(contrast_factor))


@arguments_of(resize)
def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    """Scale the colours: a `saturation_factor` of 0 gives greys, and 1 the image as it is.

    An array is taken to be BGR.
    """
    return _backend(img).saturation(img, _factor(saturation_factor))


@arguments_of(resize)
def adjust_hue(img: Any, hue_factor: float) -> Any:
    """Turn the colour wheel by `hue_factor`, from -0.5 to 0.5 turns. An array is taken as BGR."""
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"adjust_hue: hue_factor must be from -0.5 to 0.5, got {hue_factor}")
    return _backend(img).hue(img, float(hue_factor))
