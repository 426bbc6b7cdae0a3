"""Which pixels each new pixel is mixed from, and with what weights.

Pixel n covers the interval from n to n + 1. The filters are OpenCV's, which do not widen when an
image shrinks.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

Taps: TypeAlias = tuple[np.ndarray, np.ndarray]  # indices and weights, a row for each tap


def _cubic(distance: np.ndarray) -> np.ndarray:
    near = (1.25 * distance - 2.25) * distance**2 + 1
    return np.where(distance <= 1, near, -0.75 * (distance - 1) * (distance - 2) ** 2)


# name: (radius, the weight at a distance)
FILTERS: dict[str, tuple[int, Callable[[np.ndarray], np.ndarray]]] = {
    "bilinear": (1, lambda distance: 1 - distance),
    "bicubic": (2, _cubic),
    "lanczos": (4, lambda distance: np.sinc(distance) * np.sinc(distance / 4)),
}


def _taps_at(positions: np.ndarray, interpolation: str) -> Taps:
    if interpolation == "nearest":
        return np.floor(positions)[None].astype(np.int64), np.ones((1, len(positions)))
    if interpolation not in FILTERS:
        raise ValueError(
            f"interpolation must be nearest, {', '.join(FILTERS)} or, to resize, area; "
            f"got {interpolation!r}"
        )
    radius, weight = FILTERS[interpolation]
    indices = np.floor(positions - 0.5) + np.arange(1 - radius, 1 + radius)[:, None]
    weights = weight(abs(indices + 0.5 - positions))
    return indices.astype(np.int64), weights / weights.sum(axis=0)


def resizing_taps(old: int, new: int, interpolation: str) -> Taps:
    """Along one axis. Beyond the border, the last pixel repeats."""
    step = old / new
    starts = np.arange(new) * old / new
    if interpolation == "area":
        indices = starts.astype(np.int64) + np.arange(int(step) + 2)[:, None]
        overlaps = np.minimum(indices + 1, starts + step) - np.maximum(indices, starts)
        weights = overlaps.clip(0) / step
    else:
        offset = 0 if interpolation == "nearest" else step / 2
        indices, weights = _taps_at(starts + offset, interpolation)
    return indices.clip(0, old - 1), weights


def _warped_positions(
    matrix: np.ndarray, old: tuple[int, int], new: tuple[int, int]
) -> Iterator[np.ndarray]:
    """Where each new pixel lies in the old image: all of the ys, then all of the xs."""
    ys, xs = (np.arange(size) + 0.5 for size in new)

    def along(row: np.ndarray) -> np.ndarray:
        return np.add.outer(row[1] * ys + row[2], row[0] * xs).ravel()

    for row, size in zip(matrix[1::-1], old):
        if matrix[2, :2].any():
            with np.errstate(all="ignore"):  # a perspective's horizon maps to infinity
                position = np.nan_to_num(along(row) / along(matrix[2]), nan=-8)
        else:
            position = along(row / matrix[2, 2])
        # Rounded, so that a point on a pixel's edge does not fall to either side by chance.
        yield position.clip(-8, size + 8, position).round(9, position)


def nearest_pixels(matrix: np.ndarray, old: tuple[int, int], new: tuple[int, int]) -> np.ndarray:
    """The pixel that each new one copies, in the flattened image with a border of one pixel."""
    rows, columns = (
        (position.clip(-1, size, position) + 1).astype(np.int32)
        for position, size in zip(_warped_positions(matrix, old, new), old)
    )
    return rows * np.int64(old[1] + 2) + columns


def warping_taps(
    matrix: np.ndarray, old: tuple[int, int], new: tuple[int, int], interpolation: str
) -> Iterator[Taps]:
    """One tap at a time, over flattened images. A tap that falls outside has no weight."""
    axes = []
    for position, size in zip(_warped_positions(matrix, old, new), old):
        indices, weights = _taps_at(position, interpolation)
        axes.append(
            list(zip(indices.clip(0, size - 1), weights * (indices >= 0) * (indices < size)))
        )
    for row, row_weight in axes[0]:
        for column, column_weight in axes[1]:
            yield row * old[1] + column, row_weight * column_weight
