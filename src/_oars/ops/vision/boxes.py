"""What the ops on boxes share: their checks, and ranking within images, classes or levels."""

from __future__ import annotations

from _oars import ops
from _oars.engine import prims
from _oars.engine.core import dtypes
from _oars.engine.core.shapes import differ
from _oars.engine.core.tensor import Tensor
from _oars.ops.arguments import as_working, require


def checked(x: Tensor, what: str, *sizes: int | str) -> Tensor:
    """`x` in working precision. Of `sizes`, a number must match, and a word names a free size.

    It is detached, since Paddle passes no gradient through boxes, and losses lean on that.
    """
    fixed = [(a, b) for a, b in zip(x.dims, sizes) if not isinstance(b, str)]
    if x.ndim != len(sizes) or any(differ((a,), (b,)) for a, b in fixed):
        wanted = ", ".join(map(str, sizes))
        raise ValueError(f"{what} must have shape [{wanted}], got {list(x.dims)}")
    return as_working(prims.detach(require(x, dtypes.FLOATS | dtypes.INTEGERS, what)))


def rounded_like(result: Tensor, given: Tensor) -> Tensor:
    return prims.cast(result, given.dtype) if given.dtype.is_half else result


def round_half_away(x: Tensor) -> Tensor:
    """As C rounds: halves go away from zero."""
    whole = prims.truncate(x)
    return whole + prims.select(abs(x - whole) >= 0.5, prims.sign(x), 0)


def found(mask: Tensor) -> Tensor:
    """Where a mask of one axis holds."""
    return prims.nonzero(mask)[0]


def rows(index: Tensor, *columns: Tensor) -> list[Tensor]:
    return [prims.gather(each, index) for each in columns]


def order_of(keys: Tensor, descending: bool = False) -> Tensor:
    """Equal keys keep their order."""
    keys = prims.cast(keys, dtypes.int32) if keys.dtype.is_integer else keys  # it sorts faster
    return prims.argsort(keys, axis=0, descending=descending, count=keys.dims[0])


def highest(scores: Tensor, count: int) -> Tensor:
    """The places of the `count` highest along the last axis, best first. -1 means all."""
    size = scores.dims[-1]
    count = count if 0 <= count < size else size
    return prims.argsort(scores, axis=scores.ndim - 1, descending=True, count=count)


def best_of_each(places: Tensor, groups: Tensor, scores: Tensor, count: int = -1) -> Tensor:
    """Of `places`, those of the `count` highest scores in each group, by group and best first."""
    places = prims.gather(places, order_of(prims.gather(scores, places), descending=True))
    places = prims.gather(places, order_of(prims.gather(groups, places)))
    if count < 0:
        return places
    ordered = prims.gather(groups, places)
    rank = prims.positions(places.dims, 0) - prims.search_sorted(ordered, ordered, right=False)
    return prims.gather(places, found(rank < count))


def group_sizes(groups: Tensor, count: int) -> Tensor:
    """How many of `groups`, which ascend, there are of each number below `count`."""
    numbers = prims.positions((count,), 0)
    ends, starts = (prims.search_sorted(groups, numbers, right=side) for side in (True, False))
    return prims.cast(ends - starts, dtypes.int32)


def image_of_each(boxes: Tensor, rois_num: Tensor) -> Tensor:
    """Each box's image, from how many boxes each image has."""
    if rois_num.ndim != 1:
        raise ValueError(f"rois_num must have shape [images], got {list(rois_num.dims)}")
    counts = prims.cast(require(rois_num, dtypes.INTEGERS, "rois_num"), dtypes.int64)
    counts = prims.ensure(counts, counts >= 0, rule="rois_num must be >= 0", error=ValueError)
    ends, rule = ops.cumsum(counts), "rois_num must not add up to more than the number of boxes"
    ends = prims.ensure(ends, ends <= boxes.dims[0], rule=rule, error=ValueError)
    return prims.search_sorted(ends, prims.positions(boxes.dims[:1], 0), right=True)
