"""Non-maximum suppression. Boxes compete within a group, which is a run of equal `groups`.

Each group comes best first. Overlaps are computed a tile at a time, so memory stays linear.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from _oars.engine.core import dtypes
from _oars.engine.core.primitive import Primitive, Spec
from _oars.engine.prims.overlaps import pairwise_iou

_ROWS, _COLUMNS = 128, 512  # of a tile, whose temporaries then fit in the second-level cache


def _runs(groups: np.ndarray) -> Iterator[slice]:
    changes = np.flatnonzero(groups[1:] != groups[:-1]) + 1
    return itertools.starmap(slice, itertools.pairwise([0, *changes.tolist(), len(groups)]))


def _survivors(
    boxes: np.ndarray, threshold: float, eta: float, offset: int, drop_undefined: bool
) -> Iterator[int]:
    """Of one group, in order, so that the caller can stop when it has enough."""

    def clashes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        iou = pairwise_iou(first, second, offset)
        return ~(iou <= bound) if drop_undefined else iou > bound

    bound, winners = boxes.dtype.type(threshold), np.empty_like(boxes)
    start = count = 0
    while start < boxes.shape[1]:
        alive = np.arange(start, start := min(start + _ROWS, boxes.shape[1]))
        for done in range(0, count, _COLUMNS):
            earlier = winners[:, done : min(done + _COLUMNS, count)]
            alive = alive[~clashes(boxes.take(alive, 1), earlier).any(1)]
            if not alive.size:
                break
        else:
            tile, beaten = boxes.take(alive, 1), 0
            masks = np.packbits(clashes(tile, tile), 1, "little")
            for place, index in enumerate(alive.tolist()):
                if beaten >> place & 1:
                    continue
                yield index
                winners[:, count], count = tile[:, place], count + 1
                beaten |= int.from_bytes(masks[place].tobytes(), "little")
                if eta < 1 and bound > 0.5:  # the rest of the tile must meet the lower bound
                    bound, start = bound * boxes.dtype.type(eta), index + 1
                    break


def _suppress_arrays(
    boxes: np.ndarray,
    groups: np.ndarray,
    threshold: float,
    eta: float,
    offset: int,
    drop_undefined: bool,
    limit: int,
) -> np.ndarray:
    kept = np.zeros(len(boxes), bool)
    for run in _runs(groups):
        found = _survivors(boxes[run].T.copy(), threshold, eta, offset, drop_undefined)
        kept[run][list(itertools.islice(found, limit if limit >= 0 else None))] = True
    return kept


# Whether each box is among the first `limit` that overlap no better survivor by over `threshold`.
# Each survivor multiplies a threshold above 0.5 by `eta`. An IoU of NaN counts if `drop_undefined`.
survives = Primitive(
    "survives",
    "boxes groups",
    rule=lambda boxes, groups, **_: Spec(groups.dims, dtypes.bool),
    reference=_suppress_arrays,
)


def _decay_arrays(
    boxes: np.ndarray, groups: np.ndarray, offset: int, sigma: float | None
) -> np.ndarray:
    factors = np.ones(len(boxes), boxes.dtype)
    for run in _runs(groups):
        group = boxes[run].T.copy()
        worst = np.zeros(group.shape[1], boxes.dtype)  # each one's overlap with a better box
        for start in range(0, len(worst), _ROWS):
            rows = slice(start, stop := min(start + _ROWS, len(worst)))
            iou = pairwise_iou(group[:, rows], group[:, :stop], offset)
            iou[:, start:][~np.tri(stop - start, k=-1, dtype=bool)] = np.nan  # which fmax skips
            worst[rows] = np.fmax.reduce(iou, 1, initial=0)
            if sigma is None:
                decay = (1 - iou) / (1 - worst[:stop])
            else:
                decay = np.exp((worst[:stop] ** 2 - iou**2) * sigma)
            factors[run][rows] = np.fmin.reduce(decay, 1, initial=1)
    return factors


score_decay = Primitive(  # Matrix NMS's factor for each score: linear, or Gaussian with a `sigma`
    "score_decay",
    "boxes groups",
    rule=lambda boxes, groups, **_: Spec(groups.dims, boxes.dtype),
    reference=_decay_arrays,
)
