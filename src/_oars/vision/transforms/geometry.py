"""3 x 3 matrices that take a point (x, y, 1) of a new image to its source in the old one."""

import math
from collections.abc import Sequence

import numpy as np


def shift(x: float, y: float) -> np.ndarray:
    return np.array([[1.0, 0, x], [0, 1, y], [0, 0, 1]])


def affine_source(
    center: Sequence[float],
    angle: float,
    translate: Sequence[float] = (0, 0),
    scale: float = 1.0,
    shear: Sequence[float] = (0, 0),
) -> np.ndarray:
    """Undoes: shear along x and then y, turn clockwise and scale about `center`, and translate."""
    # Rounded, so that quarter turns are exact.
    cos, sin = (round(each(math.radians(angle % 360)), 15) for each in (math.cos, math.sin))
    along_x, along_y = (math.tan(math.radians(each)) for each in shear)
    linear = np.eye(3)
    linear[:2, :2] = np.array([[1, along_x], [0, 1]]) @ [[1, 0], [along_y, 1]]
    linear[:2, :2] = linear[:2, :2] @ [[cos, sin], [-sin, cos]] / scale
    return shift(*center) @ linear @ shift(*-np.add(center, translate))


def expanded(matrix: np.ndarray, height: int, width: int) -> tuple[np.ndarray, tuple[int, int]]:
    """The matrix and size for a canvas that is grown evenly to the extent of the turned image."""
    corners = (matrix @ [[0, width, width, 0], [0, 0, height, height], [1, 1, 1, 1]])[:2]
    is_quarter_turn = not matrix[:2, :2].all()  # then the pixels fit exactly
    outer = np.ceil(corners.max(axis=1)) - np.floor(corners.min(axis=1))
    columns, rows = np.ptp(corners, axis=1).round() if is_quarter_turn else outer
    return matrix @ shift((width - columns) / 2, (height - rows) / 2), (int(rows), int(columns))


def perspective_source(
    startpoints: Sequence[Sequence[float]], endpoints: Sequence[Sequence[float]]
) -> np.ndarray:
    if np.shape(startpoints) != (4, 2) or np.shape(endpoints) != (4, 2):
        raise ValueError(f"expected four points (x, y) twice, got {startpoints} and {endpoints}")
    ends = np.column_stack([endpoints, np.ones(4)])
    starts = np.asarray(startpoints, np.float64)
    # Each coordinate is a row of the matrix times the end point, over the last row times it.
    numerators = np.kron(np.eye(2), ends)
    denominators = -starts.T.reshape(8, 1) * np.tile(ends[:, :2], (2, 1))
    solution = np.linalg.lstsq(np.hstack([numerators, denominators]), starts.T.ravel(), None)[0]
    return np.append(solution, 1).reshape(3, 3)
