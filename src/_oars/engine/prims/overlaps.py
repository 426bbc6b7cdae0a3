"""Intersection over union of shapes, in NumPy, for the references of the suppression primitives.

Shapes are columns: the rows are x1, y1, x2, y2 for boxes, and go on with x3, y3, ... for polygons.
"""

import numpy as np


def pairwise_iou(first: np.ndarray, second: np.ndarray, offset: int) -> np.ndarray:
    """A row for each of `first`. An `offset` of 1 counts both end pixels of a box's side.

    It is 0 for boxes that are apart or inside out, and NaN for two with no area that touch.
    """
    if len(first) > 4:
        return _polygon_iou(first, second)
    sides = _common_sides(first, second)
    apart = np.minimum(*sides) < 0
    if offset:
        sides += offset
    common = np.multiply(sides[0], sides[1], out=sides[0])
    areas = [(x[2] - x[0] + offset) * (x[3] - x[1] + offset) for x in (first, second)]
    union = np.add(areas[0][:, None], areas[1], out=sides[1])
    union -= common
    # Arithmetic on the mask is several times faster than a masked write.
    common *= ~apart
    return np.divide(common, np.maximum(union, apart, out=union), out=common)


def _common_sides(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sides = np.minimum(first[2:, :, None], second[2:, None])
    sides -= np.maximum(first[:2, :, None], second[:2, None])
    return sides


def _bounds(polygons: np.ndarray) -> np.ndarray:
    corners = polygons.reshape(len(polygons) // 2, 2, -1)
    return np.concatenate([corners.min(0), corners.max(0)])


def _polygon_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    near = _common_sides(_bounds(first), _bounds(second)).min(0) > 0
    rows, columns = near.nonzero()
    a, b = first[:, rows].astype(np.float64), second[:, columns].astype(np.float64)
    common, iou = _common_area(a, b), np.zeros(near.shape, first.dtype)
    areas = _area(a), _area(b)
    iou[near] = np.where(np.minimum(*areas) > 0, common / (sum(areas) - common), 0)
    return iou


def _edges(polygons: np.ndarray) -> np.ndarray:
    """[edge, x1 y1 x2 y2, polygon]"""
    corners = polygons.reshape(len(polygons) // 2, 2, polygons.shape[1])
    return np.concatenate([corners, np.roll(corners, -1, 0)], 1)


def _area(polygons: np.ndarray) -> np.ndarray:
    x1, y1, x2, y2 = _edges(polygons).swapaxes(0, 1)
    return abs(((x2 - x1) * (y1 + y2)).sum(0)) / 2


def _common_area(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A polygon is a signed sum of the regions under its edges, so edges meet in pairs.

    Two regions share what is under the lower edge: their mean height, less half of their gap.
    The mean heights cancel around the polygons, which leaves the gaps.
    """
    total, (u1, v1, u2, v2) = np.zeros(a.shape[1]), _edges(b).swapaxes(0, 1)
    for x1, y1, x2, y2 in _edges(a):
        left = np.maximum(np.minimum(x1, x2), np.minimum(u1, u2))
        right = np.minimum(np.maximum(x1, x2), np.maximum(u1, u2))
        start, end = (
            y1 + (x - x1) / (x2 - x1) * (y2 - y1) - v1 - (x - u1) / (u2 - u1) * (v2 - v1)
            for x in (left, right)
        )
        spread = abs(start) + abs(end)
        gap = np.where(start * end < 0, (start**2 + end**2) / spread, spread) / 2
        signed = np.sign((x2 - x1) * (u2 - u1)) * gap * (right - left)
        total += np.where(right > left, signed, 0).sum(0)
    return abs(total) / 2
