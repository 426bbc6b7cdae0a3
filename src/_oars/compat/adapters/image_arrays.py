"""`paddle.dataset.image`: what older tutorials prepare their images with.

An image is an array of `[height, width, BGR]`, as OpenCV has it, or `[height, width]` if it is
grey. So only the functions that read a file need `is_color`.
"""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from _oars.vision.image import image_load
from _oars.vision.transforms.functional import resize, to_grayscale


def load_image(file: Any, is_color: bool = True) -> np.ndarray:
    """The image in `file`, in grey unless `is_color`."""
    image = image_load(file, "cv2")
    return image if is_color else to_grayscale(image[..., ::-1])[..., 0]


def load_image_bytes(bytes: bytes, is_color: bool = True) -> np.ndarray:
    """The image of a file that holds `bytes`, in grey unless `is_color`."""
    return load_image(io.BytesIO(bytes), is_color)


def resize_short(im: np.ndarray, size: int) -> np.ndarray:
    """`im`, scaled bicubically so that its shorter side has that `size`."""
    sides = [side * size // min(im.shape[:2]) for side in im.shape[:2]]
    return resize(im, sides, "bicubic").reshape(*sides, *im.shape[2:])


def to_chw(im: np.ndarray, order: Sequence[int] = (2, 0, 1)) -> np.ndarray:
    """`im`, with its axes in that `order`."""
    return im.transpose(order)


def center_crop(im: np.ndarray, size: int, is_color: bool = True) -> np.ndarray:
    """The square of that `size` in the middle of `im`."""
    top, left = (room // 2 for room in _room(im, size, "center_crop"))
    return im[top : top + size, left : left + size]


def random_crop(im: np.ndarray, size: int, is_color: bool = True) -> np.ndarray:
    """A square of that `size` from anywhere in `im`, by NumPy's generator."""
    top, left = (np.random.randint(room + 1) for room in _room(im, size, "random_crop"))
    return im[top : top + size, left : left + size]


def _room(im: np.ndarray, size: int, caller: str) -> list[int]:
    if size > min(im.shape[:2]):
        raise ValueError(f"{caller}: an image of shape {list(im.shape)} has no square of {size}")
    return [side - size for side in im.shape[:2]]


def left_right_flip(im: np.ndarray, is_color: bool = True) -> np.ndarray:
    """The mirror image of `im`."""
    return im[:, ::-1]


def simple_transform(
    im: np.ndarray,
    resize_size: int,
    crop_size: int,
    is_train: bool,
    is_color: bool = True,
    mean: Any = None,
) -> np.ndarray:
    """A square from `im`, in float32 and with the channels first.

    Args:
        resize_size: What the shorter side is scaled to first.
        crop_size: The square's side.
        is_train: Whether it is taken from anywhere, and mirrored half the time.
        mean: What to subtract: a number for each channel, or an array in the result's shape.
    """
    square = (random_crop if is_train else center_crop)(resize_short(im, resize_size), crop_size)
    if is_train and not np.random.randint(2):
        square = left_right_flip(square)
    mean = np.asarray(0 if mean is None else mean, np.float32)
    if square.ndim == 3:
        square, mean = to_chw(square), mean[:, None, None] if mean.ndim == 1 else mean
    return square.astype(np.float32) - mean


def load_and_transform(
    filename: Any,
    resize_size: int,
    crop_size: int,
    is_train: bool,
    is_color: bool = True,
    mean: Any = None,
) -> np.ndarray:
    """`simple_transform` of what `load_image` reads from `filename`."""
    image = load_image(filename, is_color)
    return simple_transform(image, resize_size, crop_size, is_train, mean=mean)
