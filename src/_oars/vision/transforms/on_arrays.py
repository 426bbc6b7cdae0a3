"""Image operations on HWC arrays and CHW tensors, written once over channels-first planes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from _oars import ops as tensor_ops
from _oars.engine.core.tensor import Tensor
from _oars.ops.nn import adaptive_avg_pool2d
from _oars.vision.transforms.resampling import nearest_pixels, resizing_taps, warping_taps

ARRAY_MID_GREY = 74  # what Paddle's contrast turns about for arrays


def _library(x: Any) -> Any:
    return tensor_ops if isinstance(x, Tensor) else np


def _dtype(x: Any) -> np.dtype:
    return x.dtype.numpy if isinstance(x, Tensor) else x.dtype


def _is_integer(x: Any) -> bool:
    return _dtype(x).kind in "biu"


def _floats(x: Any) -> Any:
    return (
        x
        if _dtype(x) in (np.float32, np.float64)
        else x.astype("float32" if _dtype(x).itemsize < 4 else "float64")
    )


def _like(values: Any, x: Any) -> Any:
    array = np.asarray(values).astype(_dtype(x))
    return tensor_ops.to_tensor(array) if isinstance(x, Tensor) else array


def _colour(fill: Any, x: Any) -> Any:
    """As in OpenCV, values beyond the image's channels are not used."""
    if (np.size(fill) != 1 and np.size(fill) < x.shape[-3]) or isinstance(fill, str):
        raise ValueError(
            f"fill must be a number, or one for each of {x.shape[-3]} channels, got {fill!r}"
        )
    return _like(np.reshape(0 if fill is None else fill, (-1, 1, 1))[: x.shape[-3]], x)


def _rounded(values: Any, x: Any) -> Any:
    """In the dtype of `x`."""
    if _is_integer(x):
        limits = np.iinfo(np.uint8 if _dtype(x).kind == "b" else _dtype(x))
        values = _library(x).floor(values + 0.5).clip(float(limits.min), float(limits.max))
    return values.astype(x.dtype)


def _on_planes(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(image: Any, *arguments: Any) -> Any:
        if isinstance(image, Tensor):
            return function(image, *arguments)
        result = function(np.ascontiguousarray(np.atleast_3d(image).transpose(2, 0, 1)), *arguments)
        return result[0].copy() if image.ndim == 2 else np.stack(result, -1)

    return call


def size(image: Any) -> tuple[int, int]:
    height, width = image.dims[-2:] if isinstance(image, Tensor) else image.shape[:2]
    return height, width


def flip(image: Any, horizontally: bool) -> Any:
    if isinstance(image, Tensor):
        return image.flip([-1 if horizontally else -2])
    return np.flip(image, int(horizontally)).copy()


def crop(image: Any, top: int, left: int, height: int, width: int) -> Any:
    if top < 0 or left < 0:  # a slice would count from the other side
        rows, columns = size(image)
        margins = [max(0, n) for n in (-left, -top, left + width - columns, top + height - rows)]
        image, top, left = pad(image, margins, 0, "constant"), max(0, top), max(0, left)
    box = slice(top, top + height), slice(left, left + width)
    return image[(..., *box) if isinstance(image, Tensor) else box]


def erase(image: Any, box: tuple[slice, slice], value: Any, inplace: bool) -> Any:
    if isinstance(image, Tensor):
        image = image if inplace else image.clone()
        image[(..., *box)] = value
    else:
        image = image if inplace else image.copy()
        (np.atleast_3d(image) if np.ndim(value) == 3 else image)[box] = value
    return image


def _taken(x: Any, indices: np.ndarray, axis: int) -> Any:
    """NumPy's `take` is several times as quick as its indexing."""
    if isinstance(x, Tensor):
        return x[..., indices] if axis == -1 else x[..., indices, :]
    return x.take(indices, axis)


def _mixed(x: Any, axis: int, taps: np.ndarray, weights: np.ndarray) -> Any:
    picked = (_floats(_taken(x, indices, axis)) for indices in taps)
    return functools.reduce(operator.add, (y * _like(w, y) for y, w in zip(picked, weights)))


@functools.lru_cache(maxsize=64)
def _sources(size: int, before: int, after: int, mode: str) -> np.ndarray:
    """Along one axis: the pixel that each new one copies, or -1. A negative margin crops."""
    rule: dict[str, Any] = {"constant_values": -1} if mode == "constant" else {"mode": mode}
    kept = np.arange(max(-before, 0), size + min(after, 0))
    return np.pad(kept, (max(before, 0), max(after, 0)), **rule)


def _padded(x: Any, margins: list[int], fill: Any, mode: str) -> Any:
    left, top, right, bottom = margins
    rows, columns = (
        _sources(x.shape[-2], top, bottom, mode),
        _sources(x.shape[-1], left, right, mode),
    )
    padded = _taken(_taken(x, rows, -2), columns, -1)
    if mode == "constant":
        colour, (left, top, right, bottom) = _colour(fill, x), (max(n, 0) for n in margins)
        padded[..., :top, :] = padded[..., len(rows) - bottom :, :] = colour
        padded[..., :left] = padded[..., len(columns) - right :] = colour
    return padded


pad = _on_planes(_padded)


@_on_planes
def resize(x: Any, height: int, width: int, interpolation: str) -> Any:
    if interpolation == "area" and isinstance(x, Tensor):
        pooled = adaptive_avg_pool2d(_floats(x).reshape([-1, *x.dims[-3:]]), [height, width])
        return _rounded(pooled.reshape([*x.dims[:-2], height, width]), x)
    rows, row_weights = resizing_taps(x.shape[-2], height, interpolation)
    columns, column_weights = resizing_taps(x.shape[-1], width, interpolation)
    if interpolation == "nearest":
        return _taken(_taken(x, rows[0], -2), columns[0], -1)
    y = _mixed(x, -2, rows, row_weights[..., None])
    return _rounded(_mixed(y, -1, columns, column_weights), x)


@_on_planes
def warp(x: Any, matrix: np.ndarray, new: tuple[int, int], interpolation: str, fill: Any) -> Any:
    *leading, height, width = x.shape
    if interpolation == "nearest":
        blank = np.empty((x.shape[-3], 0, 0), _dtype(x))
        colour = _rounded(_colour(fill, _floats(blank)), blank)
        framed = _padded(x, [1] * 4, colour, "constant").reshape([*leading, -1])
        pixels = nearest_pixels(matrix, (height, width), new)
        return _taken(framed, pixels, -1).reshape([*leading, *new])
    planes = _floats(x)
    flat = planes.reshape([*leading, height * width])
    mixed: Any = 0
    covered = np.zeros(1)
    for indices, weights in warping_taps(matrix, (height, width), new, interpolation):
        mixed, covered = mixed + _taken(flat, indices, -1) * _like(weights, flat), covered + weights
    mixed = mixed + _colour(fill, planes)[..., 0] * _like(1 - covered, flat)
    return _rounded(mixed.reshape([*leading, *new]), x)


def _rgb(x: Any) -> list[Any]:
    if x.shape[-3] != 3:
        raise ValueError(f"expected an image of 1 or 3 channels, got {x.shape[-3]}")
    return [_floats(x[..., n : n + 1, :, :]) for n in range(3)]


def _grey(x: Any) -> Any:
    if x.shape[-3] == 1:
        return _floats(x)
    red, green, blue = _rgb(x)
    return (0.2989 if isinstance(x, Tensor) else 0.299) * red + 0.587 * green + 0.114 * blue


def _blended(x: Any, base: Any, factor: float) -> Any:
    if not isinstance(x, Tensor) and x.dtype == np.uint8 and np.isscalar(base) and x.size > 256:
        return _blended(np.arange(256, dtype=np.uint8), base, factor).take(x)
    brightest = 1.0 if isinstance(x, Tensor) and not _is_integer(x) else 255.0
    values = _floats(x) if isinstance(x, Tensor) else x.astype(np.float64)
    return (base + (values - base) * factor).clip(0.0, brightest).astype(x.dtype)


def _as_rgb(x: Any) -> Any:
    """Saturation and hue take an array's channels to be OpenCV's: blue, green, red."""
    return x if isinstance(x, Tensor) else x[::-1]


@_on_planes
def _grayscale(x: Any, channels: int) -> Any:
    return _library(x).tile(_rounded(_grey(x), x), [channels, 1, 1])


def grayscale(image: Any, channels: int) -> Any:
    return _grayscale(image if image.ndim > 2 else image[..., None], channels)


@_on_planes
def brightness(x: Any, factor: float) -> Any:
    adjusted = _blended(x, 0.0, factor)
    return adjusted if isinstance(x, Tensor) else adjusted.astype(np.uint8)


@_on_planes
def contrast(x: Any, factor: float) -> Any:
    base = _grey(x).mean([-2, -1], keepdim=True) if isinstance(x, Tensor) else ARRAY_MID_GREY
    return _blended(x, base, factor)


@_on_planes
def saturation(x: Any, factor: float) -> Any:
    return x if x.shape[-3] == 1 else _blended(x, _grey(_as_rgb(x)), factor)


@_on_planes
def hue(x: Any, turn: float) -> Any:
    if x.shape[-3] == 1:
        return x
    xp, (red, green, blue) = _library(x), _rgb(_as_rgb(x))
    peak = xp.maximum(xp.maximum(red, green), blue)
    chroma = peak - xp.minimum(xp.minimum(red, green), blue)
    # The place on the colour wheel, in sixths of a turn, times the chroma.
    scaled = xp.where(peak == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    scaled = xp.where(peak == red, green - blue, scaled)
    sixths = scaled / xp.where(chroma == 0, xp.ones_like(chroma), chroma) + 6 * turn
    phase = sixths + _like(np.reshape([5, 3, 1], (3, 1, 1)), sixths)
    phase = phase - 6 * xp.floor(phase / 6)  # NumPy's remainder is ten times as slow
    return _as_rgb(_rounded(peak - chroma * xp.minimum(phase, 4 - phase).clip(0.0, 1.0), x))
